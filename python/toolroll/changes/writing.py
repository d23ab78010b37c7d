"""Plans a write of a whole file, and warns of content that it may lose by mistake."""

import os
import posixpath

from toolroll.changes import encodings, slips, summary
from toolroll.changes.plan import ChangePlan
from toolroll.changes.planned import PlannedFile, PlannedPath
from toolroll.changes.seen import without
from toolroll.errors import ToolError
from toolroll.requests import WriteFile


def plan_write(plan: ChangePlan, request: WriteFile) -> None:
    """Adds a write to `plan`, with a notice for each sign of a mistake in it.

    Text takes on an existing text file's BOM, encoding and line endings. Bytes go as given.
    """
    content = request.content
    planned = plan.find(request.path)
    if len(content) > plan.max_bytes:
        raise ToolError("too_large", f"The content is over {plan.max_bytes} bytes. Split it.")
    if planned.current is None:
        require_meant(plan, os.fspath(request.path))
        file = planned.current = encodings.new_file(content, request.encoding)
    else:
        file = plan.existing_file(request.path)
        if request.check_stale:
            plan.require_fresh(planned)
        file.rewritten = True
        encodings.rewrite(file, content, request.encoding)
    if isinstance(content, str):
        file.notices += _about_content(planned, file, content)
    if request.check_stale:
        file.notices += [*plan.notices_for_new(planned), *_about_unshown(plan, planned, file)]


def require_meant(plan: ChangePlan, path: str) -> None:
    """Refuses the path of a new file if it is plainly a slip. Folders that exist may be odd."""
    slip = slips.in_path(path)
    above = path
    while not slip and above.strip("/"):
        if (in_name := slips.in_name(posixpath.basename(above))) and not plan.exists(above):
            slip = in_name
        above = posixpath.dirname(above)
    if slip and not plan.exists(path):
        message = f"The new path {path[:200]!r} has {slip}, so nothing was written."
        raise ToolError("invalid_input", f"{message} Correct it.")


def _about_content(planned: PlannedPath, file: PlannedFile, content: str) -> list[str]:
    """Notices of what looks wrong with putting the text `content` in `file`."""
    if planned.snapshot is None:
        return slips.in_content(planned.path, "", content)
    if old := file.original_document:
        return slips.in_content(planned.path, old.for_quote().view[old.content_start :], content)
    replaced = f"a binary file of {len(planned.snapshot.data)} bytes was replaced by text"
    return [replaced] if planned.changed else []


def _about_unshown(plan: ChangePlan, planned: PlannedPath, file: PlannedFile) -> list[str]:
    """A notice of the lines that the write removes though reads left them out."""
    seen = plan.seen(planned) if planned.original else None
    if not (seen and (unshown := seen.unshown())):
        return []
    removed = [change.removed for change in summary.replaced_lines(file)]
    lost = without(unshown, without(unshown, removed))
    if not lost:
        return []
    count = sum(map(len, lost))
    lines, verb = ("1 line that was", "is") if count == 1 else (f"{count} lines that were", "are")
    gone = f"{lines} never shown to you {verb} gone, from old line {lost[0].start} on"
    return [f"{gone}; to change part of a file, edit it"]
