"""What a process may do, and hands down to the commands that it starts."""

import os
import resource
import sys
from contextlib import suppress
from typing import NamedTuple

_LIMITS = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})
_NAMESPACES = ("user", "mnt", "net", "ipc", "uts", "pid_for_children")
_CAPABILITIES = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
_RESTRICTIONS = ("NoNewPrivs", "Seccomp", "Seccomp_filters")
_THREAD = "/proc/thread-self"


class Rights(NamedTuple):
    """A thread's rights. What only Linux has is zero or empty elsewhere.

    `users` and `group_ids` are the real, effective and saved ids. `restrictions` are counts that
    can only grow. `place` is the namespaces, the root folder and the security label.
    """

    users: tuple[int, ...]
    group_ids: tuple[int, ...]
    groups: tuple[int, ...]
    umask: int
    limits: tuple[tuple[int, int, int], ...]
    capabilities: tuple[int, ...]
    restrictions: tuple[int, ...]
    place: tuple[str, ...]
    niceness: int
    processors: tuple[int, ...]
    control_group: str

    @property
    def may_be_confined(self) -> bool:
        """Whether no_new_privs is set, as it must be for an ordinary user to apply Landlock."""
        return bool(self.restrictions[0])

    def can_be_kept_by(self, now: "Rights", *, may_switch_user: bool) -> bool:
        """Whether a process with the rights `now` can start one that has no more than these."""
        if now.place != self.place or any(map(int.__lt__, now.restrictions, self.restrictions)):
            return False
        pairs = zip(_CAPABILITIES, now.capabilities, self.capabilities, strict=True)
        gained = {name for name, current, first in pairs if current & ~first}
        if (now.users, now.group_ids, now.groups) == (self.users, self.group_ids, self.groups):
            return not gained
        if gained - {"CapPrm", "CapEff"}:  # Those two are dropped with root.
            return False
        if self.users[1] == 0:
            return now.users[1] != 0
        return now.users[1] == 0 and may_switch_user

    def assume(self) -> None:
        """Takes on this umask and processors and, where lower, these limits, priority and user."""
        os.umask(self.umask)
        if sys.platform == "linux":
            with suppress(OSError):  # They have all been taken away since.
                os.sched_setaffinity(0, self.processors)
        if os.getpriority(os.PRIO_PROCESS, 0) < self.niceness:
            os.setpriority(os.PRIO_PROCESS, 0, self.niceness)
        for kind, soft, hard in self.limits:
            ceiling = resource.getrlimit(kind)[1]
            wanted = (_lower(soft, ceiling), _lower(hard, ceiling))
            if wanted != resource.getrlimit(kind):
                resource.setrlimit(kind, wanted)
        if os.geteuid() == 0 and self.users[1] != 0:
            os.setgroups(self.groups)
            os.setregid(*self.group_ids[:2])
            os.setreuid(*self.users[:2])


def current() -> Rights:
    """The rights of the calling thread."""
    lines = (line.partition(":") for line in _read("status").splitlines())
    status = {name: value.strip() for name, _, value in lines}
    root = os.stat("/")
    return Rights(
        users=_ids(status.get("Uid")) or (os.getuid(), os.geteuid()),
        group_ids=_ids(status.get("Gid")) or (os.getgid(), os.getegid()),
        groups=tuple(sorted(os.getgroups())),
        umask=int(status["Umask"], 8) if "Umask" in status else _swapped_umask(),
        limits=tuple((kind, *resource.getrlimit(kind)) for kind in _LIMITS),
        capabilities=tuple(int(status.get(name, "0"), 16) for name in _CAPABILITIES),
        restrictions=tuple(int(status.get(name, "0")) for name in _RESTRICTIONS),
        place=(
            *map(_namespace, _NAMESPACES),
            f"{root.st_dev}:{root.st_ino}",
            _read("attr/current"),
        ),
        niceness=os.getpriority(os.PRIO_PROCESS, 0),
        processors=_processors(),
        control_group=_read("cgroup"),
    )


def _ids(field: str | None) -> tuple[int, ...]:
    return tuple(map(int, (field or "").split()[:3]))


def _processors() -> tuple[int, ...]:
    if sys.platform == "linux":
        with suppress(OSError):
            return tuple(sorted(os.sched_getaffinity(0)))
    return ()


def _lower(limit: int, other: int) -> int:
    finite = [each for each in (limit, other) if each != resource.RLIM_INFINITY]
    return min(finite, default=resource.RLIM_INFINITY)


def _swapped_umask() -> int:
    """The umask, where it can be read only by setting it. The one set meanwhile is strict."""
    umask = os.umask(0o077)
    os.umask(umask)
    return umask


def _read(name: str) -> str:
    with suppress(OSError), open(f"{_THREAD}/{name}", "rb") as file:
        return file.read().decode(errors="replace")
    return ""


def _namespace(name: str) -> str:
    with suppress(OSError):
        return os.readlink(f"{_THREAD}/ns/{name}")
    return ""
