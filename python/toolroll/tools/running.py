"""Running a command for a tool call: its time limit, and streaming to the host."""

import logging
from collections.abc import Mapping

from toolroll.concurrency import cancellation, threads
from toolroll.config import Config
from toolroll.requests import CommandRequest
from toolroll.shell.outcome import CommandOutcome, Listener
from toolroll.tools.definition import Call

_log = logging.getLogger("toolroll")

# Raw output is kept well past the budget, since colours and redraws clean down to little.
_MIN_KEEP_BYTES = 1024 * 1024
_KEEP_BUDGETS = 4


def run(
    call: Call,
    command: str,
    *,
    timeout: float | None,
    cwd: str | None = None,
    background: bool = False,
    env: Mapping[str, str | None] | None = None,
    split: bool = False,
    persistent: bool | None = None,
    interactive: bool = False,
) -> CommandOutcome:
    """Runs a command for a tool, streaming to the call's `on_output`. None means no timeout."""
    request = CommandRequest(
        command=command,
        timeout=timeout,
        cwd=cwd,
        background=background,
        env=env or {},
        split=split,
        persistent=persistent,
        keep_bytes=max(_MIN_KEEP_BYTES, _KEEP_BUDGETS * call.budget),
        interactive=interactive,
    )
    if background or call.on_output is None:
        return call.operations.run(request)
    return call.operations.run(request, _ignoring_errors(call.on_output))


def seconds(call: Call, asked: float | None) -> float:
    """The time that a model gets when it asks for `asked`."""
    limits = call.limits
    return min(asked or limits.bash_seconds, limits.bash_max_seconds)


def timeout_notices(call: Call, asked: float | None) -> list[str]:
    """A notice if `asked` is more than a model gets, as it is when milliseconds were meant."""
    most = call.limits.bash_max_seconds
    if asked is None or asked <= most:
        return []
    return [f"timeout is in seconds, at most {most:g}"]


def _ignoring_errors(listener: Listener) -> Listener:
    """`listener`, dropped after its first failure, so that the command goes on without it."""
    failed = False

    def listen(text: str) -> None:
        nonlocal failed
        try:
            if not failed:
                threads.await_if_needed(listener(text))
        except Exception:
            cancellation.check()
            failed = True
            _log.warning("on_output raised, so it gets no more of this call", exc_info=True)

    return listen


def sandbox_limits(config: Config) -> str:
    """What a tool's description says of the sandbox, after a blank. Empty if there is none."""
    if config.sandbox is None:
        return ""
    others = [*config.extra_roots, *map(str, config.sandbox.writable)]
    rules = [f"writes only in {', '.join(['the root', *others])} and $TMPDIR"]
    if not config.sandbox.network:
        has_loopback = "loopback" in config.protections
        rules.append(
            "no network, but servers started here work on localhost"
            if has_loopback
            else "no network, not even localhost"
        )
    rules.append("no credentials or sudo")
    if "git" in config.protections:
        rules.append("git hooks and config are read-only")
    return f" Sandboxed: {'; '.join(rules)}."
