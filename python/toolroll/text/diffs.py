"""Unified diffs. They are made from the splices, so a small edit never compares whole files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from toolroll.text import work_limit
from toolroll.text.alignment import differences
from toolroll.text.document import Document, Splice, count_lines, with_splices

_CONTEXT_LINES = 3
_MAX_NAMED_PLACES = 10
# A changed span with more lines than this is shown as replaced whole.
_MAX_ALIGNED_LINES = 2_000_000
_NO_NEWLINE = "\n\\ No newline at end of file\n"
# What git escapes in a name: a byte that a path shows as `\xNN`, a quote or a backslash.
_NEEDS_ESCAPE = r'\\x([0189a-f][0-9a-f]|5c|7f)|["\\]'


class LineChange(NamedTuple):
    """The whole lines `removed` at `offset` in the old text, and those `added` in their place."""

    offset: int
    removed: str
    added: str


@dataclass(frozen=True, slots=True)
class FileDiff:
    """One file's part of a diff.

    A path is None on the side where the file does not exist. `changes` is None for a binary file.
    """

    old_path: str | None
    new_path: str | None
    old_mode: str
    new_mode: str
    old_text: str
    changes: Sequence[LineChange] | None

    @property
    def lines_added(self) -> int:
        return sum(count_lines(change.added) for change in self.changes or ())

    @property
    def lines_removed(self) -> int:
        return sum(count_lines(change.removed) for change in self.changes or ())


def line_changes(old: Document, splices: Sequence[Splice]) -> list[LineChange]:
    """The lines that `splices` change, as read shows them but with their endings and the BOM."""
    text = old.text
    changes = []
    for start, end, inside in _spliced_line_runs(text, splices):
        new_lines = with_splices(text, inside, start, end)
        for at, removed, added in _differing_lines(text[start:end], new_lines):
            changes.append(LineChange(start + at, old.readable(removed), old.readable(added)))
    return changes


def unified(files: Sequence[FileDiff]) -> str:
    """A diff that `git apply` takes. It has git's own headers only if some file needs them."""
    git_headers = any(map(_needs_git_header, files))
    return "".join(piece for file in files for piece in _format_file(file, git_headers))


def where_changed(old_text: str, changes: Sequence[LineChange]) -> str:
    """Says at which lines of the new file the changes are. Removed ones are where they were."""
    places = []
    offset, line = 0, 1
    for change in changes[:_MAX_NAMED_PLACES]:
        line += old_text.count("\n", offset, change.offset)
        offset = change.offset + len(change.removed)
        added = count_lines(change.added)
        places.append(f"{line}-{line + added - 1}" if added > 1 else str(line))
        line += added
    noun = "line" if len(places) == 1 and places[0].isdigit() else "lines"
    more = len(changes) - len(places)
    return f"changed at {noun} {', '.join(places)}" + (f" and {more} more places" if more else "")


def _spliced_line_runs(
    text: str, splices: Sequence[Splice]
) -> Iterator[tuple[int, int, list[Splice]]]:
    """The start and end of each run of whole lines that splices touch, with those splices."""
    start = end = 0
    inside: list[Splice] = []
    for splice in work_limit.checked(splices):
        if inside and splice.start > end and text.find("\n", end, splice.start) >= 0:
            yield start, end, inside
            inside = []
        if not inside:
            start = text.rfind("\n", 0, splice.start) + 1
        if splice.end >= end:
            end = _lines_forward(text, splice.end, 1)
        inside.append(splice)
    if inside:
        yield start, end, inside


def _differing_lines(old: str, new: str) -> Iterator[LineChange]:
    """Narrows the change of one run of lines to the lines that differ."""
    if old == new:
        return
    fewer, more = sorted((count_lines(old), count_lines(new)))
    if fewer == 0 or more == 1 or more > _MAX_ALIGNED_LINES:
        yield LineChange(0, old, new)
        return
    old_lines, new_lines = _split_after_newlines(old), _split_after_newlines(new)
    offsets = [0, *accumulate(map(len, old_lines))]
    for changed in work_limit.checked(differences(old_lines, new_lines)):
        start, end = offsets[changed.old_start], offsets[changed.old_end]
        added = "".join(new_lines[changed.new_start : changed.new_end])
        yield LineChange(start, old[start:end], added)


def _split_after_newlines(text: str) -> list[str]:
    """Lines with their endings. `str.splitlines` would also split at `\\r` and form feeds."""
    *ended, rest = text.split("\n")
    lines = [line + "\n" for line in ended]
    if rest:
        lines.append(rest)
    return lines


def _needs_git_header(file: FileDiff) -> bool:
    """Whether hunks alone cannot express it: a move, a mode change, or a binary or empty file."""
    moved = None not in (file.old_path, file.new_path) and file.old_path != file.new_path
    return moved or not file.changes or file.old_mode != file.new_mode


def _format_file(file: FileDiff, git_header: bool) -> Iterator[str]:
    old, new = _format_name("a/", file.old_path), _format_name("b/", file.new_path)
    if git_header:
        yield from _format_git_header(file)
    if file.changes is None:
        yield f"Binary files {old} and {new} differ\n"
    elif file.changes:
        # git ends a name that has spaces with a tab, so that no part is taken for a date.
        old, new = (f"{name}\t" if " " in name else name for name in (old, new))
        yield f"--- {old}\n+++ {new}\n"
        yield from _format_hunks(file.old_text, file.changes)


def _format_git_header(file: FileDiff) -> Iterator[str]:
    old, new = file.old_path, file.new_path
    yield f"diff --git {_format_name('a/', old or new)} {_format_name('b/', new or old)}\n"
    if old is None:
        yield f"new file mode {file.new_mode}\n"
    elif new is None:
        yield f"deleted file mode {file.old_mode}\n"
    else:
        if file.old_mode != file.new_mode:
            yield f"old mode {file.old_mode}\nnew mode {file.new_mode}\n"
        if old != new:
            yield f"rename from {_format_name('', old)}\nrename to {_format_name('', new)}\n"


def _format_name(prefix: str, path: str | None) -> str:
    """A path as git writes it in a header: in quotes if anything in it must be escaped."""
    if path is None:
        return "/dev/null"
    name = path if path.startswith("/") else prefix + path
    escaped = re.sub(_NEEDS_ESCAPE, _escape, name)
    return name if escaped == name else f'"{escaped}"'


def _escape(match: re.Match[str]) -> str:
    hex_byte = match[1]
    return f"\\{int(hex_byte, 16):03o}" if hex_byte else "\\" + match[0]


def _format_hunks(old: str, changes: Sequence[LineChange]) -> Iterator[str]:
    lines_before = counted_to = earlier_growth = 0
    for hunk in _group_into_hunks(old, changes):
        at = start = _lines_back(old, hunk[0].offset, _CONTEXT_LINES)
        body = []
        growth = 0
        for offset, removed, added in work_limit.checked(hunk):
            body += [_marked(" ", old[at:offset]), _marked("-", removed), _marked("+", added)]
            growth += count_lines(added) - count_lines(removed)
            at = offset + len(removed)
        end = _lines_forward(old, at, _CONTEXT_LINES)
        lines_before += old.count("\n", counted_to, start)
        counted_to = start
        size = count_lines(old[start:end])
        old_range = _format_range(lines_before, size)
        new_range = _format_range(lines_before + earlier_growth, size + growth)
        yield f"@@ -{old_range} +{new_range} @@\n"
        yield from body
        yield _marked(" ", old[at:end])
        earlier_growth += growth


def _group_into_hunks(old: str, changes: Sequence[LineChange]) -> Iterator[list[LineChange]]:
    """Changes share a hunk if their context lines would touch."""
    hunk = [changes[0]]
    for change in work_limit.checked(changes[1:]):
        previous_end = hunk[-1].offset + len(hunk[-1].removed)
        if old.count("\n", previous_end, change.offset) > 2 * _CONTEXT_LINES:
            yield hunk
            hunk = []
        hunk.append(change)
    yield hunk


def _lines_back(text: str, line_start: int, lines: int) -> int:
    """The start of the line that is `lines` above, or of the text."""
    for _ in range(lines):
        line_start = text.rfind("\n", 0, max(line_start - 1, 0)) + 1
    return line_start


def _lines_forward(text: str, at: int, lines: int) -> int:
    """The offset after the next `lines` newlines, or the end of the text."""
    for _ in range(lines):
        newline = text.find("\n", at)
        if newline < 0:
            return len(text)
        at = newline + 1
    return at


def _format_range(lines_before: int, size: int) -> str:
    if size == 0:
        return f"{lines_before},0"  # An empty range names the line before it.
    return f"{lines_before + 1}" if size == 1 else f"{lines_before + 1},{size}"


def _marked(mark: str, lines: str) -> str:
    """`lines` with `mark` before each."""
    if not lines:
        return ""
    ending = "\n" if lines.endswith("\n") else _NO_NEWLINE
    return mark + lines.removesuffix("\n").replace("\n", "\n" + mark) + ending
