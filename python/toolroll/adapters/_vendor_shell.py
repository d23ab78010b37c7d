"""Commands for other systems' shell tools, which cannot ask for a background job."""

from toolroll.output import command
from toolroll.shell.outcome import CommandOutcome
from toolroll.tools import running
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call


class CommandArguments(Arguments):
    command: str
    timeout: float | None = from_limits("bash_seconds")


def run(
    call: Call, args: CommandArguments, *, split: bool = False, persistent: bool | None = None
) -> tuple[CommandOutcome, list[str]]:
    """The outcome, and notices of all that its exit code does not say. A timeout's is the last."""
    seconds = running.seconds(call, args.timeout)
    outcome = running.run(call, args.command, timeout=seconds, split=split, persistent=persistent)
    notices = command.ending_notices(outcome)
    if outcome.timed_out:
        notices.append(f"killed after {seconds:g} s; end a long command with & to leave it running")
    return outcome, notices
