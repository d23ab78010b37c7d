"""Rendering a command's output within the budget. What is left out is saved to a file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from toolroll.errors import ToolError
from toolroll.output import Output, RenderContext
from toolroll.output.budget import fit_by_scaling, notice_bytes, size
from toolroll.output.excerpt import excerpt
from toolroll.shell.outcome import CommandOutcome, Saved
from toolroll.shell.streams import Captured

_UNSAVED = "the full output could not be saved; to see it, redirect it to a file"

# Makes a result from the text of each stream and the notices about them.
Layout = Callable[[list[str], list[str]], Output]


class _OutputFile:
    """The file of a command's whole output. It is saved once, and only if it is asked for."""

    def __init__(self, call: RenderContext, outcome: CommandOutcome) -> None:
        self._operations = call.operations
        self._outcome = outcome
        self._asked = False
        self._saved: Saved | None = None

    def get(self) -> Saved | None:
        if not self._asked:
            self._asked = True
            self._saved = self._operations.save_output(self._outcome)
        return self._saved


def ending_notices(outcome: CommandOutcome, *, background: bool = False) -> list[str]:
    """What a model needs to know of a command's end, besides its exit code and a timeout."""
    notices = list(outcome.notices)
    if outcome.job:
        how = "started" if background else "has the processes that this left running"
        notices.append(f"job {outcome.job.id} {how}")
    return notices + signal_notices(outcome)


def signal_notices(outcome: CommandOutcome) -> list[str]:
    """The signal that ended a command, unless it was ours, for a timeout."""
    return [f"ended by {outcome.signal}"] if outcome.signal and not outcome.timed_out else []


def render(call: RenderContext, outcome: CommandOutcome, notices: Sequence[str]) -> Output:
    """The two ends of the merged output, then a notice if it was cut, then `notices`."""
    file = _OutputFile(call, outcome)
    output = _both_ends(outcome, file, notices, call.budget, call.limits.bash_lines)
    output.data = replace(outcome.result(), output_path=output.metadata.get("output_path"))
    output.metadata["exit_code"] = outcome.exit_code
    if outcome.signal:
        output.metadata["signal"] = outcome.signal
    if outcome.job:
        output.metadata.update(job=outcome.job.id, running=outcome.job.running)
    return output


def timeout_error(call: RenderContext, outcome: CommandOutcome, message: str) -> ToolError:
    """A `timeout` error that carries as much of the output as its envelope has room for."""
    file = _OutputFile(call, outcome)

    def error_within(room: int) -> tuple[ToolError, int, int]:
        output = _both_ends(outcome, file, outcome.notices, room, call.limits.bash_lines)
        text = " ".join([message, *(f"[{notice}]" for notice in output.notices)])
        details: dict[str, Any] = {"output": output.text, **output.metadata}
        if output.truncated:
            details["truncated"] = True
        envelope = json.dumps({"error": "timeout", "message": text, **details}, ensure_ascii=False)
        return ToolError("timeout", text, **details), room, size(envelope)

    return fit_by_scaling(error_within, call.budget, call.budget)


def render_tails(
    call: RenderContext,
    outcome: CommandOutcome,
    streams: Sequence[Captured],
    layout: Layout,
    *,
    max_lines: int,
    max_bytes: int,
) -> Output:
    """`layout` of the end of each stream, each within the two caps and all within the budget."""
    file = _OutputFile(call, outcome)

    def output_within(room: int) -> tuple[Output, int, int]:
        ends = [excerpt(s, max_bytes=room, max_lines=max_lines, tail_only=True) for s in streams]
        notices = list(outcome.notices)
        if omitted := sum(end.omitted for end in ends):
            # Under a tiny cap, how the command ended matters more than the path.
            notices.insert(0, f"first {_cut_notice(omitted, file.get() if room else None)}")
        output = layout([end.tail for end in ends], notices)
        output.truncated = omitted > 0
        longest = max(size(end.tail) for end in ends)
        return output, longest, size(output.text) + notice_bytes(output.notices)

    output = fit_by_scaling(output_within, max_bytes, call.budget)
    saved = file.get() if output.truncated else None
    output.data = replace(outcome.result(), output_path=saved.path if saved else None)
    output.metadata = {"exit_code": outcome.exit_code}
    if outcome.signal:
        output.metadata["signal"] = outcome.signal
    if saved:
        output.metadata["output_path"] = saved.path
    return output


def split_streams(
    call: RenderContext, outcome: CommandOutcome, notices: Sequence[str], room: int
) -> tuple[str, str, list[str], bool]:
    """stdout, stderr and notices within `room` bytes together, and whether anything was cut.

    Each stream may take half of the room, and what the other leaves.
    """

    def within(notices: Sequence[str]) -> tuple[str, str, bool]:
        left = max(room - notice_bytes(notices) - (1 if notices else 0), 0)
        lines = call.limits.bash_lines
        most = max(left // 2, left - outcome.stdout.size)
        err = excerpt(outcome.stderr, max_bytes=most, max_lines=lines)
        out = excerpt(outcome.stdout, max_bytes=left - size(err.text), max_lines=lines)
        stdout, stderr = (each.text if each.head or each.tail else "" for each in (out, err))
        return stdout, stderr, bool(out.omitted or err.omitted)

    stdout, stderr, cut = within(notices)
    if cut:
        saved = call.operations.save_output(outcome)
        where = f"output cut; saved in {saved.path}" if saved else ""
        notices = [where if 0 < size(where) < room // 2 else "output cut", *notices]
        stdout, stderr, _ = within(notices)
    return stdout, stderr, list(notices), cut


def _both_ends(
    outcome: CommandOutcome, file: _OutputFile, notices: Sequence[str], budget: int, lines: int
) -> Output:
    """The merged output within `budget` and `lines`: all of it, or else its two ends."""
    shown = excerpt(outcome.output, max_bytes=budget - notice_bytes(notices), max_lines=lines)
    if not shown.omitted:
        return Output(shown.text, notices)
    saved = file.get()
    metadata = {"output_path": saved.path} if saved else {}
    if saved is None and notice_bytes([_UNSAVED, *notices]) <= budget // 2:
        notices = [_UNSAVED, *notices]
    if notice_bytes([_cut_notice(outcome.output.size, saved), *notices]) > budget:
        saved = None  # Under a tiny cap, how the command ended matters more than the path.
    longest = [_cut_notice(outcome.output.size, saved), *notices]
    room = budget - notice_bytes(longest)
    # Notices count as lines too, but three are left for the two ends and the gap.
    lines = max(lines - len(longest), min(lines, 3))
    shown = excerpt(outcome.output, max_bytes=room, max_lines=lines)
    text = shown.text if shown.head or shown.tail else ""
    return Output(text, [_cut_notice(shown.omitted, saved), *notices], metadata, truncated=True)


def _cut_notice(omitted: int, saved: Saved | None) -> str:
    if saved is None:
        return f"{omitted} bytes left out"
    which = "full output" if saved.complete else f"first {saved.size} bytes"
    return f"{omitted} bytes left out; {which}: {saved.path}"
