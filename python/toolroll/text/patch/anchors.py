"""Finding the lines that a patch's `@@ text` headers name, and the part of the file under each."""

import re
from collections.abc import Sequence

from toolroll.text import work_limit
from toolroll.text.document import BOM
from toolroll.text.indentation import indent_of, width
from toolroll.text.patch.line_search import LineSearch

_HEADING_MARK = re.compile(r"\[|#+ |=+ ")
_LABEL = re.compile(r"\w+:")


class MissingAnchorError(Exception):
    """Raised when no line fits `anchor` in the part of the file where it could be."""

    def __init__(self, anchor: str) -> None:
        self.anchor = anchor


class AnchorFinder:
    """Finds the anchors of one file's chunks, in order. Lines count from 0."""

    def __init__(self, search: LineSearch) -> None:
        self._search = search
        # The anchors whose blocks we are still in, with their lines. A chunk may name one again,
        # as two chunks for methods of one class do. An anchor that is indented no deeper than one
        # of these ends that one's block.
        self._enclosing: dict[str, int] = {}
        self._section_ends: dict[int, int] = {}

    def find(self, anchors: Sequence[str], start: int, *, numbered: bool) -> int:
        """The line of the last of `anchors`. Each is below the one before, and from `start` on.

        An anchor that names an enclosing one means a later line with that text if there is one,
        and otherwise the enclosing one. But git's heading, after line numbers, usually is a line
        that an earlier chunk has passed, so there the enclosing one comes first.
        """
        reuses_enclosing = numbered
        own: dict[str, int] = {}
        line = -1
        for anchor in anchors:
            work_limit.check()
            start = max(start, line + 1)
            enclosing_line = self._enclosing.get(anchor, -1)
            found = self._line_like(anchor.removeprefix(BOM), start, line)
            reuses_enclosing = enclosing_line > line and (reuses_enclosing or found is None)
            if reuses_enclosing:
                line = enclosing_line
            else:
                if found is None:
                    found = self._search.only_line_starting(anchor.removesuffix(" @@"), start)
                if found is None:
                    raise MissingAnchorError(anchor)
                line = found
                self._leave_blocks_ended_by(line)
            own[anchor] = line
        self._enclosing.update(own)
        return line

    def section_end(self, line: int) -> int:
        """The line after the part of the file that an anchor at `line` names.

        That is the indented block that it opens; under a heading such as `[run]` or `## Use`, all
        up to the next such heading; and under any other line, the rest of its paragraph.
        """
        if line not in self._section_ends:
            lines = self._search.lines
            self._section_ends[line] = _block_end(lines, line) or _flat_end(lines, line)
        return self._section_ends[line]

    def opens_section(self, line: int) -> bool:
        """Whether `line` is a heading or opens a block, and so is more than a line above."""
        lines = self._search.lines
        return bool(_HEADING_MARK.match(lines[line]) or _block_end(lines, line))

    def _line_like(self, anchor: str, start: int, outer: int) -> int | None:
        """The first line that fits `anchor`, in the section of the anchor at `outer` if it can."""
        total = len(self._search.lines)
        for stop in (self.section_end(outer), total) if outer >= 0 else (total,):
            for exact in (True, False):
                for line in self._search.below([anchor], start, stop, exact=exact):
                    return line
        return None

    def _leave_blocks_ended_by(self, line: int) -> None:
        lines = self._search.lines
        depth = _depth(lines[line])
        self._enclosing = {
            anchor: at for anchor, at in self._enclosing.items() if _depth(lines[at]) < depth
        }


def _block_end(lines: Sequence[str], head: int) -> int | None:
    """The line after the block that `lines[head]` opens, or None if it opens none."""
    depth = _depth(lines[head])
    in_braces = lines[head].rstrip().endswith("{")
    end = None
    for at in work_limit.checked(range(head + 1, len(lines))):
        text = lines[at].strip()
        if not text:
            continue
        if _depth(lines[at]) > depth:
            end = at + 1
        elif text.endswith("{") and text[0] in "{})":
            in_braces = True  # Such as `} else {`, or the `) {` after a list of parameters.
        elif text[0] == "}":
            return None if end is None else at + 1
        else:
            # Three kinds of line belong to a block without being indented under its head.
            closes_bracket = text[0] in ")]"
            is_comment_or_directive = end is not None and text[0] == "#"
            is_label = in_braces and _LABEL.match(text)
            if not (closes_bracket or is_comment_or_directive or is_label):
                break
    return end


def _flat_end(lines: Sequence[str], head: int) -> int:
    """The line after the section of a heading, or after the paragraph of another line."""
    heading = _HEADING_MARK.match(lines[head])
    for at in work_limit.checked(range(head + 1, len(lines))):
        if heading:
            if lines[at].startswith(heading[0]):
                return at
        elif not lines[at].strip() or _depth(lines[at]) < _depth(lines[head]):
            return at
    return len(lines)


def _depth(line: str) -> int:
    return width(indent_of(line))
