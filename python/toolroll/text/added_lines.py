"""Adapting the lines that an edit or a patch adds, where its quote matched only tolerantly.

There are three versions of the passage: the quote, the new text, and what the file has. Only what
differs between the first two may change in the third. So added lines get the file's indentation,
and whatever they repeat from the quote gets the file's own blanks and punctuation.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.alignment import MarkedLine, differences
from toolroll.text.indentation import (
    Reindenter,
    block_step,
    closes_block,
    indent_of,
    may_open_block,
    opens_block,
    width,
)

_TOKEN = re.compile(r"\w+|\n|[^\S\n]+|.")
_USUAL_STEP = 4
_WORD = re.compile(r"\w")


@dataclass(frozen=True, slots=True)
class _MatchedLine:
    """A line as it was quoted, and as the file has it."""

    quoted: str
    actual: str

    @property
    def indents(self) -> tuple[str, str]:
        return indent_of(self.quoted), indent_of(self.actual)


@dataclass(slots=True)
class _Run:
    """Consecutive removed and added lines, and the nearest matched lines around that have text."""

    removed: list[_MatchedLine]
    added: list[str]
    above: _MatchedLine | None
    below: _MatchedLine | None = None
    # The indent that each added line gets if it is converted like the quote's.
    converted: list[str] = field(default_factory=list)

    @property
    def replaced(self) -> _MatchedLine | None:
        """The first removed line that has text."""
        return next((line for line in self.removed if line.quoted.strip()), None)


def adapt_added_lines(
    change: Sequence[MarkedLine],
    actual: Sequence[str],
    nearby: Sequence[str],
    *,
    starts_mid_line: bool = False,
    context_is_new_text: bool = False,
) -> list[str]:
    """The added lines of `change` as they are to be written.

    `actual` has the file's line for each context or removed line, and `nearby` more lines from
    around them. With `starts_mid_line`, the first line's indent is unknown and is not converted.
    `context_is_new_text` says that the context was sent a second time, among the added lines.
    """
    quoted = [text for mark, text in change if mark != "+"]
    matched = [_MatchedLine(*pair) for pair in zip(quoted, actual, strict=True)]
    partial = matched[0] if starts_mid_line else None
    whole = [line for line in matched if line.quoted.strip() and line is not partial]
    runs = _runs(change, matched, partial)
    added = [line for run in runs for line in run.added]

    new_lines = [text for mark, text in change if mark != "-"][1 if starts_mid_line else 0 :]
    reindenter = Reindenter([line.indents for line in whole], new_lines, nearby)
    for run in work_limit.checked(runs):
        run.converted = list(_converted_indents(run, reindenter))
    if starts_mid_line and added and next(mark for mark, _ in change if mark != "-") == "+":
        next(run for run in runs if run.added).converted[0] = indent_of(added[0])
    shows_style = context_is_new_text and any(
        mark == " " and text.strip() and indent_of(text) != indent_of(line.actual)
        for (mark, text), line in zip((m for m in change if m[0] != "+"), matched, strict=True)
    )
    step = min(block_step(nearby) or _USUAL_STEP, _USUAL_STEP)
    converts = shows_style or not _has_file_indents(runs, step)
    speller = _Speller(matched)

    lines = []
    for run in work_limit.checked(runs):
        indents = run.converted if converts else map(indent_of, run.added)
        for line, indent, rest in zip(run.added, indents, speller.respell(run), strict=True):
            lines.append(indent + rest if line.strip() else speller.blank_line(line))
    return lines


def _runs(
    change: Sequence[MarkedLine], matched: Sequence[_MatchedLine], partial: _MatchedLine | None
) -> list[_Run]:
    """The runs of `change`. `partial` is a matched line that is no guide to indentation."""
    runs: list[_Run] = []
    lacking_below: list[_Run] = []
    above = None
    at = 0
    for is_context, group in groupby(change, lambda marked: marked[0] == " "):
        marked = list(group)
        added = [text for mark, text in marked if mark == "+"]
        lines = list(matched[at : at + len(marked) - len(added)])
        at += len(lines)
        with_text = [line for line in lines if line.quoted.strip() and line is not partial]
        while with_text and lacking_below:
            lacking_below.pop().below = with_text[0]
        if not is_context:
            runs.append(_Run(lines, added, above))
            lacking_below.append(runs[-1])
        above = with_text[-1] if with_text else above
    return runs


def _converted_indents(run: _Run, reindenter: Reindenter) -> Iterator[str]:
    """The file's indent for each added line. The nearest matched lines take precedence."""
    replaced = [line for line in run.removed if line.quoted.strip()]
    for neighbour in (run.below, run.above):
        if neighbour:
            reindenter.remap(*neighbour.indents)
    if not replaced:
        _settle_insertion(run, reindenter)
    same_text = {line.quoted: line for line in reversed(replaced)}
    in_order = iter(replaced)
    for line in run.added:
        if line.strip():
            counterpart = next(in_order, None)
            if counterpart := same_text.get(line, counterpart):
                reindenter.remap(*counterpart.indents)
        yield reindenter.convert(indent_of(line))


def _settle_insertion(run: _Run, reindenter: Reindenter) -> None:
    """Decides the depth of an insertion whose neighbours were wrongly quoted with one indent.

    If the file's lines do not show which of their two depths is meant, it raises `no_match`.
    """
    above, below = run.above, run.below
    first = next((line for line in run.added if line.strip()), None)
    if not (above and below and first) or above.indents[1] == below.indents[1]:
        return
    if not indent_of(first) == above.indents[0] == below.indents[0]:
        return
    if opens_block(above.actual):
        reindenter.remap(*below.indents)
    elif not closes_block(below.actual):
        raise _unclear_depth()


def _unclear_depth() -> ToolError:
    return ToolError(
        "no_match",
        "The quoted lines are indented differently in the file, so the depth of the added "
        "ones is unclear. Copy the indentation exactly.",
    )


def _has_file_indents(runs: Sequence[_Run], step: int) -> bool:
    """Whether the added lines are indented rightly as sent, although the quote was not.

    That is so when a patch's context lines lack their leading space, for one. The first added line
    of each run is judged both as sent and as converted, by how well it suits its neighbours. The
    answer is yes if some run suits better as sent, and none suits better converted. `step` is the
    width of one level of the file's indentation.
    """
    if all(run.added == [line.actual for line in run.removed] for run in runs):
        return False  # As sent they would change nothing, so they are meant to be moved.
    # One for each run: 1 if it suits better as sent, -1 if better converted, and otherwise 0.
    verdicts: list[int] = []
    # Those of runs that only re-indent a line, which may be meant to differ from its neighbours.
    # They count only if there are no others.
    weak_verdicts: list[int] = []
    is_torn = False
    for run in runs:
        pairs = zip(run.added, run.converted, strict=True)
        line, converted = next((pair for pair in pairs if pair[0].strip()), ("", ""))
        sent = indent_of(line)
        if sent == converted:
            continue
        sent_suits = _suits_neighbours(run, line, sent, step)
        converted_suits = _suits_neighbours(run, line, converted, step)
        if sent_suits or converted_suits:
            verdict = int(sent_suits) - int(converted_suits)
        else:
            only_sent_is_whole_levels = width(sent) % step == 0 and width(converted) % step != 0
            verdict = 1 if only_sent_is_whole_levels else 0
        is_torn |= _suits_either_neighbour(run, sent, converted)
        only_moves = run.replaced is not None and run.replaced.quoted.strip() == line.strip()
        (weak_verdicts if only_moves else verdicts).append(verdict)
    counted = verdicts or weak_verdicts
    if is_torn and not any(counted):
        raise _unclear_depth()
    return 1 in counted and -1 not in counted


def _suits_either_neighbour(run: _Run, sent: str, converted: str) -> bool:
    """Whether an insertion is level with the line above as sent, and converted with a deeper one.

    Unless the line above opens a block, nothing says which of the two it belongs with.
    """
    above, below = run.above, run.below
    if run.replaced or not (above and below) or may_open_block(above.actual):
        return False
    is_level = (sent, converted) == (above.indents[1], below.indents[1])
    return is_level and width(converted) > width(sent)


def _suits_neighbours(run: _Run, line: str, indent: str, step: int) -> bool:
    """Whether `indent` is what one would expect for `line`, the first that `run` adds."""
    if run.replaced:
        return indent == run.replaced.indents[1]
    if any(indent == each.indents[1] for each in (run.above, run.below) if each):
        return True
    if run.above is None:
        return False
    deeper_by = width(indent) - width(run.above.indents[1])
    if closes_block(line):
        return deeper_by == -step
    return opens_block(run.above.actual) and deeper_by == step


class _Speller:
    """Gives added lines the file's blanks and punctuation, apart from their indents."""

    def __init__(self, matched: Sequence[_MatchedLine]) -> None:
        self._actual_text = {line.quoted.strip(): line.actual.strip() for line in matched}
        self._differs = any(quoted != actual for quoted, actual in self._actual_text.items())
        self._misspellings = _misspellings(matched) if self._differs else {}
        # Blanks that the model put after each line that it quoted, and that the file lacks.
        tails = {
            (_tail(line.quoted), _tail(line.actual)) for line in matched if line.quoted.strip()
        }
        quoted_tail, actual_tail = tails.pop() if len(tails) == 1 else ("", "")
        self._stray_tail = "" if actual_tail else quoted_tail

    def respell(self, run: _Run) -> Iterator[str]:
        """Each added line of `run` from the end of its indent."""
        bodies = [line[len(indent_of(line)) :].rstrip() for line in run.added]
        merged = self._merge(run.removed, bodies) if self._differs and bodies else bodies
        for index, (line, replaced) in enumerate(zip(run.added, _replaced_lines(run), strict=True)):
            body = merged[index]
            if replaced and self._differs:
                # Within a line, its own earlier version is the better guide, if it has any say.
                (by_line,) = self._merge([replaced], [bodies[index]])
                body = body if by_line == bodies[index] else by_line
            tail = _tail(line)
            if replaced and tail == _tail(replaced.quoted) and _is_revision(replaced.quoted, line):
                tail = _tail(replaced.actual)
            elif tail == self._stray_tail:
                tail = ""
            # A line that was only moved or copied is spelt as the file has it.
            yield self._actual_text.get(bodies[index], body) + tail

    def blank_line(self, line: str) -> str:
        return "" if line == self._stray_tail else line

    def _merge(self, removed: Sequence[_MatchedLine], bodies: Sequence[str]) -> list[str]:
        """`bodies`, with the file's token for each that they keep from the removed lines."""
        new = _TOKEN.findall("\n".join(bodies))
        merged = [self._misspellings.get(token, token) for token in new]
        quoted = _TOKEN.findall("\n".join(line.quoted.strip() for line in removed))
        actual = _TOKEN.findall("\n".join(line.actual.strip() for line in removed))
        if len(quoted) == len(actual):
            for old_at, new_at, length in _kept_tokens(quoted, new):
                merged[new_at : new_at + length] = actual[old_at : old_at + length]
        return "".join(merged).split("\n")


def _replaced_lines(run: _Run) -> list[_MatchedLine | None]:
    """For each added line, the removed line of which it is a new version, if there is one."""
    if len(run.removed) == len(run.added):
        return [*run.removed]
    found: dict[int, int] = {}
    for key in (str.strip, _first_token):
        taken = set(found.values())
        lines = reversed(list(enumerate(run.removed)))
        unclaimed = {key(line.quoted): at for at, line in lines if at not in taken}
        for index, line in enumerate(run.added):
            if index not in found and key(line) in unclaimed:
                found[index] = unclaimed.pop(key(line))
    if run.removed and not found:
        found[0] = 0
    return [run.removed[found[at]] if at in found else None for at in range(len(run.added))]


def _kept_tokens(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """The start in `old`, the start in `new` and the length of each stretch that they share.

    A lone quotation mark or blank amid rewritten text is the same only by chance, and is left out.
    """
    old_at = new_at = 0
    changes = differences(_comparable(old), _comparable(new))
    edges = [(each.old_start, each.old_end, each.new_end) for each in changes]
    for old_start, old_end, new_end in [*edges, (len(old), len(old), len(new))]:
        length = old_start - old_at
        at_an_end = old_at == new_at == 0 or (old_start, new_at + length) == (len(old), len(new))
        in_step = len(old) == len(new) and old_at == new_at
        if length > 1 or at_an_end or in_step:
            yield old_at, new_at, length
        old_at, new_at = old_end, new_end


def _comparable(tokens: Sequence[str]) -> list[str]:
    """`tokens`, with an apostrophe inside a word made unlike one that ends a string."""
    padded = ["", *tokens, ""]
    return [
        "''" if token == "'" and _WORD.match(before) and _WORD.match(after) else token
        for before, token, after in zip(padded, tokens, padded[2:], strict=False)
    ]


def _misspellings(matched: Sequence[_MatchedLine]) -> dict[str, str]:
    """What the model always wrote wrongly: a smart quote for a plain one, or spaces for a tab."""
    meanings: dict[str, set[str]] = {}
    for line in work_limit.checked(matched):
        quoted, actual = _TOKEN.findall(line.quoted.strip()), _TOKEN.findall(line.actual.strip())
        if len(quoted) == len(actual):
            for sent, meant in zip(quoted, actual, strict=True):
                meanings.setdefault(sent, set()).add(meant)
    return {
        sent: meant
        for sent, (meant, *others) in meanings.items()
        if not others and (not sent.isascii() or (len(sent) > 1 and meant == "\t"))
    }


def _is_revision(old: str, new: str) -> bool:
    """Whether `new` keeps anything of `old`. If not, it is another line, without `old`'s tail."""
    return any(map(str.strip, set(_TOKEN.findall(old)).intersection(_TOKEN.findall(new))))


def _tail(line: str) -> str:
    """The blanks at the end of `line`."""
    return line[len(line.rstrip()) :]


def _first_token(line: str) -> str:
    token = _TOKEN.match(line.lstrip())
    return token[0] if token else ""
