"""`Writer` on the local disk.

A file is prepared under a temporary name in its own folder, and then renamed into place, so that a
reader or a kill never finds a part of it. `_Strategy` has the exceptions.
"""

import enum
import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from toolroll._native import Location
from toolroll.storage import bytecode, descriptors
from toolroll.storage.folders import KeptFolders, make_parents, open_parent, open_regular_file
from toolroll.storage.writer import Batch, FileStat, FileWrite, Journal, Snapshot, being_replaced


class DiskWriter:
    """Changes files on the local disk."""

    def inspect(self, location: Location) -> FileStat | None:
        link_target = None
        try:
            with open_parent(location) as (folder, name):
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                if stat.S_ISLNK(status.st_mode):
                    link_target = os.readlink(name, dir_fd=folder)
        except FileNotFoundError:
            return None
        except OSError as error:
            if error.errno == errno.EINVAL:  # No longer a link.
                raise being_replaced(location.path) from error
            raise
        has_hard_links = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
        return FileStat(
            version=(status.st_ino, status.st_size, status.st_mtime_ns),
            executable=link_target is None and bool(status.st_mode & stat.S_IXUSR),
            hard_link_id=(status.st_dev, status.st_ino) if has_hard_links else None,
            link_target=link_target,
        )

    @contextmanager
    def begin(self, journal: Journal) -> Iterator[Batch]:
        with closing(KeptFolders()) as kept:
            yield _DiskBatch(journal, kept)


class _DiskBatch:
    """One transaction's `Batch` on the local disk."""

    def __init__(self, journal: Journal, kept: KeptFolders) -> None:
        self._journal = journal
        self._kept = kept
        # By the temporary name of each removed file: its real path, and the step that unlinks it.
        self._removed: dict[bytes, tuple[bytes, Callable[[], None]]] = {}

    def stage(self, write: FileWrite) -> Callable[[], None]:
        if write.replaces is None:
            make_parents(write.location, self._journal, self._kept)
        else:
            with open_parent(write.location) as (folder, _):
                self._kept.keep(folder, write.location.real)
        if write.location.real.endswith(b".py"):
            self._journal.cleanup.append(partial(bytecode.remove_outdated, write.location))
        return _StagedFile(write, self._journal, self._kept).install

    def remove(self, file: Snapshot) -> None:
        """Renames the file to a temporary name, which is unlinked once all has succeeded."""
        location, backup = file.location, _temporary_name()
        undo = partial(_restore_backup, self._kept, location, backup)
        self._journal.undo.append((location.path, undo))
        cleanup = partial(_remove_temporary, self._kept, location, backup)
        self._journal.cleanup.append(cleanup)
        self._removed[backup] = (location.real, cleanup)
        with open_parent(location) as (folder, name):
            self._kept.keep(folder, location.real)
            os.replace(name, backup, src_dir_fd=folder, dst_dir_fd=folder)

    def remove_folder(self, location: Location) -> None:
        """Renames the folder to a temporary name, with the removed files that are still in it."""
        backup = _temporary_name()
        with open_parent(location) as (folder, name):
            self._kept.keep(folder, location.real)
            if any(
                not is_dir and entry not in self._removed
                for _, entry, is_dir in _tree(folder, name)
            ):
                raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
            undo = partial(_restore_backup, self._kept, location, backup)
            self._journal.undo.append((location.path, undo))
            os.replace(name, backup, src_dir_fd=folder, dst_dir_fd=folder)
        # The removed files are no longer at their paths, so they are unlinked with the folder.
        inside = {
            step for real, step in self._removed.values() if real.startswith(location.real + b"/")
        }
        self._journal.cleanup[:] = [step for step in self._journal.cleanup if step not in inside]
        self._journal.cleanup.append(partial(self._unlink_folder, location, backup))

    def _unlink_folder(self, location: Location, backup: bytes) -> None:
        """Removes what `remove_folder` renamed. A file that has come into it since is spared."""
        with self._kept.reopen_parent(location) as (folder, _):
            for parent, name, is_dir in _tree(folder, backup):
                if is_dir:
                    os.rmdir(name, dir_fd=parent)
                elif name in self._removed:
                    os.unlink(name, dir_fd=parent)
            os.rmdir(backup, dir_fd=folder)


class _Strategy(enum.Enum):
    """How a file gets to its path with its new content.

    Only renaming a new file is atomic. But a new file cannot take the place of one that has other
    hard links, or an owner that this process may not assign. The first row that fits decides:

    | the file                                        | strategy         | what is staged |
    |-------------------------------------------------|------------------|----------------|
    | is new, or changes and can be replaced by one   | NEW_FILE         | a new file     |
    | stays at its path                               | REWRITE          | nothing        |
    | moves, unchanged                                | LINK             | a hard link    |
    | moves and changes                               | LINK_AND_REWRITE | a hard link    |

    What is staged is renamed into place, and a rewrite then overwrites the file where it is. Two
    cases show only on trying: where no hard link can be made, as across file systems, a move falls
    back to NEW_FILE with any owner; and a mount point, which no rename can replace, to REWRITE.
    """

    NEW_FILE = enum.auto()
    REWRITE = enum.auto()
    LINK = enum.auto()
    LINK_AND_REWRITE = enum.auto()


class _StagedFile:
    """One write, prepared as far as it can be without changing a file. `install` completes it."""

    def __init__(self, write: FileWrite, journal: Journal, kept: KeptFolders) -> None:
        self._write = write
        self._journal = journal
        self._kept = kept
        # Temporary names in the file's folder: of what is staged, and of the file that it replaces.
        self._staged_name = _temporary_name()
        self._backup_name: bytes | None = None
        journal.undo.append((write.location.path, self._discard))
        self._strategy = self._stage()
        if write.replaces and self._needs_backup():
            self._back_up(write.replaces)

    def install(self) -> None:
        """Puts the new content at its path."""
        if self._strategy is not _Strategy.REWRITE:
            self._rename_into_place()
        if self._strategy in (_Strategy.REWRITE, _Strategy.LINK_AND_REWRITE):
            self._rewrite_in_place()

    def _stage(self) -> _Strategy:
        """Chooses by the table of `_Strategy`, and makes what that strategy stages."""
        write, origin, name = self._write, self._write.origin, self._staged_name
        if origin is None:
            self._create(name, write.data, write.executable)
            return _Strategy.NEW_FILE
        changes = write.data != origin.data or write.executable is not None
        if changes:
            _require_writable(origin.location)
            has_one_name = origin.stat.hard_link_id is None
            if has_one_name and self._create_like(origin, name, write.data, write.executable):
                return _Strategy.NEW_FILE
        if write.is_update:
            return _Strategy.REWRITE
        if self._link(origin, name):
            return _Strategy.LINK_AND_REWRITE if changes else _Strategy.LINK
        self._create_like(origin, name, write.data, write.executable, any_owner=True)
        return _Strategy.NEW_FILE

    def _needs_backup(self) -> bool:
        """Whether there is a rename, and a step after it that could fail."""
        if self._strategy is _Strategy.REWRITE:
            return False
        return self._strategy is _Strategy.LINK_AND_REWRITE or not self._write.is_only_step

    def _back_up(self, replaced: Snapshot) -> None:
        name = self._backup_name = _temporary_name()
        cleanup = partial(_remove_temporary, self._kept, self._write.location, name)
        self._journal.cleanup.append(cleanup)
        if not self._link(replaced, name):
            self._create_like(replaced, name, replaced.data, executable=None, any_owner=True)

    def _rename_into_place(self) -> None:
        location = self._write.location
        with open_parent(location) as (folder, name):
            self._journal.undo.append((location.path, self._undo_rename))
            try:
                os.replace(self._staged_name, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError as error:
                if error.errno != errno.EBUSY or not self._write.is_update:
                    raise
                # The file is a mount point, as one that is bound into a container is.
                self._discard()
                self._strategy = _Strategy.REWRITE

    def _rewrite_in_place(self) -> None:
        write = self._write
        assert write.origin is not None, "only a file that exists is rewritten"
        with open_regular_file(open_parent(write.location), os.O_WRONLY) as file:
            mode = stat.S_IMODE(os.fstat(file).st_mode)
            undo = partial(_restore_content, self._kept, write.location, write.origin.data, mode)
            self._journal.undo.append((write.location.path, undo))
            descriptors.overwrite(file, write.data)
            descriptors.set_mode(file, mode, write.executable)

    def _undo_rename(self) -> None:
        # The backup is hidden from `_discard`: if this step fails, it is all that is left.
        backup, self._backup_name = self._backup_name, None
        with self._kept.reopen_parent(self._write.location) as (folder, name):
            if _exists(folder, self._staged_name):
                self._backup_name = backup  # The rename never happened.
            elif backup:
                _restore_backup(self._kept, self._write.location, backup)
            elif self._write.replaces is None:
                os.unlink(name, dir_fd=folder)

    def _discard(self) -> None:
        """Removes the staged file and the backup."""
        _remove_temporary(self._kept, self._write.location, self._staged_name)
        if self._backup_name:
            _remove_temporary(self._kept, self._write.location, self._backup_name)

    def _create(self, name: bytes, data: bytes, executable: bool | None) -> None:
        """Makes the file `name`, with the mode that the umask gives."""
        with (
            open_parent(self._write.location) as (folder, _),
            descriptors.NewFile(folder, name, 0o777 if executable else 0o666) as new,
        ):
            descriptors.overwrite(new.descriptor, data)
            new.keep()

    def _create_like(
        self,
        original: Snapshot,
        name: bytes,
        data: bytes,
        executable: bool | None,
        *,
        any_owner: bool = False,
    ) -> bool:
        """Makes the file `name`, with the owner, mode and extended attributes of `original`.

        Unless `any_owner`, it makes nothing and returns False if the owner cannot be assigned.
        """
        with (
            open_parent(self._write.location) as (folder, _),
            descriptors.NewFile(folder, name, 0o600) as new,
        ):
            with open_regular_file(open_parent(original.location), os.O_RDONLY) as source:
                if not descriptors.copy_owner(source, new.descriptor) and not any_owner:
                    return False
                descriptors.overwrite(new.descriptor, data)
                descriptors.copy_attributes(source, new.descriptor, executable)
            new.keep()
        return True

    def _link(self, file: Snapshot, name: bytes) -> bool:
        """Makes `name` a hard link to `file`. False where the file system will not."""
        with (
            open_parent(file.location) as (source, old_name),
            open_parent(self._write.location) as (folder, _),
        ):
            try:
                os.link(old_name, name, src_dir_fd=source, dst_dir_fd=folder, follow_symlinks=False)
            except OSError as error:
                if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP):
                    raise
                if file.stat.link_target is None:
                    return False
                # For a symbolic link, a second one with the same target is as good.
                os.symlink(file.stat.link_target, name, dir_fd=folder)
        return True


def _tree(folder: int, name: bytes) -> Iterator[tuple[int, bytes, bool]]:
    """The entries below `name`, deepest first: parent, name, and whether each is a folder."""

    def fail(error: OSError) -> None:
        raise error

    for _, folders, files, parent in os.fwalk(name, topdown=False, onerror=fail, dir_fd=folder):
        for entry in (*folders, *files):
            mode = os.stat(entry, dir_fd=parent, follow_symlinks=False).st_mode
            yield parent, entry, stat.S_ISDIR(mode)


def _temporary_name() -> bytes:
    return f".toolroll-{os.urandom(8).hex()}.tmp".encode()


def _exists(folder: int, name: bytes) -> bool:
    """Whether `name` is in `folder`. Unlike `os.access`, it raises if the system will not say."""
    try:
        os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return False
    return True


def _require_writable(location: Location) -> None:
    """Refuses a read-only file, which a rename would otherwise replace all the same."""
    with open_parent(location) as (folder, name):
        if os.access(name, os.W_OK, dir_fd=folder, effective_ids=True, follow_symlinks=False):
            return
    # `os.access` also says no when the call itself fails, as under a seccomp filter. Opening tells
    # why. It is not tried first, since programs that watch the file would take it for a write.
    try:
        with open_regular_file(open_parent(location), os.O_WRONLY):
            pass
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise PermissionError(errno.EACCES, "The file is read-only") from error
        if error.errno != errno.ETXTBSY:  # A running program, which a rename can replace.
            raise


def _remove_temporary(kept: KeptFolders, location: Location, name: bytes) -> None:
    """Unlinks `name` in the folder of `location`, if it is there."""
    with suppress(FileNotFoundError), kept.reopen_parent(location) as (folder, _):
        # On a read-only file system, unlink fails even for what is not there.
        os.stat(name, dir_fd=folder, follow_symlinks=False)
        os.unlink(name, dir_fd=folder)


def _restore_backup(kept: KeptFolders, location: Location, backup: bytes) -> None:
    """Renames `backup` to `location`, if it was made."""
    with kept.reopen_parent(location) as (folder, name):
        if _exists(folder, backup):
            os.replace(backup, name, src_dir_fd=folder, dst_dir_fd=folder)
    # A rename between two names of one file leaves both.
    _remove_temporary(kept, location, backup)


def _restore_content(kept: KeptFolders, location: Location, data: bytes, mode: int) -> None:
    """Undoes a rewrite in place."""
    with open_regular_file(kept.reopen_parent(location), os.O_WRONLY) as file:
        descriptors.overwrite(file, data)
        descriptors.set_mode(file, mode, executable=None)
