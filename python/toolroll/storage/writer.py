"""What a transaction needs from a file system, besides the reading that the core does."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Protocol

from toolroll._native import Location
from toolroll.errors import ToolError


@dataclass(frozen=True, slots=True)
class Facts:
    """What is at a location.

    `version` differs once the file is written or replaced. `shared` is the same for all names of a
    file that has several, and None for any other. `link` is a symbolic link's target.
    """

    version: Hashable
    executable: bool = False
    shared: Hashable | None = None
    link: bytes | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A file as a change found it. A link's `data` is its target."""

    location: Location
    facts: Facts
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Put:
    """`data` is to be at `location`, in place of `replaces`.

    `origin` is the file that this one continues, whose mode, owner and other names it keeps:
    `replaces` for an update, another for a move, None for a new file. `executable` is None unless
    that is to change. `alone` says that no other step of the transaction can fail after this one.
    """

    location: Location
    data: bytes = field(repr=False)
    replaces: Snapshot | None
    origin: Snapshot | None
    executable: bool | None
    alone: bool


@dataclass(slots=True)
class Journal:
    """What to do when a transaction ends: `undo` in reverse if it fails, or else `tidy`.

    Add an undo step before doing what it undoes, so it must cope with that not having happened.
    Each comes with the path to report should it fail. `folders` are descriptors that those steps
    may use, by real path; the transaction closes them last.
    """

    undo: list[tuple[str, Callable[[], object]]] = field(default_factory=list)
    tidy: list[Callable[[], object]] = field(default_factory=list)
    folders: dict[bytes, int] = field(default_factory=dict)


class Files(Protocol):
    """Failures are `OSError` or `ToolError`. The transaction holds the locks."""

    def inspect(self, location: Location) -> Facts | None:
        """None if nothing is there. A final link is not followed."""

    def stage(self, put: Put, journal: Journal) -> Callable[[], None]:
        """Does all it can without changing a file, making folders. Returns the step that does."""

    def remove(self, file: Snapshot, journal: Journal) -> None:
        """Takes a file or link away."""


def being_replaced(path: str) -> ToolError:
    return ToolError("stale_file", f"Another program is replacing {path}. Try again.")
