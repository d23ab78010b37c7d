"""OpenAI's strict mode, in which every argument is required and null stands for a missing one."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from toolroll.adapters._tool_calls import ToolCall
from toolroll.results import ToolSpec
from toolroll.toolkit import Toolkit
from toolroll.tools.arguments import parse_json

Schema = dict[str, Any]


class _FreeFormError(Exception):
    """A value of any type, or an object with any keys: strict mode has neither."""


def function(spec: ToolSpec) -> dict[str, Any]:
    """A function's definition: strict, unless a custom tool takes what that cannot describe."""
    try:
        parameters, strict = _strict(spec.input_schema), True
    except _FreeFormError:
        parameters, strict = spec.input_schema, False
    return {
        "name": spec.name,
        "description": spec.description,
        "parameters": parameters,
        "strict": strict,
    }


def tool_call(kit: Toolkit, name: Any, args: Any) -> ToolCall:
    """A strict-mode call, without the nulls that stand for a custom tool's missing arguments.

    The pipeline takes null for unset, but the host's own models inside a custom tool do not.
    """
    tool = kit.tools.get(name) if isinstance(name, str) else None
    if tool and tool.spec.source == "custom":
        with suppress(ValueError):  # The pipeline says what is wrong with it.
            given = parse_json(args) if isinstance(args, str) else args
            if isinstance(given, Mapping):
                args = _without_nulls(given, tool.spec.input_schema)
    return ToolCall(name, args)


def _strict(node: Schema) -> Schema:
    """`node` with every property required, the optional ones nullable, and defaults as text."""
    strict = {key: value for key, value in node.items() if key != "default"}
    if "default" in node:
        default = f"default {json.dumps(node['default'], ensure_ascii=False)}"
        description = node.get("description")
        strict["description"] = f"{description} ({default})" if description else default
    if "anyOf" in node:
        strict["anyOf"] = [_strict(branch) for branch in node["anyOf"]]
    elif "properties" in node:
        required = node.get("required", ())
        strict["properties"] = {
            name: _strict(inner) if name in required else _nullable(_strict(inner))
            for name, inner in node["properties"].items()
        }
        strict.update(required=list(node["properties"]), additionalProperties=False)
    elif "items" in node:
        strict["items"] = _strict(node["items"])
    elif node.get("type") in (None, "object"):
        raise _FreeFormError
    return strict


def _nullable(node: Schema) -> Schema:
    if "anyOf" in node:
        return {**node, "anyOf": [*node["anyOf"], {"type": "null"}]}
    values = {"enum": [*node["enum"], None]} if "enum" in node else {}
    return {**node, "type": [node["type"], "null"], **values}


def _without_nulls(value: Any, node: Schema) -> Any:
    """`value` without the nulls of the properties that its schema `node` makes optional."""
    for branch in node.get("anyOf", ()):
        # Strict mode sends all of a branch's keys, which tells the branches apart.
        if not isinstance(value, Mapping) or value.keys() == branch.get("properties", {}).keys():
            value = _without_nulls(value, branch)
    if isinstance(value, list) and "items" in node:
        return [_without_nulls(item, node["items"]) for item in value]
    if not isinstance(value, Mapping) or "properties" not in node:
        return value
    optional = node["properties"].keys() - set(node.get("required", ()))
    return {
        name: _without_nulls(inner, node["properties"].get(name, {}))
        for name, inner in value.items()
        if inner is not None or name not in optional
    }
