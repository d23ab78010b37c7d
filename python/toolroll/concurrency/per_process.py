"""A lazily made value that a forked child does not share with its parent."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

from toolroll.concurrency.forking import NO_FORK

T = TypeVar("T")


class PerProcess(Generic[T]):
    """One value for each process, made by `make` on first use.

    A child inherits its parent's locks, threads and pipes in no usable state, so it makes a value
    of its own. The parent's stays referenced and untouched, so no finaliser of it runs there.

    A fork waits for `make`, which typically imports a subsystem, so it must start nothing and wait
    for no other thread.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._by_pid: dict[int, T] = {}

    def get(self) -> T:
        """This process's value."""
        pid = os.getpid()
        try:
            return self._by_pid[pid]
        except KeyError:
            pass
        with NO_FORK:
            if pid not in self._by_pid:
                self._by_pid[pid] = self._make()
            return self._by_pid[pid]

    def peek(self) -> T | None:
        """This process's value, or None if none was made."""
        return self._by_pid.get(os.getpid())

    def take(self) -> T | None:
        """Forgets this process's value and returns it, or None if none was made."""
        return self._by_pid.pop(os.getpid(), None)
