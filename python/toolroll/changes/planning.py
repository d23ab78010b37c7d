"""The changes that can be made, each as a function that fills in a draft.

A recipe may be run more than once. `Changer` runs it under locks.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from toolroll.changes.plan import Draft
from toolroll.changes.planned import File, Slot
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.requests import Edit
from toolroll.text import replacing, work_limit
from toolroll.text.document import Document, require_unicode
from toolroll.text.patch import begin_end, parsing
from toolroll.text.patch.chunks import apply_chunks
from toolroll.text.patch.model import FilePatch

Recipe = Callable[[Draft], None]

_MAX_EDITS = 1000
_MAX_OPERATIONS = 10_000


def edit(path: StrPath, edits: Sequence[Edit], *, exact: bool = False) -> Recipe:
    """The edits in order. Of several, an error's `edit` detail is the failing one's index."""
    if not 0 < len(edits) <= _MAX_EDITS:
        raise ToolError("invalid_input", f"Send from 1 to {_MAX_EDITS} edits.")
    if len(edits) == 1:
        replacing.require_old_text(edits[0].old)

    def fill(draft: Draft) -> None:
        file, document = draft.text(path)
        for index, one in enumerate(edits):
            work_limit.check()
            try:
                done = replacing.replace(document, one, exact=exact, max_chars=draft.max_bytes)
            except ToolError as error:
                if len(edits) == 1:
                    raise
                after = " (line numbers count the edits before it)" if index else ""
                message = f"Edit {index + 1} of {len(edits)} failed, so none was made{after}."
                details = {**error.details, "edit": index}
                raise ToolError(error.code, f"{message} {error.message}", **details) from None
            document = done.document
            file.replacements += done.replacements
            file.tolerant |= done.tolerant
        file.become(document)

    return fill


def insert(path: StrPath, line: int, text: str) -> Recipe:
    """`text` as whole lines after `line`; 0 is the top."""

    def fill(draft: Draft) -> None:
        file, document = draft.text(path)
        file.become(replacing.insert(document, line, text))

    return fill


def write(path: StrPath, content: str | bytes, *, check_stale: bool = True) -> Recipe:
    """Text takes on an existing text file's BOM, encoding and line endings. Bytes go as given."""

    def fill(draft: Draft) -> None:
        slot = draft.find(path)
        if len(content) > draft.max_bytes:
            raise ToolError("too_large", f"The content is over {draft.max_bytes} bytes. Split it.")
        if slot.file is None:
            slot.file = File(None, _encoded(content))
            return
        file = draft.existing(path)
        if check_stale:
            draft.require_fresh(slot)
        file.rewritten = True
        if isinstance(content, str) and (document := file.document):
            file.become(replacing.rewrite(document, content))
        else:
            file.become(_encoded(content))

    return fill


def create(path: StrPath, content: str | bytes) -> Recipe:
    """Like `write`, but anything at `path` is `invalid_input`."""

    def fill(draft: Draft) -> None:
        if (slot := draft.find(path, follow=False)).file:
            raise ToolError("invalid_input", f"{slot.path} already exists. Edit it instead.")
        write(path, content)(draft)

    return fill


def delete(path: StrPath) -> Recipe:
    """Removes a file, or a link itself."""

    def fill(draft: Draft) -> None:
        draft.remove(path)

    return fill


def patch(text: str) -> Recipe:
    """A Begin/End Patch or a unified diff."""
    return operations(parsing.parse(text))


def operation(
    kind: begin_end.Kind, path: str, diff: str = "", move_to: str | None = None
) -> Recipe:
    """One file's part of a Begin/End Patch, without envelope or header."""
    return operations([begin_end.parse_one(kind, path, diff, move_to)])


def operations(steps: Sequence[FilePatch]) -> Recipe:
    """Parsed operations in order, for a caller that wants to look at them first."""
    if len(steps) > _MAX_OPERATIONS:
        raise ToolError("too_large", f"The patch names over {_MAX_OPERATIONS} files. Split it.")

    def fill(draft: Draft) -> None:
        for step in steps:
            work_limit.check()
            with _as_patch_failure(step.path):
                _operate(draft, step)

    return fill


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
