"""The recall tool."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from toolroll.output import Output, pages
from toolroll.output.budget import fit_rows
from toolroll.results.extras import Passage, RecallResult
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

PASSAGES = 6


class RecallArguments(Arguments):
    spellings = {"query": ("q", "text", "pattern"), "limit": ("top_k",)}

    query: str = Field(description="Plain words")
    limit: int = Field(PASSAGES, ge=1)


DESCRIPTION = "Search project memory: conventions, decisions and notes. Best passages first."


def run(call: Call, args: RecallArguments) -> Output:
    found = call.workspace.recall(args.query, limit=pages.row_limit(call, args.limit, PASSAGES))
    return render(call, found, _row)


def render(
    call: Call,
    found: RecallResult,
    row: Callable[[Passage], str],
    *,
    nothing: str | None = None,
    limit_can_rise: bool = True,
) -> Output:
    """As many passages as fit the budget, with `row(passage)` for each, or the text `nothing`."""
    rows = [*map(row, found.passages)]

    def notices_for(shown: int) -> list[str]:
        notices = [] if rows or nothing else ["no matches in project memory"]
        if shown < len(rows) or found.truncated:
            step = "raise limit" if limit_can_rise and shown == len(rows) else "narrow the query"
            notices.append(f"best {shown} shown, more match: {step}")
        if found.skipped:
            more = f" and {len(found.skipped) - 1} more" if found.skipped[1:] else ""
            notices.append(f"incomplete: not searched: {found.skipped[0]}{more}")
        return notices

    shown = fit_rows(rows, call.budget, notices_for)
    more = found.truncated or shown < len(rows)
    return Output(
        "\n".join(rows[:shown]) or nothing or "",
        notices_for(shown),
        {"count": shown},
        replace(found, passages=found.passages[:shown], truncated=more),
        truncated=more or bool(found.skipped),
    )


def place(passage: Passage) -> str:
    """`path:line`, or as much of it as the store gave."""
    return ":".join(str(part) for part in (passage.path, passage.line) if part)


def _row(passage: Passage) -> str:
    """A passage after its place. Further lines are indented, so each starts at the margin."""
    lead = f"{place(passage)}: " if passage.path else "- "
    heading = f"({passage.heading}) " if passage.heading else ""
    return lead + heading + passage.text.replace("\n", "\n  ")


TOOL = Tool(
    name="recall", description=DESCRIPTION, arguments=RecallArguments, run=run, effect="read"
)
