"""Typed results of bash and job."""

from dataclasses import dataclass

__all__ = ["BashResult", "Job", "Protection"]


@dataclass(frozen=True, slots=True)
class Protection:
    """One of a sandbox's protections: whether it is in force, and by what means or why not."""

    enforced: bool
    reason: str


@dataclass(frozen=True, slots=True)
class BashResult:
    """What a command printed and how it ended; for a job, what it printed since the last look.

    `stdout` and `stderr` are as written, decoded as UTF-8. `output` is both, without colour codes
    and redrawn lines; a quick burst of writes comes grouped by stream. For their exact order, start
    the command with `exec 2>&1;`. The bash tool does the like, so there `stdout` holds both. If
    `truncated`, a line marks the gap in each, and `output_path` names a file of the raw output.

    After a signal, `exit_code` is 128 plus its number and `signal` its name. `job` is set for a
    background start, and when the command left processes `running`. `notices` say what else the
    caller should know. `matched` says whether a job's output matched `until`, if that was given.
    """

    output: str
    stdout: str
    stderr: str
    exit_code: int | None
    signal: str | None = None
    timed_out: bool = False
    truncated: bool = False
    output_path: str | None = None
    job: str | None = None
    running: bool = False
    notices: tuple[str, ...] = ()
    matched: bool | None = None


@dataclass(frozen=True, slots=True)
class Job:
    """A job, which is `running` while any of its processes is. `killed` means that we ended it."""

    id: str
    command: str
    running: bool
    killed: bool
    exit_code: int | None
    signal: str | None
    seconds: float
