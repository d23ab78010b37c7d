"""Finding a run of whole lines in a document: exactly, and then ever more tolerantly."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from toolroll.text.document import Document
from toolroll.text.normalize import fold_look_alikes

_Normalizer = Callable[[str], str]


def _strip_and_fold(line: str) -> str:
    return fold_look_alikes(line).strip()


_EXACT: _Normalizer = str
# Lines are compared after each of these in turn, from the strictest to the most tolerant.
_NORMALIZERS: tuple[_Normalizer, ...] = (_EXACT, str.rstrip, str.strip, _strip_and_fold)


class LineMatch(NamedTuple):
    """The line where a match starts, and whether it is exact rather than tolerant."""

    line: int
    exact: bool


class LineSearch:
    """Searches a document that is empty or ends in a newline. Lines count from 0."""

    def __init__(self, document: Document) -> None:
        self.lines = document.view[document.content_start :].split("\n")[:-1]
        self._normalized: dict[_Normalizer, _JoinedLines] = {}

    def find(self, wanted: Sequence[str], start: int, near: int | None = None) -> LineMatch | None:
        """The first match from `start` on, or the one nearest to `near`. A stricter match wins."""
        near = start if near is None else min(max(near, start), len(self.lines))
        if self.lines[near : near + len(wanted)] == wanted:
            return LineMatch(near, exact=True)
        for normalizer in _NORMALIZERS:
            line = self._joined(normalizer).nearest(list(map(normalizer, wanted)), start, near)
            if line is not None:
                return LineMatch(line, exact=normalizer is _EXACT)
        return None

    def at_end(self, wanted: Sequence[str], start: int) -> LineMatch | None:
        """The match that ends with the document, if it begins no earlier than `start`."""
        line = len(self.lines) - len(wanted)
        if line < start:
            return None
        for normalizer in _NORMALIZERS:
            if list(map(normalizer, self.lines[line:])) == list(map(normalizer, wanted)):
                return LineMatch(line, exact=normalizer is _EXACT)
        return None

    def only_line_starting(self, words: str, start: int) -> LineMatch | None:
        """The line from `start` on that begins with these whole words, if just one does."""
        joined = self._joined(_strip_and_fold)
        pattern = re.compile(f"\n{re.escape(_strip_and_fold(words))}" + r"(?:(?<!\w)|(?!\w))")
        hits = list(islice(pattern.finditer(joined.text, joined.starts[start]), 2))
        if len(hits) != 1:
            return None
        return LineMatch(joined.line_at(hits[0].start()), exact=False)

    def _joined(self, normalizer: _Normalizer) -> "_JoinedLines":
        if normalizer not in self._normalized:
            self._normalized[normalizer] = _JoinedLines(list(map(normalizer, self.lines)))
        return self._normalized[normalizer]


class _JoinedLines:
    """Lines as one string, so that a search for a run of them takes linear time.

    `starts` has the offset in `text` of the newline before each line.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self.text = _between_newlines(lines)
        self.starts = line_starts(lines)
        self._lines = lines
        self._has_missed = False
        self._distinct: frozenset[str] | None = None

    def nearest(self, wanted: Sequence[str], start: int, near: int) -> int | None:
        """The line from `start` on, nearest to `near`, where `wanted` starts. Ties go below."""
        if self._has_missed and not self._has_each(wanted):
            # Where one chunk missed, the rest are likely to. This spares each a scan of the file.
            return None
        needle = _between_newlines(wanted)
        line = self._first_from(needle, near)
        # A match above `near` counts only if it is nearer than the one below.
        low = start if line is None else max(start, near - (line - near) + 1)
        if low < near and (above := self._last_between(needle, low, near)) is not None:
            line = above
        if line is None:
            self._has_missed = True
        return line

    def line_at(self, newline_offset: int) -> int:
        return bisect_left(self.starts, newline_offset)

    def _has_each(self, lines: Sequence[str]) -> bool:
        if self._distinct is None:
            self._distinct = frozenset(self._lines)
        return self._distinct.issuperset(lines)

    def _first_from(self, needle: str, line: int) -> int | None:
        at = self.text.find(needle, self.starts[line])
        return None if at < 0 else self.line_at(at)

    def _last_between(self, needle: str, low: int, high: int) -> int | None:
        """The last match that starts in `range(low, high)`."""
        end = min(self.starts[high] - 1 + len(needle), len(self.text))
        # Both are reversed because `rfind`, unlike `find`, can take quadratic time.
        at = self.text[self.starts[low] : end][::-1].find(needle[::-1])
        return None if at < 0 else self.line_at(end - at - len(needle))


def line_starts(lines: Sequence[str]) -> list[int]:
    """The offset of each line and of the end, if each line is followed by one character."""
    return list(accumulate((len(line) + 1 for line in lines), initial=0))


def _between_newlines(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
