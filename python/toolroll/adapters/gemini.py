"""Gemini's generateContent API, in the form that google-genai takes. It does not import the SDK."""

from typing import Any

from toolroll.adapters import _batch, _sdk
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolResult, ToolSpec
from toolroll.toolkit import Toolkit

__all__ = ["acall_tools", "call_tools", "tools"]

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp")


def tools(kit: Toolkit) -> list[Any]:
    """The config's `tools`."""
    declarations = [_declaration(spec) for spec in kit.list_tools()]
    return [{"function_declarations": declarations}] if declarations else []


def call_tools(kit: Toolkit, response: Any) -> list[Any]:
    """A `function_response` part for each call in a response, its content, or a list of parts.

    They are the parts of the next user content.
    """
    calls = _calls(response)
    return list(map(_part, calls, _batch.run(kit, list(map(_tool_call, calls)))))


async def acall_tools(kit: Toolkit, response: Any) -> list[Any]:
    """`call_tools` off the event loop."""
    calls = _calls(response)
    return list(map(_part, calls, await _batch.arun(kit, list(map(_tool_call, calls)))))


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


def _calls(response: Any) -> list[Any]:
    if _sdk.has(response, "candidates"):
        candidates = field(response, "candidates")
        if not candidates:
            return []
        response = field(candidates[0], "content", "parts") or []
    parts = _sdk.items(response, "parts")
    calls = (field(part, "function_call") or field(part, "functionCall") for part in parts)
    return [call for call in calls if call]


def _tool_call(call: Any) -> ToolCall:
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
