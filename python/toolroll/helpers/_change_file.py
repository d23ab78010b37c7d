"""change_file and run_file_change_hooks."""

import os
from collections.abc import Mapping
from typing import Any

from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.helpers import workspaces
from toolroll.helpers._reply import Reply, Value, reply
from toolroll.requests import ApplyPatch, ChangeRequest, Edit, EditFile, WriteFile
from toolroll.results.changes import FileChange
from toolroll.workspace import operations_of

_SPELLINGS = {
    **dict.fromkeys(("oldStr", "old"), "old_str"),
    **dict.fromkeys(("newStr", "new"), "new_str"),
    "allowMultiple": "allow_multiple",
}
_REPLACEMENT = ("old_str", "new_str", "allow_multiple")
# `instructions` is the model's account of its change, and has no effect on it.
_PARAMETERS = ("path", "content", "type", "instructions", "replacements", *_REPLACEMENT)


def change_file(parameters: Mapping[str, Any], cwd: StrPath, fs: Any = None) -> Reply:
    """`{file, message, unifiedDiff}`. `parameters` has `path`, and one of these:

    `content`, the whole text, or with `"type": "patch"` a unified diff; `old_str` and `new_str`
    (or `oldStr` and `newStr`); `replacements`, a list of those, made in order and all or none.
    """
    path = parameters.get("path") if isinstance(parameters, Mapping) else None
    file = os.fspath(path) if isinstance(path, str | os.PathLike) else ""

    def work() -> Value:
        given = _checked(parameters, "parameters", _PARAMETERS)
        if not file:
            raise ToolError("invalid_input", "path is required.")
        changed = operations_of(workspaces.project(cwd, fs)).change(_request(file, given))
        notices = [f"[{notice}]" for notice in changed.files[0].notices]
        message = "\n".join([_message(changed.files[0]), *notices])
        return {"message": message, "unifiedDiff": changed.diff}

    return reply(work, file=file)


def run_file_change_hooks() -> None:
    """Does nothing, as in Codebuff's SDK. `Toolkit(on_change=...)` runs a hook after a change."""


def _request(path: str, given: Value) -> ChangeRequest:
    """The one change that the parameters ask for."""
    single = {key: given[key] for key in _REPLACEMENT if key in given}
    replaces = bool(single.get("old_str") or single.get("new_str"))
    several = given.get("replacements")
    writes = bool(given.get("content")) or ("content" in given and not (replaces or several))
    if [writes, replaces, bool(several)].count(True) != 1:
        advice = "content, old_str with new_str, or replacements"
        raise ToolError("invalid_input", f"Give exactly one of {advice}.")
    if given.get("type", "file") not in ("file", "patch"):
        raise ToolError("invalid_input", "type must be file or patch.")
    if not writes:
        listed = several if isinstance(several, list | tuple) and several else [several or single]
        return EditFile(path, [*map(_edit, listed)])
    if given.get("type") == "patch":
        return ApplyPatch(_text(given, "content"), path)
    # These workspaces serve every caller, so what one of them last wrote says nothing of another.
    return WriteFile(path, _text(given, "content"), check_stale=False)


def _edit(replacement: object) -> Edit:
    given = _checked(replacement, "A replacement", _REPLACEMENT)
    every = given.get("allow_multiple", False)
    if not isinstance(every, bool):
        raise ToolError("invalid_input", "allow_multiple must be true or false.")
    return Edit(_text(given, "old_str"), _text(given, "new_str"), every)


def _checked(given: object, what: str, keys: tuple[str, ...]) -> Value:
    """The mapping `given` with its keys respelled and checked, and without None values."""
    if not isinstance(given, Mapping):
        raise ToolError("invalid_input", f"{what} must be a mapping.")
    checked: Value = {}
    for key, value in given.items():
        if (name := _SPELLINGS.get(key, key)) not in keys:
            raise ToolError("invalid_input", f"Unknown key {key!r}. Use {', '.join(keys)}.")
        if value is not None and checked.setdefault(name, value) != value:
            raise ToolError("invalid_input", f"{name} is given twice. Give it once.")
    return checked


def _text(given: Value, key: str) -> str:
    if not isinstance(value := given.get(key), str):
        raise ToolError("invalid_input", f"{key} must be a string.")
    return value


def _message(file: FileChange) -> str:
    if file.action == "added":
        return "Created new file"
    if not file.changed:
        return "No change: the file already has this content"
    return "Updated file (matched loosely: check the diff)" if file.tolerant else "Updated file"
