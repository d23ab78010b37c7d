"""A toolkit in other systems' terms: one module for each, which alone imports that system.

Here are the same two functions as in each provider's module, for calls in no provider's form.
"""

from collections.abc import Iterable

from toolroll.adapters import _batch
from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit
from toolroll.toolkit.bound_tool import RawArguments

__all__ = ["acall_tools", "call_tools"]


def call_tools(kit: Toolkit, calls: Iterable[tuple[str, RawArguments]]) -> list[ToolResult]:
    """The results of one turn's `(name, arguments)` pairs, in their order.

    Read-only calls in a row run side by side. Any other runs alone, after all that came before it.
    """
    return _batch.run(kit, [ToolCall(*call) for call in calls])


async def acall_tools(kit: Toolkit, calls: Iterable[tuple[str, RawArguments]]) -> list[ToolResult]:
    """`call_tools` off the event loop. Cancellation stops what runs, and starts no more."""
    return await _batch.arun(kit, [ToolCall(*call) for call in calls])
