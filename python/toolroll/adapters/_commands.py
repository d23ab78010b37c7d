"""Commands for other systems' shell tools, which cannot ask for a background job."""

from toolroll.shell import Outcome
from toolroll.tools import commands
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.declaration import Call


class CommandArguments(Arguments):
    command: str
    timeout: float | None = from_limits("bash_seconds")


def run(
    call: Call, args: CommandArguments, *, split: bool = False, persistent: bool | None = None
) -> tuple[Outcome, list[str]]:
    """The outcome, and notices of all that its exit code does not say. A timeout's is the last."""
    seconds = commands.seconds(call, args.timeout)
    outcome = commands.run(call, args.command, timeout=seconds, split=split, persistent=persistent)
    notices = list(outcome.notices)
    if outcome.job:
        notices.append(f"job {outcome.job.id} has the processes that this left running")
    if outcome.timed_out:
        notices.append(f"killed after {seconds:g} s; end a long command with & to leave it running")
    elif outcome.signal:
        notices.append(f"ended by {outcome.signal}")
    return outcome, notices
