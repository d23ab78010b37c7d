"""Writing through file descriptors, and carrying one file's attributes to another."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

_ACL = "system.posix_acl_access"
# These vouch for the old content, and the kernel drops or renews them on a write.
_OF_CONTENT = ("security.capability", "security.ima", "security.evm")


@contextmanager
def opened(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class NewFile:
    """A file that is gone after the block unless `keep` was called.

    Where the system allows, it has no name until then, so not even a kill leaves a part of it.
    """

    def __init__(self, folder: int, name: bytes, mode: int) -> None:
        self._folder, self._name = folder, name
        self._kept = False
        nameless = _nameless(folder, mode)
        self._named = nameless is None
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW
        self.file = os.open(name, flags, mode, dir_fd=folder) if nameless is None else nameless

    def keep(self) -> None:
        if not self._named:
            os.link(f"/proc/self/fd/{self.file}", self._name, dst_dir_fd=self._folder)
        self._kept = True

    def __enter__(self) -> "NewFile":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.file)
        if self._named and not self._kept:
            os.unlink(self._name, dir_fd=self._folder)


def _nameless(folder: int, mode: int) -> int | None:
    if not hasattr(os, "O_TMPFILE") or not os.access("/proc/self/fd", os.X_OK):
        return None
    try:
        return os.open(".", os.O_WRONLY | os.O_TMPFILE, mode, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ENOTSUP, errno.EISDIR, errno.EINVAL):
            return None
        raise


def overwrite(file: int, data: bytes) -> None:
    """Writes before it truncates, so that the old content's space is there for a rollback."""
    rest = memoryview(data)
    while rest:
        rest = rest[os.pwrite(file, rest, len(data) - len(rest)) :]
    if os.fstat(file).st_size != len(data):
        os.ftruncate(file, len(data))


def copy_owner(model: int, file: int) -> bool:
    """False if this process may not give `file` the owner and group of `model`."""
    wanted, has = os.fstat(model), os.fstat(file)
    try:
        if (wanted.st_uid, wanted.st_gid) != (has.st_uid, has.st_gid):
            os.fchown(file, wanted.st_uid, wanted.st_gid)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EINVAL, errno.ENOTSUP):
            return False
        raise
    return True


def copy_attributes(model: int, file: int, executable: bool | None) -> None:
    """The mode, and such extended attributes (ACLs among them) as this process may set."""
    if hasattr(os, "listxattr"):
        with _where_allowed():
            os.removexattr(file, _ACL)  # Inherited from the folder.
        with _where_allowed():
            for name in set(os.listxattr(model)).difference(_OF_CONTENT):
                with _where_allowed():
                    os.setxattr(file, name, os.getxattr(model, name))
    set_mode(file, stat.S_IMODE(os.fstat(model).st_mode), executable)


def set_mode(file: int, mode: int, executable: bool | None) -> None:
    """Whoever may read an executable file may run it."""
    if executable is not None:
        mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
    if stat.S_IMODE(os.fstat(file).st_mode) != mode:
        os.fchmod(file, mode)


@contextmanager
def _where_allowed() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.ENODATA):
            raise
