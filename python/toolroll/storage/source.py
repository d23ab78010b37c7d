"""What the core needs from a file system other than the disk, to read, walk and confine it."""

from typing import Protocol

from toolroll.results.search import EntryKind


class Source(Protocol):
    """A file system that the core reads by calling back into Python, from several threads at once.

    Paths are absolute. A failure is an `OSError`, whose text is shown only if it has no errno.
    """

    def entries(self, path: bytes) -> list[tuple[bytes, EntryKind]]:
        """The names in a folder, in any order."""

    def stat(self, path: bytes) -> tuple[EntryKind, int, float]:
        """Kind, size and modification time. A final link is not followed."""

    def has_links(self) -> bool:
        """Whether the file system has links at all."""

    def link(self, path: bytes) -> bytes:
        """A link's target."""

    def read(self, path: bytes, offset: int, size: int) -> bytes:
        """Up to `size` bytes, and none only at the end. A thread starts each file at offset 0."""
