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
class _Block:
    line: int
    heading: str
    is_heading: bool = False
    lines: list[str] = field(default_factory=list)


def split(path: str, text: str) -> Iterator[Passage]:
    """A heading is a passage of its own only where no text follows it."""
    blocks = _blocks(text)
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.is_heading and following and not following.is_heading:
            continue
        for line, piece in _pieces(block):
            yield Passage(piece, path, line, block.heading)


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    titles: dict[int, str] = {}
    fence = ""
    after_blank = True
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        if not fence and (heading := _HEADING.match(line)):
            level = len(heading[1])
            titles = {outer: title for outer, title in titles.items() if outer < level}
            blocks.append(_Block(number, " > ".join(titles.values()), True, [line]))
            titles[level] = heading[2][:_HEADING_CHARS]
            continue
        opening = None if fence else _FENCE.match(line)
        goes_on = fence or opening or line[:1].isspace() or not (after_blank or _ITEM.match(line))
        if line and not (goes_on and blocks and not blocks[-1].is_heading):
            blocks.append(_Block(number, " > ".join(titles.values())))
        if blocks:
            blocks[-1].lines.append(line)
        if opening:
            fence = opening[1]
        elif fence and line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
            fence = ""
        after_blank = not line
    return blocks


def _pieces(block: _Block) -> Iterator[tuple[int, str]]:
    """A long block is cut at a line break, or else at a space."""
    text = "\n".join(block.lines)
    start, line = 0, block.line
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            breaks = (text.rfind(mark, start + PASSAGE_CHARS // 4, end) + 1 for mark in "\n ")
            end = next(filter(None, breaks), end)
        piece = text[start:end]
        if shown := piece.lstrip("\n").rstrip():
            yield line + len(piece) - len(piece.lstrip("\n")), shown
        start, line = end, line + piece.count("\n")
