"""Cancellation across threads.

Each operation is written once, as blocking code. An async call runs it on a thread of its own with
a `Token` in a context variable; whatever waits or loops looks at `current()`.
"""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from toolroll import _native
from toolroll.errors import ToolError

if TYPE_CHECKING:
    import asyncio


class Token:
    """Set once to stop one call. `flag` is what native loops poll."""

    def __init__(self, loop: "asyncio.AbstractEventLoop | None" = None) -> None:
        self.flag = _native.Cancel()
        self.loop = loop
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], object]] = []

    def cancel(self) -> None:
        with self._lock:
            self.flag.set()
            for listener in self._listeners:
                listener()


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
        raise ToolError("cancelled", "The call was cancelled.")


@contextmanager
def on_cancel(listener: Callable[[], object]) -> Iterator[None]:
    """Calls `listener` if the running call is cancelled, and never after the block has ended.

    It runs on the cancelling thread, so it must only wake the waiter.
    """
    token = current()
    if token is None:
        yield
        return
    with token._lock:
        token._listeners.append(listener)
        if token.flag.is_set():
            listener()
    try:
        yield
    finally:
        with token._lock:
            token._listeners.remove(listener)
