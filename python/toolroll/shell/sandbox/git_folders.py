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
from itertools import islice
from typing import Literal, NamedTuple

_MAX_FILE_BYTES = 1024 * 1024
# How many levels below `modules` are searched. A submodule's name may have slashes in it.
_MAX_MODULE_DEPTH = 8
# How many files of configuration are read for one git folder.
_MAX_INCLUDES = 100
# How many repositories are taken from a folder of them.
_MAX_REPOSITORIES = 100
# A line of configuration, which may open a section, set a key, or both.
_CONFIG_LINE = re.compile(
    r"""\s*(?:\[(?P<section>[\w-]+)(?:"[^"]*"|[^]"])*\]\s*)?"""
    r"""(?:(?P<key>[\w-]+)\s*=?(?P<value>(?:"[^"]*"|[^"#;])*))?"""
)


class TrustedFile(NamedTuple):
    """A file or folder that git takes code or configuration from.

    `if_absent` says what to do without it: make it, "report" that a command can, or "ignore" that.
    """

    path: str
    if_absent: Literal["make folder", "make file", "report", "ignore"] = "ignore"


@dataclass(frozen=True, slots=True)
class Repository:
    """The repository that a root is in.

    `top` is its working tree's top, and `common` the git folder that all its worktrees share.
    """

    top: str
    common: str

    def folders(self) -> list[str]:
        """The git folders of the repository and of its submodules."""
        return [self.common, *_modules(f"{self.common}/modules")]

    def worktrees(self) -> dict[str, str]:
        """The git folder of each linked worktree as of now, and the `.git` file that it names."""
        linked = _subfolders(f"{self.common}/worktrees")
        return {each: _named_path(each, read_text(f"{each}/gitdir")) for each in linked}

    def other_places(self) -> list[str]:
        """What git needs to see elsewhere: linked worktrees, and objects that are borrowed."""
        objects = f"{self.common}/objects"
        alternates = read_text(f"{objects}/info/alternates").splitlines()
        return [*self.worktrees().values(), *(_named_path(objects, line) for line in alternates)]

    def trusted_files(self) -> Iterator[TrustedFile]:
        """The hooks and the configuration: the user's, and that of each worktree and submodule."""
        yield from map(TrustedFile, _user_configs())
        for folder in self.folders():
            trees = [_resolve(folder, tree) for tree in _setting(folder, "core.worktree")]
            if folder == self.common:
                trees.append(self.top)
            yield from _trusted_files(folder, trees)


def _trusted_files(folder: str, trees: list[str]) -> Iterator[TrustedFile]:
    """Those of one git folder, whose working trees are `trees`."""
    linked = _subfolders(f"{folder}/worktrees")
    pointers = [f"{tree}/.git" for tree in trees if os.path.isfile(f"{tree}/.git")]
    pointers += (f"{each}/{name}" for each in (folder, *linked) for name in ("commondir", "gitdir"))
    yield from map(TrustedFile, pointers)

    yield TrustedFile(f"{folder}/config", "make file")
    per_tree = [f"{each}/config.worktree" for each in (folder, *linked)]
    are_read = _setting(folder, "extensions.worktreeconfig")
    yield from (TrustedFile(path, "make file" if are_read else "ignore") for path in per_tree)

    hook_folders = [f"{folder}/hooks"]
    configs = [*_user_configs(), f"{folder}/config", *per_tree]
    limit = len(configs) + _MAX_INCLUDES
    for config in configs:  # The list grows by what each includes.
        for name, value in _entries(os.path.realpath(config)):
            if name == "core.hookspath" and value:
                hook_folders += (_named_path(tree, value) for tree in trees)
            elif name in ("include.path", "includeif.path") and len(configs) < limit:
                configs.append(_named_path(os.path.dirname(config), value))
                yield TrustedFile(configs[-1], "report")
    for hooks in hook_folders:
        yield TrustedFile(hooks, "make folder")
        with suppress(OSError), os.scandir(hooks) as entries:
            links = [each.path for each in entries if each.is_symlink() and not each.is_dir()]
            yield from (TrustedFile(link, "report") for link in links)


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
        return Repository(top, dot_git) if _is_git_folder(dot_git) else None
    folder = _resolve(top, read_text(dot_git).removeprefix("gitdir: "))
    if not _is_git_folder(folder):
        return None
    if back := read_text(os.path.join(folder, "gitdir")):
        common = _resolve(folder, read_text(os.path.join(folder, "commondir")))
        is_listed = os.path.dirname(folder) == os.path.join(common, "worktrees")
        points_back = _resolve(folder, back) == dot_git
        is_trusted = is_listed and points_back and _is_git_folder(common)
        return Repository(top, common) if is_trusted else None
    is_submodule = any(_resolve(folder, tree) == top for tree in _setting(folder, "core.worktree"))
    return Repository(top, folder) if is_submodule else None


def repositories_in(folder: str) -> list[Repository]:
    """The repositories whose tops are directly in `folder`."""
    tops = (top for top in sorted(_subfolders(folder)) if os.path.lexists(f"{top}/.git"))
    return list(filter(None, map(find_repository, islice(tops, _MAX_REPOSITORIES))))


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


def _user_configs() -> list[str]:
    folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    paths = ("~/.gitconfig", f"{folder}/git/config", os.environ.get("GIT_CONFIG_GLOBAL"))
    return [_named_path("/", path) for path in paths if path]


def _setting(folder: str, name: str) -> list[str]:
    """The values that a git folder's own `config` gives to `name`."""
    return [value for each, value in _entries(f"{folder}/config") if each == name]


def _entries(config: str) -> Iterator[tuple[str, str]]:
    """Each `section.key` of a file of configuration, in lower case, and its value."""
    section = ""
    for line in filter(None, map(_CONFIG_LINE.match, read_text(config).split("\n"))):
        section = line["section"] or section
        if line["key"]:
            yield f"{section}.{line['key']}".lower(), line["value"].strip().replace('"', "")


def _named_path(folder: str, value: str) -> str:
    """The path that a setting names, with its links left in."""
    return os.path.normpath(os.path.join(folder, os.path.expanduser(value)))


def _resolve(folder: str, path: str) -> str:
    return os.path.realpath(os.path.join(folder, path))


def read_text(path: str) -> str:
    """A file's text, without its final line break. Empty for a link, a FIFO or an error."""
    with suppress(OSError), open(path, "rb", opener=_open_in_place) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return os.fsdecode(file.read(_MAX_FILE_BYTES).replace(b"\0", b"")).rstrip("\r\n")
    return ""


def _open_in_place(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
