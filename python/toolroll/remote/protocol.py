"""The bodies of messages: calls, results, errors and events, as JSON.

Each method's arguments and result are encoded by its annotations in `Operations`, so a new
operation needs no code here. Every `decode` raises ValueError for what it does not expect.
"""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from toolroll.changes.facts import Fact
from toolroll.config import WorkspaceConfig
from toolroll.errors import BadRegexError, ErrorCode, ToolError
from toolroll.operations import Operations
from toolroll.remote.channel import MAX_MESSAGE_BYTES
from toolroll.remote.values import Codec, codec_for

# The far side sends at most this many events that the host has not yet handled. The host grants
# more after each batch, so a command that prints without end waits for a slow listener.
EVENT_WINDOW = 32
EVENT_BATCH = 8
MAX_EVENT_BYTES = 1024 * 1024
# The most JSON values in a message. Once parsed, a short one takes twenty times its bytes.
MAX_VALUES = 8_000_000
_COUNTED_BYTES = 1024 * 1024

# The first call on a connection, which makes the far workspace. It is no method of `Operations`.
OPEN = "open"
# The exceptions that may cross, besides `ToolError`. They report a host's own mistakes.
_ERROR_CLASSES: dict[str, type[Exception]] = {"ValueError": ValueError, "TypeError": TypeError}
_TOOL_ERROR_CLASSES = {"ToolError": ToolError, "BadRegexError": BadRegexError}
# Keys that an error's details may not have, since they would replace its code or message.
_RESERVED_DETAILS = frozenset({"self", "code", "error", "message"})
_MAX_DETAILS = 16

_encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Method:
    """The codecs of one operation. Its callback, if it has one, goes as whether it was given."""

    def __init__(self, name: str) -> None:
        self.name = name
        annotations = _annotations(getattr(Operations, name))
        self.result = codec_for(annotations.pop("return"))
        self.callback: str | None = None
        self.event = Codec(list, tuple)
        self._arguments: dict[str, Codec] = {}
        for parameter, annotation in annotations.items():
            function = next((a for a in get_args(annotation) if get_origin(a) is Callable), None)
            if function is None:
                self._arguments[parameter] = codec_for(annotation)
            else:
                self.callback = parameter
                self.event = codec_for(tuple.__class_getitem__(tuple(get_args(function)[0])))
                self._arguments[parameter] = Codec(lambda given: given is not None, bool)

    def encode_call(self, arguments: Mapping[str, Any]) -> bytes:
        encoded = {name: self._arguments[name].encode(value) for name, value in arguments.items()}
        return dumps([self.name, encoded])

    def decode_arguments(self, encoded: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._arguments[name].decode(value) for name, value in encoded.items()}


def _annotations(method: Callable[..., Any]) -> dict[str, Any]:
    """A method's types. Those that `Operations` imports only for type checkers are slow to load."""
    with suppress(NameError):
        return get_type_hints(method)
    from toolroll.results.extras import Passage, RecallResult
    from toolroll.shell.outcome import CommandOutcome, Saved

    late = {kind.__name__: kind for kind in (CommandOutcome, Passage, RecallResult, Saved)}
    return get_type_hints(method, localns=late)


method_named = cache(Method)

# The far side's answer to `OPEN`: its root and its extra roots, absolute and without links.
ROOTS = codec_for(tuple[str, tuple[str, ...]])
FACT = codec_for(Fact)


def is_too_large(body: bytes) -> bool:
    """Whether the other side would refuse a message."""
    return len(body) > MAX_MESSAGE_BYTES or _has_too_many_values(body)


def dumps(value: Any) -> bytes:
    """JSON in ASCII, which carries lone surrogates too."""
    return _encoder.encode(value).encode("ascii")


def loads(body: bytes) -> Any:
    if _has_too_many_values(body):
        raise ValueError(f"over {MAX_VALUES} values")
    try:
        return json.loads(body.decode("ascii"))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _has_too_many_values(body: bytes) -> bool:
    """Whether `body` has over `MAX_VALUES` of the marks that start one, outside its strings."""
    if len(body) <= MAX_VALUES:
        return False
    bare = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = quotes = 0
    for start in range(0, len(bare), _COUNTED_BYTES):
        parts = bare[start : start + _COUNTED_BYTES].split(b'"')
        marks += sum(map(b"".join(parts[quotes % 2 :: 2]).count, (b",", b":", b"[", b"{")))
        quotes += len(parts) - 1
        if marks > MAX_VALUES:
            return True
    return False


def encode_open(config: WorkspaceConfig, names: list[str]) -> bytes:
    """The `OPEN` call: the root, and those of the options that are in `names`."""
    annotations = get_type_hints(WorkspaceConfig)
    options = {name: codec_for(annotations[name]).encode(getattr(config, name)) for name in names}
    return dumps([OPEN, {"root": config.root, **options}])


def decode_options(encoded: Mapping[str, Any]) -> dict[str, Any]:
    annotations = get_type_hints(WorkspaceConfig)
    return {name: codec_for(annotations[name]).decode(value) for name, value in encoded.items()}


def with_roots(config: WorkspaceConfig, body: bytes) -> WorkspaceConfig:
    """`config` with the far side's answer to `OPEN`."""
    root, extra_roots = ROOTS.decode(loads(body))
    if len(extra_roots) != len(config.extra_roots):
        raise ValueError("expected as many roots as were asked for")
    for each in (root, *extra_roots):
        if not each.startswith("/") or "\0" in each or each != os.path.normpath(each):
            raise ValueError("expected absolute roots")
    return replace(config, root=root, extra_roots=extra_roots)


def encode_error(error: Exception) -> bytes:
    """An exception, as its class, code, message and details."""
    if not isinstance(error, ToolError):
        return dumps([type(error).__name__, None, str(error), {}])
    name = "BadRegexError" if isinstance(error, BadRegexError) else "ToolError"
    details = json.loads(json.dumps(error.details, default=str))
    return dumps([name, error.code, error.message, details])


def decode_error(body: bytes, *, is_open: bool = False) -> Exception:
    """The exception to raise on the host. Only `OPEN` may fail with another than `ToolError`."""
    match loads(body):
        case [str(name), None, str(message), _]:
            if is_open and name in _ERROR_CLASSES:
                return _ERROR_CLASSES[name](message)
            return ToolError("internal", f"{name}: {message}")
        case [str(name), code, str(message), dict(details)] if name in _TOOL_ERROR_CLASSES:
            if _are_sound_details(details):
                return _TOOL_ERROR_CLASSES[name](
                    codec_for(ErrorCode).decode(code), message, **details
                )
    raise ValueError("expected an error")


def _are_sound_details(details: dict[str, Any]) -> bool:
    """Whether an error's details are few, and each is a text, a whole number or a list of those."""
    if len(details) > _MAX_DETAILS or not _RESERVED_DETAILS.isdisjoint(details):
        return False
    lists = (value if isinstance(value, list) else [value] for value in details.values())
    return all(isinstance(item, str | int) for items in lists for item in items)
