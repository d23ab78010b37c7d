"""Rendering a page of a file, or an image."""

from collections.abc import Callable
from dataclasses import replace

from toolroll.output import Output, RenderContext
from toolroll.output.budget import fit_rows, head, notice_bytes, size
from toolroll.results import Image
from toolroll.results.search import ReadResult


class PageWording:
    """The notices about a page, in the words of the read tool's arguments.

    A tool with other arguments overrides the parts that name them.
    """

    verb = "read"
    past_the_end = "offset is past the end"
    guessed = "that is a guess: if the text looks wrong, read again with the right encoding"

    def notices(self, page: ReadResult) -> list[str]:
        """All that there is to say about `page`."""
        notices = []
        if page.respelled:
            notices.append(f"{self.verb} {page.path}, the look-alike name on disk")
        if page.total_lines == 0:
            notices.append("empty file")
        elif not page.lines:
            notices.append(f"{self.past_the_end}: the file has {page.total_lines} lines")
        if page.encoding not in (None, "utf-8"):
            notices.append(f"encoding: {page.encoding}")
        if page.encoding_guessed:
            notices.append(self.guessed)
        if page.cr_endings:
            notices.append("line endings: CR, which edits keep")
        if page.cut:
            notices.append(self.cut_lines(page))
        if page.next_offset:
            notices.append(self.next_page(page, page.next_offset))
        return notices

    def cut_lines(self, page: ReadResult) -> str:
        """Which lines are not shown to their end, and how to see more of the first."""
        first, *others = sorted(page.cut)
        column, length = page.cut[first]
        also = f"; also cut: {', '.join(map(str, others))}" if others else ""
        return f"line {first} cut, {length} characters long: offset={first} column={column}{also}"

    def next_page(self, page: ReadResult, offset: int) -> str:
        """Which lines are shown, and how to go on from `offset`."""
        of = f"of {page.total_lines}" if page.total_lines else "shown, more exist"
        return f"lines {page.offset}-{offset - 1} {of}: offset={offset}"


READ_WORDING = PageWording()


def numbered(number: int, line: str) -> str:
    """A line as the read tool shows it."""
    return f"{number}\t{line}"


def render(
    call: RenderContext,
    page: ReadResult,
    row: Callable[[int, str], str] = numbered,
    *,
    column: int = 1,
    wording: PageWording = READ_WORDING,
) -> Output:
    """As much of `page` as fits the budget, with `row(number, line)` for each line.

    `column` is where the page's first line starts.
    """
    if page.image:
        return _image(call, page, page.image)
    rows = [row(number, line) for number, line in enumerate(page.lines, page.offset)]
    shown = fit_rows(rows, call.budget, lambda count: wording.notices(first_lines(page, count)))
    whole = page
    page, rows = first_lines(page, shown), rows[:shown]
    # One row is shown even if it is over the budget, so then the line itself is cut.
    while shown == 1 and len(page.lines[0]) > 1:
        over = size(rows[0]) + notice_bytes(wording.notices(page)) - call.budget
        if over <= 0:
            break
        page = _shortened(page, over, column)
        rows = [row(page.offset, page.lines[0])]
    if page is not whole:
        end = page.offset if shown == 1 and page.cut else page.offset + shown
        call.operations.trim_read(page.path, page.offset, end)
    metadata = {"path": page.path, "encoding": page.encoding, "total_lines": page.total_lines}
    if page.cut:
        metadata["next_column"] = page.cut[min(page.cut)][0]
    return Output(
        "\n".join(rows),
        wording.notices(page),
        metadata,
        page,
        truncated=page.truncated,
        next_offset=page.next_offset,
    )


def first_lines(page: ReadResult, count: int) -> ReadResult:
    """`page` as if only `count` lines had been asked for."""
    if count == len(page.lines):
        return page
    end = page.offset + count
    cut = {number: place for number, place in page.cut.items() if number < end}
    return replace(page, lines=page.lines[:count], next_offset=end, cut=cut, final_newline=True)


def _image(call: RenderContext, page: ReadResult, image: Image) -> Output:
    file = page.shrunk_from or image
    text = f"{page.path}: {file.media_type}, {file.width}x{file.height}, {page.size} bytes"
    if not image.data:
        notice = "image not shown: too large; shrink a copy and read that"
        return Output(text, [notice], {"path": page.path}, page, truncated=True)
    notices = [f"read {page.path}, the look-alike name on disk"] if page.respelled else []
    if page.shrunk_from:
        notices.append(f"shown as a smaller copy, {image.width}x{image.height}")
    return Output(text, notices, {"path": page.path}, page, (image,))


def _shortened(page: ReadResult, by_bytes: int, column: int) -> ReadResult:
    """A page of one line, with that line cut by `by_bytes`, but to no less than a character."""
    line = page.lines[0]
    kept = head(line, size(line) - by_bytes) or line[0]
    length = page.cut[page.offset][1] if page.cut else column - 1 + len(line)
    return replace(page, lines=(kept,), cut={page.offset: (column + len(kept), length)})
