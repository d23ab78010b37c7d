"""The check that the paths which a far side reports for a change lie under its roots.

They reach `approve` and `on_change`, and a host may well join them to a folder of its own.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice

from toolroll import _native
from toolroll.config import WorkspaceConfig
from toolroll.results.changes import ChangeResult

_HUNK = re.compile(r"@@ -\d{1,18}(?:,(\d{1,18}))? \+\d{1,18}(?:,(\d{1,18}))? @@")
_ONE_NAME = re.compile(r"(?:---|\+\+\+|rename from|rename to) (.*?)\t?")
_TWO_NAMES = re.compile(r"diff --git (.*)|Binary files (.*) differ")
# Where the second of two names may start. A name may hold spaces, so there can be several places.
_BETWEEN_NAMES = re.compile(r' (?:and )?(?="?b?/)')
_MAX_GAPS = 100
_MAX_HEADER_CHARS = 40_000
_MODE = re.compile(r"(?:old|new|new file|deleted file) mode \d+")
# Escapes of `.`, `/` and NUL, which no honest name has, and which would hide them from the check.
_DISGUISED = re.compile(r"\0|(?<!\\)(?:\\\\)*\\(?:x2[eEfF]|x00|05[67]|000)")


def check_change(config: WorkspaceConfig, result: ChangeResult) -> None:
    """Raises ValueError unless every path in `result` is under a root."""
    paths = [path for file in result.files for path in (file.path, file.moved_from)]
    if not all(path is None or _is_inside(config, path) for path in paths):
        raise ValueError("expected paths under the roots")
    check_diff(config, result.diff)


def check_diff(config: WorkspaceConfig, diff: str) -> None:
    """Raises ValueError unless `diff` is hunks and headers, and names only paths under a root."""
    if not all(_is_sound_header(config, line) for line in _headers(diff)):
        raise ValueError("expected a diff of paths under the roots")


def _is_sound_header(config: WorkspaceConfig, line: str) -> bool:
    def is_inside(name: str) -> bool:
        return name == "/dev/null" or _is_inside(config, re.sub("^[ab]/", "", name.strip('"')))

    if len(line) > _MAX_HEADER_CHARS:
        return False
    if found := _ONE_NAME.fullmatch(line):
        return is_inside(found[1])
    if found := _TWO_NAMES.fullmatch(line):
        both = found[1] or found[2] or ""
        gaps = islice(_BETWEEN_NAMES.finditer(both), _MAX_GAPS)
        return any(is_inside(both[: gap.start()]) and is_inside(both[gap.end() :]) for gap in gaps)
    return _MODE.fullmatch(line) is not None


def _headers(diff: str) -> Iterator[str]:
    """The lines outside hunks. A hunk ends by its counts, as its lines may look like headers."""
    old_left = new_left = 0
    for line in diff.split("\n")[:-1] if diff.endswith("\n") else diff.splitlines():
        if line.startswith("\\"):
            continue
        if old_left > 0 or new_left > 0:
            if not line.startswith("+"):
                old_left -= 1
            if not line.startswith("-"):
                new_left -= 1
        elif hunk := _HUNK.fullmatch(line):
            old_left, new_left = (int(count or 1) for count in hunk.groups())
        else:
            yield line


def _is_inside(config: WorkspaceConfig, path: str) -> bool:
    if not path or ".." in path.split("/") or _DISGUISED.search(path):
        return False
    if not path.startswith("/") or not config.confine:
        return True
    roots = (_native.show_name(os.fsencode(root)) for root in (config.root, *config.extra_roots))
    return any(path.startswith(f"{root.rstrip('/')}/") for root in roots)
