"""Deciding where each chunk of a patch goes in a document, or that it goes nowhere.

The place that a chunk names, by a line number or an anchor, comes before a more exact match
elsewhere. Of exact matches, the first or the nearest is taken, as the formats prescribe. A tolerant
match must be the only one where the patch allows the chunk to be, and the chunk's result must not
be in the file already. Lines count from 0, except in messages.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import merge
from itertools import islice
from typing import NamedTuple

from toolroll.errors import ToolError
from toolroll.text import causes, hints, repeats, work_limit
from toolroll.text.alignment import MarkedLine
from toolroll.text.document import BOM, Document
from toolroll.text.indentation import indent_of
from toolroll.text.normalize import NormalizedText
from toolroll.text.patch.anchors import AnchorFinder, MissingAnchorError
from toolroll.text.patch.line_search import LineSearch
from toolroll.text.patch.model import Chunk, quoted_start

_MAX_LISTED_PLACES = 20
_MAX_NOTICED_PLACES = 5
# A line number picks among tolerant matches if the second nearest is over this many times as far.
_CLEARLY_NEARER = 4
# Models miscount. A tolerant match this near to the number beats an exact one that is this far.
_NEAR_LINES = 3
_FAR_LINES = 30


class LocatedChunk(NamedTuple):
    """A chunk in the form that matched, where it starts, and what the model should be told."""

    line: int
    chunk: Chunk
    exact: bool = True
    notice: str | None = None


class _Quote(NamedTuple):
    """A chunk, and its two sides as the view would have them: without `\\r` endings or a BOM."""

    chunk: Chunk
    old: list[str]
    new: list[str]


class ChunkLocator:
    """Finds where the chunks for one document go. `locate` is called for each in turn."""

    def __init__(self, document: Document, chunks: Sequence[Chunk]) -> None:
        self._document = document
        self._chunks = chunks
        self._search = LineSearch(document)
        self._anchors = AnchorFinder(self._search)
        self.lines = self._search.lines
        self._index = 0
        # The first line that the next chunk may match.
        self._cursor = 0
        # Where the previous chunk matched, and how far below the line that its header gave.
        self._previous_start = 0
        self._drift = 0
        # The start and end of each match so far, in order.
        self._taken: list[tuple[int, int]] = []
        # What `_latest_end` gives for each chunk. It is filled on first use.
        self._latest_ends: list[int] = []

    def locate(self, index: int) -> LocatedChunk:
        """Finds the chunk at `index` and moves the cursor past it, or raises `patch_failed`."""
        self._index = index
        chunk = self._chunks[index]
        first_free_line = self._cursor
        anchor = self._pass_anchors(chunk)
        if not chunk.old_lines():
            return self._insertion(self._quote(chunk), anchor, first_free_line)
        starts = [self._cursor]
        if anchor is not None and anchor >= first_free_line:
            starts.append(anchor)  # The chunk may repeat its anchor as its first line.
        quotes = [self._quote(variant) for variant in _variants(chunk)]
        located = self._match(quotes, starts, anchor)
        if located is None:
            raise self._not_found(quotes[0])
        end = located.line + len(located.chunk.old_lines())
        if end > located.line:
            insort(self._taken, (located.line, end))
        self._previous_start, self._cursor = located.line, end
        self._drift = 0 if chunk.lines_before is None else located.line - chunk.lines_before
        return located

    def _match(
        self, quotes: Sequence[_Quote], starts: Sequence[int], anchor: int | None
    ) -> LocatedChunk | None:
        """Tries the places that the chunk names, and then all that it may be at."""
        chunk, total = quotes[0].chunk, len(self.lines)
        attempts = [(quote, start) for start in starts for quote in quotes if quote.old]
        is_ordered = chunk.lines_before is None and not chunk.at_end
        if is_ordered and anchor is not None:
            stop = self._anchors.section_end(anchor)
            for quote, start in attempts:
                if located := self._first(quote, start, stop, is_named=True):
                    return (
                        located if located.exact else self._among_namesakes(quote, located, anchor)
                    )
            # What is left to match is further down, where the anchor may not have meant.
            if repeats.has_words(new := quotes[0].new):
                for line in self._search.below(new, min(starts), stop, exact=False):
                    if quotes[0].chunk.added_lines() or len(new) > 1:
                        raise _already_applied(line, "Another place needs its own @@ line.")
        for quote, start in attempts:
            if chunk.at_end:
                located = self._at_end(quote, start)
            elif chunk.lines_before is not None:
                # git takes a diff's hunks in any order.
                located = self._nearest(quote, 0 if chunk.from_unified else start)
            else:
                located = self._first(quote, start, total, is_named=False)
                if located and quote is not quotes[0]:
                    self._refuse_shortened_repeat(quotes[0], located.line, start)
            if located and is_ordered and anchor is not None:
                return self._past_section(located, anchor)
            if located:
                return located
        if not quotes[-1].old:
            # All that it quotes is empty lines, which only set it apart from the next chunk.
            return LocatedChunk(total if chunk.at_end else starts[0], quotes[-1].chunk)
        return None

    def _among_namesakes(self, quote: _Quote, located: LocatedChunk, anchor: int) -> LocatedChunk:
        """Checks a tolerant match under a chunk's only anchor against the anchor's namesakes.

        A namesake is a later line with the anchor's text. An exact match under one is taken
        instead, and a tolerant match there makes the chunk ambiguous.
        """
        if len(quote.chunk.anchors) > 1:
            return located
        search, total = self._search, len(self.lines)
        latest = self._latest_end() - len(quote.old)
        namesakes = search.below([self.lines[anchor]], located.line + 1, total, exact=False)
        rivals = [
            line
            for head in islice(namesakes, _MAX_LISTED_PLACES)
            for line in self._free(
                quote, search.below(quote.old, head, self._anchors.section_end(head), exact=False)
            )
            if line <= latest
        ]
        for line in rivals:
            if search.fits(quote.old, line, exact=True):
                return self._take(quote, line, others=[located.line])
        if rivals:
            raise _ambiguous([located.line, *rivals])
        return located

    def _past_section(self, located: LocatedChunk, anchor: int) -> LocatedChunk:
        """Accepts a match below the anchor's section, unless it is tolerant and has no context."""
        if not self._anchors.opens_section(anchor):
            return located
        where = f"line {located.line + 1}, past the section of its anchor at line {anchor + 1}"
        if not located.exact and not located.chunk.has_context:
            message = f"its lines are not under its anchor. They fit only loosely, at {where}."
            raise ToolError("patch_failed", f"{message} If you mean those, copy them exactly.")
        return located._replace(notice=located.notice or f"went to {where}")

    def _at_end(self, quote: _Quote, start: int) -> LocatedChunk | None:
        """The match that ends at the file's last line, if there is one from `start` on."""
        line = len(self.lines) - len(quote.old)
        if line < start or not self._is_free(quote, line):
            return None
        return self._take(quote, line) if self._search.fits(quote.old, line, exact=False) else None

    def _first(
        self, quote: _Quote, start: int, stop: int, *, is_named: bool
    ) -> LocatedChunk | None:
        """The first exact match in `range(start, stop)`, or else the only tolerant one."""
        for exact in (True, False):
            places = self._free(quote, self._search.below(quote.old, start, stop, exact=exact))
            if places:
                break
        else:
            return None
        if len(places) > 1:
            # Pass over the places below which the later chunks could not match.
            latest = self._latest_end() - len(quote.old)
            places = [line for line in places if line <= latest] or places
        line = places[0]
        if not exact and len(places) > 1:
            close = [at for at in places if self._differs_only_in_tails(quote.old, at)]
            if len(close) != 1 or len(places) > _MAX_LISTED_PLACES:
                raise _ambiguous(places)
            line = close[0]
        if not is_named and not exact:
            self._refuse_look_alike(quote, line, start)
        located = self._take(quote, line, others=places)
        # A chunk that is sent twice may match a copy of the lines that it changed the first time.
        # That may be meant, so it gets a notice and is not refused.
        may_be_repeat = exact and not located.notice and quote.chunk.added_lines()
        if may_be_repeat and repeats.is_distinctive(quote.old, quote.new):
            for result in self._search.below(quote.new, start, line, exact=True):
                notice = f"went to line {line + 1}; its result was already at line {result + 1}"
                return located._replace(notice=notice)
        return located

    def _nearest(self, quote: _Quote, start: int) -> LocatedChunk | None:
        """The match that the chunk's line number names, or else the nearest."""
        chunk, search = quote.chunk, self._search
        numbered = chunk.lines_before or 0
        # git does not carry one hunk's offset over to the next, and a diff is to give its result.
        follows_git = chunk.from_unified and chunk.has_context
        named = numbered + self._drift
        near = numbered if follows_git else named
        last = len(self.lines) - len(quote.old)

        def fits(line: int, *, exact: bool) -> bool:
            is_open = line >= start and self._is_free(quote, line)
            return is_open and search.fits(quote.old, line, exact=exact)

        # To git, a hunk with context above but none below is at the end of the file.
        is_last = follows_git and chunk.lines[-1][0] != " " and fits(last, exact=True)
        if fits(near, exact=True) and not (is_last and chunk.from_program):
            return self._take(quote, near)
        exact_places = self._by_distance(quote, start, near, exact=True)
        best = last if is_last else next(iter(exact_places), None)
        if best is not None and (chunk.from_program or best == named):
            return self._take(quote, best, others=exact_places)

        places = self._by_distance(quote, start, named, exact=False)
        if not places:
            return None
        line, distance = places[0], abs(places[0] - named)
        if distance and repeats.has_words(quote.new) and search.fits(quote.new, named, exact=False):
            is_inside = any(at <= named <= at + len(quote.old) - len(quote.new) for at in places)
            if not is_inside:
                raise _already_applied(named)
        if best is not None:
            is_named = distance == 0 or (distance <= _NEAR_LINES and abs(best - named) > _FAR_LINES)
            if not is_named or line in exact_places:
                return self._take(quote, best, others=exact_places)
        elif len(places) > 1 and abs(places[1] - named) <= _CLEARLY_NEARER * distance:
            raise _ambiguous(sorted(places))
        elif distance > _NEAR_LINES:
            self._refuse_look_alike(quote, line, start)
        return self._take(quote, line, others=places if distance else exact_places)

    def _by_distance(self, quote: _Quote, start: int, near: int, *, exact: bool) -> list[int]:
        """The matches from `start` on, the nearest to `near` first. Ties go below."""
        middle = max(near, start)
        below = self._search.below(quote.old, middle, len(self.lines), exact=exact)
        above = self._search.above(quote.old, start, middle, exact=exact)
        return self._free(quote, merge(below, above, key=lambda line: abs(line - near)))

    def _take(self, quote: _Quote, line: int, others: Iterable[int] = ()) -> LocatedChunk:
        """Accepts the match at `line`, unless the chunk was applied at that very place before."""
        exact = self._search.fits(quote.old, line, exact=True)
        notice = None
        if rest := sorted(at for at in others if at != line):
            notice = (
                f"went to line {line + 1}, but also fits {_numbered(rest, _MAX_NOTICED_PLACES)}"
            )
        if (result := self._result_around(quote, line, exact=exact)) is not None:
            if not (exact and self._git_would_apply(quote, line)):
                raise _already_applied(result, "To add the lines again, quote those around them.")
            notice = _repeated(result)
        return LocatedChunk(line, quote.chunk, exact, notice)

    def _result_around(self, quote: _Quote, line: int, *, exact: bool) -> int | None:
        """Where the chunk's new side starts, if it is in the file and takes in the match."""
        extra = len(quote.new) - len(quote.old)
        if extra == 0:
            is_done = not exact and quote.old != quote.new
            return line if is_done and self._search.fits(quote.new, line, exact=True) else None
        if extra < 0 or not repeats.has_words(quote.chunk.added_lines()):
            return None
        # This cheap test rules out most chunks without a search.
        around = self.lines[max(line - extra, 0) : line + len(quote.new)]
        if exact and not set(around).issuperset(quote.new):
            return None
        return next(self._search.below(quote.new, line - extra, line + 1, exact=exact), None)

    def _git_would_apply(self, quote: _Quote, line: int) -> bool:
        """Whether `git apply` takes this exact match. It wants context below, or the file's end."""
        chunk = quote.chunk
        if not chunk.from_unified or chunk.lines_before is None:
            return False
        return (
            chunk.from_git or chunk.lines[-1][0] == " " or line + len(quote.old) == len(self.lines)
        )

    def _refuse_look_alike(self, quote: _Quote, line: int, start: int) -> None:
        """Refuses the tolerant match at `line` if the chunk's result is in the file elsewhere."""
        if not repeats.has_words(quote.new) or quote.new == quote.old:
            return
        found = self.lines[line : line + len(quote.old)]
        results = self._search.below(quote.new, start, len(self.lines), exact=False)
        for at in islice(results, _MAX_LISTED_PLACES):
            result = self.lines[at : at + len(quote.new)]
            is_apart = at + len(result) <= line or line + len(found) <= at
            if is_apart and repeats.outweighs(quote.old, found, quote.new, result):
                raise _already_applied(at, f"If you mean line {line + 1}, copy it exactly.")

    def _refuse_shortened_repeat(self, sent: _Quote, line: int, start: int) -> None:
        """Refuses a match that lacks the chunk's empty last line, if the whole result is there."""
        if sent.chunk.added_lines() and repeats.is_distinctive(sent.old, sent.new):
            for at in self._search.below(sent.new, start, len(self.lines), exact=True):
                raise _already_applied(at, f"If you mean line {line + 1}, copy it exactly.")

    def _differs_only_in_tails(self, wanted: Sequence[str], line: int) -> bool:
        found = self.lines[line : line + len(wanted)]
        return list(map(str.rstrip, found)) == list(map(str.rstrip, wanted))

    def _free(self, quote: _Quote, places: Iterable[int]) -> list[int]:
        """The first few of `places` that no earlier chunk has taken."""
        free = (line for line in work_limit.checked(places) if self._is_free(quote, line))
        return list(islice(free, _MAX_LISTED_PLACES + 1))

    def _is_free(self, quote: _Quote, line: int) -> bool:
        before = bisect_left(self._taken, (line + len(quote.old), 0))
        return before == 0 or self._taken[before - 1][1] <= line

    def _latest_end(self) -> int:
        """The last line that the current chunk may end at, with the later chunks still below it."""
        if not self._latest_ends:
            end = len(self.lines)
            for chunk in work_limit.checked(reversed(self._chunks)):
                self._latest_ends.append(end)
                *_, shortest = _variants(chunk) if chunk.old_lines() else [chunk]
                if chunk.lines_before is None and (old := self._quote(shortest).old):
                    end = next(self._search.above(old, 0, end - len(old) + 1, exact=False), end)
            self._latest_ends.reverse()
        return self._latest_ends[self._index]

    def _pass_anchors(self, chunk: Chunk) -> int | None:
        """Moves the cursor past the chunk's anchors, and returns the last one's line."""
        if not chunk.anchors:
            return None
        numbered = chunk.lines_before is not None
        start = self._previous_start if numbered else self._cursor
        try:
            line = self._anchors.find(chunk.anchors, start, numbered=numbered)
        except MissingAnchorError as missing:
            subject = f"its anchor {quoted_start(missing.anchor)} was"
            raise self._miss(subject, [missing.anchor], at_end=False) from None
        self._cursor = max(self._cursor, line + 1)
        return line

    def _insertion(self, quote: _Quote, anchor: int | None, first_free_line: int) -> LocatedChunk:
        """Where a chunk of only added lines goes: by its number, its anchor, or at the end."""
        chunk, total = quote.chunk, len(self.lines)
        follows_anchor = False
        if chunk.at_end or (chunk.lines_before is None and anchor is None):
            line, earlier = total, total - len(quote.new)
        elif anchor is not None and (chunk.lines_before or 0) <= anchor:
            line = earlier = max(anchor + 1, first_free_line)
            follows_anchor = True
        else:
            line = earlier = (chunk.lines_before or 0) + self._drift
            if not self._cursor <= line <= total or not self._is_free(quote, line):
                raise ToolError(
                    "patch_failed",
                    f"it adds lines after line {chunk.lines_before}, which is out of order or past "
                    "the end. Give it context lines.",
                )
            self._cursor = line
        if not (repeats.has_words(quote.new) and self._search.fits(quote.new, earlier, exact=True)):
            if follows_anchor and self._misquotes_indent(chunk.anchors[-1], line - 1):
                # As a line of context, the anchor shows how to indent the lines.
                lines = [(" ", chunk.anchors[-1]), *chunk.lines]
                return LocatedChunk(line - 1, replace(chunk, lines=lines), exact=False)
            return LocatedChunk(line, chunk)
        if follows_anchor:
            raise _already_applied(earlier, "To add the lines again, quote those around them.")
        return LocatedChunk(line, chunk, notice=_repeated(earlier))

    def _misquotes_indent(self, anchor: str, line: int) -> bool:
        """Whether `anchor` is `line` with a wrong indent. One with none claims nothing about it."""
        is_wrong = indent_of(anchor) not in ("", indent_of(self.lines[line]))
        return is_wrong and self._search.fits([anchor], line, exact=False)

    def _quote(self, chunk: Chunk) -> _Quote:
        sides = chunk.old_lines(), chunk.new_lines()
        for lines in sides:
            if chunk.from_unified:
                lines[:] = [line.removesuffix("\r") for line in lines]
            if lines and self._document.starts_with_bom:
                lines[0] = lines[0].removeprefix(BOM)
        return _Quote(chunk, *sides)

    def _not_found(self, quote: _Quote) -> ToolError:
        """The error for a chunk with no match. It says so if the chunk seems applied already."""
        total = len(self.lines)
        is_gone = next(self._search.below(quote.old, 0, total, exact=True), None) is None
        # The result of a chunk that only removes lines is just its context. Finding that shows an
        # earlier removal only if there is context on both sides.
        marks = "".join(mark for mark, _ in quote.chunk.lines)
        is_telling = "+" in marks or marks[0] == marks[-1] == " "
        note = None
        if is_gone and is_telling and repeats.has_words(quote.new):
            for line in self._search.below(quote.new, 0, total, exact=False):
                note = f"Its result is already in the file, at line {line + 1}."
                break
        return self._miss("its lines were", quote.old, at_end=quote.chunk.at_end, note=note)

    def _miss(
        self, subject: str, lines: list[str], *, at_end: bool, note: str | None = None
    ) -> ToolError:
        """The error that `lines` were not found, with the likely cause and the closest passage."""
        if at_end:
            where = " at the end of the file"
        else:
            where = f" after line {self._cursor}" if self._cursor else ""
        sentences = [f"{subject} not found{where}.", *([note] if note else [])]
        normalized, text = NormalizedText(self._document), "\n".join(lines)
        elsewhere = next(self._search.below(lines, 0, len(self.lines), exact=False), None)
        if elsewhere is not None:
            sentences.append(f"Line {elsewhere + 1} matches.")
            if not at_end:
                sentences.append("Chunks and anchors must be in file order and must not overlap.")
        elif normalized.find(text, 2):
            sentences.append("It quotes part of a line: give whole lines.")
        elif cause := causes.cause_of_miss(normalized, text):
            sentences.append(cause)
        if passage := hints.closest_passage(normalized, text):
            sentences.append(f"Closest:\n{passage}")
        elif len(sentences) == 1:
            sentences.append("Nothing is like it; read the file again.")
        return ToolError("patch_failed", " ".join(sentences))


def _already_applied(line: int, advice: str = "Leave it out.") -> ToolError:
    message = f"the result of this chunk is already in the file, at line {line + 1}."
    return ToolError("patch_failed", f"{message} {advice}")


def _repeated(line: int) -> str:
    return f"added lines that were already there, at line {line + 1}; check for a duplicate"


def _ambiguous(places: Sequence[int]) -> ToolError:
    return ToolError(
        "patch_failed",
        "its lines are not there exactly, but with other blanks or punctuation they fit "
        f"{_numbered(places, _MAX_LISTED_PLACES)}. Copy them exactly, or add context.",
        lines=[line + 1 for line in places[:_MAX_LISTED_PLACES]],
    )


def _numbered(places: Sequence[int], limit: int) -> str:
    """The first `limit` of `places` for a message, such as `lines 3, 8 and more`."""
    noun = "lines" if len(places) > 1 else "line"
    numbers = ", ".join(str(line + 1) for line in places[:limit])
    more = " and more" if len(places) > limit else ""
    return f"{noun} {numbers}{more}"


def _variants(chunk: Chunk) -> Iterator[Chunk]:
    """The chunk as sent, then without empty last lines, which may be mere separators."""
    yield chunk
    if chunk.old_lines()[-1] != "":
        return
    lines = _drop_last_line(chunk.lines, side="-", other_side="+")
    if chunk.new_lines()[-1:] == [""]:
        lines = _drop_last_line(lines, side="+", other_side="-")
    yield replace(chunk, lines=lines)
    end = len(lines)
    while end and lines[end - 1] == (" ", ""):
        end -= 1
    if end < len(lines):
        yield replace(chunk, lines=lines[:end])


def _drop_last_line(lines: list[MarkedLine], *, side: str, other_side: str) -> list[MarkedLine]:
    """Takes the last line from the old or new side. If it is context, the other side keeps it."""
    last = max(index for index, (mark, _) in enumerate(lines) if mark != other_side)
    mark, text = lines[last]
    kept = [] if mark == side else [(other_side, text)]
    return [*lines[:last], *kept, *lines[last + 1 :]]
