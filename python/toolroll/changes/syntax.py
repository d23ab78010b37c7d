"""Adds to a change's result the syntax errors that the change made.

It works on the plan's copies of the files, so it needs neither their locks nor the disk. The change
has been made by then, so nothing here may fail it.
"""

import time
from collections.abc import Collection
from dataclasses import replace

from toolroll import _native
from toolroll.changes import summary
from toolroll.changes.planned import PlannedFile, PlannedPath
from toolroll.concurrency import cancellation
from toolroll.results.changes import ChangeResult, FileChange, SyntaxProblem
from toolroll.text.document import Document

_MAX_FILES = 200
# No further file is started after this long.
_MAX_SECONDS = 5.0
# Later files' errors are in the result, but not in notices of their own.
_MAX_FILES_WITH_NOTICES = 10
# As much as a `#!` line may take.
_HEAD_BYTES = 256


def with_errors(result: ChangeResult, paths: Collection[PlannedPath]) -> ChangeResult:
    """`result`, which summarises `paths`, with each file's new syntax errors and their notices."""
    files = list(result.files)
    to_check = [
        (index, source.original if source else None, planned.current)
        for index, (source, planned) in enumerate(summary.listed_paths(paths))
        if planned.current and _is_worth_checking(files[index], planned.current)
    ]
    deadline = time.monotonic() + _MAX_SECONDS
    remarks: list[tuple[int, list[str]]] = []
    for done, (index, old, new) in enumerate(to_check):
        if done == _MAX_FILES or time.monotonic() > deadline:
            notice = f"syntax not checked from here on, in {len(to_check) - done} of the files"
            files[index] = _with_notices(files[index], [notice])
            break
        errors, notices = _check(files[index].path, old, new)
        files[index] = replace(files[index], syntax_errors=errors)
        if notices:
            remarks.append((index, notices))
    for index, notices in remarks[:_MAX_FILES_WITH_NOTICES]:
        files[index] = _with_notices(files[index], notices)
    if rest := remarks[_MAX_FILES_WITH_NOTICES:]:
        notice = f"syntax errors or no check from here on, in {len(rest)} of the files"
        files[rest[0][0]] = _with_notices(files[rest[0][0]], [notice])
    return replace(result, files=tuple(files))


def _is_worth_checking(change: FileChange, file: PlannedFile) -> bool:
    has_new_text = bool(change.added or change.removed) and not file.is_link
    return has_new_text and _native.has_syntax_check(change.path, file.data[:_HEAD_BYTES])


def _check(
    path: str, old_file: PlannedFile | None, new_file: PlannedFile
) -> tuple[tuple[SyntaxProblem, ...], list[str]]:
    """One file's new errors, and the notices that tell of them or of why it was not checked."""
    if len(new_file.data) > _native.SYNTAX_CHECK_BYTES:
        return (), [f"syntax not checked: over {_native.SYNTAX_CHECK_BYTES >> 20} MiB"]
    old = _as_read(old_file.original_document if old_file else None)
    found = _native.check_syntax(path, old, _as_read(new_file.document), cancellation.flag())
    if found.unchecked:
        return (), [f"syntax not checked: {found.unchecked}"]
    errors = tuple(SyntaxProblem(path, line, message) for line, message in found.errors)
    return errors, [f"new syntax error at line {error.line}: {error.message}" for error in errors]


def _as_read(document: Document | None) -> str:
    """The text with the lines that read shows. A binary file has none."""
    if document is None:
        return ""
    return document.for_quote().view[document.content_start :]


def _with_notices(change: FileChange, notices: list[str]) -> FileChange:
    return replace(change, notices=(*change.notices, *notices))
