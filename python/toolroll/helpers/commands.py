"""run_terminal_command, and the jobs that it starts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from toolroll import config
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.helpers import workspaces
from toolroll.helpers.output import Output, Value, answer, seconds
from toolroll.results.shell import Job

if TYPE_CHECKING:
    from toolroll.shell import Outcome
    from toolroll.shell.text import Captured

_STREAM_CHARS = 50_000
_KEEP_BYTES = 1024 * 1024


def run_terminal_command(
    command: str,
    process_type: Literal["SYNC", "BACKGROUND"] = "SYNC",
    cwd: StrPath = ".",
    timeout_seconds: float = 30,
    *,
    env: Mapping[str, str | None] | None = None,
) -> Output:
    """`{command, stdout, stderr, exitCode}`; after a timeout, `errorMessage` and no `exitCode`.

    A command that goes on, as a `"BACKGROUND"` one does, has a `processId` for `job`.
    """

    def work() -> Value:
        if process_type not in ("SYNC", "BACKGROUND"):
            raise ToolError("invalid_input", "process_type must be SYNC or BACKGROUND.")
        background = process_type == "BACKGROUND"
        outcome = workspaces.shell()._run(
            command,
            timeout=None if background else seconds(timeout_seconds),
            cwd=config.absolute(cwd, None),
            background=background,
            env=env,
            keep_bytes=_KEEP_BYTES,
        )
        value = _value(outcome)
        if outcome.timed_out:
            value.pop("exitCode", None)
            value["errorMessage"] = (
                f"The command timed out after {timeout_seconds:g} seconds and was ended. "
                "Raise timeout_seconds, or use BACKGROUND."
            )
        return value

    return answer(work, command=command)


def job(
    action: Literal["output", "wait", "kill"], process_id: str, *, timeout_seconds: float = 30
) -> Output:
    """A background command's state and its output since the last look: at once, after waiting up
    to `timeout_seconds` for its end, or after killing it."""

    def work() -> Value:
        if action not in ("output", "wait", "kill"):
            raise ToolError("invalid_input", "action must be output, wait or kill.")
        outcome = workspaces.shell()._look(action, process_id, timeout=seconds(timeout_seconds))
        return {"command": outcome.job and outcome.job.command, **_value(outcome)}

    return answer(work)


def _value(outcome: "Outcome") -> Value:
    value: Value = {"stdout": _text(outcome.stdout), "stderr": _text(outcome.stderr)}
    if outcome.exit_code is not None:
        value["exitCode"] = outcome.exit_code
    if outcome.job:
        value |= {"processId": outcome.job.id, "backgroundProcessStatus": _status(outcome.job)}
    if outcome.notices:
        value["message"] = "; ".join(outcome.notices)
    return value


def _status(job: Job) -> str:
    return "running" if job.running else "error" if job.exit_code or job.killed else "completed"


def _text(stream: "Captured") -> str:
    from toolroll.shell import text

    whole = text.clean(stream.text())
    if len(whole) <= _STREAM_CHARS:
        return whole
    return text.excerpt(stream, max_bytes=_STREAM_CHARS, max_lines=_STREAM_CHARS).text
