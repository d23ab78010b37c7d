"""A call on its way to the pipeline, and the toolkit's tools that vendors' own may stand in for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from toolroll.errors import ToolError
from toolroll.results import ToolResult
from toolroll.results.changes import ChangeResult
from toolroll.toolkit import Toolkit, bounding
from toolroll.toolkit.stand_in import StandIn
from toolroll.tools.changing import change_tool
from toolroll.tools.declaration import A, Call, Effect, Output, Tool

if TYPE_CHECKING:
    from toolroll.changes.planning import Recipe

Operation = Literal["read", "list", "glob", "grep", "edit", "write", "apply_patch", "bash"]

# What profiles call an operation, besides its own name.
_OTHER_NAMES = {
    "read": ("read_file",),
    "list": ("list_dir", "ls"),
    "glob": ("find",),
    "edit": ("edit_file",),
    "write": ("write_file",),
}


@dataclass(frozen=True, slots=True)
class Request:
    """One call. With a `refusal` nothing runs, and that is the result."""

    name: str
    args: Any = None
    refusal: ToolError | None = None

    def run(self, kit: Toolkit) -> ToolResult:
        if self.refusal:
            return bounding.failure(self.refusal, kit.config.limits.max_output_bytes)
        return kit.call_tool(self.name, self.args)

    async def arun(self, kit: Toolkit) -> ToolResult:
        return self.run(kit) if self.refusal else await kit.acall_tool(self.name, self.args)

    def is_read_only(self, kit: Toolkit) -> bool:
        """True also of a call that will be refused before it runs."""
        if self.refusal or not isinstance(self.name, str) or self.name not in kit.config.tools:
            return True
        return kit._tool(self.name).effect == "read"


CUT_OFF = Request(
    "",
    refusal=ToolError(
        "invalid_input",
        "Your reply was cut off in this call, so it was not run. Send less at once.",
    ),
)


def offered(kit: Toolkit, operation: Operation) -> str | None:
    """The name of the toolkit's tool for `operation`.

    A custom tool of that name does not count: the host put it there to run in place of ours.
    """
    for name in (operation, *_OTHER_NAMES.get(operation, ())):
        if name in kit.config.tools and kit._tool(name).source == "builtin":
            return name
    return None


def stand_in(kit: Toolkit, operation: Operation, tool: Tool[Any], args: Any) -> Request:
    """A call of `tool` as the toolkit's tool for `operation`; refused if it has none."""
    if (own := offered(kit, operation)) is None:
        return unavailable(operation)
    name = StandIn(own)
    name.tool = replace(tool, name=own)
    return Request(name, args)


def unavailable(what: str) -> Request:
    message = f"{what} is not available here. Use the other tools."
    return Request(what, refusal=ToolError("unknown_tool", message))


def declare(effect: Effect, arguments: type[A], run: Callable[[Call, A], Output]) -> Tool[A]:
    """A declaration for `stand_in`, which names it. No model is shown it."""
    return Tool(name="", description="", arguments=arguments, run=run, effect=effect)


def declare_change(
    arguments: type[A],
    recipe: "Callable[[A], Recipe]",
    render: Callable[[Call, A, ChangeResult], Output],
) -> Tool[A]:
    """`declare` for a change to files, so that `approve` is shown its diff."""
    return change_tool(name="", description="", arguments=arguments, recipe=recipe, render=render)
