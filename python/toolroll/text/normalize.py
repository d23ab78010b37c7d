"""Text with its blanks and look-alike punctuation evened out, and searching in it."""

import re
from collections.abc import Iterator
from itertools import islice

from toolroll.text.document import Document

_ODD_SPACES = "\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2002, 0x200B)))
BLANKS = " \t" + _ODD_SPACES
_LOOK_ALIKES = {
    " ": _ODD_SPACES,
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "'": "\u2018\u2019\u201a\u201b",
    '"': "\u201c\u201d\u201e\u201f",
}
_FILLED = re.compile("[^ ]")
# Candidates may overlap, so each costs its whole length, and a short one this much at least.
_MIN_CHARS = 200
_CANDIDATE_CHARS = 10_000_000


def plain(text: str) -> str:
    """ASCII for smart quotes, dashes and odd spaces, one character for one."""
    if not text.isascii():
        for ascii_form, others in _LOOK_ALIKES.items():
            for other in others:
                text = text.replace(other, ascii_form)
    return text


def evened(text: str) -> str:
    """`plain`, with one space for each run of blanks and none beside a newline."""
    return _squeezed(_spaced(text))


def occurrences(text: str, needle: str, start: int = 0) -> Iterator[int]:
    """Every offset of `needle`, overlapping ones too."""
    at = text.find(needle, start)
    while at >= 0:
        yield at
        at = text.find(needle, at + 1)


class Loose:
    """A document's view `evened`, with a newline before its first line and after its last."""

    def __init__(self, document: Document) -> None:
        self.document = document
        view = document.view
        ending = "" if view.endswith("\n") else "\n"
        self._spaced = f"\n{_spaced(view[document.start :])}{ending}"
        self.text = _squeezed(self._spaced)

    def origin(self, offset: int) -> int:
        """The offset in the view of `text[offset]`, which is not a space."""
        missing = offset + 1 - self.text.count(" ", 0, offset)
        at = 0
        while missing and (filled := _FILLED.search(self._spaced, at)):
            at = filled.start() + missing
            missing = self._spaced.count(" ", filled.start(), at)
        return at - 2 + self.document.start

    def matches(self, quoted: str, most: int) -> list[tuple[int, int]]:
        """The offsets in `text` of the first and last character of the first `most` matches.

        No match starts or ends inside a word, and indented text starts where a line does. A
        single match is given only if all the text was searched, so it is known to be unique.
        """
        whole = evened(quoted)
        needle = whole.strip(" ")
        if not needle.strip():
            return []
        text = self.text
        indented = whole[0] == " " and (quoted[0] == "\t" or quoted[1] in BLANKS)
        lead = "\n" if indented else ""
        candidates = occurrences(text, lead + needle, 1 - len(lead))
        found = []
        for at in islice(candidates, _CANDIDATE_CHARS // max(len(needle), _MIN_CHARS) + 2):
            start = at + len(lead)
            end = start + len(needle)
            if _parts(text[start - 1], whole[0]) and _parts(text[end : end + 1], whole[-1]):
                found.append((start, end - 1))
                if len(found) == most:
                    break
        return found if len(found) > 1 or next(candidates, None) is None else []


def _parts(outside: str, edge: str) -> bool:
    """Whether a match whose quoted text has `edge` at one end may border on `outside`."""
    if edge == " ":
        return outside in " \n"
    return not re.fullmatch(r"\w\w", outside + edge)


def _spaced(text: str) -> str:
    return plain(text).replace("\t", " ")


def _squeezed(text: str) -> str:
    # Several times as fast as one regular expression. Wide runs first, to save passes.
    for run in (" " * 32, "    ", "  "):
        while len(shorter := text.replace(run, " ")) < len(text):
            text = shorter
    return text.replace(" \n", "\n").replace("\n ", "\n")
