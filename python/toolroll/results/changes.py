"""Typed results of edit, write and apply_patch. Paths are root-relative, with `/`."""

from dataclasses import dataclass, field
from typing import Literal

__all__ = ["Action", "ChangeResult", "FileChange", "SyntaxProblem"]

Action = Literal["added", "modified", "deleted"]


@dataclass(frozen=True, slots=True)
class SyntaxProblem:
    """A syntax error that a change made. `line` counts from 1, in the file as it is now."""

    path: str
    line: int
    message: str


@dataclass(frozen=True, slots=True)
class FileChange:
    """What a call did to one file, all its steps taken together.

    A moved file is `modified` at its new `path`. `size` is in bytes, after the change. `added` and
    `removed` count lines. `replacements` counts an edit's matches, and `tolerant` says that some
    text matched only loosely. `changed` is False if the file already was as asked. `notices`
    say what else the caller should know about this file's change, and tell of its
    `syntax_errors`: those that the file did not have before.
    """

    path: str
    action: Action
    size: int
    added: int
    removed: int
    moved_from: str | None = None
    replacements: int = 0
    tolerant: bool = False
    changed: bool = True
    notices: tuple[str, ...] = ()
    syntax_errors: tuple[SyntaxProblem, ...] = ()


@dataclass(frozen=True, slots=True)
class ChangeResult:
    """The files in the order that the call named them, and the whole unified diff."""

    files: tuple[FileChange, ...]
    diff: str = field(repr=False)
    dry_run: bool = False
    # None where it would be the same as `diff`.
    _diff_as_read: str | None = field(default=None, repr=False, kw_only=True)

    @property
    def diff_as_read(self) -> str:
        """The diff in the lines that read shows. To `diff`, as to git, a CR ends no line."""
        return self._diff_as_read or self.diff

    @property
    def paths(self) -> tuple[str, ...]:
        """Every path that changed; for a move, the old one and the new."""
        named = ((file.moved_from, file.path) for file in self.files if file.changed)
        return tuple(dict.fromkeys(path for pair in named for path in pair if path))

    @property
    def replacements(self) -> int:
        return sum(file.replacements for file in self.files)

    @property
    def tolerant(self) -> bool:
        return any(file.tolerant for file in self.files)

    @property
    def syntax_errors(self) -> tuple[SyntaxProblem, ...]:
        """The syntax errors that the change made, in all the files."""
        return tuple(error for file in self.files for error in file.syntax_errors)

    @property
    def notices(self) -> tuple[str, ...]:
        """The notices of all the files. If there are several files, each starts with its path."""
        if len(self.files) == 1:
            return self.files[0].notices
        return tuple(f"{file.path}: {notice}" for file in self.files for notice in file.notices)
