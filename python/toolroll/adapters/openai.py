"""OpenAI's Responses API. It does not import the SDK."""

from typing import Any

from toolroll.adapters import _batch, _endings, _openai_native, _sdk, _strict
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall, offered, unavailable
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit

__all__ = ["acall_tools", "call_tools", "tools"]


def tools(kit: Toolkit, *, native: bool = False) -> list[Any]:
    """The request's `tools`, in strict mode.

    With `native`, OpenAI's apply_patch and shell take the place of apply_patch and bash.
    """
    natives: dict[str | None, dict[str, Any]] = {}
    if native:
        natives[offered(kit, "apply_patch")] = {"type": "apply_patch"}
        natives[offered(kit, "bash")] = {"type": "shell", "environment": {"type": "local"}}
    return [
        natives.get(spec.name) or {"type": "function", **_strict.function(spec)}
        for spec in kit.list_tools()
    ]


def call_tools(kit: Toolkit, response: Any, *, native: bool = False) -> list[Any]:
    """An output item for each call in a response, or in a list of its items.

    They go in the next request's `input`. `native` must be as it was for `tools`.
    """
    calls, tool_calls = _calls(kit, response, native)
    return list(map(_item, calls, _batch.run(kit, tool_calls)))


async def acall_tools(kit: Toolkit, response: Any, *, native: bool = False) -> list[Any]:
    """`call_tools` off the event loop."""
    calls, tool_calls = _calls(kit, response, native)
    return list(map(_item, calls, await _batch.arun(kit, tool_calls)))


def _calls(kit: Toolkit, response: Any, native: bool) -> tuple[list[Any], list[ToolCall]]:
    """The response's call items, and the call to run for each.

    What OpenAI ran in a container of its own is left out, since it must not run here as well. So
    is a function in a namespace: ours have none, so it is the host's.
    """
    items = _sdk.items(response, "output")
    hosted = {field(i, "call_id") for i in items if field(i, "type") == "shell_call_output"}
    calls = [
        item
        for item in items
        if field(item, "type") in ("function_call", "apply_patch_call", "shell_call")
        and field(item, "environment", "type") in (None, "local")
        and field(item, "call_id") not in hosted
        and not field(item, "namespace")
    ]
    if _is_withdrawn(response, items):
        return calls, [_endings.WITHDRAWN] * len(calls)
    return calls, [
        _endings.CUT_OFF if _is_cut(response, call) else _tool_call(kit, call, native)
        for call in calls
    ]


def _is_withdrawn(response: Any, items: list[Any]) -> bool:
    """Whether the reply was cancelled, filtered or refused, so that no call in it stands."""
    messages = (item for item in items if field(item, "type") == "message")
    parts = (part for message in messages for part in field(message, "content") or ())
    return (
        field(response, "status") == "cancelled"
        or field(response, "incomplete_details", "reason") == "content_filter"
        or any(field(part, "type") == "refusal" for part in parts)
    )


def _is_cut(response: Any, call: Any) -> bool:
    """Whether the reply was cut off in `call`. For a patch, only the response says so."""
    if field(response, "status") is None and field(call, "type") == "function_call":
        return field(call, "status") in ("incomplete", "in_progress")
    if field(response, "status") in (None, "completed"):
        return bool(field(call, "status") == "incomplete")
    return bool(field(call, "status") != "completed")


def _tool_call(kit: Toolkit, call: Any, native: bool) -> ToolCall:
    kind = field(call, "type")
    if kind == "function_call":
        return _strict.tool_call(kit, field(call, "name"), field(call, "arguments"))
    if not native:
        return unavailable(kind)
    if kind == "shell_call":
        return _openai_native.shell(kit, field(call, "action"))
    return _openai_native.patch(kit, field(call, "operation"))


def _item(call: Any, result: ToolResult) -> dict[str, Any]:
    kind = field(call, "type")
    item = {"type": f"{kind}_output", "call_id": field(call, "call_id")}
    if caller := field(call, "caller"):
        item["caller"] = caller if isinstance(caller, dict) else caller.to_dict()
    if kind == "function_call":
        return {**item, "output": _output(result)}
    if kind == "apply_patch_call":
        status = "failed" if result.is_error else "completed"
        return {**item, "status": status, "output": result.text}
    if most := field(call, "action", "max_output_length"):
        item["max_output_length"] = most
    return {
        **item,
        "output": [_command_output(one) for one in _openai_native.command_outputs(result)],
    }


def _output(result: ToolResult) -> Any:
    images = [{"type": "input_image", "image_url": _sdk.data_url(i)} for i in result.images]
    text = _sdk.text(result)
    return [{"type": "input_text", "text": text}, *images] if images else text


def _command_output(output: _openai_native.CommandOutput) -> dict[str, Any]:
    code = output.exit_code
    outcome = {"type": "timeout"} if code is None else {"type": "exit", "exit_code": code}
    return {"stdout": output.stdout, "stderr": output.stderr, "outcome": outcome}
