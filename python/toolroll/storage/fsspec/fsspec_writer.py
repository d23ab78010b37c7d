"""`Files` on an fsspec file system.

There is no rename to rely on, so a file is written in place, and undoing writes its old bytes back.
"""

import errno
import os
import posixpath
import re
import stat
from collections.abc import Callable
from functools import partial

from toolroll._native import Location
from toolroll.storage.fsspec.info import Info
from toolroll.storage.fsspec.volume import Volume
from toolroll.storage.writer import Facts, Journal, Put, Snapshot


class FsspecFiles:
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    def inspect(self, location: Location) -> Facts | None:
        if (info := self._found(location.real)) is None:
            return None
        is_link = info.kind == "symlink"
        return Facts(
            version=info.version,
            executable=not is_link and bool((info.mode or 0) & stat.S_IXUSR),
            shared=info.shared,
            link=self._volume.target(location.real) if is_link else None,
        )

    def stage(self, put: Put, journal: Journal) -> Callable[[], None]:
        if put.replaces is None:
            self._make_folders(put.location, journal)
        return partial(self._install, put, self._mode_for(put), journal)

    def remove(self, file: Snapshot, journal: Journal) -> None:
        path = file.location.real
        if file.facts.link is None:
            undo = partial(self._restore, path, file.data, self._volume.info(path).mode)
            journal.undo.append((file.location.path, undo))
            self._delete(path)
            return
        # fsspec cannot make a link again as it was, so this one waits under a spare name.
        aside = path.rpartition(b"/")[0] + f"/.toolroll-{os.urandom(8).hex()}.link".encode()
        journal.undo.append((file.location.path, partial(self._bring_back, aside, path)))
        journal.tidy.append(partial(self._delete, aside))
        self._volume.call("mv", path, aside)

    def _install(self, put: Put, mode: int | None, journal: Journal) -> None:
        path, old = put.location.real, put.replaces
        # Taking another file's place must not reach a link's target, or that file's other names.
        if old and old is not put.origin and self._volume.may_link:
            self.remove(old, journal)
            old = None
        if old:
            undo = partial(self._restore, path, old.data, self._volume.info(path).mode)
        else:
            undo = partial(self._take_back, path)
        journal.undo.append((put.location.path, undo))
        if old is None or old.data != put.data:
            self._volume.call("pipe_file", path, value=put.data)
        self._set_mode(path, mode, put.executable)

    def _mode_for(self, put: Put) -> int | None:
        """The mode that a moved file takes along."""
        moved = put.origin if put.origin is not put.replaces else None
        return self._volume.info(moved.location.real).mode if moved else None

    def _set_mode(self, path: bytes, mode: int | None, executable: bool | None) -> None:
        if (mode is None and executable is None) or not self._volume.can("chmod"):
            return
        if (now := self._volume.info(path).mode) is None:
            return
        mode = now if mode is None else mode
        if executable is not None:
            mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
        if mode != now:
            self._volume.call("chmod", path, mode)

    def _make_folders(self, location: Location, journal: Journal) -> None:
        missing, folder = [], posixpath.dirname(location.real)
        while folder != b"/" and self._found(folder) is None:
            missing.append(folder)
            folder = posixpath.dirname(folder)
        for folder in reversed(missing):
            journal.undo.append((location.path, partial(self._remove_if_empty, folder)))
            self._volume.call("makedirs", folder, exist_ok=True)

    def _found(self, path: bytes) -> Info | None:
        try:
            return self._volume.info(path)
        except FileNotFoundError:
            return None

    def _delete(self, path: bytes) -> None:
        try:
            self._volume.call("rm_file", path)
        except OSError as error:
            # Some have only `rm`, which would take such a name for a glob.
            if error.errno != errno.ENOTSUP or re.search(rb"[*?[]", path):
                raise
            self._volume.call("rm", path)

    def _restore(self, path: bytes, data: bytes, mode: int | None) -> None:
        """Writes only if need be: what stopped the change may well stop this too."""
        if not (self._found(path) and self._volume.call("cat_file", path) == data):
            self._volume.call("pipe_file", path, value=data)
        self._set_mode(path, mode, None)

    def _take_back(self, path: bytes) -> None:
        if self._found(path):
            self._delete(path)

    def _bring_back(self, aside: bytes, path: bytes) -> None:
        if self._found(aside):
            self._volume.call("mv", aside, path)

    def _remove_if_empty(self, folder: bytes) -> None:
        if self._found(folder) and not self._volume.children(folder):
            self._volume.call("rmdir", folder)
