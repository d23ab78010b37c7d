"""A Model Context Protocol server, on the official SDK."""

import asyncio
import contextvars
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib import metadata
from typing import Any, cast

from toolroll.adapters import _sdk
from toolroll.concurrency import cancellation, threads
from toolroll.results import ToolResult, ToolSpec
from toolroll.shell.streams import clean
from toolroll.toolkit import Toolkit

with _sdk.needs("mcp"):
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

__all__ = ["serve", "server"]

_SDK_1 = hasattr(Server, "call_tool")
_PROGRESS_SECONDS = 0.5
_PROGRESS_CHARS = 200
_TAIL_CHARS = 2000
# How long a client that has sent its last request gets to take the answers already made.
_FLUSH_SECONDS = 1.0

# Tells the client of a call's progress: how much is done, the total, and a message.
_Report = Callable[[float, None, str | None], Awaitable[None]]


def server(kit: Toolkit) -> Server[Any]:
    """A server for any of the SDK's transports, on asyncio. The caller closes `kit`."""
    version = next((found.version for found in metadata.distributions(name="toolroll")), "")
    if _SDK_1:
        return _server_on_sdk_1(kit, version)

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(kit, spec) for spec in kit.list_tools()])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        report = context.session.report_progress
        return _result(await _call(kit, params.name, params.arguments, report))

    return Server("toolroll", version=version, on_list_tools=list_tools, on_call_tool=call_tool)


def _server_on_sdk_1(kit: Toolkit, version: str) -> Server[Any]:
    """`server` for version 1 of the SDK, which registers handlers by decorators."""
    served: Any = Server("toolroll", version=version)

    async def list_tools() -> list[types.Tool]:
        return [_tool(kit, spec) for spec in kit.list_tools()]

    async def report(done: float, total: None, message: str | None) -> None:
        context = served.request_context
        if (token := _sdk.field(context.meta, "progressToken")) is not None:
            await context.session.send_progress_notification(
                token, done, total, message, related_request_id=context.request_id
            )

    async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        return _result(await _call(kit, name, arguments, report))

    served.list_tools()(list_tools)
    served.call_tool(validate_input=False)(call_tool)
    return cast("Server[Any]", served)


def serve(kit: Toolkit) -> None:
    """Serves standard input and output until the client goes, then closes `kit`.

    SIGINT and SIGTERM stop the calls, close `kit`, and then end the process.
    """
    with kit:
        received = asyncio.run(_supervise(server(kit)))
    if received:
        signal.signal(received, signal.SIG_DFL)
        signal.raise_signal(received)


async def _supervise(served: Server[Any]) -> int | None:
    """Serves until every call has stopped. Returns the signal that stopped them, if one did."""
    serving = asyncio.create_task(threads.in_thread(partial(_serve_in_own_loop, served)))
    received = None

    def stop(number: int) -> None:
        nonlocal received
        received = number
        serving.cancel()

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    with suppress(asyncio.CancelledError):
        await serving
    return received


def _serve_in_own_loop(served: Server[Any]) -> None:
    """Runs `_serve` in a new event loop, and waits only briefly for that loop to close.

    A transport that is stuck on a pipe may keep the loop open for good. The loop's thread is a
    daemon, so that the transport's threads are too, and none of them blocks the exit.
    """
    outcome: Future[None] = Future()

    async def main() -> None:
        try:
            await _serve(served)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    context = contextvars.copy_context()
    loop = threads.start_daemon(lambda: context.run(asyncio.run, main()), name="toolroll-mcp")
    outcome.result()
    loop.join(_FLUSH_SECONDS)


async def _serve(served: Server[Any]) -> None:
    """Serves until the client goes or the work is cancelled, then lets answers drain briefly."""
    serving, over = anyio.CancelScope(), asyncio.Event()
    talking = asyncio.create_task(_talk(served, serving, over))
    talking.add_done_callback(lambda task: over.set())
    stop = partial(asyncio.get_running_loop().call_soon_threadsafe, serving.cancel)
    with cancellation.on_cancel(stop):
        await over.wait()
    await asyncio.wait([talking], timeout=0 if serving.cancel_called else _FLUSH_SECONDS)
    # A transport that is stuck on a pipe never ends.
    if talking.done():
        talking.result()


async def _talk(served: Server[Any], serving: anyio.CancelScope, over: asyncio.Event) -> None:
    """Runs the server on the standard streams, and sets `over` when it stops taking calls."""
    try:
        async with _stdio() as (reading, writing):
            try:
                with serving:
                    await served.run(reading, writing, served.create_initialization_options())
            finally:
                over.set()
    except Exception as error:
        if not _is_broken_pipe(error):
            raise


def _stdio() -> Any:
    """The SDK's transport on the standard streams."""
    if not _SDK_1:
        return stdio_server()
    # Left to itself, version 1 closes `sys.stdout`, and holds a lock on `sys.stdin` at exit.
    reading = open(0, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    writing = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    return stdio_server(anyio.wrap_file(reading), anyio.wrap_file(writing))


def _is_broken_pipe(error: BaseException) -> bool:
    if group := getattr(error, "exceptions", None):
        return all(map(_is_broken_pipe, group))
    return isinstance(error, BrokenPipeError | ConnectionResetError | anyio.BrokenResourceError)


async def _call(
    kit: Toolkit, name: str, args: dict[str, Any] | None, report: _Report
) -> ToolResult:
    """Runs a call, and reports progress while it lasts.

    Progress is the seconds so far, so that a silent command also keeps the client waiting.
    """
    tail = ""

    def note(text: str) -> None:
        nonlocal tail
        tail = (tail + text[-_TAIL_CHARS:])[-_TAIL_CHARS:]

    start = time.monotonic()
    call = asyncio.ensure_future(kit.acall_tool(name, args, on_output=note))
    try:
        while not (await asyncio.wait([call], timeout=_PROGRESS_SECONDS))[0]:
            line = clean(tail).rstrip().rpartition("\n")[2][:_PROGRESS_CHARS]
            seconds = round(time.monotonic() - start, 1)
            await report(seconds, None, line or None)
        return call.result()
    finally:
        if call.cancel():
            # anyio would cancel this wait too, and the server might exit in mid-change.
            with anyio.CancelScope(shield=True):
                await asyncio.wait([call])


# These two start from the protocol's JSON, since the SDK's field names changed in version 2.
def _tool(kit: Toolkit, spec: ToolSpec) -> types.Tool:
    hints = _sdk.hints(kit, spec.name)
    annotations = {
        "readOnlyHint": hints.read_only,
        "destructiveHint": hints.destructive,
        "idempotentHint": hints.idempotent,
        "openWorldHint": hints.open_world,
    }
    tool = {"name": spec.name, "description": spec.description, "inputSchema": spec.input_schema}
    return types.Tool.model_validate({**tool, "annotations": annotations})


def _result(result: ToolResult) -> types.CallToolResult:
    images = ({"type": "image", "data": i.base64, "mimeType": i.media_type} for i in result.images)
    content = [{"type": "text", "text": _sdk.text(result)}, *images]
    return types.CallToolResult.model_validate({"content": content, "isError": result.is_error})
