"""edit, write and apply_patch. What does the work is imported on first use."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.results.changes import ChangeResult
from toolroll.workspace.state import State

if TYPE_CHECKING:
    from toolroll.changes.service import Changer
    from toolroll.requests import Edit

_EDIT_KEYS = ("old_string", "new_string", "replace_all")


class Changing(State):
    def edit(
        self,
        path: StrPath,
        old_string: str | None = None,
        new_string: str | None = None,
        *,
        replace_all: bool = False,
        edits: Iterable[Mapping[str, Any]] | None = None,
        dry_run: bool = False,
    ) -> ChangeResult:
        """Replaces the one occurrence of `old_string`, or every one.

        `edits` are several such replacements, each with those three keys, made in order and all
        or none. With `dry_run`, here and below, the result is the same and nothing is written.
        """
        from toolroll.changes import planning

        wanted = edits_from(old_string, new_string, replace_all, edits)
        return self._changer.change(planning.edit(path, wanted), dry_run=dry_run)

    def write(self, path: StrPath, content: str, *, dry_run: bool = False) -> ChangeResult:
        """Creates a file and its folders, or replaces its text in its encoding and line endings."""
        from toolroll.changes import planning

        return self._changer.change(
            planning.write(path, _text("content", content)), dry_run=dry_run
        )

    def apply_patch(self, patch: str, *, dry_run: bool = False) -> ChangeResult:
        """Applies a Begin/End Patch or a unified diff to all of its files, or to none."""
        from toolroll.changes import planning

        return self._changer.change(planning.patch(_text("patch", patch)), dry_run=dry_run)

    @property
    def _changer(self) -> "Changer":
        from toolroll.changes.service import Changer

        return self._part(Changer)


def edits_from(
    old: str | None, new: str | None, replace_all: bool, edits: Iterable[Mapping[str, Any]] | None
) -> "list[Edit]":
    """The edits that edit's arguments ask for, in either of their two forms."""
    from toolroll.requests import Edit

    listed: list[Mapping[str, Any]] = [edits] if isinstance(edits, Mapping) else list(edits or ())
    if not listed:
        listed = [dict(zip(_EDIT_KEYS, (old, new, replace_all), strict=True))]
    elif old or new or replace_all:
        message = "With edits, put old_string, new_string and replace_all inside each one."
        raise ToolError("invalid_input", message)
    if not all(isinstance(one, Mapping) and one.keys() <= set(_EDIT_KEYS) for one in listed):
        raise ToolError("invalid_input", f"Each of edits takes {', '.join(_EDIT_KEYS)}.")
    return [
        Edit(
            _text("old_string", one.get("old_string")),
            _text("new_string", one.get("new_string")),
            bool(one.get("replace_all")),
        )
        for one in listed
    ]


def _text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    deletes = '; "" deletes' if name == "new_string" else ""
    fault = f"is required{deletes}" if value is None else "must be a string"
    raise ToolError("invalid_input", f"{name} {fault}.")
