"""The calls of one model turn, when they are all known at once."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from toolroll.adapters._requests import Request
from toolroll.concurrency import threads
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit

MAX_AT_ONCE = 8


def run(kit: Toolkit, requests: Sequence[Request]) -> list[ToolResult]:
    """A call that runs alone does so on the caller's thread, as `approve` may expect."""
    results: list[ToolResult] = []
    for group in _groups(kit, requests):
        alone = len(group) == 1
        results += [group[0].run(kit)] if alone else threads.await_if_needed(_together(kit, group))
    return results


async def arun(kit: Toolkit, requests: Sequence[Request]) -> list[ToolResult]:
    return [result for group in _groups(kit, requests) for result in await _together(kit, group)]


def _groups(kit: Toolkit, requests: Sequence[Request]) -> Iterator[list[Request]]:
    for read_only, row in groupby(requests, lambda request: request.is_read_only(kit)):
        group = list(row)
        yield from [group] if read_only else ([request] for request in group)


async def _together(kit: Toolkit, group: Sequence[Request]) -> list[ToolResult]:
    import asyncio

    room = asyncio.Semaphore(MAX_AT_ONCE)

    async def one(request: Request) -> ToolResult:
        async with room:
            return await request.arun(kit)

    # Gathered with its exceptions, so that a cancellation waits for every call to stop.
    outcomes = await asyncio.gather(*map(one, group), return_exceptions=True)
    results = []
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
