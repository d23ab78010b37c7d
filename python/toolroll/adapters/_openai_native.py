"""OpenAI's apply_patch and shell calls, run under the names of the toolkit's own tools."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import Field, computed_field

from toolroll.adapters import _vendor_shell
from toolroll.adapters._sdk import field
from toolroll.adapters._tool_calls import ToolCall, vendor_call, vendor_tool
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.output import Output
from toolroll.output.budget import size, without_middle
from toolroll.output.command import split_streams
from toolroll.output.words import counted
from toolroll.requests import PatchFile
from toolroll.results import ToolResult
from toolroll.text.patch.begin_end import Kind
from toolroll.toolkit import Toolkit
from toolroll.tools import apply_patch
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call

MAX_COMMANDS = 50

_KINDS: dict[str, Kind] = {"create_file": "add", "update_file": "update", "delete_file": "delete"}


def patch(kit: Toolkit, operation: Any) -> ToolCall:
    """One operation of an `apply_patch_call`."""
    return vendor_call(kit, "apply_patch", _PATCH, _fields(operation, _PatchArguments))


def shell(kit: Toolkit, action: Any, *, length_is_total: bool = False) -> ToolCall:
    """The action of a `shell_call`. Each command is a bash call of its own, approved by itself.

    The API's `max_output_length` is for each command, and the Agents SDK's for all together.
    """
    each = vendor_tool("run", _ShellArguments, partial(_run_each, kit, length_is_total))
    return vendor_call(
        kit, "bash", replace(each, needs_approval=False), _fields(action, _ShellArguments)
    )


class CommandOutput(NamedTuple):
    """One command's output. `exit_code` is None after a timeout."""

    stdout: str
    stderr: str
    exit_code: int | None


def command_outputs(result: ToolResult) -> list[CommandOutput]:
    """A shell call's result. The API has no errors for it, so one appears as a failed command."""
    return [CommandOutput("", result.text, 1)] if result.is_error else result.data


def _fields(value: Any, model: type[Arguments]) -> dict[str, Any]:
    return {name: field(value, name) for name in model.model_fields}


class _PatchArguments(Arguments):
    """The `operation` of an `apply_patch_call`: a change to one file."""

    type: Literal["create_file", "update_file", "delete_file"]
    path: str
    diff: str = ""
    move_to: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def patch(self) -> str:
        """The change as a patch, since `approve` expects apply_patch to have one."""
        move = f"*** Move to: {self.move_to}\n" if self.move_to else ""
        body = self.diff.removesuffix("\n") + "\n" if self.diff else ""
        header = f"*** {_KINDS[self.type].title()} File: {self.path}"
        return f"*** Begin Patch\n{header}\n{move}{body}*** End Patch"


def _patch(call: Call, args: _PatchArguments) -> Output:
    if args.move_to and args.type != "update_file":
        raise ToolError("invalid_input", "Only update_file takes move_to.")
    request = PatchFile(_KINDS[args.type], args.path, args.diff, args.move_to)
    return apply_patch.render(call, call.change(request))


_PATCH = vendor_tool("write", _PatchArguments, _patch)


class _ShellArguments(Arguments):
    """The `action` of a `shell_call`. 0 stands for the default."""

    commands: list[str] = Field(min_length=1, max_length=MAX_COMMANDS)
    timeout_ms: float = Field(0, ge=0)
    max_output_length: int = Field(0, ge=0)


def _run_each(kit: Toolkit, length_is_total: bool, call: Call, args: _ShellArguments) -> Output:
    """Runs the commands in turn on one budget, and stops after a refusal or a timeout."""
    most = min(call.budget, args.max_output_length or call.budget)
    room = most if length_is_total else call.budget
    done: list[CommandOutput] = []
    for index, command in enumerate(args.commands):
        cancellation.check()
        share = min(most, room // (len(args.commands) - index))
        one = vendor_tool("run", _vendor_shell.CommandArguments, partial(_run_one, share))
        given = {"command": command, "timeout": args.timeout_ms / 1000 or None}
        result = vendor_call(kit, "bash", one, given).run(kit)
        (last,) = command_outputs(result)
        stops = result.is_error or last.exit_code is None
        left = len(args.commands) - index - 1
        if stops and left:
            notice = f"{counted(left, 'later command')} not run"
            last = last._replace(stderr=_with_notices(last.stderr, [notice]))
        done.append(_fitted(last, min(most, room)))
        room -= size(done[-1].stdout) + size(done[-1].stderr)
        if stops:
            break
    return Output(f"{len(done)} of {len(args.commands)} commands", data=done)


def _run_one(room: int, call: Call, args: _vendor_shell.CommandArguments) -> Output:
    """Runs one command, with `room` bytes for its two streams and their notices."""
    outcome, notices = _vendor_shell.run(call, args, split=True)
    stdout, stderr, notices, cut = split_streams(call, outcome, notices, room)
    code = None if outcome.timed_out else outcome.exit_code
    data = [CommandOutput(stdout, _with_notices(stderr, notices), code)]
    return Output(stdout + stderr, notices, {"exit_code": code}, data, truncated=cut)


def _fitted(one: CommandOutput, room: int) -> CommandOutput:
    """`one` cut to `room` bytes, for a cap so small that the notices alone are over it."""
    stderr = without_middle(one.stderr, room)
    return CommandOutput(without_middle(one.stdout, room - size(stderr)), stderr, one.exit_code)


def _with_notices(stderr: str, notices: list[str]) -> str:
    if not notices:
        return stderr
    lines = [stderr.removesuffix("\n")] if stderr else []
    return "\n".join([*lines, *(f"[{notice}]" for notice in notices)])
