"""Markdown cut into passages: a paragraph or a top-level list item, with the code after it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolroll.results.extras import Passage

PASSAGE_CHARS = 1200
_HEADING_CHARS = 80

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_ITEM = re.compile(r"(?:[-*+]|[0-9]{1,9}[.)])[ \t]")
_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})")


@dataclass(slots=True)
class _MarkdownBlock:
    """A heading, or a paragraph or list item with its code, before it is cut to length.

    `line` is the number of its first line, and `heading` the titles above it, joined by " > ".
    """

    line: int
    heading: str
    is_heading: bool = False
    lines: list[str] = field(default_factory=list)


def split(path: str, text: str) -> Iterator[Passage]:
    """The passages of one Markdown file, in order.

    A heading is a passage of its own only where no text follows it.
    """
    blocks = _blocks(text)
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.is_heading and following and not following.is_heading:
            continue
        for line, piece in _pieces(block):
            yield Passage(piece, path, line, block.heading)


def _blocks(text: str) -> list[_MarkdownBlock]:
    """Groups lines into blocks. Fenced code and indented lines stay with the block before."""
    blocks: list[_MarkdownBlock] = []
    titles: dict[int, str] = {}  # The headings in force, by level.
    fence = ""  # The marker that opened the code block that we are in.
    after_blank = True
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        if not fence and (heading := _HEADING.match(line)):
            level = len(heading[1])
            titles = {outer: title for outer, title in titles.items() if outer < level}
            blocks.append(
                _MarkdownBlock(number, " > ".join(titles.values()), is_heading=True, lines=[line])
            )
            titles[level] = heading[2][:_HEADING_CHARS]
            continue
        opening = None if fence else _FENCE.match(line)
        is_code_or_indented = fence or opening or line[:1].isspace()
        starts_paragraph = not is_code_or_indented and (after_blank or _ITEM.match(line))
        has_open_block = blocks and not blocks[-1].is_heading
        if line and (starts_paragraph or not has_open_block):
            blocks.append(_MarkdownBlock(number, " > ".join(titles.values())))
        if blocks:
            blocks[-1].lines.append(line)
        if opening:
            fence = opening[1]
        elif fence and line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
            fence = ""
        after_blank = not line
    return blocks


def _pieces(block: _MarkdownBlock) -> Iterator[tuple[int, str]]:
    """A block's text in pieces of at most `PASSAGE_CHARS`, each with its line number."""
    text = "\n".join(block.lines)
    start, line = 0, block.line
    while start < len(text):
        end = _piece_end(text, start)
        piece = text[start:end]
        blank_lines = len(piece) - len(piece.lstrip("\n"))
        if trimmed := piece[blank_lines:].rstrip():
            yield line + blank_lines, trimmed
        line += piece.count("\n")
        start = end


def _piece_end(text: str, start: int) -> int:
    """Where to cut: after a line break, or else a space, unless that makes the piece very short."""
    end = start + PASSAGE_CHARS
    if end < len(text):
        for separator in ("\n", " "):
            at = text.rfind(separator, start + PASSAGE_CHARS // 4, end)
            if at >= 0:
                return at + 1
    return end
