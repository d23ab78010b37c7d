"""One fsspec file system as the core and transactions expect it.

It takes absolute paths, hides no link, caches no listing, fails with `OSError` alone and may be
called from any thread, none of which fsspec promises.
"""

import errno
import os
import posixpath
import threading
from contextlib import nullcontext, suppress
from typing import Any
from weakref import WeakValueDictionary

from toolroll.concurrency.per_process import PerProcess
from toolroll.config import is_fsspec, strings, strip_protocol
from toolroll.storage.fsspec.info import EntryInfo

_ERRNOS = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    NotADirectoryError: errno.ENOTDIR,
    IsADirectoryError: errno.EISDIR,
}
_MAX_ERROR_CHARS = 300
_MAX_WRAPPERS = 16
_FOLDER = EntryInfo({"type": "directory"})

# The lock of each file system, by its `id`. A volume that holds the lock keeps that object alive.
_locks: "WeakValueDictionary[int, PerProcess[threading.RLock]]" = WeakValueDictionary()
_locks_guard = PerProcess(threading.Lock)


class Volume:
    """An fsspec file system behind absolute byte paths.

    `given_root` is the root as the host wrote it, and `root` as the core knows it.
    """

    def __init__(self, fs: Any, given_root: str, root: str) -> None:
        self._fs = fs
        self._root = os.fsencode(root)
        self._prefix = _path_prefix(fs, given_root)
        self._lock = _lock_for(fs)
        self._root_info: EntryInfo | None = None

    @property
    def has_links(self) -> bool:
        """Whether it is like a disk, with links and special files, and unlike a store of keys."""
        return not {"islink", "uid"}.isdisjoint(self._describe_root().raw)

    def info(self, path: bytes) -> EntryInfo:
        """Describes what is at `path`. A final link is not followed."""
        if path == self._root:
            return self._describe_root()
        if path == b"/":
            return _FOLDER
        if not self.has_links:
            return self.info_followed(path)
        # fsspec's `info` follows a link, and may fail to, or not say so. Its listings do tell.
        with suppress(OSError):
            if "islink" in (found := self.info_followed(path)).raw:
                return found
        folder, name = posixpath.split(path)
        if (listed := self.children(folder).get(name)) is None:
            raise _error(errno.ENOENT)
        return listed

    def info_followed(self, path: bytes) -> EntryInfo:
        """The file system's own `info`, uncached. It may follow a final link."""
        self._invalidate_cache(path, posixpath.dirname(path))
        return EntryInfo(self.call("info", path))

    def link_target(self, link: bytes) -> bytes:
        if (target := self.info(link).link_target) is None:
            raise OSError("It is a link, and this backend does not say where to")
        return os.fsencode(target)

    def children(self, folder: bytes) -> dict[bytes, EntryInfo]:
        """A folder's entries by name, without those that no path could name.

        A store of keys may have a file and a folder of one name. Then the folder is given.
        """
        self._invalidate_cache(folder)
        try:
            listed = [EntryInfo(raw) for raw in self.call("ls", folder, detail=True)]
        except FileNotFoundError:
            # A store of keys has a folder only while there is a file in it.
            if folder != self._root or self.has_links:
                raise
            return {}
        own_name = self._backend_path(folder).strip("/")
        children = {}
        for info in sorted(listed, key=lambda info: info.kind == "dir"):
            name = posixpath.basename(info.name)
            if info.name.strip("/") != own_name and name not in ("", ".", ".."):
                children[os.fsencode(name)] = info
        return children

    def supports(self, method: str) -> bool:
        return hasattr(self._fs, method)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Calls the file system. `bytes` arguments are paths, so content goes by keyword."""
        try:
            given = [
                self._backend_path(each) if isinstance(each, bytes) else each for each in arguments
            ]
            with self._lock.get() if self._lock else nullcontext():
                return getattr(self._fs, method)(*given, **options)
        except Exception as error:
            raise _as_os_error(error) from error

    def _describe_root(self) -> EntryInfo:
        """The root's description, which is fetched once.

        Every operation needs it, and a store of keys forgets a folder along with its last file.
        """
        if self._root_info is None:
            try:
                found = self.info_followed(self._root)
            except FileNotFoundError:
                if self._root != b"/":
                    raise
                found = _FOLDER
            if found.link_target:
                found = EntryInfo({**found.raw, "islink": False})  # The root itself may be a link.
            self._root_info = found
        return self._root_info

    def _invalidate_cache(self, *paths: bytes) -> None:
        for path in paths:
            self.call("invalidate_cache", path)

    def _backend_path(self, path: bytes) -> str:
        """`path` as this file system spells it."""
        name = self._prefix + os.fsdecode(path).lstrip("/")
        name = name if name == "/" else name.rstrip("/")
        # `zip::a` would be taken for `a`, a file that confinement and `deny` have not seen.
        if name and strip_protocol(self._fs, name).strip("/") != name.strip("/"):
            raise OSError("This backend takes that name for a URL")
        return name


def _path_prefix(fs: Any, root: str) -> str:
    """What this file system expects before a path's first name: `/`, `./` or nothing."""
    protocols = strings(fs.protocol)
    if "tar" in protocols and fs.exists("."):  # Made by `tar -C folder .`
        return "./"
    absolute = fs.root_marker == "/" or strip_protocol(fs, root).startswith("/")
    return "/" if absolute and "dir" not in protocols else ""


def _lock_for(fs: Any) -> "PerProcess[threading.RLock] | None":
    """The lock that lets one thread at a time into `fs`: an archive or session has one position.

    Wrappers of one file system share the lock of the innermost. An async file system queues its
    own calls, so it needs none.
    """
    innermost = None
    for _ in range(_MAX_WRAPPERS):
        if not getattr(fs, "async_impl", False):
            innermost = fs
        fs = getattr(fs, "fs", None)
        if not is_fsspec(fs):
            break
    if innermost is None:
        return None
    with _locks_guard.get():
        return _locks.setdefault(id(innermost), PerProcess(threading.RLock))


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _as_os_error(error: Exception) -> OSError:
    """Any exception of a file system as an `OSError`, with an errno where one fits."""
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return OSError(error.errno, error.strerror)
    for kind, number in _ERRNOS.items():
        if isinstance(error, kind):
            return _error(number)
    if isinstance(error, NotImplementedError):
        return _error(errno.ENOTSUP)
    # Without an errno, so that the backend's own words get through.
    return OSError(str(error)[:_MAX_ERROR_CHARS].rstrip(".") or type(error).__name__)
