"""`Files` on the local disk.

Every call is relative to a folder handle from the core and follows no link, so a path that is
swapped meanwhile cannot lead outside. The first few handles are kept for undoing, which then works
though a folder is renamed or descriptors run out. No more are, so a patch may be of any width.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial

from toolroll._native import Location
from toolroll.storage import descriptors
from toolroll.storage.descriptors import FOLDER, opened
from toolroll.storage.writer import Facts, Journal, Put, Snapshot, being_replaced

_Place = AbstractContextManager[tuple[int, bytes]]

_KEPT_FOLDERS = 8


class LocalFiles:
    def inspect(self, location: Location) -> Facts | None:
        try:
            with _beside(location) as (folder, name):
                found = os.stat(name, dir_fd=folder, follow_symlinks=False)
                link = os.readlink(name, dir_fd=folder) if stat.S_ISLNK(found.st_mode) else None
        except FileNotFoundError:
            return None
        except OSError as error:
            if error.errno == errno.EINVAL:  # No longer a link.
                raise being_replaced(location.path) from error
            raise
        several = stat.S_ISREG(found.st_mode) and found.st_nlink > 1
        return Facts(
            version=(found.st_ino, found.st_size, found.st_mtime_ns),
            executable=link is None and bool(found.st_mode & stat.S_IXUSR),
            shared=(found.st_dev, found.st_ino) if several else None,
            link=link,
        )

    def stage(self, put: Put, journal: Journal) -> Callable[[], None]:
        if put.replaces is None:
            _make_folders(put.location, journal)
        else:
            with _beside(put.location) as (folder, _):
                _keep(journal, put.location.real, folder)
        return _Staged(put, journal).install

    def remove(self, file: Snapshot, journal: Journal) -> None:
        location, aside = file.location, _spare_name()
        journal.undo.append((location.path, partial(_bring_back, journal, location, aside)))
        journal.tidy.append(partial(_unlink, journal, location, aside))
        with _beside(location) as (folder, name):
            _keep(journal, location.real, folder)
            os.replace(name, aside, src_dir_fd=folder, dst_dir_fd=folder)


class _Staged:
    """A file made ready under a spare name beside its place.

    Where a new file could not stand for the old one, the old one is kept and rewritten instead.
    """

    def __init__(self, put: Put, journal: Journal) -> None:
        self._put, self._journal = put, journal
        self._spare = _spare_name()
        self._backup: bytes | None = None
        journal.undo.append((put.location.path, self._discard))
        origin = put.origin
        stays = origin is not None and origin is put.replaces
        differs = origin is not None and (put.data != origin.data or put.executable is not None)
        if origin and differs:
            _require_writable(origin.location)
        renewable = origin is None or (differs and origin.facts.shared is None)
        renewed = renewable and self._write(self._spare, put.data, origin, put.executable)
        if origin and not renewed and not stays and not self._link(origin, self._spare):
            renewed = self._write(self._spare, put.data, origin, put.executable, any_owner=True)
        self._renames = renewed or not stays
        self._rewrites = differs and not renewed
        if self._renames and put.replaces and (self._rewrites or not put.alone):
            self._backup = _spare_name()
            journal.tidy.append(partial(_unlink, journal, put.location, self._backup))
            if not self._link(put.replaces, self._backup):
                self._write(self._backup, put.replaces.data, put.replaces, None, any_owner=True)

    def install(self) -> None:
        put = self._put
        if self._renames:
            self._rename()
        if self._rewrites and put.origin:
            with _open(_beside(put.location), os.O_WRONLY) as file:
                mode = stat.S_IMODE(os.fstat(file).st_mode)
                undo = partial(_restore, self._journal, put.location, put.origin.data, mode)
                self._journal.undo.append((put.location.path, undo))
                descriptors.overwrite(file, put.data)
                descriptors.set_mode(file, mode, put.executable)

    def _rename(self) -> None:
        put = self._put
        with _beside(put.location) as (folder, name):
            self._journal.undo.append((put.location.path, self._take_back))
            try:
                os.replace(self._spare, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError as error:
                if error.errno != errno.EBUSY or not put.origin or put.origin is not put.replaces:
                    raise
                # The file is a mount point, as one that is bound into a container is.
                self._discard()
                self._rewrites = True

    def _take_back(self) -> None:
        # Spared from `_discard`: if this fails, the backup is all that is left of the file.
        backup, self._backup = self._backup, None
        with _back_beside(self._journal, self._put.location) as (folder, name):
            if os.access(self._spare, os.F_OK, dir_fd=folder, follow_symlinks=False):
                self._backup = backup  # The rename never happened.
            elif backup:
                _bring_back(self._journal, self._put.location, backup)
            elif self._put.replaces is None:
                os.unlink(name, dir_fd=folder)

    def _discard(self) -> None:
        for name in filter(None, (self._spare, self._backup)):
            _unlink(self._journal, self._put.location, name)

    def _write(
        self,
        spare: bytes,
        data: bytes,
        like: Snapshot | None,
        executable: bool | None,
        *,
        any_owner: bool = False,
    ) -> bool:
        """False, with nothing made, if the owner of `like` cannot be given to a new file."""
        mode = 0o600 if like else 0o777 if executable else 0o666
        with (
            _beside(self._put.location) as (folder, _),
            descriptors.NewFile(folder, spare, mode) as new,
        ):
            if like is None:
                descriptors.overwrite(new.file, data)
            else:
                with _open(_beside(like.location), os.O_RDONLY) as model:
                    if not descriptors.copy_owner(model, new.file) and not any_owner:
                        return False
                    descriptors.overwrite(new.file, data)
                    descriptors.copy_attributes(model, new.file, executable)
            new.keep()
        return True

    def _link(self, file: Snapshot, spare: bytes) -> bool:
        """Gives `file` the name `spare` too. False where the file system will not."""
        with _beside(file.location) as (source, name), _beside(self._put.location) as (folder, _):
            try:
                os.link(name, spare, src_dir_fd=source, dst_dir_fd=folder, follow_symlinks=False)
            except OSError as error:
                if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP):
                    raise
                if file.facts.link is None:
                    return False
                os.symlink(file.facts.link, spare, dir_fd=folder)
        return True


@contextmanager
def _beside(location: Location) -> Iterator[tuple[int, bytes]]:
    """The folder that holds `location`, and its name there."""
    folder, names = location.open_parent()
    with opened(folder):
        if len(names) != 1:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        yield folder, names[0]


def _keep(journal: Journal, real: bytes, folder: int) -> None:
    """Keeps `folder`, which holds the path `real`, if there is room."""
    above = real.rpartition(b"/")[0]
    if above not in journal.folders and len(journal.folders) < _KEPT_FOLDERS:
        journal.folders[above] = os.dup(folder)


def _back_beside(journal: Journal, location: Location) -> _Place:
    """Like `_beside`, but by a kept handle if there is one."""
    above, _, name = location.real.rpartition(b"/")
    kept = journal.folders.get(above)
    return _beside(location) if kept is None else nullcontext((kept, name))


@contextmanager
def _open(place: _Place, access: int) -> Iterator[int]:
    with place as (folder, name):
        file = os.open(name, access | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
    with opened(file):
        if not stat.S_ISREG(os.fstat(file).st_mode):
            raise OSError(errno.EINVAL, "No longer a regular file")
        yield file


def _spare_name() -> bytes:
    return f".toolroll-{os.urandom(8).hex()}.tmp".encode()


def _require_writable(location: Location) -> None:
    """A rename would get past the file's own permissions, so they are asked first."""
    with _beside(location) as (folder, name):
        if not os.access(name, os.W_OK, dir_fd=folder, effective_ids=True, follow_symlinks=False):
            raise PermissionError(errno.EACCES, "The file is read-only")


def _make_folders(location: Location, journal: Journal) -> None:
    folder, names = location.open_parent()
    try:
        # Below a new folder, such a name would also bar the way to removing that folder again.
        if 0 < os.fpathconf(folder, "PC_NAME_MAX") < max(map(len, names)):
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        for depth, name in enumerate(names[:-1], 1):
            below = names[depth:]
            _keep(journal, _above(location, below), folder)
            journal.undo.append((location.path, partial(_remove_folder, journal, location, below)))
            try:
                os.mkdir(name, dir_fd=folder)
            except OSError as error:
                journal.undo.pop()
                if error.errno != errno.EEXIST:
                    raise
            with opened(folder) as parent:
                folder = -1
                folder = os.open(name, FOLDER, dir_fd=parent)
        _keep(journal, location.real, folder)
    finally:
        if folder >= 0:
            os.close(folder)


def _above(location: Location, below: list[bytes]) -> bytes:
    """The real path of the folder that lies above `location` by the names `below`."""
    return location.real.rsplit(b"/", len(below))[0]


def _remove_folder(journal: Journal, location: Location, below: list[bytes]) -> None:
    """Removes that folder, if it is empty."""
    above, _, name = _above(location, below).rpartition(b"/")
    with ExitStack() as stack:
        if (parent := journal.folders.get(above)) is None:
            folder, names = location.open_parent()
            stack.enter_context(opened(folder))
            if names != below:
                return
            parent = stack.enter_context(opened(os.open(b"..", FOLDER, dir_fd=folder)))
        try:
            os.rmdir(name, dir_fd=parent)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.ENOENT):
                raise


def _unlink(journal: Journal, location: Location, spare: bytes) -> None:
    with suppress(FileNotFoundError), _back_beside(journal, location) as (folder, _):
        # On a read-only file system, unlink fails even for what is not there.
        os.stat(spare, dir_fd=folder, follow_symlinks=False)
        os.unlink(spare, dir_fd=folder)


def _bring_back(journal: Journal, location: Location, spare: bytes) -> None:
    with _back_beside(journal, location) as (folder, name):
        if os.access(spare, os.F_OK, dir_fd=folder, follow_symlinks=False):
            os.replace(spare, name, src_dir_fd=folder, dst_dir_fd=folder)
    # A rename between two names of one file leaves both.
    _unlink(journal, location, spare)


def _restore(journal: Journal, location: Location, data: bytes, mode: int) -> None:
    with _open(_back_beside(journal, location), os.O_WRONLY) as file:
        descriptors.overwrite(file, data)
        descriptors.set_mode(file, mode, None)
