"""Watching a job's output for a regular expression.

Python's `re` can take exponential time and holds the interpreter's lock meanwhile, so the search
is made in a child process, which can be ended.
"""

import os
import re
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from toolroll.concurrency import cancellation
from toolroll.concurrency.interpreter import start_python
from toolroll.errors import ToolError
from toolroll.shell import streams
from toolroll.shell.supervisor import wire
from toolroll.shell.supervisor_client import is_readable, socket_pair

_MAX_PATTERN_CHARS = 4096
# The processor time that one search may take.
_SEARCH_SECONDS = 2.0
# How long an answer is awaited at least, even past the call's deadline.
_ANSWER_SECONDS = 5.0
_POLL_SECONDS = 0.05
# How much of the output that has been searched is searched again with what follows it.
_OVERLAP_BYTES = 64 * 1024
# A line editor shows only part of a line that is wider than the terminal, after a `<`.
_SCROLLED_LINE = re.compile(r"^<(.{20,})$", re.MULTILINE)
_ENDS_NO_PROMPT = re.compile(r"[\w,=]")


class GivenUp(Exception):
    """The search could not go on. Its text is the notice for the caller."""


class Matcher:
    """The child process that searches for `pattern`. Raises `invalid_input` for a bad one."""

    def __init__(self, pattern: str) -> None:
        if not isinstance(pattern, str) or len(pattern) > _MAX_PATTERN_CHARS:
            message = f"until must be a regex of at most {_MAX_PATTERN_CHARS} characters."
            raise ToolError("invalid_input", message)
        try:
            self._channel, self._process = _start_matcher()
        except OSError as error:
            message = f"Cannot search for until: {error.strerror}. Try again without it."
            raise ToolError("io_error", message) from None
        try:
            kind, *details = self._ask(("pattern", pattern, _SEARCH_SECONDS), 6 * _ANSWER_SECONDS)
            if kind == "invalid":
                message = f"until is not a valid regex: {details[0]}. Escape literal punctuation."
                raise ToolError("invalid_input", message)
            if kind != "ready":
                raise ToolError("io_error", "Cannot search for until. Try again without it.")
        except BaseException:
            self.close()
            raise

    def search(self, text: str, deadline: float) -> bool:
        """Whether the pattern is in `text`. Raises `GivenUp`."""
        seconds = max(deadline - time.monotonic(), _ANSWER_SECONDS)
        kind, *details = self._ask(("search", text), seconds)
        if kind == "found":
            return bool(details[0])
        if kind == "closed" and self._process.wait() not in (-signal.SIGPROF, 0):
            raise GivenUp("the search for until was killed; wait again")
        raise GivenUp("until is too slow to match; use a simpler regex")

    def close(self) -> None:
        self._channel.close()
        self._process.kill()
        self._process.wait()

    def _ask(self, message: tuple[Any, ...], seconds: float) -> tuple[Any, ...]:
        deadline = time.monotonic() + seconds
        with suppress(OSError):
            wire.send(self._channel, *message)
        while not is_readable(self._channel, _POLL_SECONDS):
            cancellation.check()
            if time.monotonic() >= deadline:
                return ("late",)
        return wire.receive(self._channel)[0]


class Window:
    """The part of a job's output that is searched: what is new, and some of what came before."""

    def __init__(self, unread: streams.Captured) -> None:
        self._raw = unread.kept()
        # Where an echo can begin: the start of the line that the input was typed on.
        self._typed_at = self._raw.rfind(b"\n") + 1
        self._prompt = streams.clean(streams.decode(self._raw[self._typed_at :])).strip()

    def add(self, output: streams.Captured) -> None:
        self._raw += output.kept()

    def text(self, echoes: Sequence[str], *, settled: bool) -> str:
        """The cleaned text, without the echo of each typed line in `echoes`."""
        before = streams.clean(streams.decode(self._raw[: self._typed_at]))
        after = streams.clean(streams.decode(self._raw[self._typed_at :]))
        if echoes:
            after = _SCROLLED_LINE.sub(partial(_unless_typed, echoes), after)
            after = _without_echoes(after, echoes, self._prompt, settled=settled)
        return before + after

    def slide(self) -> None:
        """Drops all but the overlap, from the start of a line if there is one."""
        if len(self._raw) > 2 * _OVERLAP_BYTES:
            tail = streams.last_bytes(self._raw, _OVERLAP_BYTES)
            tail = tail[tail.find(b"\n", 0, _OVERLAP_BYTES // 2) + 1 :]
            self._typed_at = max(self._typed_at - (len(self._raw) - len(tail)), 0)
            self._raw = tail


def _start_matcher() -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    """Our end of the socket, and the process at its other end."""
    ours, theirs = socket_pair()
    try:
        with theirs:
            folder, module = os.path.dirname(__file__), "supervisor.matcher"
            process = start_python(folder, module, stdin=theirs.fileno(), output=subprocess.DEVNULL)
    except BaseException:
        ours.close()
        raise
    return ours, process


def _without_echoes(text: str, typed: Sequence[str], prompt: str, *, settled: bool) -> str:
    """`text` without the first echo of each of the `typed` lines, in their order.

    An echo is a line of its own, after any prompt: the known `prompt`, or else text that ends as
    prompts do. So `got 5` is no echo of `5`. Until the output has `settled`, what may be the start
    of the next echo is left out too.
    """
    lines = text.split("\n")
    pending = deque(typed)
    for number, line in enumerate(lines):
        if not pending:
            break
        if line.rstrip().endswith(pending[0]):
            before = line.rstrip().removesuffix(pending[0])
            if before.strip() == prompt or not _ENDS_NO_PROMPT.match(before.rstrip()[-1:]):
                lines[number] = before
                pending.popleft()
    if pending and not settled:
        lines[-1] = _without_start_of(pending[0], lines[-1])
    return "\n".join(lines)


def _without_start_of(typed: str, line: str) -> str:
    """`line` without the longest end of it that `typed` starts with."""
    start = line.find(typed[0], max(len(line) - len(typed), 0))
    while start >= 0 and not typed.startswith(line[start:]):
        start = line.find(typed[0], start + 1)
    return line if start < 0 else line[:start]


def _unless_typed(typed: Sequence[str], scrolled: re.Match[str]) -> str:
    """A scrolled line as it is, or nothing if it is part of a line that was typed."""
    shown = scrolled[1].strip()
    return "" if any(shown in line for line in typed) else scrolled[0]
