"""The host's end of an interactive job's pseudo-terminal: typing, and answering its queries."""

import os
import re
import select
import sys
import termios
import threading
import time
from contextlib import suppress

from toolroll.concurrency import cancellation
from toolroll.shell import streams
from toolroll.shell.supervisor.keeper import COLUMNS, ROWS
from toolroll.shell.supervisor.tree import wait_for

# In line mode the kernel drops what a line has beyond 4,096 bytes, or 1,024 on other systems.
_LINE_BYTES = 4000 if sys.platform == "linux" else 1000
# How long typing waits for a program that takes nothing more.
_STALL_SECONDS = 3.0
_POLL_SECONDS = 0.02
# How long a program gets to change the terminal's mode once it has read a line. In a long text it
# gets less, so that half of `_PACING_SECONDS` covers every line. After those, typing never waits.
_MODE_CHANGE_SECONDS = 0.03
_PACING_SECONDS = 2.0
# Enter, and Ctrl-C, Ctrl-D, Ctrl-U, Ctrl-Z and Ctrl-\, after which the kernel's line is empty.
_ENDS_LINE = b"\r\n\x03\x04\x15\x1a\x1c"
_KEYS = re.compile(rb"[%b]|[^%b]+" % (_ENDS_LINE, _ENDS_LINE))
_INPUT_FLAGS, _LOCAL_FLAGS, _CHARACTERS = 0, 3, 6

# A move to the far corner before a query of the position is how a program measures the screen.
_QUERY = re.compile(rb"(?P<corner>\x1b\[9{3,4}(?:;9{3,4}[Hf]|C\x1b\[9{3,4}B))?\x1b\[(>?\d*[nct])")
_ANSWERS = {
    b"5n": b"\x1b[0n",
    b"6n": b"\x1b[1;1R",
    b"18t": b"\x1b[8;%d;%dt" % (ROWS, COLUMNS),
    **dict.fromkeys((b"c", b"0c"), b"\x1b[?1;2c"),
    **dict.fromkeys((b">c", b">0c"), b"\x1b[>0;0;0c"),
}
_CORNER = b"\x1b[%d;%dR" % (ROWS, COLUMNS)


class Terminal:
    """A pseudo-terminal, whose two descriptors it owns. Any thread may call it.

    `master` is the side that gives the job's output and takes its input. The job's side is held
    too, so that the terminal lasts while the job has it closed. `may_echo` says that since the last
    input began, the terminal has been in a mode in which it or the program could repeat the input.
    """

    def __init__(self, master: int, slave: int) -> None:
        os.set_blocking(master, False)
        self.master = master
        self.may_echo = False
        self._slave = slave
        self._closed = False
        self._by_lines = True  # Whether the last key was typed in line mode.
        self._line_bytes = 0
        self._unfinished = b""
        self._descriptors = threading.Lock()
        self._typing = threading.Lock()

    def type(self, keys: bytes, deadline: float) -> int:
        """Types `keys`, and returns how many were taken before the deadline, a stall or the end."""
        while not self._typing.acquire(timeout=_POLL_SECONDS):
            cancellation.check()
            if time.monotonic() >= deadline:
                return 0
        try:
            self.may_echo = False
            return self._type_all(keys, deadline)
        finally:
            self._typing.release()

    def notice_output(self, data: bytes) -> None:
        """Answers the queries in what the job has printed. An answer with no room is dropped."""
        data = self._unfinished + data
        self._unfinished = data[streams.finished_length(data) :]
        answers = b"".join(
            _CORNER if corner and query == b"6n" else _ANSWERS.get(query, b"")
            for corner, query in _QUERY.findall(data)
        )
        with self._descriptors, suppress(OSError, termios.error):
            if not self._closed:
                self._note_mode(termios.tcgetattr(self.master)[_LOCAL_FLAGS])
                if answers:
                    os.write(self.master, answers)

    def close(self) -> None:
        with self._descriptors:
            self._closed = True
            os.close(self.master)
            os.close(self._slave)

    def _type_all(self, keys: bytes, deadline: float) -> int:
        """Types `keys` in pieces, at the pace of a program that may change the mode between lines.

        The kernel gives Enter and Ctrl-D their meaning when they are typed, not when they are read.
        A line editor goes back to line mode to run a command, so what is meant for that command
        must wait for the change, and so must a Ctrl-D that is meant for the next prompt.
        """
        taken, progress_at = 0, time.monotonic()
        paced_until = progress_at + min(_PACING_SECONDS, (deadline - progress_at) / 2)
        pause = min(_MODE_CHANGE_SECONDS, _PACING_SECONDS / 2 / (keys.count(b"\n") + 1))
        while taken < len(keys) and not self._closed:
            cancellation.check()
            if count := self._type_some(keys, taken):
                taken += count
                next_key = keys[taken : taken + 1]
                entered = keys[taken - 1] in b"\r\n"
                if entered and next_key and (not self._by_lines or next_key == b"\x04"):
                    self._wait_until_read(paced_until, pause)
                progress_at = time.monotonic()
                if taken < _LINE_BYTES:
                    continue  # A short timeout must not part a line from its Enter.
            else:
                self._wait_for_room()
            if time.monotonic() >= min(deadline, progress_at + _STALL_SECONDS):
                break
        return taken

    def _type_some(self, keys: bytes, start: int) -> int:
        """Writes one control key or a run of others, as the terminal's present mode needs it."""
        with self._descriptors, suppress(OSError, termios.error):
            found = _KEYS.match(keys, start, start + _LINE_BYTES)
            if self._closed or found is None:
                return 0
            piece = found[0]
            mode = termios.tcgetattr(self.master)
            self._note_mode(mode[_LOCAL_FLAGS])
            self._by_lines = by_lines = bool(mode[_LOCAL_FLAGS] & termios.ICANON)
            ends_line = piece in _ENDS_LINE
            if piece == b"\n" and (not by_lines or mode[_INPUT_FLAGS] & termios.ICRNL):
                piece = b"\r"
            elif piece == b"\x03" and start == 0 and mode[_LOCAL_FLAGS] & termios.ISIG:
                # Ctrl-C discards unread input anyway, but would first have to queue behind it.
                termios.tcflush(self._slave, termios.TCIFLUSH)
            elif by_lines and not ends_line:
                if self._line_bytes >= _LINE_BYTES:
                    # After text, the end-of-file key passes that text on and adds nothing to it.
                    os.write(self.master, mode[_CHARACTERS][termios.VEOF])
                    self._line_bytes = 0
                piece = piece[: _LINE_BYTES - self._line_bytes]
            count = os.write(self.master, piece)
            self._line_bytes = self._line_bytes + count if by_lines and not ends_line else 0
            return count
        return 0

    def _note_mode(self, local_flags: int) -> None:
        if local_flags & termios.ECHO or not local_flags & termios.ICANON:
            self.may_echo = True

    def _wait_until_read(self, deadline: float, pause: float) -> None:
        """Waits until the job has read all that was typed, and then for `pause` more."""

        def is_read() -> bool:
            cancellation.check()
            poll = select.poll()
            poll.register(self._slave, select.POLLIN)
            with self._descriptors:
                return self._closed or not any(ready & select.POLLIN for _, ready in poll.poll(0))

        if (left := deadline - time.monotonic()) > 0 and wait_for(is_read, left):
            time.sleep(pause)

    def _wait_for_room(self) -> None:
        poll = select.poll()
        poll.register(self.master, select.POLLOUT)
        if poll.poll(_POLL_SECONDS * 1000):
            time.sleep(_POLL_SECONDS / 20)  # In case it is ready only to fail again.
