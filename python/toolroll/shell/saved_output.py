"""Private files that hold the whole of an output that was cut."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from toolroll.shell.byte_queue import Chunks
from toolroll.shell.outcome import Saved

# The oldest finished files go once there are this many, or they hold this many times the cap.
_KEPT_FILES = 256
_KEPT_CAPS = 8


class Folder:
    """Where a workspace's files go: outside `root`, and made only when the first is needed.

    `adopt` is given each new folder, to open it for reading and see to its removal.
    """

    def __init__(self, root: str, cap_bytes: int, adopt: Callable[[str], None]) -> None:
        self.cap_bytes = cap_bytes
        self._root = root
        self._adopt = adopt
        self._path: str | None = None
        self._numbers = count(1)
        self._finished: dict[str, int] = {}
        self._lock = threading.Lock()

    def create(self) -> tuple[str, int]:
        """A new file's path and descriptor."""
        with self._lock:
            if self._path is None or not _is_ours(self._path):  # A command may have removed it.
                self._path = self._make()
            path = os.path.join(self._path, f"output-{next(self._numbers)}")
        return path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

    def retire(self, path: str, size: int) -> None:
        with self._lock:
            files = self._finished
            files[path] = size
            while len(files) > _KEPT_FILES or sum(files.values()) > _KEPT_CAPS * self.cap_bytes:
                del files[oldest := next(iter(files))]
                with suppress(OSError):
                    os.unlink(oldest)

    def _make(self) -> str:
        places = [os.path.realpath(place) for place in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
        usable = [place for place in places if os.access(place, os.W_OK | os.X_OK)]
        outside = [each for each in usable if os.path.commonpath([each, self._root]) != self._root]
        path = tempfile.mkdtemp(prefix="toolroll-", dir=(outside or places)[0])
        try:
            self._adopt(path)
        except BaseException:
            with suppress(OSError):
                os.rmdir(path)
            raise
        return path


class Spill:
    """The start of one command's output, up to the cap.

    It stays in memory until it passes `hold_bytes` or is asked for, so most commands make no file.
    A full disk ends the file, never the command.
    """

    def __init__(self, folder: Folder, hold_bytes: int) -> None:
        self._folder = folder
        self._hold_bytes = hold_bytes
        self._room = folder.cap_bytes
        self._held: Chunks | None = Chunks()
        self._path: str | None = None
        self._fd: int | None = None
        self._offered = self._written = 0
        self._finished = False
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            self._offered += len(data)
            if self._room == 0:
                return
            data = data[: self._room]
            self._room -= len(data)
            if self._held is None:
                self._write(data)
            else:
                self._held.add(data)
                if self._held.size > self._hold_bytes:
                    self._open()

    def save(self) -> Saved | None:
        with self._lock:
            self._open()
            if self._finished:
                self._close()
            if self._path is None or not self._written or not os.path.exists(self._path):
                return None
            return Saved(self._path, self._written, self._written == self._offered)

    def finish(self) -> None:
        with self._lock:
            self._finished = True
            self._close()

    def _open(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            with suppress(OSError):
                self._path, self._fd = self._folder.create()
            for piece in held.pieces:
                self._write(piece)

    def _write(self, data: bytes) -> None:
        try:
            while data and self._fd is not None:
                written = os.write(self._fd, data)
                self._written += written
                data = data[written:]
        except OSError:
            self._close()

    def _close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None and self._path is not None:
            with suppress(OSError):
                os.close(fd)
            self._folder.retire(self._path, self._written)


def _is_ours(folder: str) -> bool:
    try:
        return os.lstat(folder).st_uid == os.geteuid()
    except OSError:
        return False
