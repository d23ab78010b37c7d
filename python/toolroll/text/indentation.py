"""Carrying indentation from the way a model quoted a passage to the way the file has it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from toolroll.text.normalize import BLANKS

_TAB = 4


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


class Shift:
    """Maps quoted indents to the file's.

    `pairs` are the quoted and the real indent of each matched line. `sent` are the new lines and
    `nearby` the file's lines around the match, which show each side's style.
    """

    def __init__(
        self, pairs: Sequence[tuple[str, str]], sent: Sequence[str], nearby: Sequence[str]
    ) -> None:
        self._known = dict(reversed(pairs))
        theirs = [*self._known, *_indents(sent)]
        matched = [real for _, real in pairs if real]
        ours = [*matched, *_indents(nearby)]
        self._tabs = _uses_tabs(matched or ours or theirs)
        self._same_style = self._tabs == _uses_tabs(theirs)
        self._scale = 1.0 if self._same_style else _step(ours or theirs) / _step(theirs)
        levels = sorted((_width(quoted), _width(real)) for quoted, real in self._known.items())
        if len(levels) > 1 and levels[1][0] > levels[0][0] and levels[1][1] > levels[0][1]:
            self._scale = (levels[1][1] - levels[0][1]) / (levels[1][0] - levels[0][0])

    def follow(self, quoted: str, real: str) -> None:
        """From here on `quoted` means `real`: it may mean several things in one passage."""
        self._known[quoted] = real

    def __call__(self, line: str) -> str:
        indent = indent_of(line)
        return self._mapped(indent) + line[len(indent) :]

    def _mapped(self, indent: str) -> str:
        if indent in self._known:
            return self._known[indent]
        if not self._known:
            return indent
        width = _width(indent)
        shallower = [known for known in self._known if _width(known) <= width]
        base = max(shallower, key=_width) if shallower else min(self._known, key=_width)
        if self._same_style and self._scale == 1 and indent.startswith(base):
            return self._known[base] + indent[len(base) :]
        width = max(_width(self._known[base]) + round((width - _width(base)) * self._scale), 0)
        return "\t" * (width // _TAB) + " " * (width % _TAB) if self._tabs else " " * width


def _indents(lines: Iterable[str]) -> list[str]:
    return [indent for line in lines if line.strip() and (indent := indent_of(line))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB))


def _uses_tabs(indents: Sequence[str]) -> bool:
    return 2 * sum(indent.startswith("\t") for indent in indents) > sum(map(bool, indents))


def _step(indents: Sequence[str]) -> int:
    """The width of one level."""
    if _uses_tabs(indents):
        return _TAB
    widths = sorted({0, *map(_width, indents)})
    return min((b - a for a, b in pairwise(widths) if b - a in (2, 3, 4, 8)), default=_TAB)
