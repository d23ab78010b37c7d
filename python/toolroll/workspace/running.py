"""bash and job."""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, overload

from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.results.shell import BashResult, Job
from toolroll.storage import suggestions
from toolroll.workspace.state import State

if TYPE_CHECKING:
    from toolroll.shell import Outcome, Shell

# Seconds, None for no limit, or "default" for `Limits.bash_seconds`.
Timeout = float | Literal["default"] | None


class Running(State):
    def bash(
        self,
        command: str,
        *,
        timeout: Timeout = "default",
        cwd: StrPath | None = None,
        background: bool = False,
        env: Mapping[str, str | None] | None = None,
        on_output: Callable[[str], object] | None = None,
    ) -> BashResult:
        """Runs `command` in bash until the shell exits. A timeout ends it and sets `timed_out`.

        `env` is merged over the workspace's for this command. `on_output` is given text as it
        comes; if it raises, the command is ended. With `background`, which has no timeout and no
        `on_output`, the result holds only the `job`.
        """
        return self._run(
            command, timeout=timeout, cwd=cwd, background=background, env=env, on_output=on_output
        ).result()

    @overload
    def job(self, action: Literal["list"]) -> tuple[Job, ...]: ...
    @overload
    def job(
        self, action: Literal["output", "wait", "kill"], id: str, *, timeout: Timeout = "default"
    ) -> BashResult: ...
    def job(
        self, action: str, id: str | None = None, *, timeout: Timeout = "default"
    ) -> BashResult | tuple[Job, ...]:
        """Lists the jobs, or gives one's output since the last look: at once, after waiting up to
        `timeout` for its end, or after killing it."""
        if action == "list":
            return self._shell().jobs()
        return self._look(action, id, timeout=timeout).result()

    def _run(
        self,
        command: str,
        *,
        timeout: Timeout = "default",
        cwd: StrPath | None = None,
        background: bool = False,
        env: Mapping[str, str | None] | None = None,
        on_output: Callable[[str], object] | None = None,
        split: bool = True,
        persistent: bool | None = None,
        keep_bytes: int | None = None,
    ) -> "Outcome":
        """`bash` with its output still raw, for tools. `Command` explains the last three."""
        from toolroll.shell import Command

        if background and on_output is not None:
            raise ToolError("invalid_input", "on_output cannot follow a job. Use job() instead.")
        shell, seconds = self._shell(), self._seconds(timeout)
        most = self._config.limits.bash_capture_bytes
        asked = Command(
            text=command,
            cwd=self._folder(cwd) if cwd else None,
            env=env or {},
            persistent=self._config.persistent_shell if persistent is None else persistent,
            split=split,
            keep_bytes=min(keep_bytes or most, most),
        )
        return shell.start(asked) if background else shell.run(asked, seconds, on_output)

    def _look(self, action: str, id: str | None, *, timeout: Timeout = "default") -> "Outcome":
        """`job` with its output still raw, for tools."""
        if action not in ("output", "wait", "kill"):
            raise ToolError("invalid_input", "action must be output, wait, kill or list.")
        if id is None:
            raise ToolError("invalid_input", f"{action} needs an id; action=list shows them.")
        if action == "kill":
            return self._shell().kill(str(id))
        return self._shell().look(str(id), self._seconds(timeout) if action == "wait" else 0)

    def _shell(self) -> "Shell":
        if self._config.backend is not None:
            raise ToolError("invalid_input", "This workspace's backend cannot run commands.")
        return self._part(_local_shell)

    def _seconds(self, timeout: Timeout) -> float | None:
        if timeout == "default":
            return self._config.limits.bash_seconds
        if timeout is None or (isinstance(timeout, int | float) and timeout > 0):
            return timeout and min(timeout, sys.float_info.max)
        raise ToolError("invalid_input", "timeout must be a positive number of seconds.")

    def _folder(self, cwd: StrPath) -> bytes:
        location = self._core.locate(cwd)
        if location.kind is None:
            missing = ToolError("not_found", f"{location.path} does not exist.")
            raise suggestions.explain(self._core, cwd, missing)
        if location.kind != "dir":
            raise ToolError("not_a_directory", f"cwd {location.path} is not a folder. Name one.")
        return location.real


def _local_shell(state: State) -> "Shell":
    from toolroll.shell.runner import LocalShell

    return LocalShell(state._config, state._core.allow_reading)
