"""The ways in which models name a range of lines, turned into read's `offset` and `limit`."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import model_validator

from toolroll.tools.arguments import Arguments, parse_json, spelling_key

# Arguments that give the first line, the last, or both, after `spelling_key`.
_FIRST = ("startline", "line", "start", "linestart", "fromline", "startlineoneindexed")
_LAST = ("endline", "end", "lineend", "toline", "endlineoneindexedinclusive")
_BOTH = ("viewrange", "linerange", "readrange", "range", "lines")

_RANGE = r"L?([0-9]{1,12})(?:[-,]L?([0-9]{1,12}))?"
# After a path: `:42`, `:42-44`, a compiler's `:42:7:`, or a link's `#L42-L44`.
_AFTER_PATH = rf"(?::|#(?=L)){_RANGE}(?::[0-9]{{1,12}})?:?\Z"


class RangeArguments(Arguments):
    """The base of a read tool's arguments, which takes a last line in place of `limit`."""

    spellings = {"offset": _FIRST, "limit": ("num_lines", "n_lines", "line_count")}

    @model_validator(mode="before")
    @classmethod
    def _last_line_as_limit(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or given.keys() <= {"path", "offset", "limit"}:
            return given
        kept: dict[Any, Any] = {}
        first, last = 1, None
        for name, value in given.items():
            key = spelling_key(str(name))
            if key in _BOTH and (pair := _pair(value)):
                first, last = pair
                kept["start_line"] = first
            elif key in _LAST and value not in (None, ""):
                last = _integer(value)
                if last is None:
                    raise ValueError(f"{name} must be a valid integer")
            else:
                kept[name] = value
                if key == "offset" or key in _FIRST:
                    first = _integer(value) or first
        if last is not None and (count := _count(first or 1, last)):
            kept["limit"] = min(count, _integer(kept.get("limit")) or count)
        return kept


class PathWithLines(NamedTuple):
    """A path, and the lines that were written after it. `limit` is None without a last line."""

    path: str
    offset: int
    limit: int | None


def split_line_range(path: str) -> PathWithLines | None:
    """`path` apart from the lines at its end, as in `a.py:42-44`. None if there are none."""
    found = re.search(_AFTER_PATH, path)
    if found is None or found.start() == 0:
        return None
    first = int(found[1]) or 1
    if found[2] and int(found[2]) < first:
        return None
    limit = int(found[2]) - first + 1 if found[2] else None
    return PathWithLines(path[: found.start()], first, limit)


def _count(first: int, last: int) -> int | None:
    """How many lines a range has, both ends included. None if it runs to the end, as -1 says."""
    if last == -1:
        return None
    if last < first or first < 0 <= last:
        raise ValueError("the last line is before the first; send offset and limit")
    return last - first + 1


def _pair(value: Any) -> tuple[int, int] | None:
    """The first and last line in `[42, 44]` or "42-44". None if `value` is neither."""
    if isinstance(value, str):
        if found := re.fullmatch(_RANGE, value):
            value = found.groups()
        elif value.startswith("["):
            value = parse_json(value)
    if not isinstance(value, list | tuple) or len(value) != 2:
        return None
    first, last = map(_integer, value)
    return None if first is None or last is None else (first, last)


def _integer(value: Any) -> int | None:
    """The whole number that `value` is or spells, if any."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,12}", value.strip()):
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None
