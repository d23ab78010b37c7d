"""What to show a model whose text was not found. The work is a fixed number of scans."""

import re
from collections.abc import Iterator
from itertools import islice

from toolroll.text import work_limit
from toolroll.text.normalize import Loose, evened, occurrences

_LINE_PROBES = 4
_WORD_PROBES = 5
_SCRAP_PROBES = 6
_HITS_PER_PROBE = 12
_PROBE_CHARS = 200
_COMPARED_CHARS = 1000
_MIN_LIKENESS = 0.2
_SHOWN_LINES = 10
_SHOWN_CHARS = 200
_CASELESS_CHARS = 1_000_000
_NUMBERED = re.compile(r"^ *\d+(?:\t|\||\u2192|: ?|$)", re.MULTILINE)


def without_line_numbers(text: str) -> str | None:
    """`text` without the prefixes of a numbered listing, or None if it is not one."""
    first, *rest = text.strip("\n").split("\n")
    # A copy may well begin after the first line's number.
    numbered = all(map(_NUMBERED.match, rest or [first]))
    bare = _NUMBERED.sub("", text)
    return bare if numbered and re.search(r"\d[\t|\u2192:]", text) and bare.strip() else None


def closest(loose: Loose, wanted: str) -> str:
    """The passage most like `wanted` as numbered lines, or "" if nothing is like it."""
    needle, text = evened(wanted).strip(), loose.text
    if len(text) <= _CASELESS_CHARS and len(text.lower() + needle.lower()) == len(text + needle):
        needle, text = needle.lower(), text.lower()
    best = _best(text, needle, _probes(needle)) or _best(text, needle, _scraps(needle))
    if best is None:
        return ""
    offset, hit = best
    return _passage(loose, loose.origin(hit), needle.count("\n", 0, offset), wanted.strip())


def _probes(needle: str) -> Iterator[tuple[int, str]]:
    """Pieces that may have been quoted right, with their offsets: lines, both ends and words."""
    yield from _longest(r"[^\n]+", needle, _LINE_PROBES)
    if (half := min(len(needle) // 2, _PROBE_CHARS)) > 3:
        yield from ((0, needle[:half]), (len(needle) - half, needle[-half:]))
    yield from _longest(r"\w{2,}", needle, _WORD_PROBES)


def _longest(pattern: str, needle: str, count: int) -> list[tuple[int, str]]:
    pieces = {found[0][:_PROBE_CHARS]: found.start() for found in re.finditer(pattern, needle)}
    return [(pieces[piece], piece) for piece in sorted(pieces, key=len, reverse=True)[:count]]


def _scraps(needle: str) -> Iterator[tuple[int, str]]:
    for at in range(0, len(needle) - 2, len(needle) // _SCRAP_PROBES + 1):
        yield at, needle[at : at + 3]


def _best(text: str, needle: str, probes: Iterator[tuple[int, str]]) -> tuple[int, int] | None:
    """The offsets in `needle` and in `text` of the probe whose surroundings are most alike."""
    best, best_likeness = None, _MIN_LIKENESS
    tried = set()
    for offset, padded in probes:
        work_limit.check()
        probe = padded.lstrip()
        if not probe or probe in tried:
            continue
        tried.add(probe)
        offset += len(padded) - len(probe)
        before = min(offset, _COMPARED_CHARS // 2)
        part = needle[offset - before : offset - before + _COMPARED_CHARS]
        pairs = _pairs(part)
        for hit in islice(occurrences(text, probe), _HITS_PER_PROBE):
            theirs = _pairs(text[max(hit - before, 0) : hit - before + len(part)])
            likeness = 2 * len(pairs & theirs) / (len(pairs) + len(theirs))
            if likeness > best_likeness:
                best, best_likeness = (offset, hit), likeness
    return best


def _pairs(text: str) -> set[str]:
    return {text[at : at + 2] for at in range(max(len(text) - 1, 1))}


def _passage(loose: Loose, hit: int, lines_above: int, wanted: str) -> str:
    """The lines that face `wanted`; of many, those around the first that differs."""
    view, top = loose.document.view, loose.document.start
    at = max(view.rfind("\n", 0, hit) + 1, top)
    while lines_above and at > top:
        at = max(view.rfind("\n", 0, at - 1) + 1, top)
        lines_above -= 1
    first = view.count("\n", 0, at) + 1
    rows = []
    differs = None
    for number, line in enumerate(wanted.split("\n")[lines_above:]):
        if at >= len(view) or (differs is not None and number >= differs + _SHOWN_LINES):
            break
        end = view.find("\n", at) % (len(view) + 1)
        rows.append(f"{first + number}\t{_clipped(view, at, end, hit)}")
        near = evened(view[at : min(end, at + 2 * len(line) + _SHOWN_CHARS)])
        if differs is None and near.strip() != evened(line).strip():
            differs = number
        at = end + 1
    skipped = max(min((differs or 0) - _SHOWN_LINES // 2, len(rows) - _SHOWN_LINES), 0)
    return "\n".join(rows[skipped : skipped + _SHOWN_LINES])


def _clipped(view: str, start: int, end: int, hit: int) -> str:
    low = max(min(hit - _SHOWN_CHARS // 2, end - _SHOWN_CHARS), start) if hit < end else start
    high = min(low + _SHOWN_CHARS, end)
    return "..." * (low > start) + view[low:high] + "..." * (high < end)
