"""nah's list, glob and grep."""

from collections import Counter
from dataclasses import replace
from typing import Any

from pydantic import Field

from toolroll.concurrency import cancellation
from toolroll.errors import BadRegexError, ToolError
from toolroll.output import Output, matches, pages
from toolroll.output.budget import notice_bytes
from toolroll.output.pages import Cut
from toolroll.output.words import counted
from toolroll.profiles import _search_tools
from toolroll.profiles._common import Unadvertised, with_budget, with_header
from toolroll.results.search import Coverage, Entry, GrepResult, ListResult
from toolroll.tools import grep
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import OneOrMore, SearchArguments

_LIST_BYTES = 14_000
_MAX_RESULTS = 60
_MATCHES_PER_FILE = 30
_QUOTED_CHARS = 80
_SKIPS = "Skips node_modules, build output, gitignored paths and, by default, dotfiles."


class ListArguments(Arguments):
    path: str = "."
    depth: int = Field(2, ge=1, le=6, alias="maxDepth", description="1 to 6")
    include_hidden: bool = Field(False, alias="showHidden")


class GlobArguments(Arguments):
    pattern: str
    path: str | None = None
    include_hidden: bool = Field(False, alias="includeHidden")
    limit: int | None = from_limits("glob_paths", "At most the default")


class GrepArguments(SearchArguments):
    spellings = grep.GrepArguments.spellings

    pattern: str
    path: OneOrMore | None = Field(None, description="File, folder or glob")
    mode: _search_tools.OutputMode = Field("content", alias="outputMode")
    ignore_case: bool = Field(False, alias="ignoreCase")
    include_hidden: bool = Field(False, alias="includeHidden")
    limit: int | None = Field(
        None, gt=0, alias="maxResults", json_schema_extra={"x-limit": "grep_matches"}
    )
    multiline: Unadvertised[bool] = False


def _list(call: Call, args: ListArguments) -> Output:
    found = _tree(call, args)
    rows = pages.tree_rows(found.entries)
    return _search_tools.page(
        with_budget(call, _LIST_BYTES),
        found,
        rows,
        noun="entries",
        nothing=_search_tools.EMPTY,
        step="narrow with path or maxDepth",
    )


def _tree(call: Call, args: ListArguments) -> ListResult:
    """Lists a tree with folders first.

    It goes folder by folder, so that node_modules and what would not be shown are never opened.
    """

    def inside(path: str, depth: int) -> list[Entry]:
        """A folder's entries in reverse order, ready to be popped."""
        found = _search_tools.folder(call, path, hidden=args.include_hidden)
        if found.coverage.timed_out or found.coverage.skipped:
            gaps.append(found.coverage)
        kept = [replace(e, depth=depth) for e in found.entries if e.name != "node_modules"]
        return sorted(kept, key=_search_tools.folders_first, reverse=True)

    gaps: list[Coverage] = []
    entries: list[Entry] = []
    waiting = inside(args.path, 1)
    while waiting and len(entries) < call.limits.list_entries:
        entry = waiting.pop()
        entries.append(entry)
        if entry.kind == "dir" and entry.depth < args.depth:
            try:
                waiting += inside(entry.path, entry.depth + 1)
            except ToolError as error:
                cancellation.check()
                gaps.append(Coverage(skipped=1, skip_reason=error.message))
        if gaps and gaps[-1].timed_out:
            break
    reason = next((gap.skip_reason for gap in gaps if gap.skipped), None)
    timed_out = any(gap.timed_out for gap in gaps)
    coverage = Coverage(timed_out, False, sum(gap.skipped for gap in gaps), reason)
    return ListResult(tuple(entries), len(entries), bool(waiting) or timed_out, coverage)


def _glob(call: Call, args: GlobArguments) -> Output:
    most = call.limits.glob_paths
    found = call.workspace.glob(
        _search_tools.one_level(args.pattern),
        path=args.path,
        limit=min(args.limit or most, most),
        include_hidden=args.include_hidden,
    )
    quoted = _quoted(args.pattern)
    deeper = "" if "/" in args.pattern else " Start the pattern with **/ to search subfolders."
    nothing = f"No files match {quoted}.{deeper}"
    return with_header(
        call,
        len(found.paths),
        lambda shown: f"{counted(shown, 'match')} for {quoted}:",
        lambda call: _search_tools.page(
            call,
            found,
            found.paths,
            noun="files",
            nothing=nothing,
            step=_search_tools.NARROW,
            args=args,
        ),
    )


def _grep(call: Call, args: GrepArguments) -> Output:
    """Searches by regex or, as nah does, as plain text if the pattern is not a valid one."""
    try:
        return _search(call, args, literal=False)
    except BadRegexError:
        notice = "not a valid regex: searched as plain text"
    output = _search(with_budget(call, call.budget - notice_bytes([notice])), args, literal=True)
    output.notices = [*output.notices, notice]
    return output


def _search(call: Call, args: GrepArguments, *, literal: bool) -> Output:
    usual = call.limits.grep_matches
    limit = min(args.limit or usual, max(usual, _MAX_RESULTS))
    quoted = _quoted(args.pattern)
    cuts: list[Cut] = []
    if args.mode == "content":
        found, capped_files = _few_per_file(call, args, limit, literal)
        rows, cuts = matches.match_rows(call, found, _search_tools.spaced_line)
        cuts += capped_files
    else:
        found = _matches(call, args, limit, literal)
        rows = [
            f"{n}  {path}" if args.mode == "count" else path for path, n in found.counts.items()
        ]

    def header(shown: int) -> str:
        if args.mode == "count":
            total = sum([*found.counts.values()][:shown])
            return f"{counted(total, 'match')} in {counted(shown, 'file')}:"
        if args.mode == "content":
            return f"{counted(shown, 'match')} for {quoted}:"
        return f"{counted(shown, 'file')} match {quoted}:"

    def render(call: Call) -> Output:
        noun = "matches" if args.mode == "content" else "files"
        nothing, step = f"No matches for {quoted}.", _search_tools.NARROW
        return _search_tools.page(
            call, found, rows, noun=noun, nothing=nothing, step=step, cuts=cuts, args=args
        )

    return with_header(call, len(rows), header, render)


def _few_per_file(
    call: Call, args: GrepArguments, limit: int, literal: bool
) -> tuple[GrepResult, list[Cut]]:
    """Up to `limit` matches under the per-file cap, and a notice for each file that has more.

    Each file is asked for one match more than it may show, to learn whether it has more.
    """
    spare = limit // _MATCHES_PER_FILE
    found = _matches(call, args, limit + spare, literal, max_per_file=_MATCHES_PER_FILE + 1)
    lines, capped = matches.cap_per_file(found, _MATCHES_PER_FILE)
    kept = tuple(lines[:limit])
    cuts = [
        (row, f"{path} has over {_MATCHES_PER_FILE} matches: read it, or narrow pattern")
        for row, path in capped
        if row < limit
    ]
    counts = dict(Counter(line.path for line in kept))
    truncated = found.truncated or len(lines) > limit
    return replace(found, matches=kept, lines=kept, counts=counts, truncated=truncated), cuts


def _matches(
    call: Call, args: GrepArguments, limit: int, literal: bool, *, max_per_file: int | None = None
) -> GrepResult:
    """What the workspace's grep finds for `args`."""
    return call.workspace.grep(
        args.pattern,
        path=args.path,
        mode=_search_tools.grep_mode(args.mode),
        ignore_case=args.ignore_case,
        literal=literal,
        multiline=args.multiline,
        include_hidden=args.include_hidden,
        max_per_file=max_per_file,
        limit=limit,
        width=call.limits.grep_line_chars,
        max_bytes=call.budget,
    )


def _quoted(pattern: str) -> str:
    text = pattern[:_QUOTED_CHARS].replace("\n", "\\n")
    return f'"{text}…"' if len(pattern) > _QUOTED_CHARS else f'"{text}"'


TOOLS: list[Tool[Any]] = [
    Tool(
        name="list",
        description="List a folder as a tree; folders come first and end in /.",
        arguments=ListArguments,
        run=_list,
        effect="read",
        operation="list",
    ),
    Tool(
        name="glob",
        description=f"Find files by glob: * ** ? {{a,b}}. Only ** descends. {_SKIPS}",
        arguments=GlobArguments,
        run=_glob,
        effect="read",
        operation="glob",
    ),
    Tool(
        name="grep",
        description=(
            f"Search file contents by regex. Gives up to {_MAX_RESULTS} of path:line: text, "
            f"{_MATCHES_PER_FILE} to a file. {_SKIPS}"
        ),
        arguments=GrepArguments,
        run=_grep,
        effect="read",
        operation="grep",
    ),
]
