"""Removing a sandbox's folder, whatever commands have left in it."""

import os
import shutil
from contextlib import suppress


def remove_folder(path: str) -> None:
    """Removes a folder, also if folders in it are read-only. What is nested too deeply stays."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
        for folder, names, _ in os.walk(path):
            for inner in (os.path.join(folder, name) for name in names):
                with suppress(OSError):
                    if not os.path.islink(inner):
                        os.chmod(inner, 0o700)
        shutil.rmtree(path, ignore_errors=True)
