"""The list tool."""

from pydantic import Field

from toolroll.output import Output, pages
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool


class ListArguments(Arguments):
    path: str = "."
    depth: int = Field(1, ge=1)
    limit: int | None = from_limits("list_entries")
    offset: int = Field(0, ge=0)
    include_ignored: bool = False


DESCRIPTION = "List a folder as a sorted tree; folders end in /. Skips gitignored paths."


def run(call: Call, args: ListArguments) -> Output:
    found = call.workspace.list(
        args.path,
        depth=args.depth,
        limit=pages.row_limit(call, args.limit, call.limits.list_entries),
        offset=args.offset,
        include_ignored=args.include_ignored,
    )
    entries = found.entries
    rows = pages.tree_rows(entries)
    where = []
    if entries and entries[0].depth > 1:
        where.append(f"starts inside {entries[0].path.rpartition('/')[0]}/")
    output = pages.search_page(
        call,
        rows,
        noun="entries",
        offset=args.offset,
        truncated=found.truncated,
        coverage=found.coverage,
        total=found.total,
        extra=lambda shown: where,
    )
    output.data = found
    return output


TOOL = Tool(
    name="list",
    description=DESCRIPTION,
    arguments=ListArguments,
    run=run,
    effect="read",
    operation="list",
)
