"""What the host and the warden tell each other. Paths are absolute and have no links in them.

To the warden:    ("plan", plan, mechanisms) first; then ("cover", unreadable, read_only, replaced).
From the warden:  ("ready", landlock_abi) or ("covered",); else ("failed", step, reason).
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

# A field of `Mechanisms`, or what no sandbox can do without.
Step = Literal["landlock", "mounts", "pids", "network", "basics"]

# The first Landlock ABI versions that allow a rename between folders, see a truncation, keep
# signals inside, and tell an outside Unix socket from an inside one.
ABI_RENAME, ABI_TRUNCATE, ABI_SIGNALS, ABI_UNIX_SOCKETS = 2, 3, 6, 9


class Mechanisms(NamedTuple):
    """What a sandbox is made with, besides seccomp. The defaults are all that there is."""

    # The highest Landlock ABI version to use, or 0 for no Landlock.
    landlock: int = ABI_UNIX_SOCKETS
    # A user and a mount namespace. The next two need them.
    mounts: bool = True
    # A pid namespace, with its own /proc.
    pids: bool = True
    # A network namespace, with its own loopback.
    network: bool = True


class Plan(NamedTuple):
    """What a sandbox allows."""

    # The file of toolroll's extension.
    library: str
    # The sandbox's own folder, which holds `temporary`. It is removed at the end.
    folder: str
    temporary: str
    # No one of these is inside another.
    writable: tuple[str, ...]
    hidden: tuple[str, ...]
    # The names in the real /tmp that stay in sight when `temporary` replaces it. None leaves it be.
    kept_in_tmp: tuple[str, ...] | None
    open_network: bool


class SetupError(Exception):
    """A step of making the sandbox failed."""

    def __init__(self, step: Step, reason: str) -> None:
        super().__init__(reason)
        self.step = step


@contextmanager
def step(name: Step) -> Iterator[None]:
    """Raises what goes wrong in the block as a `SetupError` of this step."""
    try:
        yield
    except (OSError, ImportError) as error:
        raise SetupError(name, str(error)) from None


def is_within(path: str, folders: Iterable[str]) -> bool:
    """Whether `path` is one of `folders`, or below one."""
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)
