"""A model's call on its way to the pipeline, in toolroll's form or in a vendor's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from toolroll.errors import ToolError
from toolroll.output import Output, bounding
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit, pipeline_of, tool_names
from toolroll.tools.definition import A, Call, Effect, Operation, Tool


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call of the tool that is offered as `name`.

    `tool`, if given, is the vendor's form of it. With a `refusal` nothing runs, and that is the
    result.
    """

    name: str
    args: Any = None
    refusal: ToolError | None = None
    tool: Tool[Any] | None = None

    def run(self, kit: Toolkit) -> ToolResult:
        if self.refusal:
            return bounding.failure(self.refusal, kit.config.limits.max_output_bytes)
        if self.tool:
            return pipeline_of(kit).call(self.name, self.args, tool=self.tool)
        return kit.call_tool(self.name, self.args)

    async def arun(self, kit: Toolkit) -> ToolResult:
        if self.refusal:
            return self.run(kit)
        if self.tool:
            return await pipeline_of(kit).off_loop(partial(self.run, kit))
        return await kit.acall_tool(self.name, self.args)

    def is_read_only(self, kit: Toolkit) -> bool:
        """Whether the call changes nothing, as one that will be refused does not."""
        if self.refusal:
            return True
        tool = self.tool or tool_names.find(pipeline_of(kit).tools, self.name)
        return tool is None or tool.effect == "read"


def offered(kit: Toolkit, operation: Operation) -> str | None:
    """The name of the toolkit's tool for `operation`.

    A custom tool declares none: the host put it there to run in place of ours.
    """
    tools = pipeline_of(kit).tools.values()
    return next((tool.name for tool in tools if tool.operation == operation), None)


def vendor_call(kit: Toolkit, operation: Operation, tool: Tool[Any], args: Any) -> ToolCall:
    """A call of `tool` under the name of the toolkit's tool for `operation`, if it has one."""
    name = offered(kit, operation)
    if name is None:
        return unavailable(operation)
    return ToolCall(name, args, tool=replace(tool, name=name))


def unavailable(what: str) -> ToolCall:
    """The refusal of a vendor's tool that the toolkit cannot serve."""
    message = f"{what} is not available here. Use the other tools."
    return ToolCall(what, refusal=ToolError("unknown_tool", message))


def vendor_tool(effect: Effect, arguments: type[A], run: Callable[[Call, A], Output]) -> Tool[A]:
    """A tool for `vendor_call`, which names it. The vendor describes it to the model."""
    return Tool(name="", description="", arguments=arguments, run=run, effect=effect)
