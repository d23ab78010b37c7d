"""toolnexus's ten built-in tools."""

from dataclasses import replace

from pydantic import Field

from toolroll.errors import ToolError
from toolroll.limits import Limits
from toolroll.output import Output, command, matches, pages
from toolroll.output.words import counted
from toolroll.profiles import UNLIMITED, _bash_tools, _edit_tools, _read_tools, _search_tools
from toolroll.profiles._common import Unadvertised, profile_of
from toolroll.requests import ApplyPatch, EditFile, WriteFile
from toolroll.results.extras import Todo
from toolroll.tools import apply_patch, grep, question, todowrite, webfetch, write
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import OneOrMore, SearchArguments


class BashArguments(Arguments):
    command: str
    cwd: str | None = Field(None, alias="workdir")
    timeout_ms: float | None = Field(None, gt=0, alias="timeout", description="Milliseconds")
    description: str | None = Field(None, description="What the command is for")


class EditArguments(_edit_tools.EditArguments):
    old_string: str = Field(alias="oldString")
    new_string: str = Field(alias="newString")
    replace_all: bool = Field(False, alias="replaceAll")


class GrepArguments(SearchArguments):
    spellings = grep.GrepArguments.spellings

    pattern: str
    path: OneOrMore | None = None
    glob: OneOrMore | None = Field(
        None, alias="include", description="Only files that match this glob"
    )
    limit: int | None = from_limits("grep_matches")
    literal: Unadvertised[bool] = False
    multiline: Unadvertised[bool] = False


class WebfetchArguments(webfetch.WebfetchArguments):
    offset: Unadvertised[int] = Field(0, ge=0)


class PatchArguments(apply_patch.ApplyPatchArguments):
    patch: str = Field(alias="patchText")


class TodoItem(Arguments):
    id: str = Field(max_length=todowrite.MAX_CHARS, coerce_numbers_to_str=True)
    text: str = Field(min_length=1, max_length=todowrite.MAX_CHARS)
    completed: bool


class TodoArguments(Arguments):
    todos: list[TodoItem] = Field(max_length=todowrite.MAX_TODOS)


def _bash(call: Call, args: BashArguments) -> Output:
    outcome, timeout_notice = _bash_tools.execute(
        call, args.command, args.timeout_ms, unit="ms", cwd=args.cwd
    )
    error, notices = _bash_tools.exit_error(outcome, timeout_notice)
    output = command.render(call, outcome, [*outcome.notices, *notices])
    output.error, output.metadata["exitCode"] = error, outcome.exit_code
    return output


def _read(call: Call, args: _read_tools.ReadArguments) -> Output:
    """Reads raw text. If all `limit` lines came, only the metadata says that the file goes on."""
    output = _read_tools.raw(call, args)
    page = output.data
    if page.total_lines == 0:
        output.notices = ()
    elif page.next_offset and len(page.lines) == args.limit:
        output.notices = output.notices[:-1]
        output.text = output.text if output.notices else output.text[:-1]
    return output


def _write(call: Call, args: write.WriteArguments) -> Output:
    result = call.change(WriteFile(args.path, args.content))
    size = result.files[0].size
    return Output(f"Wrote {size} bytes to {args.path}", result.notices, metadata={"bytes": size})


def _edit(call: Call, args: EditArguments) -> Output:
    result = call.change(EditFile(args.path, args.as_edits(), exact=True))
    text = f"Edited {args.path} ({counted(result.replacements, 'replacement')})"
    return Output(text, result.notices, metadata={"replacements": result.replacements})


def _grep(call: Call, args: GrepArguments) -> Output:
    limit = pages.row_limit(call, args.limit, call.limits.grep_matches)
    found = call.workspace.grep(
        args.pattern,
        path=args.path,
        glob=args.glob,
        literal=args.literal,
        multiline=args.multiline,
        limit=limit,
        width=call.limits.grep_line_chars,
        max_bytes=call.budget,
    )
    rows, cuts = matches.match_rows(call, found, matches.format_line)
    step = _search_tools.next_step(found, rows, limit)
    return _search_tools.page(
        call, found, rows, noun="matches", nothing="", step=step, cuts=cuts, args=args
    )


def _patch(call: Call, args: PatchArguments) -> Output:
    result = call.change(ApplyPatch(args.patch))
    actions = [file.action.replace("modified", "updated") for file in result.files]
    counts = {action: actions.count(action) for action in ("added", "updated", "deleted")}
    text = f"Applied patch: {counted(len(actions), 'file operation')}"
    return Output(text, _edit_tools.change_notices(result), counts)


def _todowrite(call: Call, args: TodoArguments) -> Output:
    todos = [Todo(t.text, "completed" if t.completed else "pending", t.id) for t in args.todos]
    output = todowrite.store(call, todos)
    return output if todos else replace(output, text="(no todos)", notices=())


def _error_text(tool: str, error: ToolError) -> str:
    bare = error.code == "unknown_tool" or "status" in error.details
    return error.message if bare else f"{tool}: {error.message}"


PROFILE = profile_of(
    [
        _bash_tools.tool(
            "Gives stdout and stderr together; a non-zero exit is an error.",
            BashArguments,
            _bash,
            unit="ms",
        ),
        Tool(
            name="read",
            description="Read a text file, or the lines that offset and limit give.",
            arguments=_read_tools.ReadArguments,
            run=_read,
            effect="read",
            operation="read",
        ),
        _edit_tools.write_tool("write", _write),
        Tool(
            name="edit",
            description="Replace exact text in a file. It must occur once, unless replaceAll.",
            arguments=EditArguments,
            run=_edit,
            effect="write",
            operation="edit",
        ),
        Tool(
            name="grep",
            description="Search file contents by regex. Gives path:line:text. Obeys .gitignore.",
            arguments=GrepArguments,
            run=_grep,
            effect="read",
            operation="grep",
        ),
        _search_tools.glob_tool("glob", nothing=""),
        replace(webfetch.TOOL, arguments=WebfetchArguments),
        question.TOOL,
        Tool(
            name="apply_patch",
            description=apply_patch.DESCRIPTION,
            arguments=PatchArguments,
            run=_patch,
            effect="write",
            operation="apply_patch",
        ),
        Tool(
            name="todowrite",
            description=todowrite.DESCRIPTION,
            arguments=TodoArguments,
            run=_todowrite,
            effect="note",
        ),
    ],
    read_only=("read", "grep", "glob"),
    coding=("bash", "read", "write", "edit"),
    options={
        "limits": Limits(
            read_lines=UNLIMITED,
            read_line_chars=UNLIMITED,
            glob_paths=100,
            grep_line_chars=2000,
            bash_seconds=60,
            bash_lines=UNLIMITED,
        )
    },
    error_text=_error_text,
)
