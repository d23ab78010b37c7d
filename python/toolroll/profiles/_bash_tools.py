"""Running a command in another system's form."""

from collections.abc import Callable
from dataclasses import replace

from toolroll.config import Config
from toolroll.errors import ErrorCode
from toolroll.output import Output
from toolroll.output.command import signal_notices
from toolroll.shell.outcome import CommandOutcome
from toolroll.tools import running
from toolroll.tools.definition import A, Call, Tool


def tool(
    gives: str, arguments: type[A], run: Callable[[Call, A], Output], *, unit: str = "s"
) -> Tool[A]:
    """A bash tool. `gives` describes its result, and `unit` is that of its timeout."""

    def describe(config: Config) -> str:
        folder = "cd and exports carry over" if config.persistent_shell else "starting in the root"
        timeout = _time(config.limits.bash_seconds, unit)
        return (
            f"Run a command in bash, without stdin, {folder}. {gives} Default timeout: {timeout}."
            f"{running.sandbox_limits(config)}"
        )

    return Tool(
        name="bash",
        description=describe,
        arguments=arguments,
        run=run,
        effect="run",
        operation="bash",
        requires="shell",
    )


def execute(
    call: Call,
    command: str,
    timeout: float | None,
    *,
    unit: str = "s",
    cwd: str | None = None,
    split: bool = False,
) -> tuple[CommandOutcome, str]:
    """Runs `command`. Returns its outcome, and a timeout notice that is empty if it finished."""
    if timeout is not None and unit == "ms":
        timeout /= 1000
    seconds = running.seconds(call, timeout)
    outcome = running.run(call, command, timeout=seconds, cwd=cwd, split=split)
    if unit == "s":
        capped = running.timeout_notices(call, timeout)
        outcome = replace(outcome, notices=(*outcome.notices, *capped))
    if not outcome.timed_out:
        return outcome, ""
    at_most = seconds >= call.limits.bash_max_seconds
    step = "run less at a time" if at_most else "raise the timeout"
    return outcome, f"timed out after {_time(seconds, unit)}: {step}"


def exit_error(outcome: CommandOutcome, timeout_notice: str) -> tuple[ErrorCode | None, list[str]]:
    """The error and its notices, for a system in which a non-zero exit is one."""
    if timeout_notice:
        return "timeout", [timeout_notice]
    if outcome.exit_code:
        return "io_error", [*signal_notices(outcome), f"exited with code {outcome.exit_code}"]
    return None, []


def _time(seconds: float, unit: str) -> str:
    return f"{seconds * (1000 if unit == 'ms' else 1):.10g} {unit}"
