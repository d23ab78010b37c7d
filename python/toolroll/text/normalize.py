"""Finding tolerant matches: text that differs from a quote only in blanks and punctuation.

The file and the quote are both normalized, and then searched exactly.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from toolroll.text.document import Document

_UNICODE_SPACES = "\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2002, 0x200B)))
BLANKS = " \t" + _UNICODE_SPACES
_LOOK_ALIKES = {
    " ": _UNICODE_SPACES,
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "'": "\u2018\u2019\u201a\u201b",
    '"': "\u201c\u201d\u201e\u201f",
}
_NOT_SPACE = re.compile("[^ ]")
# A search looks at candidates of this total length at most. They may overlap, so each counts in
# full, and a short one as `_MIN_CANDIDATE_CHARS`.
_TOTAL_CANDIDATE_CHARS = 10_000_000
_MIN_CANDIDATE_CHARS = 200


def fold_look_alikes(text: str) -> str:
    """`text` with ASCII for smart quotes, dashes and Unicode spaces, one character for one."""
    if not text.isascii():
        for ascii_form, others in _LOOK_ALIKES.items():
            for other in others:
                text = text.replace(other, ascii_form)
    return text


def normalize(text: str) -> str:
    """`text` with look-alikes folded, one space for each run of blanks, none beside a newline."""
    return _collapse_spaces(_fold(text))


def occurrences(text: str, needle: str, start: int = 0) -> Iterator[int]:
    """Every offset of `needle`, overlapping ones too."""
    at = text.find(needle, start)
    while at >= 0:
        yield at
        at = text.find(needle, at + 1)


class TolerantMatch(NamedTuple):
    """The offsets in `NormalizedText.text` of a match's first and last character."""

    first: int
    last: int


class NormalizedText:
    """A document's view normalized, with the means to map offsets back to the view.

    `text` has a newline before its first line and after its last, so neither is a special case.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        view = document.view
        ending = "" if view.endswith("\n") else "\n"
        self._folded = f"\n{_fold(view[document.content_start :])}{ending}"
        self.text = _collapse_spaces(self._folded)

    def view_offset(self, offset: int) -> int:
        """The offset in the view of `text[offset]`, which must not be a space."""
        # Collapsing removes only spaces, so the nth other character is the same in both.
        remaining = offset + 1 - self.text.count(" ", 0, offset)
        end = 0
        while remaining and (not_space := _NOT_SPACE.search(self._folded, end)):
            end = not_space.start() + remaining
            remaining = self._folded.count(" ", not_space.start(), end)
        folded_offset = end - 1
        return folded_offset - len("\n") + self.document.content_start

    def find(self, quote: str, limit: int) -> list[TolerantMatch]:
        """The first `limit` tolerant matches of `quote`.

        No match starts or ends inside a word, and an indented quote starts where a line does. A
        single match is given only if all the text was searched, so it is known to be unique.
        """
        normalized = normalize(quote)
        needle = normalized.strip(" ")
        if not needle.strip():
            return []
        text = self.text
        indented = normalized[0] == " " and (quote[0] == "\t" or quote[1] in BLANKS)
        candidates: Iterator[int]
        if indented:
            candidates = (newline + 1 for newline in occurrences(text, "\n" + needle))
        else:
            candidates = occurrences(text, needle, 1)
        max_candidates = _TOTAL_CANDIDATE_CHARS // max(len(needle), _MIN_CANDIDATE_CHARS) + 2
        matches = []
        for start in islice(candidates, max_candidates):
            end = start + len(needle)
            before, after = text[start - 1], text[end : end + 1]
            if _is_boundary(before, normalized[0]) and _is_boundary(after, normalized[-1]):
                matches.append(TolerantMatch(start, end - 1))
                if len(matches) == limit:
                    break
        if len(matches) == 1 and next(candidates, None) is not None:
            return []
        return matches


def _is_boundary(outside: str, edge: str) -> bool:
    """Whether a match may stop between the quote's end character `edge` and the file's next one."""
    if edge == " ":
        return outside in " \n"
    return not re.fullmatch(r"\w\w", outside + edge)


def _fold(text: str) -> str:
    """The step of normalizing that keeps offsets: it folds look-alikes, and tabs to spaces."""
    return fold_look_alikes(text).replace("\t", " ")


def _collapse_spaces(text: str) -> str:
    # Several times as fast as one regular expression. Wide runs first, to save passes.
    for run in (" " * 32, "    ", "  "):
        while len(shorter := text.replace(run, " ")) < len(text):
            text = shorter
    return text.replace(" \n", "\n").replace("\n ", "\n")
