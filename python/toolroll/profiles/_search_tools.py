"""Listings and searches in another system's layout, with advice that its arguments can follow."""

import posixpath
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator

from toolroll.output import Output, matches, misses, pages
from toolroll.results.search import Entry, GlobResult, GrepLine, GrepMode, GrepResult, ListResult
from toolroll.tools import glob
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import explain_miss

SearchResult = GlobResult | GrepResult | ListResult

NARROW = "narrow the search"
EMPTY = "(empty directory)"

OutputMode = Annotated[
    Literal["files_with_matches", "content", "count"],
    BeforeValidator(lambda given: "files_with_matches" if given == "files" else given),
]


class FindArguments(Arguments):
    spellings = glob.GlobArguments.spellings

    pattern: str
    path: str | None = None
    limit: int | None = from_limits("glob_paths")


def page(
    call: Call,
    found: SearchResult,
    rows: Sequence[str],
    *,
    noun: str,
    nothing: str,
    step: str | None,
    offset: int = 0,
    total: int | None = None,
    cuts: Sequence[pages.Cut] = (),
    args: Arguments | None = None,
    to_see_ignored: str = "name one as path",
) -> Output:
    """As many of `rows` as fit, or the text `nothing`. `pages.search_page` explains the rest.

    `args` are those of a glob or a grep, by which an empty result is explained.
    """
    hint = None
    if args is not None and not rows and not isinstance(found, ListResult):
        hint = explain_miss(found, args)
    output = pages.search_page(
        call,
        rows,
        noun=noun,
        offset=offset,
        truncated=found.truncated,
        coverage=found.coverage,
        total=total,
        cuts=cuts,
        step=step,
        nothing=nothing,
        hint=hint,
        wording=misses.Wording(ignored=to_see_ignored),
    )
    output.data = found
    return output


def next_step(found: SearchResult, rows: Sequence[str], limit: int) -> str:
    """Advice on how to see more. Raising `limit` helps only if that is what ended the page."""
    return f"raise limit or {NARROW}" if found.truncated and len(rows) == limit else NARROW


def grep_mode(mode: OutputMode) -> GrepMode:
    """toolroll's name for another system's output mode."""
    return "files" if mode == "files_with_matches" else mode


def spaced_line(line: GrepLine) -> str:
    """`path:N: text`, or `path-N- text` for context."""
    mark = ":" if line.is_match else "-"
    return f"{line.path}{mark}{line.line}{mark} {matches.marked_text(line)}"


def one_level(pattern: str) -> str:
    """`pattern` for a system in which only `**` descends. Our bare names match at any depth."""
    sign, name = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    return f"{sign}./{name}" if name and "/" not in name else pattern


def glob_tool(name: str, *, nothing: str) -> Tool[FindArguments]:
    """A glob tool whose results are relative to its `path`."""

    def run(call: Call, args: FindArguments) -> Output:
        limit = pages.row_limit(call, args.limit, call.limits.glob_paths)
        found = call.workspace.glob(args.pattern, path=args.path, limit=limit)
        base = call.operations.locate(args.path or ".").path
        rows = [_relative(path, base, call.config.root) for path in found.paths]
        step = next_step(found, rows, limit)
        return page(call, found, rows, noun="files", nothing=nothing, step=step, args=args)

    description = f"{glob.DESCRIPTION} Results are relative to path."
    return Tool(
        name=name,
        description=description,
        arguments=FindArguments,
        run=run,
        effect="read",
        operation="glob",
    )


def folder(call: Call, path: str, *, hidden: bool = True, details: bool = False) -> ListResult:
    """Lists one level of a folder, whatever the ignore rules say."""
    return call.workspace.list(path, include_hidden=hidden, include_ignored=True, details=details)


def listing(call: Call, found: ListResult, rows: Sequence[str], *, step: str) -> Output:
    """A page of one folder's entries, which says how many it leaves out."""
    return page(call, found, rows, noun="entries", nothing=EMPTY, step=step, total=found.total)


def by_name(entry: Entry) -> tuple[str, str]:
    """A sort key: alphabetical, ignoring case."""
    return entry.name.casefold(), entry.name


def folders_first(entry: Entry) -> tuple[bool, tuple[str, str]]:
    """A sort key: folders before files, each alphabetical."""
    return entry.kind != "dir", by_name(entry)


def _relative(path: str, base: str, root: str) -> str:
    """The root-relative `path` as seen from the folder `base`."""
    if path.startswith(f"{base}/"):
        return path[len(base) + 1 :]
    if base == ".":
        return path
    return posixpath.relpath(posixpath.join(root, path), posixpath.join(root, base))
