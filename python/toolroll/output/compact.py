"""The forms that `compact=True` gives to grep and edit, which spend fewer tokens."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from toolroll.config import Config
from toolroll.operations import AnnotatedMatches
from toolroll.output import Output, RenderContext, matches
from toolroll.output.budget import size
from toolroll.output.definitions import lines_of
from toolroll.output.pages import Cut
from toolroll.requests import Annotations, Edit, GrepRequest
from toolroll.results.search import Definition, GrepLine, GrepResult, ReadResult

# A search with at most this many matches shows the definitions that they name, up to these lines.
_MAX_MATCHES_FOR_BODIES = 3
_MAX_BODY_LINES = 60
# Once a page has had this many matches, later files get no headings. So wide a search is narrowed
# rather than read, and headings for all of it would cost half of what the form saves.
_MAX_MATCHES_FOR_HEADINGS = 12
# Longer lines are mostly data, and few of them make a large share of a page.
_LINE_CHARS = 140
# How many renames, and how much of their diff, are checked for longer names.
_MAX_RENAMES = 20
_MAX_RENAME_DIFF_CHARS = 1_000_000
# An edit quotes the lines that it changed up to this size. Of more, the caller wrote the text.
_MAX_QUOTED_BYTES = 300
_MAX_LISTED_RANGES = 12
# Kept free for a page's notices.
_ROOM_FOR_NOTICES = 200

Holders = dict[tuple[str, int], Definition | None]


def line_chars(config: Config) -> int:
    """The most characters that grep shows of a line."""
    limit = config.limits.grep_line_chars
    return min(limit, _LINE_CHARS) if config.compact else limit


def annotations(call: RenderContext, request: GrepRequest) -> Annotations:
    """What `match_rows` needs to know about the matches of `request`."""
    has_bodies = not (request.before or request.after or request.offset)
    return Annotations(
        holders=_MAX_MATCHES_FOR_HEADINGS,
        bodies=_MAX_MATCHES_FOR_BODIES if has_bodies else 0,
        body_lines=_MAX_BODY_LINES,
        body_width=call.limits.grep_line_chars,
    )


def match_rows(
    call: RenderContext, annotated: AnnotatedMatches, *, has_context: bool
) -> tuple[list[str], list[Cut]]:
    """A row for each match, which also holds its context and any heading that comes before it."""
    found = annotated.found
    places = ((match.path, match.line) for match in found.matches)
    holders = dict(zip(places, annotated.holders, strict=False))
    if annotated.bodies:
        with_bodies, body_cuts = _with_bodies(found, holders, annotated.bodies)
        rows, cuts = _rows(call, with_bodies, holders, has_context=False)
        if size("\n".join(rows)) + _ROOM_FOR_NOTICES <= call.budget:
            return rows, [*cuts, *body_cuts]
    return _rows(call, found, holders, has_context=has_context)


def _with_bodies(
    found: GrepResult, holders: Holders, bodies: Mapping[int, ReadResult]
) -> tuple[GrepResult, list[Cut]]:
    """`found` with, as context, the rest of each definition whose name is on a matching line."""
    lines = {(line.path, line.line): line for line in found.matches}
    cuts = []
    for row, match in enumerate(found.matches):
        holder, page = holders.get((match.path, match.line)), bodies.get(row)
        if holder is None or page is None:
            continue
        for number, text in enumerate(page.lines, page.offset):
            window = (1, page.cut[number][1]) if number in page.cut else None
            lines.setdefault(
                (match.path, number), GrepLine(match.path, number, text, False, window)
            )
        if (after := holder.line + _MAX_BODY_LINES) <= holder.end_line:
            cuts.append((row, f"{holder.qualified_name} goes on: read {match.path} offset={after}"))
    paths = list(found.counts)
    in_order = sorted(lines.values(), key=lambda line: (paths.index(line.path), line.line))
    return replace(found, lines=tuple(in_order)), cuts


def _rows(
    call: RenderContext, found: GrepResult, holders: Holders, *, has_context: bool
) -> tuple[list[str], list[Cut]]:
    """The usual rows without their paths, and headings where the file or the holder changes."""
    rows, cuts = matches.match_rows(call, found, _format_line, grouped=found.lines != found.matches)
    path = holder = None
    for index, match in enumerate(found.matches):
        headings = []
        if match.path != path:
            path, holder = match.path, None
            headings.append(path)
        if (own := holders.get((match.path, match.line))) and own != holder:
            headings.append(f" {own.qualified_name} {lines_of(own)}")
        holder = own
        # A heading shows a gap as well as `--` does, and so do the numbers without context.
        if headings or not has_context:
            rows[index] = "\n".join([*headings, rows[index].removeprefix("--\n")])
    return rows, cuts


def _format_line(line: GrepLine) -> str:
    """`  N:text`, or `  N-text` for context."""
    return f"  {line.line}{':' if line.is_match else '-'}{matches.marked_text(line)}"


def changed_lines(summary: str, diff: str, notices: Sequence[str]) -> Output:
    """`summary` and the numbers that the changed lines now have, with their text if it is short."""
    changes = list(_changes(diff))
    places = [
        f"removed before line {first}" if not lines
        else f"line {first}" if len(lines) == 1
        else f"lines {first}-{first + len(lines) - 1}"
        for first, lines in changes[:_MAX_LISTED_RANGES]
    ]  # fmt: skip
    if len(changes) > len(places):
        places.append(f"{len(changes) - len(places)} more places")
    rows = [
        f"{number}\t{text}" for first, lines in changes for number, text in enumerate(lines, first)
    ]
    quoted = rows if sum(map(size, rows)) <= _MAX_QUOTED_BYTES else []
    return Output("\n".join([", ".join([summary, *places]), *quoted]), list(notices))


def longer_name_notices(edits: Sequence[Edit], diff: str) -> list[str]:
    """A notice if a rename also changed a longer name, as that of `total` does `subtotal`.

    The full form shows that in its diff. If the old text is nowhere a whole name, a part of names
    is what was meant.
    """
    renamed = [edit.old for edit in edits if edit.replace_all]
    if not renamed:
        return []
    hunks = diff[:_MAX_RENAME_DIFF_CHARS].partition("\n@@")[2]
    # Only ASCII, since some scripts have no spaces between words.
    names = set(re.findall(r"(?a)\w+", "\n".join(re.findall(r"(?m)^-.*", hunks))))
    for old in renamed[:_MAX_RENAMES]:
        if old in names and (longer := [name for name in names if old in name and name != old]):
            return [f"this also changed {min(longer)[:_LINE_CHARS]}; check that it was meant"]
    return []


def _changes(diff: str) -> Iterator[tuple[int, list[str]]]:
    """Each run of changed lines in one file's diff: where it now starts, and its new lines."""
    for hunk in re.finditer(r"(?m)^@@ -\S+ \+(\d+)(,0)?.*\n((?:[-+ \\].*\n)*)", diff):
        # A hunk with no new lines gives the number of the line before it.
        number = int(hunk[1]) + bool(hunk[2])
        rows = (row for row in hunk[3].split("\n")[:-1] if row[0] != "\\")
        for is_context, group in groupby(rows, lambda row: row[0] == " "):
            lines = [row[1:].removesuffix("\r") for row in group if row[0] != "-"]
            if not is_context:
                yield number, lines
            number += len(lines)
