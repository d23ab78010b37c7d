"""Anthropic's Messages API. Only the tools for the SDK's runner import the SDK."""

from typing import Any

from toolroll.adapters import _anthropic_native, _batch, _endings, _sdk
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit

__all__ = ["acall_tools", "async_runner_tools", "call_tools", "runner_tools", "tools"]

_FINISHED = ("tool_use", "end_turn")
# After these, only the last block is in doubt. After any other stop reason, no call runs.
_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")


def tools(kit: Toolkit, *, native: bool = False) -> list[Any]:
    """The request's `tools`.

    With `native`, Anthropic's text editor takes the place of read, edit and write if the toolkit
    has all three, and its persistent bash that of bash.
    """
    natives = _anthropic_native.definitions(kit) if native else {}
    definitions = [
        natives.get(spec.name)
        or {"name": spec.name, "description": spec.description, "input_schema": spec.input_schema}
        for spec in kit.list_tools()
    ]
    return list({definition["name"]: definition for definition in definitions}.values())


def call_tools(kit: Toolkit, response: Any, *, native: bool = False) -> list[Any]:
    """A `tool_result` block for each `tool_use` block of a message, or of a list of blocks.

    They are the content of the next user message. `native` must be as it was for `tools`.
    """
    uses, tool_calls = _calls(kit, response, native)
    return list(map(_block, uses, _batch.run(kit, tool_calls)))


async def acall_tools(kit: Toolkit, response: Any, *, native: bool = False) -> list[Any]:
    """`call_tools` off the event loop."""
    uses, tool_calls = _calls(kit, response, native)
    return list(map(_block, uses, await _batch.arun(kit, tool_calls)))


def runner_tools(kit: Toolkit, *, native: bool = False) -> list[Any]:
    """`tools` for `Anthropic().beta.messages.tool_runner`, which calls them by itself.

    It needs anthropic 1.1 or later.
    """
    _check_runner()
    from anthropic.lib.tools import BetaBuiltinFunctionTool

    class RunnerTool(_HasDefinition, BetaBuiltinFunctionTool):
        def call(self, input: object) -> Any:
            return _content_or_raise(_tool_call(kit, self.name, input, native).run(kit))

    return [RunnerTool(definition) for definition in tools(kit, native=native)]


def async_runner_tools(kit: Toolkit, *, native: bool = False) -> list[Any]:
    """`runner_tools` for `AsyncAnthropic`."""
    _check_runner()
    from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool

    class RunnerTool(_HasDefinition, BetaAsyncBuiltinFunctionTool):
        async def call(self, input: object) -> Any:
            return _content_or_raise(await _tool_call(kit, self.name, input, native).arun(kit))

    return [RunnerTool(definition) for definition in tools(kit, native=native)]


def _check_runner() -> None:
    """Raises unless the SDK's runner heeds a reply's stop reason, which it never shows a tool."""
    with _sdk.needs("anthropic"):
        from anthropic import __version__

    if _sdk.is_before(__version__, 1, 1):
        raise ImportError(
            f"The tool runner of anthropic {__version__} runs calls from a reply that was cut off. "
            "Install anthropic>=1.1, or use tools() and call_tools() in a loop of your own.",
            name="anthropic",
        )


class _HasDefinition:
    """The part of a runner's tool that is the same for sync and async: its definition."""

    def __init__(self, definition: dict[str, Any]) -> None:
        self._definition = definition

    def to_dict(self) -> Any:
        return dict(self._definition)


def _calls(kit: Toolkit, response: Any, native: bool) -> tuple[list[Any], list[ToolCall]]:
    """The response's `tool_use` blocks, and the call to run for each."""
    blocks = _sdk.items(response, "content")
    withdrawn = {id(block) for block in _endings.before_fallback(blocks)}
    if field(response, "incomplete_content") is not None:
        # With the resumption beta, which this field shows, a withdrawn call must get no result.
        blocks = [block for block in blocks if id(block) not in withdrawn]
    # A member of one of Anthropic's toolsets may share a name with a tool of ours.
    uses = [b for b in blocks if field(b, "type") == "tool_use" and not field(b, "toolset_name")]
    # A bare list has no stop reason. A stream that broke off has the field, set to None.
    reason = field(response, "stop_reason") if _sdk.has(response, "stop_reason") else "tool_use"

    def call_for(use: Any) -> ToolCall:
        if id(use) in withdrawn or reason not in _FINISHED + _OUT_OF_TOKENS:
            return _endings.WITHDRAWN
        if reason in _OUT_OF_TOKENS and use is blocks[-1]:
            return _endings.CUT_OFF
        return _tool_call(kit, field(use, "name"), field(use, "input"), native)

    return uses, list(map(call_for, uses))


def _tool_call(kit: Toolkit, name: str, args: Any, native: bool) -> ToolCall:
    return _anthropic_native.tool_call(kit, name, args) if native else ToolCall(name, args)


def _block(use: Any, result: ToolResult) -> dict[str, Any]:
    return {
        "type": "tool_result",
        "tool_use_id": field(use, "id"),
        "content": _content(result),
        "is_error": result.is_error,
    }


def _content_or_raise(result: ToolResult) -> Any:
    """A result as the SDK's runner takes it: content, or its own exception for an error."""
    if result.is_error:
        from anthropic.lib.tools import ToolError

        raise ToolError(_content(result))
    return _content(result)


def _content(result: ToolResult) -> Any:
    if not result.images:
        return _sdk.text(result)
    sources = (
        {"type": "base64", "media_type": image.media_type, "data": image.base64}
        for image in result.images
    )
    images = ({"type": "image", "source": source} for source in sources)
    return [{"type": "text", "text": _sdk.text(result)}, *images]
