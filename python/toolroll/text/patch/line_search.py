"""Finding a run of whole lines in a document, exactly or as `normalize` has them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

from toolroll.text.document import Document
from toolroll.text.normalize import normalize


class LineSearch:
    """Searches a document that is empty or ends in a newline. Lines count from 0.

    A tolerant search finds the exact matches too.
    """

    def __init__(self, document: Document) -> None:
        self.lines = document.view[document.content_start :].split("\n")[:-1]
        self._joined: dict[bool, _JoinedLines] = {}

    def fits(self, wanted: Sequence[str], line: int, *, exact: bool) -> bool:
        """Whether `wanted` starts at `line`."""
        found = self.lines[line : line + len(wanted)] if line >= 0 else []
        return found == wanted or (not exact and _normalized(found) == _normalized(wanted))

    def below(self, wanted: Sequence[str], start: int, stop: int, *, exact: bool) -> Iterator[int]:
        """The lines in `range(start, stop)` where `wanted` starts, from the first down."""
        return self._lines(exact).matches(wanted if exact else _normalized(wanted), start, stop)

    def above(self, wanted: Sequence[str], start: int, stop: int, *, exact: bool) -> Iterator[int]:
        """The same lines as `below`, from the last up."""
        lines = wanted if exact else _normalized(wanted)
        return self._lines(exact).matches(lines, start, stop, upwards=True)

    def only_line_starting(self, words: str, start: int) -> int | None:
        """The line from `start` on that begins with these whole words, if just one does."""
        joined = self._lines(exact=False)
        pattern = re.compile(f"\n{re.escape(normalize(words).strip())}" + r"(?:(?<!\w)|(?!\w))")
        hits = list(islice(pattern.finditer(joined.text, joined.starts[start]), 2))
        return bisect_left(joined.starts, hits[0].start()) if len(hits) == 1 else None

    def _lines(self, exact: bool) -> "_JoinedLines":
        if exact not in self._joined:
            self._joined[exact] = _JoinedLines(self.lines if exact else _normalized(self.lines))
        return self._joined[exact]


class _JoinedLines:
    """Lines as one string, so that a search for a run of them takes linear time.

    `starts` has the offset in `text` of the newline before each line.
    """

    # After this many searches, the lines are indexed, which spares most later ones a scan.
    _SEARCHES_BEFORE_INDEX = 16

    def __init__(self, lines: Sequence[str]) -> None:
        self.text = _between_newlines(lines)
        self.starts = line_starts(lines)
        self._lines = lines
        self._searches = 0
        self._reversed: str | None = None
        # The first and the last line that has each text.
        self._first: dict[str, int] = {}
        self._last: dict[str, int] = {}

    def matches(
        self, wanted: Sequence[str], start: int, stop: int, *, upwards: bool = False
    ) -> Iterator[int]:
        start, stop = self._narrowed(wanted, max(start, 0), min(stop, len(self._lines)))
        if start >= stop:
            return
        text, needle = self.text, _between_newlines(wanted)
        low, high = self.starts[start], min(self.starts[stop - 1] + len(needle), len(text))
        if upwards:
            # Both are reversed because `rfind`, unlike `find`, can take quadratic time.
            text = self._reversed = self._reversed or text[::-1]
            needle, low, high = needle[::-1], len(text) - high, len(text) - low
        while (at := text.find(needle, low, high)) >= 0:
            yield bisect_left(self.starts, len(text) - at - len(needle) if upwards else at)
            low = at + 1

    def _narrowed(self, wanted: Sequence[str], start: int, stop: int) -> tuple[int, int]:
        """The part of `range(start, stop)` where each of the lines could be in its place."""
        self._searches += 1
        if self._searches < self._SEARCHES_BEFORE_INDEX:
            return start, stop
        if not self._last:
            count = len(self._lines)
            self._last = dict(zip(self._lines, range(count), strict=True))
            self._first = dict(zip(reversed(self._lines), reversed(range(count)), strict=True))
        for index, line in enumerate(wanted):
            if line not in self._first:
                return 0, 0
            start = max(start, self._first[line] - index)
            stop = min(stop, self._last[line] - index + 1)
        return start, stop


def line_starts(lines: Sequence[str]) -> list[int]:
    """The offset of each line and of the end, if each line is followed by one character."""
    return list(accumulate((len(line) + 1 for line in lines), initial=0))


def _normalized(lines: Sequence[str]) -> list[str]:
    return list(map(str.strip, normalize("\n".join(lines)).split("\n"))) if lines else []


def _between_newlines(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
