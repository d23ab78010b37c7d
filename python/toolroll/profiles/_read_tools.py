"""Reading a file in another system's form."""

from collections.abc import Callable

from pydantic import Field

from toolroll.errors import ToolError
from toolroll.output import Output, file_page
from toolroll.profiles._common import Unadvertised, with_budget
from toolroll.tools import read
from toolroll.tools.definition import Call
from toolroll.tools.line_ranges import RangeArguments


class ReadArguments(RangeArguments):
    path: str
    offset: int = Field(1, description="First line, counted from 1")
    limit: int | None = Field(None, gt=0, description="Lines")
    column: Unadvertised[int] = Field(1, ge=0)
    encoding: Unadvertised[str | None] = None


def lines(
    call: Call, args: ReadArguments, row: Callable[[int, str], str], *, capped: bool = True
) -> Output:
    """`row(number, line)` for each line. If `capped`, no `limit` gets more than the default."""
    limit = args.limit
    if capped and limit:
        limit = min(limit, call.limits.read_lines)
    page = read.read_page(call, args.path, args.offset, limit, args.column, args.encoding)
    return file_page.render(call, page, row, column=args.column or 1)


def raw(call: Call, args: ReadArguments) -> Output:
    """The text without numbers. Its last newline is shown unless `limit` ends the page."""
    output = lines(with_budget(call, call.budget - 1), args, lambda number, line: line)
    page = output.data
    ended = page.final_newline and len(page.lines) != args.limit
    # The pipeline drops one newline before notices, and it must not be that of a blank line.
    if page.lines and (ended or output.notices):
        output.text += "\n"
    return output


def require_lines(output: Output) -> Output:
    """`output`, or an error if it starts past the last line."""
    page = output.data
    if page.total_lines and not page.lines:
        message = f"offset is past the end: {page.path} has {page.total_lines} lines. Lower it."
        raise ToolError("invalid_input", message)
    return output
