"""Rendering a page of rows, such as what a search found, and saying what it leaves out."""

from collections.abc import Callable, Iterable, Sequence

from toolroll.output import Output, RenderContext, misses
from toolroll.output.budget import fit_rows, size
from toolroll.results.search import Coverage, Entry

# The index of a row, and a notice of what is missing from it.
Cut = tuple[int, str]

_OWN_WORDING = misses.Wording(ignored="include_ignored=true adds them")


def entry_label(entry: Entry) -> str:
    """An entry's name, with a slash after a folder's."""
    return f"{entry.name}/" if entry.kind == "dir" else entry.name


def tree_rows(entries: Iterable[Entry]) -> list[str]:
    """A row for each entry, indented by its depth."""
    return ["  " * (entry.depth - 1) + entry_label(entry) for entry in entries]


def row_limit(call: RenderContext, asked: int | None, default: int) -> int:
    """The limit to search with: no more rows than could ever be shown."""
    return min(asked or default, call.budget // 2 + 1)


def search_page(
    call: RenderContext,
    rows: Sequence[str],
    *,
    noun: str,
    offset: int,
    truncated: bool,
    coverage: Coverage,
    total: int | None = None,
    extra: Callable[[int], Sequence[str]] | None = None,
    cuts: Sequence[Cut] = (),
    step: str | None = None,
    nothing: str | None = None,
    hint: str | None = None,
    wording: misses.Wording = _OWN_WORDING,
) -> Output:
    """One page of a walk's rows, with an honest account of what it leaves out.

    `extra(rows shown)` gives more notices. `step` is how to see more with a tool that takes no
    offset. `nothing` is another system's text for a walk that found no rows at all, and `hint`
    names a likely mistake behind that. `wording` says how the tool is told to see ignored paths.
    """
    about_rules = misses.rule_notices(coverage)
    if coverage.ignored and rows:
        about_rules.append(misses.ignored_notice(wording))
    is_whole = not (truncated or coverage.skipped or cuts)
    if rows and is_whole and not about_rules and not (extra and extra(len(rows))):
        text = "\n".join(rows)
        if size(text) <= call.budget:
            return Output(text, metadata={"count": len(rows)})

    if rows or offset or coverage.timed_out:
        nothing = None
    reasons = [hint] if hint else []
    if coverage.ignored:
        reasons.append(misses.ignored_notice(wording))

    def has_next_page(shown: int) -> bool:
        return not coverage.timed_out and (truncated or shown < len(rows))

    def notices_for(shown: int) -> list[str]:
        notices = []
        if coverage.timed_out:
            seconds = call.limits.search_seconds
            notices.append(f"incomplete: stopped at the {seconds:g} s deadline; narrow the search")
        elif has_next_page(shown):
            more = "more" if total is None else f"{total - offset - shown} more"
            notices.append(
                f"{shown} {noun} shown, {more} exist: {step or f'offset={offset + shown}'}"
            )
        elif nothing is not None:
            notices += reasons
        elif not rows:
            notices.append(_nothing_found(noun, offset, coverage, reasons))
        notices += about_rules
        if coverage.skipped:
            notices.append(f"incomplete: {coverage.skipped} not searched, {coverage.skip_reason}")
        notices += [notice for row, notice in cuts if row < shown]
        return [*notices, *extra(shown)] if extra else notices

    shown = fit_rows(rows, call.budget, notices_for)
    return Output(
        "\n".join(rows[:shown]) if nothing is None else nothing,
        notices_for(shown),
        {"count": shown},
        truncated=truncated or shown < len(rows) or bool(coverage.skipped or cuts),
        next_offset=offset + shown if has_next_page(shown) and not step else None,
    )


def changed_files_page(call: RenderContext, rows: Sequence[str], notices: Sequence[str]) -> Output:
    """As many of a patch's rows as fit, then `notices`, then a count of the files left out."""

    def notices_for(shown: int) -> list[str]:
        if shown < len(rows):
            return [*notices, f"{len(rows) - shown} more files were changed"]
        return list(notices)

    shown = fit_rows(rows, call.budget, notices_for)
    return Output("\n".join(rows[:shown]), notices_for(shown), truncated=shown < len(rows))


def _nothing_found(noun: str, offset: int, coverage: Coverage, reasons: Sequence[str]) -> str:
    """The notice for an empty page."""
    if offset:
        return f"no {noun} from offset={offset} on"
    return "; ".join(["no file matches the glob" if coverage.no_files else f"no {noun}", *reasons])
