"""Changing a file in another system's form."""

from collections.abc import Callable

from toolroll.changes import planning
from toolroll.requests import Edit
from toolroll.results.changes import ChangeResult
from toolroll.tools import write
from toolroll.tools.arguments import Arguments
from toolroll.tools.changing import change_tool
from toolroll.tools.declaration import Call, Output, Tool


class EditArguments(Arguments):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False


def recipe(args: EditArguments, *, exact: bool = False) -> planning.Recipe:
    edit = Edit(args.old_string, args.new_string, args.replace_all)
    return planning.edit(args.path, [edit], exact=exact)


def writer(
    name: str, render: Callable[[Call, write.WriteArguments, ChangeResult], Output]
) -> Tool[write.WriteArguments]:
    """The write tool, with another name and another answer."""
    return change_tool(
        name=name,
        description=write.DESCRIPTION,
        arguments=write.WriteArguments,
        recipe=write.recipe,
        render=render,
    )


def loosely(result: ChangeResult) -> list[str]:
    """The notice for a change whose text matched only tolerantly."""
    return ["fuzzy match: whitespace or punctuation differed; check the result"] * result.tolerant
