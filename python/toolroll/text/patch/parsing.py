"""Parsing a patch in either format, after removing any code fence or heredoc around it."""

import re

from toolroll.errors import ToolError
from toolroll.text.document import BOM
from toolroll.text.patch import begin_end, unified
from toolroll.text.patch.model import FilePatch, split_lines

# The first line of a wrapper. `closer` is what its last line ends with.
_FENCE = re.compile(r"(?P<closer>`{3,}|~{3,})[\w +-]*")
_HEREDOC = re.compile(r"""(?:apply_?patch|git apply|patch -p1)? *<<-? *['"]?(?P<closer>\w+)['"]?""")
_MAX_WRAPPERS = 3


def parse(patch: str) -> list[FilePatch]:
    """The part of `patch` for each file, in the order to apply them. There is at least one."""
    lines = split_lines(patch.removeprefix(BOM))
    start = _unwrap(lines)
    first = lines[start].strip() if start < len(lines) else ""
    if first.startswith("*** ") or begin_end.BEGIN_LINE.fullmatch(first):
        file_patches = begin_end.parse(lines, start)
    else:
        file_patches = unified.parse(lines, start)
    if not file_patches:
        raise ToolError(
            "patch_failed",
            "The patch names no file. Send '*** Begin Patch', '*** Update File: path' and its "
            "chunks, then '*** End Patch'; or a unified diff with --- and +++ lines.",
        )
    return file_patches


def _unwrap(lines: list[str]) -> int:
    """Deletes the closing lines of wrappers, and returns the index of the first line inside them.

    The opening lines stay, so that errors give line numbers in the patch as it was sent.
    """
    start = _skip_blank_lines(lines, 0)
    for _ in range(_MAX_WRAPPERS):
        first = lines[start].strip() if start < len(lines) else ""
        opener = _FENCE.fullmatch(first) or _HEREDOC.fullmatch(first)
        if not opener:
            break
        last = next(index for index in reversed(range(len(lines))) if lines[index].strip())
        closes = lines[last].rstrip().endswith(opener["closer"]) and lines[last][0] not in "+-"
        if last > start and closes:
            del lines[last:]
        start = _skip_blank_lines(lines, start + 1)
    return start


def _skip_blank_lines(lines: list[str], index: int) -> int:
    while index < len(lines) and not lines[index].strip():
        index += 1
    return index
