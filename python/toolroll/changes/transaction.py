"""Writing a finished plan to the file system, wholly or not at all."""

import logging
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager

from toolroll import _native
from toolroll._native import Location
from toolroll.changes.planned import PlannedFile, PlannedPath
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.storage.writer import Batch, FileWrite, Journal, Writer

_log = logging.getLogger("toolroll")


def commit(engine: _native.Engine, writer: Writer, paths: Collection[PlannedPath]) -> None:
    """Makes the planned changes. If anything stops it, every step so far is undone."""
    journal = Journal()
    guard = _Guard(engine, writer)
    with writer.begin(journal) as batch:
        try:
            _run_steps(engine, guard, batch, [planned for planned in paths if planned.changed])
        except BaseException as error:
            kept = guard.changed_since_installed()
            not_undone = _roll_back(journal, kept)
            if kept and not not_undone:
                _clean_up(journal)
            if not isinstance(error, ToolError):
                raise
            raise _failure(error, sorted(kept), not_undone) from error
        _clean_up(journal)


class _Guard:
    """Notices what other programs do to a transaction's files. Locks do not hold them back."""

    def __init__(self, engine: _native.Engine, writer: Writer) -> None:
        self._engine = engine
        self._writer = writer
        self.installed: set[PlannedPath] = set()
        # The version of a file after this transaction wrote it under another of its names.
        self._own_versions: dict[PlannedFile | None, Hashable] = {}

    def require_untouched(self, planned: PlannedPath) -> None:
        """Refuses a path that has changed since it was read."""
        stat = self._writer.inspect(planned.location) if planned.location else None
        version_read = planned.snapshot.stat.version if planned.snapshot else None
        own_version = self._own_versions.get(planned.original, version_read)
        if (stat.version if stat else None) in (version_read, own_version):
            return
        for other in self.installed:
            if planned.location and planned.location.is_also(other.real):
                message = f"{other.path} and {planned.path} are one file here. Use one spelling."
                raise ToolError("patch_failed", message)
        message = f"Another program just changed {planned.path}. Read it again."
        raise ToolError("stale_file", message)

    def note_installed(self, planned: PlannedPath) -> None:
        """Records that a path has its new content."""
        self.installed.add(planned)
        origin = planned.origin
        has_other_names = origin and (origin.stat.hard_link_id or not planned.keeps_original)
        if (
            has_other_names
            and planned.location
            and (stat := self._writer.inspect(planned.location))
        ):
            self._own_versions[planned.current] = stat.version

    def changed_since_installed(self) -> set[str]:
        """The installed paths that another program has since written. Undoing would lose that."""
        changed = set()
        for planned in self.installed:
            if planned.current and planned.location and not planned.current.is_link:
                data = planned.current.data
                try:
                    location = self._engine.locate(planned.resolved, follow=False)
                    is_changed = self._engine.read_bytes(location, len(data)) != data
                except ToolError as error:
                    is_changed = error.code == "too_large"
                if is_changed:
                    changed.add(planned.location.path)
        return changed


def _run_steps(
    engine: _native.Engine, guard: _Guard, batch: Batch, paths: list[PlannedPath]
) -> None:
    """Makes the changes to `paths` in `batch`, failing if another program has touched one."""
    is_only_step = len(paths) == 1

    # Staging comes first: it is the likeliest to fail, as on a full disk, and changes no file.
    staged = []
    for planned in paths:
        if planned.current and planned.location:
            with _step(planned):
                install = batch.stage(_file_write(planned, planned.location, is_only_step))
                staged.append((planned, install))

    # Each path is checked again just before its own step. This check spares most undoing.
    if not is_only_step:
        for planned in paths:
            with _step(planned):
                guard.require_untouched(planned)

    moved_from = {each.original: each for each in paths if not each.keeps_original}
    for planned, install in staged:
        with _step(planned):
            source = moved_from.get(planned.current)
            if source and source not in guard.installed:
                guard.require_untouched(source)
            guard.require_untouched(planned)
            install()
            if not is_only_step:
                guard.note_installed(planned)

    # Removing comes after installing, so that a kill leaves a moved file at one path at least.
    for planned in paths:
        if planned.snapshot and not planned.current:
            with _step(planned):
                guard.require_untouched(planned)
                batch.remove(planned.snapshot)

    # A path such as `a/b`, where `a` was a file, can be located only now.
    for planned in paths:
        if planned.current and not planned.location:
            with _step(planned):
                if planned.replaced_folder:
                    batch.remove_folder(planned.replaced_folder)
                location = engine.locate(planned.path, write=True, follow=False)
                install = batch.stage(_file_write(planned, location, is_only_step))
                install()


def _file_write(planned: PlannedPath, location: Location, is_only_step: bool) -> FileWrite:
    file = planned.current
    assert file is not None, "a removed path is not written"
    origin, executable = planned.origin, file.executable_change
    if origin and planned.location is None:
        # The file that moves here has been removed by now, so it is written as a new one.
        if executable is None:
            executable = origin.stat.executable
        origin = None
    return FileWrite(
        location,
        file.data,
        replaces=planned.snapshot,
        origin=origin,
        executable=executable,
        is_only_step=is_only_step,
    )


def _failure(error: ToolError, kept: list[str], not_undone: list[str]) -> ToolError:
    """`error`, with the state that the files are left in."""
    message = error.message
    if kept:
        message += f" Not undone, since another program has written there too: {', '.join(kept)}."
    if not_undone:
        message += f" Undoing failed too, so check: {', '.join(not_undone)}."
    if kept or not_undone:
        return ToolError("io_error", message, paths=sorted([*kept, *not_undone]))
    return ToolError(error.code, f"{message} Nothing was changed.")


@contextmanager
def _step(planned: PlannedPath) -> Iterator[None]:
    """Checks for cancellation before the block, and names the path in any `OSError` from it."""
    cancellation.check()
    try:
        yield
    except OSError as error:
        message = f"Cannot change {planned.path}: {error.strerror or error}."
        raise ToolError("io_error", message) from error


def _clean_up(journal: Journal) -> None:
    """Removes the backups and outdated caches. The change stands even if that fails."""
    for cleanup in journal.cleanup:
        try:
            cleanup()
        except (OSError, ToolError):
            _log.warning("a spare file could not be removed", exc_info=True)


def _roll_back(journal: Journal, kept: Collection[str]) -> list[str]:
    """Undoes every step but those on the paths `kept`. Returns the paths where that failed."""
    not_undone = set()
    for path, undo in reversed(journal.undo):
        if path in kept:
            continue
        try:
            undo()
        except (OSError, ToolError):
            _log.error("could not undo the change to %s", path, exc_info=True)
            not_undone.add(path)
    return sorted(not_undone)
