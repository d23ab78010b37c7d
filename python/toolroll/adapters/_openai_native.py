"""OpenAI's apply_patch and shell calls, as stand-ins for the toolkit's own tools."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import Field, computed_field

from toolroll.adapters import _commands
from toolroll.adapters._forms import field
from toolroll.adapters._requests import Request, declare, declare_change, stand_in
from toolroll.changes import planning
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.results import ToolResult
from toolroll.results.changes import ChangeResult
from toolroll.shell.text import excerpt
from toolroll.text.patch.begin_end import Kind
from toolroll.toolkit import Toolkit
from toolroll.toolkit.bounding import without_middle
from toolroll.tools import apply_patch
from toolroll.tools.arguments import Arguments
from toolroll.tools.declaration import Call, Output
from toolroll.tools.paging import notice_bytes, size

MAX_COMMANDS = 50

_KINDS: dict[str, Kind] = {"create_file": "add", "update_file": "update", "delete_file": "delete"}


def patch(kit: Toolkit, operation: Any) -> Request:
    """One operation of an `apply_patch_call`."""
    return stand_in(kit, "apply_patch", _PATCH, _fields(operation, _Operation))


def shell(kit: Toolkit, action: Any, *, length_is_total: bool = False) -> Request:
    """The action of a `shell_call`. Each command is a bash call of its own, approved by itself.

    The API's `max_output_length` is for each command, and the Agents SDK's for all together.
    """
    each = declare("run", _Action, partial(_run_each, kit, length_is_total))
    return stand_in(kit, "bash", replace(each, gated=False), _fields(action, _Action))


class Ran(NamedTuple):
    """One command's output. `exit_code` is None after a timeout."""

    stdout: str
    stderr: str
    exit_code: int | None


def ran(result: ToolResult) -> list[Ran]:
    """A shell call's result. The API has no errors for it, so one appears as a failed command."""
    return [Ran("", result.text, 1)] if result.is_error else result.data


def _fields(value: Any, model: type[Arguments]) -> dict[str, Any]:
    return {name: field(value, name) for name in model.model_fields}


class _Operation(Arguments):
    type: Literal["create_file", "update_file", "delete_file"]
    path: str
    diff: str = ""
    move_to: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def patch(self) -> str:
        """For `approve`, which expects apply_patch to have this argument."""
        move = f"*** Move to: {self.move_to}\n" if self.move_to else ""
        body = self.diff.removesuffix("\n") + "\n" if self.diff else ""
        header = f"*** {_KINDS[self.type].title()} File: {self.path}"
        return f"*** Begin Patch\n{header}\n{move}{body}*** End Patch"


def _recipe(args: _Operation) -> planning.Recipe:
    if args.move_to and args.type != "update_file":
        raise ToolError("invalid_input", "Only update_file takes move_to.")
    return planning.operation(_KINDS[args.type], args.path, args.diff, args.move_to)


def _patched(call: Call, args: _Operation, result: ChangeResult) -> Output:
    return apply_patch.render(call, apply_patch.ApplyPatchArguments(patch=args.patch), result)


_PATCH = declare_change(_Operation, _recipe, _patched)


class _Action(Arguments):
    commands: list[str] = Field(min_length=1, max_length=MAX_COMMANDS)
    timeout_ms: float = Field(0, ge=0)
    max_output_length: int = Field(0, ge=0)


def _run_each(kit: Toolkit, length_is_total: bool, call: Call, args: _Action) -> Output:
    """The commands share one budget. One that is refused or times out is the last to run."""
    most = min(call.budget, args.max_output_length or call.budget)
    room = most if length_is_total else call.budget
    done: list[Ran] = []
    for index, command in enumerate(args.commands):
        cancellation.check()
        share = min(most, room // (len(args.commands) - index))
        one = declare("run", _commands.CommandArguments, partial(_run_one, share))
        given = {"command": command, "timeout": args.timeout_ms / 1000 or None}
        result = stand_in(kit, "bash", one, given).run(kit)
        (last,) = ran(result)
        stops = result.is_error or last.exit_code is None
        if stops and (left := len(args.commands) - index - 1):
            notice = f"{left} later command{'s' * (left > 1)} not run"
            last = last._replace(stderr=_noted(last.stderr, [notice]))
        done.append(_within(last, min(most, room)))
        room -= size(done[-1].stdout) + size(done[-1].stderr)
        if stops:
            break
    return Output(f"{len(done)} of {len(args.commands)} commands", data=done)


def _run_one(room: int, call: Call, args: _commands.CommandArguments) -> Output:
    outcome, notices = _commands.run(call, args, split=True)
    lines = call.config.limits.bash_lines

    def fitted(room: int) -> tuple[str, str, bool]:
        """Each stream may take half, and what the other leaves."""
        room = max(room - notice_bytes(notices) - bool(notices), 0)
        most = max(room // 2, room - outcome.stdout.size)
        err = excerpt(outcome.stderr, max_bytes=most, max_lines=lines)
        out = excerpt(outcome.stdout, max_bytes=room - size(err.text), max_lines=lines)
        shown = [stream.text if stream.head or stream.tail else "" for stream in (out, err)]
        return shown[0], shown[1], bool(out.omitted or err.omitted)

    stdout, stderr, cut = fitted(room)
    if cut:
        saved = outcome.save()
        where = f"output cut; saved in {saved.path}" if saved else ""
        notices.insert(0, where if 0 < size(where) < room // 2 else "output cut")
        stdout, stderr, _ = fitted(room)
    code = None if outcome.timed_out else outcome.exit_code
    data = [Ran(stdout, _noted(stderr, notices), code)]
    return Output(stdout + stderr, notices, {"exit_code": code}, data, truncated=cut)


def _within(one: Ran, room: int) -> Ran:
    """For a cap so small that the notices alone are over it."""
    stderr = without_middle(one.stderr, room)
    return Ran(without_middle(one.stdout, room - size(stderr)), stderr, one.exit_code)


def _noted(stderr: str, notices: list[str]) -> str:
    if not notices:
        return stderr
    lines = [stderr.removesuffix("\n")] if stderr else []
    return "\n".join([*lines, *(f"[{notice}]" for notice in notices)])
