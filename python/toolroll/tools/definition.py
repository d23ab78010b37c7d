"""What a tool is, and what the pipeline gives it to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from toolroll.config import Config
from toolroll.limits import Limits
from toolroll.operations import Operations
from toolroll.output import Output
from toolroll.requests import ChangeRequest
from toolroll.results import ApprovalRequest
from toolroll.results.changes import ChangeResult
from toolroll.tools.arguments import Arguments
from toolroll.workspace import Workspace

A = TypeVar("A", bound=Arguments)

# "read" changes nothing, and "note" only the toolkit's own state. The others need approval: a
# "write" tool when it calls `Call.change`, so that the host sees the diff; others before they run.
Effect = Literal["read", "note", "write", "run", "fetch"]

# The jobs that a model vendor's own tools can take over, whatever a profile calls the tool for one.
Operation = Literal["read", "list", "glob", "grep", "edit", "write", "apply_patch", "bash"]

# What a tool cannot work without: a backend that runs commands, or the `web` extra.
Requirement = Literal["shell", "web"]


@dataclass(slots=True)
class Call:
    """One call of a tool.

    `budget` is the bytes that text and notices may take together; the pipeline cuts what is over.
    `state` lives as long as the toolkit. `answer` resumes a suspended call. `on_output` takes text
    as a long call produces it. `approve_diff`, if set, raises unless the host allows a change.
    """

    workspace: Workspace
    operations: Operations
    config: Config
    budget: int
    state: dict[str, Any]
    answer: Mapping[str, Any] | None = None
    on_output: Callable[[str], object] | None = None
    approve_diff: Callable[[str], None] | None = None
    # What `change` did. The pipeline adds it to the result and tells `on_change`.
    changed: ChangeResult | None = None

    @property
    def limits(self) -> Limits:
        """The workspace's caps and deadlines."""
        return self.config.limits

    def change(self, request: ChangeRequest) -> ChangeResult:
        """Makes the call's one change to files, once it is approved.

        No lock is held while the host decides.
        """
        require_read = self.config.require_read_before_write
        if self.approve_diff is None:
            self.changed = self.operations.change(request, require_read=require_read)
            return self.changed
        proposal = self.operations.propose(request, require_read=require_read)
        try:
            self.approve_diff(proposal.diff)
        except BaseException:
            self.operations.discard(proposal.id)
            raise
        self.changed = self.operations.commit(proposal.id)
        return self.changed


@dataclass(frozen=True, kw_only=True)
class Tool(Generic[A]):
    """A tool: what a model is told of it, and the function that runs it.

    `needs_approval=False` spares a tool with effects from `approve`. `approval` makes the request
    for a call in place of the usual one, or gives None if that call needs none.
    """

    name: str
    description: str | Callable[[Config], str]
    arguments: type[A]
    run: Callable[[Call, A], Output]
    effect: Effect
    operation: Operation | None = None
    requires: Requirement | None = None
    needs_approval: bool = True
    source: Literal["builtin", "custom"] = "builtin"
    approval: Callable[[A], ApprovalRequest | None] | None = None
