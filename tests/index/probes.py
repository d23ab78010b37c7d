"""Seeing from outside what an index does."""

import os
import time
from pathlib import Path

# Stamps younger than two seconds are distrusted, so a sweep would just read those files.
SETTLE_SECONDS = 2.05
# Enough files for a tree to get a snapshot.
BALLAST = {f"ballast/{n}": "ballast\n" for n in range(500)}


def bytes_read_by(work):
    def total():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = total()
    work()
    return total() - before


def index_threads():
    names = (task / "comm" for task in Path("/proc/self/task").iterdir())
    return sum(name.exists() and name.read_text() == "toolroll-index\n" for name in names)


def inotify_descriptors():
    links = (f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd"))
    return sum(os.path.islink(link) and "inotify" in os.readlink(link) for link in links)


def eventually(condition, seconds=60):
    """For what the background does. Answers are never waited for."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
