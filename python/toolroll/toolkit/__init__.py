"""The one pipeline that every call takes: validate, authorise, run, render, bound."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from toolroll import profiles
from toolroll.concurrency import threads
from toolroll.config import Approver, ChangeHook, Config, StrPath, WorkspaceOptions
from toolroll.errors import ToolError
from toolroll.results import ToolResult, ToolSpec
from toolroll.toolkit import bounding
from toolroll.toolkit.bound_tool import BoundTool, RawArguments
from toolroll.toolkit.gates import Gates
from toolroll.toolkit.selection import Choice, select
from toolroll.toolkit.stand_in import StandIn
from toolroll.toolkit.transcript import Transcript
from toolroll.toolkit.validation import validate
from toolroll.tools.declaration import Call, Output, Tool
from toolroll.tools.paging import notice_bytes, size
from toolroll.tools.schema import input_schema
from toolroll.workspace import Workspace

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from toolroll.results.extras import Todo

_log = logging.getLogger("toolroll")
_log.addHandler(logging.NullHandler())


class Toolkit:
    """Tools for a model, on the folder `root`. docs/api.md describes the options.

    Calls may come from many threads or tasks at once. They never raise for anything that a model
    can send or a file system can do; Ctrl-C and asyncio cancellation stop the work and propagate.
    """

    def __init__(
        self,
        root: StrPath,
        *,
        tools: str | Iterable[Choice] = "default",
        exclude: str | Iterable[str] = (),
        profile: str | None = None,
        approve: Approver | None = None,
        require_read_before_write: bool | None = None,
        on_change: ChangeHook | None = None,
        **options: "Unpack[WorkspaceOptions]",
    ) -> None:
        self._profile = profiles.named(profile)
        if require_read_before_write is None:
            require_read_before_write = self._profile.require_read_before_write
        self.workspace = Workspace(root, **self._profile.options_under(options))
        self._tools = select(self._profile, self.workspace._config, tools, exclude)
        self.config = Config(
            **vars(self.workspace._config),
            tools=tuple(self._tools),
            profile=profile,
            approve=approve,
            require_read_before_write=require_read_before_write,
            on_change=on_change,
        )
        self._gates = Gates(self.config)
        self._state: dict[str, Any] = {}
        self._transcript = Transcript()

    @cached_property
    def tools(self) -> Mapping[str, BoundTool]:
        """The tools on offer by name, each callable alone."""
        return MappingProxyType(
            {
                spec.name: BoundTool(
                    spec, partial(self.call_tool, spec.name), partial(self.acall_tool, spec.name)
                )
                for spec in self.list_tools()
            }
        )

    @property
    def todos(self) -> "tuple[Todo, ...]":
        """The list that todowrite last stored."""
        todos: tuple[Todo, ...] = self._state.get("todos", ())
        return todos

    def transcript(self) -> str:
        """The latest calls, one to a line, within `max_output_bytes`.

        Identical calls in a row share a line, and what a read-only tool found is left out.
        """
        return self._transcript.render(self.config.limits.max_output_bytes)

    def list_tools(self) -> list[ToolSpec]:
        """What to advertise to a model."""
        return [self._spec(self._tool(name)) for name in self._tools]

    def call_tool(
        self,
        name: str,
        args: RawArguments = None,
        *,
        answer: Mapping[str, Any] | None = None,
        on_output: Callable[[str], object] | None = None,
    ) -> ToolResult:
        """Calls a tool with a dict or JSON text.

        `answer` resumes a suspended question. `on_output` gets a command's output as it comes.
        """
        max_bytes = self.config.limits.max_output_bytes
        valid = None
        try:
            tool = self._tool(name)
            valid, notices = validate(tool, args)
            budget = max(max_bytes - notice_bytes(notices), 1) if notices else max_bytes
            call = Call(self.workspace, self.config, budget, self._state, answer, on_output)
            output = self._gates.run(tool, call, valid)
            if output.changed:
                self._add_change_report(output, budget)
            result = bounding.success(output, notices, max_bytes)
            echo = "" if tool.effect == "read" and not result.is_error else result.text or "done"
        except Exception as raised:
            error = self._profile.renamed(_as_tool_error(name, raised))
            render = self._profile.error_text
            result = bounding.failure(error, max_bytes, render and render(name, error))
            echo = f"{error.code}: {error.message}"
        if valid is None:
            self._transcript.record_refused(name, args, result, echo)
        else:
            self._transcript.record(name, valid, result, echo)
        _log.debug("%.80s: %s", name, result.error or "ok")
        return result

    async def acall_tool(
        self,
        name: str,
        args: RawArguments = None,
        *,
        answer: Mapping[str, Any] | None = None,
        on_output: Callable[[str], object] | None = None,
    ) -> ToolResult:
        """`call_tool` off the event loop. `on_output` is called on another thread."""
        call = partial(self.call_tool, name, args, answer=answer, on_output=on_output)
        try:
            return await threads.in_thread(call)
        except RuntimeError as error:
            failed = ToolError("io_error", f"Cannot run the call: {error}. Try again.")
            return bounding.failure(failed, self.config.limits.max_output_bytes)

    def close(self) -> None:
        """Frees the index and ends every command that is still running. It may be repeated."""
        self.workspace.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await threads.in_thread(self.close)

    def _tool(self, name: str) -> Tool[Any]:
        if not isinstance(name, str) or name not in self._tools:
            offered = ", ".join(self._tools) or "none"
            asked = name[:80] if isinstance(name, str) else type(name).__name__
            raise ToolError("unknown_tool", f"No tool {asked!r}. Tools: {offered}.")
        tool = name.tool if isinstance(name, StandIn) else self._tools[name]
        if tool is None:
            tool = self._tools[name] = self._profile.load(name)
        return tool

    def _spec(self, tool: Tool[Any]) -> ToolSpec:
        said = tool.description
        description = said if isinstance(said, str) else said(self.config)
        schema = input_schema(tool.arguments, self.config.limits)
        return ToolSpec(tool.name, description, schema, tool.effect == "read", tool.source)

    def _add_change_report(self, output: Output, budget: int) -> None:
        """The host's report may take up to half of the budget from the tool's own text."""
        report = self._gates.after_change(list(output.changed))
        if not report:
            return
        room = budget - notice_bytes(output.notices) - 1
        own = output.text.removesuffix("\n")
        output.truncated |= size(own) + size(report) > room
        report = bounding.without_middle(report, max(room // 2, room - size(own)))
        output.text = f"{bounding.without_middle(own, room - size(report))}\n{report}"


def _as_tool_error(name: str, error: Exception) -> ToolError:
    if isinstance(error, ToolError):
        return error
    if isinstance(error, UnicodeEncodeError):
        return ToolError("invalid_input", "An argument holds a lone surrogate. Send valid Unicode.")
    if isinstance(error, OSError):
        return ToolError("io_error", f"{error.strerror or error}.")
    if isinstance(error, MemoryError):
        return ToolError("too_large", "Out of memory. Ask for less.")
    _log.error("%.80s failed", name, exc_info=error)
    return ToolError("internal", f"{type(error).__name__}: {error}")
