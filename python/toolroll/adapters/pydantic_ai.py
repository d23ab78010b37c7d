"""Pydantic AI."""

from dataclasses import dataclass
from typing import Any

from toolroll.adapters import _endings, _sdk
from toolroll.adapters._images import ImageAllowance
from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolSpec
from toolroll.toolkit import Toolkit
from toolroll.tools.arguments import parse_json

with _sdk.needs("pydantic-ai"):
    from pydantic_ai import BinaryContent, RunContext, __version__, exceptions, tools
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

__all__ = ["toolset"]

# The framework wants a dict of arguments; this key holds what was sent in place of one.
_AS_SENT = "__as_sent__"


def toolset(kit: Toolkit) -> AbstractToolset[Any]:
    """One of an agent's `toolsets`. A failed call uses up none of the agent's retries."""
    return _Toolset(kit)


@dataclass(kw_only=True)
class _TurnTool(ToolsetTool[Any]):
    """A tool for one model turn. The framework asks for the tools anew before each."""

    images: ImageAllowance


class _Toolset(AbstractToolset[Any]):
    def __init__(self, kit: Toolkit) -> None:
        self._kit = kit

    @property
    def id(self) -> str:
        return "toolroll"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        images = ImageAllowance()
        return {spec.name: self._tool(spec, ctx, images) for spec in self._kit.list_tools()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        args = tool_args[_AS_SENT] if tool_args.keys() == {_AS_SENT} else tool_args
        result = await (_refusal(ctx) or ToolCall(name, args)).arun(self._kit)
        if isinstance(tool, _TurnTool):  # A wrapping toolset may pass a tool of its own.
            result = tool.images.admit(result)
        # Before 2.16 a failure could be flagged only as a retry, so there its text must do.
        if result.is_error and hasattr(exceptions, "ToolFailed"):
            raise exceptions.ToolFailed(_sdk.text(result))
        images = [BinaryContent(i.data, media_type=i.media_type) for i in result.images]
        return [_sdk.text(result), *images] if images else _sdk.text(result)

    def _tool(self, spec: ToolSpec, ctx: RunContext[Any], images: ImageAllowance) -> _TurnTool:
        definition = tools.ToolDefinition(
            name=spec.name,
            description=spec.description,
            parameters_json_schema=spec.input_schema,
            sequential=not spec.read_only,
        )
        if hasattr(tools, "ToolAnnotations"):  # From 2.79.
            hints = _sdk.hints(self._kit, spec.name)
            definition.annotations = tools.ToolAnnotations(**hints._asdict())
        return _TurnTool(
            images=images,
            toolset=self,
            tool_def=definition,
            max_retries=ctx.max_retries,
            args_validator=_Unchecked(),
        )


def _refusal(ctx: RunContext[Any]) -> ToolCall | None:
    """The refusal for the running call, if the latest reply did not end well.

    The provider's own finish reason counts too, since the framework has no word for some.
    """
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse):
            own_reason = _sdk.field(message.provider_details, "finish_reason")
            # Anthropic ends every reply with a reason. From 2.77 the state shows that none came.
            unmarked = message.provider_name == "anthropic" and _sdk.is_before(__version__, 2, 77)
            if unmarked and own_reason is None:
                return _endings.WITHDRAWN
            state = _sdk.field(message, "state")
            return _endings.refusal_for(message.finish_reason, own_reason, state)
    return None


class _Unchecked:
    """A validator that passes everything on, since a failure here would count as a retry."""

    def validate_json(self, input: str | bytes | bytearray, **options: Any) -> Any:
        text = bytes(input) if isinstance(input, bytearray) else input
        try:
            return self.validate_python(parse_json(text))
        except ValueError:
            return {_AS_SENT: text}

    def validate_python(self, input: Any, **options: Any) -> Any:
        return input if isinstance(input, dict) else {_AS_SENT: input}
