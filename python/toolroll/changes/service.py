"""Makes changes to files: lock, plan, diff, commit, and remember what was written."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from toolroll import _native
from toolroll.changes import approvals, encodings, planning, summary, syntax, transaction
from toolroll.changes.locks import LockSet, WouldDeadlock
from toolroll.changes.plan import ChangePlan
from toolroll.changes.planned import PlannedPath
from toolroll.changes.seen import SeenFile, SeenFiles
from toolroll.config import WorkspaceConfig
from toolroll.errors import ToolError
from toolroll.requests import ChangeRequest
from toolroll.results.changes import ChangeResult
from toolroll.storage.disk import DiskWriter
from toolroll.storage.writer import Writer
from toolroll.text import work_limit

if TYPE_CHECKING:
    from toolroll.storage.fsspec.volume import Volume


class _ProposedChange(NamedTuple):
    """A change that awaits approval, with what is needed to tell that it is still the same."""

    request: ChangeRequest
    require_read: bool
    files: approvals.WatchedFiles
    fingerprint: object
    digests: object


class ChangeService:
    """One workspace's means of changing files.

    `seen` is the workspace's record of what it last read or wrote.
    """

    def __init__(
        self,
        config: WorkspaceConfig,
        engine: _native.Engine,
        volume: "Volume | None",
        seen: SeenFiles,
    ) -> None:
        self._engine = engine
        self._seen = seen
        self._max_bytes = config.limits.edit_file_bytes
        self._writer = _writer_for(volume)
        self._file_system_id = id(config.backend)
        self._proposals: dict[int, _ProposedChange] = {}
        self._proposal_ids = count(1)

    def change(
        self, request: ChangeRequest, *, require_read: bool = False, dry_run: bool = False
    ) -> ChangeResult:
        """Plans a change and, unless `dry_run`, commits it."""
        with work_limit.bounded(), self._planned(request, require_read) as paths:
            result = summary.summarize(paths, dry_run=dry_run).result
            if not dry_run:
                self._commit(paths)
        return syntax.with_errors(result, paths)

    def propose(self, request: ChangeRequest, *, require_read: bool = False) -> tuple[int, str]:
        """Plans a change without making it. Returns an id for `commit`, and the diff."""
        files = approvals.WatchedFiles(self._file_system_id)
        with work_limit.bounded(), self._planned(request, require_read, files.watch) as paths:
            result, fingerprint = summary.summarize(paths, dry_run=True)
            digests = summary.digests(paths)
        proposal_id = next(self._proposal_ids)
        self._proposals[proposal_id] = _ProposedChange(
            request, require_read, files, fingerprint, digests
        )
        return proposal_id, result.diff

    def commit(self, proposal_id: int) -> ChangeResult:
        """Plans a proposed change again under its locks, and makes it if it is still the same."""
        proposed = self._proposals.pop(proposal_id, None)
        if proposed is None:
            raise approvals.stale("The workspace")
        planning_again = self._planned(
            proposed.request, proposed.require_read, proposed.files.verify
        )
        with work_limit.bounded(), planning_again as paths:
            result, fingerprint = summary.summarize(paths, dry_run=False)
            if fingerprint != proposed.fingerprint and summary.digests(paths) != proposed.digests:
                raise approvals.stale(" or ".join(file.path for file in result.files[:3]))
            self._commit(paths)
        return syntax.with_errors(result, paths)

    def discard(self, proposal_id: int) -> None:
        """Forgets a proposal, if it is still known."""
        self._proposals.pop(proposal_id, None)

    @contextmanager
    def _planned(
        self,
        request: ChangeRequest,
        require_read: bool,
        on_load: Callable[[PlannedPath], None] = lambda planned: None,
    ) -> Iterator[Collection[PlannedPath]]:
        """The plan, with its files locked. Planning starts over if waiting could deadlock."""
        locks = LockSet()
        try:
            while True:
                plan = ChangePlan(
                    self._engine,
                    self._writer,
                    locks,
                    max_bytes=self._max_bytes,
                    seen=self._seen,
                    require_read=require_read,
                    on_load=on_load,
                )
                try:
                    planning.plan_change(plan, request)
                    break
                except WouldDeadlock:
                    locks.release()
            plan.validate()
            yield plan.paths.values()
        except OSError as error:
            message = f"{error.strerror or error}. Nothing was changed."
            raise ToolError("io_error", message) from error
        finally:
            locks.release()

    def _commit(self, paths: Collection[PlannedPath]) -> None:
        records = [(planned, self._to_remember(planned)) for planned in paths]
        transaction.commit(self._engine, self._writer, paths)
        encodings.keep(self._engine, self._seen, paths)
        approvals.note_committed(self._file_system_id, paths)
        # Removals go first, since a file may have moved to another spelling of its path.
        for planned, record in sorted(records, key=lambda pair: pair[1] is not None):
            with suppress(ToolError):  # The change stands, though it is not remembered.
                self._seen.put(planned.location or self._engine.locate(planned.path), record)

    def _to_remember(self, planned: PlannedPath) -> SeenFile | None:
        """What `seen` holds for a path after the commit.

        If somebody else changed the file after it was last read, an edit does not show the model
        that change. The old digest is kept then, so that a later `write` is still refused.
        """
        file = planned.current
        if file is None or file.is_link:
            return None
        if planned.origin is None or file.rewritten:
            return SeenFile(_native.digest(file.data), unknown=())
        known = self._seen.get(planned.origin.location)
        if known and known.digest and known.digest != file.original_digest:
            return known
        unknown = known.unknown if known else None
        if known and unknown:
            unknown = known.unshown() and known.unshown_after(summary.replaced_lines(file))
        return SeenFile(_native.digest(file.data), unknown)


def _writer_for(volume: "Volume | None") -> Writer:
    if volume is None:
        return DiskWriter()
    from toolroll.storage.fsspec.fsspec_writer import FsspecWriter

    return FsspecWriter(volume)
