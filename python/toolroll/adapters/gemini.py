"""Gemini's generateContent API, in the form that google-genai takes. It does not import the SDK."""

from typing import Any

from toolroll.adapters import _batch, _endings, _sdk
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolResult, ToolSpec
from toolroll.toolkit import Toolkit

__all__ = ["acall_tools", "call_tools", "tools"]

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp")
# A chunk in the middle of a stream has no finish reason, and its calls are whole.
_FINISHED = (None, "STOP", "FINISH_REASON_UNSPECIFIED")


def tools(kit: Toolkit) -> list[Any]:
    """The config's `tools`."""
    declarations = [_declaration(spec) for spec in kit.list_tools()]
    return [{"function_declarations": declarations}] if declarations else []


def call_tools(kit: Toolkit, response: Any) -> list[Any]:
    """A `function_response` part for each call in a response, its content, or a list of parts.

    They are the parts of the next user content.
    """
    calls, tool_calls = _calls(response)
    return list(map(_part, calls, _batch.run(kit, tool_calls)))


async def acall_tools(kit: Toolkit, response: Any) -> list[Any]:
    """`call_tools` off the event loop."""
    calls, tool_calls = _calls(response)
    return list(map(_part, calls, await _batch.arun(kit, tool_calls)))


def _declaration(spec: ToolSpec) -> dict[str, Any]:
    declaration = {"name": spec.name, "description": spec.description}
    if not spec.input_schema.get("properties"):
        return declaration
    if _in_subset(spec.input_schema):
        return {**declaration, "parameters": _converted(spec.input_schema)}
    return {**declaration, "parameters_json_schema": spec.input_schema}


def _in_subset(node: dict[str, Any]) -> bool:
    """Whether a schema is within the subset that Gemini's `parameters` takes.

    That wants one type for each value, keys for each object, and enums of strings.
    """
    match node.get("type"):
        case "object":
            inner = node.get("properties", {}).values()
            return bool(inner) and all(map(_in_subset, inner))
        case "array":
            return _in_subset(node["items"])
        case "string":
            return True
        case "integer" | "number" | "boolean":
            return "enum" not in node
    return False


def _converted(node: dict[str, Any]) -> dict[str, Any]:
    """A schema with its type names in capitals, as `parameters` has them."""
    converted = {**node, "type": node["type"].upper()}
    if "items" in node:
        converted["items"] = _converted(node["items"])
    if "properties" in node:
        converted["properties"] = {k: _converted(v) for k, v in node["properties"].items()}
    return converted


def _calls(response: Any) -> tuple[list[Any], list[ToolCall]]:
    """The response's function calls, and the call to run for each."""
    reason = None
    if _sdk.has(response, "candidates"):
        candidates = field(response, "candidates")
        if not candidates:
            return [], []
        reason = _either_case(candidates[0], "finish_reason")
        response = field(candidates[0], "content", "parts") or []
    parts = _sdk.items(response, "parts")
    calls = [call for part in parts if (call := _either_case(part, "function_call"))]
    if reason not in _FINISHED:
        return calls, [_endings.refusal_for(reason) or _endings.WITHDRAWN] * len(calls)
    return calls, list(map(_tool_call, calls))


def _either_case(value: Any, name: str) -> Any:
    """A field of two words, under the SDK's name or the camel case of the API's JSON."""
    first, second = name.split("_")
    return field(value, name) or field(value, first + second.title())


def _tool_call(call: Any) -> ToolCall:
    if _either_case(call, "will_continue") or _either_case(call, "partial_args"):
        return _endings.CUT_OFF  # One piece of a call whose arguments are streamed.
    return ToolCall(field(call, "name"), field(call, "args"))


def _part(call: Any, result: ToolResult) -> dict[str, Any]:
    text = _sdk.text(result)
    shown = [image for image in result.images if image.media_type in _IMAGE_TYPES]
    if len(shown) < len(result.images):
        text += "\n[image not shown: convert a copy to PNG and read that]"
    answer = {
        "name": field(call, "name"),
        "response": {"error" if result.is_error else "output": text},
    }
    if field(call, "id"):
        answer["id"] = field(call, "id")
    if shown:
        blobs = ({"mime_type": image.media_type, "data": image.data} for image in shown)
        answer["parts"] = [{"inline_data": blob} for blob in blobs]
    return {"function_response": answer}
