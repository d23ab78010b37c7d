"""The operations interface: the one way to reach files, search and commands.

Everything above it (`Workspace`, tools, profiles, helpers, adapters) uses only what is declared
here. Requests and results are plain data and each call is a whole operation, so an implementation
may as well be at the far end of a pipe. Nothing from here down imports pydantic.

Every method blocks, may be called from any thread, and raises `ToolError`. Cancellation is not an
argument: an operation heeds `concurrency.cancellation.current()`. The only other things that pass
during a call are the two callbacks, `on_output` and `progress`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from toolroll.config import StrPath, WorkspaceConfig
from toolroll.requests import (
    Annotations,
    ChangeRequest,
    CommandRequest,
    GlobRequest,
    GrepRequest,
    JobRequest,
    ListRequest,
    ReadRequest,
)
from toolroll.results.changes import ChangeResult
from toolroll.results.search import (
    Definition,
    DefinitionResult,
    EntryKind,
    GlobResult,
    GrepResult,
    IndexStatus,
    ListResult,
    ReadResult,
)
from toolroll.results.shell import Job

if TYPE_CHECKING:
    from toolroll.results.extras import Passage, RecallResult
    from toolroll.shell.outcome import CommandOutcome, Saved


class PathInfo(NamedTuple):
    """A path that passed confinement and `deny`, as results show it and with its links resolved.

    `kind` is None if nothing is there.
    """

    path: str
    resolved: str
    kind: EntryKind | None


class Proposal(NamedTuple):
    """A change that is planned but not made. `id` is for `commit` or `discard`."""

    id: int
    diff: str


class DefinitionPage(NamedTuple):
    """A file's outline, and a page of the definition that was asked for, if it has one."""

    outline: DefinitionResult
    page: ReadResult | None


class AnnotatedMatches(NamedTuple):
    """A page of grep's results, with what `Annotations` asks for.

    `holders` has the definition that holds each of the first matches, if that can be told quickly.
    `bodies` has, by a match's index, the first lines of the definition that it names.
    """

    found: GrepResult
    holders: Sequence[Definition | None]
    bodies: Mapping[int, ReadResult]


class Operations(Protocol):
    """What can be done in a workspace. `LocalOperations` does it in this process.

    `remote.client.RemoteOperations` sends each call over a pipe, encoded by the annotations here.
    """

    @property
    def config(self) -> WorkspaceConfig:
        """The resolved options."""

    def locate(self, path: StrPath) -> PathInfo:
        """What is at `path`, which need not exist."""

    def read(self, request: ReadRequest) -> ReadResult:
        """A page of a file, which from then on counts as read."""

    def trim_read(self, path: StrPath, offset: int, end: int) -> None:
        """Notes that the page read from `offset` was shown only as far as the line before `end`.

        It has no answer and never fails, so a caller need not wait for it.
        """

    def read_definition(self, request: ReadRequest, symbol: str) -> DefinitionPage:
        """A file's outline, and a `read` of the first lines from `request.offset` on that define
        `symbol`."""

    def read_bytes(self, path: StrPath, max_bytes: int) -> bytes:
        """A whole file, or `too_large`. It does not count as read."""

    def read_text(self, path: StrPath, max_bytes: int) -> str:
        """`read_bytes`, decoded as `read` would, or `is_binary`."""

    def list(self, request: ListRequest) -> ListResult:
        """A page of a folder's tree."""

    def glob(self, request: GlobRequest) -> GlobResult:
        """A page of the files that match a glob."""

    def grep(self, request: GrepRequest) -> GrepResult:
        """A page of a search of file contents."""

    def definitions(self, request: GrepRequest) -> DefinitionResult:
        """A page of the definitions whose name matches the pattern, under its filters."""

    def outline(self, path: StrPath) -> DefinitionResult:
        """A file's definitions. It does not count as read."""

    def grep_annotated(self, request: GrepRequest, wanted: Annotations) -> AnnotatedMatches:
        """`grep`, with the definitions around its matches. Nothing counts as read."""

    def warm(self, progress: Callable[[int, int], object] | None) -> IndexStatus:
        """Waits for the index to be complete, calling `progress(files_done, files_total)`."""

    def status(self) -> IndexStatus:
        """How searches are answered now, and why."""

    def change(
        self, request: ChangeRequest, *, require_read: bool = False, dry_run: bool = False
    ) -> ChangeResult:
        """Plans a change and commits it. `require_read` refuses files that were never read."""

    def propose(self, request: ChangeRequest, *, require_read: bool = False) -> Proposal:
        """Plans a change for approval. No lock is held until `commit` or `discard` ends it."""

    def commit(self, proposal_id: int) -> ChangeResult:
        """Makes exactly the change that was proposed, or raises `stale_file`."""

    def discard(self, proposal_id: int) -> None:
        """Forgets a proposal. It never raises."""

    def run(
        self, request: CommandRequest, on_output: Callable[[str], object] | None = None
    ) -> "CommandOutcome":
        """Runs a command until its shell exits, or starts it as a job.

        `on_output` is given text as it comes; if it raises, the command is ended.
        """

    def job(self, request: JobRequest) -> "CommandOutcome":
        """A job's output since it was last asked for."""

    def jobs(self) -> tuple[Job, ...]:
        """The jobs that are running or ended lately, oldest first."""

    def save_output(self, outcome: "CommandOutcome") -> "Saved | None":
        """A file, open to read and grep, of all that the command printed. None if that fails."""

    def restart_shell(self) -> None:
        """Forgets the persistent shell's folder and exports. Jobs go on."""

    def recall(self, query: str, limit: int | None) -> "RecallResult":
        """The passages of the project's guides and notes that best fit `query`."""

    def remember(self, text: str) -> "Passage":
        """Adds a note to the project's memory, unless it is there already."""

    def take_notices(self) -> tuple[str, ...]:
        """News of the workspace itself that no caller has had yet, such as a reconnection."""

    def close(self) -> None:
        """Frees the index and ends every command that is still running. It may be repeated."""
