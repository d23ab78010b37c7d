"""From patch text to operations: unwraps it and picks the format."""

import re

from toolroll.errors import ToolError
from toolroll.text.document import BOM
from toolroll.text.patch import begin_end, unified
from toolroll.text.patch.model import Operation, split_lines

_FENCE = re.compile(r"(`{3,}|~{3,})[\w +-]*")
_HEREDOC = re.compile(r"""(?:apply_?patch|git apply|patch -p1)? *<<-? *['"]?(\w+)['"]?""")
_MAX_WRAPPERS = 3


def parse(patch: str) -> list[Operation]:
    """At least one operation, or `patch_failed`."""
    lines = split_lines(patch.removeprefix(BOM))
    start = _unwrap(lines)
    if start < len(lines) and lines[start].lstrip().startswith("*** "):
        operations = begin_end.parse(lines, start)
    else:
        operations = unified.parse(lines, start)
    if not operations:
        raise ToolError(
            "patch_failed",
            "The patch names no file. Send '*** Begin Patch', '*** Update File: path' and its "
            "chunks, then '*** End Patch'; or a unified diff with --- and +++ lines.",
        )
    return operations


def _unwrap(lines: list[str]) -> int:
    """Drops the ends of code fences and heredocs. Returns the index of the first line inside."""
    start = _filled(lines, 0)
    for _ in range(_MAX_WRAPPERS):
        first = lines[start].strip() if start < len(lines) else ""
        opener = _FENCE.fullmatch(first) or _HEREDOC.fullmatch(first)
        if not opener:
            break
        last = next(at for at in reversed(range(len(lines))) if lines[at].strip())
        if last > start and lines[last].rstrip().endswith(opener[1]) and lines[last][0] not in "+-":
            del lines[last:]
        start = _filled(lines, start + 1)
    return start


def _filled(lines: list[str], start: int) -> int:
    return next((at for at in range(start, len(lines)) if lines[at].strip()), len(lines))
