"""How a model's reply ended, and the refusal for the calls of one that did not end well.

SDKs and frameworks close unfinished JSON, so half of a call can look like a whole one:
`rm -rf build/tmp` becomes `rm -rf build/`. Only the reply's finish reason shows the difference.
"""

from collections.abc import Sequence
from typing import Any

from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall
from toolroll.errors import ToolError

CUT_OFF = ToolCall(
    "",
    refusal=ToolError(
        "invalid_input",
        "Your reply was cut off in this call, so it was not run. Send less at once.",
    ),
)
REPLY_CUT_OFF = ToolCall(
    "",
    refusal=ToolError(
        "invalid_input", "Your reply was cut off, so none of its calls was run. Send less at once."
    ),
)
WITHDRAWN = ToolCall(
    "",
    refusal=ToolError("invalid_input", "The provider stopped your reply, so this was not run."),
)

# The providers' words for a reply that ran out of tokens, in lower case.
_OUT_OF_TOKENS = (
    *("length", "max_tokens", "max_output_tokens", "model_length", "continuation"),
    *("model_context_window_exceeded", "context_exceeded"),
)
# Their words for one that was refused, filtered, found invalid or broken off. Each is a prefix.
_STOPPED = (
    # Anthropic
    *("refusal", "schema_enforcement_failed", "server_timeout", "pause_turn", "stop_sequence"),
    # OpenAI
    *("content_filter", "incomplete", "failed", "cancelled"),
    # Gemini
    *("safety", "recitation", "language", "other", "blocklist", "prohibited_content", "spii"),
    *("malformed_", "image_", "no_image", "unexpected_tool_call", "too_many_tool_calls"),
    *("missing_thought_signature", "escalation", "pup_limited_disabled", "model_armor"),
    # Bedrock, gateways and frameworks
    *("guardrail_intervened", "error", "interrupted", "suspended", "abort", "timeout"),
)


def refusal_for(*reasons: object) -> ToolCall | None:
    """The refusal for every call of a reply, if any of its finish `reasons` is a bad one.

    This is for replies that may come from any provider. Compatible servers have many words for a
    good ending, so an unknown one passes. A prefix is enough, since LangChain joins the reasons of
    a stream's chunks, and Azure appends the name of its filter.
    """
    words = [reason.lower() for reason in reasons if isinstance(reason, str)]
    if any(word.startswith(_OUT_OF_TOKENS) for word in words):
        return REPLY_CUT_OFF
    return WITHDRAWN if any(word.startswith(_STOPPED) for word in words) else None


def before_fallback(blocks: Sequence[Any]) -> Sequence[Any]:
    """The blocks of an Anthropic reply that a model wrote before it declined and gave way."""
    fallbacks = [at for at, block in enumerate(blocks) if field(block, "type") == "fallback"]
    return blocks[: fallbacks[-1]] if fallbacks else []
