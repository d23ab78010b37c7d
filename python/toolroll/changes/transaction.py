"""Writing a finished plan to the file system, wholly or not at all."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from toolroll import _native
from toolroll._native import Location
from toolroll.changes.planned import PlannedPath
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.storage.writer import Batch, FileWrite, Journal, Writer

_log = logging.getLogger("toolroll")


def commit(engine: _native.Engine, writer: Writer, paths: Collection[PlannedPath]) -> None:
    """Makes the planned changes. If anything stops it, every step so far is undone."""
    journal = Journal()
    with writer.begin(journal) as batch:
        try:
            _run_steps(engine, writer, batch, [planned for planned in paths if planned.changed])
        except BaseException as error:
            not_undone = _roll_back(journal)
            if not isinstance(error, ToolError):
                raise
            if not_undone:
                message = f"{error.message} Undoing failed too, so check: {', '.join(not_undone)}."
                raise ToolError("io_error", message, paths=not_undone) from error
            raise ToolError(error.code, f"{error.message} Nothing was changed.") from error
        _clean_up(journal)


def _run_steps(
    engine: _native.Engine, writer: Writer, batch: Batch, paths: list[PlannedPath]
) -> None:
    is_only_step = len(paths) == 1

    # Staging comes first: it is the likeliest to fail, as on a full disk, and changes no file.
    staged = []
    for planned in paths:
        if planned.current and planned.location:
            with _step(planned):
                install = batch.stage(_file_write(planned, planned.location, is_only_step))
                staged.append((planned, install))

    for planned in paths:
        with _step(planned):
            _require_untouched(writer, planned)

    for planned, install in staged:
        with _step(planned):
            install()

    # Removing comes after installing, so that a kill leaves a moved file at one path at least.
    for planned in paths:
        if planned.snapshot and not planned.current:
            with _step(planned):
                batch.remove(planned.snapshot)

    # A path such as `a/b`, where `a` was a file, can be located only now.
    for planned in paths:
        if planned.current and not planned.location:
            with _step(planned):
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


def _require_untouched(writer: Writer, planned: PlannedPath) -> None:
    """Refuses a path that changed since it was read. Locks do not hold other programs back."""
    stat = writer.inspect(planned.location) if planned.location else None
    version_now = stat.version if stat else None
    version_read = planned.snapshot.stat.version if planned.snapshot else None
    if version_now != version_read:
        message = f"Another program just changed {planned.path}. Read it again."
        raise ToolError("stale_file", message)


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
    """Removes the backups. The change stands even if that fails."""
    for cleanup in journal.cleanup:
        try:
            cleanup()
        except (OSError, ToolError):
            _log.warning("a spare file could not be removed", exc_info=True)


def _roll_back(journal: Journal) -> list[str]:
    """Undoes every step. Returns the paths that could not be put back as they were."""
    not_undone = set()
    for path, undo in reversed(journal.undo):
        try:
            undo()
        except (OSError, ToolError):
            _log.error("could not undo the change to %s", path, exc_info=True)
            not_undone.add(path)
    return sorted(not_undone)
