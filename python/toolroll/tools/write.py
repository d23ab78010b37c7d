"""The write tool."""

from toolroll.changes import planning
from toolroll.results.changes import ChangeResult
from toolroll.tools.arguments import Arguments
from toolroll.tools.changing import change_tool
from toolroll.tools.declaration import Call, Output


class WriteArguments(Arguments):
    path: str
    content: str


DESCRIPTION = "Create a file, with its folders, or replace all of its content."


def recipe(args: WriteArguments) -> planning.Recipe:
    return planning.write(args.path, args.content)


def render(call: Call, args: WriteArguments, result: ChangeResult) -> Output:
    file = result.files[0]
    verb = "Created" if file.action == "added" else "Replaced"
    text = f"{verb} {file.path}: {file.size} byte{'s' * (file.size != 1)}"
    same = "unchanged: it already had this text, and a file keeps its line endings"
    return Output(text, [] if file.changed else [same])


TOOL = change_tool(
    name="write", description=DESCRIPTION, arguments=WriteArguments, recipe=recipe, render=render
)
