"""The calls of one model turn, when they are all known at once."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from toolroll.adapters._images import ImageAllowance
from toolroll.adapters._tool_calls import ToolCall
from toolroll.concurrency import threads
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit

MAX_AT_ONCE = 8


def run(kit: Toolkit, tool_calls: Sequence[ToolCall]) -> list[ToolResult]:
    """Runs the calls and returns their results in order.

    A call that runs alone does so on the caller's thread, as `approve` may expect.
    """
    results: list[ToolResult] = []
    for group in _groups(kit, tool_calls):
        if len(group) == 1:
            results.append(group[0].run(kit))
        else:
            results += threads.await_if_needed(_together(kit, group))
    return list(map(ImageAllowance().admit, results))


async def arun(kit: Toolkit, tool_calls: Sequence[ToolCall]) -> list[ToolResult]:
    results: list[ToolResult] = []
    for group in _groups(kit, tool_calls):
        results += await _together(kit, group)
    return list(map(ImageAllowance().admit, results))


def _groups(kit: Toolkit, tool_calls: Sequence[ToolCall]) -> Iterator[list[ToolCall]]:
    """The calls in groups that may run together: read-only ones in a row, or any other alone."""
    for read_only, row in groupby(tool_calls, lambda call: call.is_read_only(kit)):
        if read_only:
            yield list(row)
        else:
            yield from ([call] for call in row)


async def _together(kit: Toolkit, group: Sequence[ToolCall]) -> list[ToolResult]:
    """Runs a group's calls side by side, up to `MAX_AT_ONCE` at a time."""
    import asyncio

    room = asyncio.Semaphore(MAX_AT_ONCE)

    async def one(call: ToolCall) -> ToolResult:
        async with room:
            return await call.arun(kit)

    # Gathered with its exceptions, so that a cancellation waits for every call to stop.
    outcomes = await asyncio.gather(*map(one, group), return_exceptions=True)
    results = []
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
