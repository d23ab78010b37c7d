"""Whether the calls in a LangChain message may run, for LangChain's tools and for deepagents."""

from collections.abc import Iterator
from typing import Any

from toolroll.adapters import _endings
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall
from toolroll.tools.arguments import parse_json

# Where the providers' integrations put the finish reason, in `response_metadata`.
_REASON_KEYS = (
    *("finish_reason", "stop_reason", "stopReason", "done_reason"),
    *("status", "finish_state", "normalized_finish_reason"),
)


def refusal(message: Any, call_id: str | None = None) -> ToolCall | None:
    """The refusal for one call of an `AIMessage`, or without `call_id` for any of its calls."""
    reasons = {key: message.response_metadata.get(key) for key in _REASON_KEYS}
    if reasons["normalized_finish_reason"] == "other":  # LangChain's word for any it does not know.
        del reasons["normalized_finish_reason"]
    if refused := _endings.refusal_for(*reasons.values()):
        return refused
    blocks = message.content if isinstance(message.content, list) else []
    if message.additional_kwargs.get("refusal") or any(
        field(block, "type") == "refusal" for block in blocks
    ):
        return _endings.WITHDRAWN
    asked = {call_id} if call_id else {call["id"] for call in message.tool_calls}
    if any(field(block, "id") in asked for block in _endings.before_fallback(blocks)):
        return _endings.WITHDRAWN
    # A stream that broke off has no finish reason, but may still hold the text that came.
    if any(id in asked and _is_unfinished(text) for id, text in _raw_arguments(message, blocks)):
        return _endings.CUT_OFF
    return None


def _raw_arguments(message: Any, blocks: list[Any]) -> Iterator[tuple[str | None, object]]:
    """Each call's id and its arguments as they were streamed, wherever an integration kept them."""
    for block in blocks:
        yield field(block, "id"), field(block, "partial_json")
        yield field(block, "call_id"), field(block, "arguments")
    for chunk in field(message, "tool_call_chunks") or ():
        yield field(chunk, "id"), field(chunk, "args")
    for call in message.additional_kwargs.get("tool_calls") or ():
        yield field(call, "id"), field(call, "function", "arguments")


def _is_unfinished(arguments: object) -> bool:
    if not isinstance(arguments, str) or not arguments:
        return False
    try:
        parse_json(arguments)
    except ValueError:
        return True
    return False
