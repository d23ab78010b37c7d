"""The files of a change in memory: what was at each path, and what is to be there."""

from dataclasses import dataclass
from functools import cached_property

from toolroll import _native
from toolroll._native import Location
from toolroll.storage.writer import Snapshot
from toolroll.text.document import Document, load


class File:
    """A file's content as the change goes on. `origin` is None for one that the change creates."""

    def __init__(self, origin: Snapshot | None, data: bytes) -> None:
        self.origin = origin
        self.executable: bool | None = None
        self.replacements = 0
        self.tolerant = False
        # Whether the caller gave the whole content, and so knows it.
        self.rewritten = False
        # Whether the change is about this file, rather than only reading it.
        self.addressed = False
        self._content: bytes | Document = data
        self._loaded = data

    @cached_property
    def first_document(self) -> Document | None:
        """The text that the change started from; None if binary."""
        return load(self._loaded)

    @cached_property
    def first_digest(self) -> bytes:
        return _native.digest(self._loaded)

    @property
    def document(self) -> Document | None:
        if isinstance(self._content, Document):
            return self._content
        return self.first_document if self._content is self._loaded else load(self._content)

    @property
    def spliced(self) -> bool:
        """Whether `document` is `first_document` with its splices."""
        return self._content is self._loaded or isinstance(self._content, Document)

    @cached_property
    def data(self) -> bytes:
        content = self._content
        return content.to_bytes() if isinstance(content, Document) else content

    def become(self, content: bytes | Document) -> None:
        """A document must come from `document` by splices."""
        if isinstance(content, Document) and not self.spliced:
            content = content.to_bytes()
        self._content, self.addressed = content, True
        vars(self).pop("data", None)

    @property
    def is_link(self) -> bool:
        return self.origin is not None and self.origin.facts.link is not None

    @property
    def mode_change(self) -> bool | None:
        """`executable`, if it is not so already."""
        was = self.origin is not None and self.origin.facts.executable
        return None if self.executable == was else self.executable


@dataclass(eq=False)
class Slot:
    """A path, the file that was `found` there, and the `file` that is there now in the plan.

    `location` is None below a file that the plan removes: it can be located only after that.
    """

    path: str
    resolved: str
    real: bytes
    location: Location | None
    before: Snapshot | None = None
    found: File | None = None
    file: File | None = None

    @property
    def origin(self) -> Snapshot | None:
        """The file on disk that `file` continues, by this name if it has several."""
        if self.file is None:
            return None
        return self.before if self.file is self.found else self.file.origin

    @property
    def changed(self) -> bool:
        if self.file is not self.found:
            return True
        if self.file is None or self.before is None:
            return False
        return self.file.data != self.before.data or self.file.mode_change is not None
