"""The host's say in a call: `approve` before it and `on_change` after it."""

import logging
from typing import Any

from toolroll.concurrency import cancellation, threads
from toolroll.config import Approver, Config
from toolroll.errors import ToolError
from toolroll.results import ApprovalRequest
from toolroll.tools.arguments import Arguments
from toolroll.tools.declaration import Call, Output, Tool

_log = logging.getLogger("toolroll")


class Gates:
    def __init__(self, config: Config) -> None:
        self._approve = config.approve
        self._on_change = config.on_change
        self._always: set[str] = set()

    def run(self, tool: Tool[Any], call: Call, args: Arguments) -> Output:
        """Runs `tool` if it may run. No lock is held while the host decides."""
        gated = tool.gated and tool.effect not in ("read", "note")
        if not gated or self._approve is None or tool.name in self._always:
            return tool.run(call, args)
        proposal = tool.propose(call, args) if tool.propose else None
        # A copy, so that nothing the callback does to the request changes what runs.
        shown = args.model_dump(by_alias=True, exclude_unset=True)
        request = ApprovalRequest(tool.name, shown, proposal.diff if proposal else None)
        self._ask(self._approve, request)
        cancellation.check()
        return proposal.apply() if proposal else tool.run(call, args)

    def _ask(self, approve: Approver, request: ApprovalRequest) -> None:
        try:
            answer = threads.await_if_needed(approve(request))
        except Exception:
            cancellation.check()
            _log.warning("approve raised, so %s is denied", request.tool, exc_info=True)
            answer = False
        if isinstance(answer, str) and answer == "always":
            self._always.add(request.tool)
        elif answer is not True:
            message = f"This {request.tool} call was not approved; nothing was done. Ask the user."
            raise ToolError("denied", message)

    def after_change(self, paths: list[str]) -> str:
        """What `on_change` has to say. The change stands whatever it does."""
        if self._on_change is None:
            return ""
        try:
            said = threads.await_if_needed(self._on_change(paths))
        except Exception as error:
            _log.warning("on_change raised", exc_info=True)
            return f"The change was made, but the host's check after it failed: {error}"
        return said if isinstance(said, str) else ""
