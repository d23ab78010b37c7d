"""Writing through file descriptors, and carrying one file's attributes to another."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from toolroll.storage.writer import with_executable_bit

_ACL = "system.posix_acl_access"
# Attributes that certify a file's content. The kernel drops or renews them on a write.
_CONTENT_ATTRIBUTES = ("security.capability", "security.ima", "security.evm")


@contextmanager
def closing_descriptor(descriptor: int) -> Iterator[int]:
    """Closes `descriptor` when the block ends."""
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class NewFile:
    """A new file, open for writing, that is gone after the block unless `keep` was called.

    Where the system allows, it has no name until then, so not even a kill leaves a part of it.
    """

    def __init__(self, folder: int, name: bytes, mode: int) -> None:
        self._folder = folder
        self._name = name
        self._kept = False
        descriptor = _open_unnamed(folder, mode)
        self._has_name = descriptor is None
        if descriptor is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW
            descriptor = os.open(name, flags, mode, dir_fd=folder)
        self.descriptor = descriptor

    def keep(self) -> None:
        if not self._has_name:
            os.link(f"/proc/self/fd/{self.descriptor}", self._name, dst_dir_fd=self._folder)
        self._kept = True

    def __enter__(self) -> "NewFile":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.descriptor)
        if self._has_name and not self._kept:
            os.unlink(self._name, dir_fd=self._folder)


def _open_unnamed(folder: int, mode: int) -> int | None:
    """Opens a file in `folder` that can be given a name later. None where that is unsupported."""
    if not hasattr(os, "O_TMPFILE") or not os.access("/proc/self/fd", os.X_OK):
        return None
    try:
        return os.open(".", os.O_WRONLY | os.O_TMPFILE, mode, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ENOTSUP, errno.EISDIR, errno.EINVAL):
            return None
        raise


def overwrite(file: int, data: bytes) -> None:
    """Makes `data` the whole content of `file`.

    It writes before it truncates, so that the old content's space is still there for a rollback.
    """
    rest = memoryview(data)
    while rest:
        rest = rest[os.pwrite(file, rest, len(data) - len(rest)) :]
    if os.fstat(file).st_size != len(data):
        os.ftruncate(file, len(data))


def copy_owner(source: int, file: int) -> bool:
    """Gives `file` the owner and group of `source`. False if this process may not."""
    wanted, actual = os.fstat(source), os.fstat(file)
    try:
        if (wanted.st_uid, wanted.st_gid) != (actual.st_uid, actual.st_gid):
            os.fchown(file, wanted.st_uid, wanted.st_gid)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EINVAL, errno.ENOTSUP):
            return False
        raise
    return True


def copy_attributes(source: int, file: int, executable: bool | None) -> None:
    """Copies the mode, and such extended attributes (ACLs too) as this process may set."""
    if sys.platform == "linux" and hasattr(os, "listxattr"):
        with _ignoring_refusals():
            os.removexattr(file, _ACL)  # Inherited from the folder.
        with _ignoring_refusals():
            for name in set(os.listxattr(source)).difference(_CONTENT_ATTRIBUTES):
                with _ignoring_refusals():
                    os.setxattr(file, name, os.getxattr(source, name))
    set_mode(file, stat.S_IMODE(os.fstat(source).st_mode), executable)


def set_mode(file: int, mode: int, executable: bool | None) -> None:
    """Gives `file` this mode, with the executable bit changed unless `executable` is None."""
    mode = with_executable_bit(mode, executable)
    if stat.S_IMODE(os.fstat(file).st_mode) != mode:
        os.fchmod(file, mode)


@contextmanager
def _ignoring_refusals() -> Iterator[None]:
    """Skips the rest of the block if an attribute is forbidden, unsupported or absent."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.ENODATA):
            raise
