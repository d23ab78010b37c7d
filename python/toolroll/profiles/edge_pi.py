"""edge-pi's seven tools."""

from dataclasses import replace

from pydantic import Field

from toolroll.config import Config
from toolroll.errors import ToolError
from toolroll.limits import DEFAULT_LIMITS, Limits
from toolroll.output import Output, command, matches, pages
from toolroll.output.diff_view import with_diff
from toolroll.profiles import UNLIMITED, _bash_tools, _edit_tools, _read_tools, _search_tools
from toolroll.profiles._common import Unadvertised, profile_of
from toolroll.requests import EditFile, WriteFile
from toolroll.tools import grep, write
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import OneOrMore, SearchArguments

_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class BashArguments(Arguments):
    command: str
    timeout: float | None = Field(None, gt=0, description="Seconds")


class EditArguments(_edit_tools.EditArguments):
    old_string: str = Field(alias="oldText")
    new_string: str = Field(alias="newText")
    replace_all: Unadvertised[bool] = False


class GrepArguments(SearchArguments):
    spellings = grep.GrepArguments.spellings

    pattern: str
    path: OneOrMore | None = None
    glob: OneOrMore | None = Field(None, description="Only these files, e.g. *.ts")
    ignore_case: bool = Field(False, alias="ignoreCase")
    literal: bool = Field(False, description="Plain text, not a regex")
    context: int = Field(0, ge=0, le=grep.MAX_CONTEXT, description="Lines around each match")
    limit: int | None = from_limits("grep_matches")
    multiline: Unadvertised[bool] = False


class LsArguments(Arguments):
    path: str = "."
    limit: int | None = from_limits("list_entries")


def _describe_read(config: Config) -> str:
    caps = f"{config.limits.read_lines} lines or {config.limits.max_output_bytes} bytes"
    return f"Read a text file, up to {caps} a call, or view an image."


def _read(call: Call, args: _read_tools.ReadArguments) -> Output:
    try:
        return _read_tools.require_lines(_read_tools.raw(call, args))
    except ToolError as error:
        if error.code != "is_binary" or not args.path.lower().endswith(_IMAGE_ENDINGS):
            raise
    return Output(f"{args.path}: image file", ["not shown: its content is not a valid image"])


def _bash(call: Call, args: BashArguments) -> Output:
    outcome, timeout_notice = _bash_tools.execute(call, args.command, args.timeout)
    error, ending = _bash_tools.exit_error(outcome, timeout_notice)

    def layout(texts: list[str], notices: list[str]) -> Output:
        text = texts[0] if texts[0] or notices else "(no output)"
        return Output(text, [*notices, *ending], error=error)

    return command.render_tails(
        call,
        outcome,
        [outcome.output],
        layout,
        max_lines=call.limits.bash_lines,
        max_bytes=call.budget,
    )


def _edit(call: Call, args: EditArguments) -> Output:
    result = call.change(EditFile(args.path, args.as_edits()))
    return with_diff(
        call,
        f"Successfully replaced text in {args.path}.",
        result,
        _edit_tools.change_notices(result),
    )


def _write(call: Call, args: write.WriteArguments) -> Output:
    result = call.change(WriteFile(args.path, args.content))
    return Output(f"Successfully wrote {result.files[0].size} bytes to {args.path}", result.notices)


def _grep(call: Call, args: GrepArguments) -> Output:
    limit = pages.row_limit(call, args.limit, call.limits.grep_matches)
    found = call.workspace.grep(
        args.pattern,
        path=args.path,
        glob=args.glob,
        ignore_case=args.ignore_case,
        literal=args.literal,
        multiline=args.multiline,
        context=args.context,
        limit=limit,
        width=call.limits.grep_line_chars,
        max_bytes=call.budget,
    )
    rows, cuts = matches.match_rows(
        call, found, _search_tools.spaced_line, grouped=args.context > 0
    )
    return _search_tools.page(
        call,
        found,
        [row.removeprefix("--\n") for row in rows],
        noun="matches",
        nothing="No matches found",
        step=_search_tools.next_step(found, rows, limit),
        cuts=cuts,
        args=args,
    )


def _ls(call: Call, args: LsArguments) -> Output:
    limit = args.limit or call.limits.list_entries
    found = _search_tools.folder(call, args.path)
    entries = tuple(sorted(found.entries, key=_search_tools.by_name)[:limit])
    found = replace(found, entries=entries, truncated=found.truncated or found.total > limit)
    rows = [*map(pages.entry_label, entries)]
    return _search_tools.listing(call, found, rows, step="raise limit or use find")


PROFILE = profile_of(
    [
        Tool(
            name="read",
            description=_describe_read,
            arguments=_read_tools.ReadArguments,
            run=_read,
            effect="read",
            operation="read",
        ),
        _bash_tools.tool(
            "Gives the end of stdout and stderr together; longer output is saved to a file.",
            BashArguments,
            _bash,
        ),
        Tool(
            name="edit",
            description="Replace oldText, which must occur once in the file. Gives a diff.",
            arguments=EditArguments,
            run=_edit,
            effect="write",
            operation="edit",
        ),
        _edit_tools.write_tool("write", _write),
        Tool(
            name="grep",
            description="Search file contents by regex. Gives path:line: text. Obeys .gitignore.",
            arguments=GrepArguments,
            run=_grep,
            effect="read",
            operation="grep",
        ),
        _search_tools.glob_tool("find", nothing="No files found matching pattern"),
        Tool(
            name="ls",
            description="List a folder alphabetically, with dotfiles; folders end in /.",
            arguments=LsArguments,
            run=_ls,
            effect="read",
            operation="list",
        ),
    ],
    read_only=("read", "grep", "find", "ls"),
    coding=("read", "bash", "edit", "write"),
    options={
        "limits": Limits(
            read_line_chars=UNLIMITED,
            glob_paths=1000,
            bash_seconds=DEFAULT_LIMITS.bash_max_seconds,
        )
    },
    error_text=lambda tool, error: error.message,
)
