"""A copy of toolroll's code in memory that nobody can change, for child Pythons to run. Linux only.

A sandbox needs one when toolroll is installed where its commands can write, as in a virtual
environment in the root. A helper that starts later would otherwise run what a command put there.
"""

import fcntl
import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO


class SealedCode:
    """The package's sources as a zip file, and its extension. They last as long as the process.

    A child needs to inherit `descriptors`. Raises OSError.
    """

    def __init__(self, package: str, extension: str) -> None:
        self._copies = {extension: _sealed_file(lambda copy: _copy_file(extension, copy))}
        if os.path.isdir(package):  # A far side may run from memory already.
            self._copies[package] = _sealed_file(lambda copy: _zip_sources(Path(package), copy))
        self.descriptors = tuple(self._copies.values())

    def path_of(self, original: str) -> str:
        """Where a child finds its copy of the extension, or of a folder of the package."""
        for path, fd in self._copies.items():
            if f"{original}/".startswith(f"{path}/"):
                return f"/proc/self/fd/{fd}{original.removeprefix(path)}"
        return original


def _sealed_file(fill: Callable[[BinaryIO], None]) -> int:
    """The descriptor of a file in memory, which `fill` writes and nothing can write afterwards."""
    if sys.platform != "linux":
        raise OSError("only Linux can seal a file")
    with open(os.memfd_create("toolroll", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING), "wb") as file:
        fill(file)
        file.flush()
        seals = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
        # Above the standard streams, which a host may have closed and a child gets anew.
        return fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 3)


def _copy_file(path: str, copy: BinaryIO) -> None:
    with open(path, "rb") as original:
        shutil.copyfileobj(original, copy)


def _zip_sources(package: Path, copy: BinaryIO) -> None:
    with zipfile.ZipFile(copy, "w", strict_timestamps=False) as archive:
        for source in package.rglob("*.py"):
            archive.write(source, source.relative_to(package))
