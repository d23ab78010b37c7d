"""The result of a finished plan: what happens to each file, and the diff."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from toolroll import _native
from toolroll.changes.planned import PlannedFile, PlannedPath
from toolroll.changes.seen import ReplacedLines
from toolroll.results.changes import Action, ChangeResult, FileChange
from toolroll.text import diffs
from toolroll.text.document import EMPTY, Splice, count_lines

# Modes as git writes them.
_REGULAR_MODE = "100644"
_EXECUTABLE_MODE = "100755"
_LINK_MODE = "120000"


class ChangeSummary(NamedTuple):
    """A plan's result, and a fingerprint by which to recognise the same change when it is approved.

    Two plans have equal fingerprints if they remove and add the same lines in the same files.
    """

    result: ChangeResult
    fingerprint: list[Hashable]


def summarize(paths: Collection[PlannedPath], *, dry_run: bool) -> ChangeSummary:
    file_changes = []
    file_diffs = []
    diffs_as_read = []
    fingerprint = []
    for source, planned in listed_paths(paths):
        as_read = None
        if planned.changed:
            diff = _file_diff(source, planned)
            as_read = _diff_as_read(diff, planned.current)
            file_diffs.append(diff)
            diffs_as_read.append(as_read)
            fingerprint.append(_file_fingerprint(planned, diff))
        file_changes.append(_file_change(source, planned, as_read))
    result = ChangeResult(
        tuple(file_changes),
        diffs.unified(file_diffs),
        dry_run,
        _diff_as_read=None if diffs_as_read == file_diffs else diffs.unified(diffs_as_read),
    )
    return ChangeSummary(result, fingerprint)


def digests(paths: Collection[PlannedPath]) -> list[Hashable]:
    """Each path with its old and new content and mode, to recognise the very same change by.

    Fingerprints cannot always do that, since a diff that runs out of time differs from run to run.
    """
    found: list[Hashable] = []
    for planned in paths:
        old, new = planned.original, planned.current
        before = (old.original_digest, _git_mode(old, executable=None)) if old else None
        after = (_native.digest(new.data), _git_mode(new, new.executable)) if new else None
        found.append((planned.real, before, after))
    return found


def replaced_lines(file: PlannedFile) -> list[ReplacedLines]:
    """The lines of a text file that its change replaces, by number and in order."""
    text, changes = _changes_as_read(file)
    replaced = []
    offset, line = 0, 1
    for change in changes:
        line += text.count("\n", offset, change.offset)
        offset = change.offset
        removed = range(line, line + count_lines(change.removed))
        replaced.append(ReplacedLines(removed, count_lines(change.added)))
    return replaced


def _diff_as_read(diff: diffs.FileDiff, file: PlannedFile | None) -> diffs.FileDiff:
    """`diff` in the lines that read shows, unless only their endings change."""
    old = file.original_document if file else None
    if not (file and old and old.cr_endings and diff.changes):
        return diff
    text, changes = _changes_as_read(file)
    return replace(diff, old_text=old.readable(text), changes=changes) if changes else diff


def _changes_as_read(file: PlannedFile) -> tuple[str, list[diffs.LineChange]]:
    """A file's old text and its changes, in the lines that read shows.

    To a diff, as to git, a file with CR endings is a single line.
    """
    old, new = file.original_document, file.document
    if not (old and new and old.cr_endings):
        return old.text if old else "", _line_changes(file, file) or []
    old, new = old.for_quote(), new.for_quote()
    return old.text, diffs.line_changes(old, [Splice(0, len(old.text), new.readable(new.text))])


def listed_paths(
    paths: Collection[PlannedPath],
) -> Iterator[tuple[PlannedPath | None, PlannedPath]]:
    """Pairs of a source and a path that the result lists.

    The source has the old side of the diff: it is the path itself, the path that its file moved
    from, or None for a new file. A move is listed once, at its destination.
    """
    vacated = {each.original: each for each in paths if each.original and each.current is None}
    moved_from: dict[PlannedPath, PlannedPath] = {}
    for planned in paths:
        if planned.original is None and planned.current in vacated:
            moved_from[planned] = vacated.pop(planned.current)
    move_sources = set(moved_from.values())
    for planned in paths:
        is_listed = planned.changed or (planned.current and planned.current.always_listed)
        if is_listed and planned not in move_sources:
            source = planned if planned.original else moved_from.get(planned)
            yield source, planned


def _file_change(
    source: PlannedPath | None, planned: PlannedPath, diff: diffs.FileDiff | None
) -> FileChange:
    file = planned.current
    action: Action
    if file is None:
        action = "deleted"
    elif source is None:
        action = "added"
    else:
        action = "modified"
    notices = [*file.notices] if file else []
    if file and file.tells_lines and diff and diff.changes and source:
        notices.insert(0, diffs.where_changed(diff.old_text, diff.changes))
    return FileChange(
        path=planned.path,
        action=action,
        size=len(file.data) if file else 0,
        added=diff.lines_added if diff else 0,
        removed=diff.lines_removed if diff else 0,
        moved_from=source.path if source and source is not planned else None,
        replacements=file.replacements if file else 0,
        tolerant=file.tolerant if file else False,
        changed=diff is not None,
        notices=tuple(dict.fromkeys(notices)),
    )


def _file_diff(source: PlannedPath | None, planned: PlannedPath) -> diffs.FileDiff:
    old_file = source.original if source else None
    new_file = planned.current
    old = old_file.original_document if old_file else EMPTY
    return diffs.FileDiff(
        old_path=source.resolved if source else None,
        new_path=planned.resolved if new_file else None,
        old_mode=_git_mode(old_file, executable=None),
        new_mode=_git_mode(new_file, new_file.executable if new_file else None),
        old_text=old.readable(old.text) if old else "",
        changes=_line_changes(old_file, new_file),
    )


def _line_changes(
    old_file: PlannedFile | None, new_file: PlannedFile | None
) -> list[diffs.LineChange] | None:
    """The lines that differ, or None if the content differs and either side is binary."""
    if old_file and new_file and old_file.origin and old_file.origin.data == new_file.data:
        return []
    old = old_file.original_document if old_file else EMPTY
    new = new_file.document if new_file else EMPTY
    if old is None or new is None:
        return None
    if new_file and new_file is old_file and new_file.is_spliced:
        return diffs.line_changes(old, new.splices)
    return diffs.line_changes(old, [Splice(0, len(old.text), new.readable(new.text))])


def _file_fingerprint(planned: PlannedPath, diff: diffs.FileDiff) -> Hashable:
    """What a diff does, apart from where in the file. A binary file is known by its digest."""
    content: Hashable
    if diff.changes is None:
        content = _native.digest(planned.current.data if planned.current else b"")
    else:
        content = tuple((change.removed, change.added) for change in diff.changes)
    return (diff.old_path, diff.new_path, diff.new_mode, content)


def _git_mode(file: PlannedFile | None, executable: bool | None) -> str:
    """The mode of `file` in a diff. With `executable` None, it keeps the bit that it had."""
    if file is None:
        return _REGULAR_MODE
    if file.is_link:
        return _LINK_MODE
    if executable is None:
        executable = file.was_executable
    return _EXECUTABLE_MODE if executable else _REGULAR_MODE
