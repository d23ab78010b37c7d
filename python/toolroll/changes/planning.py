"""Turns a change request into a plan: what each file is to become. Nothing is written here.

A request may be planned more than once, each time into a new plan.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from toolroll.changes.plan import ChangePlan
from toolroll.changes.planned import PlannedFile
from toolroll.changes.writing import plan_write, require_meant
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
from toolroll.text.patch import begin_end, ordering, parsing
from toolroll.text.patch.chunks import apply_chunks
from toolroll.text.patch.model import FilePatch

_MAX_EDITS = 1000
_MAX_FILE_PATCHES = 10_000
_UNUSABLE_PATH = ("not_a_file", "not_a_directory", "path_escape", "denied", "invalid_input")


def plan_change(plan: ChangePlan, request: ChangeRequest) -> None:
    """Fills in `plan` with what `request` asks for."""
    match request:
        case EditFile():
            _edit(plan, request)
        case InsertLines():
            file, document = plan.text_file(request.path)
            file.set_content(replacing.insert(document, request.line, request.text))
        case WriteFile():
            plan_write(plan, request)
        case DeleteFile():
            _delete(plan, request)
        case ApplyPatch():
            _patch(plan, _parse(request))
        case PatchFile():
            part = begin_end.parse_one(request.kind, request.path, request.diff, request.move_to)
            _patch(plan, [part])


def _edit(plan: ChangePlan, request: EditFile) -> None:
    """Makes the edits in order. Of several, an error's `edit` detail is the failing one's index."""
    edits = request.edits
    if not 0 < len(edits) <= _MAX_EDITS:
        raise ToolError("invalid_input", f"Send from 1 to {_MAX_EDITS} edits.")
    if len(edits) == 1:
        replacing.require_old_text(edits[0].old)
    quote = "".join(edit.old for edit in edits)
    file, document = plan.text_file(request.path, quote=quote, encoding=request.encoding)
    for index, edit in enumerate(edits):
        work_limit.check()
        try:
            done = replacing.replace(document, edit, exact=request.exact, max_chars=plan.max_bytes)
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
        prefix = f"edit {index + 1}: " if len(edits) > 1 else ""
        file.notices += (prefix + notice for notice in done.notices)
    file.set_content(document)


def _delete(plan: ChangePlan, request: DeleteFile) -> None:
    try:
        plan.remove(request.path)
    except ToolError as error:
        if error.code != "not_a_file":
            raise
        how = "Delete a folder's files one by one, or remove it with a command."
        raise ToolError("not_a_file", f"Only files can be deleted here. {how}") from None


def _parse(request: ApplyPatch) -> Sequence[FilePatch]:
    """The parts of a patch. A request with a `path` has one, and its headers are optional."""
    if request.path is None:
        parts = parsing.parse(request.patch)
        if request.always_moves:
            return [replace(part, git_path=None) if part.target else part for part in parts]
        return parts
    has_header = not request.patch.lstrip("\r\n").startswith("@@")
    header = "" if has_header else "--- file\n+++ file\n"
    first, *others = parsing.parse(header + request.patch)
    if others or first.kind not in ("add", "update"):
        raise ToolError("patch_failed", "The patch must create or update just one file.")
    return [replace(first, path=request.path, target=None, git_path=None)]


def _patch(plan: ChangePlan, parts: Sequence[FilePatch]) -> None:
    if len(parts) > _MAX_FILE_PATCHES:
        raise ToolError("too_large", f"The patch names over {_MAX_FILE_PATCHES} files. Split it.")
    set_aside: dict[int, PlannedFile] = {}
    for index in ordering.early_sources(parts):
        part = parts[index]
        with _as_patch_failure(part.path):
            if part.git_path is None and _is_file(plan, part.path):
                set_aside[index] = _take(plan, part)
    for index, part in enumerate(parts):
        work_limit.check()
        with _as_patch_failure(part.path):
            if index not in set_aside:
                _patch_file(plan, _as_git_reads(plan, part))
            elif part.target:
                plan.add(part.target, set_aside[index])
                _patch_file(plan, replace(part, kind="update", path=part.target, target=None))


def _as_git_reads(plan: ChangePlan, part: FilePatch) -> FilePatch:
    """`part` for the file that `git apply` would change, if that is what its names must mean.

    git drops the first folder of a name, and moves no file without a `rename` header. Models do
    neither, so a name that is a file's as it stands is taken so, unless it would be moved while
    git's file fits the diff exactly.
    """
    if part.git_path is None or part.kind == "add":
        return part
    has_source = _is_file(plan, part.path)
    if has_source and not part.target:
        return part
    as_git = replace(part, path=part.git_path, target=None)
    # As with `old/f` and `new/f`, where there is no `old/f` to move.
    has_prefixes = part.target and not has_source and part.path.partition("/")[2] == as_git.path
    if has_prefixes:
        return as_git
    file = plan.find(as_git.path).current if _is_file(plan, as_git.path) else None
    if not (file and any(chunk.old_lines() for chunk in part.chunks) and _fits(file, part)):
        return part
    if has_source:
        file.notices.append("changed in place, as git does; to move it, add 'rename from' and 'to'")
    return as_git


def _fits(file: PlannedFile, part: FilePatch) -> bool:
    """Whether all the chunks of `part` match `file` exactly."""
    if file.document is None:
        return False
    try:
        return not apply_chunks(file.document.for_quote(_quote(part)), part.chunks).tolerant
    except ToolError as error:
        if error.code == "patch_failed":
            return False
        raise


def _is_file(plan: ChangePlan, path: str) -> bool:
    """Whether the plan has a file or a link at `path`. A path that it may not use has none."""
    try:
        return plan.find(path, follow=False).current is not None
    except ToolError as error:
        if error.code in _UNUSABLE_PATH:
            return False
        raise


def _take(plan: ChangePlan, part: FilePatch) -> PlannedFile:
    """Does the first half of a copy, a move or a deletion, and returns the file."""
    if part.kind == "copy":
        return _copy_of(plan.existing_file(part.path))
    if part.kind == "delete":
        if part.chunks and _leaves_text(plan, part):
            message = f"{part.path} has lines that the diff does not remove. Read it again."
            raise ToolError("patch_failed", message)
        return plan.remove(part.path)
    # With chunks, a link is removed and its target's content is copied.
    followed = plan.find(part.path).current
    file = plan.remove(part.path)
    return _copy_of(followed) if file.is_link and part.chunks and followed else file


def _patch_file(plan: ChangePlan, part: FilePatch) -> None:
    """Plans one file's part of a patch."""
    if part.kind == "delete":
        _take(plan, part)
        return
    path = part.target or part.path
    # A diff gives git's result, whatever it calls a file.
    if (part.kind == "add" or part.target) and not part.from_unified:
        require_meant(plan, path)
    if part.kind == "add" or (part.starts_empty and not plan.find(path).current):
        plan.add(path, PlannedFile(None, part.content.encode()))
    else:
        _update(plan, part, path)
    if part.executable is not None:
        plan.existing_file(path).executable = part.executable


def _update(plan: ChangePlan, part: FilePatch, path: str) -> None:
    """Copies or moves the file to `path` if the patch says so, and applies the chunks there."""
    if part.kind == "copy" or (part.target and _is_move(plan, part.path, part.target)):
        plan.add(path, _take(plan, part))
    elif not part.chunks:
        plan.existing_file(path).always_listed = True
    if part.chunks:
        file, document = plan.text_file(path, quote=_quote(part))
        patched = apply_chunks(document, part.chunks)
        file.set_content(patched.document)
        file.tolerant |= patched.tolerant
        file.notices += patched.notices
        file.tells_lines = True


def _leaves_text(plan: ChangePlan, part: FilePatch) -> bool:
    """Whether the chunks of a diff that deletes a file would leave any of its text."""
    _, document = plan.text_file(part.path, quote=_quote(part))
    rest = apply_chunks(document, part.chunks).document
    return len(rest.text) > rest.content_start


def _is_move(plan: ChangePlan, path: str, target: str) -> bool:
    """Whether `target` is another path than `path`, if only in the case of its name."""
    source = plan.find(path, follow=False)
    try:
        return source is not plan.find(target, follow=False) or plan.name(path) != plan.name(target)
    except ToolError as error:
        if error.code in ("not_a_directory", "not_a_file"):
            return True  # The moving file may itself be in the way, as in `a` to `a/b`, or back.
        raise


def _copy_of(file: PlannedFile) -> PlannedFile:
    copy = PlannedFile(None, file.data, file.stated)
    copy.executable = file.was_executable if file.origin else file.executable
    return copy


@contextmanager
def _as_patch_failure(path: str) -> Iterator[None]:
    """Rewords an error about one file of a patch, so that it says that nothing was changed."""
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


def _quote(part: FilePatch) -> str:
    """The old lines of a part's chunks. The CR of a CRLF patch stays part of a line ending."""
    ending = "" if any(chunk.old_lacks_newline for chunk in part.chunks) else "\n"
    return "\n".join(line for chunk in part.chunks for line in chunk.old_lines()) + ending
