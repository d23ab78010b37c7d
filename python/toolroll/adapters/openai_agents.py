"""The OpenAI Agents SDK."""

from functools import partial
from typing import Any

from toolroll.adapters import _endings, _openai_native, _sdk, _strict
from toolroll.adapters._tool_calls import ToolCall, offered
from toolroll.adapters._turns import TurnRegistry
from toolroll.results import ToolResult, ToolSpec
from toolroll.toolkit import Toolkit

with _sdk.needs("openai-agents"):
    import agents

__all__ = ["tools"]


def tools(kit: Toolkit, *, native: bool = False) -> list[agents.Tool]:
    """An agent's `tools`.

    With `native`, an `ApplyPatchTool` and a `ShellTool` take the place of apply_patch and bash.
    The SDK then loses the order of a turn's calls, so set `parallel_tool_calls=False`.
    They need openai-agents 0.22 or later.
    """
    runner = _Runner(kit)
    natives: dict[str | None, agents.Tool] = {}
    if native:
        _check_native()
        natives[offered(kit, "apply_patch")] = agents.ApplyPatchTool(editor=runner)
        natives[offered(kit, "bash")] = agents.ShellTool(executor=runner.execute)
    return [natives.get(spec.name) or _function_tool(runner, spec) for spec in kit.list_tools()]


def _check_native() -> None:
    """Raises unless the SDK ends the run on an incomplete response.

    Half of a function's arguments is not JSON, but half of a patch is a patch, and the SDK shows
    an editor nothing else of the reply.
    """
    if _sdk.is_before(agents.__version__, 0, 22):
        raise ImportError(
            f"openai-agents {agents.__version__} applies a native patch from a reply that was cut "
            "off. Install openai-agents>=0.22, or leave out native=True.",
            name="agents",
        )


def _function_tool(runner: "_Runner", spec: ToolSpec) -> agents.FunctionTool:
    function = _strict.function(spec)
    return agents.FunctionTool(
        name=spec.name,
        description=spec.description,
        params_json_schema=function["parameters"],
        strict_json_schema=function["strict"],
        on_invoke_tool=partial(runner.invoke, spec.name),
    )


class _Runner:
    """Runs the SDK's function, shell and patch calls on a toolkit.

    The SDK starts a turn's calls together, in order, so they queue here as they come.
    """

    def __init__(self, kit: Toolkit) -> None:
        self._kit = kit
        self._turns = TurnRegistry()

    async def invoke(self, name: str, context: Any, arguments: str) -> Any:
        call = _strict.tool_call(self._kit, name, arguments)
        result = await self._run(context, _unless_cut(_sdk.field(context, "tool_call"), call))
        images = [agents.ToolOutputImage(image_url=_sdk.data_url(i)) for i in result.images]
        text = _sdk.text(result)
        return [agents.ToolOutputText(text=text), *images] if images else text

    async def execute(self, request: agents.ShellCommandRequest) -> agents.ShellResult:
        action = request.data.action
        call = _openai_native.shell(self._kit, action, length_is_total=True)
        result = await self._run(request.ctx_wrapper, _unless_cut(request.data.raw, call))
        return agents.ShellResult(
            list(map(_command_output, action.commands, _openai_native.command_outputs(result)))
        )

    async def update_file(self, operation: agents.ApplyPatchOperation) -> agents.ApplyPatchResult:
        result = await self._run(operation.ctx_wrapper, _openai_native.patch(self._kit, operation))
        return agents.ApplyPatchResult("failed" if result.is_error else "completed", result.text)

    create_file = delete_file = update_file

    async def _run(self, context: Any, call: ToolCall) -> ToolResult:
        # Each call has a context of its own, but those of one run share their usage.
        turn = self._turns.get(id(context.usage if context else call))
        return await turn.arun(self._kit, None, call)


def _unless_cut(item: Any, call: ToolCall) -> ToolCall:
    """`call`, or a refusal if its output item is unfinished.

    The item is all that a tool is shown of the reply. From 0.22 the SDK itself ends the run on
    a response that is incomplete or failed.
    """
    return _endings.CUT_OFF if _sdk.field(item, "status") == "incomplete" else call


def _command_output(
    command: str, output: _openai_native.CommandOutput
) -> agents.ShellCommandOutput:
    outcome = agents.ShellCallOutcome(
        "timeout" if output.exit_code is None else "exit", output.exit_code
    )
    return agents.ShellCommandOutput(output.stdout, output.stderr, outcome, command)
