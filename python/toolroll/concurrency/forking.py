"""Keeping a fork of the host from inheriting work that another thread has half done.

Only the forking thread exists in the child, so a lock that another thread held is never released.
Locks of our own are therefore kept per process. This module deals with those of Python and of
libraries: a fork waits for `NO_FORK` and for imports on first use, and `cached` takes no lock.
A child also inherits pipes, whose other end then never sees them close: `disown_in_children`.
"""

# Before our fork handler is registered, so that ours runs first. The handler of logging takes a
# lock that the work we wait for may need.
import logging  # noqa: F401
import os
import threading
import time
from collections.abc import Callable
from sys import _current_frames  # Documented, despite its name.
from types import FrameType
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

T = TypeVar("T")

# The longest that a fork waits for imports. One that takes longer may be waiting for the fork.
_IMPORT_SECONDS = 10.0
_POLL_SECONDS = 0.001

# A fork of the host waits while this lock is held. Hold it only for work that is sure to end.
NO_FORK = threading.RLock()


class cached(Generic[T]):
    """`functools.cached_property` without its lock, which before Python 3.12 a fork can leave held.

    Racing threads may each compute the value, and all get the first that was stored.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


class Inheritable(Protocol):
    def disown(self) -> None:
        """Lets go, in a forked child, of what belongs to the parent."""


_inheritables: WeakSet[Inheritable] = WeakSet()


def disown_in_children(value: Inheritable) -> None:
    """Has every forked child call `value.disown()` at once, for as long as `value` lives.

    It is for what does harm in a child that never uses it. All else needs only `PerProcess`.
    """
    _inheritables.add(value)


def _before_fork() -> None:
    """Takes `NO_FORK`, at a moment when no other thread is importing on our behalf.

    The child would wait for ever for the lock of a half-imported module. Imports are found on the
    threads' stacks, since libraries and codecs make some where no `with NO_FORK` could cover them.
    """
    deadline = time.monotonic() + _IMPORT_SECONDS
    NO_FORK.acquire()
    while _another_thread_is_importing() and time.monotonic() < deadline:
        NO_FORK.release()
        try:
            time.sleep(_POLL_SECONDS)
        finally:
            NO_FORK.acquire()


def _another_thread_is_importing() -> bool:
    stacks = _current_frames()
    del stacks[threading.get_ident()]
    return any(map(_is_importing_for_us, stacks.values()))


def _is_importing_for_us(frame: FrameType | None) -> bool:
    """Whether the stack that ends in `frame` holds an import that this package's code led to."""
    importing = False
    while frame is not None:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            importing = True
        elif importing and frame.f_globals.get("__name__", "").startswith("toolroll."):
            return True
        frame = frame.f_back
    return False


def _in_child() -> None:
    NO_FORK.release()
    for value in _inheritables:
        value.disown()


os.register_at_fork(before=_before_fork, after_in_parent=NO_FORK.release, after_in_child=_in_child)
