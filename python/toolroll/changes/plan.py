"""A change being planned: it reads and locks files as they are named, and writes nothing."""

import os
import posixpath
from collections.abc import Callable, Hashable, Mapping

from toolroll import _native
from toolroll._native import Location
from toolroll.changes.locks import Locks
from toolroll.changes.planned import File, Slot
from toolroll.concurrency import cancellation
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.storage import suggestions
from toolroll.storage.writer import Files, Snapshot, being_replaced
from toolroll.text.document import Document

# All the files of one change may hold this many times what one file may.
_TOTAL_FILES = 8


class Draft:
    """Each step sees the steps before it. `loaded` is told of each path as it is first read."""

    def __init__(
        self,
        engine: _native.Engine,
        files: Files,
        locks: Locks,
        *,
        max_bytes: int,
        seen: Mapping[bytes, bytes | None],
        require_read: bool,
        loaded: Callable[[Slot], None],
    ) -> None:
        self._engine, self._files, self._locks = engine, files, locks
        self._seen, self._require_read, self._loaded = seen, require_read, loaded
        self.max_bytes = max_bytes
        self.slots: dict[bytes, Slot] = {}
        self._shared: dict[Hashable, File] = {}
        self._bytes_held = 0

    def find(self, path: StrPath, *, follow: bool = True) -> Slot:
        """The slot of a path that is to change; with `follow`, of what a link there leads to."""
        slot = self._slot(path, follow=False)
        if follow and slot.file and slot.file.is_link and slot.file is slot.found:
            slot = self._slot(path, follow=True)
        if follow and slot.file and slot.file.is_link:
            if slot.file is slot.found:
                raise being_replaced(slot.path)
            message = f"{slot.path} is a link that this patch moves. Change it in another."
            raise ToolError("patch_failed", message)
        return slot

    def existing(self, path: StrPath, *, follow: bool = True) -> File:
        """A file that may be changed."""
        slot = self.find(path, follow=follow)
        if slot.file is None:
            if slot.found:
                raise ToolError("not_found", f"{slot.path} is gone after an earlier step.")
            missing = ToolError("not_found", f"{slot.path} does not exist.")
            raise suggestions.explain(self._engine, path, missing)
        unread = slot.file is slot.found and not slot.file.is_link and slot.real not in self._seen
        if self._require_read and unread:
            raise ToolError("not_read", f"{slot.path} has not been read. Read it first.")
        return slot.file

    def text(self, path: StrPath) -> tuple[File, Document]:
        """A text file that may be changed, and its content."""
        slot = self.find(path)
        document = (slot.file or self.existing(path)).document
        if document is None:
            raise ToolError("is_binary", f"{slot.path} is binary. Only text can be edited.")
        return self.existing(path), document

    def require_fresh(self, slot: Slot) -> None:
        """Refuses a file whose content is not what this workspace last read or wrote."""
        known = self._seen.get(slot.real)
        if slot.found and known is not None and known != slot.found.first_digest:
            message = f"{slot.path} has changed since you last read it. Read it again first."
            raise ToolError("stale_file", message)

    def add(self, path: StrPath, file: File) -> None:
        """Puts `file` where there is nothing, not even a link."""
        slot = self.find(path, follow=False)
        if slot.file:
            self.find(path)  # A link that leads out of bounds is told as such.
            advice = "Update it, or delete it earlier in the patch."
            raise ToolError("patch_failed", f"{slot.path} already exists. {advice}")
        if file.origin is None:
            self._hold(file.data)
        slot.file = file

    def remove(self, path: StrPath) -> File:
        """Takes away the file, or the link itself."""
        file = self.existing(path, follow=False)
        slot = self.find(path, follow=False)
        slot.file = None
        for other in self.slots.values() if file.is_link else ():
            if other is not slot and other.path == slot.path:
                other.path = other.resolved  # It was reached by this link.
        return file

    def check(self) -> None:
        """Refuses a finished plan that no disk could hold."""
        for slot in self.slots.values():
            if slot.file is None:
                continue
            if len(slot.file.data) > self.max_bytes:
                message = f"{slot.path} would be over the limit of {self.max_bytes} bytes."
                raise ToolError("too_large", f"{message} Split it.")
            above = slot.real
            while above := above.rpartition(b"/")[0]:
                if (other := self.slots.get(above)) and other.file:
                    message = f"{other.path} would be a file, so it cannot hold {slot.path}."
                    raise ToolError("not_a_directory", f"{message} Rename one of them.")

    def _slot(self, path: StrPath, *, follow: bool) -> Slot:
        cancellation.check()
        path = os.fspath(path)
        try:
            location = self._locked(path, follow)
        except ToolError as error:
            if error.code != "not_a_directory" or (below := self._below_removed(path)) is None:
                raise
            return self.slots.setdefault(below.real, below)
        if location.real not in self.slots:
            if location.kind is None and path.endswith(("/", "/.")):
                raise ToolError("not_a_file", f"{path} names a folder. Name a file in it.")
            slot = Slot(location.path, location.resolved, location.real, location)
            if location.kind is not None:
                self._read(slot, location)
            self._loaded(slot)
            self.slots[slot.real] = slot
        elif not follow:
            # Its own name tells of it better than that of a link to it.
            self.slots[location.real].path = location.path
        return self.slots[location.real]

    def _locked(self, path: str, follow: bool) -> Location:
        """Located once more under its lock, since what was there may have changed in the wait."""
        real = None
        while (location := self._engine.locate(path, write=True, follow=follow)).real != real:
            real = location.real
            if real in self.slots:
                break
            self._locks.take(real)
        return location

    def _read(self, slot: Slot, location: Location) -> None:
        facts = self._files.inspect(location) if location.kind in ("file", "symlink") else None
        if facts and facts.shared is not None:
            self._locks.take(facts.shared)
            facts = self._files.inspect(location)
        if facts and (facts.link is None) != (location.kind == "file"):
            raise being_replaced(slot.path)
        data = (facts and facts.link) or self._engine.read_bytes(location, self.max_bytes)
        if facts is None:
            raise being_replaced(slot.path)
        self._hold(data)
        slot.before = Snapshot(location, facts, data)
        file = File(slot.before, data)
        slot.found = slot.file = self._shared.setdefault(facts.shared or slot.real, file)

    def _hold(self, data: bytes) -> None:
        self._bytes_held += len(data)
        if self._bytes_held > _TOTAL_FILES * self.max_bytes:
            message = f"These files hold over {_TOTAL_FILES * self.max_bytes} bytes together."
            raise ToolError("too_large", f"{message} Change fewer at a time.")

    def _below_removed(self, path: str) -> Slot | None:
        """A slot for `path` if the file that is in its way goes in this change."""
        above, rest = posixpath.normpath(path), ""
        while "/" in above.strip("/"):
            above, name = posixpath.split(above)
            rest = f"/{name}{rest}"
            try:
                location = self._engine.locate(above, write=True, follow=False)
            except ToolError:
                continue
            slot = self.slots.get(location.real)
            if slot is None or slot.file:
                return None
            return Slot(slot.path + rest, slot.resolved + rest, slot.real + rest.encode(), None)
        return None
