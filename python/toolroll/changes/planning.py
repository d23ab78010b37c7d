"""Turns a change request into a plan: what each file is to become. Nothing is written here.

A request may be planned more than once, each time into a new plan.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from toolroll.changes.plan import Draft
from toolroll.changes.planned import File, Slot
from toolroll.errors import ToolError
from toolroll.requests import (
    ApplyPatch,
    ChangeRequest,
    DeleteFile,
    EditFile,
    InsertLines,
    PatchFile,
    WriteFile,
)
from toolroll.text import replacing, work_limit
from toolroll.text.document import Document, require_unicode
from toolroll.text.patch import begin_end, parsing
from toolroll.text.patch.chunks import apply_chunks
from toolroll.text.patch.model import FilePatch

_MAX_EDITS = 1000
_MAX_OPERATIONS = 10_000


def plan_change(draft: Draft, request: ChangeRequest) -> None:
    """Fills in `draft` with what `request` asks for."""
    match request:
        case EditFile():
            _edit(draft, request)
        case InsertLines():
            file, document = draft.text(request.path)
            file.become(replacing.insert(document, request.line, request.text))
        case WriteFile():
            _write(draft, request)
        case DeleteFile():
            _delete(draft, request)
        case ApplyPatch():
            _patch(draft, _parse(request))
        case PatchFile():
            step = begin_end.parse_one(request.kind, request.path, request.diff, request.move_to)
            _patch(draft, [step])


def _edit(draft: Draft, request: EditFile) -> None:
    """Makes the edits in order. Of several, an error's `edit` detail is the failing one's index."""
    edits = request.edits
    if not 0 < len(edits) <= _MAX_EDITS:
        raise ToolError("invalid_input", f"Send from 1 to {_MAX_EDITS} edits.")
    if len(edits) == 1:
        replacing.require_old_text(edits[0].old)
    file, document = draft.text(request.path)
    for index, edit in enumerate(edits):
        work_limit.check()
        try:
            done = replacing.replace(document, edit, exact=request.exact, max_chars=draft.max_bytes)
        except ToolError as error:
            if len(edits) == 1:
                raise
            after = " (line numbers count the edits before it)" if index else ""
            message = f"Edit {index + 1} of {len(edits)} failed, so none was made{after}."
            details = {**error.details, "edit": index}
            raise ToolError(error.code, f"{message} {error.message}", **details) from None
        is_short = request.short_chars is not None and len(edit.old.strip()) <= request.short_chars
        if is_short and done.replacements > 1:
            message = f"replace_all is refused for text this short ({done.replacements} matches)."
            raise ToolError("ambiguous_match", f"{message} Quote more.")
        document = done.document
        file.replacements += done.replacements
        file.tolerant |= done.tolerant
    file.become(document)


def _write(draft: Draft, request: WriteFile) -> None:
    content = request.content
    slot = draft.find(request.path)
    if len(content) > draft.max_bytes:
        raise ToolError("too_large", f"The content is over {draft.max_bytes} bytes. Split it.")
    if slot.file is None:
        slot.file = File(None, _encoded(content))
        return
    file = draft.existing(request.path)
    if request.check_stale:
        draft.require_fresh(slot)
    file.rewritten = True
    if isinstance(content, str) and (document := file.document):
        file.become(replacing.rewrite(document, content))
    else:
        file.become(_encoded(content))


def _delete(draft: Draft, request: DeleteFile) -> None:
    try:
        draft.remove(request.path)
    except ToolError as error:
        if error.code != "not_a_file":
            raise
        how = "Delete a folder's files one by one, or remove it with a command."
        raise ToolError("not_a_file", f"Only files can be deleted here. {how}") from None


def _parse(request: ApplyPatch) -> Sequence[FilePatch]:
    if request.path is None:
        return parsing.parse(request.patch)
    has_header = not request.patch.lstrip("\r\n").startswith("@@")
    header = "" if has_header else "--- file\n+++ file\n"
    first, *others = parsing.parse(header + request.patch)
    if others or first.kind not in ("add", "update"):
        raise ToolError("patch_failed", "The patch must create or update just one file.")
    return [replace(first, path=request.path, target=None)]


def _patch(draft: Draft, steps: Sequence[FilePatch]) -> None:
    if len(steps) > _MAX_OPERATIONS:
        raise ToolError("too_large", f"The patch names over {_MAX_OPERATIONS} files. Split it.")
    for step in steps:
        work_limit.check()
        with _as_patch_failure(step.path):
            _operate(draft, step)


def _operate(draft: Draft, step: FilePatch) -> None:
    if step.kind == "delete":
        if step.chunks and _leaves_text(draft.text(step.path)[1], step):
            message = f"{step.path} has lines that the diff does not remove. Read it again."
            raise ToolError("patch_failed", message)
        draft.remove(step.path)
        return
    path = step.target or step.path
    if step.kind == "add" or (step.starts_empty and not draft.find(path).file):
        draft.add(path, File(None, step.content.encode()))
    else:
        _update(draft, step, path)
    if step.executable is not None:
        draft.existing(path).executable = step.executable


def _update(draft: Draft, step: FilePatch, path: str) -> None:
    if step.kind == "copy":
        draft.add(path, _copy_of(draft.existing(step.path)))
    elif step.target and draft.find(step.path, follow=False) is not _target(draft, step):
        _move(draft, step, path)
    elif not step.chunks:
        draft.existing(path).addressed = True
    if step.chunks:
        file, document = draft.text(path)
        document, tolerant = apply_chunks(document, step.chunks)
        file.become(document)
        file.tolerant |= tolerant


def _move(draft: Draft, step: FilePatch, target: str) -> None:
    """A link moves as a link; with chunks, the changed content moves and the link is gone."""
    content = draft.find(step.path).file
    file = draft.remove(step.path)
    draft.add(target, _copy_of(content) if file.is_link and step.chunks and content else file)


def _leaves_text(document: Document, step: FilePatch) -> bool:
    rest = apply_chunks(document, step.chunks)[0]
    return len(rest.text) > rest.content_start


def _target(draft: Draft, step: FilePatch) -> Slot | None:
    """The slot that a move goes to, or None while the moving file is itself in the way."""
    try:
        return draft.find(step.target or step.path, follow=False)
    except ToolError as error:
        if error.code == "not_a_directory":
            return None
        raise


def _copy_of(file: File) -> File:
    copy = File(None, file.data)
    copy.executable = file.origin.facts.executable if file.origin else file.executable
    return copy


@contextmanager
def _as_patch_failure(path: str) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        if "chunk" in error.details:
            message = f"Nothing was changed. {path}, {error.message}"
            raise ToolError(error.code, message, path=path, **error.details) from None
        if error.code in ("patch_failed", "not_found", "not_a_file"):
            message = f"Nothing was changed. {error.message}"
            raise ToolError("patch_failed", message, path=path) from None
        raise


def _encoded(content: str | bytes) -> bytes:
    if isinstance(content, bytes):
        return content
    require_unicode(content)
    return content.encode()
