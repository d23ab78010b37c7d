"""Arguments models as plain JSON Schema, in the subset that every provider takes."""

from typing import Any

from toolroll.limits import Limits
from toolroll.tools.arguments import Arguments

# Bounds and formats are checked by validation, and cost tokens or are rejected in a schema.
_KEPT = ("type", "description", "enum", "default", "required")


def input_schema(model: type[Arguments], limits: Limits) -> dict[str, Any]:
    """An object schema without `$ref`, titles, null types or a top-level union."""
    raw = model.model_json_schema()
    raw.pop("description", None)
    definitions = raw.get("$defs", {})

    def plain(node: dict[str, Any], within: tuple[str, ...]) -> dict[str, Any]:
        """`node` simplified. `within` names the enclosing definitions, to stop a recursion."""
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            target = {"type": "object"} if name in within else definitions[name]
            return plain(_merged(target, node, "$ref"), (*within, name))
        union = next((key for key in ("anyOf", "oneOf", "allOf") if key in node), "")
        branches = [branch for branch in node.get(union, ()) if branch.get("type") != "null"]
        if len(branches) == 1:
            return plain(_merged(branches[0], node, union), within)
        kept = {key: node[key] for key in _KEPT if node.get(key) not in (None, [], "")}
        if kept.get("default") is False:
            del kept["default"]
        if "const" in node:
            kept["enum"] = [node["const"]]
        if "x-limit" in node:
            value = getattr(limits, node["x-limit"])
            kept["default"] = int(value) if value == int(value) else value
        if branches:
            kept["anyOf"] = [plain(branch, within) for branch in branches]
        if node.get("type") == "array":
            kept["items"] = plain(node.get("items") or {}, within)
        if "properties" in node:
            kept["properties"] = {k: plain(v, within) for k, v in node["properties"].items()}
        return kept

    return plain(raw, ())


def _merged(inner: dict[str, Any], outer: dict[str, Any], replaced: str) -> dict[str, Any]:
    return {**inner, **{key: value for key, value in outer.items() if key != replaced}}
