"""Holding a change to what was approved, though no lock is held while the host decides.

Other changes made through this process may land meanwhile, so long as the approved one still
removes and adds the same lines. Anything else that touches its files makes it stale.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from toolroll import _native
from toolroll.changes.planned import Slot
from toolroll.errors import ToolError


@dataclass(eq=False)
class _Watch:
    """The digest that a file has if only this process has changed it; None if it is absent."""

    digest: bytes | None


# By file system and real path. Each is used under that path's lock, and lasts while awaited.
_watches: "WeakValueDictionary[tuple[Hashable, bytes], _Watch]" = WeakValueDictionary()


class Pending:
    """The files of one proposed change."""

    def __init__(self, volume: Hashable) -> None:
        self._volume = volume
        self._watches: dict[bytes, _Watch] = {}

    def watch(self, slot: Slot) -> None:
        watch = _watches.get((self._volume, slot.real))
        if watch is None or watch.digest != _found(slot):
            watch = _watches[self._volume, slot.real] = _Watch(_found(slot))
        self._watches[slot.real] = watch

    def verify(self, slot: Slot) -> None:
        watch = self._watches.get(slot.real)
        if watch is None or watch.digest != _found(slot):
            raise stale(slot.path)


def note_committed(volume: Hashable, slots: Collection[Slot]) -> None:
    for slot in slots:
        if (watch := _watches.get((volume, slot.real))) and watch.digest == _found(slot):
            watch.digest = _native.digest(slot.file.data) if slot.file else None


def stale(path: str) -> ToolError:
    message = f"{path} changed while this call awaited approval, so nothing was done."
    return ToolError("stale_file", f"{message} Read it again.")


def _found(slot: Slot) -> bytes | None:
    return slot.found.first_digest if slot.found else None
