"""The checks on a far side's results, beyond those of their types.

The paths of a change reach `approve` and `on_change`, and a host may well join them to a folder of
its own, so they must lie under the roots. A depth is shown as that much indentation, so a false one
could fill the host's memory.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice

from toolroll import _native
from toolroll.config import WorkspaceConfig
from toolroll.operations import DefinitionPage, Proposal
from toolroll.results.changes import ChangeResult
from toolroll.results.search import DefinitionResult, ListResult

# Compiled on first use, by the cache of `re`, since a start need not wait for them.
_HUNK = r"@@ -\d{1,18}(?:,(\d{1,18}))? \+\d{1,18}(?:,(\d{1,18}))? @@"
_ONE_NAME = r"(?:---|\+\+\+|rename from|rename to) (.*?)\t?"
_TWO_NAMES = r"diff --git (.*)|Binary files (.*) differ"
# Where the second of two names may start. A name may hold spaces, so there can be several places.
_BETWEEN_NAMES = r' (?:and )?(?="?b?/)'
_QUOTED_NAME = r'"((?:[^"\\]|\\["\\]|\\[0-3][0-7]{2})*)"'
_MODE = r"(?:old|new|new file|deleted file) mode \d+"
# What no path has, as results show it: `..`, an empty name, a raw control character, or a NUL.
_NOT_IN_A_PATH = r"(?:^|/)\.\.(?:/|\Z)|//|[\x00-\x1f\x7f]|\\x00"
_MAX_GAPS = 100
_MAX_HEADER_CHARS = 40_000
# A file whose definitions are nested deeper is not parsed.
_MAX_DEFINITION_DEPTH = 100


def check(config: WorkspaceConfig, result: object) -> None:
    """Raises ValueError if an operation's result could mislead or harm the host."""
    if isinstance(result, ChangeResult):
        paths = [path for file in result.files for path in (file.path, file.moved_from)]
        paths += [error.path for error in result.syntax_errors]
        if not all(path is None or _is_inside(config, path) for path in paths):
            raise ValueError("expected paths under the roots")
    if isinstance(result, ChangeResult | Proposal):
        if not all(_is_sound_header(config, line) for line in _headers(result.diff)):
            raise ValueError("expected a diff of paths under the roots")
    elif isinstance(result, ListResult):
        # A listing may start above the root, and the paths under the root leave that part out.
        above = config.root.count("/") + 1
        if any(entry.depth > above + entry.path.count("/") for entry in result.entries):
            raise ValueError("expected entries no deeper than their paths")
    elif isinstance(result, DefinitionResult):
        if any(each.depth > _MAX_DEFINITION_DEPTH for each in result.definitions):
            raise ValueError(f"expected definitions at most {_MAX_DEFINITION_DEPTH} deep")
    elif isinstance(result, DefinitionPage):
        check(config, result.outline)


def _headers(diff: str) -> Iterator[str]:
    """The lines outside hunks. A hunk ends by its counts, as its lines may look like headers."""
    old_left = new_left = 0
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        mark = line[:1]
        if mark == " " and old_left and new_left:
            old_left -= 1
            new_left -= 1
        elif mark == "-" and old_left:
            old_left -= 1
        elif mark == "+" and new_left:
            new_left -= 1
        elif mark == "\\":
            pass
        elif old_left or new_left:
            raise ValueError("expected hunks as long as they say")
        elif hunk := re.fullmatch(_HUNK, line):
            old_left, new_left = (int(count or 1) for count in hunk.groups())
        else:
            yield line


def _is_sound_header(config: WorkspaceConfig, line: str) -> bool:
    """Whether `line` is a header of a diff, and names only paths under the roots."""

    def is_inside(name: str) -> bool:
        if quoted := re.fullmatch(_QUOTED_NAME, name):
            name = _native.show_name(quoted[1].encode().decode("unicode_escape").encode("latin-1"))
        elif '"' in name:
            return False
        return name == "/dev/null" or _is_inside(config, name)

    if len(line) > _MAX_HEADER_CHARS:
        return False
    if found := re.fullmatch(_ONE_NAME, line):
        return is_inside(found[1])
    if found := re.fullmatch(_TWO_NAMES, line):
        both = found[1] or found[2] or ""
        gaps = islice(re.finditer(_BETWEEN_NAMES, both), _MAX_GAPS)
        return any(is_inside(both[: gap.start()]) and is_inside(both[gap.end() :]) for gap in gaps)
    return re.fullmatch(_MODE, line) is not None


def _is_inside(config: WorkspaceConfig, path: str) -> bool:
    """A path under the main root is always relative, whatever the far side says that root is."""
    if not path or re.search(_NOT_IN_A_PATH, path):
        return False
    if not path.startswith("/") or not config.confine:
        return True
    roots = (_native.show_name(os.fsencode(root)) for root in config.extra_roots)
    return any(path.startswith(f"{root.rstrip('/')}/") for root in roots)
