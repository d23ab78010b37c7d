"""Rendering HTML as Markdown or text.

`conversion` runs this module alone in a child Python, so it must import nothing from toolroll.
"""

import json
import re
import sys
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urljoin

if TYPE_CHECKING:
    from turbohtml import Document, Element

EXIT_TOO_LARGE = 3

_NOT_PROSE = "script, style, template, svg, canvas, iframe, select, datalist"
_BLOCKS_IN_CELLS = "td table, td pre, td h1, td h2, td h3, td blockquote"
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th")
_EMPHASIS = {"em": "*", "i": "*", "strong": "**", "b": "**"}
_CODE_BLOCK_OR_BLANK_LINES = r"(?ms)^[ >0-9.-]*(`{3,})[^`\n]*$.*?^[ >]*\1$|\n[\n\xa0]+\n"
# The child's memory limit is a fixed part, and a part for each character of HTML.
_BASE_BYTES = 512 * 1024 * 1024
_BYTES_PER_CHAR = 100


def render(html: str, url: str, as_markdown: bool) -> tuple[str, str]:
    """The page's title and text."""
    import turbohtml

    # Pages joined from several files have a BOM at each seam, which would come out as an entity.
    page = turbohtml.parse(html.replace("\ufeff", ""), positions=False)
    page.remove(_NOT_PROSE)
    title = page.select_one("title")
    name = " ".join(title.text[:300].split()) if title else ""
    _unwrap_layout_tables(page)
    return name, _markdown(page, url) if as_markdown else page.to_text()


def _unwrap_layout_tables(page: "Document") -> None:
    """Turns each table that has blocks in its cells into plain `div`s.

    A cell is rendered as one line, which would ruin the headings, code and tables in it.
    """
    from turbohtml import Element

    for block in page.select(_BLOCKS_IN_CELLS):
        table = block.parent and block.parent.closest("table")
        pending = [table] if table else []
        while pending:
            part = pending.pop()
            part.tag = "div"
            for child in part.children:
                if isinstance(child, Element) and child.tag in _TABLE_PARTS:
                    pending.append(child)


def _markdown(page: "Document", url: str) -> str:
    """The page as Markdown, with absolute links.

    A model reads it, so nothing is escaped, and `Vec<T>` can be copied as it stands.
    """
    from turbohtml import Markdown, Text

    for image in page.select('img[src^="data:" i]'):
        image.replace_with(Text(str(image.attrs.get("alt") or "")))
    page.strip_tags('a[href^="data:" i], a[href^="javascript:" i]')
    for link in page.select("a"):
        if not link.text.strip() and link.select_one("img") is None:
            link.unwrap()
        elif "title" in link.attrs:
            del link.attrs["title"]
    page.rewrite_links(partial(_absolute, page.base_url(url)))
    options = Markdown(
        escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
        converters={tag: partial(_emphasised, mark) for tag, mark in _EMPHASIS.items()},
    )
    return _collapse_blank_lines(page.to_markdown(options))


def _collapse_blank_lines(markdown: str) -> str:
    """Replaces each run of blank lines by one, except in fenced code."""

    def replacement(match: re.Match[str]) -> str:
        is_code_block = match[1] is not None
        return match[0] if is_code_block else "\n\n"

    return re.sub(_CODE_BLOCK_OR_BLANK_LINES, replacement, markdown)


def _emphasised(mark: str, element: "Element", text: str) -> str:
    """`text` between emphasis marks, or bare if it is blank or spans lines.

    turbohtml's own converter falls back to tags wherever a strict parser might misread the marks.
    """
    return f"{mark}{text}{mark}" if text.strip() and "\n" not in text else text


def _absolute(base: str, link: str) -> str:
    """`link` as an absolute URL. One within the page, or a malformed one, stays as it is."""
    try:
        return link if link.startswith("#") else urljoin(base, link.strip())
    except ValueError:
        return link


def main() -> None:
    """The child's entry point: reads a request from stdin, and writes the title, a newline, the
    text and a NUL. The NUL tells the parent that the output is whole."""
    # One line, not all of the input: a fork of the parent may hold the pipe open.
    request = json.loads(sys.stdin.buffer.readline())
    _limit_this_process(request["seconds"], _BASE_BYTES + _BYTES_PER_CHAR * len(request["html"]))
    sys.path.append(request["library"])
    try:
        title, text = render(request["html"], request["url"], request["as_markdown"])
        if len(text) > request["max_chars"]:
            sys.exit(EXIT_TOO_LARGE)
        sys.stdout.buffer.write(f"{title}\n{text}\0".encode("utf-8", "replace"))
    except MemoryError:
        sys.exit(EXIT_TOO_LARGE)


def _limit_this_process(seconds: float, memory_bytes: int) -> None:
    """Bounds the child's time and memory, and turns off core dumps."""
    import resource
    import signal

    # The parent kills this process at the deadline; the alarm is for a parent that died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(min(int(seconds) + 2, 2**30))
    for kind, limit in ((resource.RLIMIT_AS, memory_bytes), (resource.RLIMIT_CORE, 0)):
        soft, hard = resource.getrlimit(kind)
        if soft == resource.RLIM_INFINITY or soft > limit:
            resource.setrlimit(kind, (limit, hard))
