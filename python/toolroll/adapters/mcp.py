"""A Model Context Protocol server, on the official SDK."""

import asyncio
import signal
import threading
import time
from contextlib import suppress
from functools import partial
from importlib import metadata
from typing import Any

from toolroll.adapters import _sdk
from toolroll.concurrency import cancellation, threads
from toolroll.results import ToolResult, ToolSpec
from toolroll.shell.streams import clean
from toolroll.toolkit import Toolkit

with _sdk.needs("mcp", python="3.11"):
    import anyio
    import mcp_types as types
    from mcp.server.context import ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

__all__ = ["serve", "server"]

_PROGRESS_SECONDS = 0.5
_PROGRESS_CHARS = 200
_TAIL_CHARS = 2000
# How long a client that has sent its last request gets to take the answers already made.
_FLUSH_SECONDS = 1.0


def server(kit: Toolkit) -> Server[Any]:
    """A server for any of the SDK's transports, on asyncio. The caller closes `kit`."""

    async def list_tools(context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(kit, spec) for spec in kit.list_tools()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        return _result(await _call(kit, context, params))

    version = next((found.version for found in metadata.distributions(name="toolroll")), "")
    return Server("toolroll", version=version, on_list_tools=list_tools, on_call_tool=call_tool)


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
    # On a daemon thread, so that the transport's are too: one stuck on a pipe would block the exit.
    serving = asyncio.create_task(threads.in_thread(lambda: asyncio.run(_serve(served))))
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


async def _serve(served: Server[Any]) -> None:
    """Serves until the client goes or the work is cancelled, then lets answers drain briefly."""
    serving, over = anyio.CancelScope(), asyncio.Event()
    talking = asyncio.create_task(_talk(served, serving, over))
    talking.add_done_callback(lambda task: over.set())
    stop = partial(asyncio.get_running_loop().call_soon_threadsafe, serving.cancel)
    with cancellation.on_cancel(stop):
        await over.wait()
    await asyncio.wait([talking], timeout=0 if serving.cancel_called else _FLUSH_SECONDS)
    # A transport that is stuck on a pipe never ends; `asyncio.run` cancels its tasks.
    if talking.done():
        talking.result()


async def _talk(served: Server[Any], serving: anyio.CancelScope, over: asyncio.Event) -> None:
    """Runs the server on the standard streams, and sets `over` when it stops taking calls."""
    try:
        async with stdio_server() as (reading, writing):
            try:
                with serving:
                    await served.run(reading, writing, served.create_initialization_options())
            finally:
                over.set()
    except Exception as error:
        if not _is_broken_pipe(error):
            raise


def _is_broken_pipe(error: BaseException) -> bool:
    if group := getattr(error, "exceptions", None):
        return all(map(_is_broken_pipe, group))
    return isinstance(error, BrokenPipeError | ConnectionResetError | anyio.BrokenResourceError)


async def _call(
    kit: Toolkit, context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> ToolResult:
    """Runs a call, and reports progress while it lasts.

    Progress is the seconds so far, so that a silent command also keeps the client waiting.
    """
    tail = ""

    def note(text: str) -> None:
        nonlocal tail
        tail = (tail + text[-_TAIL_CHARS:])[-_TAIL_CHARS:]

    start = time.monotonic()
    call = asyncio.ensure_future(kit.acall_tool(params.name, params.arguments, on_output=note))
    try:
        while not (await asyncio.wait([call], timeout=_PROGRESS_SECONDS))[0]:
            line = clean(tail).rstrip().rpartition("\n")[2][:_PROGRESS_CHARS]
            seconds = round(time.monotonic() - start, 1)
            await context.session.report_progress(seconds, None, line or None)
        return call.result()
    finally:
        if call.cancel():
            # anyio would cancel this wait too, and the server might exit in mid-change.
            with anyio.CancelScope(shield=True):
                await asyncio.wait([call])


def _tool(kit: Toolkit, spec: ToolSpec) -> types.Tool:
    hints = _sdk.hints(kit, spec.name)
    return types.Tool(
        name=spec.name,
        description=spec.description,
        input_schema=spec.input_schema,
        annotations=types.ToolAnnotations(
            read_only_hint=hints.read_only,
            destructive_hint=hints.destructive,
            idempotent_hint=hints.idempotent,
            open_world_hint=hints.open_world,
        ),
    )


def _result(result: ToolResult) -> types.CallToolResult:
    images = (types.ImageContent(data=i.base64, mime_type=i.media_type) for i in result.images)
    text = types.TextContent(text=_sdk.text(result))
    return types.CallToolResult(content=[text, *images], is_error=result.is_error)
