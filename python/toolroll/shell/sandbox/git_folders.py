"""Finding the folders that git writes to for a root, and the files in them that can run code.

It reads git's files and never runs git. What it reads may have been written by a command in an
earlier sandbox, so a pointer is followed only if what it points to points back.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

_MAX_FILE_BYTES = 1024 * 1024
# How many levels below `modules` are searched. A submodule's name may have slashes in it.
_MAX_MODULE_DEPTH = 8
# The files of a git folder that hold configuration, or say where it is.
_SETTINGS = ("config", "config.worktree", "commondir", "gitdir")


@dataclass(frozen=True, slots=True)
class Repository:
    """The repository that a root is in.

    `top` is its working tree's top, `folder` that tree's own git folder, and `common` the one that
    all worktrees share. The last two are the same, except in a linked worktree.
    """

    top: str
    folder: str
    common: str

    def sensitive_paths(self) -> Iterator[str]:
        """The hooks and the configuration, also of other worktrees and of submodules.

        An absent `hooks` folder is made, since only what exists can be made read-only.
        """
        if os.path.isfile(pointer := os.path.join(self.top, ".git")):
            yield pointer
        for folder in _subfolders(os.path.join(self.common, "worktrees")):
            yield from (os.path.join(folder, name) for name in _SETTINGS)
        for folder in (self.common, *_modules(os.path.join(self.common, "modules"))):
            with suppress(OSError):
                os.mkdir(os.path.join(folder, "hooks"))
            yield from (os.path.join(folder, name) for name in ("hooks", *_SETTINGS))
            for tree in _settings(folder, "worktree"):
                if os.path.isfile(pointer := os.path.join(_resolve(folder, tree), ".git")):
                    yield pointer
        for hooks in _settings(self.common, "hookspath"):
            yield _resolve(self.top, os.path.expanduser(hooks))
        for included in _settings(self.common, "path"):
            yield _resolve(self.common, os.path.expanduser(included))


def find_repository(root: str) -> Repository | None:
    """The repository that holds `root`. None if there is none, or its `.git` cannot be trusted."""
    top = root
    while not os.path.lexists(dot_git := os.path.join(top, ".git")):
        if top == "/":
            return None
        top = os.path.dirname(top)
    found = os.lstat(dot_git)
    if top != root and found.st_uid not in (os.geteuid(), os.stat(root).st_uid):
        return None
    if stat.S_ISDIR(found.st_mode):
        return Repository(top, dot_git, dot_git) if _is_git_folder(dot_git) else None
    folder = _resolve(top, _text(dot_git).removeprefix("gitdir: "))
    if not _is_git_folder(folder):
        return None
    if back := _text(os.path.join(folder, "gitdir")):
        common = _resolve(folder, _text(os.path.join(folder, "commondir")))
        is_listed = os.path.dirname(folder) == os.path.join(common, "worktrees")
        points_back = _resolve(folder, back) == dot_git
        is_trusted = is_listed and points_back and _is_git_folder(common)
        return Repository(top, folder, common) if is_trusted else None
    is_submodule = any(_resolve(folder, tree) == top for tree in _settings(folder, "worktree"))
    return Repository(top, folder, folder) if is_submodule else None


def _modules(folder: str, depth: int = _MAX_MODULE_DEPTH) -> Iterator[str]:
    """The git folders of submodules, at any level."""
    for each in _subfolders(folder) if depth else ():
        if _is_git_folder(each):
            yield each
            yield from _modules(os.path.join(each, "modules"), depth - 1)
        else:
            yield from _modules(each, depth - 1)


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def _is_git_folder(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "HEAD"))


def _settings(folder: str, key: str) -> list[str]:
    """The values of `key`, in any section of a git folder's configuration."""
    text = _text(os.path.join(folder, "config"))
    return re.findall(rf'(?im)^[ \t]*{key}[ \t]*=[ \t]*"?([^"\n]*[^"\s])', text)


def _resolve(folder: str, path: str) -> str:
    return os.path.realpath(os.path.join(folder, path))


def _text(path: str) -> str:
    """A file's text, without its final line break. Empty for a link, a FIFO or an error."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(_MAX_FILE_BYTES).replace(b"\0", b"")).rstrip("\r\n")
    return ""
