"""Anthropic's text editor and bash tools, run under the names of the toolkit's own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field

from toolroll.adapters import _vendor_shell
from toolroll.adapters._tool_calls import (
    ToolCall,
    offered,
    vendor_call,
    vendor_tool,
)
from toolroll.errors import ToolError
from toolroll.output import Output, command, file_page, pages
from toolroll.output.diff_view import with_diff
from toolroll.requests import InsertLines
from toolroll.results.search import ReadResult
from toolroll.toolkit import Toolkit
from toolroll.tools import edit, read, write
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Operation, Tool

_EDITOR = "str_replace_based_edit_tool"
_EDITOR_OPERATIONS: tuple[Operation, ...] = ("read", "edit", "write")
_TREE_DEPTH = 2


def definitions(kit: Toolkit) -> dict[str, dict[str, Any]]:
    """The native tools that the toolkit can serve, by the name of each tool they replace."""
    found: dict[str, dict[str, Any]] = {}
    names = [name for operation in _EDITOR_OPERATIONS if (name := offered(kit, operation))]
    if len(names) == len(_EDITOR_OPERATIONS) and _EDITOR not in kit.config.tools:
        found = {name: {"type": "text_editor_20250728", "name": _EDITOR} for name in names}
    if bash := offered(kit, "bash"):
        found[bash] = {"type": "bash_20250124", "name": "bash"}
    return found


def tool_call(kit: Toolkit, name: str, args: Any) -> ToolCall:
    """The call of a native tool, or else of an ordinary one."""
    if not any(name == definition["name"] for definition in definitions(kit).values()):
        return ToolCall(name, args)
    given = dict(args) if isinstance(args, Mapping) else {}
    if name != _EDITOR:
        only_restart = given.get("restart") and not given.get("command")
        return vendor_call(kit, "bash", _RESTART if only_restart else _BASH, args)
    match given.pop("command", None):
        case "view":
            view = partial(_view, may_list=offered(kit, "list") is not None)
            return vendor_call(kit, "read", vendor_tool("read", _ViewArguments, view), given)
        case "create":
            return vendor_call(kit, "write", write.TOOL, given)
        case "str_replace":
            return vendor_call(kit, "edit", _REPLACE, given)
        case "insert":
            return vendor_call(kit, "edit", _INSERT, given)
    message = "command must be view, create, str_replace or insert."
    return ToolCall(name, refusal=ToolError("invalid_input", message))


class _ViewArguments(Arguments):
    path: str
    view_range: list[int] = Field([1, -1], min_length=2, max_length=2)


def _view(call: Call, args: _ViewArguments, *, may_list: bool) -> Output:
    first, last = max(args.view_range[0], 1), args.view_range[1]
    if args.view_range[0] < 0 or (last != -1 and last < first):
        raise ToolError("invalid_input", "view_range is [first, last], from 1; last may be -1.")
    if call.operations.locate(args.path).kind == "dir":
        if not may_list:
            raise ToolError("not_a_file", f"{args.path} is a folder. View a file in it.")
        return _tree(call, args.path)
    limit = None if last == -1 else last - first + 1
    page = read.read_page(call, args.path, first, limit)
    return file_page.render(call, page, wording=_ViewWording())


def _tree(call: Call, path: str) -> Output:
    limit = pages.row_limit(call, None, call.limits.list_entries)
    found = call.workspace.list(path, depth=_TREE_DEPTH, limit=limit)
    return pages.search_page(
        call,
        pages.tree_rows(found.entries),
        noun="entries",
        offset=0,
        truncated=found.truncated,
        coverage=replace(found.coverage, ignored=False),
        step="view a folder inside",
        nothing="",
        hint="only ignored entries" if found.coverage.ignored else "no entries",
    )


class _ViewWording(file_page.PageWording):
    """The notices about a page, with `view_range` in place of read's arguments."""

    verb = "viewed"
    past_the_end = "past the end"
    guessed = "that is a guess"

    def cut_lines(self, page: ReadResult) -> str:
        first = min(page.cut)
        how = "" if len(page.lines) == 1 else f"; view_range=[{first}, {first}] shows more"
        return f"long lines cut: {', '.join(map(str, sorted(page.cut)))}{how}"

    def next_page(self, page: ReadResult, offset: int) -> str:
        total = f" of {page.total_lines}" if page.total_lines else ""
        return f"lines {page.offset}-{offset - 1}{total}: view_range=[{offset}, -1]"


class _ReplaceArguments(edit.EditArguments):
    old_string: str
    new_string: str = ""


class _InsertArguments(Arguments):
    spellings = {"insert_text": ("new_str",)}

    path: str
    insert_line: int
    insert_text: str


def _insert(call: Call, args: _InsertArguments) -> Output:
    result = call.change(InsertLines(args.path, args.insert_line, args.insert_text))
    summary = f"Edited {result.files[0].path}: inserted after line {args.insert_line}"
    return with_diff(call, summary, result, result.notices)


_REPLACE: Tool[Any] = replace(edit.TOOL, arguments=_ReplaceArguments)
_INSERT = vendor_tool("write", _InsertArguments, _insert)


class _RestartArguments(Arguments):
    command: str | None = None
    restart: bool


class _BashArguments(_vendor_shell.CommandArguments):
    restart: bool = False


def _restart(call: Call, args: _RestartArguments) -> Output:
    if not args.restart:
        raise ToolError("invalid_input", "command is required.")
    call.operations.restart_shell()
    return Output("Restarted in the root, with no variables carried over.")


def _bash(call: Call, args: _BashArguments) -> Output:
    if args.restart:
        call.operations.restart_shell()
    outcome, notices = _vendor_shell.run(call, args, persistent=True)
    if outcome.timed_out:
        raise command.timeout_error(call, outcome, f"{notices[-1].capitalize()}.")
    if outcome.exit_code:
        notices.append(f"exit code {outcome.exit_code}")
    return command.render(call, outcome, notices)


_RESTART = vendor_tool("note", _RestartArguments, _restart)
_BASH = vendor_tool("run", _BashArguments, _bash)
