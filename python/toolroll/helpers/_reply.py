"""The shape that the helpers answer in, and the check on their numbers."""

from collections.abc import Callable
from typing import Any

from toolroll.errors import ToolError

Value = dict[str, Any]
Reply = list[dict[str, Any]]

_FOREVER_SECONDS = 1e9


def reply(work: Callable[[], Value], **subject: Any) -> Reply:
    """Codebuff's reply: the fields of `subject`, then the value of `work` or its error."""
    try:
        value = work()
    except ToolError as error:
        value = {"errorMessage": error.message}
    except UnicodeEncodeError:
        value = {"errorMessage": "An argument holds a lone surrogate. Send valid Unicode."}
    return [{"type": "json", "value": {**subject, **value}}]


def require_counts(**values: object) -> None:
    """Raises `invalid_input` unless every value is a positive whole number."""
    for name, value in values.items():
        if not isinstance(value, int) or value < 1:
            raise ToolError("invalid_input", f"{name} must be a whole number, 1 or more.")


def seconds(timeout_seconds: float) -> float:
    """A helper's timeout as a finite number of seconds. -1 stands for no limit."""
    if timeout_seconds == -1:
        return _FOREVER_SECONDS
    if isinstance(timeout_seconds, int | float) and timeout_seconds > 0:
        return min(timeout_seconds, _FOREVER_SECONDS)
    raise ToolError("invalid_input", "timeout_seconds must be positive, or -1 for no limit.")
