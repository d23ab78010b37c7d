"""Rendering grep's results as rows."""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter

from toolroll.output import RenderContext
from toolroll.output.budget import size
from toolroll.output.pages import Cut
from toolroll.results.search import GrepLine, GrepResult

# Kept free for a page's notices when the first match's context is fitted.
_ROOM_FOR_NOTICES = 150


def file_rows(found: GrepResult, mode: str) -> list[str]:
    """`path:count` in count mode, else `path`."""
    if mode == "count":
        return [f"{path}:{count}" for path, count in found.counts.items()]
    return list(found.counts)


def match_rows(
    call: RenderContext,
    found: GrepResult,
    show: Callable[[GrepLine], str],
    *,
    grouped: bool = False,
) -> tuple[list[str], list[Cut]]:
    """A row for each match, `grouped` with its context, and a notice for each kind of cut."""
    cuts = []
    if grouped:
        first = sum(size(show(match)) for match in found.matches[:1])
        rows = rows_with_context(found, (call.budget - first - _ROOM_FOR_NOTICES) // 2, show)
        if rows and not rows[0].startswith(show(found.lines[0])):
            cuts.append((0, "context cut to fit: lower context, or read the file"))
    else:
        rows = [*map(show, found.matches)]
    for line in found.lines:
        if line.window:
            text = show(line)
            row = next((at for at, row in enumerate(rows) if text in row), 0)
            place = f"offset={line.line} column={line.window[0]}"
            cuts.append((row, f"… marks a cut line; to see more, read it, e.g. {place} limit=1"))
            break
    return rows, cuts


def cap_per_file(
    found: GrepResult, cap: int, *, after: int = 0
) -> tuple[list[GrepLine], list[tuple[int, str]]]:
    """The lines of each file's first `cap` matches, and the files that have more.

    Each such file comes after the index of its last kept match among all that are kept. That match
    keeps `after` lines of context. Search with `max_per_file=cap + 1`, so that an excess shows.
    """
    kept: list[GrepLine] = []
    capped = []
    match_count = 0
    for path, group in groupby(found.lines, attrgetter("path")):
        lines = list(group)
        numbers = [line.line for line in lines if line.is_match]
        match_count += min(len(numbers), cap)
        if len(numbers) > cap:
            end = min(numbers[cap - 1] + after, numbers[cap] - 1)
            lines = [line for line in lines if line.line <= end]
            capped.append((match_count - 1, path))
        kept += lines
    return kept, capped


def format_line(line: GrepLine) -> str:
    """`path:N:text`, or `path-N-text` for context."""
    mark = ":" if line.is_match else "-"
    return f"{line.path}{mark}{line.line}{mark}{marked_text(line) if line.window else line.text}"


def marked_text(line: GrepLine) -> str:
    """The text, with an ellipsis on each side where the line goes on."""
    column, length = line.window or (1, 0)
    goes_on = column + len(line.text) <= length
    return f"{'…' if column > 1 else ''}{line.text}{'…' if goes_on else ''}"


def rows_with_context(
    found: GrepResult, lead_bytes: int, show: Callable[[GrepLine], str]
) -> list[str]:
    """One row per match, holding its context, so that a page never ends inside a group.

    Lines between two adjoining matches go with the first. The first match keeps only `lead_bytes`
    of what comes before it, so it is always shown itself.
    """
    rows: list[list[str]] = []
    lead: list[str] = []
    last: GrepLine | None = None
    for line in found.lines:
        if last and (line.path != last.path or line.line != last.line + 1):
            lead = ["--"]
        if line.is_match:
            while not rows and lead and size("\n".join(lead)) > lead_bytes:
                del lead[: len(lead) // 8 + 1]
            rows.append([*lead, show(line)])
            lead = []
        elif lead or not rows:
            lead.append(show(line))
        else:
            rows[-1].append(show(line))
        last = line
    return ["\n".join(row) for row in rows]
