"""Locks on files, shared by every workspace in the process."""

import os
import threading
import time
from collections.abc import Hashable

from toolroll.concurrency import cancellation
from toolroll.errors import ToolError

_WAIT_SECONDS = 300.0


class Busy(Exception):
    """A holder needs a key that another has. It must let go of all, and `take` them together."""


class _Table:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.changed = threading.Condition()
        self.holders: dict[Hashable, Locks] = {}

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()


_table = _Table()
# The threads that held locks do not exist in a child.
os.register_at_fork(after_in_child=_table.reset)


class Locks:
    """One change's locks. It waits only while it holds none, so there is no deadlock."""

    def __init__(self) -> None:
        self._keys: set[Hashable] = set()
        self._holding = False

    def take(self, key: Hashable) -> None:
        """Takes `key`, and again those that were asked for before the last `release`."""
        self._keys.add(key)
        wanted = (key,) if self._holding else tuple(self._keys)
        deadline = time.monotonic() + _WAIT_SECONDS
        with cancellation.on_cancel(_table.wake), _table.changed:
            while any(_table.holders.get(each, self) is not self for each in wanted):
                if self._holding:
                    raise Busy
                cancellation.check()
                if not _table.changed.wait(deadline - time.monotonic()):
                    raise ToolError("timeout", "Another change still holds the file. Try again.")
            self._holding = True
            _table.holders.update(dict.fromkeys(wanted, self))

    def release(self) -> None:
        with _table.changed:
            for key in self._keys:
                if _table.holders.get(key) is self:
                    del _table.holders[key]
            self._holding = False
            _table.changed.notify_all()
