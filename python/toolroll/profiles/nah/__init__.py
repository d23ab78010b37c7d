"""nah's eight built-in tools."""

from pydantic import Field

from toolroll.config import DEFAULT_SKIP_DIRS, Config
from toolroll.errors import ToolError
from toolroll.limits import Limits
from toolroll.output import Output, command
from toolroll.output.words import counted
from toolroll.profiles import UNLIMITED, _bash_tools, _edit_tools, _read_tools
from toolroll.profiles._common import profile_of, with_budget, with_header
from toolroll.profiles.nah import searches
from toolroll.requests import EditFile, WriteFile
from toolroll.results.changes import ChangeResult
from toolroll.results.extras import Passage
from toolroll.tools import edit, recall, write
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

_BUILD_DIRS = (".next", "dist", "build", ".turbo", "coverage")
_READ_BYTES = 20_000
_SHORT_TEXT_CHARS = 3
_LARGE_CHANGE_LINES = 20
_STREAM_BYTES = 30_000
_FAILED_STREAM_LINES = 120
_FAILED_STREAM_BYTES = 10_000
_KILLED = 130
_MAX_PASSAGES = 20


class ReadArguments(_read_tools.ReadArguments):
    offset: int = Field(1, ge=1, description="First line")


class BashArguments(Arguments):
    command: str
    timeout: float | None = Field(
        None, gt=0, alias="timeoutSeconds", json_schema_extra={"x-limit": "bash_seconds"}
    )


class RecallArguments(recall.RecallArguments):
    query: str = Field(min_length=2, description="Plain words")
    limit: int = Field(recall.PASSAGES, ge=1, description=f"1 to {_MAX_PASSAGES}")


def _describe_read(config: Config) -> str:
    return f"Read a text file as N|line, up to {config.limits.read_lines} lines a call."


def _read(call: Call, args: ReadArguments) -> Output:
    return _read_tools.lines(
        with_budget(call, _READ_BYTES), args, lambda number, line: f"{number}|{line}"
    )


def _edit(call: Call, args: _edit_tools.EditArguments) -> Output:
    request = EditFile(args.path, args.as_edits(), exact=True, short_chars=_SHORT_TEXT_CHARS)
    result = call.change(request)
    text = f"Replaced {counted(result.replacements, 'occurrence')} in {args.path}"
    return Output(text, [*_size_notice(result), *result.notices])


def _write(call: Call, args: write.WriteArguments) -> Output:
    result = call.change(WriteFile(args.path, args.content))
    text = f"Wrote {len(args.content)} characters to {args.path}"
    return Output(text, [*_size_notice(result), *result.notices])


def _size_notice(result: ChangeResult) -> list[str]:
    """A notice if the change to an existing file was large."""
    file = result.files[0]
    large = file.action == "modified" and file.added + file.removed >= _LARGE_CHANGE_LINES
    return [f"large change: +{file.added} -{file.removed} lines"] if large else []


def _bash(call: Call, args: BashArguments) -> Output:
    outcome, timeout_notice = _bash_tools.execute(call, args.command, args.timeout, split=True)

    def layout(texts: list[str], notices: list[str]) -> Output:
        stdout, stderr = (text.removesuffix("\n") for text in texts)
        blocks = (
            f"Error: {timeout_notice}" if timeout_notice else "",
            stdout,
            f"stderr:\n{stderr}" if stderr else "",
            f"exit {_KILLED if timeout_notice else outcome.exit_code}",
        )
        return Output(
            "\n".join(filter(None, blocks)), notices, error="timeout" if timeout_notice else None
        )

    max_lines, max_bytes = call.limits.bash_lines, _STREAM_BYTES
    if timeout_notice or outcome.exit_code:
        max_lines, max_bytes = min(max_lines, _FAILED_STREAM_LINES), _FAILED_STREAM_BYTES
    streams = [outcome.stdout, outcome.stderr]
    return command.render_tails(
        call, outcome, streams, layout, max_lines=max_lines, max_bytes=max_bytes
    )


def _recall(call: Call, args: RecallArguments) -> Output:
    found = call.workspace.recall(args.query, limit=min(args.limit, _MAX_PASSAGES))
    return with_header(
        call,
        len(found.passages),
        lambda shown: f"Remembered ({counted(shown, 'match')}):",
        lambda call: recall.render(
            call,
            found,
            _passage,
            nothing="Nothing remembered matches.",
            limit_can_rise=args.limit < _MAX_PASSAGES,
        ),
    )


def _passage(passage: Passage) -> str:
    """A passage as nah's row: headings in place of nah's domains, and the place for its tier."""
    place = recall.place(passage) or "memory"
    heading = f" ({passage.heading})" if passage.heading else ""
    text = passage.text.replace("\n", "\n  ")
    return f"- {text}{heading} [{place}, relevance {passage.score:.2f}]"


def _error_text(tool: str, error: ToolError) -> str:
    return f"{'DENIED' if error.code == 'denied' else 'Error'}: {error.message}"


PROFILE = profile_of(
    [
        Tool(
            name="read",
            description=_describe_read,
            arguments=ReadArguments,
            run=_read,
            effect="read",
            operation="read",
        ),
        *searches.TOOLS,
        Tool(
            name="edit",
            description=edit.DESCRIPTION,
            arguments=_edit_tools.EditArguments,
            run=_edit,
            effect="write",
            operation="edit",
        ),
        _edit_tools.write_tool("write", _write),
        _bash_tools.tool(
            "Gives the end of stdout and of stderr, then exit N.", BashArguments, _bash
        ),
        Tool(
            name="recall",
            description=recall.DESCRIPTION,
            arguments=RecallArguments,
            run=_recall,
            effect="read",
        ),
    ],
    read_only=("read", "list", "glob", "grep"),
    coding=("read", "list", "glob", "grep", "edit", "write", "bash"),
    options={
        "limits": Limits(
            read_lines=250,
            read_line_chars=UNLIMITED,
            list_entries=350,
            glob_paths=100,
            grep_matches=50,
            grep_line_chars=200,
            bash_max_seconds=1800,
            bash_lines=400,
        ),
        "skip_dirs": (*DEFAULT_SKIP_DIRS, *_BUILD_DIRS),
        "env": {"CI": "true"},
    },
    require_read_before_write=True,
    error_text=_error_text,
)
