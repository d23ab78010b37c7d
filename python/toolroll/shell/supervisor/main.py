"""The supervisor: it forks keepers, and cleans up when the host closes it or dies."""

import os
import signal
import socket
import sys
from contextlib import suppress

from . import wire
from .events import Poller, reset_signals
from .keeper import Keeper
from .rights import Rights
from .tree import KILL_SECONDS, become_subreaper, open_pidfd, rename, signal_descendants, wait_for

# Without a pidfd, how often to check that the host is still our parent.
_HOST_POLL_SECONDS = 0.1
# The exit code after "rest". A sandbox's warden keeps its folder for any code but 0.
_RESTING = 3


class Supervisor:
    """The parent of all keepers. `host` is the host's pid, and stdin is the socket to it.

    It is a subreaper too, so that it inherits and kills the processes of a keeper that died.
    """

    def __init__(self, host: int, grace_seconds: float, subreap: bool) -> None:
        self._host = host
        self._grace_seconds = grace_seconds
        self._subreap = subreap and become_subreaper()
        self._control = socket.socket(fileno=os.dup(0))
        os.dup2(1, 0)  # Stdin becomes /dev/null, as stdout is.
        # The socket's end is not enough: a fork of the host may hold it open.
        self._host_pidfd = open_pidfd(host) if subreap else None
        self._lifeline, self._lifeline_writer = os.pipe()
        watched = [self._control.fileno()]
        if self._host_pidfd is not None:
            watched.append(self._host_pidfd)
        self._poller = Poller(*watched)
        self._keepers: set[int] = set()
        self._folders: list[str] = []
        self.exit_code = 0

    def serve(self) -> None:
        """Serves the host's requests until it lets us go, closes the socket or dies."""
        # In a sandbox's pid namespace the parent's pid is 0, and the sandbox watches the host.
        must_poll = self._host_pidfd is None and self._host != 0
        while os.getppid() == self._host:
            ready = self._poller.wait(_HOST_POLL_SECONDS if must_poll else None)
            if self._reap():
                self._kill_orphans()
            if self._control.fileno() in ready:
                if not self._answer():
                    return
            elif self._host_pidfd in ready:
                break
        # The host has died, perhaps before we read of a folder that it left.
        self._control.setblocking(False)
        while self._answer():
            pass

    def clean_up(self) -> None:
        """Has every keeper end its command, kills what is left, and removes the host's folders."""

        def keepers_ended() -> bool:
            self._reap()
            return not self._keepers

        os.write(self._lifeline_writer, b".")
        wait_for(keepers_ended, self._grace_seconds + KILL_SECONDS)
        self._keepers.clear()
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)  # Raises if no child is left, which saves a scan of /proc.
            self._kill_orphans()
        for folder in self._folders:
            import shutil  # Slow to load, and most supervisors have no folder to remove.

            shutil.rmtree(folder, ignore_errors=True)

    def _answer(self) -> bool:
        """Carries out the host's next request. False if there will be no more."""
        (kind, *details), fds = wire.receive(self._control)
        if kind == "keeper":
            for fd in fds:
                self._fork_keeper(fd)
        elif kind == "remove":
            self._folders += details
        elif kind == "forget":
            self._folders = [folder for folder in self._folders if folder not in details]
        elif kind == "assume":
            Rights(*details[0]).assume()
        elif kind == "rest":
            self._folders.clear()
            self.exit_code = _RESTING
        return kind not in ("closed", "rest")

    def _fork_keeper(self, fd: int) -> None:
        """Forks a keeper to serve the socket `fd`. If that fails, the host sees it close."""
        with socket.socket(fileno=fd) as channel, suppress(OSError):
            if pid := os.fork():
                self._keepers.add(pid)
                return
            clean = False
            try:
                self._poller.close()
                self._control.close()
                os.close(self._lifeline_writer)
                channel.setblocking(True)
                watched = (channel, self._lifeline, self._host_pidfd)
                clean = Keeper(*watched, self._grace_seconds, self._subreap).serve()
            finally:
                os._exit(0 if clean else 1)

    def _reap(self) -> bool:
        """Reaps the children that have ended, and resumes any keeper that was stopped.

        Returns True if a keeper ended badly, since its command's processes are then our children.
        """
        orphaned = False
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
                if pid == 0:
                    break
                if pid not in self._keepers:
                    continue
                if os.WIFSTOPPED(status):
                    os.kill(pid, signal.SIGCONT)
                else:
                    self._keepers.remove(pid)
                    if status != 0:
                        orphaned = True
        return orphaned

    def _kill_orphans(self) -> None:
        """Kills every descendant that is neither a live keeper nor below one."""

        def none_left() -> bool:
            self._reap()
            return not signal_descendants([signal.SIGKILL], spare=self._keepers)

        if self._subreap:
            wait_for(none_left, KILL_SECONDS)


def main() -> None:
    """The supervisor's entry point. Stdin is the socket to the host.

    Its arguments are the host's pid, the seconds between TERM and KILL, and how to follow a
    command's processes: "tree" (as a subreaper) or "group".
    """
    host, grace_seconds, follow = sys.argv[-3:]
    reset_signals()
    rename(b"toolroll-shell")  # So that `pkill -9 python` spares it and its keepers.
    supervisor = Supervisor(int(host), float(grace_seconds), follow == "tree")
    try:
        supervisor.serve()
    finally:
        supervisor.clean_up()
    os._exit(supervisor.exit_code)
