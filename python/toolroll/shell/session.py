"""What a persistent shell carries from one command to the next.

Each command gets a new bash, so nothing that it does to its shell can break the next one.
"""

import threading
from collections.abc import Callable

from toolroll import _native
from toolroll.shell.invocation import EnvChanges, Invocation

# bash sets these anew each time. The last two would carry `set -e` and the like.
_NOT_CARRIED = (b"_", b"PWD", b"SHLVL", b"SHELLOPTS", b"BASHOPTS")
# More could leave no room to start the next command.
_MAX_EXPORT_BYTES = 512 * 1024


class SessionState:
    """The working folder and exported variables of a persistent shell.

    Only what a command changed is taken from its report, so commands that overlap don't undo each
    other. `is_folder` looks at a path as commands see it, which in a sandbox the host may not.
    """

    def __init__(self, root: bytes, is_folder: Callable[[bytes], bool]) -> None:
        self._root = root
        self._is_folder = is_folder
        self._cwd = root
        self._exports: EnvChanges = {}
        self._lock = threading.Lock()

    def for_command(self, cwd: bytes | None) -> tuple[bytes, EnvChanges, tuple[str, ...]]:
        """The folder and exports for a command, and a notice if the session's folder has gone.

        `cwd` is the folder that the call asked for, if any.
        """
        with self._lock:
            folder, exports = cwd or self._cwd, dict(self._exports)
        # Looking up `.` in it takes the right to enter it. A seccomp filter may refuse `os.access`.
        if cwd or self._is_folder(folder + b"/."):
            return folder, exports, ()
        return self._root, exports, (f"{_native.show_name(folder)} is gone; this ran in the root",)

    def update(self, invocation: Invocation, report: bytes, *, moved: bool) -> tuple[str, ...]:
        """Applies the report that bash wrote as it ended. Returns a notice of what was not kept.

        `moved` says that the command did not start in the session's folder.
        """
        folder, _, listing = report.partition(b"\n\0")
        if not folder.startswith(b"/"):
            return ("the shell ended early, so its cd and exports were not carried over",)
        exported = _parse_variables(listing)
        changes = {
            name: exported.get(name)
            for name in exported.keys() | invocation.variables.keys()
            if exported.get(name) != invocation.variables.get(name) and name not in _NOT_CARRIED
        }
        with self._lock:
            if moved or folder != invocation.cwd:
                self._cwd = folder
            exports = {**self._exports, **changes}
            size = sum(len(name) + len(value or b"") for name, value in exports.items())
            if not listing.endswith(b"\0\0") or size > _MAX_EXPORT_BYTES:
                return ("this command's exports could not be carried over",)
            self._exports = exports
        return ()

    def forget(self) -> None:
        """Goes back to the root, with no exports."""
        with self._lock:
            self._cwd = self._root
            self._exports = {}


def _parse_variables(listing: bytes) -> dict[bytes, bytes]:
    """The variables in the output of `env -0`."""
    variables = {}
    for entry in listing.split(b"\0"):
        if entry:
            name, _, value = entry.partition(b"=")
            variables[name] = value
    return variables
