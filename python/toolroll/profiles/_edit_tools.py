"""What the profiles' tools that change files share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toolroll.output import Output
from toolroll.output.diff_view import file_notices
from toolroll.requests import Edit
from toolroll.results.changes import ChangeResult
from toolroll.tools import write
from toolroll.tools.arguments import Arguments
from toolroll.tools.definition import Call, Tool


class EditArguments(Arguments):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False

    def as_edits(self) -> list[Edit]:
        return [Edit(self.old_string, self.new_string, self.replace_all)]


def write_tool(
    name: str, run: Callable[[Call, write.WriteArguments], Output]
) -> Tool[write.WriteArguments]:
    """The write tool, with another name and another answer, and without `encoding`."""
    tool: Tool[Any] = write.TOOL
    return replace(tool, name=name, run=run, arguments=write.WriteArguments)


def change_notices(result: ChangeResult) -> list[str]:
    """The change's own notices, after one that says if its text matched only tolerantly."""
    fuzzy = "fuzzy match: whitespace or punctuation differed; check the result"
    return [fuzzy, *file_notices(result)] if result.tolerant else file_notices(result)
