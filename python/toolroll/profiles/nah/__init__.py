"""nah's eight built-in tools."""

from pydantic import Field

from toolroll.changes import planning
from toolroll.changes.plan import Draft
from toolroll.config import DEFAULT_SKIP_DIRS, Config
from toolroll.errors import ToolError
from toolroll.limits import Limits
from toolroll.profiles import UNLIMITED, editing, reading, shell
from toolroll.profiles.forms import counted, headed, profile_of, within
from toolroll.profiles.nah import searches
from toolroll.results.changes import ChangeResult
from toolroll.results.extras import Passage
from toolroll.tools import edit, recall, write
from toolroll.tools.arguments import Arguments
from toolroll.tools.changing import change_tool
from toolroll.tools.declaration import Call, Output, Tool

_BUILD_DIRS = (".next", "dist", "build", ".turbo", "coverage")
_READ_BYTES = 20_000
_SHORT_TEXT_CHARS = 3
_LARGE_CHANGE_LINES = 20
_STREAM_BYTES = 30_000
_FAILED_STREAM_LINES = 120
_FAILED_STREAM_BYTES = 10_000
_KILLED = 130
_MAX_PASSAGES = 20


class ReadArguments(reading.ReadArguments):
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
    return reading.lines(within(call, _READ_BYTES), args, lambda number, line: f"{number}|{line}")


def _edit(args: editing.EditArguments) -> planning.Recipe:
    exact = editing.recipe(args, exact=True)

    def fill(draft: Draft) -> None:
        exact(draft)
        count = draft.existing(args.path).replacements
        if count > 1 and len(args.old_string.strip()) <= _SHORT_TEXT_CHARS:
            message = f"replace_all is refused for text this short ({count} matches). Quote more."
            raise ToolError("ambiguous_match", message)

    return fill


def _edited(call: Call, args: editing.EditArguments, result: ChangeResult) -> Output:
    text = f"Replaced {counted(result.replacements, 'occurrence')} in {args.path}"
    return Output(text, _size_notice(result))


def _wrote(call: Call, args: write.WriteArguments, result: ChangeResult) -> Output:
    return Output(f"Wrote {len(args.content)} characters to {args.path}", _size_notice(result))


def _size_notice(result: ChangeResult) -> list[str]:
    file = result.files[0]
    large = file.action == "modified" and file.added + file.removed >= _LARGE_CHANGE_LINES
    return [f"large change: +{file.added} -{file.removed} lines"] * large


def _bash(call: Call, args: BashArguments) -> Output:
    outcome, late = shell.execute(call, args.command, args.timeout, split=True)

    def form(texts: list[str], notices: list[str]) -> Output:
        stdout, stderr = (text.removesuffix("\n") for text in texts)
        blocks = (
            late and f"Error: {late}",
            stdout,
            stderr and f"stderr:\n{stderr}",
            f"exit {_KILLED if late else outcome.exit_code}",
        )
        return Output("\n".join(filter(None, blocks)), notices, error="timeout" if late else None)

    lines = call.config.limits.bash_lines
    failed = (min(lines, _FAILED_STREAM_LINES), _FAILED_STREAM_BYTES)
    caps = failed if late or outcome.exit_code else (lines, _STREAM_BYTES)
    return shell.tails(call, outcome, [outcome.stdout, outcome.stderr], caps, form)


def _recall(call: Call, args: RecallArguments) -> Output:
    found = call.workspace.recall(args.query, limit=min(args.limit, _MAX_PASSAGES))
    return headed(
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
    """Its headings stand for nah's domains, and its place for the tier."""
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
        ),
        *searches.TOOLS,
        change_tool(
            name="edit",
            description=edit.DESCRIPTION,
            arguments=editing.EditArguments,
            recipe=_edit,
            render=_edited,
        ),
        editing.writer("write", _wrote),
        shell.tool("Gives the end of stdout and of stderr, then exit N.", BashArguments, _bash),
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
