"""OpenAI's Chat Completions API. It does not import the SDK."""

from typing import Any

from toolroll.adapters import _batch, _endings, _sdk, _strict
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit

__all__ = ["acall_tools", "call_tools", "tools"]


def tools(kit: Toolkit) -> list[Any]:
    """The request's `tools`, in strict mode."""
    return [{"type": "function", "function": _strict.function(spec)} for spec in kit.list_tools()]


def call_tools(kit: Toolkit, response: Any) -> list[Any]:
    """The messages that answer a completion, its message, or a list of its tool calls.

    A tool message holds only text, so any images follow the last one in a user message.
    """
    calls, tool_calls = _calls(kit, response)
    return _messages(calls, _batch.run(kit, tool_calls))


async def acall_tools(kit: Toolkit, response: Any) -> list[Any]:
    """`call_tools` off the event loop."""
    calls, tool_calls = _calls(kit, response)
    return _messages(calls, await _batch.arun(kit, tool_calls))


def _calls(kit: Toolkit, response: Any) -> tuple[list[Any], list[ToolCall]]:
    """The function calls in a completion, message or list, and what to run or refuse for each."""
    choice = message = None
    if _sdk.has(response, "role"):
        message = response
        response = field(message, "tool_calls") or []
    elif not isinstance(response, list | tuple):
        choice = next(iter(_sdk.items(response, "choices")), None)
        message = field(choice, "message")
        response = field(message, "tool_calls") or []
    calls = [call for call in response if field(call, "function")]
    reason = field(choice, "finish_reason")
    ending = _endings.refusal_for(reason)
    if ending is _endings.WITHDRAWN or field(message, "refusal"):
        return calls, [_endings.WITHDRAWN] * len(calls)
    tool_calls = [
        _strict.tool_call(
            kit, field(call, "function", "name"), field(call, "function", "arguments")
        )
        for call in calls
    ]
    if calls and calls[-1] is response[-1]:
        # Cut before its first argument, a call looks like a whole one that has none.
        broke_off = choice is not None and reason is None
        if ending or (broke_off and not field(calls[-1], "function", "arguments")):
            tool_calls[-1] = _endings.CUT_OFF
    return calls, tool_calls


def _messages(calls: list[Any], results: list[ToolResult]) -> list[Any]:
    messages: list[Any] = []
    pictures: list[Any] = []
    for call, result in zip(calls, results, strict=True):
        text = _sdk.text(result)
        messages.append({"role": "tool", "tool_call_id": field(call, "id"), "content": text})
        for image in result.images:
            pictures.append({"type": "text", "text": f"Image from tool call {field(call, 'id')}:"})
            pictures.append({"type": "image_url", "image_url": {"url": _sdk.data_url(image)}})
    return [*messages, {"role": "user", "content": pictures}] if pictures else messages
