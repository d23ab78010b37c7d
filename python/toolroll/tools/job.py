"""The job tool."""

from typing import Literal

from pydantic import Field

from toolroll.output import Output, command
from toolroll.output.budget import fit_rows
from toolroll.requests import JobRequest
from toolroll.results import ApprovalRequest
from toolroll.results.shell import Job
from toolroll.tools import running
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool

_COMMAND_CHARS = 80


class JobArguments(Arguments):
    spellings = {
        "id": ("job", "job_id"),
        "text": ("input", "chars", "keys", "stdin", "data"),
        "until": ("pattern", "regex", "wait_for", "expect"),
    }

    action: Literal["output", "wait", "kill", "list", "input"]
    id: str | None = Field(None, coerce_numbers_to_str=True)
    timeout: float | None = from_limits("bash_seconds", "Seconds to wait; the job goes on after")
    text: str | None = Field(
        None,
        description="Keys; \\n is Enter, U+0003 Ctrl-C, U+0004 Ctrl-D",
        coerce_numbers_to_str=True,
    )
    until: str | None = Field(
        None,
        description="Regex; wait or input returns once output matches",
        coerce_numbers_to_str=True,
    )


DESCRIPTION = (
    "Follow a background job from bash. output: what it printed since the last look. "
    "wait and kill give that once it has ended. list needs no id. "
    "input types text into an interactive job and gives its answer."
)


def run(call: Call, args: JobArguments) -> Output:
    if args.action == "list":
        return _listing(call, call.workspace.job("list"))
    seconds = running.seconds(call, args.timeout)
    outcome = call.operations.job(JobRequest(args.action, args.id, seconds, args.text, args.until))
    state = [f"job {job.id} {_state(job)}"] if (job := outcome.job) else []
    waits = args.action in ("wait", "input")
    capped = running.timeout_notices(call, args.timeout) if waits else []
    output = command.render(call, outcome, [*outcome.notices, *capped, *state])
    if outcome.matched is not None:
        output.metadata["matched"] = outcome.matched
    return output


def _approval(args: JobArguments) -> ApprovalRequest | None:
    """Input can run anything, so it is put to the host as a command.

    The other actions only read or end what was approved when bash started it.
    """
    if args.action != "input" or not args.text or args.id is None:
        return None
    return ApprovalRequest("bash", {"command": args.text, "job": f"j{args.id.removeprefix('j')}"})


def _listing(call: Call, jobs: tuple[Job, ...]) -> Output:
    """A row for each job. Running ones come first, so that a cut takes those that have ended."""
    rows = [_row(job) for job in sorted(jobs, key=lambda job: not job.running)]

    def notices(shown: int) -> list[str]:
        if not rows:
            return ["no jobs"]
        return [f"{len(rows) - shown} more jobs"] if shown < len(rows) else []

    shown = fit_rows(rows, call.budget, notices)
    text = "\n".join(rows[:shown])
    return Output(text, notices(shown), {"count": shown}, jobs, truncated=shown < len(rows))


def _state(job: Job) -> str:
    if job.running:
        return "running"
    if job.killed:
        return "killed"
    if job.signal:
        return f"ended by {job.signal}"
    return "ended" if job.exit_code is None else f"ended, exit code {job.exit_code}"


def _row(job: Job) -> str:
    command = " ".join(job.command.split())
    if len(command) > _COMMAND_CHARS:
        command = f"{command[:_COMMAND_CHARS]}..."
    return f"{job.id} ({_state(job)}, {job.seconds:.0f} s) {command}"


TOOL = Tool(
    name="job",
    description=DESCRIPTION,
    arguments=JobArguments,
    run=run,
    effect="run",
    approval=_approval,
    requires="shell",
)
