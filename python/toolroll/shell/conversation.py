"""Talking to a job: typing into it, and waiting for its output to match or to settle."""

import math
import re
import time
from contextlib import ExitStack, closing
from dataclasses import replace

from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.shell.capture import Tap
from toolroll.shell.jobs import TrackedJob
from toolroll.shell.outcome import CommandOutcome
from toolroll.shell.streams import NOTHING
from toolroll.shell.terminal import Terminal
from toolroll.shell.until import GivenUp, Matcher, Window

_MAX_INPUT_BYTES = 4 * 1024 * 1024
# Output has settled after this long a silence.
_QUIET_SECONDS = 0.3
# How long input with no `until` waits for a first answer, and for an answer to settle.
_FIRST_ANSWER_SECONDS = 2.0
_SETTLE_SECONDS = 5.0
# How long input waits for its answer to match, if what was printed before it matches already.
_NEWER_MATCH_SECONDS = 3.0
# A program that sets its terminal up discards or misreads what was typed before. So input waits
# until the job has printed something, or is this old.
_STARTING_SECONDS = 0.5
_POLL_SECONDS = 0.01
# A key's name or escape in place of the key: Enter at the end of a line, or a control key alone.
_SPELLED_KEY = re.compile(
    r"(?:\\[nr]|<enter>|^(?:enter|\\(?:u00|x)[01][\da-f]|u\+00[01][\da-f]|(?:\^|c-|ctrl[-+])[a-z]))\Z",
    re.IGNORECASE,
)


def converse(
    job: TrackedJob, text: str | None, until: str | None, timeout: float | None
) -> CommandOutcome:
    """Types `text` if there is any, waits for `until` or else for quiet, and reads the job."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    keys = b"" if text is None else _keys(text)
    terminal = None if text is None else _terminal(job)
    echoes = _possible_echoes(text or "", until or "")
    notices: list[str] = []
    taken = 0
    matched = None
    with ExitStack() as stack:
        matcher = stack.enter_context(closing(Matcher(until))) if until else None
        if terminal:
            _wait_for_start(job, deadline)
        tap = stack.enter_context(job.process.recorder.tap())
        stack.enter_context(cancellation.on_cancel(tap.wake))
        window = Window(tap.take())
        if terminal and (taken := terminal.type(keys, deadline)) < len(keys):
            notices.append(_cut_short_notice(keys, taken))
            deadline = min(deadline, time.monotonic() + _QUIET_SECONDS)
        try:
            if matcher is None:
                _wait_for_quiet(job, tap, deadline)
            elif terminal and matcher.search(window.text((), settled=True), deadline):
                # That counts, but is most often an old prompt, with the answer still to come.
                matched = True
                deadline = min(deadline, time.monotonic() + _NEWER_MATCH_SECONDS)
                if not _wait_for_match(job, tap, Window(NOTHING), matcher, echoes, deadline):
                    notices.append("until matched only output from before the input")
            else:
                matched = _wait_for_match(job, tap, window, matcher, echoes, deadline)
                if not matched:
                    notices.append(_no_match_notice(until or "", window))
        except GivenUp as reason:
            matched = False
            notices.append(str(reason))
    outcome = job.read(0)
    if text and taken == len(keys) and job.ended_at is None and not matched:
        notices += _unsent_line_notices(text, is_silent=not outcome.output.size)
    return replace(outcome, matched=matched, notices=(*outcome.notices, *notices))


def _possible_echoes(text: str, until: str) -> list[str]:
    """The lines of `text`, but for any that `until` spells out, which the caller expects back."""
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and line not in until]


def _cut_short_notice(keys: bytes, taken: int) -> str:
    if not taken:
        return "nothing was typed; the job takes no input now"
    count, total = (len(each.decode(errors="ignore")) for each in (keys[:taken], keys))
    return f"only the first {count} of {total} characters were typed; the job took no more"


def _unsent_line_notices(text: str, *, is_silent: bool) -> list[str]:
    """A notice if `text` seems to have been left on the line, for want of a key that sends it."""
    if key := _SPELLED_KEY.search(text[-20:]):
        advice = "type U+0015 to clear the line, then send the key as one control character"
        return [f"{key[0]} was typed as plain text; {advice}"]
    if is_silent and text[-1].isprintable():
        return ["no Enter was typed; to send the line, type a newline character"]
    return []


def _no_match_notice(until: str, window: Window) -> str:
    """Says that nothing matched, and why if `until` was meant as plain text, as `(gdb) $` is."""
    plain = until.removeprefix("^").removesuffix("$")
    if any(each in plain for each in "()[]$*+?") and plain in window.text((), settled=True):
        return "nothing matched until, which is a regex; escape its punctuation"
    return "nothing matched until"


def _keys(text: str) -> bytes:
    if not isinstance(text, str) or not text:
        raise ToolError("invalid_input", "input needs text; \\n is Enter.")
    try:
        keys = text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise ToolError("invalid_input", "text holds a lone surrogate.") from None
    if len(keys) > _MAX_INPUT_BYTES:
        raise ToolError("too_large", f"text is over {_MAX_INPUT_BYTES} bytes. Use a file.")
    return keys


def _terminal(job: TrackedJob) -> Terminal:
    if job.ended_at is not None:
        message = f"Job {job.id} has ended, so nothing was typed. action=output shows how."
        raise ToolError("invalid_input", message)
    if job.process.terminal is None:
        message = f"Job {job.id} has no terminal. Kill it, and start it with interactive=true."
        raise ToolError("invalid_input", message)
    return job.process.terminal


def _wait_for_start(job: TrackedJob, deadline: float) -> None:
    deadline = min(deadline, job.started_at + _STARTING_SECONDS)
    while not job.process.recorder.has_output and time.monotonic() < deadline:
        cancellation.check()
        time.sleep(_POLL_SECONDS)


def _wait_for_quiet(job: TrackedJob, tap: Tap, deadline: float) -> None:
    """Returns once the job has answered and fallen silent, has not answered, or has ended."""
    deadline = min(deadline, time.monotonic() + _SETTLE_SECONDS)
    patience = _FIRST_ANSWER_SECONDS
    while job.ended_at is None and (left := deadline - time.monotonic()) > 0:
        if not tap.wait(min(patience, left)):
            return
        cancellation.check()
        if tap.take().size:
            patience = _QUIET_SECONDS


def _wait_for_match(
    job: TrackedJob, tap: Tap, window: Window, matcher: Matcher, echoes: list[str], deadline: float
) -> bool:
    """Searches the output as it grows. False if the job ends or the deadline passes first."""
    terminal = job.process.terminal
    quiet = False
    searched = None
    while True:
        cancellation.check()
        # This comes first: a job that has ended has no output still to come.
        is_last = job.ended_at is not None or time.monotonic() >= deadline
        window.add(tap.take())
        may_echo = terminal is not None and terminal.may_echo
        text = window.text(echoes if may_echo else (), settled=quiet or is_last)
        if text != searched and matcher.search(text, deadline):
            return True
        if is_last:
            return False
        searched = text
        window.slide()
        left = deadline - time.monotonic()
        quiet = not tap.wait(left if quiet else min(left, _QUIET_SECONDS))
