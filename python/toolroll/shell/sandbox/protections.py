"""Which protections a sandbox has in force, and why: what `status().sandbox` shows."""

import os

from toolroll.results.shell import Protection
from toolroll.shell.sandbox.helper.messages import (
    ABI_RENAME,
    ABI_SIGNALS,
    ABI_TRUNCATE,
    ABI_UNIX_SOCKETS,
    Step,
)
from toolroll.shell.sandbox.policy import Policy


def report(policy: Policy, deny_is_complete: bool) -> dict[str, Protection]:
    """Each protection by name. `deny_is_complete` says that the walk for matches met no limit."""
    return {
        "writes": _writes(policy),
        "network": _network(policy),
        "hidden": _hidden(policy),
        "processes": _processes(policy),
        "deny": _deny(policy, deny_is_complete),
        "git": _git(policy),
        "loopback": _loopback(policy),
    }


def _writes(policy: Policy) -> Protection:
    abi = policy.using.landlock
    if policy.using.mounts and abi:
        return Protection(True, "read-only mounts and Landlock")
    if policy.using.mounts:
        return Protection(True, "read-only mounts; a named pipe outside can still be written")
    reason = (
        f"Landlock ABI {abi}{' or later' if abi == ABI_UNIX_SOCKETS else ''}, which cannot stop a "
        "change of modes, owners or times outside, or the use of this user's other terminals"
    )
    if abi < ABI_TRUNCATE:
        reason += "; seccomp refuses truncate everywhere"
    if abi < ABI_RENAME:
        reason += "; no file can be renamed into another folder"
    return Protection(True, reason)


def _network(policy: Policy) -> Protection:
    if policy.using.landlock >= ABI_UNIX_SOCKETS:
        unix = "Landlock keeps Unix sockets inside"
    else:
        unix = (
            "new Unix sockets are refused, though socketpair works, since the kernel cannot tell "
            "an outside one from an inside one"
        )
    if policy.options.network:
        return Protection(False, f"network=True opens the network; {unix}")
    how = "a network namespace" if policy.using.network else "seccomp refuses network sockets"
    return Protection(True, f"{how}; {unix}")


def _hidden(policy: Policy) -> Protection:
    if policy.using.mounts:
        return Protection(True, "covered by mounts before each command")
    return Protection(
        True,
        "Landlock, which leaves the names in a hidden folder visible, and cannot hide a path that "
        "appears later in a writable folder",
    )


def _processes(policy: Policy) -> Protection:
    if policy.using.pids:
        return Protection(True, "a pid namespace")
    if policy.using.landlock >= ABI_SIGNALS:
        return Protection(True, "Landlock")
    needs = f"Landlock ABI {ABI_SIGNALS} or a pid namespace ({_why_not(policy, 'pids')})"
    return Protection(False, f"tracing is refused, but refusing signals needs {needs}")


def _deny(policy: Policy, is_complete: bool) -> Protection:
    if not policy.using.mounts:
        return _needs_namespaces(policy)
    reason = "the matches that exist when a command starts are covered by mounts"
    if not is_complete:
        reason += "; the walk met its limit, so only literal paths and the shallowest matches are"
    return Protection(True, reason)


def _git(policy: Policy) -> Protection:
    if not policy.using.mounts:
        return _needs_namespaces(policy)
    if not policy.git:
        return Protection(True, "there was no repository to protect when the sandbox was made")
    if links := [path for path in policy.git if os.path.islink(path)]:
        return Protection(False, f"{links[0]} is a link, which a command can replace")
    return Protection(True, "read-only mounts on the hooks and configuration files that exist")


def _loopback(policy: Policy) -> Protection:
    if policy.options.network:
        return Protection(True, "network=True shares the host's loopback")
    if policy.using.network:
        return Protection(True, "the commands share a network namespace")
    return Protection(False, f"it needs a network namespace ({_why_not(policy, 'network')})")


def _needs_namespaces(policy: Policy) -> Protection:
    return Protection(False, f"it needs user namespaces ({_why_not(policy, 'mounts')})")


def _why_not(policy: Policy, mechanism: Step) -> str:
    return policy.missing.get(mechanism) or policy.missing.get("mounts", "not available")
