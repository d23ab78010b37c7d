"""The arguments, environment and folder that bash is started with."""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from toolroll.config import WorkspaceConfig
from toolroll.errors import ToolError
from toolroll.requests import CommandRequest
from toolroll.shell import script

# Variables to set, by name. None removes one.
EnvChanges = dict[bytes, bytes | None]

# Variables that keep a program from waiting for a person, or holding output back until it exits.
_UNATTENDED: dict[str, str | None] = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "SYSTEMD_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GPG_TTY": None,
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}

# With a terminal, a prompt for a password can be answered.
_WITH_TERMINAL: dict[str, str | None] = {"GIT_TERMINAL_PROMPT": "1", "COLUMNS": None, "LINES": None}

_MAX_COMMAND_BYTES = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Invocation:
    """All that is needed to start one command.

    `env` is what `argv[0]` is given, and `variables` what the command will see. `split` gives
    stdout and stderr a pipe each. `reports` says that bash will report its folder and exports when
    it ends. `interactive` gives it a terminal in place of stdin and the pipes.
    """

    argv: list[bytes]
    env: dict[bytes, bytes]
    cwd: bytes
    variables: dict[bytes, bytes]
    split: bool
    reports: bool
    interactive: bool


class InvocationBuilder:
    """Makes each command's `Invocation`, from the workspace's settings and the request.

    `inherited` gives the host's variables that a command starts from.
    """

    def __init__(
        self, config: WorkspaceConfig, inherited: Callable[[], Mapping[bytes, bytes]]
    ) -> None:
        self._inherited = inherited
        self._base_changes = _encode_env({**_UNATTENDED, **config.env})
        self._terminal_changes = _encode_env({**_UNATTENDED, **_WITH_TERMINAL, **config.env})
        self._launcher = [_encode(word, "launcher") for word in config.launcher]
        if self._launcher:
            self._launcher[0] = _find_program(config.launcher[0], os.get_exec_path())
        self._bash = _find_program("bash", [*os.get_exec_path(), "/bin", "/usr/bin"])

    def build(
        self, request: CommandRequest, cwd: bytes, exports: EnvChanges, reports: bool
    ) -> Invocation:
        """The invocation of `request`. `exports` are those of the persistent session."""
        command_changes = {**exports, **_encode_env(request.env)}
        changes = self._terminal_changes if request.interactive else self._base_changes
        base = _with_changes(self._inherited(), {**changes, b"PWD": cwd})
        variables = _with_changes(base, command_changes)
        command = _checked_command(request.command)
        bash = [self._bash, b"--norc", b"-c", b"--"]
        manner = (request.split, reports, request.interactive)
        if not self._launcher:
            arguments, carriers = script.through_variables(command, reports)
            env = {**variables, **carriers}
            return Invocation([*bash, *arguments], env, cwd, variables, *manner)
        argv = [*bash, *script.through_arguments(command, reports)]
        # What a command chose, such as LD_PRELOAD, must take effect only inside the launcher.
        argv = [*self._launcher, *_env_prefix(command_changes), *argv]
        return Invocation(argv, base, cwd, variables, *manner)


def _encode_env(env: Mapping[str, str | None]) -> EnvChanges:
    """`env` as bytes. Raises `invalid_input` for a name or value that cannot be passed on."""
    changes: EnvChanges = {}
    for name, value in env.items():
        if not isinstance(name, str) or not name or "=" in name:
            raise ToolError("invalid_input", f"{str(name)[:80]!r} is not a variable's name.")
        what = f"The variable {name[:80]!r}"
        changes[_encode(name, what)] = None if value is None else _encode(value, what)
    return changes


def _checked_command(text: str) -> bytes:
    """A command as bytes. Raises if it is empty or too long."""
    command = _encode(text, "command")
    if not command.strip():
        raise ToolError("invalid_input", "command is empty.")
    if len(command) > _MAX_COMMAND_BYTES:
        message = f"command is over {_MAX_COMMAND_BYTES} bytes. Put it in a file and run that."
        raise ToolError("too_large", message)
    return command


def _env_prefix(changes: EnvChanges) -> list[bytes]:
    """The `env` command that makes `changes` and runs what follows it, if there are any."""
    removals = [word for name, value in changes.items() if value is None for word in (b"-u", name)]
    settings = [name + b"=" + value for name, value in changes.items() if value is not None]
    return [b"/usr/bin/env", *removals, b"--", *settings] if changes else []


def _with_changes(original: Mapping[bytes, bytes], changes: EnvChanges) -> dict[bytes, bytes]:
    env = dict(original)
    for name, value in changes.items():
        if value is None:
            env.pop(name, None)
        else:
            env[name] = value
    return env


def _encode(text: object, what: str) -> bytes:
    """`text` as bytes that exec can take. `what` names it in an error."""
    if not isinstance(text, str) or "\0" in text:
        raise ToolError("invalid_input", f"{what} must be text without NUL characters.")
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise ToolError("invalid_input", f"{what} holds a lone surrogate.") from None


def _find_program(name: str, folders: list[str]) -> bytes:
    """The absolute path of a program in `folders`, of which only absolute ones count.

    It is looked up once, so that no command can put another program in its place.
    """
    found = shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, folders)))
    if found is None:
        raise ToolError("io_error", f"Cannot run commands: {name} is not installed. Tell the user.")
    return os.fsencode(os.path.abspath(found))
