"""Applying a patch's chunks to one document: first each is located, then all are spliced in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.added_lines import adapt_added_lines
from toolroll.text.document import BOM, Document, Splice
from toolroll.text.patch.line_search import line_starts
from toolroll.text.patch.locating import ChunkLocator, LocatedChunk
from toolroll.text.patch.model import Chunk
from toolroll.text.preserve import BytePreserver

# How much of the file on each side of a match is looked at for its style of indentation.
_NEARBY_LINES = 50
_MAX_NOTICES = 5


class PatchedDocument(NamedTuple):
    """A document after a patch's chunks, whether any match was tolerant, and their notices."""

    document: Document
    tolerant: bool
    notices: Sequence[str]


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

    locator = ChunkLocator(document, chunks)
    located = []
    for number, chunk in enumerate(chunks, 1):
        work_limit.check()
        try:
            document.require_encodable("\n".join(chunk.new_lines()).removeprefix(BOM))
            found = locator.locate(number - 1)
            located.append(found if found.exact else _fitted(found, locator.lines))
        except ToolError as error:
            code = "patch_failed" if error.code == "no_match" else error.code
            message = f"chunk {number}: {error.message}"
            raise ToolError(code, message, chunk=number, **error.details) from None
    notices = [f"chunk {n} {each.notice}" for n, each in enumerate(located, 1) if each.notice]
    if (more := len(notices) - _MAX_NOTICES) > 0:
        notices[_MAX_NOTICES:] = [f"likewise {more} more of its chunks"]
    located.sort(key=lambda each: each.line)

    splicer = _ChunkSplicer(document, lacks_newline)
    document = document.spliced(
        splice for each in located for splice in splicer.splices(each.line, each.chunk)
    )
    stays_without_newline = lacks_newline and not quotes_missing_newline
    if stays_without_newline or any(chunk.new_lacks_newline for chunk in chunks):
        document = _without_last_ending(document)
    return PatchedDocument(document, not all(each.exact for each in located), notices)


def _without_last_ending(document: Document) -> Document:
    text = document.text
    end = len(text) - (2 if text.endswith("\r\n") else 1)
    # An empty last line is nothing but its ending, and would vanish with it.
    if end <= 0 or not text.endswith("\n") or text[end - 1] == "\n":
        return document
    return document.spliced([Splice(end, len(text), "")])


def _fitted(located: LocatedChunk, lines: Sequence[str]) -> LocatedChunk:
    """A chunk that matched tolerantly, with its added lines fitted to the file's `lines`."""
    line, chunk = located.line, located.chunk
    end = line + len(chunk.old_lines())
    change = [(mark, text.removesuffix("\r")) for mark, text in chunk.lines]
    nearby = lines[max(line - _NEARBY_LINES, 0) : end + _NEARBY_LINES]
    added = iter(adapt_added_lines(change, lines[line:end], nearby))
    # The splicer takes one `\r` off each added line, as part of its ending.
    fitted = [(mark, next(added) + "\r" if mark == "+" else text) for mark, text in chunk.lines]
    return located._replace(chunk=replace(chunk, lines=fitted))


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
