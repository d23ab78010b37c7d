"""One tool of a toolkit, as an object that can be handed around alone."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from toolroll.results import ToolResult, ToolSpec

RawArguments = Mapping[str, Any] | str | bytes | None


@dataclass(frozen=True)
class BoundTool:
    """A tool bound to its toolkit's pipeline. Call it with a dict, JSON text or keywords."""

    spec: ToolSpec
    _call: Callable[[RawArguments], ToolResult]
    _acall: Callable[[RawArguments], Awaitable[ToolResult]]

    def __call__(self, args: RawArguments = None, /, **named: Any) -> ToolResult:
        return self._call(_one_of(args, named))

    async def acall(self, args: RawArguments = None, /, **named: Any) -> ToolResult:
        return await self._acall(_one_of(args, named))


def _one_of(args: RawArguments, named: dict[str, Any]) -> RawArguments:
    if args is not None and named:
        raise TypeError("give the arguments as one value or as keywords, not both")
    return named or args
