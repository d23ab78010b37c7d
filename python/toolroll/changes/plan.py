"""The plan of one change. It resolves, locks and reads each path that is named."""

import os
import posixpath
from collections.abc import Callable, Hashable

from toolroll import _native
from toolroll._native import Location
from toolroll.changes.locks import LockSet
from toolroll.changes.planned import PlannedFile, PlannedPath
from toolroll.changes.seen import SeenFile, SeenFiles
from toolroll.concurrency import cancellation
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.requests import ListRequest
from toolroll.storage import suggestions
from toolroll.storage.writer import Snapshot, Writer, being_replaced
from toolroll.text.document import Document

# All the files of one change may hold this many times what one file may.
_TOTAL_SIZE_FACTOR = 8
# How much of a folder that a file is to replace is looked at while planning.
_FOLDER_DEPTH = 20
_FOLDER_ENTRIES = 20_000


class ChangePlan:
    """The files of one change in memory. Each step of the change sees the steps before it.

    `seen` has each file as the workspace last read or wrote it.
    `on_load` is called for each path when it is first read, under its lock.
    """

    def __init__(
        self,
        engine: _native.Engine,
        writer: Writer,
        locks: LockSet,
        *,
        max_bytes: int,
        seen: SeenFiles,
        require_read: bool,
        on_load: Callable[[PlannedPath], None],
    ) -> None:
        self.max_bytes = max_bytes
        # By real path, in the order in which they were named.
        self.paths: dict[bytes, PlannedPath] = {}
        self._engine = engine
        self._writer = writer
        self._locks = locks
        self._seen = seen
        self._require_read = require_read
        self._on_load = on_load
        # By hard link id or else real path, so that all names of a file share one object.
        self._files: dict[Hashable, PlannedFile] = {}
        # By `Location.folded`: the entries that may be one on a mount that ignores case.
        self._spellings: dict[bytes, list[PlannedPath]] = {}
        self._total_bytes = 0

    def find(self, path: StrPath, *, follow: bool = True) -> PlannedPath:
        """The entry for `path`, which need not exist. With `follow`, for a link's target."""
        planned = self._load(path, follow=False)
        if follow and _holds_link(planned) and planned.keeps_original:
            planned = self._load(path, follow=True)
        if follow and _holds_link(planned):
            if planned.keeps_original:
                raise being_replaced(planned.path)  # A resolved path cannot end in a link.
            message = f"{planned.path} is a link that this patch moves. Change it in another."
            raise ToolError("patch_failed", message)
        return planned

    def existing_file(self, path: StrPath, *, follow: bool = True) -> PlannedFile:
        """The file at `path`. It must exist, and have been read if the workspace requires that."""
        planned = self.find(path, follow=follow)
        file = planned.current
        if file is None:
            if planned.original:
                raise ToolError("not_found", f"{planned.path} is gone after an earlier step.")
            missing = ToolError("not_found", f"{planned.path} does not exist.")
            raise suggestions.explain(self._engine, path, missing)
        must_be_read = self._require_read and planned.keeps_original and not file.is_link
        if must_be_read and self.seen(planned) is None:
            raise ToolError("not_read", f"{planned.path} has not been read. Read it first.")
        return file

    def text_file(
        self, path: StrPath, *, quote: str = "", encoding: str | None = None
    ) -> tuple[PlannedFile, Document]:
        """Like `existing_file`, and with its content, which must be text.

        `quote` is what will be looked for in it, and `encoding` takes the place of the guess.
        """
        planned = self.find(path)
        file = planned.current or self.existing_file(path)
        if encoding:
            file.decode_as(_native.StatedEncoding(encoding))
        # A binary file is refused as such, before the model is told to read it.
        if (document := file.document) is None:
            advice = "Only text can be edited; if it is text, read it with encoding first."
            message = f"{planned.path} is binary: it has a NUL. {advice}"
            raise file.load_error or ToolError("is_binary", message)
        return self.existing_file(path), document.for_quote(quote)

    def exists(self, path: StrPath) -> bool:
        """Whether anything was at `path` before the change."""
        return self._engine.locate(path, follow=False).kind is not None

    def name(self, path: StrPath) -> bytes:
        """The last name in `path`, as it is spelled there."""
        return posixpath.basename(self._engine.locate(path, follow=False).real)

    def seen(self, planned: PlannedPath) -> SeenFile | None:
        """What the workspace last read or wrote at a path."""
        return self._seen.get(planned.location) if planned.location else None

    def notices_for_new(self, planned: PlannedPath) -> list[str]:
        """What to say about making a file at a path: that one was seen there, and has gone."""
        if planned.original or self.seen(planned) is None:
            return []
        return [
            f"{planned.path} had gone since you last read or wrote it: was it moved or deleted?"
        ]

    def require_fresh(self, planned: PlannedPath) -> None:
        """Refuses a file whose content is not what this workspace last read or wrote."""
        known = seen.digest if (seen := self.seen(planned)) else None
        if planned.original and known is not None and known != planned.original.original_digest:
            message = f"{planned.path} has changed since you last read it. Read it again first."
            raise ToolError("stale_file", message)

    def add(self, path: StrPath, file: PlannedFile) -> None:
        """Puts `file` at a path that has nothing, not even a link, or has an emptied folder."""
        try:
            planned = self.find(path, follow=False)
        except ToolError as error:
            if error.code != "not_a_file" or not (emptied := self._emptied_folder(path)):
                raise
            planned = emptied
        if planned.current:
            self.find(path)  # For a link that leads out of the workspace, that error comes first.
            advice = "Update it, or delete it earlier in the patch."
            raise ToolError("patch_failed", f"{planned.path} already exists. {advice}")
        if planned.original and self.name(path) != posixpath.basename(planned.real):
            planned = self._respelled(path)
        if file.is_link and planned.location is None:
            message = f"A link cannot take the place of its own path, at {planned.path}."
            raise ToolError("patch_failed", f"{message} Move it in two patches.")
        if file.origin is None:
            self._count_bytes(file.data)
            file.notices += self.notices_for_new(planned)
        planned.current = file

    def remove(self, path: StrPath) -> PlannedFile:
        """Removes the file at `path`, or the link itself, and returns it."""
        file = self.existing_file(path, follow=False)
        planned = self.find(path, follow=False)
        planned.current = None
        if file.is_link:
            # A target that was reached by this link goes by its own name from now on.
            for other in self.paths.values():
                if other is not planned and other.path == planned.path:
                    other.path = other.resolved
        return file

    def validate(self) -> None:
        """Refuses a finished plan with a file that is too large, or that is inside another file."""
        for planned in self.paths.values():
            if planned.current is None:
                continue
            if len(planned.current.data) > self.max_bytes:
                message = f"{planned.path} would be over the limit of {self.max_bytes} bytes."
                raise ToolError("too_large", f"{message} Split it.")
            ancestor = planned.real
            while ancestor := ancestor.rpartition(b"/")[0]:
                if (other := self.paths.get(ancestor)) and other.current:
                    message = f"{other.path} would be a file, so it cannot hold {planned.path}."
                    raise ToolError("not_a_directory", f"{message} Rename one of them.")

    def _load(self, path: StrPath, *, follow: bool) -> PlannedPath:
        """Resolves `path`, and locks and reads it if it is not yet in the plan."""
        cancellation.check()
        path = os.fspath(path)
        try:
            location = self._resolve_and_lock(path, follow=follow)
        except ToolError as error:
            if error.code == "not_a_directory" and (below := self._below_removed_file(path)):
                return self.paths.setdefault(below.real, below)
            raise
        if planned := self._loaded(location):
            if not follow and planned.real == location.real:
                # Results name a file by its own path, if that is known, and not by a link to it.
                planned.path = location.path
            return planned
        if location.kind is None and path.endswith(("/", "/.")):
            raise ToolError("not_a_file", f"{path} names a folder. Name a file in it.")
        location = self._engine.as_stored(location)
        planned = PlannedPath(location.path, location.resolved, location.real, location)
        if location.kind is not None:
            snapshot = planned.snapshot = self._read(location)
            identity = snapshot.stat.hard_link_id or location.real
            stated = self._engine.stated_encoding(location.real)
            file = self._files.setdefault(identity, PlannedFile(snapshot, snapshot.data, stated))
            planned.original = planned.current = file
        self._on_load(planned)
        self.paths[planned.real] = planned
        self._spellings.setdefault(location.folded, []).append(planned)
        return planned

    def _loaded(self, location: Location) -> PlannedPath | None:
        """The plan's latest entry for `location`, in whichever spelling opens the same file."""
        for planned in reversed(self._spellings.get(location.folded, ())):
            if planned.real == location.real or location.is_also(planned.real):
                return planned
        return None

    def _respelled(self, path: StrPath) -> PlannedPath:
        """An entry of its own for `path`, which the plan has removed under another spelling."""
        location = self._engine.locate(path, write=True, follow=False)
        fresh = PlannedPath(location.path, location.resolved, location.real, location=None)
        planned = self.paths.setdefault(location.real, fresh)
        self._spellings[location.folded].append(planned)
        return planned

    def _emptied_folder(self, path: StrPath) -> PlannedPath | None:
        """An entry for a file in place of the folder `path`, if the plan removes files from it."""
        location = self._engine.locate(path, write=True, follow=False)
        inside = [
            each for each in self.paths.values() if each.real.startswith(location.real + b"/")
        ]
        removed = {each.resolved for each in inside if each.original and not each.current}
        if location.kind != "dir" or not removed or os.fspath(path).endswith(("/", "/.")):
            return None
        request = ListRequest(
            path=location.resolved, depth=_FOLDER_DEPTH, limit=_FOLDER_ENTRIES, include_ignored=True
        )
        # What this listing cannot show, such as a denied file, stops the transaction instead.
        for entry in self._engine.list(request, cancellation.flag()).entries:
            if entry.kind != "dir" and entry.path not in removed:
                message = f"{location.path} is a folder that still holds {entry.path}."
                raise ToolError("patch_failed", f"{message} Delete or move that too.")
        planned = PlannedPath(
            location.path, location.resolved, location.real, None, replaced_folder=location
        )
        self.paths[planned.real] = planned
        self._spellings.setdefault(location.folded, []).append(planned)
        return planned

    def _resolve_and_lock(self, path: str, *, follow: bool) -> Location:
        """Locks the real path of `path`, and returns its location.

        The path is resolved again after locking, since it may have changed during the wait. The
        lock is on its folded form, so that it covers every spelling.
        """
        locked = None
        while True:
            location = self._engine.locate(path, write=True, follow=follow)
            if location.real == locked or location.real in self.paths:
                return location
            locked = location.real
            self._locks.acquire(location.folded)

    def _read(self, location: Location) -> Snapshot:
        """Reads a file or a link. A file with hard links is first locked under all its names."""
        stat = self._writer.inspect(location) if location.kind in ("file", "symlink") else None
        if stat and stat.hard_link_id is not None:
            self._locks.acquire(stat.hard_link_id)
            stat = self._writer.inspect(location)
        if stat and (stat.link_target is None) != (location.kind == "file"):
            raise being_replaced(location.path)
        if stat and stat.link_target:
            data = stat.link_target
        else:
            # For a folder, a special file or one that has gone, this raises the fitting error.
            data = self._engine.read_bytes(location, self.max_bytes)
        if stat is None:
            raise being_replaced(location.path)
        self._count_bytes(data)
        return Snapshot(location, stat, data)

    def _count_bytes(self, data: bytes) -> None:
        """Adds `data` to what the plan holds in memory, which has a limit."""
        self._total_bytes += len(data)
        limit = _TOTAL_SIZE_FACTOR * self.max_bytes
        if self._total_bytes > limit:
            message = f"These files hold over {limit} bytes together."
            raise ToolError("too_large", f"{message} Change fewer at a time.")

    def _below_removed_file(self, path: str) -> PlannedPath | None:
        """An entry for a path such as `a/b` where `a` is a file, if the plan removes `a`."""
        ancestor, rest = posixpath.normpath(path), ""
        while "/" in ancestor.strip("/"):
            ancestor, name = posixpath.split(ancestor)
            rest = f"/{name}{rest}"
            try:
                location = self._engine.locate(ancestor, write=True, follow=False)
            except ToolError:
                continue
            above = self.paths.get(location.real)
            if above is None or above.current:
                return None
            real = above.real + rest.encode()
            return PlannedPath(above.path + rest, above.resolved + rest, real, location=None)
        return None


def _holds_link(planned: PlannedPath) -> bool:
    return planned.current is not None and planned.current.is_link
