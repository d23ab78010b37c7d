"""`Operations` on a far side: each method is one call over the connection."""

from __future__ import annotations

import logging
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

from toolroll.concurrency import cancellation, threads
from toolroll.concurrency.per_process import PerProcess
from toolroll.config import StrPath, WorkspaceConfig
from toolroll.errors import ToolError, closed_error
from toolroll.operations import AnnotatedMatches, DefinitionPage, PathInfo, Proposal
from toolroll.remote import checks, protocol
from toolroll.remote.channel import ChannelError, Kind
from toolroll.remote.connection import Connection
from toolroll.remote.record import Record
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
    DefinitionResult,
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

_log = logging.getLogger("toolroll")

# The options that are about this side of the pipe, and are never sent.
_HOST_OPTIONS = ("allow_hosts", "backend", "memory", "remote", "remote_python")
# The time that the far side has for a change: to wait for locks, to plan and to write.
_CHANGE_SECONDS = 300.0
# How long a toolkit that was never closed holds up exit. The far side finishes the work alone.
_UNCLOSED_SECONDS = 0.2
_POLL_SECONDS = 0.05

_RECONNECTED = "reconnected: jobs and shell state were lost"
_TRY_AGAIN = "Try again."
_MAY_HAVE_RUN = "The command may have run. Check before you repeat it."
_MAY_HAVE_TYPED = "Its jobs have ended. The input may have run. Check before you repeat it."
_MAY_HAVE_CHANGED = "The change may have been made. Read the files before you repeat it."


class _Session:
    """What one process has of the far side."""

    def __init__(self) -> None:
        self.connection: Connection | None = None
        self.connecting = threading.Lock()
        self.notices: list[str] = []
        # By the id that the caller has: where the change was planned, and its id there.
        self.proposals: dict[int, tuple[Connection, int]] = {}


class RemoteOperations:
    """`Operations` at the far end of the command `config.remote`.

    It connects at once, so that a mistake raises when the toolkit is made, and again on the call
    after a connection was lost. No call is ever sent twice. `given` names the options that the host
    set; the far side fills in its own defaults for the others.
    """

    def __init__(self, config: WorkspaceConfig, given: Iterable[str]) -> None:
        self.config = config
        self._far_options = [name for name in given if name not in _HOST_OPTIONS]
        self._has_real_roots = False
        self._sessions = PerProcess(_Session)
        self._record = Record()  # Not per process: a forked child goes on from its copy.
        self._proposal_ids = count(1)
        self._closed = False
        self._connection()
        weakref.finalize(self, _close_session, self._sessions, _UNCLOSED_SECONDS)

    def locate(self, path: StrPath) -> PathInfo:
        info: PathInfo = self._query("locate", path=path)
        return info

    def read(self, request: ReadRequest) -> ReadResult:
        page: ReadResult = self._query("read", request=request)
        return page

    def trim_read(self, path: StrPath, offset: int, end: int) -> None:
        if (connection := self._sessions.get().connection) is not None:
            arguments = {"path": path, "offset": offset, "end": end}
            connection.amend_record(protocol.method_named("trim_read").encode_call(arguments))

    def read_definition(self, request: ReadRequest, symbol: str) -> DefinitionPage:
        found: DefinitionPage = self._query("read_definition", request=request, symbol=symbol)
        return found

    def read_bytes(self, path: StrPath, max_bytes: int) -> bytes:
        data: bytes = self._query("read_bytes", path=path, max_bytes=max_bytes)
        return data

    def read_text(self, path: StrPath, max_bytes: int) -> str:
        text: str = self._query("read_text", path=path, max_bytes=max_bytes)
        return text

    def list(self, request: ListRequest) -> ListResult:
        found: ListResult = self._query("list", request=request)
        return found

    def glob(self, request: GlobRequest) -> GlobResult:
        found: GlobResult = self._query("glob", request=request)
        return found

    def grep(self, request: GrepRequest) -> GrepResult:
        found: GrepResult = self._query("grep", request=request)
        return found

    def definitions(self, request: GrepRequest) -> DefinitionResult:
        found: DefinitionResult = self._query("definitions", request=request)
        return found

    def outline(self, path: StrPath) -> DefinitionResult:
        found: DefinitionResult = self._query("outline", path=path)
        return found

    def grep_annotated(self, request: GrepRequest, wanted: Annotations) -> AnnotatedMatches:
        found: AnnotatedMatches = self._query("grep_annotated", request=request, wanted=wanted)
        return found

    def warm(self, progress: Callable[[int, int], object] | None) -> IndexStatus:
        arguments = {"progress": progress}
        status: IndexStatus = self._call(self._connection(), "warm", arguments, None, _TRY_AGAIN)
        return status

    def status(self) -> IndexStatus:
        status: IndexStatus = self._query("status")
        return status

    def change(
        self, request: ChangeRequest, *, require_read: bool = False, dry_run: bool = False
    ) -> ChangeResult:
        arguments = {"request": request, "require_read": require_read, "dry_run": dry_run}
        advice = _TRY_AGAIN if dry_run else _MAY_HAVE_CHANGED
        result: ChangeResult = self._call(
            self._connection(), "change", arguments, _CHANGE_SECONDS, advice
        )
        return result

    def propose(self, request: ChangeRequest, *, require_read: bool = False) -> Proposal:
        connection = self._connection()
        arguments = {"request": request, "require_read": require_read}
        advice = f"Nothing was changed. {_TRY_AGAIN}"
        far: Proposal = self._call(connection, "propose", arguments, _CHANGE_SECONDS, advice)
        # Ids are the host's own, since a later far side would give the same ones to other changes.
        proposal_id = next(self._proposal_ids)
        self._sessions.get().proposals[proposal_id] = (connection, far.id)
        return Proposal(proposal_id, far.diff)

    def commit(self, proposal_id: int) -> ChangeResult:
        connection, far_id = self._sessions.get().proposals.pop(proposal_id, (None, 0))
        if self._closed:
            raise closed_error()
        if connection is None or connection.lost:
            message = "The connection was lost during approval, so nothing was done."
            raise ToolError("stale_file", f"{message} {_TRY_AGAIN}")
        result: ChangeResult = self._call(
            connection, "commit", {"proposal_id": far_id}, _CHANGE_SECONDS, _MAY_HAVE_CHANGED
        )
        return result

    def discard(self, proposal_id: int) -> None:
        connection, far_id = self._sessions.get().proposals.pop(proposal_id, (None, 0))
        if connection is not None:
            connection.notify(protocol.method_named("discard").encode_call({"proposal_id": far_id}))

    def run(
        self, request: CommandRequest, on_output: Callable[[str], object] | None = None
    ) -> CommandOutcome:
        arguments = {"request": request, "on_output": on_output}
        seconds = 0 if request.background else request.timeout
        return self._with_notices(
            self._call(self._connection(), "run", arguments, seconds, _MAY_HAVE_RUN)
        )

    def job(self, request: JobRequest) -> CommandOutcome:
        advice = _MAY_HAVE_TYPED if request.action == "input" else "Its jobs have ended."
        seconds = 0 if request.action in ("output", "kill") else request.timeout
        return self._with_notices(
            self._call(self._connection(), "job", {"request": request}, seconds, advice)
        )

    def jobs(self) -> tuple[Job, ...]:
        jobs: tuple[Job, ...] = self._query("jobs")
        return jobs

    def save_output(self, outcome: CommandOutcome) -> Saved | None:
        if outcome.output.omitted:
            return outcome.saved
        with suppress(ToolError):
            merged = type(outcome)(output=outcome.output, job=outcome.job)
            saved: Saved | None = self._query("save_output", outcome=merged)
            return saved
        return None

    def restart_shell(self) -> None:
        self._query("restart_shell")

    def recall(self, query: str, limit: int | None) -> RecallResult:
        found: RecallResult = self._query("recall", query=query, limit=limit)
        return found

    def remember(self, text: str) -> Passage:
        note: Passage = self._call(
            self._connection(), "remember", {"text": text}, _CHANGE_SECONDS, _TRY_AGAIN
        )
        return note

    def take_notices(self) -> tuple[str, ...]:
        notices = self._sessions.get().notices
        with suppress(IndexError):
            return (notices.pop(),)
        return ()

    def close(self) -> None:
        self._closed = True
        _close_session(self._sessions, None)

    def _with_notices(self, outcome: CommandOutcome) -> CommandOutcome:
        notices = self.take_notices()
        return replace(outcome, notices=(*notices, *outcome.notices)) if notices else outcome

    def _query(self, name: str, /, **arguments: Any) -> Any:
        """Calls an operation that takes no longer than a search and a hint, and can be repeated."""
        seconds = 2 * self.config.limits.search_seconds
        return self._call(self._connection(), name, arguments, seconds, _TRY_AGAIN)

    def _call(
        self,
        connection: Connection,
        name: str,
        arguments: dict[str, Any],
        seconds: float | None,
        advice: str,
    ) -> Any:
        """Makes one call, and checks its result. `advice` is for when the outcome is unknown."""
        method = protocol.method_named(name)
        body = method.encode_call(arguments)
        if protocol.is_too_large(body):
            raise ToolError("too_large", "The call is too large to send. Split it.")
        callback = arguments.get(method.callback or "")

        def on_event(event: bytes) -> None:
            try:
                values = method.event.decode(protocol.loads(event))
            except ValueError as error:
                raise connection.abandon(_nonsense(error)) from None
            if callback is not None:
                threads.await_if_needed(callback(*values))

        try:
            answer = connection.call(body, seconds, None if callback is None else on_event)
            try:
                if answer.kind is Kind.REPLY:
                    result = method.result.decode(protocol.loads(answer.body))
                    checks.check(self.config, result)
                    return result
                failure = protocol.decode_error(answer.body)
            except ValueError as error:
                raise connection.abandon(_nonsense(error)) from None
        except ChannelError as error:
            if self._closed:
                raise _closed_meanwhile() from None
            message = f"The remote workspace was lost: {error}. {advice}{connection.stderr_note()}"
            raise ToolError("io_error", message) from None
        was_cancelled = isinstance(failure, ToolError) and failure.code == "cancelled"
        raise _closed_meanwhile() if was_cancelled and self._closed else failure

    def _connection(self) -> Connection:
        """This process's live connection, made now if there is none."""
        session = self._sessions.get()
        if self._closed:
            raise closed_error()
        if session.connection is not None and session.connection.lost is None:
            return session.connection
        while not session.connecting.acquire(timeout=_POLL_SECONDS):
            cancellation.check()
        try:
            earlier = session.connection
            if earlier is None or earlier.lost is not None:
                if self._closed:
                    raise closed_error()
                earlier_reason = earlier.lost if earlier else None
                session.connection = self._connect()
                if earlier_reason:
                    _log.warning("reconnected to the remote workspace: %s", earlier_reason)
                    session.notices[:] = [_RECONNECTED]
                return session.connection
            return earlier
        finally:
            session.connecting.release()

    def _connect(self) -> Connection:
        """Starts a far side, and makes the workspace there."""
        connection = Connection(self.config, self._record)
        try:
            answer = connection.call(protocol.encode_open(self.config, self._far_options), 0)
            try:
                if answer.kind is Kind.REPLY:
                    self._take_roots(protocol.with_roots(self.config, answer.body))
                    connection.repeat_amendments()
                    return connection
                failure = protocol.decode_error(answer.body, is_open=True)
            except ValueError as error:
                raise connection.abandon(_nonsense(error)) from None
            raise failure
        except ChannelError as error:
            message = f"Cannot start the remote workspace: {error}.{connection.stderr_note()}"
            raise ToolError("io_error", message) from None
        except BaseException:
            connection.close()
            raise

    def _take_roots(self, answered: WorkspaceConfig) -> None:
        """Keeps the roots as the first far side resolved them. A later one may not move them."""
        known = self.config
        is_same = (answered.root, answered.extra_roots) == (known.root, known.extra_roots)
        if self._has_real_roots and not is_same:
            message = "Cannot start the remote workspace: a root now leads to another folder."
            raise ToolError("io_error", f"{message} Tell the user.")
        self.config, self._has_real_roots = answered, True


def _closed_meanwhile() -> ToolError:
    return ToolError("cancelled", "The toolkit was closed, which ended the call.")


def _nonsense(error: ValueError) -> str:
    return f"its reply is not valid ({str(error)[:200]})"


def _close_session(sessions: PerProcess[_Session], patience_seconds: float | None) -> None:
    """Closes this process's connection, after any attempt to make one has ended."""
    session = sessions.get()
    with session.connecting:
        if session.connection is not None:
            session.connection.close(patience_seconds)
