"""The nine tools of @clarvis/agent-tools."""

import json
import posixpath
from collections import Counter
from dataclasses import replace

from pydantic import Field

from toolroll.errors import ToolError
from toolroll.limits import Limits
from toolroll.output import Output, command, matches, pages
from toolroll.output.words import counted
from toolroll.profiles import UNLIMITED, _bash_tools, _edit_tools, _read_tools, _search_tools
from toolroll.profiles._common import Unadvertised, profile_of
from toolroll.requests import ApplyPatch, EditFile, WriteFile
from toolroll.results.changes import FileChange
from toolroll.text.patch import parsing
from toolroll.tools import apply_patch, edit, glob, grep, write
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import OneOrMore, SearchArguments

_STREAM_BYTES = 16_384
_NO_MATCHES = "(no matches)"


class ReadArguments(_read_tools.ReadArguments):
    offset: int = Field(1, description="First line; negative counts from the end")
    limit: int | None = from_limits("read_lines", "Lines")


class ListArguments(Arguments):
    path: str = "."


class GlobArguments(Arguments):
    pattern: str
    path: str | None = None
    respect_gitignore: bool = True


class GrepArguments(SearchArguments):
    spellings = grep.GrepArguments.spellings

    pattern: str
    path: OneOrMore | None = None
    glob: OneOrMore | None = Field(None, description="Only these files, e.g. *.ts")
    mode: _search_tools.OutputMode = Field("files_with_matches", alias="output_mode")
    ignore_case: bool = False
    context: int = Field(0, ge=0, le=grep.MAX_CONTEXT, description="Lines around each match")
    before: int | None = Field(None, ge=0, le=grep.MAX_CONTEXT, alias="before_context")
    after: int | None = Field(None, ge=0, le=grep.MAX_CONTEXT, alias="after_context")
    limit: int | None = Field(None, ge=0, alias="head_limit", description="0: all that fit")
    offset: int = Field(0, ge=0, description="Results to skip")
    multiline: bool = Field(False, description="Let a match, and the dot, span lines")
    literal: Unadvertised[bool] = False


class MultiEditArguments(Arguments):
    path: str
    edits: list[edit.Replacement]


class BashArguments(Arguments):
    command: str
    cwd: str | None = None
    timeout_ms: float | None = Field(None, gt=0)


def _read(call: Call, args: ReadArguments) -> Output:
    if args.offset == 0:
        raise ToolError("invalid_input", "offset counts from 1, or from the end if negative.")
    output = _read_tools.lines(call, args, lambda number, line: f"{number:6}\t{line}", capped=False)
    page = _read_tools.require_lines(output).data
    if page.image:
        raise ToolError("is_binary", f"{page.path} is an image. Only text can be read.")
    return output if page.lines else replace(output, text="(empty file)", notices=())


def _list(call: Call, args: ListArguments) -> Output:
    found = _search_tools.folder(call, args.path, details=True)
    rows = [
        f"{entry.name}/" if entry.kind == "dir" else f"{entry.name}\t{entry.size}"
        for entry in sorted(found.entries, key=_search_tools.folders_first)
    ]
    return _search_tools.listing(call, found, rows, step="use glob")


def _glob(call: Call, args: GlobArguments) -> Output:
    found = call.workspace.glob(
        args.pattern,
        path=args.path,
        limit=pages.row_limit(call, None, call.limits.glob_paths),
        sort="mtime",
        include_ignored=not args.respect_gitignore,
    )
    return _search_tools.page(
        call,
        found,
        found.paths,
        noun="files",
        nothing=_NO_MATCHES,
        step=_search_tools.NARROW,
        args=args,
        to_see_ignored="respect_gitignore=false adds them",
    )


def _grep(call: Call, args: GrepArguments) -> Output:
    limit = pages.row_limit(call, args.limit, call.limits.grep_matches)
    dot = "(?s)" if args.multiline and not args.literal else ""
    found = call.workspace.grep(
        dot + args.pattern,
        path=args.path,
        glob=args.glob,
        ignore_case=args.ignore_case,
        literal=args.literal,
        multiline=args.multiline,
        context=args.context,
        before=args.before,
        after=args.after,
        offset=args.offset,
        mode=_search_tools.grep_mode(args.mode),
        limit=limit,
        width=call.limits.grep_line_chars,
        max_bytes=call.budget,
    )
    if args.mode == "content":
        grouped = bool(args.context or args.before or args.after)
        rows, cuts = matches.match_rows(call, found, matches.format_line, grouped=grouped)
    else:
        rows, cuts = matches.file_rows(found, args.mode), []
    return _search_tools.page(
        call,
        found,
        rows,
        noun="matches" if args.mode == "content" else "files",
        nothing=_NO_MATCHES,
        step=None,
        offset=args.offset,
        cuts=cuts,
        args=args,
    )


def _write(call: Call, args: write.WriteArguments) -> Output:
    result = call.change(WriteFile(args.path, args.content))
    file = result.files[0]
    how = "created" if file.action == "added" else "overwritten"
    return Output(f"Wrote {file.size} bytes to {file.path} ({how}).", file.notices)


def _edit(call: Call, args: _edit_tools.EditArguments) -> Output:
    result = call.change(EditFile(args.path, args.as_edits()))
    text = f"Replaced {counted(result.replacements, 'occurrence')} in {result.files[0].path}."
    return Output(text, _edit_tools.change_notices(result))


def _multi_edit(call: Call, args: MultiEditArguments) -> Output:
    result = call.change(EditFile(args.path, [each.as_edit() for each in args.edits]))
    text = f"Applied {counted(len(args.edits), 'edit')} to {result.files[0].path}."
    return Output(text, _edit_tools.change_notices(result))


def _refuse_repeated_paths(patch: str) -> None:
    """Refuses a patch that names a file twice.

    A deleted path may come again, since that is how git writes a change of type.
    """
    steps = parsing.parse(patch)
    named = Counter(
        path
        for step in steps
        if step.kind not in ("delete", "copy")
        for path in {posixpath.normpath(end) for end in (step.path, step.target) if end}
    )
    if twice := [path for path, times in named.items() if times > 1]:
        message = f"Nothing was changed. The patch names {twice[0]} twice: join its hunks."
        raise ToolError("patch_failed", message, path=twice[0])


def _patch(call: Call, args: apply_patch.ApplyPatchArguments) -> Output:
    _refuse_repeated_paths(args.patch)
    result = call.change(ApplyPatch(args.patch, always_moves=True))
    rows = ["Applied patch:", *map(_patched_file, result.files)]
    return pages.changed_files_page(call, rows, _edit_tools.change_notices(result))


def _patched_file(file: FileChange) -> str:
    lines = f" (+{file.added} -{file.removed})"
    if file.moved_from:
        move = f"  R {file.moved_from} -> {file.path}"
        return move + lines if file.added or file.removed else move
    return f"  {file.action[0].upper()} {file.path}{lines}"


def _bash(call: Call, args: BashArguments) -> Output:
    outcome, timeout_notice = _bash_tools.execute(
        call, args.command, args.timeout_ms, unit="ms", cwd=args.cwd, split=True
    )

    def layout(texts: list[str], notices: list[str]) -> Output:
        """The result as one JSON object. Notices go inside it, so that the text stays JSON."""
        fields: dict[str, object] = {}
        if timeout_notice:
            fields.update(error="timeout", message=f"The command {timeout_notice}.")
        fields.update(
            exit_code=outcome.exit_code,
            stdout=texts[0],
            stderr=texts[1],
            signal=outcome.signal,
            timed_out=outcome.timed_out,
        )
        if notices:
            fields["notices"] = notices
        text = json.dumps(fields, ensure_ascii=False)
        return Output(text, error="timeout" if timeout_notice else None)

    streams = [outcome.stdout, outcome.stderr]
    return command.render_tails(
        call, outcome, streams, layout, max_lines=call.limits.bash_lines, max_bytes=_STREAM_BYTES
    )


PROFILE = profile_of(
    [
        Tool(
            name="read_file",
            description="Read a text file as numbered lines.",
            arguments=ReadArguments,
            run=_read,
            effect="read",
            operation="read",
        ),
        Tool(
            name="list_dir",
            description="List a folder: its folders as name/, then its files as name<TAB>bytes.",
            arguments=ListArguments,
            run=_list,
            effect="read",
            operation="list",
        ),
        Tool(
            name="glob",
            description=f"{glob.DESCRIPTION} Newest first.",
            arguments=GlobArguments,
            run=_glob,
            effect="read",
            operation="glob",
        ),
        Tool(
            name="grep",
            description="Search file contents by regex, in path order. Obeys .gitignore.",
            arguments=GrepArguments,
            run=_grep,
            effect="read",
            operation="grep",
        ),
        _edit_tools.write_tool("write_file", _write),
        Tool(
            name="edit_file",
            description=edit.DESCRIPTION.replace("read,", "read_file,"),
            arguments=_edit_tools.EditArguments,
            run=_edit,
            effect="write",
            operation="edit",
        ),
        Tool(
            name="multi_edit",
            description="Make several edit_file replacements in one file, in order, all or none.",
            arguments=MultiEditArguments,
            run=_multi_edit,
            effect="write",
        ),
        Tool(
            name="apply_patch",
            description=(
                "Apply a unified diff to all of its files, or to none. "
                "/dev/null creates or deletes; differing paths rename."
            ),
            arguments=apply_patch.ApplyPatchArguments,
            run=_patch,
            effect="write",
            operation="apply_patch",
        ),
        _bash_tools.tool(
            "Gives JSON: exit_code, stdout, stderr, signal, timed_out.",
            BashArguments,
            _bash,
            unit="ms",
        ),
    ],
    read_only=("read_file", "list_dir", "glob", "grep"),
    coding=("read_file", "write_file", "edit_file", "multi_edit", "bash"),
    options={
        "limits": Limits(
            max_output_bytes=131_072,
            glob_paths=UNLIMITED,
            grep_matches=UNLIMITED,
            grep_line_chars=2000,
            bash_max_seconds=600,
            bash_lines=UNLIMITED,
        )
    },
    codes={"unknown_tool": "not_found", "not_a_directory": "not_a_file"},
)
