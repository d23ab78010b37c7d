"""Suggestions for a path that does not exist.

Candidates come from the core's list and glob, so `deny` hides them too.
"""

import os
import posixpath
import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.requests import GlobRequest, ListRequest

_SUGGESTIONS = 3
_MAX_CANDIDATES = 5000
# difflib takes time in proportion to the product of two names' lengths, or worse. So it compares
# only the likeliest candidates, fewer of them for a long name, and only a few names of a path.
_MAX_COMPARED = 100
_COMPARED_CHARS = 1500
_MAX_CORRECTED_NAMES = 4
_MAX_PATH_CHARS = 1024
_ELSEWHERE_SECONDS = 0.25
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class _Gap(NamedTuple):
    """A missing path, split into its deepest existing folder, the next name, and those below."""

    folder: str
    name: str
    rest: list[str]


def look_alike(engine: _native.Engine, path: StrPath) -> str | None:
    """The one existing path that differs only in normalisation, odd spaces or curly quotes."""
    found = os.fspath(path)
    while (gap := _first_gap(engine, found)) is not None:
        folder, name, rest = gap
        same = [other for other in _names(engine, folder) if _plain(other) == _plain(name)]
        if len(same) != 1 or same[0] == name:
            return None
        found = posixpath.join(folder, same[0], *rest)
    return found if found != os.fspath(path) else None


def explain(engine: _native.Engine, path: StrPath, error: ToolError) -> ToolError:
    """Adds the next step to a `not_found` error about `path`; returns any other as it is."""
    if error.code != "not_found" or not _is_usable(engine, "."):
        return error
    gap = _first_gap(engine, os.fspath(path))
    near = []
    if gap:
        file_name = gap.rest[-1] if gap.rest else gap.name
        near = [*_similar_names(engine, gap), *_same_name_elsewhere(engine, file_name)]
    if near := list(dict.fromkeys(near))[:_SUGGESTIONS]:
        return ToolError("not_found", f"{error.message} Did you mean {' or '.join(near)}?")
    return ToolError("not_found", f"{error.message} Search for it by name.")


def _first_gap(engine: _native.Engine, path: str) -> _Gap | None:
    """Where `path` stops existing. None if it exists, or may not be looked at."""
    missing: list[str] = []
    try:
        while len(path) <= _MAX_PATH_CHARS and path not in ("", "/") and not _exists(engine, path):
            path, name = posixpath.split(path.rstrip("/"))
            missing.insert(0, name)
    except ToolError:
        return None
    return _Gap(path, missing[0], missing[1:]) if missing else None


def _exists(engine: _native.Engine, path: str) -> bool:
    try:
        return engine.locate(path).kind is not None
    except ToolError as error:
        if error.code == "not_found":
            return False
        raise


def _names(engine: _native.Engine, folder: str) -> list[str]:
    request = ListRequest(path=folder, limit=_MAX_CANDIDATES, include_ignored=True)
    try:
        listed = engine.list(request, cancellation.flag())
    except ToolError:
        return []
    return [entry.name for entry in listed.entries]


def _similar_names(
    engine: _native.Engine, gap: _Gap, corrections: int = _MAX_CORRECTED_NAMES
) -> list[str]:
    """Existing paths that have a similar name in place of the missing one."""
    if not corrections:
        return []
    others = (other for other in _names(engine, gap.folder) if other != gap.name)
    by_key = {_plain(other).casefold(): other for other in others}
    near = []
    for key in _closest(_plain(gap.name).casefold(), list(by_key)):
        corrected = posixpath.join(gap.folder, by_key[key], *gap.rest)
        next_gap = _first_gap(engine, corrected)
        if next_gap is None:
            if _is_usable(engine, corrected):
                near.append(corrected)
        elif len(next_gap.rest) < len(gap.rest):
            # A later name is wrong too. If nothing is like that one, its folder is suggested.
            further = _similar_names(engine, next_gap, corrections - 1)
            return [*near, *(further or [next_gap.folder])]
    return near


def _closest(name: str, others: list[str]) -> list[str]:
    """Those of `others` that are most like `name`, if any are like it, the closest first."""
    import heapq
    from difflib import get_close_matches

    pairs = set(pairwise(f"/{name}/"))

    def shared_pairs(other: str) -> float:
        return len(pairs.intersection(pairwise(f"/{other}/"))) / (len(name) + len(other))

    count = min(_MAX_COMPARED, max(_COMPARED_CHARS // max(len(name), 1), _SUGGESTIONS))
    likeliest = heapq.nlargest(count, others, key=shared_pairs)
    return get_close_matches(name, likeliest, n=_SUGGESTIONS, cutoff=0.7)


def _is_usable(engine: _native.Engine, path: str) -> bool:
    """Whether `path` exists, and confinement and `deny` allow it."""
    try:
        return _exists(engine, path)
    except ToolError:
        return False


def _same_name_elsewhere(engine: _native.Engine, name: str) -> list[str]:
    """Files of this name in any folder, as far as a short search finds them."""
    pattern = re.sub(r"[][*?{}!,]", r"\\\g<0>", name)
    request = GlobRequest(patterns=[pattern], limit=_SUGGESTIONS, timeout=_ELSEWHERE_SECONDS)
    try:
        return list(engine.glob(request, cancellation.flag()).paths)
    except ToolError:
        return []


def _plain(name: str) -> str:
    """`name` in Unicode's compatibility form, and with straight quotes."""
    return unicodedata.normalize("NFKC", name).translate(_QUOTES)
