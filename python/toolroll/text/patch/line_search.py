"""Finding whole lines in a document, exactly and then ever more loosely."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

from toolroll.text.document import Document
from toolroll.text.normalize import plain

_RUNGS: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: plain(line).strip(),
)


class Found(NamedTuple):
    line: int
    exact: bool


class _Joined:
    """Lines as one string, so that a search for several of them takes linear time."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.text = _framed(lines)
        self.starts = line_starts(lines)
        self.missed = False
        self._lines = lines

    def may_hold(self, lines: Sequence[str]) -> bool:
        """After one vain scan, a look-up spares later searches theirs."""
        return not self.missed or self._distinct.issuperset(lines)

    @cached_property
    def _distinct(self) -> frozenset[str]:
        return frozenset(self._lines)

    def after(self, needle: str, line: int) -> int | None:
        at = self.text.find(needle, self.starts[line])
        return None if at < 0 else bisect_left(self.starts, at)

    def before(self, needle: str, low: int, line: int) -> int | None:
        """The last match that starts in `range(low, line)`. `rfind` can take quadratic time."""
        end = min(self.starts[line] - 1 + len(needle), len(self.text))
        at = self.text[self.starts[low] : end][::-1].find(needle[::-1])
        return None if at < 0 else bisect_left(self.starts, end - at - len(needle))


class LineSearch:
    """Over a document that is empty or ends in a newline. Lines count from 0."""

    def __init__(self, document: Document) -> None:
        self.lines = document.view[document.start :].split("\n")[:-1]
        self._joined: dict[int, _Joined] = {}

    def find(self, wanted: Sequence[str], start: int, near: int | None = None) -> Found | None:
        """The first match from `start` on, or the one nearest to `near`, on the strictest rung."""
        near = start if near is None else min(max(near, start), len(self.lines))
        if self.lines[near : near + len(wanted)] == wanted:
            return Found(near, True)
        for rung, form in enumerate(_RUNGS):
            joined, lines = self._rung(rung), list(map(form, wanted))
            if not joined.may_hold(lines):
                continue
            needle = _framed(lines)
            line = joined.after(needle, near)
            low = start if line is None else max(start, 2 * near - line + 1)
            if low < near and (earlier := joined.before(needle, low, near)) is not None:
                line = earlier
            if line is not None:
                return Found(line, rung == 0)
            joined.missed = True
        return None

    def at_end(self, wanted: Sequence[str], start: int) -> Found | None:
        line = len(self.lines) - len(wanted)
        for rung, form in enumerate(_RUNGS if line >= start else ()):
            if list(map(form, self.lines[line:])) == list(map(form, wanted)):
                return Found(line, rung == 0)
        return None

    def only_line_starting(self, words: str, start: int) -> Found | None:
        """The line from `start` on that begins with these whole words, if just one does."""
        joined, words = self._rung(len(_RUNGS) - 1), _RUNGS[-1](words)
        pattern = re.compile(f"\n{re.escape(words)}" + r"(?:(?<!\w)|(?!\w))")
        hits = list(islice(pattern.finditer(joined.text, joined.starts[start]), 2))
        return Found(bisect_left(joined.starts, hits[0].start()), False) if len(hits) == 1 else None

    def _rung(self, rung: int) -> _Joined:
        if rung not in self._joined:
            self._joined[rung] = _Joined(list(map(_RUNGS[rung], self.lines)))
        return self._joined[rung]


def line_starts(lines: Sequence[str]) -> list[int]:
    """The offset of each line and of the end, were each line followed by one character."""
    return list(accumulate((len(line) + 1 for line in lines), initial=0))


def _framed(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
