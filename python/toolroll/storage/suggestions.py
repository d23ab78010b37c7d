"""What a missing path may have meant. Candidates come from walks, so `deny` hides them too."""

import os
import posixpath
import re
import unicodedata

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.config import StrPath
from toolroll.errors import ToolError

_SUGGESTIONS = 3
_MAX_CANDIDATES = 5000
_MAX_PATH_CHARS = 1024
_ELSEWHERE_SECONDS = 0.25
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def look_alike(core: _native.Core, path: StrPath) -> str | None:
    """The one existing path that differs only in normalisation, odd spaces or curly quotes."""
    found = os.fspath(path)
    while (gap := _first_gap(core, found)) is not None:
        folder, name, rest = gap
        same = [other for other in _names(core, folder) if _plain(other) == _plain(name)]
        if len(same) != 1 or same[0] == name:
            return None
        found = posixpath.join(folder, same[0], *rest)
    return found if found != os.fspath(path) else None


def explain(core: _native.Core, path: StrPath, error: ToolError) -> ToolError:
    """Adds the next step to a `not_found` error about `path`; returns any other as it is."""
    if error.code != "not_found" or not _is_usable(core, "."):
        return error
    gap = _first_gap(core, os.fspath(path))
    near = [*_beside(core, *gap), *_elsewhere(core, [gap[1], *gap[2]][-1])] if gap else []
    if near := list(dict.fromkeys(near))[:_SUGGESTIONS]:
        return ToolError("not_found", f"{error.message} Did you mean {' or '.join(near)}?")
    return ToolError("not_found", f"{error.message} Search for it by name.")


def _first_gap(core: _native.Core, path: str) -> tuple[str, str, list[str]] | None:
    """Splits a missing path into its deepest existing folder, the next name, and the rest."""
    missing: list[str] = []
    try:
        while len(path) <= _MAX_PATH_CHARS and path not in ("", "/") and not _exists(core, path):
            path, name = posixpath.split(path.rstrip("/"))
            missing.insert(0, name)
    except ToolError:
        return None
    return (path, missing[0], missing[1:]) if missing else None


def _exists(core: _native.Core, path: str) -> bool:
    try:
        return core.locate(path).kind is not None
    except ToolError as error:
        if error.code == "not_found":
            return False
        raise


def _names(core: _native.Core, folder: str) -> list[str]:
    page = (0, _MAX_CANDIDATES)
    try:
        rows = core.list(folder, 1, page, True, True, False, cancellation.flag())[0]
    except ToolError:
        return []
    return [posixpath.basename(row[0]) for row in rows]


def _beside(core: _native.Core, folder: str, name: str, rest: list[str]) -> list[str]:
    from difflib import get_close_matches

    by_key = {_plain(other).casefold(): other for other in _names(core, folder) if other != name}
    close = get_close_matches(_plain(name).casefold(), by_key, n=_SUGGESTIONS, cutoff=0.7)
    near = []
    for key in close:
        whole = posixpath.join(folder, by_key[key], *rest)
        if (gap := _first_gap(core, whole)) is None:
            near.extend([whole] if _is_usable(core, whole) else [])
        elif len(gap[2]) < len(rest):
            return [*near, *(_beside(core, *gap) or [gap[0]])]
    return near


def _is_usable(core: _native.Core, path: str) -> bool:
    try:
        return _exists(core, path)
    except ToolError:
        return False


def _elsewhere(core: _native.Core, name: str) -> list[str]:
    pattern = re.sub(r"[][*?{}!,]", r"\\\g<0>", name)
    page = (0, _SUGGESTIONS)
    try:
        found = core.glob(
            pattern, ".", False, page, True, False, _ELSEWHERE_SECONDS, cancellation.flag()
        )
    except ToolError:
        return []
    return list(found[0])


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).translate(_QUOTES)
