"""What the tools that run commands share: running for a call, and fitting output to its budget."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolroll.concurrency import cancellation, threads
from toolroll.errors import ToolError
from toolroll.shell import Listener, Outcome, Saved
from toolroll.shell.text import excerpt
from toolroll.tools.declaration import Call, Output
from toolroll.tools.paging import notice_bytes, size

_log = logging.getLogger("toolroll")

# Raw output is kept well past the budget, since colours and redraws clean down to little.
_MIN_KEEP_BYTES = 1024 * 1024
_KEEP_BUDGETS = 4
_UNSAVED = "the full output could not be saved; to see it, redirect it to a file"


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
) -> Outcome:
    """Runs a command for a tool, streaming to the call's `on_output`. None means no timeout."""
    return call.workspace._run(
        command,
        timeout=timeout,
        cwd=cwd,
        background=background,
        env=env,
        on_output=None if background or call.on_output is None else _harmless(call.on_output),
        split=split,
        persistent=persistent,
        keep_bytes=max(_MIN_KEEP_BYTES, _KEEP_BUDGETS * call.budget),
    )


def seconds(call: Call, asked: float | None) -> float:
    """The time that a model gets when it asks for `asked`."""
    limits = call.config.limits
    return min(asked or limits.bash_seconds, limits.bash_max_seconds)


def render(call: Call, outcome: Outcome, notices: Sequence[str]) -> Output:
    """The merged output within the budget, then a notice if it was cut, then `notices`."""
    output = _fitted(outcome, notices, call.budget, call.config.limits.bash_lines)
    path = output.metadata.get("output_path")
    output.data = replace(outcome.result(), output_path=path)
    output.metadata["exit_code"] = outcome.exit_code
    if outcome.signal:
        output.metadata["signal"] = outcome.signal
    if outcome.job:
        output.metadata.update(job=outcome.job.id, running=outcome.job.running)
    return output


def timeout_error(call: Call, outcome: Outcome, message: str) -> ToolError:
    """A `timeout` error that carries as much of the output as its envelope has room for."""
    room = call.budget
    while True:
        output = _fitted(outcome, outcome.notices, room, call.config.limits.bash_lines)
        said = " ".join([message, *(f"[{notice}]" for notice in output.notices)])
        details: dict[str, Any] = {"output": output.text, **output.metadata}
        if output.truncated:
            details["truncated"] = True
        envelope = json.dumps({"error": "timeout", "message": said, **details}, ensure_ascii=False)
        if size(envelope) <= call.budget or room == 0:
            return ToolError("timeout", said, **details)
        room = min(room, size(envelope)) * call.budget // size(envelope) * 99 // 100


def cut_notice(omitted: int, saved: Saved | None) -> str:
    if saved is None:
        return f"{omitted} bytes left out"
    which = "full output" if saved.complete else f"first {saved.size} bytes"
    return f"{omitted} bytes left out; {which}: {saved.path}"


def _fitted(outcome: Outcome, notices: Sequence[str], budget: int, lines: int) -> Output:
    shown = excerpt(outcome.output, max_bytes=budget - notice_bytes(notices), max_lines=lines)
    if not shown.omitted:
        return Output(shown.text, notices)
    saved = outcome.save()
    metadata = {"output_path": saved.path} if saved else {}
    if saved is None and notice_bytes([_UNSAVED, *notices]) <= budget // 2:
        notices = [_UNSAVED, *notices]
    if notice_bytes([cut_notice(outcome.output.size, saved), *notices]) > budget:
        saved = None  # Under a tiny cap, how the command ended matters more than the path.
    longest = [cut_notice(outcome.output.size, saved), *notices]
    room, lines = budget - notice_bytes(longest), max(lines - len(longest), min(lines, 3))
    shown = excerpt(outcome.output, max_bytes=room, max_lines=lines)
    said = [cut_notice(shown.omitted, saved), *notices]
    return Output(shown.text if shown.head or shown.tail else "", said, metadata, truncated=True)


def _harmless(listener: Listener) -> Listener:
    """A host's progress display that fails is dropped, and the command goes on."""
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
