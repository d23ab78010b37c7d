"""The workspaces that stay open between calls."""

import threading
from dataclasses import replace
from typing import Any

from toolroll import config
from toolroll.concurrency.per_process import PerProcess
from toolroll.config import StrPath
from toolroll.limits import DEFAULT_LIMITS
from toolroll.workspace import Workspace

_KEPT_ROOTS = 4
_KEPT_DEADLINES = 8


class _Kept:
    """The open workspaces. A forked child goes on using those that it inherits."""

    def __init__(self) -> None:
        # By root and then by deadline, the least recently used first.
        # The workspaces on one root share an index.
        self.projects: dict[str, dict[float, Workspace]] = {}
        self.shell: Workspace | None = None


_kept = _Kept()
_kept_lock = PerProcess(threading.Lock)


def project(
    root: StrPath, fs: Any = None, *, seconds: float = DEFAULT_LIMITS.search_seconds
) -> Workspace:
    """A workspace on `root` whose searches stop after `seconds`.

    One that makes way for another is dropped, not closed: a call may still be using it, and its
    index goes with the last that does. Another backend has no index, so nothing of it is kept.
    """
    if fs is not None:
        return _opened(root, fs, seconds)
    real = config.absolute(root, None)
    with _kept_lock.get():
        on_root = _kept.projects.get(real, {})
        workspace = on_root.get(seconds) or _opened(real, None, seconds)
        _mark_used(on_root, seconds, workspace, _KEPT_DEADLINES)
        _mark_used(_kept.projects, real, on_root, _KEPT_ROOTS)
    return workspace


def shell() -> Workspace:
    """The one workspace for commands, wherever they run, so that jobs outlive any project's."""
    with _kept_lock.get():
        _kept.shell = _kept.shell or Workspace("/", index="scan")
        return _kept.shell


def close() -> None:
    """Frees the indexes and ends every command that is still running. Later calls start afresh."""
    with _kept_lock.get():
        projects, commands = _kept.projects, _kept.shell
        _kept.projects, _kept.shell = {}, None
    projects.clear()  # Dropped for the same reason as in `project`.
    if commands:
        commands.close()


def _opened(root: StrPath, fs: Any, seconds: float) -> Workspace:
    return Workspace(root, backend=fs, limits=replace(DEFAULT_LIMITS, search_seconds=seconds))


def _mark_used(recent: dict[Any, Any], key: object, value: object, room: int) -> None:
    """Makes `key` the newest entry of `recent`, and drops the oldest if there are over `room`."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > room:
        del recent[next(iter(recent))]
