"""Reaching a located path on the local disk through a descriptor of its folder.

The core opens that folder from the root's own descriptor, and no call here follows a link. So a
path that another program swaps meanwhile cannot lead out of the workspace.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial

from toolroll._native import Location
from toolroll.storage.descriptors import closing_descriptor
from toolroll.storage.writer import Journal

# Gives a folder's descriptor and the name of one entry in it, for the length of a block.
OpenParent = AbstractContextManager[tuple[int, bytes]]

_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_KEPT_FOLDERS = 8


@contextmanager
def open_parent(location: Location) -> Iterator[tuple[int, bytes]]:
    """Opens the folder that holds `location`. Yields its descriptor and the name in it."""
    folder, names = location.open_parent()
    with closing_descriptor(folder):
        if len(names) != 1:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        yield folder, names[0]


@contextmanager
def open_regular_file(parent: OpenParent, access: int) -> Iterator[int]:
    """Opens the entry that `parent` names. A link, pipe or device in its place is refused."""
    with parent as (folder, name):
        file = os.open(name, access | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
    with closing_descriptor(file):
        if not stat.S_ISREG(os.fstat(file).st_mode):
            raise OSError(errno.EINVAL, "No longer a regular file")
        yield file


class KeptFolders:
    """Descriptors of the first few folders that a transaction touches, kept open for undoing it.

    With them, undoing works though a folder is renamed or the process runs out of descriptors.
    Only a few are kept, so that a patch may touch any number of folders.
    """

    def __init__(self) -> None:
        self._by_real_path: dict[bytes, int] = {}

    def keep(self, folder: int, real: bytes) -> None:
        """Keeps a copy of `folder`, the parent of the path `real`, if there is room."""
        parent_path = real.rpartition(b"/")[0]
        if parent_path not in self._by_real_path and len(self._by_real_path) < _MAX_KEPT_FOLDERS:
            self._by_real_path[parent_path] = os.dup(folder)

    def parent_of(self, real: bytes) -> int | None:
        """The kept descriptor of the parent of the path `real`, if there is one."""
        return self._by_real_path.get(real.rpartition(b"/")[0])

    def reopen_parent(self, location: Location) -> OpenParent:
        """Like `open_parent`, but by a kept descriptor if there is one."""
        folder = self.parent_of(location.real)
        if folder is None:
            return open_parent(location)
        return nullcontext((folder, location.real.rpartition(b"/")[2]))

    def close(self) -> None:
        for folder in self._by_real_path.values():
            os.close(folder)


def make_parents(location: Location, journal: Journal, kept: KeptFolders) -> None:
    """Makes the missing folders above `location`, and journals the removal of each."""
    folder, names = location.open_parent()
    try:
        # A name that is too long is refused first. Below a new folder it would also make
        # `open_parent` fail, and that folder could then not be removed again.
        if 0 < os.fpathconf(folder, "PC_NAME_MAX") < max(map(len, names)):
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        for depth, name in enumerate(names[:-1], 1):
            below = names[depth:]
            kept.keep(folder, _ancestor(location, below))
            journal.undo.append((location.path, partial(_remove_if_empty, location, below, kept)))
            try:
                os.mkdir(name, dir_fd=folder)
            except OSError as error:
                journal.undo.pop()  # Any folder that is there is not ours to remove.
                if error.errno != errno.EEXIST:
                    raise
            parent, folder = folder, os.open(name, _FOLDER_FLAGS, dir_fd=folder)
            os.close(parent)
        kept.keep(folder, location.real)
    finally:
        os.close(folder)


def _ancestor(location: Location, below: list[bytes]) -> bytes:
    """The real path of the folder from which the names `below` lead to `location`."""
    return location.real.rsplit(b"/", len(below))[0]


def _remove_if_empty(location: Location, below: list[bytes], kept: KeptFolders) -> None:
    """Removes the folder from which the names `below` lead to `location`, if it is empty."""
    real = _ancestor(location, below)
    with ExitStack() as stack:
        parent = kept.parent_of(real)
        if parent is None:
            deepest, names = location.open_parent()
            stack.enter_context(closing_descriptor(deepest))
            if names != below:
                return  # It was never made, or a folder in it remains.
            parent = os.open(b"..", _FOLDER_FLAGS, dir_fd=deepest)
            stack.enter_context(closing_descriptor(parent))
        try:
            os.rmdir(real.rpartition(b"/")[2], dir_fd=parent)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.ENOENT):
                raise
