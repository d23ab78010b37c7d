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
from toolroll.profiles import searching
from toolroll.profiles.forms import Unadvertised, headed, within
from toolroll.results.search import Coverage, Entry, GrepLine, GrepResult, ListResult
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool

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


class GrepArguments(Arguments):
    pattern: str
    path: str | None = Field(None, description="File, folder or glob")
    mode: searching.OutputMode = Field("content", alias="outputMode")
    ignore_case: bool = Field(False, alias="ignoreCase")
    include_hidden: bool = Field(False, alias="includeHidden")
    limit: int | None = Field(
        None, gt=0, alias="maxResults", json_schema_extra={"x-limit": "grep_matches"}
    )
    multiline: Unadvertised[bool] = False


def _list(call: Call, args: ListArguments) -> Output:
    found = _tree(call, args)
    rows = pages.tree_rows(found.entries)
    return searching.page(
        within(call, _LIST_BYTES),
        found,
        rows,
        noun="entries",
        nothing=searching.EMPTY,
        step="narrow with path or maxDepth",
    )


def _tree(call: Call, args: ListArguments) -> ListResult:
    """Folder by folder, so that node_modules and what would not be shown are never opened."""

    def inside(path: str, depth: int) -> list[Entry]:
        found = searching.folder(call, path, hidden=args.include_hidden)
        if found.coverage.timed_out or found.coverage.skipped:
            gaps.append(found.coverage)
        kept = [replace(e, depth=depth) for e in found.entries if e.name != "node_modules"]
        return sorted(kept, key=searching.folders_first, reverse=True)

    gaps: list[Coverage] = []
    entries: list[Entry] = []
    waiting = inside(args.path, 1)
    while waiting and len(entries) < call.limits.list_entries:
        entries.append(entry := waiting.pop())
        if entry.kind == "dir" and entry.depth < args.depth:
            try:
                waiting += inside(entry.path, entry.depth + 1)
            except ToolError as error:
                cancellation.check()
                gaps.append(Coverage(skipped=1, skip_reason=error.message))
        if gaps and gaps[-1].timed_out:
            break
    reason = next((gap.skip_reason for gap in gaps if gap.skipped), None)
    late = any(gap.timed_out for gap in gaps)
    coverage = Coverage(late, False, sum(gap.skipped for gap in gaps), reason)
    return ListResult(tuple(entries), len(entries), bool(waiting) or late, coverage)


def _glob(call: Call, args: GlobArguments) -> Output:
    most = call.limits.glob_paths
    found = call.workspace.glob(
        searching.one_level(args.pattern),
        path=args.path,
        limit=min(args.limit or most, most),
        include_hidden=args.include_hidden,
    )
    quoted = _quoted(args.pattern)
    deeper = "" if "/" in args.pattern else " Start the pattern with **/ to search subfolders."
    nothing = f"No files match {quoted}.{deeper}"
    return headed(
        call,
        len(found.paths),
        lambda shown: f"{counted(shown, 'match')} for {quoted}:",
        lambda call: searching.page(
            call, found, found.paths, noun="files", nothing=nothing, step=searching.NARROW
        ),
    )


def _grep(call: Call, args: GrepArguments) -> Output:
    try:
        return _search(call, args, literal=False)
    except BadRegexError:
        notice = "not a valid regex: searched as plain text"
    output = _search(within(call, call.budget - notice_bytes([notice])), args, literal=True)
    output.notices = [*output.notices, notice]
    return output


def _search(call: Call, args: GrepArguments, *, literal: bool) -> Output:
    usual = call.limits.grep_matches
    limit = min(args.limit or usual, max(usual, _MAX_RESULTS))
    quoted = _quoted(args.pattern)
    cuts: list[Cut] = []
    if args.mode == "content":
        found, crowded = _few_per_file(call, args, limit, literal)
        rows, cuts = matches.match_rows(call, found, searching.spaced)
        cuts += crowded
    else:
        found = searching.search(call, args, limit=limit, literal=literal)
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
        nothing, step = f"No matches for {quoted}.", searching.NARROW
        return searching.page(call, found, rows, noun=noun, nothing=nothing, step=step, cuts=cuts)

    return headed(call, len(rows), header, render)


def _few_per_file(
    call: Call, args: GrepArguments, limit: int, literal: bool
) -> tuple[GrepResult, list[Cut]]:
    """Asks each file for one match more than it may show, to learn whether it has more."""
    spare = limit // _MATCHES_PER_FILE
    found = searching.search(
        call, args, limit=limit + spare, max_per_file=_MATCHES_PER_FILE + 1, literal=literal
    )
    counts = Counter[str]()
    kept: list[GrepLine] = []
    crowded = []
    for line in found.matches:
        if counts[line.path] == _MATCHES_PER_FILE:
            notice = f"{line.path} has over {_MATCHES_PER_FILE} matches: read it, or narrow pattern"
            crowded.append((len(kept) - 1, notice))
        elif len(kept) == limit:
            found = replace(found, truncated=True)
        else:
            counts[line.path] += 1
            kept.append(line)
    return replace(found, matches=tuple(kept), lines=tuple(kept), counts=dict(counts)), crowded


def _quoted(pattern: str) -> str:
    text = pattern[:_QUOTED_CHARS].replace("\n", "\\n")
    return f'"{text}{"…" * (len(pattern) > _QUOTED_CHARS)}"'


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
