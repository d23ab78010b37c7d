"""Runs a recipe: lock, plan, describe, commit, and remember what was written."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from toolroll import _native
from toolroll.changes import approvals, summary, transaction
from toolroll.changes.locks import Busy, Locks
from toolroll.changes.plan import Draft
from toolroll.changes.planned import Slot
from toolroll.changes.planning import Recipe
from toolroll.errors import ToolError
from toolroll.results.changes import ChangeResult
from toolroll.storage.disk import LocalFiles
from toolroll.storage.writer import Files
from toolroll.text import work_limit
from toolroll.workspace.state import State


class Changer:
    """One workspace's means of changing files. Get it by `workspace._part(Changer)`."""

    def __init__(self, state: State) -> None:
        self._core, self._seen = state._core, state._seen
        self._max_bytes = state._config.limits.edit_file_bytes
        self._files = _files_for(state)
        self._volume = id(state._config.backend)

    def change(
        self, recipe: Recipe, *, require_read: bool = False, dry_run: bool = False
    ) -> ChangeResult:
        with work_limit.bounded(), self._planned(recipe, require_read, lambda slot: None) as slots:
            result = summary.describe(slots, dry_run=dry_run).result
            if not dry_run:
                self._commit(slots)
        return result

    def propose(
        self, recipe: Recipe, *, require_read: bool = False
    ) -> tuple[ChangeResult, Callable[[], ChangeResult]]:
        """A dry run, and a function that makes that very change or raises `stale_file`."""
        pending = approvals.Pending(self._volume)
        with work_limit.bounded(), self._planned(recipe, require_read, pending.watch) as slots:
            proposed = summary.describe(slots, dry_run=True)

        def apply() -> ChangeResult:
            with work_limit.bounded(), self._planned(recipe, require_read, pending.verify) as slots:
                result, essence = summary.describe(slots, dry_run=False)
                if essence != proposed.essence:
                    raise approvals.stale(" or ".join(file.path for file in result.files[:3]))
                self._commit(slots)
            return result

        return proposed.result, apply

    @contextmanager
    def _planned(
        self, recipe: Recipe, require_read: bool, loaded: Callable[[Slot], None]
    ) -> Iterator[Collection[Slot]]:
        """The plan, with its files locked."""
        locks = Locks()
        try:
            while True:
                draft = Draft(
                    self._core,
                    self._files,
                    locks,
                    max_bytes=self._max_bytes,
                    seen=self._seen,
                    require_read=require_read,
                    loaded=loaded,
                )
                try:
                    recipe(draft)
                    break
                except Busy:
                    locks.release()
            draft.check()
            yield draft.slots.values()
        except OSError as error:
            message = f"{error.strerror or error}. Nothing was changed."
            raise ToolError("io_error", message) from error
        finally:
            locks.release()

    def _commit(self, slots: Collection[Slot]) -> None:
        transaction.commit(self._core, self._files, slots)
        approvals.note_committed(self._volume, slots)
        known = {slot.real: self._knowledge(slot) for slot in slots}
        for real, digest in known.items():
            if digest is None:
                self._seen.pop(real, None)
            else:
                self._seen[real] = digest

    def _knowledge(self, slot: Slot) -> bytes | None:
        """What to remember of a file. One that had changed unseen stays stale through an edit."""
        file = slot.file
        if file is None or file.is_link:
            return None
        known = slot.origin and self._seen.get(slot.origin.location.real)
        if known and known != file.first_digest and not file.rewritten:
            return known
        return _native.digest(file.data)


def _files_for(state: State) -> Files:
    if state._volume is None:
        return LocalFiles()
    from toolroll.storage.fsspec.fsspec_writer import FsspecFiles

    return FsspecFiles(state._volume)
