"""Finding, signalling and reaping the processes of one command."""

import os
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress

# How long KILL is repeated for a process that it cannot end: another user's, or one stuck in I/O.
KILL_SECONDS = 2.0

_PR_SET_CHILD_SUBREAPER = 36


class Group:
    """A shell and its process group: all that can be followed without a subreaper."""

    # No signal tells us when a process that is not our child ends.
    poll_seconds: float | None = 0.05

    def __init__(self, shell: int) -> None:
        self.shell = shell
        self.code: int | None = None
        self.last_code: int | None = None

    def alive(self) -> bool:
        """Reaps what has ended, and says whether anything is left."""
        if self.code is None:
            pid, status = os.waitpid(self.shell, os.WNOHANG)
            if pid == 0:
                return True
            self.code = os.waitstatus_to_exitcode(status)
        try:
            os.killpg(self.shell, 0)
        except OSError:
            return False
        return True

    def signal(self, *numbers: int) -> None:
        for number in numbers:
            with suppress(OSError):
                os.killpg(self.shell, number)

    def end(self, grace_seconds: float) -> bool:
        """TERM, then KILL. False if something survived both."""

        def killed() -> bool:
            self.signal(signal.SIGKILL)
            return not self.alive()

        if not self.alive():
            return True
        self.signal(signal.SIGTERM, signal.SIGCONT)
        return wait_for(lambda: not self.alive(), grace_seconds) or wait_for(killed, KILL_SECONDS)


class Tree(Group):
    """Every descendant of this process, which is a subreaper."""

    poll_seconds = None

    def alive(self) -> bool:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self.last_code = os.waitstatus_to_exitcode(ended[1])
                if ended[0] == self.shell and self.code is None:
                    self.code = self.last_code
            return True
        return False

    def signal(self, *numbers: int) -> None:
        signal_descendants(numbers)


def become_subreaper() -> bool:
    """Makes orphaned descendants our children. False where that, or our own /proc, is missing."""
    try:
        import ctypes

        if os.readlink("/proc/self") != str(os.getpid()):
            return False
        arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments) == 0)
    except (ImportError, AttributeError, OSError):
        return False


def signal_descendants(numbers: Collection[int], *, spare: Collection[int] = ()) -> bool:
    """Signals every descendant but the children in `spare` and theirs. False if there was none."""
    below: dict[int, list[tuple[int, int, bytes]]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if pid not in spare and (stat := _stat(pid)):
            below.setdefault(stat[0], []).append((pid, stat[1], stat[2]))
    found = below.pop(os.getpid(), [])
    # An unreaped child keeps its group's id from being reused, and a group cannot be outrun by
    # forking. Each group lies in a session that a command made, so it holds no stranger.
    groups = {group for _, group, _ in found} - {os.getpgrp()}
    for group in groups:
        for number in numbers:
            with suppress(OSError):
                os.killpg(group, number)
    for pid, group, started in found:
        found += below.pop(pid, [])
        if group not in groups:
            _signal_if_same(pid, started, numbers)
    return bool(found)


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    pause = 0.0005
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return True


def open_pidfd(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None


def _signal_if_same(pid: int, started: bytes, numbers: Collection[int]) -> None:
    """The id may have been reused since the scan: pin the process, then check its start time."""
    pidfd = open_pidfd(pid)
    if (stat := _stat(pid)) and stat[2] == started:
        for number in numbers:
            with suppress(OSError):
                if pidfd is None:
                    os.kill(pid, number)
                else:
                    signal.pidfd_send_signal(pidfd, number)
    if pidfd is not None:
        os.close(pidfd)


def _stat(pid: int) -> tuple[int, int, bytes] | None:
    """A process's parent, group and start time."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read(4096).rpartition(b")")[2].split()
        return int(fields[1]), int(fields[2]), fields[19]
    except (OSError, IndexError):
        return None
