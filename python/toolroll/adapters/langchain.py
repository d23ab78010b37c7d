"""LangChain and LangGraph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import PrivateAttr

from toolroll.adapters import _langchain_replies, _sdk
from toolroll.adapters._tool_calls import ToolCall
from toolroll.adapters._turns import Turn, TurnRegistry
from toolroll.results import ToolResult, ToolSpec
from toolroll.toolkit import Toolkit

with _sdk.needs("langchain"):
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.tools import BaseTool, ToolException
    from langgraph.prebuilt import ToolRuntime

__all__ = ["tools"]


def tools(kit: Toolkit) -> list[BaseTool]:
    """Tools for an agent, a `ToolNode` or `bind_tools`.

    A failure is a `ToolMessage` whose status is "error"; a success has `metadata` as its artifact.
    """
    turns = TurnRegistry()
    return [_Tool(spec, kit, turns) for spec in kit.list_tools()]


class _Tool(BaseTool):
    """One of a toolkit's tools as LangChain's.

    LangGraph starts a turn's calls together, so each queues by its place in the model's message.
    """

    _kit: Toolkit = PrivateAttr()
    _turns: TurnRegistry = PrivateAttr()

    def __init__(self, spec: ToolSpec, kit: Toolkit, turns: TurnRegistry) -> None:
        super().__init__(
            name=spec.name,
            description=spec.description,
            args_schema=spec.input_schema,
            response_format="content_and_artifact",
            handle_tool_error=True,
        )
        self._kit = kit
        self._turns = turns

    def queues_in(self, turns: TurnRegistry) -> bool:
        """Whether this tool's calls wait in `turns`, as do all from one call of `tools`."""
        return self._turns is turns

    @property
    def func(self) -> Callable[..., Any]:
        """Where LangGraph looks for the arguments that it is to fill in."""
        return self._run

    # LangGraph finds the runtime by its bare type. It is None when a tool is invoked alone.
    def _run(self, /, _runtime: ToolRuntime = None, **args: Any) -> Any:  # type: ignore[assignment]
        turn, call_id = self._place(_runtime)
        return _answer(turn.run(self._kit, call_id, self._call(_runtime, args)))

    async def _arun(self, /, _runtime: ToolRuntime = None, **args: Any) -> Any:  # type: ignore[assignment]
        turn, call_id = self._place(_runtime)
        return _answer(await turn.arun(self._kit, call_id, self._call(_runtime, args)))

    def _call(self, runtime: object, args: dict[str, Any]) -> ToolCall:
        """The call to run: a refusal, if the model's message shows that it was not finished."""
        if isinstance(runtime, ToolRuntime):
            message, _ = _open_calls(runtime.state, runtime.tool_call_id)
            if message and (refused := _langchain_replies.refusal(message, runtime.tool_call_id)):
                return refused
        return ToolCall(self.name, args)

    def _place(self, runtime: object) -> tuple[Turn, str | None]:
        """The turn that the running call belongs to, and its key in that turn."""
        if not isinstance(runtime, ToolRuntime):
            return Turn(), None
        message, calls = _open_calls(runtime.state, runtime.tool_call_id)
        ours = self._queued_names(runtime)

        def make() -> Turn:
            turn = Turn()
            for call_id, name in calls.items():
                if name in ours:
                    turn.expect(call_id, read_only=ToolCall(name).is_read_only(self._kit))
            return turn

        return self._turns.get(
            (message.id if message else None, *calls), make
        ), runtime.tool_call_id

    def _queued_names(self, runtime: object) -> set[str]:
        """The names of the node's tools whose calls queue with this one's.

        An older LangGraph does not show the node's tools, so it is taken to have all of ours.
        """
        if not hasattr(runtime, "tools"):
            return {spec.name for spec in self._kit.list_tools()}
        return {t.name for t in runtime.tools if isinstance(t, _Tool) and t.queues_in(self._turns)}


def _open_calls(
    state: Any, call_id: str | None
) -> tuple[AIMessage | None, Mapping[str | None, str]]:
    """The message with this call, and the tool of each of its unanswered calls."""
    answered = set()
    for message in reversed(_messages(state)):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            calls = {c["id"]: c["name"] for c in message.tool_calls if c["id"] not in answered}
            if call_id in calls:
                return message, calls
    return None, {call_id: ""}


def _messages(state: Any) -> Sequence[Any]:
    """The items of every list in a graph's state, since a graph may call its messages anything."""
    if isinstance(state, Sequence):
        return state
    values = (
        state.values() if isinstance(state, Mapping) else getattr(state, "__dict__", {}).values()
    )
    return [item for value in values if isinstance(value, list | tuple) for item in value]


def _answer(result: ToolResult) -> tuple[Any, dict[str, Any]]:
    text = _sdk.text(result)
    if result.is_error:
        raise ToolException(text)
    images = [
        {"type": "image", "base64": i.base64, "mime_type": i.media_type} for i in result.images
    ]
    return [{"type": "text", "text": text}, *images] if images else text, result.metadata
