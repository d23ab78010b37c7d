"""The host's callbacks around a call: `approve` before it and `on_change` after it."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from toolroll.concurrency import cancellation, threads
from toolroll.config import Approver, Config
from toolroll.errors import ToolError
from toolroll.results import ApprovalRequest
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

_log = logging.getLogger("toolroll")


class Hooks:
    """A toolkit's `approve` and `on_change`, and the tools that are approved for good."""

    def __init__(self, config: Config) -> None:
        self._approve = config.approve
        self._on_change = config.on_change
        self._always: set[str] = set()

    def authorise(self, tool: Tool[Any], call: Call, args: Arguments) -> None:
        """Raises `denied` unless the host allows the call.

        For a tool that changes files, the question is put off until its diff is known.
        """
        if self._approve is None or tool.effect in ("read", "note"):
            return
        if not tool.needs_approval:
            return
        if tool.approval:
            request = tool.approval(args)
        else:
            # A copy, so that nothing the callback does to the request changes what runs.
            request = ApprovalRequest(tool.name, args.model_dump(by_alias=True, exclude_unset=True))
        if request is None or request.tool in self._always:
            return
        ask = partial(self._ask, self._approve, request)
        if tool.effect == "write":
            call.approve_diff = ask
        else:
            ask(None)

    def _ask(self, approve: Approver, request: ApprovalRequest, diff: str | None) -> None:
        """Puts one request to `approve`, and raises `denied` unless it is allowed."""
        try:
            answer = threads.await_if_needed(approve(replace(request, diff=diff)))
        except Exception:
            cancellation.check()
            _log.warning("approve raised, so %s is denied", request.tool, exc_info=True)
            answer = False
        if isinstance(answer, str) and answer == "always":
            self._always.add(request.tool)
        elif answer is not True:
            message = f"This {request.tool} call was not approved; nothing was done. Ask the user."
            raise ToolError("denied", message)
        cancellation.check()

    def after_change(self, paths: list[str]) -> str:
        """Calls `on_change` and returns its report. The change stands even if the hook fails."""
        if self._on_change is None:
            return ""
        try:
            report = threads.await_if_needed(self._on_change(paths))
        except Exception as error:
            _log.warning("on_change raised", exc_info=True)
            return f"The change was made, but the host's check after it failed: {error}"
        return report if isinstance(report, str) else ""
