"""One running command as the host sees it: its pipes, and the channel to its keeper."""

import errno
import fcntl
import math
import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from toolroll.shell.capture import STDERR, STDOUT, Recorder
from toolroll.shell.invocation import Invocation
from toolroll.shell.supervisor import wire
from toolroll.shell.supervisor_client import Link, is_readable

_REPORT, _KEEPER = 2, 3
_MAX_REPORT_BYTES = 4 * 1024 * 1024
_PIPE_BYTES = 64 * 1024
_WIDE_PIPE_BYTES = 256 * 1024
# More than a pipe can hold, so that a writer that goes on cannot keep a drain going.
_DRAIN_BYTES = 2 * 1024 * 1024
# How often a wait looks at the clock, in case the keeper never answers.
_TICK_SECONDS = 1.0
_START_SECONDS = 30.0


class Process:
    """One thread at a time starts and pumps it; any may `stop` it, even before the start.

    `code` is the shell's, negative for a signal, and `last_code` that of the last process to end.
    It is `done` once no process is left, or else when it is `lost`: its keeper died or gave up.
    """

    def __init__(self, link: Link, invocation: Invocation, recorder: Recorder) -> None:
        self.invocation = invocation
        self.recorder = recorder
        self.report = b""
        self.code: int | None = None
        self.last_code: int | None = None
        self.started = self.stopped = self.lost = False
        self.began = time.monotonic()
        self._link = link
        self._sent = False
        self._give_up_at = math.inf
        self._lock = threading.Lock()
        self._pipes: dict[int, int] = {}
        self._read_bytes = _PIPE_BYTES
        self._selector: selectors.BaseSelector = selectors.PollSelector()
        self._channel: socket.socket | None = None

    @property
    def done(self) -> bool:
        return self._channel is None

    def start(self) -> None:
        """Returns once bash has started, with no output read. Raises OSError if it has not."""
        try:
            if not self.stopped:
                self._send()
        except BaseException:
            self.abandon()
            raise
        deadline = time.monotonic() + _START_SECONDS
        while self._channel and not self.started and time.monotonic() < deadline:
            if is_readable(self._channel, _TICK_SECONDS):
                self._hear(self._channel)
            elif self.stopped:
                break
        if not self.started:
            self.abandon()
            raise OSError(errno.EIO, "its supervisor process did not answer; try again")

    def pump(self, deadline: float, until: Callable[[], bool] = lambda: False) -> None:
        """Takes output until the deadline, the condition or the end; once stopped, the end only."""
        while not self.done and (self.stopped or not until()):
            stopped = self.stopped
            left = (self._give_up_at if stopped else deadline) - time.monotonic()
            for key, _ in self._selector.select(min(left, _TICK_SECONDS)):
                if self._channel is None:
                    return
                if key.data == _KEEPER:
                    self._hear(self._channel)
                else:
                    self._read(key.fd)
            # The time is up only after one more look, since a slow listener may have used it.
            if left <= 0 and stopped:
                self.abandon()
            elif left <= 0 and not self.stopped:
                return

    def drain(self) -> None:
        """Takes what the pipes hold now. It never waits for their end."""
        for fd in list(self._pipes):
            taken = 0
            while taken < _DRAIN_BYTES and (count := self._read(fd)):
                taken += count

    def stop(self) -> None:
        """Asks the keeper to end every process, without waiting."""
        with self._lock:
            if not self.stopped and not (self.started and self.done):
                self._give_up_at = time.monotonic() + self._link.stop_seconds
                self.stopped = True
                self._pass_on_stop()

    def abandon(self) -> None:
        """Lets go of everything. If the command is still running, its keeper then ends it."""
        self._finish(lost=True)

    def _send(self) -> None:
        invocation = self.invocation
        self._channel = channel = self._link.borrow()
        if invocation.split:
            # epoll costs a descriptor, but lists pipes in the order in which they became readable.
            self._selector = selectors.DefaultSelector()
        self._selector.register(channel, selectors.EVENT_READ, _KEEPER)
        with ExitStack() as theirs:
            stdout = self._pipe(STDOUT, theirs)
            stderr = self._pipe(STDERR, theirs) if invocation.split else stdout
            if invocation.reports:
                stdin = self._pipe(_REPORT, theirs)
            else:
                theirs.callback(os.close, stdin := os.open(os.devnull, os.O_RDONLY))
            request = (invocation.argv, invocation.env, invocation.cwd)
            wire.send(channel, "run", *request, fds=[stdin, stdout, stderr])
        with self._lock:
            self._sent = True
            self._pass_on_stop()

    def _pass_on_stop(self) -> None:
        """A stop that comes while the command is being sent follows it, rather than cutting in."""
        if self.stopped and self._sent and self._channel:
            with suppress(OSError):
                wire.send(self._channel, "stop")

    def _pipe(self, stream: int, theirs: ExitStack) -> int:
        """The end to write to, which `theirs` closes."""
        reader, writer = os.pipe()
        self._pipes[reader] = stream
        theirs.callback(os.close, writer)
        os.set_blocking(reader, False)
        self._selector.register(reader, selectors.EVENT_READ, stream)
        return writer

    def _read(self, fd: int) -> int:
        try:
            data = os.read(fd, self._read_bytes)
        except BlockingIOError:
            return 0
        if not data:
            self._selector.unregister(fd)
            del self._pipes[fd]
            os.close(fd)
        elif self._pipes[fd] == _REPORT:
            self.report = (self.report + data)[:_MAX_REPORT_BYTES]
        else:
            if len(data) == _PIPE_BYTES == self._read_bytes:
                self._widen(fd)
            self.recorder.add(self._pipes[fd], data)
        return len(data)

    def _widen(self, fd: int) -> None:
        """A writer that has filled its pipe gets a larger one, for fewer and longer reads."""
        self._read_bytes = _WIDE_PIPE_BYTES
        with suppress(AttributeError, OSError):
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)

    def _hear(self, channel: socket.socket) -> None:
        (kind, *details), _ = wire.receive(channel)
        if kind == "started":
            self.started = True
        elif kind == "exited":
            (self.code,) = details
        elif kind == "failed":
            self._finish(lost=False)
            number = details[0] or errno.EIO
            raise OSError(number, os.strerror(number), details[1])
        else:
            if kind == "gone":
                self.code, self.last_code = details
            try:
                self.drain()
            finally:
                self._finish(lost=kind != "gone")

    def _finish(self, *, lost: bool) -> None:
        with self._lock:
            channel, self._channel = self._channel, None
        if channel is None:
            return
        self.lost = lost
        self._selector.close()
        self._link.give_back(channel, reusable=not lost)
        while self._pipes:
            os.close(self._pipes.popitem()[0])
        self.recorder.finish()


def ending(code: int | None) -> tuple[int | None, str | None]:
    """The exit code as a shell would give it, and the name of the signal if there was one."""
    if code is None or code >= 0:
        return code, None
    try:
        return 128 - code, signal.Signals(-code).name
    except ValueError:
        return 128 - code, f"signal {-code}"
