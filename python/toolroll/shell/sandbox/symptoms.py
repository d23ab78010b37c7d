"""Notices for a command that seems to have run into the sandbox.

The kernel does not say why it refused a call, so the only sign is what programs print. A guess
adds a notice and changes nothing else.
"""

import os
import re
from collections.abc import Iterator

from toolroll.shell.outcome import CommandOutcome
from toolroll.shell.sandbox.helper.messages import ABI_UNIX_SOCKETS
from toolroll.shell.sandbox.policy import Policy

# How much of each end of the output is looked at.
_END_BYTES = 4096
_MAX_NAMED_FOLDERS = 3
# bash's exit code for a file that is not executable, which it also calls "Permission denied".
_NOT_EXECUTABLE = 126
# curl's exit codes for an unknown host and a failed connection. With -s it prints nothing.
_CURL_NETWORK = (6, 7)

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
_PRIVILEGES = re.compile(
    rb"no new privileges|^sudo:|are you root|ownership.*: Invalid argument", re.I | re.M
)
_NAME_IN_TMP = re.compile(rb"(?<![\w/.-])/tmp/([\w.+@-]+)")
_ABSENT = re.compile(rb"no such file|not found|not exist|cannot find|\bENOENT\b", re.I)
# An error as a program prints it. Only these count in the output of a command that did not fail.
_PRINTED_ERROR = re.compile(
    rb"[:\]] (?:Read-only file system|Permission denied|Operation not permitted"
    rb"|Device or resource busy|Network is unreachable|Connection refused"
    rb"|Temporary failure in name resolution)"
    rb"|Could not resolve host|Failed to connect to|(?:getaddrinfo|connect|listen) E[A-Z_]{4}"
)


class Explainer:
    """Tells the model which of a sandbox's rules a command may have run into.

    A failed command always gets its notice. One that did not fail may still have met a rule, as
    in `pip install x | tail`, or may only have printed a log. It gets a notice that is new.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._given: set[str] = set()

    def explain(self, outcome: CommandOutcome, own_tmp: str | None) -> tuple[str, ...]:
        """The notice, if any. `own_tmp` is the folder that replaces /tmp, if one does."""
        ends = outcome.output.ends(_END_BYTES)
        text = ends.head + b"\n" + ends.tail
        failed = bool(outcome.exit_code)
        if not failed:
            text = b"\n".join(line for line in text.split(b"\n") if _is_error(line))
            if not text:
                return ()
        rules = [
            *self._file_rules(text, outcome.exit_code, own_tmp),
            *self._network_rules(text, outcome.exit_code),
            *self._process_rules(text),
        ]
        if _PRIVILEGES.search(text) or (_NOT_PERMITTED.search(text) and not rules):
            rules.append("no root privileges, network sockets or changes outside the root")
        if not rules:
            return ()
        notice = f"sandbox: {'; '.join(rules)}. If the task needs more, tell the user"
        launcher = os.path.basename(next(iter(self._policy.config.launcher), ""))
        if launcher and text.startswith(os.fsencode(f"{launcher}: ")):
            notice = (
                f"sandbox: the launcher {launcher} seems unable to run inside it. Tell the user"
            )
        if not failed and notice in self._given:
            return ()
        self._given.add(notice)
        return (notice,)

    def _file_rules(self, text: bytes, code: int | None, own_tmp: str | None) -> Iterator[str]:
        has_mounts = self._policy.using.mounts
        refused = code != _NOT_EXECUTABLE and _FILES.search(text)
        if has_mounts and _GIT.search(text) and (refused or _BUSY.search(text)):
            yield "git's hooks and config are read-only (use git -c)"
        elif has_mounts and _GIT_READ.search(text):
            yield "git cannot read denied files, so leave them out, as in -- . ':!PATH'"
        elif refused:
            yield self._where_to_write(own_tmp)
        elif has_mounts and _BUSY.search(text):
            yield ".git, folders that hold denied files and what /tmp began with stay in place"
        if own_tmp and _ABSENT.search(text) and _names_unseen_file(text, own_tmp):
            yield "/tmp is private, so the host's files there are out of sight"

    def _where_to_write(self, own_tmp: str | None) -> str:
        policy = self._policy
        if policy.root_is_foreign():
            return "commands cannot write to the root, which is another user's"
        others = [*policy.config.extra_roots, *policy.also_writable][:_MAX_NAMED_FOLDERS]
        temporary = "/tmp" if own_tmp else "$TMPDIR (not /tmp)"
        denied = " and denied files" if policy.config.deny and policy.using.mounts else ""
        return (
            f"writes only in {', '.join(['the root', *others])} and {temporary}; "
            f"credentials{denied} cannot be read"
        )

    def _network_rules(self, text: bytes, code: int | None) -> Iterator[str]:
        using = self._policy.using
        refused = _NOT_PERMITTED.search(text) or (code != _NOT_EXECUTABLE and _FILES.search(text))
        socket_refused = refused and _SOCKET.search(text)
        is_silent_curl = code in _CURL_NETWORK and not text.strip()
        unreachable = socket_refused or is_silent_curl or _NETWORK.search(text)
        if unreachable and not self._policy.options.network:
            own = "localhost reaches only servers started here"
            yield f"no network; {own}" if using.network else "no network or localhost"
        if socket_refused and using.landlock >= ABI_UNIX_SOCKETS:
            yield "no Unix sockets of outside servers"
        elif socket_refused and b"multiprocessing" in text:
            yield "no Unix sockets, so multiprocessing needs fork or spawn, and has no Manager"
        elif socket_refused:
            yield "no Unix sockets"

    def _process_rules(self, text: bytes) -> Iterator[str]:
        is_out_of_sight = self._policy.using.pids and b"No such process" in text
        if (is_out_of_sight or _NOT_PERMITTED.search(text)) and _SIGNAL.search(text):
            yield "no signals to outside processes"


def _is_error(line: bytes) -> bool:
    return bool(_PRINTED_ERROR.search(line)) and not line.lower().startswith(b"warning")


def _names_unseen_file(text: bytes, own_tmp: str) -> bool:
    """Whether `text` names something that is in the host's /tmp, and not in the commands'."""
    names = map(os.fsdecode, set(_NAME_IN_TMP.findall(text)))
    return any(
        os.path.lexists(f"/tmp/{name}") and not os.path.lexists(f"{own_tmp}/{name}")
        for name in names
    )
