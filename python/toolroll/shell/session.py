"""What a persistent shell carries from one command to the next.

Each command gets a new bash, so nothing that it does to its shell can break the next one.
"""

import os
import threading

from toolroll import _native
from toolroll.shell.invocation import Changes, Invocation

# bash sets these anew each time. The last two would carry `set -e` and the like.
_NOT_CARRIED = (b"_", b"PWD", b"SHLVL", b"SHELLOPTS", b"BASHOPTS")
# More could leave no room to start the next command.
_MAX_EXPORT_BYTES = 512 * 1024


class Carried:
    """Only what a command changed is taken, so commands that overlap don't undo each other."""

    def __init__(self, root: bytes) -> None:
        self._root = self._cwd = root
        self._exports: Changes = {}
        self._lock = threading.Lock()

    def start(self, cwd: bytes | None) -> tuple[bytes, Changes, tuple[str, ...]]:
        """The folder and exports for a command, and a notice if the carried folder has gone."""
        with self._lock:
            folder, exports = cwd or self._cwd, dict(self._exports)
        if cwd or (os.path.isdir(folder) and os.access(folder, os.X_OK)):
            return folder, exports, ()
        return self._root, exports, (f"{_native.show_name(folder)} is gone; this ran in the root",)

    def update(self, given: Invocation, report: bytes, *, moved: bool) -> tuple[str, ...]:
        """Takes the shell's report. `moved` says that it did not start in the carried folder."""
        folder, _, listing = report.partition(b"\n\0")
        if not folder.startswith(b"/"):
            return ("the shell ended early, so its cd and exports were not carried over",)
        now = dict(entry.partition(b"=")[::2] for entry in listing.split(b"\0") if entry)
        changes = {
            name: now.get(name)
            for name in now.keys() | given.variables.keys()
            if now.get(name) != given.variables.get(name) and name not in _NOT_CARRIED
        }
        with self._lock:
            if moved or folder != given.cwd:
                self._cwd = folder
            exports = {**self._exports, **changes}
            size = sum(len(name) + len(value or b"") for name, value in exports.items())
            if not listing.endswith(b"\0\0") or size > _MAX_EXPORT_BYTES:
                return ("this command's exports could not be carried over",)
            self._exports = exports
        return ()

    def forget(self) -> None:
        with self._lock:
            self._cwd, self._exports = self._root, {}
