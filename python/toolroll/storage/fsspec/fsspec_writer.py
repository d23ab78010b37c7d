"""`Writer` on an fsspec file system.

There is no rename to rely on, so a file is written in place, and undoing writes its old bytes back.
"""

import errno
import os
import posixpath
import re
import stat
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from toolroll._native import Location
from toolroll.storage.fsspec.info import EntryInfo
from toolroll.storage.fsspec.volume import Volume
from toolroll.storage.writer import (
    Batch,
    FileStat,
    FileWrite,
    Journal,
    Snapshot,
    with_executable_bit,
)


class FsspecWriter:
    """Changes files on an fsspec file system."""

    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    def inspect(self, location: Location) -> FileStat | None:
        if (info := _info_or_none(self._volume, location.real)) is None:
            return None
        is_link = info.kind == "symlink"
        return FileStat(
            version=info.version,
            executable=not is_link and bool((info.mode or 0) & stat.S_IXUSR),
            hard_link_id=info.hard_link_id,
            link_target=self._volume.link_target(location.real) if is_link else None,
        )

    def begin(self, journal: Journal) -> AbstractContextManager[Batch]:
        return nullcontext(_FsspecBatch(self._volume, journal))


class _FsspecBatch:
    """One transaction's `Batch` on an fsspec file system."""

    def __init__(self, volume: Volume, journal: Journal) -> None:
        self._volume = volume
        self._journal = journal

    def stage(self, write: FileWrite) -> Callable[[], None]:
        if write.replaces is None:
            self._make_parents(write.location)
        mode = None
        if write.origin and not write.is_update:
            # A moved file takes its mode along.
            mode = self._volume.info(write.origin.location.real).mode
        return partial(self._install, write, mode)

    def remove(self, file: Snapshot) -> None:
        path = file.location.real
        if file.stat.link_target is None:
            undo = partial(self._restore_content, path, file.data, self._volume.info(path).mode)
            self._journal.undo.append((file.location.path, undo))
            self._delete(path)
            return
        # fsspec cannot make a link again as it was, so it is kept under a temporary name.
        backup = path.rpartition(b"/")[0] + f"/.toolroll-{os.urandom(8).hex()}.link".encode()
        self._journal.undo.append((file.location.path, partial(self._restore_backup, backup, path)))
        self._journal.cleanup.append(partial(self._delete, backup))
        self._volume.call("mv", path, backup)

    def remove_folder(self, location: Location) -> None:
        folders = [location.real]
        for folder in folders:
            # A store of keys has a folder only while there is a file in it.
            children = self._volume.children(folder) if self._exists(folder) else {}
            if any(child.kind != "dir" for child in children.values()):
                raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
            folders += (posixpath.join(folder, name) for name in children)
        for folder in reversed(folders):
            undo = partial(self._volume.call, "makedirs", folder, exist_ok=True)
            self._journal.undo.append((location.path, undo))
            self._remove_if_empty(folder)

    def _install(self, write: FileWrite, mode: int | None) -> None:
        path, old = write.location.real, write.replaces
        if old and not write.is_update and self._volume.has_links:
            # Taking another file's place must not change a link's target, or its hard links.
            self.remove(old)
            old = None
        if old:
            undo = partial(self._restore_content, path, old.data, self._volume.info(path).mode)
        else:
            undo = partial(self._delete_if_present, path)
        self._journal.undo.append((write.location.path, undo))
        if old is None or old.data != write.data:
            self._volume.call("pipe_file", path, value=write.data)
        self._set_mode(path, mode, write.executable)

    def _set_mode(self, path: bytes, mode: int | None, executable: bool | None) -> None:
        """Sets the mode, then the executable bit, if there are modes. None leaves one as it is."""
        if (mode is None and executable is None) or not self._volume.supports("chmod"):
            return
        if (current := self._volume.info(path).mode) is None:
            return
        wanted = with_executable_bit(current if mode is None else mode, executable)
        if wanted != current:
            self._volume.call("chmod", path, wanted)

    def _make_parents(self, location: Location) -> None:
        """Makes the missing folders above `location`, and journals the removal of each."""
        missing = []
        folder = posixpath.dirname(location.real)
        while folder != b"/" and not self._exists(folder):
            missing.append(folder)
            folder = posixpath.dirname(folder)
        for folder in reversed(missing):
            self._journal.undo.append((location.path, partial(self._remove_if_empty, folder)))
            self._volume.call("makedirs", folder, exist_ok=True)

    def _exists(self, path: bytes) -> bool:
        return _info_or_none(self._volume, path) is not None

    def _delete(self, path: bytes) -> None:
        try:
            self._volume.call("rm_file", path)
        except OSError as error:
            # Some file systems have only `rm`, which would take a name with wildcards for a glob.
            if error.errno != errno.ENOTSUP or re.search(rb"[*?[]", path):
                raise
            self._volume.call("rm", path)

    def _restore_content(self, path: bytes, data: bytes, mode: int | None) -> None:
        """Undoes a write or a removal.

        It writes only if the content differs, since what stopped the change may stop this too.
        """
        if not (self._exists(path) and self._volume.call("cat_file", path) == data):
            self._volume.call("pipe_file", path, value=data)
        self._set_mode(path, mode, executable=None)

    def _delete_if_present(self, path: bytes) -> None:
        if self._exists(path):
            self._delete(path)

    def _restore_backup(self, backup: bytes, path: bytes) -> None:
        if self._exists(backup):
            self._volume.call("mv", backup, path)

    def _remove_if_empty(self, folder: bytes) -> None:
        if self._exists(folder) and not self._volume.children(folder):
            self._volume.call("rmdir", folder)


def _info_or_none(volume: Volume, path: bytes) -> EntryInfo | None:
    try:
        return volume.info(path)
    except FileNotFoundError:
        return None
