"""The host's side of the supervisor: starting it, borrowing its keepers, and ending it."""

import errno
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from toolroll.concurrency import threads
from toolroll.concurrency.forking import NO_FORK
from toolroll.concurrency.interpreter import start_python
from toolroll.shell.supervisor import rights, wire
from toolroll.shell.supervisor.tree import KILL_SECONDS, wait_for

# How a keeper follows a command's processes: all descendants, or only the process group.
_FOLLOW = "tree" if sys.platform == "linux" else "group"
_MAX_IDLE_KEEPERS = 4
_SEND_SECONDS = 30.0
# What a keeper may take to report, beyond the time that it spends on signals.
_SLACK_SECONDS = 3.0


class Enclosure(Protocol):
    """A sandbox, which the supervisor and so every command runs in.

    Its supervisor holds the sandbox's namespaces, so it is never shared with another workspace.
    `folder` is the sandbox's own, which outlasts a supervisor that is let go for being idle. One
    that is not `restartable` is never let go.
    """

    folder: str
    restartable: bool

    def start(self, arguments: list[str], stdin: int) -> int:
        """Starts the supervisor, and returns the pid to reap. The first argument is the host's."""

    def refresh(self) -> None:
        """Brings the sandbox up to date, before each command. Raises OSError if it cannot."""

    def close(self) -> None:
        """Releases the sandbox, once its supervisor has been told to end."""


class SupervisorClient:
    """The connection to a supervisor, which it starts on first use and again if it has gone.

    `grace_seconds` is the time between TERM and KILL. `first_rights` are the most that the
    supervisor may have. Any thread may call it.

        shared       it has had more than one user at a time
        rested       all that could be let go since the last use has been
        before_rest  is called before a sandbox's supervisor is let go, and may raise OSError
    """

    def __init__(
        self, grace_seconds: float, first_rights: rights.Rights, enclosure: Enclosure | None = None
    ) -> None:
        self.closed = False
        self._used_at = time.monotonic()
        self.rested = True
        self.before_rest: Callable[[], None] = lambda: None
        self._rights = first_rights
        self._users = 0
        self._deserted = False
        self.shared = False
        self._lent = 0
        self._grace_seconds = grace_seconds
        self._enclosure = enclosure
        self._host_pid = os.getpid()
        self._control: socket.socket | None = None
        self._supervisor_pid = 0
        self._idle: list[socket.socket] = []
        self._folders: list[str] = []
        # Reentrant, because the garbage collector may call `close` on a thread that holds it.
        self._lock = threading.RLock()

    def join(self) -> bool:
        """Adds a user, and starts the supervisor for the first. Raises OSError if it cannot.

        False if the last user has left, or the supervisor may be less confined than this thread.
        """
        with self._lock:
            if self._deserted:
                return False
            if not self._users:
                self._connected()
            elif not self._is_as_confined():
                return False
            self._users += 1
            self.shared = self.shared or self._users > 1
            return True

    def leave(self) -> bool:
        """Takes a user away. True for the last one, who must then `close`."""
        with self._lock:
            self._users -= 1
            self._deserted = not self._users
            return self._deserted

    def connect(self) -> None:
        """Starts the supervisor if need be, and brings its sandbox up to date."""
        with self._lock:
            self._connected()
            if self._enclosure:
                self._enclosure.refresh()

    def borrow_keeper(self) -> socket.socket:
        """A channel to a keeper that has no command: an idle one if any is alive, or a new one."""
        with self._lock:
            self.connect()
            while self._idle:
                channel = self._idle.pop()
                if not is_readable(channel):
                    self._lent += 1
                    return channel
                channel.close()
            control = self._connected()
            _resume(self._supervisor_pid)
            ours, theirs = socket_pair()
            with theirs:
                try:
                    wire.send(control, "keeper", fds=[theirs.fileno()])
                except BaseException:
                    ours.close()
                    raise
            self._lent += 1
            return ours

    def return_keeper(self, channel: socket.socket, *, reusable: bool) -> None:
        """Keeps a keeper for reuse, or else hangs up, on which it ends any command and exits."""
        with self._lock:
            self._lent -= 1
            self._note_use()
            if reusable and not self.closed and len(self._idle) < _MAX_IDLE_KEEPERS:
                self._idle.append(channel)
                return
        _hang_up(channel)

    def remove_at_exit(self, folder: str) -> None:
        """Has `folder` removed on `close`, or by the supervisor if the host dies."""
        with self._lock:
            wire.send(self._connected(), "remove", folder)
            self._folders.append(folder)

    def forget_folder(self, folder: str) -> None:
        """Undoes `remove_at_exit`."""
        with self._lock, suppress(OSError):
            if folder in self._folders:
                self._folders.remove(folder)
                self._note_use()
                if self._control:
                    wire.send(self._control, "forget", folder)

    def rest(self, idle_seconds: float) -> None:
        """After `idle_seconds` without use, lets the idle keepers go, and the supervisor if it can.

        The supervisor stays while it has a command, or if the host's rights have changed so that it
        could not be started again.
        """
        with self._lock:
            if self.closed or time.monotonic() - self._used_at < idle_seconds:
                return
            self.rested = True
            while self._idle:
                _hang_up(self._idle.pop())
            if self._lent or self._control is None or self._must_stay():
                return
            with suppress(OSError):
                if rights.current() == self._rights:
                    self.before_rest()
                    wire.send(self._control, "rest")
                    self._disconnect(_SLACK_SECONDS)

    def close(self, wait_seconds: float) -> None:
        """Has the supervisor end every command and exit. After `wait_seconds` it goes on alone."""
        if os.getpid() != self._host_pid:
            # A finaliser in a fork of the host: drop our copies, and leave the parent's commands.
            for channel in filter(None, [self._control, *self._idle]):
                channel.close()
            return
        with self._lock:
            self.closed = self.rested = True
            self._disconnect(wait_seconds)
            while self._folders:
                shutil.rmtree(self._folders.pop(), ignore_errors=True)
            if self._enclosure:
                self._enclosure.close()

    def _must_stay(self) -> bool:
        """Whether the supervisor is needed even when idle.

        A shared one is while it has a folder to remove, or if it may be under Landlock, since only
        a live process can show that.
        """
        if self._enclosure:
            return not self._enclosure.restartable
        return bool(self._folders) or self._rights.may_be_confined

    def _is_as_confined(self) -> bool:
        """Whether the supervisor is under every Landlock rule of the calling thread.

        `Rights` cannot show those rules. Their only sign is that a process outside them cannot be
        inspected.
        """
        if self._control is None or is_readable(self._control):
            return not self._rights.may_be_confined
        return sys.platform != "linux" or _can_inspect(self._supervisor_pid)

    def _note_use(self) -> None:
        self._used_at = time.monotonic()
        self.rested = self.closed

    def _connected(self) -> socket.socket:
        """The socket to a live supervisor, which is started if need be."""
        if self.closed:
            raise OSError(errno.EPIPE, "The toolkit was closed")
        self._note_use()
        if self._control is not None and is_readable(self._control):
            self._disconnect(_SLACK_SECONDS)
        if self._control is None:
            now = rights.current()
            if not self._rights.can_be_kept_by(now, may_switch_user=not self._enclosure):
                message = "the host's rights have changed since the first command; tell the user"
                raise OSError(errno.EPERM, message)
            # A fork that held the supervisor's end of the socket would hide its death from us.
            with NO_FORK:
                self._control = self._start()
            if now != self._rights:
                wire.send(self._control, "assume", tuple(self._rights))
            for folder in self._folders:
                wire.send(self._control, "remove", folder)
        return self._control

    def _start(self) -> socket.socket:
        """Starts the supervisor, and returns the socket to it."""
        start = self._enclosure.start if self._enclosure else _start_supervisor
        arguments = [str(self._host_pid), str(self._grace_seconds), _FOLLOW]
        ours, theirs = socket_pair()
        with theirs:
            try:
                self._supervisor_pid = start(arguments, theirs.fileno())
            except BaseException:
                ours.close()
                raise
        return ours

    def _disconnect(self, wait_seconds: float) -> None:
        """Hangs up on the supervisor and reaps it: within `wait_seconds`, or else on a thread."""
        control, self._control = self._control, None
        pid = self._supervisor_pid
        while self._idle:
            _hang_up(self._idle.pop())
        if control is None:
            return
        if not is_readable(control):
            _resume(pid)
        _hang_up(control)
        if not wait_for(lambda: _reap(pid, os.WNOHANG), wait_seconds):
            with suppress(RuntimeError):  # The interpreter is exiting, and init will reap it.
                threads.start_daemon(lambda: _reap(pid, 0), name="toolroll-reap")


def stop_seconds(grace_seconds: float) -> float:
    """The longest that ending a command can take."""
    return grace_seconds + KILL_SECONDS + _SLACK_SECONDS


def _can_inspect(pid: int) -> bool:
    try:
        os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return False
    return True


def _resume(pid: int) -> None:
    """Continues a supervisor, in case a command has stopped it."""
    with suppress(OSError):
        os.kill(pid, signal.SIGCONT)


def _start_supervisor(arguments: list[str], stdin: int) -> int:
    """Starts a supervisor outside any sandbox, and returns its pid."""
    folder = os.path.dirname(__file__)
    process = start_python(
        folder, "supervisor.main", arguments, stdin=stdin, output=subprocess.DEVNULL
    )
    # We reap it by its pid. Popen is told that it has ended, or it would warn of a running child in
    # every fork of the host.
    process.returncode = 0
    return process.pid


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Our end and the peer's. Both get a timeout set, since the host may have a default one."""
    ours, theirs = socket.socketpair()
    ours.settimeout(_SEND_SECONDS)
    theirs.settimeout(None)
    return ours, theirs


def is_readable(channel: socket.socket, wait_seconds: float = 0) -> bool:
    """Whether `channel` has a message or has ended. If no message is due, the peer has gone."""
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    return bool(poll.poll(wait_seconds * 1000))


def _hang_up(channel: socket.socket) -> None:
    """Closes a socket so that the peer sees its end, even if a fork of the host holds a copy."""
    with suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)
    channel.close()


def _reap(pid: int, flags: int) -> bool:
    """Waits for a child, with `waitpid`'s flags. True once it is gone."""
    try:
        return os.waitpid(pid, flags)[0] != 0
    except ChildProcessError:  # The host ignores SIGCHLD, or reaps every child itself.
        return True
