"""A command's raw bytes: how they are held, decoded and cleaned of terminal controls."""

import re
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

    def ends(self, count: int) -> "Captured":
        """At most `count` bytes of each end."""
        if self.size <= 2 * count:
            return self
        head = first_bytes(self.head, count)
        tail = last_bytes(self.tail if self.omitted else self.head, count)
        return Captured(head, tail, self.size - len(head) - len(tail))

    def kept(self) -> bytes:
        """The bytes that were kept, with a newline for any gap."""
        return self.head + b"\n" + self.tail if self.omitted else self.head

    def is_utf8(self) -> bool:
        """Whether the bytes that were kept decode without loss."""
        try:
            self.head.decode()
            self.tail.decode()
        except UnicodeDecodeError:
            return False
        return True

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
        return f"{self.head}{newline}{gap_line(self.omitted)}{self.tail}"


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def clean(text: str) -> str:
    """`text` without escapes, and with each redrawn line in its last state.

    Other control characters become U+FFFD.
    """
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


def gap_line(omitted: int) -> str:
    """The line that stands for bytes that were left out."""
    return f"[... {omitted} bytes left out ...]\n"


def _last_state(line: str) -> str:
    """A line as it ends up: the text after its last carriage return, with backspaces applied."""
    first, *others = line.rstrip("\r").rpartition("\r")[2].split("\b")
    if not others:
        return first
    kept = list(first)
    for piece in others:
        del kept[-1:]
        kept.extend(piece)
    return "".join(kept)
