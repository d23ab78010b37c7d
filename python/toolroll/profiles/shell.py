"""Running a command in another system's form."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from toolroll.config import Config
from toolroll.errors import ErrorCode
from toolroll.shell import Outcome
from toolroll.shell.text import Captured, excerpt
from toolroll.tools import commands
from toolroll.tools.declaration import A, Call, Output, Tool
from toolroll.tools.paging import notice_bytes, size

# Makes a result from the text of each stream and the notices about them.
Form = Callable[[list[str], list[str]], Output]


def tool(
    gives: str, arguments: type[A], run: Callable[[Call, A], Output], *, unit: str = "s"
) -> Tool[A]:
    """A bash tool. `gives` describes its result, and `unit` is that of its timeout."""

    def describe(config: Config) -> str:
        folder = "cd and exports carry over" if config.persistent_shell else "starting in the root"
        timeout = _time(config.limits.bash_seconds, unit)
        return (
            f"Run a command in bash, without stdin, {folder}. {gives} Default timeout: {timeout}."
        )

    return Tool(
        name="bash",
        description=describe,
        arguments=arguments,
        run=run,
        effect="run",
        needs_shell=True,
    )


def execute(
    call: Call,
    command: str,
    timeout: float | None,
    *,
    unit: str = "s",
    cwd: str | None = None,
    split: bool = False,
) -> tuple[Outcome, str]:
    """Runs `command`. The text is empty unless it timed out, and then says what to do."""
    seconds = commands.seconds(call, timeout and (timeout / 1000 if unit == "ms" else timeout))
    outcome = commands.run(call, command, timeout=seconds, cwd=cwd, split=split)
    at_most = seconds >= call.config.limits.bash_max_seconds
    step = "run less at a time" if at_most else "raise the timeout"
    return outcome, f"timed out after {_time(seconds, unit)}: {step}" * outcome.timed_out


def verdict(outcome: Outcome, late: str) -> tuple[ErrorCode | None, list[str]]:
    """The error and its notices, for a system in which a non-zero exit is one."""
    if late:
        return "timeout", [late]
    signal = [f"ended by {outcome.signal}"] if outcome.signal else []
    if outcome.exit_code:
        return "io_error", [*signal, f"exited with code {outcome.exit_code}"]
    return None, []


def tails(
    call: Call, outcome: Outcome, streams: Sequence[Captured], caps: tuple[int, int], form: Form
) -> Output:
    """`form` of the end of each stream, within `caps` (lines and bytes) and the budget."""
    lines, room = caps
    while True:
        ends = [excerpt(each, max_bytes=room, max_lines=lines, tail_only=True) for each in streams]
        omitted = sum(end.omitted for end in ends)
        saved = outcome.save() if omitted else None
        # Under a tiny cap, how the command ended matters more than the path.
        cut = [f"first {commands.cut_notice(omitted, saved if room else None)}"] * bool(omitted)
        output = form([end.tail for end in ends], [*cut, *outcome.notices])
        taken = size(output.text) + notice_bytes(output.notices)
        if taken <= call.budget or room == 0:
            break
        room = max(size(end.tail) for end in ends) * call.budget // taken
    output.truncated = bool(omitted)
    output.data = replace(outcome.result(), output_path=saved.path if saved else None)
    facts = {"signal": outcome.signal, "output_path": output.data.output_path}
    output.metadata = {"exit_code": outcome.exit_code, **{k: v for k, v in facts.items() if v}}
    return output


def _time(seconds: float, unit: str) -> str:
    return f"{seconds * (1000 if unit == 'ms' else 1):.10g} {unit}"
