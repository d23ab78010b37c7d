"""Cancellation across threads.

Each operation is written once, as blocking code. An async call runs it on a thread of its own with
a `Token` in a context variable; whatever waits or loops looks at `current()`.
"""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from toolroll import _native
from toolroll.errors import ToolError

if TYPE_CHECKING:
    import asyncio


class Token:
    """The cancellation state of one call, which any thread may set.

    `flag` is what native loops poll. `loop` is the event loop of the caller, if that is async.
    """

    def __init__(self, loop: "asyncio.AbstractEventLoop | None" = None) -> None:
        self.flag = _native.Cancel()
        self.loop = loop
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], object]] = []

    def cancel(self) -> None:
        """Sets the flag and calls the listeners, on this thread."""
        with self._lock:
            self.flag.set()
            for listener in self._listeners:
                listener()

    @contextmanager
    def listening(self, listener: Callable[[], object]) -> Iterator[None]:
        """Calls `listener` on a cancellation within the block, or at once if one came before."""
        with self._lock:
            self._listeners.append(listener)
            if self.flag.is_set():
                listener()
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove(listener)


_current: contextvars.ContextVar[Token | None] = contextvars.ContextVar("token", default=None)
current = _current.get
set_current = _current.set


def flag() -> _native.Cancel | None:
    """The running call's flag, for a native operation to poll."""
    token = current()
    return token.flag if token else None


def check() -> None:
    """Raises `cancelled` if the running call was cancelled."""
    token = current()
    if token and token.flag.is_set():
        raise error()


def error() -> ToolError:
    """The error with which a cancelled call ends."""
    return ToolError("cancelled", "The call was cancelled.")


def on_cancel(listener: Callable[[], object]) -> AbstractContextManager[None]:
    """A block in which `listener` is called if the running call is cancelled, and never after it.

    It runs on the cancelling thread, so it must only wake the waiter.
    """
    token = current()
    return token.listening(listener) if token else nullcontext()
