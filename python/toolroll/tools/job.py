"""The job tool."""

from typing import Literal

from pydantic import Field

from toolroll.output import Output, command
from toolroll.output.budget import fit_rows
from toolroll.requests import JobRequest
from toolroll.results.shell import Job
from toolroll.tools import running
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool

_COMMAND_CHARS = 80


class JobArguments(Arguments):
    spellings = {"id": ("job", "job_id")}

    action: Literal["output", "wait", "kill", "list"]
    id: str | None = Field(None, coerce_numbers_to_str=True)
    timeout: float | None = from_limits("bash_seconds", "Seconds to wait; the job goes on after")


DESCRIPTION = (
    "Follow a background job from bash. output: what it printed since the last look. "
    "wait and kill give that once it has ended. list needs no id."
)


def run(call: Call, args: JobArguments) -> Output:
    if args.action == "list":
        return _listing(call, call.workspace.job("list"))
    seconds = running.seconds(call, args.timeout)
    outcome = call.operations.job(JobRequest(args.action, args.id, seconds))
    state = [f"job {job.id} {_state(job)}"] if (job := outcome.job) else []
    capped = running.timeout_notices(call, args.timeout) if args.action == "wait" else []
    return command.render(call, outcome, [*outcome.notices, *capped, *state])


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


# It needs no approval, since it only reads or ends what was approved when bash started it.
TOOL = Tool(
    name="job",
    description=DESCRIPTION,
    arguments=JobArguments,
    run=run,
    effect="run",
    needs_approval=False,
    requires="shell",
)
