"""The entries of a plan: what was at each path, and what is to be there.

Paths and files are separate objects, since a file can move to another path, and hard links give one
file several paths.
"""

from dataclasses import dataclass

from toolroll import _native
from toolroll._native import Location, StatedEncoding
from toolroll.concurrency.forking import cached
from toolroll.errors import ToolError
from toolroll.storage.writer import Snapshot
from toolroll.text.document import Document, load


class PlannedFile:
    """A file or symbolic link in memory, with its content after the steps planned so far."""

    def __init__(
        self, origin: Snapshot | None, data: bytes, stated: StatedEncoding | None = None
    ) -> None:
        # The file on disk that it was read from. None if the change creates it.
        self.origin = origin
        # Its encoding, if this call or an earlier one gave it.
        self.stated = stated
        # Why it has no `document`, if it is text that could not be written back as it is.
        self.load_error: ToolError | None = None
        # None unless the change sets the executable bit.
        self.executable: bool | None = None
        self.replacements = 0
        self.tolerant = False
        # What the caller should know about the change, for `FileChange.notices`.
        self.notices: list[str] = []
        # Whether those are to start with the lines that changed, as a patch's do: it shows no diff.
        self.tells_lines = False
        # Whether the caller gave the whole content, and so knows it.
        self.rewritten = False
        # Whether the result lists it even if it ends up unchanged. The source of a copy is not.
        self.always_listed = False
        self._original_data = data
        self._content: bytes | Document = data
        self._data: bytes | None = data

    @cached
    def original_document(self) -> Document | None:
        """The text that the change started from, or None if that is binary."""
        return self._load(self._original_data)

    @cached
    def original_digest(self) -> bytes:
        return _native.digest(self._original_data)

    @property
    def document(self) -> Document | None:
        """The current content as text, or None if it is binary."""
        if isinstance(self._content, Document):
            return self._content
        if self._content is self._original_data:
            return self.original_document
        return self._load(self._content)

    @property
    def edited_document(self) -> Document | None:
        """`document`, if splices have changed it. Unlike that, it never decodes the file."""
        return self._content if isinstance(self._content, Document) else None

    @property
    def data(self) -> bytes:
        """The current content as bytes."""
        if self._data is None:
            content = self._content
            self._data = content.to_bytes() if isinstance(content, Document) else content
        return self._data

    @property
    def is_spliced(self) -> bool:
        """Whether `document` is `original_document` plus splices, which make the diff cheap."""
        return self._content is self._original_data or isinstance(self._content, Document)

    @property
    def is_link(self) -> bool:
        return self.origin is not None and self.origin.stat.link_target is not None

    @property
    def was_executable(self) -> bool:
        return self.origin is not None and self.origin.stat.executable

    @property
    def executable_change(self) -> bool | None:
        """The new executable bit, or None if it stays as it was."""
        return None if self.executable == self.was_executable else self.executable

    def decode_as(self, stated: StatedEncoding) -> None:
        """Takes the file to be in that encoding. Call it before any change to the content."""
        self.stated = stated
        vars(self).pop("original_document", None)

    def set_content(self, content: bytes | Document) -> None:
        """Replaces the content. A document must have been made from `document` by splices."""
        if isinstance(content, Document):
            content = content.with_own_endings()
            if content.guessed:
                self.notices.append(f"kept in its guessed encoding, {content.encoding}")
            if not self.is_spliced:
                # Its splices are not into the original, so they are of no use for the diff.
                content = content.to_bytes()
        self._content = content
        self._data = None
        self.always_listed = True

    def _load(self, data: bytes) -> Document | None:
        try:
            return load(data, self.stated)
        except ToolError as error:
            self.load_error = error
            return None


@dataclass(eq=False)
class PlannedPath:
    """A path that the change has named, with the file that was there and the one that is to be."""

    # As in `Location`: the form for results, the form for diffs, and the path's identity.
    path: str
    resolved: str
    real: bytes
    # None if a file that the plan removes is in the way: above or below this path, or at another
    # spelling of it. Such a path can be located only after the removal.
    location: Location | None
    # What was on disk here, and that file in memory. Both are None if nothing was.
    snapshot: Snapshot | None = None
    original: PlannedFile | None = None
    # The file that is here after the steps so far. Editing leaves it the same object as `original`.
    current: PlannedFile | None = None
    # The folder that is here, if the plan empties it and puts a file in its place.
    replaced_folder: Location | None = None

    @property
    def keeps_original(self) -> bool:
        """Whether no step has added, removed or replaced the file here. It may be edited."""
        return self.current is self.original

    @property
    def origin(self) -> Snapshot | None:
        """The file on disk that `current` comes from; by this path, if it has several."""
        if self.current is None:
            return None
        return self.snapshot if self.keeps_original else self.current.origin

    @property
    def changed(self) -> bool:
        """Whether committing the plan has anything to do here."""
        if not self.keeps_original:
            return True
        if self.current is None or self.snapshot is None:
            return False
        return self.current.data != self.snapshot.data or self.current.executable_change is not None
