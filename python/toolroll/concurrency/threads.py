"""Running work on a thread, and the bridges between blocking and async code.

Each piece of work gets a daemon thread of its own. With a pool, long calls could starve short ones,
and a forked child would inherit workers that no longer exist. asyncio is imported only where it is
used, since it is slow to load and a blocking host never needs it.
"""

import contextvars
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from toolroll.concurrency import cancellation

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

# How long to wait for a thread that has been told to stop.
_STOP_SECONDS = 10.0


def start_daemon(work: Callable[[], object], *, name: str) -> threading.Thread:
    """Starts `work` on a new daemon thread. Raises RuntimeError if there can be no more threads."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def submit(work: Callable[[], T], *, name: str) -> Future[T]:
    """Like `start_daemon`, but returns a future of what `work` returns or raises."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result = work()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    start_daemon(run, name=name)
    return future


async def in_thread(work: Callable[[], T]) -> T:
    """Runs `work` on a thread, in a copy of the caller's context, and awaits its result.

    If the task is cancelled, `work` is told through its cancellation token, and gets time to stop
    before the cancellation propagates.
    """
    import asyncio

    loop = asyncio.get_running_loop()
    token = cancellation.Token(loop)
    context = contextvars.copy_context()
    context.run(cancellation.set_current, token)
    # Not `asyncio.wrap_future`, which replaces some exceptions and never delivers StopIteration.
    finished: asyncio.Future[None] = loop.create_future()

    def wake_loop(_: object) -> None:
        with suppress(RuntimeError):  # The loop closed meanwhile.
            loop.call_soon_threadsafe(finished.set_result, None)

    future = submit(partial(context.run, work), name="toolroll-call")
    future.add_done_callback(wake_loop)
    try:
        await asyncio.shield(finished)
    except asyncio.CancelledError:
        token.cancel()
        await asyncio.wait([finished], timeout=_STOP_SECONDS)
        raise
    return future.result()


def await_if_needed(value: Any) -> Any:
    """Blocks for the result of `value` if it is awaitable, and otherwise returns it as it is.

    This is how blocking code calls a host's callback, which may be sync or async.
    """
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    async def wait() -> Any:
        return await value

    with _loop_on_another_thread() as loop:
        future = asyncio.run_coroutine_threadsafe(wait(), loop)
        try:
            with cancellation.on_cancel(future.cancel):
                return future.result()
        except CancelledError:
            raise cancellation.error() from None
        finally:
            future.cancel()


@contextmanager
def _loop_on_another_thread() -> "Iterator[asyncio.AbstractEventLoop]":
    """An event loop that goes on running while this thread blocks.

    It is the async caller's if there is one, since the host's callback may use objects that are
    bound to that loop. Otherwise a loop is started for the length of the block.
    """
    import asyncio

    token = cancellation.current()
    if token and token.loop and not _runs_on_this_thread(token.loop):
        yield token.loop
        return
    started: Future[asyncio.Future[None]] = Future()

    async def run_until_stopped() -> None:
        stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        started.set_result(stop)
        await stop

    thread = start_daemon(lambda: asyncio.run(run_until_stopped()), name="toolroll-loop")
    stop = started.result()
    try:
        yield stop.get_loop()
    finally:
        stop.get_loop().call_soon_threadsafe(stop.set_result, None)
        thread.join(_STOP_SECONDS)


def _runs_on_this_thread(loop: "asyncio.AbstractEventLoop") -> bool:
    import asyncio

    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False
