"""Unified diffs, made from the spans that changed and not from whole files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from toolroll.text import work_limit
from toolroll.text.alignment import differences
from toolroll.text.document import Document, Splice, with_splices

_CONTEXT = 3
# A changed span with more lines than this is shown as replaced whole.
_MAX_ALIGNED_LINES = 2_000_000
_NO_NEWLINE = "\n\\ No newline at end of file\n"


class Change(NamedTuple):
    """Whole lines, `removed` at `offset` in the old text, that gave way to `added`."""

    offset: int
    removed: str
    added: str


@dataclass(frozen=True, slots=True)
class FileDiff:
    """One file's part of a diff. A path is None where the file is absent; `changes`, if binary."""

    old_path: str | None
    new_path: str | None
    old_mode: str
    new_mode: str
    old_text: str
    changes: Sequence[Change] | None

    @property
    def counts(self) -> tuple[int, int]:
        """The lines added and the lines removed."""
        changes = self.changes or ()
        return sum(_count(c.added) for c in changes), sum(_count(c.removed) for c in changes)


def changes(old: Document, splices: Sequence[Splice]) -> list[Change]:
    """The lines that `splices` change, as read shows them but with their endings and the BOM."""
    text = old.text
    return [
        Change(start + at, old.shown(removed), old.shown(added))
        for start, end, inside in _whole_lines(text, splices)
        for at, removed, added in _refined(text[start:end], with_splices(text, inside, start, end))
    ]


def unified(files: Sequence[FileDiff]) -> str:
    """A diff that `git apply` takes. It has git's own headers only if one file needs them."""
    extended = any(map(_needs_git_header, files))
    return "".join(piece for file in files for piece in _file(file, extended))


def _whole_lines(text: str, splices: Sequence[Splice]) -> Iterator[tuple[int, int, list[Splice]]]:
    """Runs of lines, each with the splices in it."""
    start = end = 0
    inside: list[Splice] = []
    for splice in work_limit.checked(splices):
        if inside and splice.start > end and text.find("\n", end, splice.start) >= 0:
            yield start, end, inside
            inside = []
        if not inside:
            start = text.rfind("\n", 0, splice.start) + 1
        if splice.end >= end:
            end = _ahead(text, splice.end, 1)
        inside.append(splice)
    if inside:
        yield start, end, inside


def _refined(old: str, new: str) -> Iterator[Change]:
    if old == new:
        return
    sizes = (_count(old), _count(new))
    if min(sizes) == 0 or not 1 < max(sizes) <= _MAX_ALIGNED_LINES:
        yield Change(0, old, new)
        return
    a, b = _lines(old), _lines(new)
    starts = [0, *accumulate(map(len, a))]
    for i, i_end, j, j_end in work_limit.checked(differences(a, b)):
        yield Change(starts[i], old[starts[i] : starts[i_end]], "".join(b[j:j_end]))


def _lines(text: str) -> list[str]:
    *ended, rest = text.split("\n")
    return [line + "\n" for line in ended] + ([rest] if rest else [])


def _count(lines: str) -> int:
    return lines.count("\n") + (lines[-1:] not in ("", "\n"))


def _needs_git_header(file: FileDiff) -> bool:
    moved = None not in (file.old_path, file.new_path) and file.old_path != file.new_path
    return moved or not file.changes or file.old_mode != file.new_mode


def _file(file: FileDiff, extended: bool) -> Iterator[str]:
    old, new = _name("a/", file.old_path), _name("b/", file.new_path)
    if extended:
        yield from _git_header(file)
    if file.changes is None:
        yield f"Binary files {old} and {new} differ\n"
    elif file.changes:
        # git ends a name that has spaces with a tab, so that no part is taken for a date.
        old, new = (name + "\t" * (" " in name) for name in (old, new))
        yield f"--- {old}\n+++ {new}\n"
        yield from _hunks(file.old_text, file.changes)


def _git_header(file: FileDiff) -> Iterator[str]:
    old, new = file.old_path, file.new_path
    yield f"diff --git {_name('a/', old or new)} {_name('b/', new or old)}\n"
    if old is None:
        yield f"new file mode {file.new_mode}\n"
    elif new is None:
        yield f"deleted file mode {file.old_mode}\n"
    else:
        if file.old_mode != file.new_mode:
            yield f"old mode {file.old_mode}\nnew mode {file.new_mode}\n"
        if old != new:
            yield f"rename from {_name('', old)}\nrename to {_name('', new)}\n"


def _name(prefix: str, path: str | None) -> str:
    if path is None:
        return "/dev/null"
    name = path if path.startswith("/") else prefix + path
    quoted = re.sub(r'\\x([0189a-f][0-9a-f]|5c|7f)|["\\]', _escape, name)
    return name if quoted == name else f'"{quoted}"'


def _escape(found: re.Match[str]) -> str:
    return f"\\{int(found[1], 16):03o}" if found[1] else "\\" + found[0]


def _hunks(old: str, changes: Sequence[Change]) -> Iterator[str]:
    line = counted = shift = 0
    for group in _groups(old, changes):
        at = start = _back(old, group[0].offset)
        body = []
        grown = 0
        for offset, removed, added in work_limit.checked(group):
            body += [_marked(" ", old[at:offset]), _marked("-", removed), _marked("+", added)]
            grown += _count(added) - _count(removed)
            at = offset + len(removed)
        end = _ahead(old, at, _CONTEXT)
        line += old.count("\n", counted, start)
        counted = start
        size = _count(old[start:end])
        yield f"@@ -{_range(line, size)} +{_range(line + shift, size + grown)} @@\n"
        yield from body
        yield _marked(" ", old[at:end])
        shift += grown


def _groups(old: str, changes: Sequence[Change]) -> Iterator[list[Change]]:
    group = [changes[0]]
    for change in work_limit.checked(changes[1:]):
        if old.count("\n", group[-1].offset + len(group[-1].removed), change.offset) > 2 * _CONTEXT:
            yield group
            group = []
        group.append(change)
    yield group


def _back(text: str, at: int) -> int:
    for _ in range(_CONTEXT):
        at = text.rfind("\n", 0, max(at - 1, 0)) + 1
    return at


def _ahead(text: str, at: int, lines: int) -> int:
    for _ in range(lines):
        at = text.find("\n", at) + 1 or len(text)
    return at


def _range(lines_before: int, size: int) -> str:
    return f"{lines_before + 1}" if size == 1 else f"{lines_before + bool(size)},{size}"


def _marked(mark: str, lines: str) -> str:
    if not lines:
        return ""
    ending = "\n" if lines.endswith("\n") else _NO_NEWLINE
    return mark + lines.removesuffix("\n").replace("\n", "\n" + mark) + ending
