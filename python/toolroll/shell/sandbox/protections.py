"""Which protections a sandbox has in force, and why: what `status().sandbox` shows."""

from toolroll.results.shell import Protection
from toolroll.shell.sandbox.helper.messages import (
    ABI_RENAME,
    ABI_SIGNALS,
    ABI_TRUNCATE,
    ABI_UNIX_SOCKETS,
    Step,
)
from toolroll.shell.sandbox.policy import Policy


def report(policy: Policy, deny_is_complete: bool, replaces_tmp: bool) -> dict[str, Protection]:
    """Each protection by name. `deny_is_complete` says that the walk for matches met no limit."""
    return {
        "writes": _writes(policy, replaces_tmp),
        "network": _network(policy),
        "hidden": _hidden(policy),
        "processes": _processes(policy),
        "deny": _deny(policy, deny_is_complete),
        "git": _git(policy),
        "loopback": _loopback(policy),
    }


def _writes(policy: Policy, replaces_tmp: bool) -> Protection:
    abi = policy.using.landlock
    if policy.using.mounts and abi:
        notes = ["read-only mounts and Landlock"]
        if replaces_tmp:
            notes.append("a named pipe in a visible folder of the real /tmp can still be written")
    elif policy.using.mounts:
        notes = ["read-only mounts; a named pipe outside can still be written"]
    else:
        notes = [
            f"Landlock ABI {abi}, which cannot stop a change of modes, owners or times outside, "
            "or the use of this user's other terminals"
        ]
        if abi < ABI_TRUNCATE:
            notes.append("seccomp refuses truncate everywhere")
        if abi < ABI_RENAME:
            notes.append("no file can be renamed into another folder")
    if policy.exposes_toolroll() or policy.exposes_python():
        notes.append("commands can change the Python packages that the host process imports")
    if policy.root_is_foreign():
        notes.append("the root is another user's, so commands cannot write there either")
    return Protection(True, "; ".join(notes))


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
    walked = "outside skip_dirs" if is_complete else "as deep as the walk got before its limit"
    return Protection(
        True,
        f"mounts cover literal paths, and the matches that exist when a command starts, {walked}; "
        "what git has stored can still be read",
    )


def _git(policy: Policy) -> Protection:
    if not policy.using.mounts:
        return _needs_namespaces(policy)
    if not policy.git.repositories:
        return Protection(True, "no repository was found to protect when the sandbox was made")
    if gap := policy.git.gap():
        return Protection(False, gap)
    return Protection(
        True,
        "read-only mounts; a new commondir file is removed only when the call ends, and a nested "
        "repository that is no submodule, or configuration that a command makes, is not protected",
    )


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
