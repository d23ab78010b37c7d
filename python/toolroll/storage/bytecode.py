"""Keeps Python from running the old bytecode of a file that has just changed.

Python and pytest take a cached module for current if its source has the same size, and the same
modification time in whole seconds. A quick edit such as `1` to `2` changes neither. Setting the
time ahead would upset `make`, so the cache file is removed, and Python makes it again.
"""

import os
import struct
from contextlib import nullcontext, suppress

from toolroll._native import Location
from toolroll.storage.descriptors import closing_descriptor
from toolroll.storage.folders import open_parent, open_regular_file

# After the magic number: flags, which are 0 unless a hash is used, then the source's time and size.
_HEADER = struct.Struct("<4xIII")


def remove_outdated(location: Location) -> None:
    """Removes the bytecode that would pass for that of the new source file at `location`."""
    with suppress(FileNotFoundError, NotADirectoryError), open_parent(location) as (folder, name):
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        with closing_descriptor(os.open("__pycache__", flags, dir_fd=folder)) as cache:
            source = os.stat(name, dir_fd=folder, follow_symlinks=False)
            header = (0, int(source.st_mtime) & 0xFFFF_FFFF, source.st_size & 0xFFFF_FFFF)
            prefix = os.fsdecode(name).removesuffix("py")
            for cached in os.listdir(cache):
                is_of_source = cached.startswith(prefix) and cached.endswith(".pyc")
                if is_of_source and _header(cache, os.fsencode(cached)) == header:
                    os.unlink(cached, dir_fd=cache)


def _header(cache: int, name: bytes) -> tuple[int, ...] | None:
    with open_regular_file(nullcontext((cache, name)), os.O_RDONLY) as file:
        data = os.read(file, _HEADER.size)
    return _HEADER.unpack(data) if len(data) == _HEADER.size else None
