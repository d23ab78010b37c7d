"""The apply_patch tool."""

from toolroll.output import Output, pages
from toolroll.output.diff_view import file_notices
from toolroll.requests import ApplyPatch
from toolroll.results.changes import ChangeResult
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool

_LETTERS = {"added": "A", "modified": "M", "deleted": "D"}
_NAMED_FILES = 5


class ApplyPatchArguments(Arguments):
    patch: str


DESCRIPTION = """\
Change several files at once, all or none. Takes a unified diff, or:
*** Begin Patch
*** Add File: path
+line
*** Delete File: path
*** Update File: path
*** Move to: path (optional)
@@ a line above the change (optional)
 context
-old
+new
*** End Patch
Chunks go in file order, each after its own @@; the first exact match is taken."""


def run(call: Call, args: ApplyPatchArguments) -> Output:
    return render(call, call.change(ApplyPatch(args.patch)))


def render(call: Call, result: ChangeResult) -> Output:
    """A row for each file, with a letter for what was done to it."""
    files = result.files
    rows = [f"{_LETTERS[file.action]} {file.path}" for file in files]
    remarks = {
        "moved": [f"{file.moved_from} to {file.path}" for file in files if file.moved_from],
        "tolerant match, not exact, in": [file.path for file in files if file.tolerant],
        "unchanged:": [file.path for file in files if not file.changed],
    }
    notices = [f"{label} {_some(names)}" for label, names in remarks.items() if names]
    notices += file_notices(result)
    return pages.changed_files_page(call, rows, notices if rows else ["the patch changes nothing"])


def _some(names: list[str]) -> str:
    """The first few of `names`, and a count of the rest."""
    more = len(names) - _NAMED_FILES
    return ", ".join(names[:_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")


TOOL = Tool(
    name="apply_patch",
    description=DESCRIPTION,
    arguments=ApplyPatchArguments,
    run=run,
    effect="write",
    operation="apply_patch",
)
