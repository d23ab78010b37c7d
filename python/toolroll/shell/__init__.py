"""The `Shell` protocol: what a backend that runs commands takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from toolroll.results.shell import BashResult, Job
from toolroll.shell.text import NOTHING, Captured, clean

Listener = Callable[[str], object]


@dataclass(frozen=True, kw_only=True)
class Command:
    """One command for bash.

    `cwd` is absolute and already confined; None is the root, or the carried folder. `env` is for
    this command alone. `persistent` takes the carried folder and exports, and leaves its own.
    `split` gives stdout and stderr a pipe each, at the price of their exact order. Output is kept
    whole up to `keep_bytes`.
    """

    text: str
    cwd: bytes | None
    env: Mapping[str, str | None]
    persistent: bool
    split: bool
    keep_bytes: int


@dataclass(frozen=True, slots=True)
class Saved:
    """A file of a command's raw output, or of its first `size` bytes if not `complete`."""

    path: str
    size: int
    complete: bool


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A look at a command, with its output still raw, for each renderer to cut in its own way.

    `save()` puts all output since the start in a file that read and grep may open, or gives None if
    it cannot. The other fields are as in `BashResult`.
    """

    output: Captured = NOTHING
    stdout: Captured = NOTHING
    stderr: Captured = NOTHING
    save: Callable[[], Saved | None] = lambda: None
    exit_code: int | None = None
    signal: str | None = None
    timed_out: bool = False
    job: Job | None = None
    notices: tuple[str, ...] = ()

    def result(self) -> BashResult:
        saved = self.save() if self.output.omitted else None
        merged = self.output.text()
        return BashResult(
            output=clean(merged),
            stdout=merged if self.stdout is self.output else self.stdout.text(),
            stderr=self.stderr.text(),
            exit_code=self.exit_code,
            signal=self.signal,
            timed_out=self.timed_out,
            truncated=self.output.omitted > 0,
            output_path=saved.path if saved else None,
            job=self.job.id if self.job else None,
            running=self.job is not None and self.job.running,
            notices=self.notices,
        )


class Shell(Protocol):
    """Runs commands. Any thread may call it; every wait heeds the running call's cancellation."""

    def run(self, command: Command, timeout: float | None, listener: Listener | None) -> Outcome:
        """Returns when the shell exits or is ended. What it left running becomes a job."""

    def start(self, command: Command) -> Outcome:
        """Starts a job."""

    def look(self, job: str, wait_seconds: float | None) -> Outcome:
        """A job's output since the last look, once it has ended or the wait has."""

    def kill(self, job: str) -> Outcome:
        """Ends a job, and then looks at it."""

    def jobs(self) -> tuple[Job, ...]:
        """The jobs that are running or ended lately, oldest first."""

    def restart(self) -> None:
        """Forgets the carried folder and exports. Jobs go on."""

    def close(self) -> None:
        """Ends every command and removes every saved file."""
