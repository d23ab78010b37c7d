"""What a command printed and how it ended, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass

from toolroll.results.shell import BashResult, Job
from toolroll.shell.streams import NOTHING, Captured, clean

# Takes a command's text as it comes.
Listener = Callable[[str], object]


@dataclass(frozen=True, slots=True)
class Saved:
    """A file of a command's raw output, or of its first `size` bytes if not `complete`."""

    path: str
    size: int
    complete: bool


@dataclass(frozen=True, kw_only=True)
class CommandOutcome:
    """A command's result, with its output still raw, for each renderer to cut in its own way.

    `saved` is the file of all output so far. It is made unasked only when `output` has a gap;
    `Operations.save_output` makes it otherwise. The other fields are as in `BashResult`.
    """

    output: Captured = NOTHING
    stdout: Captured = NOTHING
    stderr: Captured = NOTHING
    saved: Saved | None = None
    exit_code: int | None = None
    signal: str | None = None
    timed_out: bool = False
    job: Job | None = None
    notices: tuple[str, ...] = ()
    matched: bool | None = None

    def result(self) -> BashResult:
        """The public form, with its streams decoded."""
        merged = self.output.text()
        return BashResult(
            output=clean(merged),
            stdout=merged if self.stdout is self.output else self.stdout.text(),
            stderr=self.stderr.text(),
            exit_code=self.exit_code,
            signal=self.signal,
            timed_out=self.timed_out,
            truncated=self.output.omitted > 0,
            output_path=self.saved.path if self.saved else None,
            job=self.job.id if self.job else None,
            running=self.job is not None and self.job.running,
            notices=self.notices,
            matched=self.matched,
        )
