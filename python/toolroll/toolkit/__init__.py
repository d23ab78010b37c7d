"""`Toolkit`: the tools on offer to a model, and the way to call them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from toolroll import profiles
from toolroll.concurrency import threads
from toolroll.concurrency.forking import cached
from toolroll.config import Approver, ChangeHook, Config, StrPath, WorkspaceOptions
from toolroll.results import ToolResult, ToolSpec
from toolroll.toolkit.bound_tool import BoundTool, RawArguments
from toolroll.toolkit.pipeline import Pipeline
from toolroll.toolkit.selection import Choice, select
from toolroll.tools.definition import Tool
from toolroll.tools.schema import input_schema
from toolroll.workspace import Workspace, operations_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from toolroll.results.extras import Todo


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
        compact: bool = False,
        **options: "Unpack[WorkspaceOptions]",
    ) -> None:
        surface = profiles.named(profile)
        if require_read_before_write is None:
            require_read_before_write = surface.require_read_before_write
        self.workspace = Workspace(root, **surface.merged_options(options))
        workspace_config = operations_of(self.workspace).config
        offered = select(surface, workspace_config, tools, exclude)
        sandbox = self.workspace.status().sandbox if workspace_config.sandbox else None
        self.config = Config(
            **vars(workspace_config),
            tools=tuple(offered),
            profile=profile,
            approve=approve,
            require_read_before_write=require_read_before_write,
            on_change=on_change,
            compact=compact,
            protections=tuple(name for name, each in (sandbox or {}).items() if each.enforced),
        )
        self._pipeline = Pipeline(self.workspace, self.config, surface, offered)

    @cached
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
        todos: tuple[Todo, ...] = self._pipeline.state.get("todos", ())
        return todos

    def transcript(self) -> str:
        """The latest calls, one to a line, within `max_output_bytes`.

        Identical calls in a row share a line, and what a read-only tool found is left out.
        """
        return self._pipeline.transcript.render(self.config.limits.max_output_bytes)

    def list_tools(self) -> list[ToolSpec]:
        """What to advertise to a model."""
        return [self._spec(tool) for tool in self._pipeline.tools.values()]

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
        return self._pipeline.call(name, args, answer=answer, on_output=on_output)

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
        return await self._pipeline.off_loop(call)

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

    def _spec(self, tool: Tool[Any]) -> ToolSpec:
        description = tool.description
        if not isinstance(description, str):
            description = description(self.config)
        schema = input_schema(tool.arguments, self.config.limits)
        return ToolSpec(tool.name, description, schema, tool.effect == "read", tool.source)


def pipeline_of(kit: Toolkit) -> Pipeline:
    """The pipeline under a toolkit, for the adapters.

    It is no attribute, since whatever `Toolkit` shows is public for good.
    """
    return kit._pipeline  # noqa: SLF001
