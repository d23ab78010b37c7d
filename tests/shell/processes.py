"""Seeing, from outside, which processes are alive."""

import os
import time
from contextlib import suppress
from pathlib import Path

PATIENCE = 20


def each(name):
    """`/proc/PID/name` of every process."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            yield int(pid), Path("/proc", pid, name).read_bytes()


def descendants(ancestor=None):
    """`{pid: state}` of everything below a process, zombies included."""
    stats = {pid: stat.rpartition(b")")[2].split() for pid, stat in each("stat")}
    found, parents = {}, [ancestor or os.getpid()]
    for parent in parents:
        for pid, fields in stats.items():
            if fields and int(fields[1]) == parent:
                found[pid] = fields[0].decode()
                parents.append(pid)
    return found


def exists(pid):
    """Whether a process is running; a zombie that waits for init is not."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def finished(process):
    """The output of a `host`, which must succeed in silence."""
    output, errors = process.communicate(timeout=PATIENCE * 2)
    assert (errors, process.returncode) == ("", 0)
    return output


class Sleeper:
    """As text, a long `sleep` command whose processes can be told from all others."""

    def __init__(self):
        self._seconds = f"90.{os.getpid()}{time.monotonic_ns()}"

    def __str__(self):
        return f"sleep {self._seconds}"

    def pids(self):
        wanted = f"sleep\0{self._seconds}\0".encode()
        return [pid for pid, line in each("cmdline") if line == wanted]

    def started(self, count=1):
        eventually(lambda: len(self.pids()) == count)


# Ways to leave a process behind, each further from its shell's process group and environment.
ESCAPES = {
    "child": "sh -c '{0}; :' &",
    "own group": "set -m; {0} &",
    "setsid": "setsid {0} &",
    "double fork": "( ( {0} & ) & ) &",
    "daemon": "(env -i setsid sh -c '{0} &' </dev/null >/dev/null 2>&1 &);",
    "ignores TERM": "(trap '' TERM; setsid {0} &);",
}
