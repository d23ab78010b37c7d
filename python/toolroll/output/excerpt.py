"""Cutting a command's raw output to a number of clean lines and bytes."""

from bisect import bisect_right
from collections.abc import Iterator

from toolroll.shell.streams import (
    Captured,
    Excerpt,
    clean,
    decode,
    first_bytes,
    gap_line,
    last_bytes,
)

# What takes the cursor back to the first column, so that the rest of a line draws over its start.
_REDRAWS = (b"\r", b"\x1b[G", b"\x1b[0G", b"\x1b[1G")
# How many redraws at a line's end are passed over for drawing nothing.
_EMPTY_REDRAWS = 8


def excerpt(
    captured: Captured, *, max_bytes: int, max_lines: int, tail_only: bool = False
) -> Excerpt:
    """Clean text within both caps: all of it, or else its two ends, in whole lines if possible.

    The caps cover the line that marks the gap, except with `tail_only`, whose callers take `.tail`.
    """
    raw = captured.head
    if not captured.omitted and raw.count(b"\n", 0, len(raw) - 1) < max_lines:
        whole = clean(decode(raw))
        if len(whole) <= max_bytes and len(whole.encode()) <= max_bytes:
            return Excerpt("", whole) if tail_only else Excerpt(whole)
    head, taken = "", 0
    if not tail_only:
        max_bytes -= len(gap_line(captured.size)) + 1
        max_lines -= 1
        head, taken = _take(raw, max_bytes // 2, max_lines // 2, from_end=False)
        max_bytes -= len(head.encode())
        if head:
            max_lines -= head.count("\n", 0, len(head) - 1) + 1
    rest = captured.tail if captured.omitted else raw[taken:]
    tail, taken_too = _take(rest, max_bytes, max_lines, from_end=True)
    return Excerpt(head, tail, captured.size - taken - taken_too)


def _take(raw: bytes, max_bytes: int, max_lines: int, *, from_end: bool) -> tuple[str, int]:
    """Clean text from one end of `raw`, and the number of raw bytes that it stands for."""
    texts: list[str] = []
    room, taken = max_bytes, 0
    for line in _lines(raw, from_end):
        if len(texts) >= max_lines or room <= 0:
            break
        text = clean(decode(line))
        if (size := len(text.encode())) > room:
            if room > max_bytes // 2:
                text, count = _part_of(line, room, from_end)
                texts.append(text)
                taken += count
            break
        texts.append(text)
        room -= size
        taken += len(line)
    return "".join(reversed(texts) if from_end else texts), taken


def _part_of(line: bytes, room: int, from_end: bool) -> tuple[str, int]:
    """Clean text from one end of a long line's last state, and the raw bytes it stands for."""
    skipped = 0 if from_end else _redrawn_length(line)
    line = line[skipped:]
    cut = last_bytes if from_end else first_bytes

    def size(count: int) -> int:
        return len(clean(decode(cut(line, count))).encode())

    most = room
    while most < len(line) and size(most) < room:
        most *= 2
    if size(most) > room:
        most = bisect_right(range(most), room, key=size) - 1
    part = cut(line, most)
    return clean(decode(part)), skipped + len(part)


def _redrawn_length(line: bytes) -> int:
    """How many bytes at the start of a line were drawn over by what follows them.

    A carriage return with nothing visible after it draws over nothing, so it is passed over.
    """
    end = len(line.rstrip(b"\r\n"))
    for _ in range(_EMPTY_REDRAWS):
        at, mark = max((line.rfind(mark, 0, end), mark) for mark in _REDRAWS)
        if at < 0:
            break
        if clean(decode(line[at:end])):
            return at + len(mark)
        end = at
    return 0


def _lines(raw: bytes, from_end: bool) -> Iterator[bytes]:
    """The lines of `raw` with their endings, lazily, from its start or from its end."""
    start, end = 0, len(raw)
    while start < end:
        if from_end:
            cut = raw.rfind(b"\n", 0, end - 1) + 1
            yield raw[cut:end]
            end = cut
        else:
            cut = raw.find(b"\n", start) + 1 or end
            yield raw[start:cut]
            start = cut
