"""A text file decoded without loss, and the splices that change it.

An edit must leave every other byte as it was. So a document has two forms: `text` keeps the BOM,
the line endings and the bytes that do not decode, while `view` is what a model saw when it read the
file. Quoted text is matched in the view, and the change is made as a splice into the text.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toolroll import _native
from toolroll.errors import ToolError

BOM = "\ufeff"
REPLACEMENT_CHAR = "\ufffd"

_SURROGATE = re.compile("([\ud800-\udfff])")
_SURROGATES = range(0xD800, 0xE000)


class Splice(NamedTuple):
    """`text` in place of `Document.text[start:end]`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True, slots=True)
class _DecodedFile:
    """A file's bytes as they were read, and their text.

    `bad_units` maps each surrogate in the text to the invalid UTF-16/32 unit that it represents.
    """

    data: bytes
    text: str
    encoding: str = "utf-8"
    has_bom: bool = False
    has_undecodable: bool = False
    bad_units: Mapping[str, bytes] = field(default_factory=dict)


class _SplicedSpan(NamedTuple):
    """A range of the current text that an earlier splice wrote, or that a later one replaces.

    An earlier splice made the text longer by `growth`. `later` is the splice if it is a later one.
    """

    start: int
    end: int
    growth: int
    later: Splice | None


class Document:
    """A decoded file, and the `splices` made into it so far. It is immutable."""

    def __init__(self, decoded: _DecodedFile, splices: Sequence[Splice] = ()) -> None:
        self._decoded = decoded
        self.splices = splices
        self.encoding = decoded.encoding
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
        return _SURROGATE.sub(REPLACEMENT_CHAR, text) if self.has_undecodable else text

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
        return Document(self._decoded, tuple(self._merged(later)) if self.splices else later)

    def require_encodable(self, text: str) -> None:
        """Refuses new text that this file's encoding cannot hold."""
        require_unicode(text)
        if self.encoding == "windows-1252":
            _native.encode(text, self.encoding)

    def to_bytes(self) -> bytes:
        """The file's content after the splices."""
        data = self._decoded.data
        if self.encoding in ("utf-8", "windows-1252") and len(data) == len(self._decoded.text):
            # Offsets in the text are offsets in the bytes, so the new text need never be built.
            pieces: list[bytes | memoryview] = []
            whole, at = memoryview(data), 0
            for start, end, text in self.splices:
                pieces += (whole[at:start], self._encode(text))
                at = end
            return b"".join([*pieces, whole[at:]])
        # Without its BOM, UTF-16 or UTF-32 would no longer be recognised as text.
        lost_bom = self._decoded.has_bom and self.encoding != "utf-8" and not self.starts_with_bom
        return self._encode(BOM + self.text if lost_bom else self.text)

    def _encode(self, text: str) -> bytes:
        if self.encoding == "utf-8":
            return text.encode("utf-8", "surrogateescape")
        units = self._decoded.bad_units
        pieces = _SURROGATE.split(text) if units else [text]
        return b"".join(units.get(p) or _native.encode(p, self.encoding) for p in pieces)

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


EMPTY = Document(_DecodedFile(b"", ""))


def load(data: bytes) -> Document | None:
    """Detects the encoding of `data` and decodes it. None if it is binary."""
    detected = _native.detect(data)
    if detected is None:
        return None
    encoding, bom_bytes = detected
    bad_units: dict[str, bytes] = {}
    if encoding == "utf-8":
        try:
            text, has_undecodable = data.decode(), False
        except UnicodeDecodeError:
            text, has_undecodable = data.decode("utf-8", "surrogateescape"), True
    else:
        text = (BOM if bom_bytes else "") + _native.decode(data[bom_bytes:], encoding)
        if REPLACEMENT_CHAR in text:
            if (escaped := _escape_bad_units(data, text, encoding)) is None:
                return None
            text, bad_units = escaped
        has_undecodable = bool(bad_units)
    return Document(_DecodedFile(data, text, encoding, bom_bytes > 0, has_undecodable, bad_units))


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
    if not text.isascii() and _SURROGATE.search(text):
        raise ToolError("invalid_input", "The text holds a lone surrogate. Send valid Unicode.")


def _escape_bad_units(data: bytes, text: str, encoding: str) -> tuple[str, dict[str, bytes]] | None:
    """Does for UTF-16/32 what `surrogateescape` does for UTF-8.

    `text` has U+FFFD for each invalid unit of `data`. Each distinct unit gets a surrogate of its
    own. Returns the text with those and the unit of each, or None if there are too few surrogates.
    """
    genuine = _native.encode(REPLACEMENT_CHAR, encoding)
    char_of_unit = {genuine: REPLACEMENT_CHAR}
    *pieces, last = text.split(REPLACEMENT_CHAR)
    escaped = []
    at = 0
    for piece in pieces:
        at += len(_native.encode(piece, encoding)) + len(genuine)
        unit = data[at - len(genuine) : at]
        if unit not in char_of_unit:
            if len(char_of_unit) == len(_SURROGATES):
                return None
            char_of_unit[unit] = chr(_SURROGATES[len(char_of_unit)])
        escaped += [piece, char_of_unit[unit]]
    del char_of_unit[genuine]
    return "".join([*escaped, last]), {char: unit for unit, char in char_of_unit.items()}
