"""glob and list_directory."""

import os
from typing import Any

from toolroll.config import StrPath
from toolroll.helpers import workspaces
from toolroll.helpers._reply import Reply, Value, reply
from toolroll.output import misses
from toolroll.profiles._search_tools import one_level
from toolroll.results.search import Coverage
from toolroll.workspace import Workspace, operations_of

_GROUPS = {"file": "files", "dir": "directories", "symlink": "symlinks", "special": "special"}


def glob(
    pattern: str, project_path: StrPath, fs: Any = None, *, cwd: StrPath | None = None
) -> Reply:
    """`{files, count, message}`, with paths relative to the project.

    `pattern` is relative to `cwd`, or starts with it. Only `**` descends: `*.py` is one level.
    """

    def work() -> Value:
        workspace = workspaces.project(project_path, fs)
        found = workspace.glob(one_level(pattern), path=cwd)
        prefix = f"{operations_of(workspace).locate(cwd).path}/" if cwd else None
        if prefix and not found.paths and pattern.startswith(prefix):
            found = workspace.glob(one_level(pattern.removeprefix(prefix)), path=cwd)
        files = list(found.paths)
        hint = None if files else misses.explain(found, misses.Wording(), globs=[pattern])
        message = f"Found {len(files)} file(s).{_gaps(found.coverage)}"
        for notice in filter(None, [hint, *misses.rule_notices(found.coverage)]):
            message += f" [{notice}]"
        return {"files": files, "count": len(files), "message": message}

    return reply(work)


def list_directory(directory_path: StrPath, project_path: StrPath, fs: Any = None) -> Reply:
    """`{files, directories, path}`: every name in a folder, ignored or not.

    Links and special files, if there are any, are under `symlinks` and `special`.
    """

    def work() -> Value:
        with Workspace(project_path, backend=fs, skip_dirs=(), index="scan") as workspace:
            listed = workspace.list(directory_path or ".", include_ignored=True)
        value: Value = {"files": [], "directories": [], "path": os.fspath(directory_path)}
        for entry in listed.entries:
            value.setdefault(_GROUPS[entry.kind], []).append(entry.name)
        if gaps := _gaps(listed.coverage):
            value["errorMessage"] = gaps.lstrip()
        return value

    return reply(work)


def _gaps(coverage: Coverage) -> str:
    """A sentence to append about what a walk left out, or nothing."""
    if coverage.timed_out:
        return " Incomplete: stopped at the deadline. Ask for less."
    if coverage.skipped:
        return f" Incomplete: {coverage.skipped} could not be read, {coverage.skip_reason}."
    return ""
