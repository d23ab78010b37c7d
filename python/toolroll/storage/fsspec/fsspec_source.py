"""`Source` on an fsspec file system."""

import errno
import os
import threading
from contextlib import suppress
from typing import NamedTuple

from toolroll.results.search import EntryKind
from toolroll.storage.fsspec.volume import Volume

# A request may cost a round trip, or unpacking the file from its start, so they are few and grow.
_FIRST_BYTES = 256 * 1024
_GROWTH = 8
_MAX_BYTES = 8 * 1024 * 1024
_KEPT_WINDOWS = 16


class _Window(NamedTuple):
    """The part of a file that a thread is reading. `at_end` says that the file ends with it."""

    path: bytes
    start: int
    data: bytes
    at_end: bool

    def covers(self, path: bytes, offset: int) -> bool:
        within = offset < self.start + len(self.data) or self.at_end
        return path == self.path and offset >= self.start and within


class FsspecSource:
    """Serves the core's small reads from one large request at a time for each thread."""

    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        # By thread. Not `threading.local`, which forgets a native thread between its calls.
        self._windows: dict[int, _Window] = {}

    def entries(self, path: bytes) -> list[tuple[bytes, EntryKind]]:
        return [(name, info.kind) for name, info in self._volume.children(path).items()]

    def stat(self, path: bytes) -> tuple[EntryKind, int, float]:
        info = self._volume.info(path)
        return info.kind, info.size, info.mtime

    def has_links(self) -> bool:
        return self._volume.has_links

    def link(self, path: bytes) -> bytes:
        return self._volume.link_target(path)

    def read(self, path: bytes, offset: int, size: int) -> bytes:
        """Reads from this thread's window. Offset 0 always fetches, so no call sees old content."""
        thread = threading.get_ident()
        window = self._windows.pop(thread, None)
        if window is None or offset == 0 or not window.covers(path, offset):
            window = self._fetch(path, offset)
        piece = window.data[offset - window.start : offset - window.start + size]
        if not piece:
            # The data is done with, but the core may ask again whether this is the end.
            window = _Window(path, offset, b"", at_end=True)
        self._windows[thread] = window
        for oldest in list(self._windows)[:-_KEPT_WINDOWS]:
            self._windows.pop(oldest, None)
        return piece

    def _fetch(self, path: bytes, offset: int) -> _Window:
        """Requests a window of the file that includes `offset`."""
        volume = self._volume
        # The core reads an ignore file without checking its kind, and a pipe would block for ever.
        if offset == 0 and volume.has_links and volume.info_followed(path).kind_followed != "file":
            raise OSError(errno.ENXIO, os.strerror(errno.ENXIO))
        wanted = min(max(offset * _GROWTH, _FIRST_BYTES), _MAX_BYTES)
        try:
            data = bytes(volume.call("cat_file", path, start=offset, end=offset + wanted))
        except FileNotFoundError:
            raise
        except OSError as error:
            if isinstance(error.__cause__, KeyError):
                # Older fsspec raises that for a file that an archive lacks. `info` says not found.
                volume.info_followed(path)
            # Servers refuse a range that starts at the end, as any in an empty file does.
            with suppress(OSError):
                if volume.info_followed(path).raw.get("size") == offset:
                    return _Window(path, offset, b"", at_end=True)
            raise
        # Some file systems ignore the range, and always give the whole file.
        if len(data) > wanted or (offset and len(data) == volume.info_followed(path).size):
            return _Window(path, 0, data, at_end=True)
        return _Window(path, offset, data, at_end=len(data) < wanted)
