"""Anthropic's text editor and bash tools, as stand-ins for the toolkit's own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field

from toolroll.adapters import _commands
from toolroll.adapters._requests import (
    Operation,
    Request,
    declare,
    declare_change,
    offered,
    stand_in,
)
from toolroll.changes import planning
from toolroll.errors import ToolError
from toolroll.results.changes import ChangeResult
from toolroll.results.search import ReadResult
from toolroll.toolkit import Toolkit
from toolroll.tools import commands, edit, paging, read, write
from toolroll.tools.arguments import Arguments
from toolroll.tools.changing import with_diff
from toolroll.tools.declaration import Call, Output, Tool

_EDITOR = "str_replace_based_edit_tool"
_EDITOR_OPERATIONS: tuple[Operation, ...] = ("read", "edit", "write")
_TREE_DEPTH = 2
# What a notice grows by when it speaks of view_range.
_REWORDING_BYTES = 48


def definitions(kit: Toolkit) -> dict[str, dict[str, Any]]:
    """The native tools that the toolkit can serve, by the name of each tool they replace."""
    found: dict[str, dict[str, Any]] = {}
    names = [name for operation in _EDITOR_OPERATIONS if (name := offered(kit, operation))]
    if len(names) == len(_EDITOR_OPERATIONS) and _EDITOR not in kit.config.tools:
        found = {name: {"type": "text_editor_20250728", "name": _EDITOR} for name in names}
    if bash := offered(kit, "bash"):
        found[bash] = {"type": "bash_20250124", "name": "bash"}
    return found


def request(kit: Toolkit, name: str, args: Any) -> Request:
    """The call of a native tool, or else of an ordinary one."""
    if not any(name == definition["name"] for definition in definitions(kit).values()):
        return Request(name, args)
    given = dict(args) if isinstance(args, Mapping) else {}
    if name != _EDITOR:
        only_restart = given.get("restart") and not given.get("command")
        return stand_in(kit, "bash", _RESTART if only_restart else _BASH, args)
    match given.pop("command", None):
        case "view":
            view = partial(_view, may_list=offered(kit, "list") is not None)
            return stand_in(kit, "read", declare("read", _ViewArguments, view), given)
        case "create":
            return stand_in(kit, "write", write.TOOL, given)
        case "str_replace":
            return stand_in(kit, "edit", _REPLACE, given)
        case "insert":
            return stand_in(kit, "edit", _INSERT, given)
    message = "command must be view, create, str_replace or insert."
    return Request(name, refusal=ToolError("invalid_input", message))


class _ViewArguments(Arguments):
    path: str
    view_range: list[int] = Field([1, -1], min_length=2, max_length=2)


def _view(call: Call, args: _ViewArguments, *, may_list: bool) -> Output:
    first, last = max(args.view_range[0], 1), args.view_range[1]
    if args.view_range[0] < 0 or -1 != last < first:
        raise ToolError("invalid_input", "view_range is [first, last], from 1; last may be -1.")
    if call.workspace._core.locate(args.path).kind == "dir":
        if not may_list:
            raise ToolError("not_a_file", f"{args.path} is a folder. View a file in it.")
        return _tree(call, args.path)
    limit = None if last == -1 else last - first + 1
    call = replace(call, budget=max(call.budget - _REWORDING_BYTES, 1))
    output = read.run(call, read.ReadArguments(path=args.path, offset=first, limit=limit, column=1))
    if not output.data.image:
        output.notices = _notices(output.data)
    return output


def _tree(call: Call, path: str) -> Output:
    limit = paging.row_limit(call, None, call.config.limits.list_entries)
    found = call.workspace.list(path, depth=_TREE_DEPTH, limit=limit)
    rows = [f"{'  ' * (e.depth - 1)}{e.name}{'/' * (e.kind == 'dir')}" for e in found.entries]
    return paging.search_page(
        call,
        rows,
        noun="entries",
        offset=0,
        truncated=found.truncated,
        coverage=found.coverage,
        step="view a folder inside",
        nothing=Output("", ["only ignored entries" if found.coverage.ignored else "no entries"]),
    )


def _notices(page: ReadResult) -> list[str]:
    """In place of read's, which name arguments that the editor lacks."""
    said = [f"viewed {page.path}, the look-alike name on disk"] if page.respelled else []
    if page.total_lines == 0:
        said.append("empty file")
    elif not page.lines:
        said.append(f"past the end: the file has {page.total_lines} lines")
    if page.encoding not in (None, "utf-8"):
        said.append(f"encoding: {page.encoding}")
    if page.cut:
        first = min(page.cut)
        how = "" if len(page.lines) == 1 else f"; view_range=[{first}, {first}] shows more"
        said.append(f"long lines cut: {', '.join(map(str, sorted(page.cut)))}{how}")
    if page.next_offset:
        total = f" of {page.total_lines}" if page.total_lines else ""
        shown = f"lines {page.offset}-{page.next_offset - 1}{total}"
        said.append(f"{shown}: view_range=[{page.next_offset}, -1]")
    return said


class _ReplaceArguments(edit.EditArguments):
    old_string: str
    new_string: str = ""


class _InsertArguments(Arguments):
    _spellings = {"insert_text": ("new_str",)}

    path: str
    insert_line: int
    insert_text: str


def _inserted(call: Call, args: _InsertArguments, result: ChangeResult) -> Output:
    summary = f"Edited {result.files[0].path}: inserted after line {args.insert_line}"
    return with_diff(call, summary, result, [])


_REPLACE: Tool[Any] = replace(edit.TOOL, arguments=_ReplaceArguments)
_INSERT = declare_change(
    _InsertArguments,
    lambda args: planning.insert(args.path, args.insert_line, args.insert_text),
    _inserted,
)


class _RestartArguments(Arguments):
    command: str | None = None
    restart: bool


class _BashArguments(_commands.CommandArguments):
    restart: bool = False


def _restart(call: Call, args: _RestartArguments) -> Output:
    if not args.restart:
        raise ToolError("invalid_input", "command is required.")
    call.workspace._shell().restart()
    return Output("Restarted in the root, with no variables carried over.")


def _bash(call: Call, args: _BashArguments) -> Output:
    if args.restart:
        call.workspace._shell().restart()
    outcome, notices = _commands.run(call, args, persistent=True)
    if outcome.timed_out:
        raise commands.timeout_error(call, outcome, f"{notices[-1].capitalize()}.")
    if outcome.exit_code:
        notices.append(f"exit code {outcome.exit_code}")
    return commands.render(call, outcome, notices)


_RESTART = declare("note", _RestartArguments, _restart)
_BASH = declare("run", _BashArguments, _bash)
