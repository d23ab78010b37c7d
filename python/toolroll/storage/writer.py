"""The interface through which a transaction changes a file system, and the values that cross it.

The core does all reading. `disk` and `fsspec` each implement `Writer`.
"""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from toolroll._native import Location
from toolroll.errors import ToolError


@dataclass(frozen=True, slots=True)
class FileStat:
    """What a file system says about a file or a symbolic link."""

    # A value that differs once the file is written or replaced.
    version: Hashable
    executable: bool = False
    # The same for all names of a file that has several hard links, and None for any other file.
    hard_link_id: Hashable | None = None
    # Where it leads, if it is a symbolic link.
    link_target: bytes | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A file as it was when a change read it. A link's `data` is its target."""

    location: Location
    stat: FileStat
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class FileWrite:
    """One file that a transaction is to write: `data` at `location`."""

    location: Location
    data: bytes = field(repr=False)
    # What is at `location` now.
    replaces: Snapshot | None
    # The file whose mode, owner and hard links this one keeps: `replaces` for an update, another
    # file for a move, and None for a new file.
    origin: Snapshot | None
    # None unless the executable bit is to change.
    executable: bool | None
    # Whether the transaction has no other step, so that nothing can fail after this one.
    is_only_step: bool

    @property
    def is_update(self) -> bool:
        """Whether it changes the file that is at `location`, rather than putting another there."""
        return self.origin is not None and self.origin is self.replaces


@dataclass(slots=True)
class Journal:
    """What to do when a transaction ends: `undo` in reverse if it fails, or else `cleanup`.

    An undo step is added before the action that it undoes, so it must cope with that action not
    having happened. Each comes with the path to report should it fail.
    """

    undo: list[tuple[str, Callable[[], object]]] = field(default_factory=list)
    cleanup: list[Callable[[], object]] = field(default_factory=list)


class Batch(Protocol):
    """The writes and removals of one transaction. Each records in the journal how to undo it."""

    def stage(self, write: FileWrite) -> Callable[[], None]:
        """Makes missing folders and prepares `write`. Returns the step that changes the file."""

    def remove(self, file: Snapshot) -> None:
        """Removes a file, or a link itself."""

    def remove_folder(self, location: Location) -> None:
        """Removes a folder that this batch has emptied of files. With any other file, it fails."""


class Writer(Protocol):
    """Changes one file system. Failures are `OSError` or `ToolError`. The caller holds locks."""

    def inspect(self, location: Location) -> FileStat | None:
        """What is at `location`, or None if nothing is. A final link is not followed."""

    def begin(self, journal: Journal) -> AbstractContextManager[Batch]:
        """Starts a batch. The journal's steps must be run before the block ends."""


def with_executable_bit(mode: int, executable: bool | None) -> int:
    """`mode` made executable for whoever may read it, or for nobody. None leaves it as it is."""
    if executable is None:
        return mode
    if executable:
        return mode | ((mode & 0o444) >> 2)
    return mode & ~0o111


def being_replaced(path: str) -> ToolError:
    """The error for a path whose kind changed between two looks at it."""
    return ToolError("stale_file", f"Another program is replacing {path}. Try again.")
