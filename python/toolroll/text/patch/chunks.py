"""Applying a patch's chunks to one document."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from toolroll.errors import ToolError
from toolroll.text import hints, work_limit
from toolroll.text.document import BOM, Document, Splice
from toolroll.text.indentation import indent_of
from toolroll.text.normalize import Loose
from toolroll.text.patch.line_search import Found, LineSearch, line_starts
from toolroll.text.patch.model import Chunk, quoted
from toolroll.text.preserve import Fitter


def apply_chunks(document: Document, chunks: Sequence[Chunk]) -> tuple[Document, bool]:
    """The patched document, and whether any chunk matched only loosely."""
    text = document.text
    only_bom = text == BOM and any(chunk.old_open for chunk in chunks)
    unended = only_bom or (len(text) > document.start and not text.endswith("\n"))
    if unended:
        # Every line gets an ending for now, so that the last is no special case.
        ending = "\r\n" if text.endswith("\r") else Fitter(document).ending_at(len(text))
        document = document.spliced([Splice(len(text), len(text), ending)])
    finder = _Finder(document)
    placed = []
    for number, chunk in enumerate(chunks, 1):
        work_limit.check()
        try:
            document.require_encodable("\n".join(chunk.side("+")).removeprefix(BOM))
            placed.append(finder.place(chunk))
        except ToolError as error:
            raise ToolError(error.code, f"chunk {number}: {error.message}", chunk=number) from None
    placed.sort(key=lambda place: place[0])
    splicer = _Splicer(document, unended)
    document = document.spliced(s for line, chunk in placed for s in splicer.splices(line, chunk))
    if any(c.new_open for c in chunks) or (unended and not any(c.old_open for c in chunks)):
        document = _without_last_ending(document)
    return document, finder.loose


def _without_last_ending(document: Document) -> Document:
    text = document.text
    end = len(text) - (2 if text.endswith("\r\n") else 1)
    # An empty last line is nothing but its ending, and would vanish with it.
    if end <= 0 or not text.endswith("\n") or text[end - 1] == "\n":
        return document
    return document.spliced([Splice(end, len(text), "")])


class _Finder:
    """Places chunks one after another: each is looked for after the one before."""

    def __init__(self, document: Document) -> None:
        self.loose = False
        self._document = document
        self._search = LineSearch(document)
        self._cursor = self._previous = 0
        self._drift = 0
        # Anchors that a chunk may repeat: no anchor indented as little has come after them.
        self._open: dict[str, int] = {}

    def place(self, chunk: Chunk) -> tuple[int, Chunk]:
        """The line where the chunk starts, and the chunk as it matched."""
        floor = self._cursor
        anchor = self._below_anchors(chunk)
        if not chunk.side("-"):
            return self._insertion_point(chunk, anchor, floor), chunk
        # The second start is for a chunk that repeats its anchor as its first line.
        for start in (self._cursor, anchor) if floor <= anchor else (self._cursor,):
            for reading in _readings(chunk):
                if found := self._find(reading, start):
                    self.loose |= not found.exact
                    self._previous = found.line
                    self._cursor = found.line + len(reading.side("-"))
                    self._drift = 0 if chunk.line is None else found.line - chunk.line
                    return found.line, reading
        raise self._missing("its lines were", self._wanted(chunk), chunk.at_end)

    def _below_anchors(self, chunk: Chunk) -> int:
        """Moves the cursor past the chunk's anchors. Returns the last one's line, or -1."""
        # git's heading, after its ranges, may well be a line that an earlier chunk has passed.
        repeats = chunk.line is not None
        stack: dict[str, int] = {}
        line = -1
        for text in chunk.anchors:
            work_limit.check()
            start = max(self._cursor if chunk.line is None else self._previous, line + 1)
            passed = self._open.get(text, -1)
            found = self._search.find([text.removeprefix(BOM)], start)
            repeats = passed > line and (repeats or found is None)
            line = passed if repeats else (found or self._line_starting(text, start)).line
            stack[text] = line
            if not repeats:
                depth = self._depth(line)
                self._open = {t: at for t, at in self._open.items() if self._depth(at) < depth}
                self._cursor = max(self._cursor, line + 1)
        self._open.update(stack)
        return line

    def _line_starting(self, anchor: str, start: int) -> Found:
        if found := self._search.only_line_starting(anchor.removesuffix(" @@"), start):
            return found
        raise self._missing(f"its anchor {quoted(anchor)} was", [anchor], False)

    def _depth(self, line: int) -> int:
        return len(indent_of(self._search.lines[line]))

    def _insertion_point(self, chunk: Chunk, anchor: int, floor: int) -> int:
        total = len(self._search.lines)
        if chunk.at_end or (chunk.line is None and not chunk.anchors):
            return total
        if chunk.line is None or chunk.line <= anchor:
            return max(anchor + 1, floor)
        line = chunk.line + self._drift
        if not self._cursor <= line <= total:
            raise ToolError(
                "patch_failed",
                f"it adds lines after line {chunk.line}, which is out of order or past the end. "
                "Give it context lines.",
            )
        self._cursor = line
        return line

    def _find(self, chunk: Chunk, start: int) -> Found | None:
        if chunk.at_end:
            return self._search.at_end(self._wanted(chunk), start)
        near = None if chunk.line is None else chunk.line + self._drift
        return self._search.find(self._wanted(chunk), start, near)

    def _wanted(self, chunk: Chunk) -> list[str]:
        lines = [line.removesuffix("\r") if chunk.verbatim else line for line in chunk.side("-")]
        if lines and self._document.start:
            lines[0] = lines[0].removeprefix(BOM)
        return lines

    def _missing(self, what: str, wanted: list[str], at_end: bool) -> ToolError:
        where = f" after line {self._cursor}" if self._cursor else ""
        message = f"{what} not found{' at the end of the file' if at_end else where}."
        if elsewhere := self._search.find(wanted, 0):
            order = "Chunks and anchors must be in file order and must not overlap."
            message += f" Line {elsewhere.line + 1} matches. {'' if at_end else order}"
        passage = hints.closest(Loose(self._document), "\n".join(wanted))
        advice = f"Closest:\n{passage}" if passage else "Nothing is like it; read the file again."
        return ToolError("patch_failed", f"{message.rstrip()} {advice}")


def _readings(chunk: Chunk) -> Iterator[Chunk]:
    """The chunk as sent, then without the empty lines that may only have set it off."""
    yield chunk
    if chunk.side("-")[-1]:
        return
    lines = _without_last(chunk.lines, "-", "+")
    if chunk.side("+")[-1:] == [""]:
        lines = _without_last(lines, "+", "-")
    yield replace(chunk, lines=lines)
    end = len(lines)
    while end and lines[end - 1] == (" ", ""):
        end -= 1
    if end < len(lines):
        yield replace(chunk, lines=lines[:end])


def _without_last(lines: list[tuple[str, str]], side: str, other: str) -> list[tuple[str, str]]:
    """Takes the last line from one side. If it is context, the other side keeps it."""
    at = max(n for n, (mark, _) in enumerate(lines) if mark != other)
    mark, text = lines[at]
    return [*lines[:at], *([] if mark == side else [(other, text)]), *lines[at + 1 :]]


class _Splicer:
    """Makes the splices for placed chunks. Context lines are never written."""

    def __init__(self, document: Document, unended: bool) -> None:
        self._document = document
        self._unended = unended
        self._fitter = Fitter(document)
        self._raw = document.text.split("\n")[:-1]
        self._starts = line_starts(self._raw)

    def splices(self, line: int, chunk: Chunk) -> Iterator[Splice]:
        verbatim = chunk.verbatim and self._same_bytes(line, chunk)
        # Only a chunk that matches byte for byte may move or remove the BOM.
        top = 0 if verbatim else self._document.start
        for is_context, group in groupby(chunk.lines, lambda marked: marked[0] == " "):
            marked = list(group)
            added = [text for mark, text in marked if mark == "+"]
            last = line + len(marked) - len(added)
            if not is_context:
                start, end = max(self._starts[line], top), max(self._starts[last], top)
                if added and start == top == 1:
                    added[0] = added[0].removeprefix(BOM)
                text = "".join(self._ended(added, line, last, verbatim))
                yield Splice(
                    start, end, self._fitter.restored(text, self._document.text[start:end])
                )
            line = last

    def _same_bytes(self, line: int, chunk: Chunk) -> bool:
        old = chunk.side("-")
        if not old:
            return chunk.from_git or not self._document.text
        real = self._raw[line : line + len(old)]
        if self._unended and line + len(old) == len(self._raw):
            last = [lines[-1].removesuffix("\r") for lines in (old, real)]
            return chunk.old_open and old[:-1] == real[:-1] and last[0] == last[1]
        return old == real

    def _ended(self, added: list[str], line: int, last: int, verbatim: bool) -> Iterator[str]:
        """Each line ends as the one that it replaces, or else as the one that it follows."""
        for number, text in enumerate(added, line):
            if verbatim:
                yield text + "\n"
            else:
                like = self._starts[max(min(number, last - 1), 0)]
                yield text.removesuffix("\r") + self._fitter.ending_at(like)
