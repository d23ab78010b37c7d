"""Hints for a model whose quoted text was not found: pasted line numbers, the closest passage.

Comparing the quote with every passage would be too slow in a large file. So a few pieces of the
quote, the probes, are searched for, and only the places where they occur are compared.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from toolroll.text import work_limit
from toolroll.text.document import Document
from toolroll.text.normalize import NormalizedText, normalize, occurrences

# A miss is explained from this much of the quote, since each step of that copies it.
MAX_QUOTE_CHARS = 1_000_000
_LINE_PROBES = 4
_WORD_PROBES = 5
_TRIGRAM_PROBES = 6
_HITS_PER_PROBE = 12
_PROBE_CHARS = 200
_COMPARED_CHARS = 1000
_MIN_SIMILARITY = 0.2
_SHOWN_LINES = 10
_SHOWN_CHARS = 200
# Case is ignored in files up to this size.
_CASELESS_CHARS = 1_000_000
_LINE_NUMBER = re.compile(r"^ *\d+(?:\t|\||\u2192|: ?|$)", re.MULTILINE)


class _Probe(NamedTuple):
    """A piece of the quote that may have been copied correctly, and its offset in the quote."""

    offset: int
    text: str


def without_line_numbers(text: str) -> str | None:
    """`text` without the prefixes of a numbered listing, or None if it is not one."""
    first, *rest = text.strip("\n").split("\n")
    # A copy may well begin after the first line's number.
    numbered = all(map(_LINE_NUMBER.match, rest or [first]))
    bare = _LINE_NUMBER.sub("", text)
    return bare if numbered and re.search(r"\d[\t|\u2192:]", text) and bare.strip() else None


def closest_passage(normalized: NormalizedText, quote: str) -> str:
    """The passage most like `quote` as numbered lines, or "" if nothing is like it."""
    quote = quote[:MAX_QUOTE_CHARS]
    needle, text = normalize(quote).strip(), normalized.text
    # A few characters grow in lower case, which would shift the offsets.
    if len(text) <= _CASELESS_CHARS and len(text.lower() + needle.lower()) == len(text + needle):
        needle, text = needle.lower(), text.lower()
    best = _best_hit(text, needle, _long_probes(needle))
    if best is None:
        best = _best_hit(text, needle, _trigram_probes(needle))
    if best is None:
        return ""
    needle_offset, text_offset = best
    lines_above = needle.count("\n", 0, needle_offset)
    hit = normalized.view_offset(text_offset)
    return _format_passage(normalized.document, hit, lines_above, quote.strip())


def _long_probes(needle: str) -> Iterator[_Probe]:
    """The longest lines, both ends, and the longest words."""
    yield from _longest(r"[^\n]+", needle, _LINE_PROBES)
    if (half := min(len(needle) // 2, _PROBE_CHARS)) > 3:
        yield _Probe(0, needle[:half])
        yield _Probe(len(needle) - half, needle[-half:])
    yield from _longest(r"\w{2,}", needle, _WORD_PROBES)


def _longest(pattern: str, needle: str, count: int) -> list[_Probe]:
    offsets = {match[0][:_PROBE_CHARS]: match.start() for match in re.finditer(pattern, needle)}
    longest = sorted(offsets, key=len, reverse=True)[:count]
    return [_Probe(offsets[piece], piece) for piece in longest]


def _trigram_probes(needle: str) -> Iterator[_Probe]:
    """Evenly spaced pieces of three characters, for a quote with no word right."""
    for at in range(0, len(needle) - 2, len(needle) // _TRIGRAM_PROBES + 1):
        yield _Probe(at, needle[at : at + 3])


def _best_hit(text: str, needle: str, probes: Iterable[_Probe]) -> tuple[int, int] | None:
    """The offsets in `needle` and in `text` of the probe whose surroundings are most alike.

    Similarity is the Dice coefficient of their bigrams.
    """
    best, best_similarity = None, _MIN_SIMILARITY
    tried = set()
    for probe in probes:
        work_limit.check()
        piece = probe.text.lstrip()
        if not piece or piece in tried:
            continue
        tried.add(piece)
        offset = probe.offset + len(probe.text) - len(piece)
        before = min(offset, _COMPARED_CHARS // 2)
        compared = needle[offset - before : offset - before + _COMPARED_CHARS]
        wanted = _bigrams(compared)
        for hit in islice(occurrences(text, piece), _HITS_PER_PROBE):
            actual = _bigrams(text[max(hit - before, 0) : hit - before + len(compared)])
            similarity = 2 * len(wanted & actual) / (len(wanted) + len(actual))
            if similarity > best_similarity:
                best, best_similarity = (offset, hit), similarity
    return best


def _bigrams(text: str) -> set[str]:
    return {text[at : at + 2] for at in range(max(len(text) - 1, 1))}


def _format_passage(document: Document, hit: int, lines_above: int, quote: str) -> str:
    """Numbers the lines that correspond to `quote`; of many, those around the first that differs.

    `hit` is an offset in the view, and `lines_above` lines of the quote come before its line.
    """
    view, top = document.view, document.content_start
    at = max(view.rfind("\n", 0, hit) + 1, top)
    while lines_above and at > top:
        at = max(view.rfind("\n", 0, at - 1) + 1, top)
        lines_above -= 1
    first_number = view.count("\n", 0, at) + 1
    rows = []
    first_difference = None
    # What is left of `lines_above` would lie above the top of the file.
    for index, line in enumerate(quote.split("\n")[lines_above:]):
        if at >= len(view):
            break
        if first_difference is not None and index >= first_difference + _SHOWN_LINES:
            break
        end = view.find("\n", at)
        if end < 0:
            end = len(view)
        rows.append(f"{first_number + index}\t{_clip_line(view, at, end, hit)}")
        actual = normalize(view[at : min(end, at + 2 * len(line) + _SHOWN_CHARS)])
        if first_difference is None and actual.strip() != normalize(line).strip():
            first_difference = index
        at = end + 1
    skipped = max(min((first_difference or 0) - _SHOWN_LINES // 2, len(rows) - _SHOWN_LINES), 0)
    return "\n".join(rows[skipped : skipped + _SHOWN_LINES])


def _clip_line(view: str, start: int, end: int, hit: int) -> str:
    """The line `view[start:end]`; of a long one, the part around `hit`, or else its beginning."""
    low = max(min(hit - _SHOWN_CHARS // 2, end - _SHOWN_CHARS), start) if hit < end else start
    high = min(low + _SHOWN_CHARS, end)
    before = "..." if low > start else ""
    after = "..." if high < end else ""
    return before + view[low:high] + after
