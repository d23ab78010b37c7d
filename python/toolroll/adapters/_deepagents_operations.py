"""The operations behind deepagents' tools. Its middleware does the wording, so these give data.

The pipeline bounds only text, so each keeps its own data within the call's budget.
"""

from dataclasses import replace

from pydantic import Field, computed_field

from toolroll.adapters import _commands
from toolroll.adapters._requests import declare, declare_change
from toolroll.changes import planning
from toolroll.changes.plan import Draft
from toolroll.errors import ToolError
from toolroll.requests import Edit
from toolroll.results.changes import ChangeResult
from toolroll.tools import commands, paging
from toolroll.tools.arguments import Arguments
from toolroll.tools.declaration import Call, Output
from toolroll.tools.edit import Replacement
from toolroll.tools.grep import format_line


class _PathArguments(Arguments):
    path: str


def _fitting(call: Call, rows: list[str]) -> int:
    return paging.fit(rows, call.budget, lambda shown: ())


def _list(call: Call, args: _PathArguments) -> Output:
    """A listing has no way to say that it is cut, so it is whole or an error."""
    most = call.budget // 2
    found = call.workspace.list(args.path, limit=most, include_ignored=True, details=True)
    if found.truncated or _fitting(call, [e.path for e in found.entries]) < len(found.entries):
        message = f"{found.total} entries are too many to list. Use glob with a pattern."
        raise ToolError("too_large", message)
    return Output("", data=found)


class _ReadArguments(_PathArguments):
    offset: int
    limit: int


def _read(call: Call, args: _ReadArguments) -> Output:
    page = call.workspace.read(
        args.path, offset=args.offset, limit=args.limit, width=call.budget, max_bytes=call.budget
    )
    lines = list(page.lines[: _fitting(call, list(page.lines))])
    for index, line in enumerate(lines):
        cut = page.cut.get(page.offset + index)
        if cut or paging.size(line) > call.budget:
            notice = f" [line cut, {cut[1] if cut else len(line)} characters long]"
            room = max(call.budget - len(notice), 0)
            lines[index] = line.encode()[:room].decode(errors="ignore") + notice
    if len(lines) < len(page.lines):
        page = replace(page, next_offset=page.offset + len(lines), final_newline=True)
    return Output("", data=replace(page, lines=tuple(lines)))


class _SearchArguments(Arguments):
    pattern: str
    path: str | None = None
    glob: str | None = None
    limit: int | None = Field(None, gt=0)


def _glob(call: Call, args: _SearchArguments) -> Output:
    limit = paging.row_limit(call, None, call.config.limits.glob_paths)
    found = call.workspace.glob(args.pattern, path=args.path, limit=limit)
    paths = found.paths[: _fitting(call, list(found.paths))]
    more = found.truncated or len(paths) < len(found.paths)
    return Output("", data=replace(found, paths=paths, truncated=more))


def _grep(call: Call, args: _SearchArguments) -> Output:
    if "\n" in args.pattern:
        raise ToolError("invalid_input", "The pattern holds a newline. Search for one line of it.")
    found = call.workspace.grep(
        args.pattern,
        path=args.path,
        glob=args.glob,
        literal=True,
        limit=paging.row_limit(call, args.limit, call.budget),
        width=call.config.limits.grep_line_chars,
        max_bytes=call.budget,
    )
    matches = found.matches[: _fitting(call, list(map(format_line, found.matches)))]
    more = found.truncated or len(matches) < len(found.matches) or bool(found.coverage.skipped)
    return Output("", data=replace(found, matches=matches, truncated=more))


def _download(call: Call, args: _PathArguments) -> Output:
    core = call.workspace._core
    return Output(
        "", data=core.read_bytes(core.locate(args.path), call.config.limits.edit_file_bytes)
    )


def _execute(call: Call, args: _commands.CommandArguments) -> Output:
    return commands.render(call, *_commands.run(call, args))


class _EditArguments(Replacement, _PathArguments):
    pass


class _UploadArguments(_PathArguments):
    content: bytes


class _DeleteArguments(_PathArguments):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def patch(self) -> str:
        """For `approve`, which expects apply_patch to have this argument."""
        return f"*** Begin Patch\n*** Delete File: {self.path}\n*** End Patch"


def _delete(args: _DeleteArguments) -> planning.Recipe:
    def fill(draft: Draft) -> None:
        try:
            draft.remove(args.path)
        except ToolError as error:
            if error.code != "not_a_file":
                raise
            how = "Delete a folder's files one by one, or remove it with a command."
            raise ToolError("not_a_file", f"Only files can be deleted here. {how}") from None

    return fill


def _changed(call: Call, args: Arguments, result: ChangeResult) -> Output:
    return Output(f"{result.files[0].action} {result.files[0].path}")


LIST = declare("read", _PathArguments, _list)
READ = declare("read", _ReadArguments, _read)
GLOB = declare("read", _SearchArguments, _glob)
GREP = declare("read", _SearchArguments, _grep)
DOWNLOAD = declare("read", _PathArguments, _download)
EXECUTE = declare("run", _commands.CommandArguments, _execute)
# Exact, since the model would be shown neither a tolerant match's notice nor its diff.
EDIT = declare_change(
    _EditArguments,
    lambda args: planning.edit(
        args.path, [Edit(args.old_string, args.new_string, args.replace_all)], exact=True
    ),
    _changed,
)
UPLOAD = declare_change(
    _UploadArguments, lambda args: planning.write(args.path, args.content), _changed
)
DELETE = declare_change(_DeleteArguments, _delete, _changed)
