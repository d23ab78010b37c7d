"""What a workspace's sandbox allows, and what this machine can make it with."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from toolroll import _native
from toolroll.concurrency import interpreter
from toolroll.config import Sandbox, WorkspaceConfig, absolute
from toolroll.errors import ToolError
from toolroll.shell.sandbox.git_folders import find_repository, repositories_in
from toolroll.shell.sandbox.git_guard import GitGuard
from toolroll.shell.sandbox.helper.messages import Mechanisms, Step, is_within

# What the first start tries. Each step that fails takes its mechanism away.
EVERY_MECHANISM = Mechanisms()

_NAME_IN_TMP = re.compile(r"(?<![\w/.-])/tmp/([^/:]+)")
_NOT_A_PATH = re.compile(r"[*?]|^\$")


class Policy:
    """A sandbox's paths, found once when the workspace is made, since commands can change the disk.

    writable    where commands may write, of which no one is inside another
    hidden      what they may not read, as named; links are resolved at each use
    git         the repositories' hooks and configuration
    using       the mechanisms. Once `settled`, a start that cannot have them all fails.
    missing     why each of the others is not used
    """

    def __init__(self, config: WorkspaceConfig, options: Sandbox) -> None:
        _require_linux()
        self.config = config
        self.options = options
        self.roots = (config.root, *config.extra_roots)
        self.also_writable = [absolute(self._in_root(path), None) for path in options.writable]
        for path in self.also_writable:
            if not os.path.exists(path):
                raise ToolError("not_found", f"The sandbox's writable path {path} does not exist.")
        holders = {root: find_repository(root) for root in self.roots}
        repositories = list(filter(None, holders.values()))
        shared_memory = [os.path.realpath("/dev/shm")]
        folders = [*self.roots, *self.also_writable, *(each.common for each in repositories)]
        self.writable = outermost(filter(os.path.exists, folders + shared_memory))
        # A root that is in no repository is often a folder of them. Those add no writable folder.
        for root in (root for root, holder in holders.items() if holder is None):
            repositories += repositories_in(root)
        self.git = GitGuard(repositories, self.roots, self.writable)
        self.hidden = [self._hidden_path(path) for path in options.hidden]
        if (cache := config.cache_dir) is not None:
            self.hidden.append(cache)
            if is_within(cache, self.writable) and not os.path.exists(cache):
                # Only what exists can be hidden there, so no snapshots are kept.
                self.config = replace(config, cache_dir=None)
        # A link's present target stays hidden, even if a command removes the link.
        self.hidden = list(dict.fromkeys(self.hidden + self.real_hidden()))
        for hidden in self.real_hidden():
            if inside := [path for path in folders if is_within(path, [hidden])]:
                message = f"The sandbox cannot hide {hidden}, since {inside[0]} is to be writable."
                raise ToolError("invalid_input", message)
        self.using = EVERY_MECHANISM._replace(
            network=EVERY_MECHANISM.network and not options.network
        )
        self.missing: dict[Step, str] = {}
        self.settled = False

    def real_hidden(self, *, only_existing: bool = False) -> list[str]:
        """Where the hidden paths lead now. One that is a link to /dev/null holds nothing."""
        named = filter(os.path.exists, self.hidden) if only_existing else self.hidden
        return [path for path in map(os.path.realpath, named) if path != os.devnull]

    def for_file_tools(self) -> WorkspaceConfig:
        """The configuration, with those hidden paths denied that file tools could reach."""
        confined = self.config.confine
        reached = [path for path in self.hidden if not confined or is_within(path, self.roots)]
        patterns = (re.sub(r"[*?\\]", r"\\\g<0>", path) for path in reached)
        return replace(self.config, deny=(*self.config.deny, *patterns))

    def read_only(self) -> list[str]:
        """What commands must not change although it may be in a writable folder."""
        # The name is that of remote/loader.py, whose folders hold code that runs unconfined.
        name = f"toolroll-remote-{os.geteuid()}"
        places = (os.environ.get("XDG_CACHE_HOME"), "~/.cache", os.environ.get("TMPDIR"))
        code = [
            absolute(f"{place}/{name}", None) for place in (*places, "/tmp", "/var/tmp") if place
        ]
        return self.git.read_only + [path for path in code if is_within(path, self.writable)]

    def can_replace(self, path: str) -> bool:
        """Whether commands can change what `path` leads to, by writing there or on the way."""
        on_the_way = (path, *map(str, PurePath(path).parents))
        return any(is_within(os.path.realpath(each), self.writable) for each in on_the_way)

    def exposes_toolroll(self) -> bool:
        """Whether commands can change toolroll's files, or the virtual environment that runs it."""
        paths = (interpreter.PACKAGE, _native.__file__, sys.executable or "/")
        return any(map(self.can_replace, paths))

    def exposes_python(self) -> bool:
        """Whether commands can change the interpreter itself, or the libraries that it loads."""
        libraries = os.environ.get("LD_LIBRARY_PATH", "").split(":")
        real = map(os.path.realpath, (interpreter.child_python(), os.__file__))
        return any(map(self.can_replace, (*real, *filter(os.path.isabs, libraries))))

    def root_is_foreign(self) -> bool:
        """Whether writing to the root takes the root user's capabilities, which commands lack."""
        with suppress(OSError):
            found = os.stat(self.config.root)
            is_ours = found.st_gid in (os.getegid(), *os.getgroups())
            may_write = found.st_mode & (stat.S_IWGRP if is_ours else stat.S_IWOTH)
            return os.geteuid() == 0 and found.st_uid != 0 and not may_write
        return False

    def needed_in_tmp(self, own_folder: str, inherited: Iterable[str]) -> tuple[str, ...] | None:
        """The names in /tmp that commands need to see. None if /tmp is not to be replaced.

        They lead to a writable path, to a part of a repository, to Python, or to what a variable
        names.
        """
        is_named = is_within("/tmp", [*self.writable, *self.hidden])
        if is_named or os.path.realpath("/tmp") != "/tmp":
            return None
        variables = filter(None, [*inherited, *self.config.env.values()])
        texts = [*variables, *self.config.launcher, sys.prefix, sys.base_prefix, *sys.path]
        names = {name for text in texts for name in _NAME_IN_TMP.findall(text)}
        links = (os.path.realpath(f"/tmp/{name}") for name in names)
        git = (place for each in self.git.repositories for place in each.other_places())
        paths = [own_folder, *self.writable, *links, *git]
        names.update(path.split("/")[2] for path in paths if path.startswith("/tmp/"))
        return tuple(name for name in names - {".", ".."} if _is_plain(f"/tmp/{name}"))

    def do_without(self, failed: Step, reason: str) -> None:
        """Takes away the mechanism whose step failed. Raises if no sandbox can be made without."""
        if failed == "basics":
            raise unavailable(reason)
        self.missing[failed] = reason
        if failed == "mounts":
            self.using = self.using._replace(mounts=False, pids=False, network=False)
        elif failed == "pids":
            self.using = self.using._replace(pids=False)
        elif failed == "network":
            self.using = self.using._replace(network=False)
        else:
            self.using = self.using._replace(landlock=0)
        if not self.using.mounts and "landlock" in self.missing:
            namespaces = self.missing.get("mounts", "not tried")
            raise unavailable(
                f"it needs Landlock ({self.missing['landlock']}) or user namespaces ({namespaces})"
            )

    def _hidden_path(self, given: "str | os.PathLike[str]") -> str:
        """An item of `hidden` in full. One that was meant as a pattern would hide nothing."""
        path = self._in_root(given)
        if _NOT_A_PATH.search(os.fspath(given)) and not os.path.lexists(path):
            message = f"The sandbox's hidden takes paths, and {given} is none. Patterns go in deny."
            raise ToolError("invalid_input", message)
        return path

    def _in_root(self, path: "str | os.PathLike[str]") -> str:
        return os.path.normpath(os.path.join(self.config.root, os.path.expanduser(path)))


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Those of `paths` that are inside no other."""
    kept: list[str] = []
    for path in sorted(paths):
        if not is_within(path, kept):
            kept.append(path)
    return tuple(kept)


def _is_plain(path: str) -> bool:
    """Whether `path` leads to a folder or a regular file, and not to a socket or a pipe."""
    return os.path.isdir(path) or os.path.isfile(path)


def _require_linux() -> None:
    if sys.platform != "linux":
        raise unavailable(f"it needs Linux, and this is {sys.platform}")


def unavailable(reason: str) -> ToolError:
    return ToolError("io_error", f"Cannot make the sandbox: {reason}.")
