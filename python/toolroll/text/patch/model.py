"""What a patch says, whichever format it came in."""

import re
from dataclasses import dataclass, field
from typing import Literal

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.document import require_unicode

# The first line, and the count of old lines, and of new ones; then any heading.
RANGES = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+\d{1,12}(?:,(\d{1,12}))? ?@@(.*)", re.DOTALL)

# What models put in place of the ranges.
_NO_RANGES = re.compile(r"@@ ?(?:(?:\.\.\.|-\S+ \+\S+)? ?@@(?!\S) ?|-[\d,]+ \+[\d,]+\s*$)?")

_QUOTED_CHARS = 80


@dataclass(slots=True)
class Chunk:
    """Lines marked ` `, `-` or `+`, without their `\\n`, and where they go.

    `line` is how many lines the patch says come before it. `old_open` and `new_open` say that
    the side's last line has no newline. A `verbatim` chunk that matches byte for byte brings its
    own line endings. One that quotes nothing is taken to match so only if it is `from_git`.
    """

    lines: list[tuple[str, str]] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    line: int | None = None
    at_end: bool = False
    old_open: bool = False
    new_open: bool = False
    verbatim: bool = False
    from_git: bool = False

    def side(self, mark: Literal["-", "+"]) -> list[str]:
        """The lines before (`-`) or after (`+`) the change."""
        return [text for kind, text in self.lines if kind in (" ", mark)]

    def place(self, ranges: re.Match[str]) -> None:
        # An empty range names the line before it.
        self.line = max(int(ranges[1]) - (ranges[2] != "0"), 0)

    def anchor(self, header: str) -> None:
        """Takes in the text of an `@@` line, if it has any besides its ranges."""
        text = _NO_RANGES.sub("", header, count=1)
        if text.strip():
            self.anchors.append(text)

    def end_without_newline(self) -> None:
        """Takes in git's marker after the last line so far."""
        mark, text = self.lines[-1]
        self.old_open |= mark != "+"
        self.new_open |= mark != "-"
        self.at_end = True
        if text.endswith("\r"):
            # This one is text. The next stands for the ending, which is dropped again.
            self.lines[-1] = (mark, text + "\r")


@dataclass(slots=True)
class Operation:
    """One file's part. `target` is where an update moves it, or where a copy goes."""

    kind: Literal["add", "update", "delete", "copy"]
    path: str
    chunks: list[Chunk] = field(default_factory=list)
    target: str | None = None
    executable: bool | None = None

    @property
    def starts_empty(self) -> bool:
        """Whether it is a diff from nothing, which is how `diff -N` writes a new file."""
        if self.target or len(self.chunks) != 1:
            return False
        chunk = self.chunks[0]
        return chunk.verbatim and not chunk.from_git and chunk.line == 0 and not chunk.side("-")

    @property
    def content(self) -> str:
        """The text of an added file."""
        text = "".join(line + "\n" for chunk in self.chunks for line in chunk.side("+"))
        if self.chunks and self.chunks[-1].new_open:
            return text[:-1].removesuffix("\r")
        return text


def split_lines(patch: str) -> list[str]:
    require_unicode(patch)
    work_limit.require_few_lines(patch, "The patch")
    return patch.split("\n")


def malformed(number: int, line: str, advice: str) -> ToolError:
    """The error for the line at index `number` of a patch."""
    return ToolError("patch_failed", f"Patch line {number + 1}, {quoted(line)}: {advice}")


def quoted(line: str) -> str:
    return repr(line if len(line) <= _QUOTED_CHARS else line[:_QUOTED_CHARS] + "...")
