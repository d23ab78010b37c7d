"""run_terminal_command, and the jobs that it starts."""

from collections.abc import Mapping
from typing import Literal

from toolroll import config
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.helpers import workspaces
from toolroll.helpers._reply import Reply, Value, reply, seconds
from toolroll.output.excerpt import excerpt
from toolroll.requests import CommandRequest, JobRequest
from toolroll.results.shell import Job
from toolroll.shell.outcome import CommandOutcome
from toolroll.shell.streams import Captured, clean
from toolroll.workspace import operations_of

_STREAM_CHARS = 50_000
_KEEP_BYTES = 1024 * 1024


def run_terminal_command(
    command: str,
    process_type: Literal["SYNC", "BACKGROUND"] = "SYNC",
    cwd: StrPath = ".",
    timeout_seconds: float = 30,
    *,
    env: Mapping[str, str | None] | None = None,
) -> Reply:
    """`{command, stdout, stderr, exitCode}`; after a timeout, `errorMessage` and no `exitCode`.

    A command that goes on, as a `"BACKGROUND"` one does, has a `processId` for `job`.
    """

    def work() -> Value:
        if process_type not in ("SYNC", "BACKGROUND"):
            raise ToolError("invalid_input", "process_type must be SYNC or BACKGROUND.")
        background = process_type == "BACKGROUND"
        request = CommandRequest(
            command=command,
            timeout=None if background else seconds(timeout_seconds),
            cwd=config.absolute(cwd, None),
            background=background,
            env=env or {},
            keep_bytes=_KEEP_BYTES,
        )
        outcome = operations_of(workspaces.shell()).run(request)
        value = _value(outcome)
        if outcome.timed_out:
            value.pop("exitCode", None)
            value["errorMessage"] = (
                f"The command timed out after {timeout_seconds:g} seconds and was ended. "
                "Raise timeout_seconds, or use BACKGROUND."
            )
        return value

    return reply(work, command=command)


def job(
    action: Literal["output", "wait", "kill"], process_id: str, *, timeout_seconds: float = 30
) -> Reply:
    """Reports a background command's state, and its output since the last report.

    `output` does so at once, `wait` after up to `timeout_seconds`, and `kill` after ending it.
    """

    def work() -> Value:
        if action not in ("output", "wait", "kill"):
            raise ToolError("invalid_input", "action must be output, wait or kill.")
        job_id = None if process_id is None else str(process_id)
        request = JobRequest(action, job_id, seconds(timeout_seconds))
        outcome = operations_of(workspaces.shell()).job(request)
        return {"command": outcome.job.command if outcome.job else None, **_value(outcome)}

    return reply(work)


def _value(outcome: CommandOutcome) -> Value:
    value: Value = {"stdout": _text(outcome.stdout), "stderr": _text(outcome.stderr)}
    if outcome.exit_code is not None:
        value["exitCode"] = outcome.exit_code
    if outcome.job:
        value |= {"processId": outcome.job.id, "backgroundProcessStatus": _status(outcome.job)}
    if outcome.notices:
        value["message"] = "; ".join(outcome.notices)
    return value


def _status(job: Job) -> str:
    if job.running:
        return "running"
    return "error" if job.exit_code or job.killed else "completed"


def _text(stream: Captured) -> str:
    whole = clean(stream.text())
    if len(whole) <= _STREAM_CHARS:
        return whole
    return excerpt(stream, max_bytes=_STREAM_CHARS, max_lines=_STREAM_CHARS).text
