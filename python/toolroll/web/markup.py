"""Rendering HTML as Markdown or text.

`conversion` runs this module alone in a child Python, so it must import nothing from toolroll.
"""

import json
import re
import sys
from contextlib import suppress
from functools import partial
from html import escape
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
# A comment, a CDATA section, or an element that closes itself.
_XML_ONLY = (
    r"(?s)<!--.*?-->|<!\[CDATA\[(?P<data>.*?)\]\]>"
    r"""|<(?P<tag>[A-Za-z][\w:.-]*)(?P<attributes>(?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*)\s*/>"""
)
_VOID = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr")
# Raised text that reads well without a mark: an ordinal's ending, a footnote's sign, a trademark.
_NEEDS_NO_MARK = r"st|nd|rd|th|\[.*\]|[*†‡§¶®™℠°]+"
# How each MathML layout is written on one line, from its children.
_MATH_LAYOUTS = {
    ("msup", 2): "{}^{}",
    ("msub", 2): "{}_{}",
    ("msubsup", 3): "{}_{}^{}",
    ("mover", 2): "{}^{}",
    ("munder", 2): "{}_{}",
    ("munderover", 3): "{}_{}^{}",
    ("mfrac", 2): "({}/{})",
    ("mroot", 2): "{}^(1/{})",
}
# The child's memory limit is a fixed part, and a part for each character of HTML.
_BASE_BYTES = 512 * 1024 * 1024
_BYTES_PER_CHAR = 100


def render(html: str, url: str, as_markdown: bool, is_xhtml: bool = False) -> tuple[str, str]:
    """The page's title and text."""
    import turbohtml

    if is_xhtml:
        html = re.sub(_XML_ONLY, _as_html, html)
    # Pages joined from several files have a BOM at each seam, which would come out as an entity.
    page = turbohtml.parse(html.replace("\ufeff", ""), positions=False)
    page.remove(_NOT_PROSE)
    title = page.select_one("title")
    name = " ".join(title.text[:300].split()) if title else ""
    _unwrap_layout_tables(page)
    _spell_out_typography(page, as_markdown)
    return name, _markdown(page, url) if as_markdown else page.to_text()


def _as_html(match: re.Match[str]) -> str:
    """A piece of XHTML in HTML's syntax, in which `<script/>` would swallow the rest of the page.

    An XML parser will not do: it refuses a page for one slip, or for `&nbsp;`.
    """
    if match["data"] is not None:
        return escape(match["data"])
    if match["tag"] is None or match["tag"].lower() in _VOID:
        return match[0]
    return f"<{match['tag']}{match['attributes']}></{match['tag']}>"


def _spell_out_typography(page: "Document", as_markdown: bool) -> None:
    """Writes as text what a browser shows by position or style, so that 2^32 does not read 232."""
    from turbohtml import Text

    for formula in reversed(page.select("math")):
        formula.replace_with(Text(_formula(formula)))
    for script in reversed(page.select("sup, sub")):  # Inner ones first.
        _mark_script(script)
    page.remove("rp")
    for reading in page.select("rt"):
        _enclose(reading, "(", ")")
    for box in page.select('input[type="checkbox" i]'):
        if box.closest("li"):  # A task list. Elsewhere a box is a control, often a hidden one.
            box.replace_with(Text("[x] " if "checked" in box.attrs else "[ ] "))
    if not as_markdown:
        for struck in page.select("del, s, strike"):
            _enclose(struck, "~~", "~~")


def _mark_script(script: "Element") -> None:
    """Puts `^` or `_` before raised or lowered text, and parentheses where its end is in doubt."""
    from turbohtml import Text

    text = script.text.strip()
    if script.tag == "sup" and re.fullmatch(_NEEDS_NO_MARK, text):
        return
    following = script.next_sibling
    runs_on = isinstance(following, Text) and following.text[:1].isalnum()
    mark = "^" if script.tag == "sup" else "_"
    if text.isalnum() and not runs_on:
        _enclose(script, mark, "")
    else:
        _enclose(script, f"{mark}(", ")")


def _enclose(element: "Element", before: str, after: str) -> None:
    """Puts text on both sides of an element's content, unless that is blank."""
    from turbohtml import Text

    if element.text.strip():
        element.insert(0, Text(before))
        element.append(Text(after))


def _formula(math: "Element") -> str:
    """A MathML formula on one line: its author's TeX if the page has that."""
    from turbohtml import Element, Text

    tex = math.select_one('annotation[encoding="application/x-tex"]')
    if source := tex.text if tex else math.attrs.get("alttext"):
        return f"${str(source).strip()}$"
    math.remove("annotation, annotation-xml")
    for node in reversed(math.select("*")):  # Children first.
        children = [child for child in node.children if isinstance(child, Element)]
        parts = [child.text.strip() for child in children]
        if layout := _MATH_LAYOUTS.get((node.tag, len(parts))):
            node.set_text(layout.format(*map(_grouped, parts)))
        elif node.tag == "msqrt":
            node.set_text(f"sqrt({node.text.strip()})")
        elif node.tag in ("mtd", "mtr"):
            node.append(Text("," if node.tag == "mtd" else ";"))
        if node.tag not in ("mi", "mn", "mo", "mtext"):
            node.append(Text(" "))
    return " ".join(math.text.split())


def _grouped(term: str) -> str:
    """`term` in parentheses, unless it is one number or one sign."""
    return term if len(term) == 1 or term.isdigit() else f"({term})"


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
        title, text = render(
            request["html"], request["url"], request["as_markdown"], request["is_xhtml"]
        )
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
            with suppress(ValueError, OSError):  # macOS refuses RLIMIT_AS. The alarm still holds.
                resource.setrlimit(kind, (limit, hard))
