"""From a command's raw bytes to text for a reader: cleaning, and cutting to a budget."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

# A control sequence, a string such as a title or a link's target, or a short escape.
_ESCAPE_PATTERN = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_ESCAPE = re.compile(_ESCAPE_PATTERN)
_RAW_ESCAPE = re.compile(_ESCAPE_PATTERN.encode())
_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")
_CONTROL = re.compile(r"[\x00-\x08\r\x0e-\x1f\x7f]")
_UNFINISHED_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[\]P^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_UNFINISHED_CHARACTER = re.compile(
    rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z"
)
_REDRAWS = (b"\r", b"\x1b[G", b"\x1b[0G", b"\x1b[1G")
_EMPTY_REDRAWS = 8
_CONTINUATION = re.compile(rb"[\x80-\xbf]{0,3}")
# How far from a cut to look for the start of an escape that it would split.
ESCAPE_BYTES = 1024


@dataclass(frozen=True, slots=True)
class Captured:
    """A stream's bytes. They are all in `head` unless `omitted` were dropped before `tail`."""

    head: bytes
    tail: bytes = b""
    omitted: int = 0

    @property
    def size(self) -> int:
        return len(self.head) + self.omitted + len(self.tail)

    def text(self) -> str:
        """Decoded but not cleaned, with a line that marks the gap."""
        return Excerpt(decode(self.head), decode(self.tail), self.omitted).text


NOTHING = Captured(b"")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Text with `omitted` raw bytes left out between `head` and `tail`."""

    head: str
    tail: str = ""
    omitted: int = 0

    @property
    def text(self) -> str:
        if not self.omitted:
            return self.head + self.tail
        newline = "\n" if self.head and not self.head.endswith("\n") else ""
        return f"{self.head}{newline}{_gap(self.omitted)}{self.tail}"


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def clean(text: str) -> str:
    """Without escapes, and each redrawn line in its last state. Other controls become U+FFFD."""
    if not _CONTROL.search(text):
        return text
    text = _ESCAPE.sub("", _TO_FIRST_COLUMN.sub("\r", text)).replace("\r\n", "\n")
    for silent in "\a\x0e\x0f":
        text = text.replace(silent, "")
    if "\r" in text or "\b" in text:
        text = "\n".join(map(_last_state, text.split("\n")))
    # One kind at a time: there may be millions, and `replace` is far quicker than a pattern.
    start = 0
    while found := _CONTROL.search(text, start):
        text, start = text.replace(found[0], "\ufffd"), found.end()
    return text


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
        max_bytes -= len(_gap(captured.size)) + 1
        max_lines -= 1
        head, taken = _take(raw, max_bytes // 2, max_lines // 2, from_end=False)
        max_bytes -= len(head.encode())
        max_lines -= head.count("\n", 0, len(head) - 1) + bool(head)
    rest = captured.tail if captured.omitted else raw[taken:]
    tail, taken_too = _take(rest, max_bytes, max_lines, from_end=True)
    return Excerpt(head, tail, captured.size - taken - taken_too)


def finished_length(raw: bytes) -> int:
    """The length of `raw` without a last character or escape that is still unfinished."""
    found = _UNFINISHED_ESCAPE.search(raw, max(len(raw) - ESCAPE_BYTES, 0))
    found = found or _UNFINISHED_CHARACTER.search(raw, max(len(raw) - 3, 0))
    return found.start() if found else len(raw)


def first_bytes(raw: bytes, count: int) -> bytes:
    """At most `count` bytes from the start, splitting no character or escape."""
    raw = raw[:count]
    return raw[: finished_length(raw)]


def last_bytes(raw: bytes, count: int) -> bytes:
    """At most `count` bytes from the end, splitting no character or escape."""
    start = max(len(raw) - count, 0)
    for escape in _RAW_ESCAPE.finditer(raw, max(start - ESCAPE_BYTES, 0), start + ESCAPE_BYTES):
        if escape.start() < start < escape.end():
            return raw[escape.end() :]
    found = _CONTINUATION.match(raw, start)
    return raw[found.end() if found else start :]


def _gap(omitted: int) -> str:
    return f"[... {omitted} bytes left out ...]\n"


def _last_state(line: str) -> str:
    first, *others = line.rstrip("\r").rpartition("\r")[2].split("\b")
    if not others:
        return first
    kept = list(first)
    for piece in others:
        kept[-1:] = piece
    return "".join(kept)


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
    """How much of the start of a line was drawn over. Returns near its end may draw nothing."""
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
