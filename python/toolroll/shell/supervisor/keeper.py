"""A keeper: it runs one command at a time, and takes the next once nothing of the last is left."""

import fcntl
import os
import socket
import struct
import subprocess
import termios
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from . import wire
from .events import Poller
from .tree import ProcessGroup, ProcessTree, become_subreaper

# The size of a job's terminal.
ROWS, COLUMNS = 50, 200
# The input flag with which the erase key removes a whole character. termios names it from 3.13.
_IUTF8 = 0x4000


class Keeper:
    """The parent of one command at a time: it starts bash, reports on it, and ends its processes.

    `channel` is its socket to the host. `lifeline` is a pipe whose other end only the supervisor
    holds. A byte in it says that the supervisor is closing, and its bare end that it was killed.
    """

    def __init__(
        self,
        channel: socket.socket,
        lifeline: int,
        host_pidfd: int | None,
        grace_seconds: float,
        subreap: bool,
    ) -> None:
        self._channel = channel
        self._lifeline = lifeline
        self._host_pidfd = host_pidfd
        self._orphaned = False
        self._grace_seconds = grace_seconds
        self._tracker = ProcessTree if subreap and become_subreaper() else ProcessGroup
        self._poller = Poller(channel.fileno(), lifeline)

    def serve(self) -> bool:
        """Runs commands until the channel or the lifeline closes. False if a process survived."""
        while not self._orphaned and self._lifeline not in (ready := self._poller.wait(None)):
            if self._channel.fileno() not in ready:
                continue
            (kind, *request), fds = wire.receive(self._channel)
            if kind == "closed":
                break
            # A "stop" that arrives here was for a command that has ended by itself.
            if kind == "run" and (tree := self._start(fds, *request)):
                if not self._watch(tree):
                    return False
                self._send("gone", tree.shell_code, tree.last_code)
        return True

    def _start(
        self, fds: list[int], argv: list[bytes], env: dict[bytes, bytes], cwd: bytes
    ) -> ProcessGroup | None:
        """Starts bash and tells the host. None if it could not be started.

        With no `fds` it gets a terminal. That is opened here, since a sandbox has its own /dev/pts.
        """
        has_terminal = not fds
        try:
            if has_terminal:
                fds += os.openpty()
                _set_up_terminal(fds[1])
            stdin, stdout, stderr = [fds[1]] * 3 if has_terminal else fds
            shell = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                start_new_session=True,
                preexec_fn=_take_terminal if has_terminal else None,
            )
        except OSError as error:
            self._send("failed", error.errno, error.filename)
            return None
        else:
            self._send("started", fds=fds if has_terminal else ())
        finally:
            for fd in fds:
                os.close(fd)
        shell.returncode = 0  # The tree reaps it, so Popen must not try.
        return self._tracker(shell.pid, has_terminal)

    def _watch(self, tree: ProcessGroup) -> bool:
        """Waits until the command has no process left. False if one could not be ended.

        Any message from the host, the host's end or the supervisor's closing ends the command. It
        outlives a supervisor that is killed, which another toolkit's command may have done.
        """
        exit_reported = False
        while True:
            ready = self._poller.wait(tree.poll_seconds)
            if not tree.alive():
                return True
            if self._lifeline in ready and _is_empty(self._lifeline):
                self._orphaned = True
                self._poller.replace(self._lifeline, self._host_pidfd)
                self._send("orphaned")
            elif {self._lifeline, self._host_pidfd, self._channel.fileno()}.intersection(ready):
                return tree.end(self._grace_seconds)
            if tree.shell_code is not None and not exit_reported:
                self._send("exited", tree.shell_code)
                exit_reported = True

    def _send(self, *message: Any, fds: Sequence[int] = ()) -> None:
        with suppress(OSError):  # The host has gone, which the next wait shows.
            wire.send(self._channel, *message, fds=fds)


def _is_empty(pipe: int) -> bool:
    """Whether a pipe holds nothing. It is not read, since every keeper must see its byte."""
    return not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


def _set_up_terminal(fd: int) -> None:
    """Gives a new terminal its size, and turns its echo off: the caller knows what it typed."""
    fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    mode = termios.tcgetattr(fd)
    mode[0] |= _IUTF8
    mode[3] &= ~termios.ECHO
    termios.tcsetattr(fd, termios.TCSANOW, mode)


def _take_terminal() -> None:
    """Makes stdin the controlling terminal of the new session, for /dev/tty and Ctrl-C."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
