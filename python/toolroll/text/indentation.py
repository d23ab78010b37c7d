"""Re-indenting new lines, where a model quoted a passage with other indentation than it has."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from toolroll.text.normalize import BLANKS

_TAB_WIDTH = 4
_USUAL_LEVEL_WIDTHS = (2, 3, 4, 8)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


class Reindenter:
    """Converts indents from the model's style and depth to the file's.

    `matched` has the quoted and the actual indent of each matched line. `new_lines` show more of
    the model's style, and `nearby_lines`, from around the match, more of the file's.
    """

    def __init__(
        self,
        matched: Sequence[tuple[str, str]],
        new_lines: Sequence[str],
        nearby_lines: Sequence[str],
    ) -> None:
        # Where one quoted indent matched several actual ones, the first counts.
        self._actual = dict(reversed(matched))
        model_indents = [*self._actual, *_indents(new_lines)]
        matched_indents = [actual for _, actual in matched if actual]
        file_indents = [*matched_indents, *_indents(nearby_lines)]
        self._tabs = _uses_tabs(matched_indents or file_indents or model_indents)
        self._same_style = self._tabs == _uses_tabs(model_indents)
        # How many of the file's columns one of the model's is worth.
        if (scale := _observed_scale(self._actual)) is not None:
            self._scale = scale
        elif self._same_style:
            self._scale = 1.0
        else:
            self._scale = _level_width(file_indents or model_indents) / _level_width(model_indents)

    def remap(self, quoted: str, actual: str) -> None:
        """Converts `quoted` to `actual` from here on. One indent may match several in a passage."""
        self._actual[quoted] = actual

    def reindent(self, line: str) -> str:
        indent = indent_of(line)
        return self._convert(indent) + line[len(indent) :]

    def _convert(self, indent: str) -> str:
        if indent in self._actual:
            return self._actual[indent]
        if not self._actual:
            return indent
        # An indent that no matched line has keeps its distance from the nearest that one has.
        width = _width(indent)
        shallower = [quoted for quoted in self._actual if _width(quoted) <= width]
        base = max(shallower, key=_width) if shallower else min(self._actual, key=_width)
        if self._same_style and self._scale == 1 and indent.startswith(base):
            return self._actual[base] + indent[len(base) :]
        width = max(_width(self._actual[base]) + round((width - _width(base)) * self._scale), 0)
        if not self._tabs:
            return " " * width
        tabs, spaces = divmod(width, _TAB_WIDTH)
        return "\t" * tabs + " " * spaces


def _observed_scale(actual_indents: dict[str, str]) -> float | None:
    """The actual step between the two shallowest matched levels, over the quoted step."""
    levels = sorted((_width(quoted), _width(actual)) for quoted, actual in actual_indents.items())
    if len(levels) < 2:
        return None
    (outer_quoted, outer_actual), (inner_quoted, inner_actual) = levels[:2]
    if inner_quoted > outer_quoted and inner_actual > outer_actual:
        return (inner_actual - outer_actual) / (inner_quoted - outer_quoted)
    return None


def _indents(lines: Iterable[str]) -> list[str]:
    """The indents of the lines that are indented and not blank."""
    return [indent for line in lines if line.strip() and (indent := indent_of(line))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))


def _uses_tabs(indents: Sequence[str]) -> bool:
    """Whether most of the indents that are not empty start with a tab."""
    present = [indent for indent in indents if indent]
    tabbed = [indent for indent in present if indent.startswith("\t")]
    return 2 * len(tabbed) > len(present)


def _level_width(indents: Sequence[str]) -> int:
    """The width of one level of indentation, guessed from the steps between `indents`."""
    if _uses_tabs(indents):
        return _TAB_WIDTH
    widths = sorted({0, *map(_width, indents)})
    steps = (deeper - shallower for shallower, deeper in pairwise(widths))
    return min((step for step in steps if step in _USUAL_LEVEL_WIDTHS), default=_TAB_WIDTH)
