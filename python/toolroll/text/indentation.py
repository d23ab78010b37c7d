"""Re-indenting new lines, where a model quoted a passage with other indentation than it has."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from toolroll.text.normalize import BLANKS

_TAB_WIDTH = 4
_USUAL_LEVEL_WIDTHS = (2, 3, 4, 8)
_OPENER = re.compile(r"[:({\[]\s*(?:(?:#|//) .*)?$")
# As in Ruby, Lua, shell scripts, markup and YAML's lists.
_WORDED_OPENER = re.compile(
    r"^\s*(?:- |(?:def|class|module|function|if|unless|elsif|else|case|when|while|for"
    r"|begin|rescue)\b)"
    r"|(?:[>|=]|\bdo|\bthen)\s*$"
)
_CLOSER = re.compile(r"\s*(?:[)}\]]|(?:else|elif|except|finally|end|fi|done)\b)")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


def opens_block(line: str) -> bool:
    """Whether the next line is likely to be indented deeper, as after `if x:` or `{`."""
    return _OPENER.search(line[-200:]) is not None


def may_open_block(line: str) -> bool:
    """`opens_block`, or whether it would in a language whose blocks have no bracket or colon."""
    return opens_block(line) or _WORDED_OPENER.search(line[:200]) is not None


def closes_block(line: str) -> bool:
    """Whether it is likely to be indented less than the line before, as `else` or `}` is."""
    return _CLOSER.match(line) is not None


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
            self._scale = _proportion(self._actual, new_lines, nearby_lines)
        elif matched_indents and all(width(quoted) == width(actual) for quoted, actual in matched):
            self._scale = 1.0
        else:
            file_step = block_step(nearby_lines) or _level_width(file_indents or model_indents)
            self._scale = file_step / _level_width(model_indents)

    def remap(self, quoted: str, actual: str) -> None:
        """Converts `quoted` to `actual` from here on. One indent may match several in a passage."""
        self._actual[quoted] = actual

    def reindent(self, line: str) -> str:
        indent = indent_of(line)
        return self.convert(indent) + line[len(indent) :]

    def convert(self, indent: str) -> str:
        """The file's indent for one that the model wrote."""
        if indent in self._actual:
            return self._actual[indent]
        if not self._actual:
            return indent
        # An indent that no matched line has keeps its distance from the nearest that one has.
        columns = width(indent)
        shallower = [quoted for quoted in self._actual if width(quoted) <= columns]
        base = max(shallower, key=width) if shallower else min(self._actual, key=width)
        if self._same_style and self._scale == 1 and indent.startswith(base):
            return self._actual[base] + indent[len(base) :]
        columns = max(width(self._actual[base]) + round((columns - width(base)) * self._scale), 0)
        if not self._tabs:
            return " " * columns
        tabs, spaces = divmod(columns, _TAB_WIDTH)
        return "\t" * tabs + " " * spaces


def _observed_scale(actual_indents: dict[str, str]) -> float | None:
    """The actual step between the two shallowest matched levels, over the quoted step."""
    levels = sorted((width(quoted), width(actual)) for quoted, actual in actual_indents.items())
    if len(levels) < 2:
        return None
    (outer_quoted, outer_actual), (inner_quoted, inner_actual) = levels[:2]
    if inner_quoted > outer_quoted and inner_actual > outer_actual:
        return (inner_actual - outer_actual) / (inner_quoted - outer_quoted)
    return None


def _proportion(
    actual_indents: dict[str, str], new_lines: Sequence[str], nearby_lines: Sequence[str]
) -> float:
    """The scale where one level was matched: 1, unless the model's levels are of another width.

    That shows in a step of the new lines that is not the file's, with the matched indents in the
    same proportion.
    """
    model_step, file_step = block_step(new_lines), block_step(nearby_lines)
    widths = [(width(quoted), width(actual)) for quoted, actual in actual_indents.items()]
    # A step wider than a tab is more likely a continuation line's than a level.
    file_step = min(file_step or _TAB_WIDTH, _TAB_WIDTH)
    if not (model_step and widths) or model_step > _TAB_WIDTH:
        return 1.0
    in_proportion = all(quoted * file_step == actual * model_step for quoted, actual in widths)
    return file_step / model_step if in_proportion and any(map(any, widths)) else 1.0


def block_step(lines: Sequence[str]) -> int | None:
    """By how much the first line of a block is most often indented, if `lines` open any."""
    with_text = [line for line in lines if line.strip()]
    steps = Counter(
        width(indent_of(body)) - width(indent_of(head))
        for head, body in pairwise(with_text)
        if opens_block(head)
    )
    return next((step for step, _ in steps.most_common() if step > 0), None)


def _indents(lines: Iterable[str]) -> list[str]:
    """The indents of the lines that are indented and not blank."""
    return [indent for line in lines if line.strip() and (indent := indent_of(line))]


def width(indent: str) -> int:
    """The columns that `indent` takes, with tabs expanded."""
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
    widths = sorted({0, *map(width, indents)})
    steps = (deeper - shallower for shallower, deeper in pairwise(widths))
    return min((step for step in steps if step in _USUAL_LEVEL_WIDTHS), default=_TAB_WIDTH)
