"""`get_files`: the whole text of several files, with a marker for each that cannot be given."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from toolroll.concurrency import threads
from toolroll.config import StrPath, strings
from toolroll.errors import ToolError
from toolroll.helpers import workspaces
from toolroll.operations import PathInfo
from toolroll.workspace import Workspace, operations_of

FileFilter = Callable[[str], Any]

_MAX_BYTES = 1024 * 1024
_STATUSES = ("blocked", "allow-example", "allow")
_IGNORED = "[IGNORED]"
_MISSING = "[DOES_NOT_EXIST]"
_UNREADABLE = "[ERROR_READING_FILE]"
_MARKERS = {
    "path_escape": "[OUTSIDE_PROJECT]",
    "not_found": _MISSING,
    "not_a_directory": _MISSING,
}


def get_files(
    file_paths: Iterable[StrPath],
    cwd: StrPath,
    fs: Any = None,
    *,
    file_filter: FileFilter | None = None,
) -> dict[str, str]:
    """Each path as given, and the file's text or a marker such as `[DOES_NOT_EXIST]`.

    `file_filter` is given a path relative to `cwd` and answers `{"status": ...}`: `"blocked"` gives
    `[IGNORED]`, `"allow"` leaves it to the ignore rules, and `"allow-example"` overrules them.
    """
    paths = strings(file_paths)
    try:
        reader = _Reader(workspaces.project(cwd, fs), file_filter)
    except ToolError as error:
        return dict.fromkeys(paths, _MARKERS.get(error.code, _UNREADABLE))
    except UnicodeEncodeError:
        return dict.fromkeys(paths, _UNREADABLE)
    return {path: reader.text_or_marker(path) for path in dict.fromkeys(paths)}


class _Reader:
    """Reads the files of one `get_files` call.

    A file is ignored if its folder's listing leaves it out, so each folder is listed once.
    """

    def __init__(self, workspace: Workspace, file_filter: FileFilter | None) -> None:
        self._workspace, self._filter = workspace, file_filter
        self._operations = operations_of(workspace)
        self._visible: dict[str, set[str]] = {}

    def text_or_marker(self, path: str) -> str:
        try:
            return self._read(self._operations.locate(path))
        except ToolError as error:
            return _MARKERS.get(error.code, _UNREADABLE)

    def _read(self, place: PathInfo) -> str:
        # A link is judged by its own name and by its target's.
        names = dict.fromkeys((place.path, place.resolved))
        statuses = {name: self._status(name) for name in names}
        if "blocked" in statuses.values():
            return _IGNORED
        if place.kind is None:
            return _MISSING
        if any(status == "allow" and self._ignored(name) for name, status in statuses.items()):
            return _IGNORED
        try:
            return self._operations.read_text(place.path, _MAX_BYTES)
        except ToolError as error:
            if error.code != "too_large":
                raise
            return f"[TOO_LARGE] [{self._size(place.resolved) / _MAX_BYTES:.2f}Mb]"

    def _status(self, path: str) -> str:
        if self._filter is None:
            return "allow"
        verdict = threads.await_if_needed(self._filter(path))
        status = verdict.get("status") if isinstance(verdict, Mapping) else verdict
        if status not in _STATUSES:
            raise ValueError(f"file_filter must give a status from {_STATUSES}, not {verdict!r}")
        return str(status)

    def _ignored(self, path: str) -> bool:
        """Whether the ignore rules leave out `path`, or a folder above it."""
        while path not in ("", "."):
            folder = posixpath.dirname(path)
            if folder not in self._visible:
                listed = self._workspace.list(folder or ".")
                if listed.truncated or listed.coverage.skipped:
                    raise ToolError("io_error", f"{folder} could not be listed.")
                self._visible[folder] = {entry.path for entry in listed.entries}
            if path not in self._visible[folder]:
                return True
            path = folder
        return False

    def _size(self, path: str) -> int:
        folder = posixpath.dirname(path) or "."
        for entry in self._workspace.list(folder, include_ignored=True, details=True).entries:
            if entry.path == path and entry.size is not None:
                return entry.size
        raise ToolError("not_found", f"{path} is gone.")
