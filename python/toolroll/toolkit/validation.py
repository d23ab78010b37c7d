"""Validating what a model sent against a tool's arguments model."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from toolroll.errors import ToolError
from toolroll.tools.arguments import Arguments, parse_json, spelling_key
from toolroll.tools.definition import Tool

_NAMED = 5
_NAME_CHARS = 40

# Arguments with which other agents' tools only describe a call, after `spelling_key`.
_DESCRIPTIVE = frozenset(
    {
        *("description", "explanation", "justification", "reason", "reasoning", "rationale"),
        *("purpose", "intent", "goal", "thought", "why", "summary", "title", "comment", "note"),
        *("instruction", "instructions", "activeform", "taskprogress", "securityrisk"),
    }
)


def validate(tool: Tool[Any], given: Any) -> tuple[Arguments, list[str]]:
    """The arguments, and a notice if some were unknown. A tool with effects refuses those.

    One that only describes the call never stops it. Only for a custom tool is it named in the
    notice, since there a `title` may have been meant as data.
    """
    unknown: list[str] = []
    try:
        fields = given if type(given) is dict else _object(given)
        validator = tool.arguments.__pydantic_validator__
        args: Arguments = validator.validate_python(fields, context=unknown)
    except ValidationError as error:
        faults = [_fault(fault) for fault in error.errors(include_url=False)[:_NAMED]]
        if unknown:
            faults.append(f"unknown: {_names(unknown)}; {_offered(tool)}")
        raise ToolError("invalid_input", f"{'; '.join(faults)}.") from None
    except RecursionError:
        raise ToolError("invalid_input", "The arguments are nested too deeply.") from None
    if not unknown:
        return args, []
    meant = [name for name in unknown if spelling_key(name) not in _DESCRIPTIVE]
    if meant and tool.effect != "read":
        message = f"Nothing was done. Unknown arguments: {_names(meant)}; {_offered(tool)}."
        raise ToolError("invalid_input", message)
    ignored = unknown if tool.source == "custom" else meant
    return args, [f"ignored unknown arguments: {_names(ignored)}"] if ignored else []


def _object(given: Any) -> Mapping[str, Any]:
    """The mapping of arguments in `given`, which may be JSON text or None."""
    # Twice, because some providers encode the JSON text once more.
    for _ in range(2):
        if isinstance(given, str | bytes):
            try:
                given = parse_json(given) if given.strip() else None
            except ValueError as error:
                message = f"The arguments are not valid JSON ({error}). Send one object."
                raise ToolError("invalid_input", message) from None
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ToolError("invalid_input", "The arguments must be one JSON object.")
    return given


def _fault(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors as a short phrase for a model."""
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{place} is required"
    message: str = fault["msg"].removeprefix("Value error, ")
    if message.startswith("Input should"):
        return f"{place} must{message.removeprefix('Input should')}"
    return f"{place}: {message}" if place else message


def _names(names: list[str]) -> str:
    more = ", ..." if len(names) > _NAMED else ""
    return ", ".join(name[:_NAME_CHARS] for name in names[:_NAMED]) + more


def _offered(tool: Tool[Any]) -> str:
    fields = tool.arguments.model_fields.items()
    return f"{tool.name} takes {', '.join(f.alias or name for name, f in fields) or 'none'}"
