"""Holding a change to what was approved, though no lock is held while the host decides.

Other changes made through this process may land meanwhile, so long as the approved one still
removes and adds the same lines. Anything else that touches its files makes it stale.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from toolroll import _native
from toolroll.changes.planned import PlannedPath
from toolroll.errors import ToolError


@dataclass(eq=False)
class _Watch:
    """The digest that a file has if only this process has changed it; None if it is absent."""

    digest: bytes | None


# By file system and real path. Each is used under that path's lock, and lasts as long as some
# proposed change refers to it.
_watches: "WeakValueDictionary[tuple[Hashable, bytes], _Watch]" = WeakValueDictionary()


class WatchedFiles:
    """The files of one proposed change, watched for changes by other programs."""

    def __init__(self, file_system_id: Hashable) -> None:
        self._file_system_id = file_system_id
        self._watches: dict[bytes, _Watch] = {}

    def watch(self, planned: PlannedPath) -> None:
        """Starts to watch a path, as the proposal has read it."""
        watch = _watches.get((self._file_system_id, planned.real))
        if watch is None or watch.digest != _original_digest(planned):
            watch = _watches[self._file_system_id, planned.real] = _Watch(_original_digest(planned))
        self._watches[planned.real] = watch

    def verify(self, planned: PlannedPath) -> None:
        """Refuses a path that the proposal did not read, or that another program has changed."""
        watch = self._watches.get(planned.real)
        if watch is None or watch.digest != _original_digest(planned):
            raise stale(planned.path)


def note_committed(file_system_id: Hashable, paths: Collection[PlannedPath]) -> None:
    """Records this process's own change, so that waiting proposals do not take it for another's."""
    for planned in paths:
        watch = _watches.get((file_system_id, planned.real))
        if watch and watch.digest == _original_digest(planned):
            watch.digest = _native.digest(planned.current.data) if planned.current else None


def stale(path: str) -> ToolError:
    """The error for a change that is no longer the one that was approved."""
    message = f"{path} changed while this call awaited approval, so nothing was done."
    return ToolError("stale_file", f"{message} Read it again.")


def _original_digest(planned: PlannedPath) -> bytes | None:
    return planned.original.original_digest if planned.original else None
