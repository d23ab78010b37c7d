"""The one pipeline that every call takes: validate, authorise, run, render, bound."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from toolroll.concurrency import threads
from toolroll.config import Config
from toolroll.errors import ToolError, as_tool_error
from toolroll.output import Output, bounding
from toolroll.output.budget import notice_bytes, size, without_middle
from toolroll.profiles import Profile
from toolroll.results import ToolResult
from toolroll.results.changes import ChangeResult
from toolroll.toolkit import tool_names
from toolroll.toolkit.bound_tool import RawArguments
from toolroll.toolkit.hooks import Hooks
from toolroll.toolkit.transcript import Transcript
from toolroll.toolkit.validation import validate
from toolroll.tools.definition import Call, Tool
from toolroll.workspace import Workspace, operations_of

_log = logging.getLogger("toolroll")
_log.addHandler(logging.NullHandler())


class Pipeline:
    """Runs the calls of one toolkit. `tools` are those on offer, by name and in order."""

    def __init__(
        self, workspace: Workspace, config: Config, profile: Profile, tools: Mapping[str, Tool[Any]]
    ) -> None:
        self.tools = tools
        self.state: dict[str, Any] = {}
        self.transcript = Transcript()
        self._workspace = workspace
        self._operations = operations_of(workspace)
        self._config = config
        self._profile = profile
        self._hooks = Hooks(config)

    def call(
        self,
        name: str,
        raw: RawArguments,
        *,
        answer: Mapping[str, Any] | None = None,
        on_output: Callable[[str], object] | None = None,
        tool: Tool[Any] | None = None,
    ) -> ToolResult:
        """Calls the tool that is offered as `name`. Every failure becomes an error result.

        An adapter gives `tool` to run a vendor's form of that tool. `approve`, the transcript and a
        profile's errors still see the offered name, so a host's policy holds.
        """
        max_bytes = self._config.limits.max_output_bytes
        args = None
        try:
            if tool is None:
                tool = self._offered(name)
                name = tool.name
            args, notices = validate(tool, raw)
            budget = max(max_bytes - notice_bytes(notices), 1) if notices else max_bytes
            call = Call(
                self._workspace,
                self._operations,
                self._config,
                budget,
                self.state,
                answer,
                on_output,
            )
            self._hooks.authorise(tool, call, args)
            output = tool.run(call, args)
            if call.changed is not None:
                self._report_change(output, call.changed, budget)
            notices += self._operations.take_notices()
            result = bounding.success(output, notices, max_bytes)
            is_quiet = tool.effect == "read" and not result.is_error
            summary = "" if is_quiet else result.text or "done"
        except Exception as raised:
            error = self._profile.with_own_code(self._explained(name, raised))
            render = self._profile.error_text
            result = bounding.failure(error, max_bytes, render(name, error) if render else None)
            summary = f"{error.code}: {error.message}"
        if args is None:
            self.transcript.record_refused(name, raw, result, summary)
        else:
            self.transcript.record(name, args, result, summary)
        _log.debug("%.80s: %s", name, result.error or "ok")
        return result

    async def off_loop(self, call: Callable[[], ToolResult]) -> ToolResult:
        """Awaits a blocking call on a thread of its own. Cancelling the task stops the work."""
        try:
            return await threads.in_thread(call)
        except RuntimeError as error:
            failed = ToolError("io_error", f"Cannot run the call: {error}. Try again.")
            return bounding.failure(failed, self._config.limits.max_output_bytes)

    def _offered(self, name: object) -> Tool[Any]:
        """The tool for a name that a model sent, which may be anything at all."""
        if tool := tool_names.find(self.tools, name):
            return tool
        offered = ", ".join(self.tools) or "none"
        asked = name[:80] if isinstance(name, str) else type(name).__name__
        raise ToolError("unknown_tool", f"No tool {asked!r}. Tools: {offered}.")

    def _explained(self, name: str, raised: Exception) -> ToolError:
        """The error to show for an exception, with any news of the workspace itself."""
        error = as_tool_error(raised)
        if error.code == "internal" and error is not raised:
            _log.error("%.80s failed", name, exc_info=raised)
        for notice in self._operations.take_notices():
            error = ToolError(error.code, f"{error.message} [{notice}]", **error.details)
        return error

    def _report_change(self, output: Output, change: ChangeResult, budget: int) -> None:
        """Adds a change's diff and paths to `output`, and what `on_change` has to say.

        The host's report may take up to half of the budget from the tool's own text.
        """
        paths = change.paths
        output.metadata = {"diff": change.diff, "paths": list(paths), **output.metadata}
        output.metadata["syntax_errors"] = [asdict(error) for error in change.syntax_errors]
        output.data = change
        report = self._hooks.after_change(list(paths)) if paths else ""
        if not report:
            return
        room = budget - notice_bytes(output.notices) - 1
        own = output.text.removesuffix("\n")
        output.truncated |= size(own) + size(report) > room
        report = without_middle(report, max(room // 2, room - size(own)))
        output.text = f"{without_middle(own, room - size(report))}\n{report}"
