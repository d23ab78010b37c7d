"""What a finished draft comes to: its typed result and its diff."""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from toolroll import _native
from toolroll.changes.planned import File, Slot
from toolroll.results.changes import Action, ChangeResult, FileChange
from toolroll.text import diffs
from toolroll.text.document import EMPTY, Splice


class Outcome(NamedTuple):
    """`essence` is equal for two drafts that remove and add the same lines in the same files."""

    result: ChangeResult
    essence: list[Hashable]


def describe(slots: Collection[Slot], *, dry_run: bool) -> Outcome:
    files, parts = [], []
    essence: list[Hashable] = []
    for source, slot in _pairs(slots):
        changed = slot.changed
        part = _diff(source, slot) if changed else None
        file = slot.file or File(None, b"")
        action: Action = "deleted" if slot.file is None else "modified" if source else "added"
        files.append(
            FileChange(
                slot.path,
                action,
                len(file.data),
                part.lines_added if part else 0,
                part.lines_removed if part else 0,
                moved_from=source.path if source and source is not slot else None,
                replacements=file.replacements,
                tolerant=file.tolerant,
                changed=changed,
            )
        )
        if part:
            parts.append(part)
            lines = tuple((change.removed, change.added) for change in part.changes or ())
            content = _native.digest(file.data) if part.changes is None else lines
            essence.append((part.old_path, part.new_path, part.new_mode, content))
    return Outcome(ChangeResult(tuple(files), diffs.unified(parts), dry_run), essence)


def _pairs(slots: Collection[Slot]) -> Iterator[tuple[Slot | None, Slot]]:
    """Each slot worth telling of, after the slot whose old content it is compared with."""
    vacated = {slot.found: slot for slot in slots if slot.found and slot.file is None}
    moves = {
        slot: vacated.pop(slot.file) for slot in slots if not slot.found and slot.file in vacated
    }
    sources = set(moves.values())
    for slot in slots:
        if (slot.changed or (slot.file and slot.file.addressed)) and slot not in sources:
            yield moves.get(slot) or (slot if slot.found else None), slot


def _diff(source: Slot | None, slot: Slot) -> diffs.FileDiff:
    was, now = source and source.found, slot.file
    old = was.first_document if was else EMPTY
    new = now.document if now else EMPTY
    changes = None
    if was and now and was.origin and was.origin.data == now.data:
        changes = []
    elif old and new:
        spliced = now is not None and now is was and now.spliced
        splices = new.splices if spliced else [Splice(0, len(old.text), new.readable(new.text))]
        changes = diffs.line_changes(old, splices)
    old_mode = _mode(was, None) if was else None
    new_mode = _mode(now, now.executable) if now else None
    return diffs.FileDiff(
        source.resolved if source else None,
        slot.resolved if now else None,
        old_mode or "100644",
        new_mode or "100644",
        old.readable(old.text) if old else "",
        changes,
    )


def _mode(file: File, executable: bool | None) -> str:
    """As git writes it."""
    if file.is_link:
        return "120000"
    if executable is None:
        executable = file.origin is not None and file.origin.facts.executable
    return "100755" if executable else "100644"
