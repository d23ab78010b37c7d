"""Applying a patch's chunks to one document: first each is located, then all are spliced in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from toolroll.errors import ToolError
from toolroll.text import hints, work_limit
from toolroll.text.document import BOM, Document, Splice
from toolroll.text.indentation import indent_of
from toolroll.text.normalize import NormalizedText
from toolroll.text.patch.line_search import LineMatch, LineSearch, line_starts
from toolroll.text.patch.model import Chunk, MarkedLine, excerpt
from toolroll.text.preserve import BytePreserver

_NO_LINE = -1


class PatchedDocument(NamedTuple):
    """A document after a patch's chunks, and whether the match of any was tolerant."""

    document: Document
    tolerant: bool


class _LocatedChunk(NamedTuple):
    """A chunk in the form that matched, and the line where it starts, from 0."""

    line: int
    chunk: Chunk


def apply_chunks(document: Document, chunks: Sequence[Chunk]) -> PatchedDocument:
    """Applies all of `chunks`, or raises an error that names the one that does not fit."""
    text = document.text
    quotes_missing_newline = any(chunk.old_lacks_newline for chunk in chunks)
    # A lone BOM is an empty file to read, but to git a line without a newline.
    bom_is_a_line = text == BOM and quotes_missing_newline
    lacks_newline = bom_is_a_line or (len(text) > document.content_start and text[-1] != "\n")
    if lacks_newline:
        # Every line gets an ending for now, so that the last is no special case.
        ending = "\r\n" if text.endswith("\r") else BytePreserver(document).ending_at(len(text))
        document = document.spliced([Splice(len(text), len(text), ending)])

    locator = _ChunkLocator(document)
    located = []
    for number, chunk in enumerate(chunks, 1):
        work_limit.check()
        try:
            document.require_encodable("\n".join(chunk.new_lines()).removeprefix(BOM))
            located.append(locator.locate(chunk))
        except ToolError as error:
            raise ToolError(error.code, f"chunk {number}: {error.message}", chunk=number) from None
    located.sort(key=lambda each: each.line)

    splicer = _ChunkSplicer(document, lacks_newline)
    document = document.spliced(
        splice for line, chunk in located for splice in splicer.splices(line, chunk)
    )
    stays_without_newline = lacks_newline and not quotes_missing_newline
    if stays_without_newline or any(chunk.new_lacks_newline for chunk in chunks):
        document = _without_last_ending(document)
    return PatchedDocument(document, locator.tolerant)


def _without_last_ending(document: Document) -> Document:
    text = document.text
    end = len(text) - (2 if text.endswith("\r\n") else 1)
    # An empty last line is nothing but its ending, and would vanish with it.
    if end <= 0 or not text.endswith("\n") or text[end - 1] == "\n":
        return document
    return document.spliced([Splice(end, len(text), "")])


class _ChunkLocator:
    """Finds where chunks go, each below the one before. Lines count from 0."""

    def __init__(self, document: Document) -> None:
        # Whether any chunk so far needed a tolerant match.
        self.tolerant = False
        self._document = document
        self._search = LineSearch(document)
        # The first line that the next chunk may match.
        self._cursor = 0
        # Where the previous chunk matched, and how far below the line that its header gave.
        self._previous_start = 0
        self._drift = 0
        # The anchors whose blocks we are still in, with their lines. A chunk may name one again,
        # as two chunks for methods of one class do. An anchor that is indented no deeper than one
        # of these ends that one's block.
        self._enclosing_anchors: dict[str, int] = {}

    def locate(self, chunk: Chunk) -> _LocatedChunk:
        first_free_line = self._cursor
        anchor_line = self._pass_anchors(chunk)
        if not chunk.old_lines():
            return _LocatedChunk(self._insertion_point(chunk, anchor_line, first_free_line), chunk)
        starts = [self._cursor]
        if anchor_line >= first_free_line:
            starts.append(anchor_line)  # The chunk may repeat its anchor as its first line.
        for start in starts:
            for variant in _variants(chunk):
                if match := self._find(variant, start):
                    self._advance(match, variant)
                    return _LocatedChunk(match.line, variant)
        raise self._not_found("its lines were", self._lines_to_find(chunk), at_end=chunk.at_end)

    def _advance(self, match: LineMatch, chunk: Chunk) -> None:
        if not match.exact:
            self.tolerant = True
        self._previous_start = match.line
        self._cursor = match.line + len(chunk.old_lines())
        self._drift = 0 if chunk.lines_before is None else match.line - chunk.lines_before

    def _pass_anchors(self, chunk: Chunk) -> int:
        """Moves the cursor past the chunk's anchors. Returns the last one's line, or `_NO_LINE`.

        An anchor that names an enclosing one means a later line with that text if there is one,
        and otherwise the enclosing one. But git's heading, after line numbers, usually is a line
        that an earlier chunk has passed, so there the enclosing one comes first.
        """
        numbered = chunk.lines_before is not None
        reuses_enclosing = numbered
        own_anchors: dict[str, int] = {}
        line = _NO_LINE
        for anchor in chunk.anchors:
            work_limit.check()
            start = max(self._previous_start if numbered else self._cursor, line + 1)
            enclosing_line = self._enclosing_anchors.get(anchor, _NO_LINE)
            match = self._search.find([anchor.removeprefix(BOM)], start)
            reuses_enclosing = enclosing_line > line and (reuses_enclosing or match is None)
            if reuses_enclosing:
                line = enclosing_line
            else:
                line = (match or self._find_anchor_as_prefix(anchor, start)).line
                self._leave_blocks_ended_by(line)
                self._cursor = max(self._cursor, line + 1)
            own_anchors[anchor] = line
        self._enclosing_anchors.update(own_anchors)
        return line

    def _find_anchor_as_prefix(self, anchor: str, start: int) -> LineMatch:
        if match := self._search.only_line_starting(anchor.removesuffix(" @@"), start):
            return match
        raise self._not_found(f"its anchor {excerpt(anchor)} was", [anchor], at_end=False)

    def _leave_blocks_ended_by(self, line: int) -> None:
        depth = self._depth(line)
        self._enclosing_anchors = {
            anchor: at for anchor, at in self._enclosing_anchors.items() if self._depth(at) < depth
        }

    def _depth(self, line: int) -> int:
        return len(indent_of(self._search.lines[line]))

    def _insertion_point(self, chunk: Chunk, anchor_line: int, first_free_line: int) -> int:
        """Where a chunk of only added lines goes: by its number, its anchor, or at the end."""
        total = len(self._search.lines)
        if chunk.at_end or (chunk.lines_before is None and not chunk.anchors):
            return total
        if chunk.lines_before is None or chunk.lines_before <= anchor_line:
            return max(anchor_line + 1, first_free_line)
        line = chunk.lines_before + self._drift
        if not self._cursor <= line <= total:
            raise ToolError(
                "patch_failed",
                f"it adds lines after line {chunk.lines_before}, which is out of order or past "
                "the end. Give it context lines.",
            )
        self._cursor = line
        return line

    def _find(self, chunk: Chunk, start: int) -> LineMatch | None:
        if chunk.at_end:
            return self._search.at_end(self._lines_to_find(chunk), start)
        near = None if chunk.lines_before is None else chunk.lines_before + self._drift
        return self._search.find(self._lines_to_find(chunk), start, near)

    def _lines_to_find(self, chunk: Chunk) -> list[str]:
        """The chunk's old lines as the view would have them, without `\\r` endings or a BOM."""
        lines = chunk.old_lines()
        if chunk.from_unified:
            lines = [line.removesuffix("\r") for line in lines]
        if lines and self._document.starts_with_bom:
            lines[0] = lines[0].removeprefix(BOM)
        return lines

    def _not_found(self, subject: str, lines: list[str], *, at_end: bool) -> ToolError:
        if at_end:
            where = " at the end of the file"
        else:
            where = f" after line {self._cursor}" if self._cursor else ""
        sentences = [f"{subject} not found{where}."]
        if elsewhere := self._search.find(lines, 0):
            sentences.append(f"Line {elsewhere.line + 1} matches.")
            if not at_end:
                sentences.append("Chunks and anchors must be in file order and must not overlap.")
        if passage := hints.closest_passage(NormalizedText(self._document), "\n".join(lines)):
            sentences.append(f"Closest:\n{passage}")
        else:
            sentences.append("Nothing is like it; read the file again.")
        return ToolError("patch_failed", " ".join(sentences))


def _variants(chunk: Chunk) -> Iterator[Chunk]:
    """The chunk as sent, then without empty last lines, which may be mere separators."""
    yield chunk
    if chunk.old_lines()[-1] != "":
        return
    lines = _drop_last_line(chunk.lines, side="-", other_side="+")
    if chunk.new_lines()[-1:] == [""]:
        lines = _drop_last_line(lines, side="+", other_side="-")
    yield replace(chunk, lines=lines)
    end = len(lines)
    while end and lines[end - 1] == (" ", ""):
        end -= 1
    if end < len(lines):
        yield replace(chunk, lines=lines[:end])


def _drop_last_line(lines: list[MarkedLine], *, side: str, other_side: str) -> list[MarkedLine]:
    """Takes the last line from the old or new side. If it is context, the other side keeps it."""
    last = max(index for index, (mark, _) in enumerate(lines) if mark != other_side)
    mark, text = lines[last]
    kept = [] if mark == side else [(other_side, text)]
    return [*lines[:last], *kept, *lines[last + 1 :]]


class _ChunkSplicer:
    """Makes the splices for located chunks. Context lines are never written.

    A unified diff's chunk that matches byte for byte is applied verbatim, with its own line
    endings. Any other takes the file's.
    """

    def __init__(self, document: Document, newline_was_added: bool) -> None:
        self._document = document
        self._newline_was_added = newline_was_added
        self._preserver = BytePreserver(document)
        self._raw_lines = document.text.split("\n")[:-1]
        self._starts = line_starts(self._raw_lines)

    def splices(self, line: int, chunk: Chunk) -> Iterator[Splice]:
        """A splice for each run of removed and added lines of `chunk`, which starts at `line`."""
        verbatim = chunk.from_unified and self._matches_bytes(line, chunk)
        # Only a verbatim chunk may move or remove the BOM.
        keeps_bom = self._document.starts_with_bom and not verbatim
        top = len(BOM) if keeps_bom else 0
        for is_context, group in groupby(chunk.lines, lambda marked: marked[0] == " "):
            run = list(group)
            added = [text for mark, text in run if mark == "+"]
            end_line = line + len(run) - len(added)
            if not is_context:
                start, end = max(self._starts[line], top), max(self._starts[end_line], top)
                if added and keeps_bom and start == top:
                    added[0] = added[0].removeprefix(BOM)
                if verbatim:
                    new = "".join(text + "\n" for text in added)
                else:
                    new = "".join(self._with_file_endings(added, line, end_line))
                old = self._document.text[start:end]
                yield Splice(start, end, self._preserver.restore_undecodable(new, old))
            line = end_line

    def _matches_bytes(self, line: int, chunk: Chunk) -> bool:
        old = chunk.old_lines()
        if not old:
            # With nothing to compare, only git is trusted to have the file's endings.
            return chunk.from_git or not self._document.text
        actual = self._raw_lines[line : line + len(old)]
        if self._newline_was_added and line + len(old) == len(self._raw_lines):
            same_last_line = old[-1].removesuffix("\r") == actual[-1].removesuffix("\r")
            return chunk.old_lacks_newline and old[:-1] == actual[:-1] and same_last_line
        return old == actual

    def _with_file_endings(self, added: list[str], line: int, end_line: int) -> Iterator[str]:
        """Ends each added line as the one that it replaces, or else as the one that it follows."""
        for number, text in enumerate(added, line):
            counterpart = max(min(number, end_line - 1), 0)
            yield text.removesuffix("\r") + self._preserver.ending_at(self._starts[counterpart])
