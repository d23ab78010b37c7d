"""Measuring text, and fitting it to a budget. Sizes are in UTF-8 bytes unless stated."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")

# A notice takes a line of its own, in brackets.
_NOTICE_FRAME = len("\n[]")


def size(text: str) -> int:
    """The length of `text` in UTF-8."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


def notice_bytes(notices: Sequence[str], measure: Callable[[str], int] = size) -> int:
    """What notices add to a text."""
    return sum(map(measure, notices)) + _NOTICE_FRAME * len(notices)


def fit_rows(
    rows: Sequence[str],
    budget: int,
    notices: Callable[[int], Sequence[str]] = lambda shown: (),
    *,
    measure: Callable[[str], int] = size,
    at_least: int = 1,
) -> int:
    """How many rows fit, one to a line, together with `notices(that many)`.

    By default one row is always shown, so that paging goes on. `measure=len` counts characters.
    """
    if measure("\n".join(rows)) + notice_bytes(notices(len(rows)), measure) <= budget:
        return len(rows)
    # Each end counts the newline after its row, which the last row does not have.
    ends = list(accumulate(measure(row) + 1 for row in rows))
    shown = bisect_right(ends, budget + 1)
    while shown > at_least and ends[shown - 1] - 1 + notice_bytes(notices(shown), measure) > budget:
        shown -= 1
    return min(len(rows), max(shown, at_least))


def fit_by_scaling(render: Callable[[int], tuple[T, int, int]], room: int, budget: int) -> T:
    """A rendering within `budget`, for a form whose size cannot be foreseen, such as JSON.

    `render(room)` puts up to `room` bytes of content in its form. It returns the rendering, the
    bytes of content that it took, and its whole size. With no room left, it may still be over.
    """
    while True:
        rendering, content, whole = render(room)
        if whole <= budget or room == 0:
            return rendering
        room = min(content, room) * budget // whole


def head(text: str, max_bytes: int) -> str:
    """The start of `text` within `max_bytes`, in whole characters."""
    max_bytes = max(max_bytes, 0)
    return text[:max_bytes].encode("utf-8", "replace")[:max_bytes].decode(errors="ignore")


def without_middle(text: str, max_bytes: int) -> str:
    """`text` within `max_bytes`. Both ends stay, since a message ends in the next step."""
    total = size(text)
    if total <= max_bytes:
        return text
    room = max(0, max_bytes - len(f" [{total} bytes cut] ")) // 2
    if room == 0:
        return head("...", max_bytes)
    start = head(text, room)
    end = text[-room:].encode("utf-8", "replace")[-room:].decode(errors="ignore")
    return f"{start} [{total - size(start) - size(end)} bytes cut] {end}"


def fit_with_notices(text: str, notices: list[str], max_bytes: int) -> tuple[str, list[str]]:
    """`text` and `notices` cut to fit together, with a notice of the cut.

    Notices outrank the text, and the given ones outrank the one about this cut.
    """
    kept: list[str] = []
    for notice in notices:
        room = max_bytes - notice_bytes(kept) - _NOTICE_FRAME
        if size(notice) > max_bytes // 2:
            notice = without_middle(notice, max(max_bytes // 2, min(room, 200)))
        if size(notice) <= room:
            kept.append(notice)
    total = size(text)
    room = max_bytes - notice_bytes(kept)
    if total <= room:
        return text, kept
    longest_notice = notice_bytes([f"output cut: {total} more bytes"])
    if longest_notice > room:
        return head(text, room), kept
    start = head(text, room - longest_notice)
    if (line_end := start.rfind("\n")) > len(start) // 2:
        start = start[:line_end]
    return start, [f"output cut: {total - size(start)} more bytes", *kept]
