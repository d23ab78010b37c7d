"""A file's bytes decoded without loss, and the way back from its text to bytes.

Decoding loses two things. Bytes that do not decode are all shown as U+FFFD, so here each becomes a
lone surrogate. And a legacy encoding may spell one character in two ways, or have characters that
can be read but not written, so the places of those are recorded.
"""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toolroll import _native
from toolroll.errors import ToolError

BOM = "\ufeff"
REPLACEMENT_CHAR = "\ufffd"
SURROGATE = re.compile("([\ud800-\udfff])")

_SURROGATES = range(0xD800, 0xE000)


class _OddSpelling(NamedTuple):
    """`text[start:end]` is `data` in the file, which is not how the encoder would write it."""

    start: int
    end: int
    data: bytes


@dataclass(frozen=True, slots=True)
class DecodedFile:
    """A file's bytes as they were read, and their text.

    `spellings` maps each surrogate in the text, and each oddly spelled character, to its bytes.
    UTF-8 needs none, since its surrogates are those of `surrogateescape`.
    """

    data: bytes
    text: str
    encoding: str = "utf-8"
    has_bom: bool = False
    guessed: bool = False
    cr_endings: bool = False
    has_undecodable: bool = False
    spellings: Mapping[str, bytes] = field(default_factory=dict)
    odd_spellings: Sequence[_OddSpelling] = ()

    @property
    def is_wide(self) -> bool:
        """Whether the encoding is UTF-16 or UTF-32."""
        return self.encoding.startswith(("utf-16", "utf-32"))

    def encode(self, text: str) -> bytes:
        """The bytes for new text, in which the file's odd characters are spelled as it has them."""
        if self.encoding == "utf-8":
            return text.encode("utf-8", "surrogateescape")
        if not self.odd_spellings:
            return self._encode_by(SURROGATE, text)
        odd = [re.escape(piece) for piece in self.spellings if not SURROGATE.match(piece)]
        return self._encode_by(re.compile(f"([\ud800-\udfff]|{'|'.join(odd)})"), text)

    def original_bytes(self, start: int, end: int) -> bytes:
        """The bytes that `text[start:end]` was decoded from."""
        pieces: list[bytes] = []
        first = bisect_left(self.odd_spellings, start, key=lambda odd: odd.start)
        last = bisect_left(self.odd_spellings, end + 1, key=lambda odd: odd.end)
        for odd in self.odd_spellings[first:last]:
            pieces += (self._encode_by(SURROGATE, self.text[start : odd.start]), odd.data)
            start = odd.end
        return b"".join([*pieces, self._encode_by(SURROGATE, self.text[start:end])])

    def _encode_by(self, spelled: re.Pattern[str], text: str) -> bytes:
        """Encodes `text`, taking what `spelled` matches from `spellings`."""
        pieces = spelled.split(text) if self.spellings else [text]
        return b"".join(self.spellings.get(p) or _native.encode(p, self.encoding) for p in pieces)


def decode(data: bytes, form: _native.TextForm) -> DecodedFile:
    """Decodes a file. Raises a `ToolError` if its bytes could not be written back as they are."""
    encoding = form.encoding
    spellings: dict[str, bytes] = {}
    odd_spellings: list[_OddSpelling] = []
    if encoding == "utf-8":
        try:
            text, has_undecodable = data.decode(), False
        except UnicodeDecodeError:
            text, has_undecodable = data.decode("utf-8", "surrogateescape"), True
    else:
        text = (BOM if form.bom else "") + _native.decode(data[form.bom :], encoding)
        if not encoding.startswith("utf-"):
            text, spellings, odd_spellings = _escape_irregulars(data, text, encoding)
        elif REPLACEMENT_CHAR in text:
            text, spellings = _escape_bad_units(data, text, encoding)
        has_undecodable = any(map(SURROGATE.match, spellings))
    return DecodedFile(
        data,
        text,
        encoding,
        has_bom=form.bom > 0,
        guessed=form.guessed,
        cr_endings=form.cr_endings,
        has_undecodable=has_undecodable,
        spellings=spellings,
        odd_spellings=odd_spellings,
    )


def _escape_irregulars(
    data: bytes, text: str, encoding: str
) -> tuple[str, dict[str, bytes], list[_OddSpelling]]:
    """For a legacy encoding: `text` with a surrogate for each bad byte, and its spellings."""
    spellings: dict[str, bytes] = {}
    odd_spellings = []
    pieces: list[str] = []
    at = 0
    for offset, characters, raw in _native.irregulars(data, encoding):
        if characters is None:
            characters = chr(0xDC00 + raw[0])
            pieces += (text[at:offset], characters)
            at = offset + 1
        else:
            odd_spellings.append(_OddSpelling(offset, offset + len(characters), raw))
        spellings.setdefault(characters, raw)
    return "".join([*pieces, text[at:]]), spellings, odd_spellings


def _escape_bad_units(data: bytes, text: str, encoding: str) -> tuple[str, dict[str, bytes]]:
    """Does for UTF-16/32 what `surrogateescape` does for UTF-8.

    `text` has U+FFFD for each invalid unit of `data`. Each distinct unit gets a surrogate of its
    own. Returns the text with those, and the unit of each.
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
                message = f"Too much of the file is not {encoding}. Only text can be edited."
                raise ToolError("is_binary", message)
            char_of_unit[unit] = chr(_SURROGATES[len(char_of_unit)])
        escaped += [piece, char_of_unit[unit]]
    del char_of_unit[genuine]
    return "".join([*escaped, last]), {char: unit for unit, char in char_of_unit.items()}
