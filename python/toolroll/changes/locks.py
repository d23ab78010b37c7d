"""Locks on files, shared by every workspace in the process.

A patch names its files one by one, so their locks cannot be taken in a fixed order. Deadlock is
avoided by another rule: a change waits only while it holds no lock.
"""

import threading
import time
from collections.abc import Hashable

from toolroll.concurrency import cancellation
from toolroll.concurrency.per_process import PerProcess
from toolroll.errors import ToolError

_WAIT_SECONDS = 300.0


class WouldDeadlock(Exception):
    """A change that holds locks needs one that another holds. It must release all and restart."""


class _LockTable:
    """Which change holds each key. `changed` guards `holders`, and is notified of each release."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.holders: dict[Hashable, LockSet] = {}

    def wake_waiters(self) -> None:
        with self.changed:
            self.changed.notify_all()


_lock_table = PerProcess(_LockTable)


class LockSet:
    """The locks of one change. A key is a folded real path, or the id that hard links share."""

    def __init__(self) -> None:
        self._keys: set[Hashable] = set()
        self._holding = False

    def acquire(self, key: Hashable) -> None:
        """Locks `key`, or raises `WouldDeadlock` if it would have to wait while holding others.

        After a `release`, it waits for all the keys asked for so far, and takes them together. So
        each restart of a change gets further than the last.
        """
        table = _lock_table.get()
        self._keys.add(key)
        wanted = (key,) if self._holding else tuple(self._keys)
        deadline = time.monotonic() + _WAIT_SECONDS
        with cancellation.on_cancel(table.wake_waiters), table.changed:
            while any(table.holders.get(each, self) is not self for each in wanted):
                if self._holding:
                    raise WouldDeadlock
                cancellation.check()
                if not table.changed.wait(deadline - time.monotonic()):
                    raise ToolError("timeout", "Another change still holds the file. Try again.")
            self._holding = True
            table.holders.update(dict.fromkeys(wanted, self))

    def release(self) -> None:
        """Unlocks every key."""
        table = _lock_table.get()
        with table.changed:
            for key in self._keys:
                if table.holders.get(key) is self:
                    del table.holders[key]
            self._holding = False
            table.changed.notify_all()
