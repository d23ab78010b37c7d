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

from toolroll.config import strings
from toolroll.storage.fsspec.info import Info

_ERRNOS = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    NotADirectoryError: errno.ENOTDIR,
    IsADirectoryError: errno.EISDIR,
}
_MAX_ERROR_CHARS = 300
_MAX_WRAPPERS = 16
_FOLDER = Info({"type": "directory"})


class _Turns:
    """Lets one thread at a time into a file system: an archive or a session has one position."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


# By the `id` of a file system, which the volumes that hold the value keep alive.
_turns: "WeakValueDictionary[int, _Turns]" = WeakValueDictionary()
_registry = _Turns()


def _after_fork() -> None:
    for turns in (_registry, *_turns.values()):
        turns.lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


class Volume:
    """`given` is the root as the host wrote it, and `root` as the core knows it."""

    def __init__(self, fs: Any, given: str, root: str) -> None:
        self._fs, self._root = fs, os.fsencode(root)
        self._prefix = _prefix(fs, given)
        self._turns = _turns_for(fs)
        self._root_info: Info | None = None

    @property
    def may_link(self) -> bool:
        """Whether it is like a disk, with links and special files, and unlike a store of keys."""
        return not {"islink", "uid"}.isdisjoint(self._described_root().raw)

    def info(self, path: bytes) -> Info:
        """A final link is not followed."""
        if path == self._root:
            return self._described_root()
        if path == b"/":
            return _FOLDER
        if not self.may_link:
            return self.info_followed(path)
        # fsspec's `info` follows a link, and may fail to, or not say so. Its listings do tell.
        with suppress(OSError):
            if "islink" in (found := self.info_followed(path)).raw:
                return found
        folder, name = posixpath.split(path)
        if (listed := self.children(folder).get(name)) is None:
            raise _error(errno.ENOENT)
        return listed

    def info_followed(self, path: bytes) -> Info:
        self._forget(path, posixpath.dirname(path))
        return Info(self.call("info", path))

    def target(self, link: bytes) -> bytes:
        if (target := self.info(link).target) is None:
            raise OSError("It is a link, and this backend does not say where to")
        return os.fsencode(target)

    def children(self, folder: bytes) -> dict[bytes, Info]:
        """Leaves out what no path could name. Of a key and a folder of one name, the folder."""
        self._forget(folder)
        try:
            listed = [*map(Info, self.call("ls", folder, detail=True))]
        except FileNotFoundError:
            # A store of keys has a folder only while there is a file in it.
            if folder != self._root or self.may_link:
                raise
            return {}
        own = self._name(folder).strip("/")
        listed.sort(key=lambda info: info.kind == "dir")
        return {
            os.fsencode(name): info
            for info in listed
            if info.name.strip("/") != own
            and (name := posixpath.basename(info.name)) not in ("", ".", "..")
        }

    def can(self, method: str) -> bool:
        return hasattr(self._fs, method)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Calls the file system. `bytes` arguments are paths, so content goes by keyword."""
        try:
            given = [self._name(each) if isinstance(each, bytes) else each for each in arguments]
            with self._turns.lock if self._turns else nullcontext():
                return getattr(self._fs, method)(*given, **options)
        except Exception as error:
            raise _as_os_error(error) from error

    def _described_root(self) -> Info:
        """Asked for once: every operation passes through it, and it must outlast its last file."""
        if self._root_info is None:
            try:
                found = self.info_followed(self._root)
            except FileNotFoundError:
                if self._root != b"/":
                    raise
                found = _FOLDER
            self._root_info = Info({**found.raw, "islink": False}) if found.target else found
        return self._root_info

    def _forget(self, *paths: bytes) -> None:
        for path in paths:
            self.call("invalidate_cache", path)

    def _name(self, path: bytes) -> str:
        name = self._prefix + os.fsdecode(path).lstrip("/")
        name = name if name == "/" else name.rstrip("/")
        # `zip::a` would be taken for `a`, a file that confinement and `deny` have not seen.
        if name and self._fs._strip_protocol(name).strip("/") != name.strip("/"):
            raise OSError("This backend takes that name for a URL")
        return name


def _prefix(fs: Any, root: str) -> str:
    """What comes before a path's first name."""
    protocols = strings(fs.protocol)
    if "tar" in protocols and fs.exists("."):  # Made by `tar -C folder .`
        return "./"
    absolute = fs.root_marker == "/" or fs._strip_protocol(root).startswith("/")
    return "/" if absolute and "dir" not in protocols else ""


def _turns_for(fs: Any) -> _Turns | None:
    """Shared by all that wrap one file system. One that is async inside queues its own calls."""
    guarded = None
    for _ in range(_MAX_WRAPPERS):
        guarded = guarded if getattr(fs, "async_impl", False) else fs
        if not hasattr(fs := getattr(fs, "fs", None), "_strip_protocol"):
            break
    if guarded is None:
        return None
    with _registry.lock:
        return _turns.setdefault(id(guarded), _Turns())


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _as_os_error(error: Exception) -> OSError:
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return OSError(error.errno, error.strerror)
    for kind, number in _ERRNOS.items():
        if isinstance(error, kind):
            return _error(number)
    if isinstance(error, NotImplementedError):
        return _error(errno.ENOTSUP)
    # Without an errno, so that the backend's own words get through.
    return OSError(str(error)[:_MAX_ERROR_CHARS].rstrip(".") or type(error).__name__)
