"""The edit tool."""

from pydantic import Field

from toolroll.changes import planning
from toolroll.results.changes import ChangeResult
from toolroll.tools.arguments import Arguments
from toolroll.tools.changing import change_tool, with_diff
from toolroll.tools.declaration import Call, Output
from toolroll.workspace.changing import edits_from


class Replacement(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False


class EditArguments(Arguments):
    _spellings = {"edits": ("replacements",)}
    _keep_empty = frozenset({"old_string", "new_string"})

    path: str
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool = False
    edits: list[Replacement] | None = Field(
        None, description="Instead of those three: several replacements, in order, all or none"
    )


DESCRIPTION = (
    "Replace text in a file. old_string must occur once, unless replace_all; "
    "copy it from read, without the line numbers."
)


def recipe(args: EditArguments) -> planning.Recipe:
    listed = [one.model_dump() for one in args.edits or ()]
    return planning.edit(
        args.path, edits_from(args.old_string, args.new_string, args.replace_all, listed)
    )


def render(call: Call, args: EditArguments, result: ChangeResult) -> Output:
    file = result.files[0]
    count = f"{file.replacements} replacement{'s' * (file.replacements != 1)}"
    same = f"Unchanged: {file.path} already has the new text"
    summary = f"Edited {file.path}: {count}" if file.changed else same
    loose = "tolerant match, not exact: whitespace or punctuation differed; check the diff"
    output = with_diff(call, summary, result, [loose] if file.tolerant else [])
    output.metadata.update(replacements=file.replacements, tolerant=file.tolerant)
    return output


TOOL = change_tool(
    name="edit", description=DESCRIPTION, arguments=EditArguments, recipe=recipe, render=render
)
