"""The file system as commands see it, made of mounts in the warden's mount namespace."""

import errno
import os
import re
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress

from . import linux
from .messages import Plan, is_within

# The devices that commands may use. Root could otherwise open a disk, which it owns.
DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty"))

_DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
}
# An empty folder that nobody may open. It is mounted over each folder that must not be read.
_CLOSED = "/dev/.closed"
# What a remount gives for a mount that another covers, or that this user cannot reach.
_OUT_OF_REACH = (errno.ENOENT, errno.ENOTDIR, errno.EINVAL, errno.EACCES)
_NO_SUCH_PATH = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)
_SEALED = linux.READ_ONLY | linux.NO_DEVICES


class View:
    """Makes everything read-only but the plan's writable paths, with a /dev and /tmp of its own."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._pinned: set[tuple[int, int]] = set()
        self._pins_made = 0
        self._stand_ins: dict[str, str] = {}
        linux.make_mounts_private()
        for path in plan.writable:
            if path != "/":
                linux.bind(path, path)
        self._seal_all_but(plan.writable)
        self._replace_dev()
        if plan.kept_in_tmp is not None:
            self._replace_tmp(plan.kept_in_tmp)

    def cover(
        self, unreadable: Iterable[str], read_only: Iterable[str], replaced: Mapping[str, bytes]
    ) -> None:
        """Protects those of the paths that exist and are not yet protected.

        `replaced` has the text to show in place of each file's own. It is called before each
        command, since a mount is lost when the host replaces its file.
        """
        for path in read_only:
            with suppress(FileNotFoundError):
                if _mode(path) and not os.statvfs(path).f_flag & os.ST_RDONLY:
                    self._mount_over(path, path, linux.READ_ONLY)
        for path, text in replaced.items():
            if stat.S_ISREG(_mode(path) or 0) and os.path.realpath(path) == path:
                self._show_instead(path, text)
        for path in unreadable:
            if (mode := _mode(path)) is None:
                continue
            # /dev/null cannot be opened on a mount without devices.
            mask = _CLOSED if stat.S_ISDIR(mode) else "/dev/null"
            with suppress(FileNotFoundError):
                if not os.path.samefile(path, mask):
                    self._mount_over(path, mask, _SEALED)

    def release_folder(self) -> None:
        """Undoes the mounts in the sandbox's own folder, which could not be removed under them."""
        if self._plan.kept_in_tmp is not None:
            linux.detach("/tmp")
        for path in self._plan.writable:
            if is_within(path, [self._plan.folder]):
                linux.detach(path)

    def _mount_over(self, path: str, source: str, flags: int) -> None:
        self._pin_folders_above(path)
        linux.bind(source, path)
        linux.add_mount_flags(path, flags)

    def _show_instead(self, path: str, text: bytes) -> None:
        """Covers a file with a read-only one that holds `text`."""
        stand_in = self._stand_ins.setdefault(path, f"text-{len(self._stand_ins)}")
        # Written over and then cut, so that a job which reads it meanwhile never finds it empty.
        with open(os.open(stand_in, os.O_CREAT | os.O_WRONLY, 0o644), "wb") as file:
            file.write(text)
            file.truncate()
        with suppress(FileNotFoundError):
            if not os.path.samefile(path, stand_in):
                self._mount_over(path, stand_in, linux.READ_ONLY)

    def _seal_all_but(self, writable: tuple[str, ...]) -> None:
        with open("/proc/self/mountinfo", "rb") as table:
            points = {_unescape(line.split(b" ")[4]) for line in table}
        for point in points:
            if not is_within(point, writable):
                try:
                    # The new /dev takes its devices from the old.
                    is_dev = is_within(point, ["/dev"])
                    linux.add_mount_flags(point, linux.READ_ONLY if is_dev else _SEALED)
                except OSError as error:
                    if error.errno not in _OUT_OF_REACH or point == "/":
                        raise

    def _replace_dev(self) -> None:
        """Mounts a /dev that has only `DEVICES`, what is writable, and terminals of its own."""
        wanted = [path for path in self._plan.writable if is_within(path, ["/dev"])]
        if "/dev" in wanted:
            wanted = [f"/dev/{name}" for name in os.listdir("/dev") if name not in _DEVICE_LINKS]
        sources = _open_existing({*DEVICES, "/dev/shm", *wanted} - {"/dev/pts"})
        linux.mount("tmpfs", "/dev", linux.NO_SETUID, "mode=755")
        _bind_opened(sources)
        for name, target in _DEVICE_LINKS.items():
            os.symlink(target, f"/dev/{name}")
        os.makedirs("/dev/pts", exist_ok=True)
        linux.mount("devpts", "/dev/pts", linux.NO_SETUID, "newinstance,ptmxmode=0666,mode=620")
        # Pins and stand-ins are kept where only this process can reach: in its working folder.
        os.mkdir(_CLOSED)
        linux.mount("tmpfs", _CLOSED, 0)
        os.chdir(_CLOSED)
        linux.mount("tmpfs", _CLOSED, _SEALED, "mode=000")
        linux.add_mount_flags("/dev", linux.READ_ONLY)

    def _replace_tmp(self, kept: tuple[str, ...]) -> None:
        """Mounts the temporary folder on /tmp, and puts the `kept` names back in it."""
        paths = [f"/tmp/{name}" for name in kept]
        # A link stays one. Mounted, its target would have a second name, which nothing covers.
        links = {path: os.readlink(path) for path in paths if os.path.islink(path)}
        sources = _open_existing(path for path in paths if path not in links)
        linux.bind(self._plan.temporary, "/tmp")
        for path in paths:
            if os.path.islink(path):  # It is from before a restart, and may be a command's.
                os.unlink(path)
        for path, target in links.items():
            with suppress(FileExistsError):
                os.symlink(target, path)
        _bind_opened(sources)

    def _pin_folders_above(self, path: str) -> None:
        """Keeps commands from renaming the folders that lead to `path`, and so from replacing it.

        A folder cannot be renamed while it is a mount point anywhere in the namespace. The mount is
        made on a second view of it, because in the first it would stop renames into the folder.
        """
        writable = self._plan.writable
        while (path := os.path.dirname(path)) not in writable and is_within(path, writable):
            found = os.stat(path)
            if (found.st_dev, found.st_ino) not in self._pinned:
                self._pins_made += 1
                os.mkdir(second_view := str(self._pins_made))
                linux.bind(path, second_view)
                linux.bind(_CLOSED, second_view)
                self._pinned.add((found.st_dev, found.st_ino))


def _mode(path: str) -> int | None:
    """The mode of what is at `path`. None for a link, or if nothing can be reached there."""
    try:
        mode = os.lstat(path).st_mode
    except OSError as error:
        if error.errno in _NO_SUCH_PATH:
            return None
        raise
    return None if stat.S_ISLNK(mode) else mode


def _open_existing(paths: Iterable[str]) -> dict[str, int]:
    """Descriptors of those of `paths` that exist, which outlast a mount over their folder."""
    return {path: linux.open_path(path) for path in sorted(paths) if os.path.exists(path)}


def _bind_opened(sources: dict[str, int]) -> None:
    """Mounts what each descriptor refers to at its old path, and closes it."""
    for path, fd in sources.items():
        if stat.S_ISDIR(os.fstat(fd).st_mode):
            os.makedirs(path, exist_ok=True)
        elif not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        linux.bind(f"/proc/self/fd/{fd}", path)
        os.close(fd)


def _unescape(field: bytes) -> str:
    """A path from /proc/self/mountinfo, where blanks and backslashes are in octal."""
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), field))
