"""The bash tool."""

from typing import Any

from pydantic import Field, field_validator

from toolroll.config import Config
from toolroll.output import Output, command
from toolroll.tools import running
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool


class BashArguments(Arguments):
    spellings = {"interactive": ("tty", "pty")}

    command: str
    timeout: float | None = from_limits("bash_seconds", "Seconds")
    cwd: str | None = None
    background: bool = Field(False, description="Return a job id at once; no timeout")
    interactive: bool = Field(False, description="Background, with a terminal for job input")

    @field_validator("command", mode="before")
    @classmethod
    def _script_of_argv(cls, value: Any) -> Any:
        """The script in `["bash", "-lc", script]`, which is how Codex's shell tool takes one."""
        match value:
            case ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", script]:
                return script
        return value


def describe(config: Config) -> str:
    carrying = (
        "The working folder and exported variables carry over to the next call."
        if config.persistent_shell
        else "Each call starts in the root: cd and variables do not carry over."
    )
    return (
        f"Run a command in bash, without stdin or a terminal. {carrying} "
        f"Output past {config.limits.bash_lines} lines or {config.limits.max_output_bytes} bytes "
        f"is cut in the middle and saved to a file.{running.sandbox_limits(config)}"
    )


def run(call: Call, args: BashArguments) -> Output:
    seconds = running.seconds(call, args.timeout)
    background = args.background or args.interactive
    outcome = running.run(
        call,
        args.command,
        timeout=seconds,
        cwd=args.cwd,
        background=background,
        interactive=args.interactive,
    )
    if outcome.timed_out:
        at_most = seconds >= call.limits.bash_max_seconds
        advice = "Use background=true." if at_most else "Raise timeout or use background=true."
        raise command.timeout_error(call, outcome, f"Killed after {seconds:g} s. {advice}")
    notices = command.ending_notices(outcome, background=background)
    if not background:
        notices += running.timeout_notices(call, args.timeout)
    if outcome.exit_code:
        notices.append(f"exit code {outcome.exit_code}")
    return command.render(call, outcome, notices)


TOOL = Tool(
    name="bash",
    description=describe,
    arguments=BashArguments,
    run=run,
    effect="run",
    operation="bash",
    requires="shell",
)
