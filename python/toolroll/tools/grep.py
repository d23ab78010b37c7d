"""The grep tool."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from toolroll.config import Config
from toolroll.output import Output, matches, pages
from toolroll.results.search import GrepMode, GrepResult
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool

MAX_CONTEXT = 1000


def _mode(given: Any) -> Any:
    return "files" if given == "files_with_matches" else given


def _glob(given: Any) -> Any:
    """Joins a list of globs into one `{a,b}` glob, unless one of them excludes."""
    wanted = isinstance(given, list) and all(isinstance(g, str) and g[:1] != "!" for g in given)
    return f"{{{','.join(given)}}}" if wanted else given


class GrepArguments(Arguments):
    pattern: str
    path: str | None = Field(None, description="File, folder or glob")
    glob: Annotated[str | None, BeforeValidator(_glob)] = Field(
        None, description="Only these files, e.g. *.{ts,tsx} or !*.md"
    )
    mode: Annotated[GrepMode, BeforeValidator(_mode)] = "content"
    ignore_case: bool = False
    literal: bool = Field(False, description="Plain text, not a regex")
    multiline: bool = Field(False, description="Let a match span lines")
    context: int = Field(0, ge=0, le=MAX_CONTEXT, description="Lines around each match")
    limit: int | None = from_limits("grep_matches")
    offset: int = Field(0, ge=0)
    include_hidden: bool = True
    include_ignored: bool = False


def describe(config: Config) -> str:
    return (
        "Search file contents by regex (ripgrep's syntax, plus look-around). Gives path:line:text "
        f"in path order, lines cut to {config.limits.grep_line_chars} characters. "
        "Skips gitignored and binary files."
    )


def run(call: Call, args: GrepArguments) -> Output:
    limits = call.limits
    found = call.workspace.grep(
        args.pattern,
        path=args.path,
        glob=args.glob,
        mode=args.mode,
        ignore_case=args.ignore_case,
        literal=args.literal,
        multiline=args.multiline,
        context=args.context,
        limit=pages.row_limit(call, args.limit, limits.grep_matches),
        offset=args.offset,
        include_hidden=args.include_hidden,
        include_ignored=args.include_ignored,
        width=limits.grep_line_chars,
        max_bytes=call.budget,
    )
    if args.mode == "content":
        rows, cuts = matches.match_rows(call, found, matches.format_line, grouped=args.context > 0)
    else:
        rows, cuts = matches.file_rows(found, args.mode), []
    output = pages.search_page(
        call,
        rows,
        noun="matches" if args.mode == "content" or not rows else "files",
        offset=args.offset,
        truncated=found.truncated,
        coverage=found.coverage,
        cuts=cuts,
        hint=None if rows else _hint(args, found),
    )
    output.data = found
    return output


def _hint(args: GrepArguments, found: GrepResult) -> str | None:
    """The likely mistake behind a search that found nothing, if one can be told."""
    if found.coverage.no_files:
        if hint := pages.glob_list_hint(args.glob):
            return hint
        return "it is relative to path" if args.path and "/" in (args.glob or "") else None
    if not args.literal and re.search(r"[\w)]\\\|[\w(]", args.pattern):
        return "for alternatives write |, not \\|"
    return None


TOOL = Tool(
    name="grep",
    description=describe,
    arguments=GrepArguments,
    run=run,
    effect="read",
    operation="grep",
)
