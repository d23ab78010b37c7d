"""The `git` protection: keeping commands from making git run their code outside the sandbox.

It also has git pass over the files that commands cannot read. All of it takes mounts.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from toolroll.shell.sandbox.git_folders import Repository, read_text
from toolroll.shell.sandbox.helper.messages import is_within


class GitGuard:
    """The hooks and configuration of a workspace's repositories, as found when it was made.

    `read_only` has the real paths of those in the `writable` folders. No one of them holds a root.
    """

    def __init__(
        self, repositories: list[Repository], roots: Iterable[str], writable: tuple[str, ...]
    ) -> None:
        self.repositories = repositories
        self._writable = writable
        self._files = [file for each in repositories for file in each.trusted_files()]
        real = dict.fromkeys(os.path.realpath(file.path) for file in self._files)
        self.read_only = [
            path
            for path in real
            if is_within(path, writable) and not any(is_within(root, [path]) for root in roots)
        ]
        # In a repository's own folder git never makes this file, but it obeys one.
        redirects = (f"{folder}/commondir" for each in repositories for folder in each.folders())
        self._redirects = [path for path in redirects if not os.path.lexists(path)]
        self._exclude_files: set[str] = set()

    def make_missing(self) -> None:
        """Makes the hook folders and git's own files that are absent, since a mount needs them."""
        for path, if_absent in self._files:
            if os.path.realpath(path) in self.read_only:
                with suppress(OSError):
                    if if_absent == "make folder":
                        os.makedirs(path)
                    elif if_absent == "make file":
                        _make_file(path)

    def gap(self) -> str | None:
        """A way in which a command could still change the hooks or the configuration."""
        for path, if_absent in self._files:
            real = os.path.realpath(path)
            if link := self._replaceable_link(path):
                return f"{link} is a link, which a command can replace"
            if is_within(real, self._writable) and real not in self.read_only:
                return f"{path} holds hooks, but must stay writable"
            if real in self.read_only and if_absent != "ignore" and not os.path.exists(real):
                return f"{path} does not exist, so a command can make it"
        return None

    def remove_redirects(self) -> bool:
        """Removes any new `commondir` file, which points git at other hooks. True if one went."""
        removed = False
        for path in self._redirects:
            folder = os.path.dirname(path)
            if os.path.lexists(path) and os.path.realpath(folder) == folder:
                with suppress(OSError):
                    os.unlink(path)
                    removed = True
        return removed

    def exclude_files(self, unreadable: list[str]) -> dict[str, bytes]:
        """The text that commands are to see in each `info/exclude`: its own, and `unreadable`.

        Without that, `git add -A` fails on a denied file that git neither tracks nor ignores.
        """
        lines: dict[str, list[str]] = {path: [] for path in self._exclude_files}
        for each in self.repositories:
            top = each.top.rstrip("/")
            if inside := [path for path in unreadable if path.startswith(f"{top}/")]:
                patterns = (_as_pattern(path.removeprefix(top)) for path in inside)
                lines.setdefault(f"{each.common}/info/exclude", []).extend(patterns)
        for path in lines.keys() - self._exclude_files:
            with suppress(OSError):
                if os.path.realpath(path) == path:
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                    _make_file(path)
        self._exclude_files = set(lines)
        return {
            path: os.fsencode("\n".join([read_text(path), *patterns, ""]))
            for path, patterns in lines.items()
        }

    def _replaceable_link(self, path: str) -> str | None:
        """A link on the way to `path` that is in a folder which commands can write to."""
        while (folder := os.path.dirname(path)) != path:
            if os.path.islink(path):
                real = os.path.realpath(folder)
                if is_within(real, self._writable) and not is_within(real, self.read_only):
                    return path
            path = folder
        return None


def _make_file(path: str) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))


def _as_pattern(path: str) -> str:
    """A line of an ignore file that matches `path`. A line break can be matched only by `?`."""
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))
