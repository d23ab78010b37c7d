"""Notices for a command that failed in a way that looks like the sandbox's doing.

The kernel does not say why it refused a call, so the only sign is what programs print. A guess
adds a notice and changes nothing else.
"""

import os
import re

from toolroll.shell.outcome import CommandOutcome
from toolroll.shell.sandbox.helper.messages import ABI_UNIX_SOCKETS
from toolroll.shell.sandbox.policy import Policy

# How much of each end of the output is looked at.
_END_BYTES = 4096
_MAX_NAMED_FOLDERS = 3
# bash's exit code for a file that is not executable, which it also calls "Permission denied".
_NOT_EXECUTABLE = 126

_FILES = re.compile(rb"read-only file system|permission denied|\bEROFS\b|\bEACCES\b", re.I)
_NOT_PERMITTED = re.compile(rb"operation not permitted|\bEPERM\b", re.I)
_BUSY = re.compile(rb"resource busy|\bEBUSY\b", re.I)
_GIT = re.compile(rb"\.git/(?:\S*/)?(?:hooks|config)|config file")
_GIT_READ = re.compile(rb"can only add regular files|unsupported file type|Unable to process path")
_NETWORK = re.compile(
    rb"resolve host|name resolution|name or service not known|network is unreachable|dns error"
    rb"|(?:failed to|couldn't|could not|cannot|can't) connect|connection refused|getaddrinfo"
    rb"|new connection|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b",
    re.I,
)
_SOCKET = re.compile(rb"socket|\.sock\b|\b(?:connect|listen|bind)\b", re.I)
_SIGNAL = re.compile(rb"kill\b|ptrace")
_PRIVILEGES = re.compile(rb"no new privileges|^sudo:|are you root", re.I | re.M)


def explain(outcome: CommandOutcome, policy: Policy, replaces_tmp: bool) -> tuple[str, ...]:
    """A notice of the rules that the command may have run into, if it failed."""
    if not outcome.exit_code:
        return ()
    ends = outcome.output.ends(_END_BYTES)
    text = ends.head + b"\n" + ends.tail
    not_permitted = _NOT_PERMITTED.search(text)
    file_refused = outcome.exit_code != _NOT_EXECUTABLE and _FILES.search(text)
    socket_refused = (not_permitted or file_refused) and _SOCKET.search(text)
    rules = []
    if policy.using.mounts and _GIT.search(text) and (file_refused or _BUSY.search(text)):
        rules.append("git's hooks and config are read-only (use git -c)")
    elif policy.using.mounts and _GIT_READ.search(text):
        rules.append("git cannot read denied files, so leave them out, as in -- . ':!PATH'")
    elif file_refused:
        rules.append(_file_rule(policy, replaces_tmp))
    elif policy.using.mounts and _BUSY.search(text):
        rules.append(".git and folders that hold denied files cannot be moved or removed")
    if not policy.options.network and (socket_refused or _NETWORK.search(text)):
        own = "localhost reaches only servers started here"
        rules.append(f"no network; {own}" if policy.using.network else "no network or localhost")
    if socket_refused:
        inside_works = policy.using.landlock >= ABI_UNIX_SOCKETS
        rules.append("no Unix sockets of outside servers" if inside_works else "no Unix sockets")
    is_out_of_sight = policy.using.pids and b"No such process" in text
    if (not_permitted or is_out_of_sight) and _SIGNAL.search(text):
        rules.append("no signals to outside processes")
    if _PRIVILEGES.search(text) or (not_permitted and not rules):
        rules.append("no root privileges, network sockets or changes outside the root")
    if not rules:
        return ()
    launcher = os.path.basename(policy.config.launcher[0]) if policy.config.launcher else None
    if launcher and text.startswith(os.fsencode(f"{launcher}: ")):
        return (f"sandbox: the launcher {launcher} seems unable to run inside it. Tell the user",)
    return (f"sandbox: {'; '.join(rules)}. If the task needs more, tell the user",)


def _file_rule(policy: Policy, replaces_tmp: bool) -> str:
    if policy.root_is_foreign():
        return "commands cannot write to the root, which is another user's"
    others = [*policy.config.extra_roots, *policy.also_writable][:_MAX_NAMED_FOLDERS]
    temporary = "/tmp" if replaces_tmp else "$TMPDIR (not /tmp)"
    denied = " and denied files" if policy.config.deny and policy.using.mounts else ""
    return (
        f"writes only in {', '.join(['the root', *others])} and {temporary}; "
        f"credentials{denied} cannot be read"
    )
