"""The read tool."""

from pydantic import Field

from toolroll.config import Config
from toolroll.errors import ToolError
from toolroll.output import Output, definitions, file_page
from toolroll.requests import ReadRequest
from toolroll.results.search import ReadResult
from toolroll.tools.arguments import from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.line_ranges import RangeArguments, split_line_range
from toolroll.tools.symbols import read_symbol


class ReadArguments(RangeArguments):
    path: str
    offset: int = Field(1, description="First line; negative counts from the end")
    limit: int | None = from_limits("read_lines", "Lines")
    column: int = Field(1, ge=0, description="Character of the first line to start at")
    symbol: str | None = Field(None, description="Only this definition, e.g. Cart.total")
    outline: bool = Field(False, description="Only the file's definitions and their lines")
    encoding: str | None = Field(
        None, description="Only if the guess is wrong; later calls keep it"
    )


def describe(config: Config) -> str:
    limits = config.limits
    return (
        "Read a text file as N<TAB>line, or view an image. "
        f"Up to {limits.max_output_bytes} bytes a call; "
        f"lines are cut at {limits.read_line_chars} characters."
    )


def run(call: Call, args: ReadArguments) -> Output:
    if args.symbol or args.outline:
        return _read_definitions(call, args)
    page = read_page(call, args.path, args.offset, args.limit, args.column, args.encoding)
    return file_page.render(call, page, column=args.column or 1)


def _read_definitions(call: Call, args: ReadArguments) -> Output:
    """A symbol's lines, or else the outline. `offset` is still a line of the file."""
    if args.encoding:
        read_page(call, args.path, 1, 1, encoding=args.encoding)  # Later calls keep it.
    first_line = max(args.offset, 1)
    if not args.symbol:
        outline = call.workspace.outline(args.path)
        return definitions.outline_page(call, outline, first_line, args.limit)
    return read_symbol(call, _request(call, args.path, first_line, args.limit), args.symbol)


def read_page(
    call: Call,
    path: str,
    offset: int,
    limit: int | None,
    column: int = 1,
    encoding: str | None = None,
) -> ReadResult:
    """Reads a page. If there is no such `path`, lines at its end count, as in `a.py:42-44`."""
    try:
        return _read(call, path, offset, limit, column, encoding)
    except ToolError as error:
        named = split_line_range(path) if error.code == "not_found" else None
        if named is None:
            raise
    if offset in (0, 1, named.offset):  # Any other is that of a later page.
        offset, limit = named.offset, limit or named.limit
    return _read(call, named.path, offset, limit, column, encoding)


def _read(
    call: Call, path: str, offset: int, limit: int | None, column: int, encoding: str | None
) -> ReadResult:
    page = _request(call, path, offset, limit)
    return call.workspace.read(
        path,
        offset=offset,
        limit=page.limit,
        column=column,
        width=page.width,
        max_bytes=page.max_bytes,
        encoding=encoding,
        shrink_image=True,
    )


def _request(call: Call, path: str, offset: int, limit: int | None) -> ReadRequest:
    """Asks for no more of a file than the call could show."""
    lines = limit or call.limits.read_lines
    return ReadRequest(
        path, offset, lines, width=call.limits.read_line_chars, max_bytes=call.budget
    )


TOOL = Tool(
    name="read",
    description=describe,
    arguments=ReadArguments,
    run=run,
    effect="read",
    operation="read",
)
