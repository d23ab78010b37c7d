"""The grep tool."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from toolroll.config import Config, strings
from toolroll.output import Output, compact, definitions, matches, pages
from toolroll.requests import GrepRequest
from toolroll.results.search import GrepMode
from toolroll.tools.arguments import from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import OneOrMore, SearchArguments, explain_miss
from toolroll.workspace import search_paths

MAX_CONTEXT = 1000

_OTHER_MODES = {
    "files_with_matches": "files",
    "filenames": "files",
    "paths": "files",
    "count_matches": "count",
    "lines": "content",
    "matches": "content",
    "definition": "definitions",
    "symbols": "definitions",
}


def _mode(given: Any) -> Any:
    return _OTHER_MODES.get(given, given) if isinstance(given, str) else given


class GrepArguments(SearchArguments):
    spellings = {
        "pattern": ("regexp", "e", "search", "searchterm", "searchpattern", "substringpattern"),
        "path": ("paths", "files", "folder", "searchpath", "relativepath", "targetdirectory"),
        "glob": ("g", "globs", "globpattern", "includes", "includepattern", "includeglob"),
        "type": ("t", "types", "filetype", "filetypes", "language", "lang"),
        "ignore_case": ("insensitive",),
        "literal": ("f", "fixedstring", "fixed", "literaltext"),
        "multiline": ("u",),
        "before": ("b", "beforecontext", "contextbefore", "linesbefore", "contextlinesbefore"),
        "after": ("a", "aftercontext", "contextafter", "linesafter", "contextlinesafter"),
        "limit": ("maxmatches", "totalmaxmatches"),
        "include_ignored": ("noignore", "includeignoredfiles"),
    }

    pattern: str
    path: OneOrMore | None = Field(None, description="File, folder or glob")
    glob: OneOrMore | None = Field(None, description="Only these files, e.g. *.{ts,tsx} or !*.md")
    type: OneOrMore | None = Field(None, description="As rg -t, e.g. py")
    mode: Annotated[Literal[GrepMode, "definitions"], BeforeValidator(_mode)] = "content"
    ignore_case: bool = False
    literal: bool = Field(False, description="Plain text, not a regex")
    multiline: bool = Field(False, description="Let a match span lines")
    context: int = Field(0, ge=0, le=MAX_CONTEXT, description="Lines around each match")
    before: int | None = Field(None, ge=0, le=MAX_CONTEXT)
    after: int | None = Field(None, ge=0, le=MAX_CONTEXT)
    limit: int | None = from_limits("grep_matches")
    offset: int = Field(0, ge=0)
    include_hidden: bool = True
    include_ignored: bool = False


def describe(config: Config) -> str:
    form = "lines by file and definition" if config.compact else "path:line:text"
    return (
        "Search file contents by regex (ripgrep's syntax, plus look-around). "
        f"Gives {form} in path order, lines cut to {compact.line_chars(config)} characters. "
        "Skips gitignored and binary files. "
        "mode=definitions finds where a name, or Class.method, is defined."
    )


def run(call: Call, args: GrepArguments) -> Output:
    if args.mode == "definitions":
        return _find_definitions(call, args)
    request = _request(call, args, args.mode)
    grouped = bool(request.before or request.after)
    if args.mode != "content":
        found = call.operations.grep(request)
        rows = matches.file_rows(found, args.mode)
        cuts: list[pages.Cut] = []
    elif call.config.compact:
        annotated = call.operations.grep_annotated(request, compact.annotations(call, request))
        found = annotated.found
        rows, cuts = compact.match_rows(call, annotated, has_context=grouped)
    else:
        found = call.operations.grep(request)
        rows, cuts = matches.match_rows(call, found, matches.format_line, grouped=grouped)
    output = pages.search_page(
        call,
        rows,
        noun="matches" if args.mode == "content" or not rows else "files",
        offset=args.offset,
        truncated=found.truncated,
        coverage=found.coverage,
        cuts=cuts,
        hint=None if rows else explain_miss(found, args, can_decode=True),
    )
    output.data = found
    return output


def _request(call: Call, args: GrepArguments, mode: GrepMode) -> GrepRequest:
    """Asks for no more than the call could show."""
    before, after = args.before, args.after
    # Where a schema makes every argument required, a model sends 0 for those it does not need.
    if not before and not after:
        before = after = None
    return GrepRequest(
        pattern=args.pattern,
        paths=search_paths(args.path),
        globs=strings(args.glob or ()),
        types=strings(args.type or ()),
        mode=mode,
        ignore_case=args.ignore_case,
        literal=args.literal,
        multiline=args.multiline,
        before=args.context if before is None else before,
        after=args.context if after is None else after,
        limit=pages.row_limit(call, args.limit, call.limits.grep_matches),
        offset=args.offset,
        include_hidden=args.include_hidden,
        include_ignored=args.include_ignored,
        width=compact.line_chars(call.config),
        max_bytes=call.budget,
    )


def _find_definitions(call: Call, args: GrepArguments) -> Output:
    found = call.workspace.definitions(
        args.pattern,
        path=args.path,
        glob=args.glob,
        types=args.type,
        ignore_case=args.ignore_case,
        literal=args.literal,
        limit=pages.row_limit(call, args.limit, call.limits.grep_matches),
        offset=args.offset,
        include_hidden=args.include_hidden,
        include_ignored=args.include_ignored,
    )
    return definitions.search_page(
        call, found, args.pattern, literal=args.literal, offset=args.offset
    )


TOOL = Tool(
    name="grep",
    description=describe,
    arguments=GrepArguments,
    run=run,
    effect="read",
    operation="grep",
)
