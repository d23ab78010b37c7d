"""The one exception that operations raise, and its closed set of codes."""

from typing import Any, Literal

ErrorCode = Literal[
    "invalid_input",
    "unknown_tool",
    "not_found",
    "not_a_file",
    "not_a_directory",
    "is_binary",
    "too_large",
    "path_escape",
    "denied",
    "no_match",
    "ambiguous_match",
    "not_read",
    "stale_file",
    "patch_failed",
    "timeout",
    "cancelled",
    "http_error",
    "io_error",
    "internal",
]


class ToolError(Exception):
    """An operation failed. `message` names the cause and the next step.

    `details` are JSON-able; they join `error` and `message` in the envelope that a model sees.
    """

    def __init__(self, code: ErrorCode, message: str, **details: Any) -> None:
        super().__init__(code, message)
        self.code: ErrorCode = code
        self.message = message
        self.details = details

    def __str__(self) -> str:
        return self.message


class BadRegexError(ToolError):
    """An `invalid_input` error for a regex that does not compile, which may do as plain text."""


def as_tool_error(error: Exception) -> ToolError:
    """What a model is told of an exception. One that nobody foresaw is `internal`."""
    if isinstance(error, ToolError):
        return error
    if isinstance(error, UnicodeEncodeError):
        return ToolError("invalid_input", "An argument holds a lone surrogate. Send valid Unicode.")
    if isinstance(error, OSError):
        return ToolError("io_error", f"{error.strerror or error}.")
    if isinstance(error, MemoryError):
        return ToolError("too_large", "Out of memory. Ask for less.")
    return ToolError("internal", f"{type(error).__name__}: {error}")


def closed_error() -> ToolError:
    """The error for an operation that is asked for after `close()`."""
    return ToolError("invalid_input", "This toolkit is closed. Make a new one.")
