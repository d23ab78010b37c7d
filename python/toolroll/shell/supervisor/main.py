"""The supervisor: it forks keepers, and clears everything away when the host closes or dies."""

import os
import signal
import socket
import sys
from contextlib import suppress

from . import wire
from .events import Events, reset_signals
from .keeper import Keeper
from .tree import KILL_SECONDS, become_subreaper, open_pidfd, signal_descendants, wait_for

# Without a pidfd, how often to check that the host is still our parent.
_HOST_POLL_SECONDS = 0.1


class Supervisor:
    def __init__(self, host: int, grace_seconds: float, subreap: bool) -> None:
        self._host = host
        self._grace_seconds = grace_seconds
        self._subreap = subreap and become_subreaper()
        self._control = socket.socket(fileno=os.dup(0))
        os.dup2(1, 0)
        # The socket's end is not enough: a fork of the host may hold it open.
        self._pidfds = [fd for fd in [open_pidfd(host) if subreap else None] if fd is not None]
        self._lifeline, self._held = os.pipe()
        self._events = Events(self._control.fileno(), *self._pidfds)
        self._keepers: set[int] = set()
        self._folders: list[str] = []

    def serve(self) -> None:
        while os.getppid() == self._host:
            ready = self._events.wait(None if self._pidfds else _HOST_POLL_SECONDS)
            if self._reap():
                self._kill_strays()
            if self._control.fileno() in ready:
                (kind, *details), fds = wire.receive(self._control)
                if kind == "closed":
                    return
                self._folders += details
                for fd in fds:
                    self._fork_keeper(fd)
            elif any(fd in ready for fd in self._pidfds):
                return

    def clear_away(self) -> None:
        def keepers_ended() -> bool:
            self._reap()
            return not self._keepers

        os.close(self._held)
        wait_for(keepers_ended, self._grace_seconds + KILL_SECONDS)
        self._keepers.clear()
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
            self._kill_strays()
        for folder in self._folders:
            import shutil

            shutil.rmtree(folder, ignore_errors=True)

    def _fork_keeper(self, fd: int) -> None:
        with socket.socket(fileno=fd) as channel, suppress(OSError):
            if pid := os.fork():
                self._keepers.add(pid)
                return
            clean = False
            try:
                self._events.close()
                self._control.close()
                os.close(self._held)
                channel.setblocking(True)
                clean = Keeper(channel, self._lifeline, self._grace_seconds, self._subreap).serve()
            finally:
                os._exit(0 if clean else 1)

    def _reap(self) -> bool:
        """Reaps what has ended and wakes a stopped keeper. True if one left its command to us."""
        orphaned = False
        with suppress(ChildProcessError):
            while (changed := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = changed
                if os.WIFSTOPPED(status) and pid in self._keepers:
                    os.kill(pid, signal.SIGCONT)
                elif pid in self._keepers:
                    self._keepers.remove(pid)
                    orphaned |= status != 0
        return orphaned

    def _kill_strays(self) -> None:
        def none_left() -> bool:
            self._reap()
            return not signal_descendants([signal.SIGKILL], spare=self._keepers)

        if self._subreap:
            wait_for(none_left, KILL_SECONDS)


def main() -> None:
    """Arguments: the host's id, the grace in seconds, and "tree" or "group". Stdin is a socket."""
    host, grace_seconds, follow = sys.argv[-3:]
    reset_signals()
    supervisor = Supervisor(int(host), float(grace_seconds), follow == "tree")
    try:
        supervisor.serve()
    finally:
        supervisor.clear_away()
    os._exit(0)
