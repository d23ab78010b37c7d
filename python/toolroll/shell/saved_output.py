"""Private files that hold the whole of an output that was cut."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from toolroll.concurrency.forking import NO_FORK
from toolroll.shell.byte_queue import ByteQueue
from toolroll.shell.outcome import Saved

# The oldest finished files are removed once there are more than this, or once together they hold
# more than this many times one file's cap.
_MAX_FILES = 256
_MAX_TOTAL_IN_CAPS = 8


class OutputFolder:
    """A workspace's private temporary folder, made outside `root` when a file is first needed.

    `cap_bytes` is the most that one file holds. `register` is given each new folder, to allow
    reading it and to see to its removal. `parent` is where to make it, if not in the usual place.
    """

    def __init__(
        self, root: str, cap_bytes: int, register: Callable[[str], None], parent: str | None = None
    ) -> None:
        self._parent = parent
        self.cap_bytes = cap_bytes
        self._root = root
        self._register = register
        self._path: str | None = None
        self._numbers = count(1)
        self._finished: dict[str, int] = {}
        self._lock = threading.Lock()

    def create(self) -> tuple[str, int]:
        """Creates an empty file, and returns its path and a descriptor to write to."""
        with self._lock:
            if self._path is None or not _is_ours(self._path):  # A command may have removed it.
                self._path = self._make()
            path = os.path.join(self._path, f"output-{next(self._numbers)}")
        return path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

    def add_finished(self, path: str, size: int) -> None:
        """Counts a finished file against the limits, and removes the oldest ones beyond them."""
        with self._lock:
            files = self._finished
            files[path] = size
            while (
                len(files) > _MAX_FILES or sum(files.values()) > _MAX_TOTAL_IN_CAPS * self.cap_bytes
            ):
                oldest = next(iter(files))
                del files[oldest]
                with suppress(OSError):
                    os.unlink(oldest)

    def _make(self) -> str:
        """Makes the folder, in the first temporary place that is writable and outside the root."""
        with NO_FORK:  # tempfile sets itself up under a lock.
            preferred = tempfile.gettempdir()
        places = [os.path.realpath(place) for place in (preferred, "/tmp", "/var/tmp")]
        usable = [place for place in places if os.access(place, os.W_OK | os.X_OK)]
        outside = [each for each in usable if os.path.commonpath([each, self._root]) != self._root]
        with NO_FORK:
            path = tempfile.mkdtemp(prefix="toolroll-", dir=self._parent or (outside or places)[0])
        try:
            self._register(path)
        except BaseException:
            with suppress(OSError):
                os.rmdir(path)
            raise
        return path


class OutputSaver:
    """Saves one command's raw output in a file, up to the folder's cap.

    Output stays in memory until it passes `hold_bytes` or is asked for, so most commands make no
    file. A full disk ends the file, never the command.
    """

    def __init__(self, folder: OutputFolder, hold_bytes: int) -> None:
        self._folder = folder
        self._hold_bytes = hold_bytes
        self._room = folder.cap_bytes
        self._in_memory: ByteQueue | None = ByteQueue()
        self._path: str | None = None
        self._fd: int | None = None
        self._total_bytes = 0
        self._written_bytes = 0
        self._finished = False
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        """Appends output. What is past the cap is only counted."""
        with self._lock:
            self._total_bytes += len(data)
            if self._room == 0:
                return
            data = data[: self._room]
            self._room -= len(data)
            if self._in_memory is None:
                self._write(data)
            else:
                self._in_memory.add(data)
                if self._in_memory.size > self._hold_bytes:
                    self._move_to_disk()

    def save(self) -> Saved | None:
        """Puts the output so far on disk, and says where. None if none of it could be saved."""
        with self._lock:
            self._move_to_disk()
            if self._finished:
                self._close()
            if self._path is None or not self._written_bytes or not os.path.exists(self._path):
                return None
            complete = self._written_bytes == self._total_bytes
            return Saved(self._path, self._written_bytes, complete)

    def finish(self) -> None:
        """Marks the end of the output. What is still in memory can be saved later."""
        with self._lock:
            self._finished = True
            self._close()

    def _move_to_disk(self) -> None:
        """Creates the file and writes what was in memory. Later calls do nothing."""
        in_memory, self._in_memory = self._in_memory, None
        if in_memory is not None:
            with suppress(OSError):
                self._path, self._fd = self._folder.create()
            for piece in in_memory.pieces:
                self._write(piece)

    def _write(self, data: bytes) -> None:
        try:
            while data and self._fd is not None:
                written = os.write(self._fd, data)
                self._written_bytes += written
                data = data[written:]
        except OSError:
            self._close()

    def _close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None and self._path is not None:
            with suppress(OSError):
                os.close(fd)
            self._folder.add_finished(self._path, self._written_bytes)


def _is_ours(folder: str) -> bool:
    """Whether `folder` still exists and belongs to this user."""
    try:
        return os.lstat(folder).st_uid == os.geteuid()
    except OSError:
        return False
