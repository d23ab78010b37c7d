"""A text file decoded without loss, and the splices that change it.

An edit must leave every other byte as it was. So a document has two forms: `text` keeps the BOM,
the line endings and the bytes that do not decode, while `view` is what a model saw when it read the
file. Quoted text is matched in the view, and the change is made as a splice into the text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from toolroll import _native
from toolroll.errors import ToolError
from toolroll.text.alignment import differences
from toolroll.text.decoded import BOM as BOM
from toolroll.text.decoded import REPLACEMENT_CHAR as REPLACEMENT_CHAR
from toolroll.text.decoded import SURROGATE, DecodedFile, decode

_LONE_CR = re.compile("\r(?!\n)")


class Splice(NamedTuple):
    """`text` in place of `Document.text[start:end]`."""

    start: int
    end: int
    text: str


class _SplicedSpan(NamedTuple):
    """A range of the current text that an earlier splice wrote, or that a later one replaces.

    An earlier splice made the text longer by `growth`. `later` is the splice if it is a later one.
    """

    start: int
    end: int
    growth: int
    later: Splice | None


class Document:
    """A decoded file, and the `splices` made into it so far. It is immutable.

    `with_crs` is the file as it really is, if `for_quote` has given `decoded` other line endings.
    """

    def __init__(
        self,
        decoded: DecodedFile,
        splices: Sequence[Splice] = (),
        *,
        with_crs: DecodedFile | None = None,
    ) -> None:
        self._decoded = decoded
        self._with_crs = with_crs
        self.splices = splices
        self.encoding = decoded.encoding
        self.guessed = decoded.guessed
        self.cr_endings = decoded.cr_endings
        self.has_undecodable = decoded.has_undecodable
        self._text: str | None = None
        self._view: str | None = None

    @property
    def text(self) -> str:
        """The text after the splices, in a form that encodes back to the exact bytes.

        It holds the BOM and every `\\r`, and a lone surrogate for each piece that does not decode.
        """
        if self._text is None:
            self._text = with_splices(self._decoded.text, self.splices)
        return self._text

    @property
    def view(self) -> str:
        """`text` with `\\n` endings and U+FFFD. From `content_start` on, it is what read shows."""
        if self._view is None:
            self._view = self.readable(to_lf(self.text))
        return self._view

    @property
    def starts_with_bom(self) -> bool:
        return self._decoded.has_bom and self.text.startswith(BOM)

    @property
    def content_start(self) -> int:
        """The offset after the BOM, in `text` and in `view`."""
        return len(BOM) if self.starts_with_bom else 0

    def readable(self, text: str) -> str:
        """A part of `text` with U+FFFD for what does not decode."""
        return SURROGATE.sub(REPLACEMENT_CHAR, text) if self.has_undecodable else text

    def text_offsets(self, view_offsets: Iterable[int]) -> Iterator[int]:
        """Converts ascending offsets in `view` to offsets in `text`, never inside a `\\r\\n`."""
        text = self.text
        if len(text) == len(self.view):
            yield from view_offsets
            return
        view_at = text_at = 0
        for offset in view_offsets:
            # Step as if there were no `\r\n`, then make up for those that were passed. Each round
            # at least halves what is missing.
            while missing := offset - view_at:
                end = text_at + missing
                if text.startswith("\r\n", end - 1):
                    end += 1
                view_at += end - text_at - text.count("\r\n", text_at, end)
                text_at = end
            yield text_at

    def spliced(self, splices: Iterable[Splice]) -> "Document":
        """The document after `splices`, which ascend and do not overlap."""
        later = tuple(splices)
        merged = tuple(self._merged(later)) if self.splices else later
        return Document(self._decoded, merged, with_crs=self._with_crs)

    def for_quote(self, quote: str = "") -> "Document":
        """The document in which to look for `quote`, and to splice in its replacement.

        Read shows a file with CR endings as lines, so for such a file this has `\\n` for each CR,
        unless the quote has CRs itself. `with_own_endings` turns them back.
        """
        if not self.cr_endings or "\n" in self.text or _LONE_CR.search(quote):
            return self
        lines = replace(self._decoded, text=self._decoded.text.replace("\r", "\n"))
        return Document(lines, _translated(self.splices, "\r", "\n"), with_crs=self._decoded)

    def with_own_endings(self) -> "Document":
        """The inverse of `for_quote`, after any further splices."""
        if self._with_crs is None:
            return self
        splices = _translated(_translated(self.splices, "\r\n", "\n"), "\n", "\r")
        return Document(self._with_crs, splices)

    def require_encodable(self, text: str) -> None:
        """Refuses new text that this file's encoding cannot hold."""
        require_unicode(text)
        if not self.encoding.startswith("utf-"):
            # U+FFFD is turned back into the bytes that it stands for, or is refused then.
            self._decoded.encode(
                text.replace(REPLACEMENT_CHAR, "") if self.has_undecodable else text
            )

    def to_bytes(self) -> bytes:
        """The file's content after the splices."""
        decoded = self._decoded
        pieces: list[bytes | memoryview] = []
        at = 0
        if decoded.odd_spellings:
            for start, end, text in _narrowed(decoded.text, self.splices):
                pieces += (decoded.original_bytes(at, start), decoded.encode(text))
                at = end
            return b"".join([*pieces, decoded.original_bytes(at, len(decoded.text))])
        if len(decoded.data) == len(decoded.text) and not decoded.is_wide:
            # Offsets in the text are offsets in the bytes, so the new text need never be built.
            whole = memoryview(decoded.data)
            for start, end, text in self.splices:
                pieces += (whole[at:start], decoded.encode(text))
                at = end
            return b"".join([*pieces, whole[at:]])
        # Without its BOM, UTF-16 or UTF-32 would no longer be recognised as text.
        lost_bom = decoded.has_bom and decoded.is_wide and not self.starts_with_bom
        return decoded.encode(BOM + self.text if lost_bom else self.text)

    def _merged(self, later: Sequence[Splice]) -> Iterator[Splice]:
        """This document's splices and `later` ones, as one series into the text as it was read.

        Splices that touch or overlap become one.
        """
        spans = [_SplicedSpan(splice.start, splice.end, 0, splice) for splice in later]
        shift = 0
        for start, end, text in self.splices:
            growth = len(text) - (end - start)
            spans.append(_SplicedSpan(start + shift, start + shift + len(text), growth, None))
            shift += growth
        spans.sort(key=lambda span: span.start)

        # An offset in the current text, less `shift`, is an offset in the text as it was read.
        shift = index = 0
        while index < len(spans):
            start = end = spans[index].start
            original_start = start - shift
            inside = []
            while index < len(spans) and spans[index].start <= end:
                span = spans[index]
                end = max(end, span.end)
                shift += span.growth
                if span.later:
                    inside.append(span.later)
                index += 1
            yield Splice(original_start, end - shift, with_splices(self.text, inside, start, end))


EMPTY = Document(DecodedFile(b"", ""))


def load(data: bytes, stated: _native.StatedEncoding | None = None) -> Document | None:
    """Decodes `data`, in the `stated` encoding or else the one detected. None if it is binary.

    Raises a `ToolError` for text whose bytes could not be written back as they are.
    """
    form = _native.text_form(data, stated)
    return Document(decode(data, form)) if form else None


def with_splices(text: str, splices: Iterable[Splice], at: int = 0, stop: int | None = None) -> str:
    """`text[at:stop]` after `splices`, which lie within it."""
    pieces: list[str] = []
    for start, end, new in splices:
        pieces += (text[at:start], new)
        at = end
    return "".join([*pieces, text[at:stop]])


def to_lf(text: str) -> str:
    """`text` with `\\n` for each `\\r\\n`."""
    return text.replace("\r\n", "\n") if "\r" in text else text


def count_lines(text: str) -> int:
    """The number of lines in `text`, counting a last one that has no newline."""
    newlines = text.count("\n")
    return newlines + 1 if text and not text.endswith("\n") else newlines


def require_unicode(text: str) -> None:
    """Refuses a caller's text with a lone surrogate, which would pass for an undecodable byte."""
    if not text.isascii() and SURROGATE.search(text):
        raise ToolError("invalid_input", "The text holds a lone surrogate. Send valid Unicode.")


def _translated(splices: Iterable[Splice], old: str, new: str) -> list[Splice]:
    return [Splice(start, end, text.replace(old, new)) for start, end, text in splices]


def _narrowed(text: str, splices: Iterable[Splice]) -> Iterator[Splice]:
    """`splices` into `text`, less the lines and the ends of lines that they leave as they were."""
    for splice in splices:
        old_lines = text[splice.start : splice.end].splitlines(keepends=True)
        new_lines = splice.text.splitlines(keepends=True)
        offsets = [*accumulate(map(len, old_lines), initial=splice.start)]
        for changed in differences(old_lines, new_lines):
            start, end = offsets[changed.old_start], offsets[changed.old_end]
            new = "".join(new_lines[changed.new_start : changed.new_end])
            head = _common_length(text[start:end], new)
            tail = _common_length(text[start + head : end][::-1], new[head:][::-1])
            yield Splice(start + head, end - tail, new[head : len(new) - tail])


def _common_length(first: str, second: str) -> int:
    """How many characters the two have in common at their start."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
