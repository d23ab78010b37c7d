"""Finding, signalling and reaping the processes of one command."""

import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

# How long KILL is repeated for a process that it cannot end: another user's, or one stuck in I/O.
KILL_SECONDS = 2.0

_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36


class _ProcessStat(NamedTuple):
    """The fields of /proc/PID/stat that place a process in the tree and identify it."""

    pid: int
    parent: int
    group: int
    start_time: bytes


class ProcessGroup:
    """A shell and its process group: all that can be followed without a subreaper.

    `shell_code` is the shell's exit code once it has ended, negative for a signal. `last_code` is
    that of the last process to end, which only a `ProcessTree` can know.
    """

    # No signal tells us when a process that is not our child ends.
    poll_seconds: float | None = 0.05

    def __init__(self, shell_pid: int, has_terminal: bool) -> None:
        self.shell_pid = shell_pid
        self._has_terminal = has_terminal
        self.shell_code: int | None = None
        self.last_code: int | None = None

    def alive(self) -> bool:
        """Reaps what has ended, and says whether anything is left."""
        if self.shell_code is None:
            pid, status = os.waitpid(self.shell_pid, os.WNOHANG)
            if pid == 0:
                return True
            self.shell_code = os.waitstatus_to_exitcode(status)
        try:
            os.killpg(self.shell_pid, 0)
        except OSError:
            return False
        return True

    def signal(self, *numbers: int) -> None:
        for number in numbers:
            with suppress(OSError):
                os.killpg(self.shell_pid, number)

    def end(self, grace_seconds: float) -> bool:
        """Ends every process with TERM, and after the grace with KILL. False if one survived."""

        def killed() -> bool:
            self.signal(signal.SIGKILL)
            return not self.alive()

        if not self.alive():
            return True
        # An interactive shell ignores TERM, and ends when its terminal hangs up.
        hang_up = [signal.SIGHUP] if self._has_terminal else []
        self.signal(signal.SIGTERM, *hang_up, signal.SIGCONT)
        return wait_for(lambda: not self.alive(), grace_seconds) or wait_for(killed, KILL_SECONDS)


class ProcessTree(ProcessGroup):
    """A shell and all that it started: every descendant of this process, which is a subreaper."""

    poll_seconds = None

    def alive(self) -> bool:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            self.last_code = os.waitstatus_to_exitcode(status)
            if pid == self.shell_pid and self.shell_code is None:
                self.shell_code = self.last_code

    def signal(self, *numbers: int) -> None:
        signal_descendants(numbers)


def become_subreaper() -> bool:
    """Makes orphaned descendants our children. False where that, or our own /proc, is missing."""
    try:
        if os.readlink("/proc/self") != str(os.getpid()):
            return False
    except OSError:
        return False
    return _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def rename(name: bytes) -> None:
    """Sets the name that `ps` shows and `pkill` matches, where the system allows it."""
    _prctl(_PR_SET_NAME, name)


def signal_descendants(numbers: Collection[int], *, spare: Collection[int] = ()) -> bool:
    """Signals every descendant but the children in `spare` and theirs. False if there was none."""
    by_parent: dict[int, list[_ProcessStat]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if pid not in spare and (stat := _stat(pid)):
            by_parent.setdefault(stat.parent, []).append(stat)
    children = by_parent.pop(os.getpid(), [])
    # The children's groups are signalled whole, since forking cannot outrun that. It is safe: an
    # unreaped child keeps its group's id from being reused, and each group lies in a session that
    # a command made, so it holds no other process.
    groups = {child.group for child in children} - {os.getpgrp()}
    for group in groups:
        for number in numbers:
            with suppress(OSError):
                os.killpg(group, number)
    pending = deque(children)
    while pending:
        process = pending.popleft()
        pending.extend(by_parent.pop(process.pid, []))
        if process.group not in groups:
            _signal_if_same(process, numbers)
    return bool(children)


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    """Polls `condition`, with growing pauses, until it holds. False if `seconds` pass first."""
    deadline = time.monotonic() + seconds
    pause = 0.0005
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return True


def open_pidfd(pid: int) -> int | None:
    """A descriptor that refers to the process, or None if it is gone or the system has none."""
    if sys.platform == "linux":
        # A Python that was built for an old Linux lacks the function.
        with suppress(AttributeError, OSError):
            return os.pidfd_open(pid)
    return None


def _prctl(option: int, argument: int | bytes) -> bool:
    """Calls Linux's `prctl`. False if it fails or is missing."""
    try:
        import ctypes

        value = ctypes.c_ulong(argument) if isinstance(argument, int) else argument
        return bool(ctypes.CDLL(None).prctl(option, value, *[ctypes.c_ulong(0)] * 3) == 0)
    except (ImportError, AttributeError, OSError):
        return False


def _signal_if_same(scanned: _ProcessStat, numbers: Collection[int]) -> None:
    """Signals a process, unless its pid has passed to another since the scan.

    A pidfd pins whichever process has the pid now, and the start time shows if it is the same.
    """
    pid = scanned.pid
    pidfd = open_pidfd(pid)
    if (current := _stat(pid)) and current.start_time == scanned.start_time:
        for number in numbers:
            with suppress(OSError):
                if sys.platform == "linux" and pidfd is not None:
                    signal.pidfd_send_signal(pidfd, number)
                else:
                    os.kill(pid, number)
    if pidfd is not None:
        os.close(pidfd)


def _stat(pid: int) -> _ProcessStat | None:
    """Reads a process's entry in /proc. None if it has gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            # The fields after the program's name, which is in parentheses and may hold anything.
            fields = file.read(4096).rpartition(b")")[2].split()
        return _ProcessStat(pid, parent=int(fields[1]), group=int(fields[2]), start_time=fields[19])
    except (OSError, IndexError):
        return None
