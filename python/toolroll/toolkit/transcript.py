"""The log of a toolkit's calls. Recording is on every call's path, so words are made on demand."""

import json
import re
from collections import deque
from collections.abc import Mapping
from itertools import groupby, islice
from typing import Any, NamedTuple

from toolroll.output.budget import size
from toolroll.results import ToolResult
from toolroll.tools.arguments import Arguments

MAX_LINES = 1000
VALUE_CHARS = 160
RESULT_CHARS = 240
_MAX_ARGUMENTS = 12
_MAX_ITEMS = 1000
_MAX_INT = 2**63
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]"


class _Clipped(NamedTuple):
    """What is kept of a long or nested value. `digest` tells apart those that look the same."""

    text: str
    digest: int


class _Entry:
    """`key` is the tool's name, its arguments and how the call ended."""

    __slots__ = ("calls", "echo", "key", "model")

    def __init__(self, key: tuple[Any, ...], model: type[Arguments] | None, echo: str) -> None:
        self.key = key
        self.model = model
        self.echo = echo
        self.calls = 1


class Transcript:
    """It takes no lock, which a fork could leave held.

    Racing threads may each add an entry for the same call; `render` joins those.
    """

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque()
        self._dropped = 0

    def record(self, name: str, args: Arguments, result: ToolResult, echo: str) -> None:
        """Adds a call whose arguments were valid. Nothing large or mutable is kept."""
        values = args.__dict__
        kept = {}
        for field in args.__pydantic_fields_set__:
            value = values[field]
            if (type(value) is str and len(value) <= VALUE_CHARS) or _is_small(value):
                kept[field] = value
            else:
                kept[field] = _clipped(value)
        ending = (result.error, result.metadata.get("exit_code")) if echo else None
        self._add((name, kept, ending), type(args), echo)

    def record_refused(self, name: object, raw: object, result: ToolResult, echo: str) -> None:
        """Adds a call that named no tool or had bad arguments, which may be anything at all."""
        items = islice(raw.items(), _MAX_ARGUMENTS) if type(raw) is dict else [("", raw)]
        kept = {_word(key): _clipped(value) for key, value in items if value is not None}
        self._add((_word(name), kept, result.error), None, echo)

    def _add(self, key: tuple[Any, ...], model: type[Arguments] | None, echo: str) -> None:
        entries = self._entries
        echo = echo and _ends(echo, RESULT_CHARS)
        if entries and (last := entries[-1]).key == key:
            last.calls += 1
            last.echo = echo
            return
        entries.append(_Entry(key, model, echo))
        if len(entries) > MAX_LINES:
            oldest = entries.popleft()
            self._dropped += oldest.calls

    def render(self, max_bytes: int) -> str:
        """The latest calls that fit `max_bytes`, oldest first and one to a line."""
        entries, omitted = self._entries.copy(), self._dropped
        runs = [list(run) for _, run in groupby(entries, lambda entry: entry.key)]
        tallies = [sum(entry.calls for entry in run) for run in runs]
        lines = deque(_line(run[-1], calls) for run, calls in zip(runs, tallies, strict=True))
        total = sum(size(line) + 1 for line in lines) - 1
        for calls in tallies:
            if total + (len(_omission(omitted)) + 1 if omitted else 0) <= max_bytes:
                break
            total -= size(lines.popleft()) + 1
            omitted += calls
        return "\n".join([_omission(omitted), *lines] if omitted else lines)


def _omission(calls: int) -> str:
    return f"[{calls} earlier calls omitted]"


def _line(entry: _Entry, calls: int) -> str:
    name, kept, _ = entry.key
    if entry.model is not None:
        fields = entry.model.model_fields.items()
        kept = {field.alias or own: kept[own] for own, field in fields if own in kept}
    words = [name, *(f"{key}={_shown(value)}".removeprefix("=") for key, value in kept.items())]
    if calls > 1:
        words.append(f"(x{calls})")
    if entry.echo:
        words.append(f"-> {entry.echo.strip()}")
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], " ".join(words))


def _shown(value: object) -> str:
    return value.text if isinstance(value, _Clipped) else json.dumps(value, ensure_ascii=False)


def _is_small(value: object) -> bool:
    if type(value) is int:
        return -_MAX_INT < value < _MAX_INT
    return value is None or type(value) in (bool, float)


def _clipped(value: object) -> _Clipped:
    if type(value) is str:
        return _Clipped(_shown(_ends(value, VALUE_CHARS)), hash(value))
    marks: list[int] = []
    try:
        text = json.dumps(_outline(value, marks), ensure_ascii=False, default=str)
    except Exception:
        text = f"<{type(value).__name__}>"
    return _Clipped(_ends(text, VALUE_CHARS), hash((text, *marks)))


def _outline(value: object, marks: list[int]) -> object:
    """`value` with its texts and lists cut short, and in `marks` what tells the cut ones apart."""
    if isinstance(value, Arguments):
        value = value.model_dump(by_alias=True, exclude_unset=True)
    if isinstance(value, str):
        marks.append(hash(value))
        return _ends(value, VALUE_CHARS)
    if isinstance(value, Mapping):
        marks.append(len(value))
        return {_word(k): _outline(v, marks) for k, v in islice(value.items(), _MAX_ITEMS)}
    if isinstance(value, list | tuple):
        marks.append(len(value))
        return [_outline(item, marks) for item in value[:_MAX_ITEMS]]
    return value


def _word(name: object) -> str:
    return name[:VALUE_CHARS] if isinstance(name, str) else _clipped(name).text


def _ends(text: str, most: int) -> str:
    """Both ends, since a command's output ends in its verdict."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}…[{len(text) - 2 * half} more]…{text[-half:]}"
