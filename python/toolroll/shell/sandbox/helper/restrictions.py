"""Restricting this process, and all that it will start, with Landlock and seccomp."""

import os
from collections.abc import Iterator
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from typing import Protocol, cast

from . import linux
from .messages import ABI_TRUNCATE, ABI_UNIX_SOCKETS, Mechanisms, Plan, is_within, step
from .view import DEVICES


class Restrict(Protocol):
    """The extension's second module. rust/sandbox explains the arguments. It raises OSError."""

    def landlock_abi(self) -> int: ...

    def restrict_paths(
        self, *, abi: int, writable: list[str], readable: list[str] | None
    ) -> None: ...

    def restrict_calls(
        self, *, internet: bool, unix_sockets: bool, truncate: bool, limit_others: bool
    ) -> None: ...


def load(library: str) -> Restrict:
    """Loads the module from the extension's file. Raises ImportError."""
    loader = ExtensionFileLoader("_restrict", library)
    module = loader.create_module(ModuleSpec(loader.name, loader, origin=library))
    loader.exec_module(module)
    return cast(Restrict, module)


def restrict(native: Restrict, plan: Plan, using: Mechanisms) -> None:
    """Drops every capability, and applies Landlock and seccomp."""
    with step("basics"):
        linux.drop_capabilities()
    if using.landlock:
        writable = [*plan.writable, *DEVICES, "/dev/pts", "/dev/ptmx"]
        with step("landlock"):
            # Mounts hide paths better, where there are any.
            readable = None if using.mounts else list(_all_but({*plan.hidden, "/dev"}, "/"))
            native.restrict_paths(abi=using.landlock, writable=writable, readable=readable)
    with step("basics"):
        native.restrict_calls(
            internet=plan.open_network or using.network,
            unix_sockets=using.landlock >= ABI_UNIX_SOCKETS,
            truncate=using.mounts or using.landlock >= ABI_TRUNCATE,
            limit_others=using.pids,
        )
        linux.forbid_tracing()


def _all_but(excluded: set[str], folder: str) -> Iterator[str]:
    """The fewest paths that hold all that is now in `folder`, but for `excluded`.

    Landlock can only allow, so a path is hidden by allowing everything beside the way to it.
    """
    prefix = folder.rstrip("/") + "/"
    below = {path for path in excluded if is_within(path, [folder])}
    on_the_way = {path.removeprefix(prefix).partition("/")[0] for path in below}
    try:
        names = set(os.listdir(folder))
    except OSError:
        names = set()
    yield from (prefix + name for name in names - on_the_way)
    for path in (prefix + name for name in on_the_way):
        if path in excluded:
            continue
        if os.path.isdir(path):
            yield from _all_but(below, path)
        else:
            yield path
