"""Which lines of an old and a new version correspond: for diffs, and for keeping a line's bytes."""

from collections.abc import Sequence
from typing import NamedTuple

from toolroll import _native
from toolroll.text import work_limit

# After this long, the lines that are not yet aligned count as changed.
_MAX_DIFF_SECONDS = 3.0
# difflib takes cubic time at worst, so it gets at most this many old lines times new lines.
_MAX_DIFFLIB_PAIRS = 10_000

# A mark (a space for context, `-` or `+`), and the line's text without its `\n`.
MarkedLine = tuple[str, str]


class _ChangedRange(NamedTuple):
    """`old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def differences(old: Sequence[str], new: Sequence[str]) -> list[_native.DiffOp]:
    """The ranges of lines that differ, in order. The lines between them are equal."""
    work_limit.check()
    return _native.diff_lines(old, new, _MAX_DIFF_SECONDS)


def counterparts(old: Sequence[str], new: Sequence[str]) -> list[int]:
    """For each new line, the old line that it equals or replaces, or else that it follows."""
    indexes: list[int] = []
    at = 0
    for changed in _differences_keeping_runs(old, new):
        indexes += range(at, changed.old_start)
        last = max(changed.old_end - 1, 0)
        added = changed.new_end - changed.new_start
        indexes += (min(changed.old_start + number, last) for number in range(added))
        at = changed.old_end
    return [*indexes, *range(at, len(old))]


def marked_lines(old: Sequence[str], new: Sequence[str]) -> list[MarkedLine]:
    """The change from `old` to `new` as a patch would have it, with all the context."""
    lines: list[MarkedLine] = []
    at = 0
    for changed in _differences_keeping_runs(old, new):
        lines += ((" ", line) for line in old[at : changed.old_start])
        lines += (("-", line) for line in old[changed.old_start : changed.old_end])
        lines += (("+", line) for line in new[changed.new_start : changed.new_end])
        at = changed.old_end
    return [*lines, *((" ", line) for line in old[at:])]


def _differences_keeping_runs(
    old: Sequence[str], new: Sequence[str]
) -> Sequence[_native.DiffOp | _ChangedRange]:
    """Like `differences`, but a short passage is aligned around its longest runs of equal lines.

    This alignment decides whose ending and indent a line gets, and so the bytes that are written.
    The shortest diff may pair a blank line or a lone brace with any other. difflib keeps it with
    its neighbours.
    """
    changes = differences(old, new)
    if len(changes) < 2:
        return changes
    old_at, new_at = changes[0].old_start, changes[0].new_start
    old_passage, new_passage = old[old_at : changes[-1].old_end], new[new_at : changes[-1].new_end]
    if len(old_passage) * len(new_passage) > _MAX_DIFFLIB_PAIRS:
        return changes

    from difflib import SequenceMatcher  # Few edits get here, and it is slow to import.

    matcher = SequenceMatcher(None, old_passage, new_passage, autojunk=False)
    return [
        _ChangedRange(old_at + old_start, old_at + old_end, new_at + new_start, new_at + new_end)
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if tag != "equal"
    ]
