"""The tools behind deepagents' backend. Its middleware does the wording, so these give data.

The pipeline bounds only text, so each keeps its own data within the call's budget.
"""

from dataclasses import replace
from functools import partial

from pydantic import Field, computed_field

from toolroll.adapters import _vendor_shell
from toolroll.adapters._tool_calls import vendor_tool
from toolroll.errors import ToolError
from toolroll.output import Output, command, pages
from toolroll.output.budget import fit_rows, head, size
from toolroll.output.matches import format_line
from toolroll.requests import DeleteFile, EditFile, WriteFile
from toolroll.results.changes import ChangeResult
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call
from toolroll.tools.edit import Replacement


class _PathArguments(Arguments):
    path: str


def _list(call: Call, args: _PathArguments) -> Output:
    """Lists a folder whole or fails, since deepagents' listing cannot say that it is cut."""
    most = call.budget // 2
    found = call.workspace.list(args.path, limit=most, include_ignored=True, details=True)
    paths = [entry.path for entry in found.entries]
    if found.truncated or fit_rows(paths, call.budget) < len(paths):
        message = f"{found.total} entries are too many to list. Use glob with a pattern."
        raise ToolError("too_large", message)
    return Output("", data=found)


class _ReadArguments(_PathArguments):
    offset: int
    limit: int


def _read(call: Call, args: _ReadArguments) -> Output:
    read = partial(call.workspace.read, args.path, offset=args.offset, limit=args.limit)
    page = read(width=call.budget, max_bytes=call.budget, shrink_image=True)
    if page.image and page.shrunk_from and page.image.media_type != page.shrunk_from.media_type:
        # The middleware types an image by its file's name, so a copy of another type is of no use.
        page = read()
    lines = list(page.lines[: fit_rows(list(page.lines), call.budget)])
    for index, line in enumerate(lines):
        cut = page.cut.get(page.offset + index)
        if cut or size(line) > call.budget:
            notice = f" [line cut, {cut[1] if cut else len(line)} characters long]"
            lines[index] = head(line, call.budget - len(notice)) + notice
    if len(lines) < len(page.lines):
        page = replace(page, next_offset=page.offset + len(lines), final_newline=True)
    return Output("", data=replace(page, lines=tuple(lines)))


class _SearchArguments(Arguments):
    pattern: str
    path: str | None = None
    glob: str | None = None
    limit: int | None = Field(None, gt=0)


def _glob(call: Call, args: _SearchArguments) -> Output:
    limit = pages.row_limit(call, None, call.limits.glob_paths)
    found = call.workspace.glob(args.pattern, path=args.path, limit=limit)
    paths = found.paths[: fit_rows(list(found.paths), call.budget)]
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
        limit=pages.row_limit(call, args.limit, call.budget),
        width=call.limits.grep_line_chars,
        max_bytes=call.budget,
    )
    matches = found.matches[: fit_rows(list(map(format_line, found.matches)), call.budget)]
    more = found.truncated or len(matches) < len(found.matches) or bool(found.coverage.skipped)
    return Output("", data=replace(found, matches=matches, truncated=more))


def _download(call: Call, args: _PathArguments) -> Output:
    return Output("", data=call.operations.read_bytes(args.path, call.limits.edit_file_bytes))


def _execute(call: Call, args: _vendor_shell.CommandArguments) -> Output:
    return command.render(call, *_vendor_shell.run(call, args))


class _EditArguments(Replacement, _PathArguments):
    pass


class _UploadArguments(_PathArguments):
    content: bytes


class _DeleteArguments(_PathArguments):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def patch(self) -> str:
        """The deletion as a patch, since `approve` expects apply_patch to have one."""
        return f"*** Begin Patch\n*** Delete File: {self.path}\n*** End Patch"


def _edit(call: Call, args: _EditArguments) -> Output:
    # Exact, since the model would be shown neither a tolerant match's notice nor its diff.
    return _summary(call.change(EditFile(args.path, [args.as_edit()], exact=True)))


def _upload(call: Call, args: _UploadArguments) -> Output:
    return _summary(call.change(WriteFile(args.path, args.content)))


def _delete(call: Call, args: _DeleteArguments) -> Output:
    return _summary(call.change(DeleteFile(args.path)))


def _summary(result: ChangeResult) -> Output:
    return Output(f"{result.files[0].action} {result.files[0].path}")


LIST = vendor_tool("read", _PathArguments, _list)
READ = vendor_tool("read", _ReadArguments, _read)
GLOB = vendor_tool("read", _SearchArguments, _glob)
GREP = vendor_tool("read", _SearchArguments, _grep)
DOWNLOAD = vendor_tool("read", _PathArguments, _download)
EXECUTE = vendor_tool("run", _vendor_shell.CommandArguments, _execute)
EDIT = vendor_tool("write", _EditArguments, _edit)
UPLOAD = vendor_tool("write", _UploadArguments, _upload)
DELETE = vendor_tool("write", _DeleteArguments, _delete)
