"""Which lines of two lists correspond, in time that stays near linear whatever they hold."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, compress, count, pairwise
from operator import ne
from typing import NamedTuple

from toolroll.text import work_limit

# difflib is cubic at worst, so it gets only small blocks, and only so many in all.
_BLOCK_CELLS = 10_000
_TOTAL_CELLS = 500_000
_ANCHOR_ROUNDS = 4
# In a long block, a sample of its lines is enough to cut it into short ones.
_LONG_LINES = 5000
_SAMPLE_STEP = 31


class Block(NamedTuple):
    """`old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[Block]:
    """The blocks that differ, in order. The lines between them are equal."""
    cells = _TOTAL_CELLS
    pending = [(Block(0, len(old), 0, len(new)), _ANCHOR_ROUNDS)]
    while pending:
        work_limit.check()
        block, rounds = pending.pop()
        i, i_end, j, j_end = block = _trimmed(old, new, block)
        a, b = old[i:i_end], new[j:j_end]
        size = len(a) * len(b)
        if size <= 1 or set(a).isdisjoint(b):
            if a or b:
                yield block
        elif size <= min(_BLOCK_CELLS, cells):
            cells -= size
            yield from _moved(_by_difflib(a, b), i, j)
        elif (between := _between_shared_lines(a, b)) is not None:
            yield from _moved(between, i, j)
        elif rounds and (gaps := _between_unique_lines(a, b)):
            pending += [(gap, rounds - 1) for gap in _moved(reversed(gaps), i, j)]
        elif len(a) == len(b):
            yield from _moved(_line_by_line(a, b), i, j)
        else:
            yield block


def counterparts(old: Sequence[str], new: Sequence[str]) -> list[int]:
    """For each new line, the old line that it equals or replaces, or else that it follows."""
    found: list[int] = []
    at = 0
    for block in differences(old, new):
        found += range(at, block.old_start)
        last = max(block.old_end - 1, 0)
        found += (min(block.old_start + n, last) for n in range(block.new_end - block.new_start))
        at = block.old_end
    return [*found, *range(at, len(old))]


def _trimmed(old: Sequence[str], new: Sequence[str], block: Block) -> Block:
    i, i_end, j, j_end = block
    a, b = old[i:i_end], new[j:j_end]
    shorter = min(len(a), len(b))
    head = next(compress(count(), map(ne, a, b)), shorter)
    tail = min(next(compress(count(), map(ne, reversed(a), reversed(b))), shorter), shorter - head)
    return Block(i + head, i_end - tail, j + head, j_end - tail)


def _moved(blocks: Iterator[Block], i: int, j: int) -> Iterator[Block]:
    return (Block(a + i, b + i, c + j, d + j) for a, b, c, d in blocks)


def _by_difflib(a: Sequence[str], b: Sequence[str]) -> Iterator[Block]:
    from difflib import SequenceMatcher

    codes = SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    return (Block(*code[1:]) for code in codes if code[0] != "equal")


def _line_by_line(a: Sequence[str], b: Sequence[str]) -> Iterator[Block]:
    start = end = 0
    for at in compress(count(), map(ne, a, b)):
        if at > end:
            yield Block(start, end, start, end)
            start = at
        end = at + 1
    yield Block(start, end, start, end)


def _between_shared_lines(a: Sequence[str], b: Sequence[str]) -> Iterator[Block] | None:
    """The gaps between the lines that both sides have, if those come in the same order."""
    shared = set(a).intersection(b)
    in_a, in_b = (list(map(shared.__contains__, side)) for side in (a, b))
    if list(compress(a, in_a)) != list(compress(b, in_b)):
        return None
    at_a, at_b = (chain([-1], compress(count(), side), [len(side)]) for side in (in_a, in_b))
    return (
        Block(i + 1, i_end, j + 1, j_end)
        for (i, j), (i_end, j_end) in pairwise(zip(at_a, at_b, strict=True))
        if i_end - i + j_end - j > 2
    )


def _unique_pairs(a: Sequence[str], b: Sequence[str], among: set[str]) -> list[tuple[int, int]]:
    """The two places of each line of `among` that each side has once, in the order of `a`."""
    in_a, in_b = (Counter(filter(among.__contains__, side)) for side in (a, b))
    unique = {line for line, times in in_b.items() if times == 1 == in_a[line]}
    at_a, at_b = (compress(count(), map(unique.__contains__, side)) for side in (a, b))
    where = {b[j]: j for j in at_b}
    return [(i, where[a[i]]) for i in at_a]


def _between_unique_lines(a: Sequence[str], b: Sequence[str]) -> list[Block]:
    """Patience diff: the gaps in the longest ascending run of lines that each side has once."""
    sampled = _unique_pairs(a, b, set(a[::_SAMPLE_STEP])) if len(a) > _LONG_LINES else []
    if not (pairs := sampled or _unique_pairs(a, b, set(a))):
        return []
    tops: list[int] = []
    top_pairs: list[int] = []
    before: list[int] = []
    for number, (_, j) in enumerate(pairs):
        pile = bisect_left(tops, j)
        before.append(top_pairs[pile - 1] if pile else -1)
        tops[pile : pile + 1], top_pairs[pile : pile + 1] = [j], [number]
    gaps = []
    i_end, j_end, number = len(a), len(b), top_pairs[-1]
    while number >= 0:
        i, j = pairs[number]
        if (i + 1, j + 1) != (i_end, j_end):
            gaps.append(Block(i + 1, i_end, j + 1, j_end))
        i_end, j_end, number = i, j, before[number]
    return [Block(0, i_end, 0, j_end), *reversed(gaps)]
