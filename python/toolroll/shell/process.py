"""One running command as the host sees it: its pipes, and the channel to its keeper."""

import errno
import fcntl
import math
import os
import selectors
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from toolroll.shell.capture import STDERR, STDOUT, Recorder
from toolroll.shell.fleet import SupervisorLease
from toolroll.shell.invocation import Invocation
from toolroll.shell.supervisor import wire
from toolroll.shell.supervisor_client import is_readable
from toolroll.shell.terminal import Terminal

# What a watched descriptor carries, if not `STDOUT` or `STDERR`: a persistent shell's report of its
# state, or the keeper's messages.
_REPORT, _KEEPER = 2, 3
_MAX_REPORT_BYTES = 4 * 1024 * 1024
_PIPE_BYTES = 64 * 1024
_WIDE_PIPE_BYTES = 256 * 1024
# More than a pipe can hold, so that a writer that goes on cannot keep a drain going.
_DRAIN_BYTES = 2 * 1024 * 1024
# How often a wait looks at the clock, in case the keeper never answers.
_POLL_SECONDS = 1.0
_START_SECONDS = 30.0

_MAY_SURVIVE = "some of its processes may still be running"
_SUPERVISOR_KILLED = "ended because toolroll's helper process was killed; run it again"


class Process:
    """One command and all that it starts, run by a keeper.

    One thread at a time may `start` and `pump` it. Any thread may `stop` it, even before the start.

        started     bash has started
        stopped     `stop` was called before it ended
        done        no process is left, or its keeper died or did not answer
        notices     why it was ended unasked, and whether processes may survive
        shell_code  bash's exit code once it has ended, negative for a signal
        last_code   the exit code of the last process to end
        report      what a persistent shell wrote of its folder and exports
        terminal    that of an interactive command, once it has started
    """

    def __init__(
        self, supervisor: SupervisorLease, invocation: Invocation, recorder: Recorder
    ) -> None:
        self.invocation = invocation
        self.recorder = recorder
        self.report = b""
        self.terminal: Terminal | None = None
        self.shell_code: int | None = None
        self.last_code: int | None = None
        self.started = False
        self.stopped = False
        self.notices: tuple[str, ...] = ()
        self.created_at = time.monotonic()
        self._supervisor = supervisor
        self._command_sent = False
        self._orphaned = False
        self._give_up_at = math.inf
        self._lock = threading.Lock()
        self._pipes: dict[int, int] = {}  # What each open descriptor carries.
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
                self._send_command()
        except BaseException:
            self.abandon()
            raise
        deadline = time.monotonic() + _START_SECONDS
        while self._channel and not self.started and time.monotonic() < deadline:
            if is_readable(self._channel, _POLL_SECONDS):
                # A command that kills its keeper can be quicker than the keeper's report.
                self.started = _closed_after_reading(self._channel)
                self._receive_message(self._channel)
            elif self.stopped:
                break
        if not self.started:
            self.abandon()
            raise OSError(errno.EIO, "its supervisor process did not answer; try again")

    def pump(self, deadline: float, until: Callable[[], bool] = lambda: False) -> None:
        """Records output until the command is done, `deadline` passes or `until()` holds.

        Once the command has been stopped, it returns only when that is done or given up as lost.
        """
        while not self.done and (self.stopped or not until()):
            stopped = self.stopped
            left = (self._give_up_at if stopped else deadline) - time.monotonic()
            for key, _ in self._selector.select(min(left, _POLL_SECONDS)):
                if self._channel is None:
                    return
                if key.data == _KEEPER:
                    self._receive_message(self._channel)
                else:
                    self._read(key.fd)
            # The time is up only after one more look, since a slow listener may have used it.
            if left <= 0 and stopped:
                self.abandon()
            elif left <= 0 and not self.stopped:
                return

    def drain(self) -> None:
        """Records what the pipes hold now, without waiting for more."""
        for fd in list(self._pipes):
            taken = 0
            while taken < _DRAIN_BYTES and (count := self._read(fd)):
                taken += count

    def stop(self) -> None:
        """Asks the keeper to end every process, without waiting."""
        with self._lock:
            if not self.stopped and not (self.started and self.done):
                self._give_up_at = time.monotonic() + self._supervisor.stop_seconds
                self.stopped = True
                self._send_stop_if_due()

    def abandon(self) -> None:
        """Closes the pipes and the channel. The keeper then ends whatever is still running."""
        self._finish(lost=True)

    def _send_command(self) -> None:
        """Borrows a keeper, and sends it the command with its stdin, stdout and stderr."""
        invocation = self.invocation
        self._channel = channel = self._supervisor.borrow_keeper()
        if invocation.split:
            # epoll costs a descriptor, but lists pipes in the order in which they became readable.
            self._selector = selectors.DefaultSelector()
        self._selector.register(channel, selectors.EVENT_READ, _KEEPER)
        with ExitStack() as keeper_ends:
            fds = [] if invocation.interactive else self._open_streams(keeper_ends)
            request = (invocation.argv, invocation.env, invocation.cwd)
            wire.send(channel, "run", *request, fds=fds)
        with self._lock:
            self._command_sent = True
            self._send_stop_if_due()

    def _send_stop_if_due(self) -> None:
        """Sends a requested stop, but only after the command, so that it cannot cut into it."""
        if self.stopped and self._command_sent and self._channel:
            with suppress(OSError):
                wire.send(self._channel, "stop")

    def _open_streams(self, keeper_ends: ExitStack) -> list[int]:
        """Opens the command's stdin, stdout and stderr, for the keeper."""
        stdout = self._open_pipe(STDOUT, keeper_ends)
        stderr = self._open_pipe(STDERR, keeper_ends) if self.invocation.split else stdout
        if self.invocation.reports:
            stdin = self._open_pipe(_REPORT, keeper_ends)
        else:
            stdin = os.open(os.devnull, os.O_RDONLY)
            keeper_ends.callback(os.close, stdin)
        return [stdin, stdout, stderr]

    def _watch_terminal(self, fds: list[int]) -> None:
        """Takes over the terminal that the keeper has opened, and reads it like a pipe."""
        for fd in fds:
            os.set_inheritable(fd, False)
        if len(fds) != 2:  # The kernel drops those that we have no room for.
            for fd in fds:
                os.close(fd)
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        self.terminal = Terminal(*fds)
        self._pipes[self.terminal.master] = STDOUT
        self._selector.register(self.terminal.master, selectors.EVENT_READ, STDOUT)

    def _open_pipe(self, stream: int, keeper_ends: ExitStack) -> int:
        """Opens and watches a pipe for `stream`. Returns its write end, for the keeper."""
        reader, writer = os.pipe()
        self._pipes[reader] = stream
        keeper_ends.callback(os.close, writer)
        os.set_blocking(reader, False)
        self._selector.register(reader, selectors.EVENT_READ, stream)
        return writer

    def _read(self, fd: int) -> int:
        """Reads once from a pipe, and closes it at its end. Returns the number of bytes."""
        try:
            data = os.read(fd, self._read_bytes)
        except BlockingIOError:
            return 0
        except OSError:  # Where a pipe has its end, a terminal has an error.
            data = b""
        if not data:
            self._selector.unregister(fd)
            del self._pipes[fd]
            if self.terminal is None:
                os.close(fd)
        elif self._pipes[fd] == _REPORT:
            self.report = (self.report + data)[:_MAX_REPORT_BYTES]
        else:
            if len(data) == _PIPE_BYTES == self._read_bytes:
                self._enlarge_pipe(fd)
            if self.terminal:
                self.terminal.notice_output(data)
            self.recorder.add(self._pipes[fd], data)
        return len(data)

    def _enlarge_pipe(self, fd: int) -> None:
        """Enlarges a pipe that its writer has filled, for fewer and longer reads."""
        self._read_bytes = _WIDE_PIPE_BYTES
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)

    def _receive_message(self, channel: socket.socket) -> None:
        """Acts on the keeper's next message. `wire` lists them."""
        (kind, *details), fds = wire.receive(channel)
        if kind == "started":
            if self.invocation.interactive:
                self._watch_terminal(fds)
            self.started = True
        elif kind == "exited":
            (self.shell_code,) = details
        elif kind == "orphaned":
            self._lose_supervisor(channel)
        elif kind == "failed":
            self._finish(lost=False)
            number, filename = details
            number = number or errno.EIO
            raise OSError(number, os.strerror(number), filename)
        else:  # "gone", or "closed" if the keeper has died.
            if kind == "gone":
                self.shell_code, self.last_code = details
            try:
                self.drain()
            finally:
                self._finish(lost=kind != "gone")

    def _lose_supervisor(self, channel: socket.socket) -> None:
        """Ends the command with its supervisor, unless another workspace may have killed that."""
        self._orphaned = True
        if not self._supervisor.is_shared:
            self.notices += (_SUPERVISOR_KILLED,)
            with self._lock, suppress(OSError):
                wire.send(channel, "stop")

    def _finish(self, *, lost: bool) -> None:
        """Releases the keeper and the pipes, and ends the recording. Later calls do nothing."""
        with self._lock:
            channel, self._channel = self._channel, None
        if channel is None:
            return
        if lost:
            self.notices += (_MAY_SURVIVE,)
        self._selector.close()
        self._supervisor.return_keeper(channel, reusable=not (lost or self._orphaned))
        if self.terminal:
            self._pipes.clear()
            self.terminal.close()
        while self._pipes:
            os.close(self._pipes.popitem()[0])
        self.recorder.finish()


def _closed_after_reading(channel: socket.socket) -> bool:
    """Whether the peer of a readable socket has gone, having read all that was sent to it."""
    try:
        return not channel.recv(1, socket.MSG_PEEK)
    except OSError:  # Unread data turns the end into a reset.
        return False


def exit_status(code: int | None) -> tuple[int | None, str | None]:
    """The exit code as a shell would give it, and the name of the signal if there was one."""
    if code is None or code >= 0:
        return code, None
    try:
        return 128 - code, signal.Signals(-code).name
    except ValueError:
        return 128 - code, f"signal {-code}"
