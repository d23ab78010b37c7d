"""Putting a finished draft on disk, wholly or not at all."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from toolroll import _native
from toolroll._native import Location
from toolroll.changes.planned import Slot
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.storage.writer import Files, Journal, Put

_log = logging.getLogger("toolroll")


def commit(engine: _native.Engine, files: Files, slots: Collection[Slot]) -> None:
    """Stages every file, puts each in place, then removes. Whatever stops it, all is undone."""
    journal = Journal()
    try:
        _carry_out(engine, files, [slot for slot in slots if slot.changed], journal)
    except BaseException as error:
        stuck = _roll_back(journal)
        if not isinstance(error, ToolError):
            raise
        if stuck:
            message = f"{error.message} Undoing failed too, so check: {', '.join(stuck)}."
            raise ToolError("io_error", message, paths=stuck) from error
        raise ToolError(error.code, f"{error.message} Nothing was changed.") from error
    else:
        _tidy(journal)
    finally:
        for folder in journal.folders.values():
            os.close(folder)


def _carry_out(engine: _native.Engine, files: Files, slots: list[Slot], journal: Journal) -> None:
    def staged(slot: Slot, location: Location) -> Callable[[], None]:
        return files.stage(_put(slot, location, alone=len(slots) == 1), journal)

    installs = []
    for slot in slots:
        if slot.file and slot.location:
            with _step(slot):
                installs.append((slot, staged(slot, slot.location)))
    for slot in slots:
        with _step(slot):
            _require_untouched(files, slot)
    for slot, install in installs:
        with _step(slot):
            install()
    for slot in slots:
        if slot.before and not slot.file:
            with _step(slot):
                files.remove(slot.before, journal)
    for slot in slots:
        if slot.file and not slot.location:
            with _step(slot):
                staged(slot, engine.locate(slot.path, write=True, follow=False))()


def _put(slot: Slot, location: Location, *, alone: bool) -> Put:
    file = slot.file
    assert file is not None
    origin, executable = slot.origin, file.mode_change
    if origin and slot.location is None:
        # The file that it would continue is gone by now.
        executable = origin.facts.executable if executable is None else executable
        origin = None
    return Put(location, file.data, slot.before, origin, executable, alone)


def _require_untouched(files: Files, slot: Slot) -> None:
    """Locks don't hold other programs back, so this looks once more, as late as it can."""
    now = slot.location and files.inspect(slot.location)
    if (now and now.version) != (slot.before and slot.before.facts.version):
        raise ToolError("stale_file", f"Another program just changed {slot.path}. Read it again.")


@contextmanager
def _step(slot: Slot) -> Iterator[None]:
    cancellation.check()
    try:
        yield
    except OSError as error:
        message = f"Cannot change {slot.path}: {error.strerror or error}."
        raise ToolError("io_error", message) from error


def _tidy(journal: Journal) -> None:
    for tidy in journal.tidy:
        try:
            tidy()
        except (OSError, ToolError):
            _log.warning("a spare file could not be removed", exc_info=True)


def _roll_back(journal: Journal) -> list[str]:
    """The paths that could not be put back as they were."""
    stuck = []
    for path, undo in reversed(journal.undo):
        try:
            undo()
        except (OSError, ToolError):
            _log.error("could not undo the change to %s", path, exc_info=True)
            stuck.append(path)
    return sorted(set(stuck))
