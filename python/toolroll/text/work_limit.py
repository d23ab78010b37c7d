"""A bound on the work of planning one change, since many steps can each scan a large file."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from toolroll.concurrency import cancellation
from toolroll.errors import ToolError

T = TypeVar("T")

# Processor time, so that waiting for a lock, a disk or a busy machine does not count.
_MAX_SECONDS = 60.0
_ITEMS_PER_CHECK = 256
_MAX_LINES = 1_000_000

_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


@contextmanager
def bounded() -> Iterator[None]:
    """Starts the clock that `check` looks at within the block."""
    token = _deadline.set(time.thread_time() + _MAX_SECONDS)
    try:
        yield
    finally:
        _deadline.reset(token)


def check() -> None:
    """Raises `cancelled` if the call was, and `timeout` once it has worked for too long."""
    cancellation.check()
    if time.thread_time() > _deadline.get():
        message = f"Planning took over {_MAX_SECONDS:g} s, so nothing was changed."
        raise ToolError("timeout", f"{message} Send fewer changes at a time.")


def require_few_lines(text: str, what: str) -> None:
    """Refuses text with too many lines to split, since each line costs time and memory."""
    if text.count("\n") > _MAX_LINES:
        raise ToolError("too_large", f"{what} has over {_MAX_LINES} lines. Split the change.")


def checked(items: Iterable[T]) -> Iterator[T]:
    """`items`, with a `check` every so often: for loops whose rounds are many and short."""
    for number, item in enumerate(items):
        if number % _ITEMS_PER_CHECK == 0:
            check()
        yield item
