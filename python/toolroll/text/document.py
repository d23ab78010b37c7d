"""A text file decoded without loss, and splices into it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from toolroll import _native
from toolroll.errors import ToolError

BOM = "\ufeff"
UNREADABLE = "\ufffd"

_STRAY = re.compile("([\ud800-\udfff])")
_STAND_INS = range(0xD800, 0xE000)


class Splice(NamedTuple):
    """`text` in place of `Document.text[start:end]`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True, slots=True)
class _Loaded:
    """A file as it was read. `bad_units` are the UTF-16/32 units that stand-ins stand for."""

    data: bytes
    text: str
    encoding: str = "utf-8"
    has_bom: bool = False
    damaged: bool = False
    bad_units: Mapping[str, bytes] = field(default_factory=dict)


class Document:
    """A loaded file with `splices` into its text. `text` encodes back to the very bytes.

    It holds the BOM (the content begins at `start`) and every `\\r`. In a `damaged` file, a lone
    surrogate stands in for each piece that does not decode.
    """

    def __init__(self, loaded: _Loaded, splices: Sequence[Splice] = ()) -> None:
        self._loaded = loaded
        self.splices = splices
        self.encoding = loaded.encoding
        self.damaged = loaded.damaged

    @cached_property
    def text(self) -> str:
        return with_splices(self._loaded.text, self.splices)

    @property
    def start(self) -> int:
        return int(self._loaded.has_bom and self.text.startswith(BOM))

    @cached_property
    def view(self) -> str:
        """`text` as read shows it, from `start` on."""
        return self.shown(unix(self.text))

    def shown(self, text: str) -> str:
        """A part of `text` with U+FFFD for what does not decode."""
        return _STRAY.sub(UNREADABLE, text) if self.damaged else text

    def text_offsets(self, view_offsets: Iterable[int]) -> Iterator[int]:
        """Where ascending offsets in `view` lie in `text`. None falls inside a `\\r\\n`."""
        text = self.text
        if len(text) == len(self.view):
            yield from view_offsets
            return
        reached = at = 0
        for offset in view_offsets:
            # Each round at least halves what is missing.
            while missing := offset - reached:
                end = at + missing
                end += text.startswith("\r\n", end - 1)
                reached += end - at - text.count("\r\n", at, end)
                at = end
            yield at

    def spliced(self, splices: Iterable[Splice]) -> "Document":
        """The document after `splices`, which ascend and do not overlap."""
        later = tuple(splices)
        return Document(self._loaded, tuple(self._composed(later)) if self.splices else later)

    def require_encodable(self, text: str) -> None:
        """Refuses new text that this file's encoding cannot hold."""
        require_unicode(text)
        if self.encoding == "windows-1252":
            _native.encode(text, self.encoding)

    def to_bytes(self) -> bytes:
        data = self._loaded.data
        if self.encoding in ("utf-8", "windows-1252") and len(data) == len(self._loaded.text):
            # Offsets in the text are offsets in the bytes, so the new text need never be built.
            pieces: list[bytes | memoryview] = []
            whole, at = memoryview(data), 0
            for start, end, text in self.splices:
                pieces += (whole[at:start], self._encoded(text))
                at = end
            return b"".join([*pieces, whole[at:]])
        # Without its BOM, UTF-16 or UTF-32 would no longer be text.
        lost_bom = self._loaded.has_bom and self.encoding != "utf-8" and not self.start
        return self._encoded(BOM + self.text if lost_bom else self.text)

    def _encoded(self, text: str) -> bytes:
        if self.encoding == "utf-8":
            return text.encode("utf-8", "surrogateescape")
        units = self._loaded.bad_units
        pieces = _STRAY.split(text) if units else [text]
        return b"".join(units.get(p) or _native.encode(p, self.encoding) for p in pieces)

    def _composed(self, later: Sequence[Splice]) -> Iterator[Splice]:
        """Both rounds as splices into the loaded text. Those that touch become one."""
        spans: list[tuple[int, int, int, Splice | None]] = [(*s[:2], 0, s) for s in later]
        shift = 0
        for start, end, text in self.splices:
            grown = len(text) - (end - start)
            spans.append((start + shift, start + shift + len(text), grown, None))
            shift += grown
        spans.sort(key=lambda span: span[0])
        shift = at = 0
        while at < len(spans):
            start = end = spans[at][0]
            first, inside = start - shift, []
            while at < len(spans) and spans[at][0] <= end:
                _, reach, grown, splice = spans[at]
                end, shift, at = max(end, reach), shift + grown, at + 1
                inside += [splice] if splice else []
            yield Splice(first, end - shift, with_splices(self.text, inside, start, end))


EMPTY = Document(_Loaded(b"", ""))


def with_splices(text: str, splices: Iterable[Splice], at: int = 0, stop: int | None = None) -> str:
    """`text[at:stop]` after `splices`, which lie within it."""
    pieces: list[str] = []
    for start, end, new in splices:
        pieces += (text[at:start], new)
        at = end
    return "".join([*pieces, text[at:stop]])


def load(data: bytes) -> Document | None:
    """The document in `data`, or None if it is binary."""
    detected = _native.detect(data)
    if detected is None:
        return None
    encoding, bom = detected
    units: dict[str, bytes] = {}
    if encoding == "utf-8":
        try:
            text, damaged = data.decode(), False
        except UnicodeDecodeError:
            text, damaged = data.decode("utf-8", "surrogateescape"), True
    else:
        text = (BOM if bom else "") + _native.decode(data[bom:], encoding)
        if UNREADABLE in text:
            if (marked := _with_stand_ins(data, text, encoding)) is None:
                return None
            text, units = marked
        damaged = bool(units)
    return Document(_Loaded(data, text, encoding, bom > 0, damaged, units))


def unix(text: str) -> str:
    """`text` with `\\n` for each `\\r\\n`."""
    return text.replace("\r\n", "\n") if "\r" in text else text


def require_unicode(text: str) -> None:
    if not text.isascii() and _STRAY.search(text):
        raise ToolError("invalid_input", "The text holds a lone surrogate. Send valid Unicode.")


def _with_stand_ins(data: bytes, text: str, encoding: str) -> tuple[str, dict[str, bytes]] | None:
    """Gives each kind of bad UTF-16/32 unit a surrogate. None if there are too many kinds."""
    genuine = _native.encode(UNREADABLE, encoding)
    stand_ins = {genuine: UNREADABLE}
    *pieces, last = text.split(UNREADABLE)
    marked = []
    at = 0
    for piece in pieces:
        at += len(_native.encode(piece, encoding)) + len(genuine)
        unit = data[at - len(genuine) : at]
        if unit not in stand_ins:
            if len(stand_ins) == len(_STAND_INS):
                return None
            stand_ins[unit] = chr(_STAND_INS[len(stand_ins)])
        marked += [piece, stand_ins[unit]]
    del stand_ins[genuine]
    return "".join([*marked, last]), {mark: unit for unit, mark in stand_ins.items()}
