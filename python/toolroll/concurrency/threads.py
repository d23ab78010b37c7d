"""Running work on a thread, and the bridges between blocking and async code."""

import contextvars
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from toolroll.concurrency.cancellation import Token, current, on_cancel, set_current
from toolroll.errors import ToolError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

# How long a cancelled call waits for its thread to wind down before it propagates anyway.
_WIND_DOWN_SECONDS = 10.0


async def in_thread(work: Callable[[], T]) -> T:
    """Runs `work` off the event loop. Cancellation stops it and waits for it before propagating.

    A thread per call, not a pool: long calls cannot starve short ones, and a fork loses nothing.
    """
    import asyncio

    loop = asyncio.get_running_loop()
    token = Token(loop)
    done: asyncio.Future[None] = loop.create_future()
    values: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        set_current(token)
        try:
            values.append(work())
        except BaseException as error:
            errors.append(error)
        with suppress(RuntimeError):  # The loop closed meanwhile.
            loop.call_soon_threadsafe(done.set_result, None)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name="toolroll-call", daemon=True).start()
    try:
        await asyncio.shield(done)
    except asyncio.CancelledError:
        token.cancel()
        await asyncio.wait([done], timeout=_WIND_DOWN_SECONDS)
        raise
    if errors:
        raise errors[0]
    return values[0]


def await_if_needed(value: Any) -> Any:
    """What a host's callback returned, awaited if need be: on the caller's loop if it has one."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio
    from concurrent.futures import CancelledError

    async def wait() -> Any:
        return await value

    token = current()
    with _loop_for(token) as loop:
        future = asyncio.run_coroutine_threadsafe(wait(), loop)
        try:
            with on_cancel(future.cancel):
                return future.result()
        except CancelledError:
            raise ToolError("cancelled", "The call was cancelled.") from None
        finally:
            future.cancel()


@contextmanager
def _loop_for(token: Token | None) -> "Iterator[asyncio.AbstractEventLoop]":
    """A loop running on another thread: the async caller's, or else a short-lived one."""
    import asyncio
    from concurrent.futures import Future

    if token and token.loop and token.loop is not asyncio._get_running_loop():
        yield token.loop
        return
    started: Future[asyncio.Future[None]] = Future()

    async def serve() -> None:
        stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        started.set_result(stop)
        await stop

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="toolroll-loop")
    thread.daemon = True
    thread.start()
    stop = started.result()
    try:
        yield stop.get_loop()
    finally:
        stop.get_loop().call_soon_threadsafe(stop.set_result, None)
        thread.join(_WIND_DOWN_SECONDS)
