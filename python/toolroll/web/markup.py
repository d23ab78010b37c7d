"""HTML as Markdown or text. `conversion` runs this file as a script, so it imports no toolroll."""

import json
import re
import sys
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urljoin

if TYPE_CHECKING:
    from turbohtml import Document, Element

TOO_LARGE = 3

_NOT_PROSE = "script, style, template, svg, canvas, iframe, select, datalist"
_BLOCKS_IN_CELLS = "td table, td pre, td h1, td h2, td h3, td blockquote"
_IN_TABLE = ("thead", "tbody", "tfoot", "tr", "td", "th")
_EMPHASIS = {"em": "*", "i": "*", "strong": "**", "b": "**"}
_CODE_OR_GAP = r"(?ms)^[ >0-9.-]*(`{3,})[^`\n]*$.*?^[ >]*\1$|\n[\n\xa0]+\n"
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
    """A table's cell is rendered as one line, which would ruin the blocks in it."""
    from turbohtml import Element

    for block in page.select(_BLOCKS_IN_CELLS):
        table = block.parent and block.parent.closest("table")
        parts = [table] if table else []
        for part in parts:
            part.tag = "div"
            parts += [c for c in part.children if isinstance(c, Element) and c.tag in _IN_TABLE]


def _markdown(page: "Document", url: str) -> str:
    """For a model, not a renderer: nothing is escaped, so `Vec<T>` can be copied as it stands."""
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
    return re.sub(_CODE_OR_GAP, lambda gap: gap[0] if gap[1] else "\n\n", page.to_markdown(options))


def _emphasised(mark: str, element: "Element", text: str) -> str:
    """turbohtml would fall back to tags wherever a strict parser might misread the marks."""
    return f"{mark}{text}{mark}" if text.strip() and "\n" not in text else text


def _absolute(base: str, link: str) -> str:
    """A link within the page stays short, and a malformed one stays as it is."""
    try:
        return link if link.startswith("#") else urljoin(base, link.strip())
    except ValueError:
        return link


def _serve() -> None:
    import resource
    import signal

    # One line, not all of the input: a fork of the parent may hold the pipe open.
    job = json.loads(sys.stdin.buffer.readline())
    # The parent kills this process at the deadline; the alarm is for a parent that died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(min(int(job["seconds"]) + 2, 2**30))
    memory = _BASE_BYTES + _BYTES_PER_CHAR * len(job["html"])
    for kind, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CORE, 0)):
        now, hard = resource.getrlimit(kind)
        if now == resource.RLIM_INFINITY or now > most:
            resource.setrlimit(kind, (most, hard))
    sys.path.append(job["library"])
    try:
        title, text = render(job["html"], job["url"], job["as_markdown"])
        if len(text) > job["max_chars"]:
            sys.exit(TOO_LARGE)
        sys.stdout.buffer.write(f"{title}\n{text}\0".encode("utf-8", "replace"))
    except MemoryError:
        sys.exit(TOO_LARGE)


if __name__ == "__main__":
    _serve()
