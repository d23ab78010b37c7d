"""The log of a toolkit's calls. Every call is recorded, so text is formatted only on demand."""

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
    """One line of the log: a run of identical calls.

    `key` is the tool's name, its arguments and how the call ended. `summary` is what it answered.
    """

    __slots__ = ("calls", "key", "model", "summary")

    def __init__(self, key: tuple[Any, ...], model: type[Arguments] | None, summary: str) -> None:
        self.key = key
        self.model = model
        self.summary = summary
        self.calls = 1


class Transcript:
    """A bounded log of recent tool calls.

    It uses no lock, since a fork could leave one held. Racing threads may therefore each add an
    entry for the same call; `render` joins those.
    """

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque()
        self._dropped = 0

    def record(self, name: str, args: Arguments, result: ToolResult, summary: str) -> None:
        """Adds a call whose arguments were valid. Nothing large or mutable is kept."""
        values = args.__dict__
        kept = {}
        for field in args.__pydantic_fields_set__:
            value = values[field]
            if (type(value) is str and len(value) <= VALUE_CHARS) or _is_small(value):
                kept[field] = value
            else:
                kept[field] = _clipped(value)
        ending = (result.error, result.metadata.get("exit_code")) if summary else None
        self._add((name, kept, ending), type(args), summary)

    def record_refused(self, name: object, raw: object, result: ToolResult, summary: str) -> None:
        """Adds a call that named no tool or had bad arguments, which may be anything at all."""
        items = islice(raw.items(), _MAX_ARGUMENTS) if type(raw) is dict else [("", raw)]
        kept = {_word(key): _clipped(value) for key, value in items if value is not None}
        self._add((_word(name), kept, result.error), None, summary)

    def _add(self, key: tuple[Any, ...], model: type[Arguments] | None, summary: str) -> None:
        """Appends a call, or counts it on the last entry if it repeats that."""
        entries = self._entries
        if summary:
            summary = _ends(summary, RESULT_CHARS)
        if entries and (last := entries[-1]).key == key:
            last.calls += 1
            last.summary = summary
            return
        entries.append(_Entry(key, model, summary))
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
    """An entry as one printable line, with its arguments in the schema's order."""
    name, kept, _ = entry.key
    if entry.model is not None:
        fields = entry.model.model_fields.items()
        kept = {field.alias or own: kept[own] for own, field in fields if own in kept}
    words = [name, *(f"{key}={_shown(value)}".removeprefix("=") for key, value in kept.items())]
    if calls > 1:
        words.append(f"(x{calls})")
    if entry.summary:
        words.append(f"-> {entry.summary.strip()}")
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], " ".join(words))


def _shown(value: object) -> str:
    return value.text if isinstance(value, _Clipped) else json.dumps(value, ensure_ascii=False)


def _is_small(value: object) -> bool:
    """Whether `value` is a number, flag or None that can be kept as it is."""
    if type(value) is int:
        return -_MAX_INT < value < _MAX_INT
    return value is None or type(value) in (bool, float)


def _clipped(value: object) -> _Clipped:
    """A short text for any value, with a hash of the whole."""
    if type(value) is str:
        return _Clipped(_shown(_ends(value, VALUE_CHARS)), hash(value))
    hashes: list[int] = []
    try:
        text = json.dumps(_outline(value, hashes), ensure_ascii=False, default=str)
    except Exception:
        text = f"<{type(value).__name__}>"
    return _Clipped(_ends(text, VALUE_CHARS), hash((text, *hashes)))


def _outline(value: object, hashes: list[int]) -> object:
    """`value` with its texts and lists cut short, and in `hashes` what tells the cut ones apart."""
    if isinstance(value, Arguments):
        value = value.model_dump(by_alias=True, exclude_unset=True)
    if isinstance(value, str):
        hashes.append(hash(value))
        return _ends(value, VALUE_CHARS)
    if isinstance(value, Mapping):
        hashes.append(len(value))
        return {_word(k): _outline(v, hashes) for k, v in islice(value.items(), _MAX_ITEMS)}
    if isinstance(value, list | tuple):
        hashes.append(len(value))
        return [_outline(item, hashes) for item in value[:_MAX_ITEMS]]
    return value


def _word(name: object) -> str:
    """A tool's or an argument's name as short text, whatever was sent as one."""
    return name[:VALUE_CHARS] if isinstance(name, str) else _clipped(name).text


def _ends(text: str, most: int) -> str:
    """`text` cut to `most` characters. Both ends stay, since output often ends in its result."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}…[{len(text) - 2 * half} more]…{text[-half:]}"
