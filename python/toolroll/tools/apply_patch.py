"""The apply_patch tool."""

from toolroll.changes import planning
from toolroll.results.changes import ChangeResult
from toolroll.tools import paging
from toolroll.tools.arguments import Arguments
from toolroll.tools.changing import change_tool
from toolroll.tools.declaration import Call, Output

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
Chunks go in file order, each after its own @@; the first match is taken."""


def recipe(args: ApplyPatchArguments) -> planning.Recipe:
    return planning.patch(args.patch)


def render(call: Call, args: ApplyPatchArguments, result: ChangeResult) -> Output:
    files = result.files
    rows = [f"{_LETTERS[file.action]} {file.path}" for file in files]
    remarks = {
        "moved": [f"{file.moved_from} to {file.path}" for file in files if file.moved_from],
        "tolerant match, not exact, in": [file.path for file in files if file.tolerant],
        "unchanged:": [file.path for file in files if not file.changed],
    }
    notices = [f"{label} {_some(names)}" for label, names in remarks.items() if names]

    def said(shown: int) -> list[str]:
        more = [f"{len(rows) - shown} more files were changed"] if shown < len(rows) else []
        return [*notices, *more] if rows else ["the patch changes nothing"]

    shown = paging.fit(rows, call.budget, said)
    return Output("\n".join(rows[:shown]), said(shown), truncated=shown < len(rows))


def _some(names: list[str]) -> str:
    more = len(names) - _NAMED_FILES
    return ", ".join(names[:_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")


TOOL = change_tool(
    name="apply_patch",
    description=DESCRIPTION,
    arguments=ApplyPatchArguments,
    recipe=recipe,
    render=render,
)
