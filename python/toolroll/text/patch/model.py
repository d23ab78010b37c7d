"""A parsed patch, whichever format it came in, and what the two parsers share."""

import re
from dataclasses import dataclass, field
from typing import Literal

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.alignment import MarkedLine
from toolroll.text.document import require_unicode

# A header with line numbers, such as `@@ -3,2 +3,4 @@ def main():`.
RANGES = re.compile(
    r"@@ -(?P<old_start>\d{1,12})(?:,(?P<old_count>\d{1,12}))?"
    r" \+\d{1,12}(?:,(?P<new_count>\d{1,12}))? ?@@(?P<heading>.*)",
    re.DOTALL,
)

# The `@@` of any other header, with whatever a model put in place of the line numbers.
_HEADER_PREFIX = re.compile(r"@@ ?(?:(?:\.\.\.|-\S+ \+\S+)? ?@@(?!\S) ?|-[\d,]+ \+[\d,]+\s*$)?")

_EXCERPT_CHARS = 80


@dataclass(slots=True)
class Chunk:
    """One run of changed lines with their context, and where it goes. git calls it a hunk."""

    lines: list[MarkedLine] = field(default_factory=list)
    # The text of its `@@ text` headers: lines of the file to find first, each below the last.
    anchors: list[str] = field(default_factory=list)
    # How many lines of the old file come before it, if its header has line numbers.
    lines_before: int | None = None
    # Whether it must match at the end of the file.
    at_end: bool = False
    # Whether the last line before, and after, the change has no newline.
    old_lacks_newline: bool = False
    new_lacks_newline: bool = False
    # Whether it is from a unified diff, whose lines may bring their own endings.
    from_unified: bool = False
    # Whether that diff has git's `index` header, and so was not written by hand.
    from_git: bool = False
    # Whether a program wrote it: git, or `diff`, which dates its files. Then no line is misquoted.
    from_program: bool = False

    def old_lines(self) -> list[str]:
        """The context and removed lines."""
        return [text for mark, text in self.lines if mark != "+"]

    def new_lines(self) -> list[str]:
        """The context and added lines."""
        return [text for mark, text in self.lines if mark != "-"]

    def added_lines(self) -> list[str]:
        return [text for mark, text in self.lines if mark == "+"]

    @property
    def has_context(self) -> bool:
        return any(mark == " " for mark, _ in self.lines)

    def set_position(self, ranges: re.Match[str]) -> None:
        """Takes `lines_before` from a match of `RANGES`."""
        start = int(ranges["old_start"])
        # An empty range names the line before it.
        self.lines_before = start if ranges["old_count"] == "0" else max(start - 1, 0)

    def add_anchor(self, header: str) -> None:
        """Adds the text of an `@@` line as an anchor, if it has any."""
        text = _HEADER_PREFIX.sub("", header, count=1)
        if text.strip():
            self.anchors.append(text)

    def mark_no_newline(self) -> None:
        """Records that `\\ No newline at end of file` follows the last line so far."""
        mark, text = self.lines[-1]
        if mark != "+":
            self.old_lacks_newline = True
        if mark != "-":
            self.new_lacks_newline = True
        self.at_end = True
        if text.endswith("\r"):
            # With no newline after it, this `\r` is content. Later steps strip one `\r` from a line
            # as part of its ending, so they are given a second one to strip.
            self.lines[-1] = (mark, text + "\r")


@dataclass(slots=True)
class FilePatch:
    """One file's part of a patch.

    `target` is where an update moves the file, or where a copy goes. `executable` is None unless
    the patch sets the mode.
    """

    kind: Literal["add", "update", "delete", "copy"]
    path: str
    chunks: list[Chunk] = field(default_factory=list)
    target: str | None = None
    executable: bool | None = None
    # Whether it is from a unified diff, whose parts all start from the files as they were before.
    from_unified: bool = False
    # The file that `git apply` takes the names to mean, where a model could mean another by them.
    git_path: str | None = None

    @property
    def starts_empty(self) -> bool:
        """Whether it is a diff from nothing, which is how `diff -N` writes a new file."""
        if self.target or len(self.chunks) != 1:
            return False
        chunk = self.chunks[0]
        only_adds_at_top = chunk.lines_before == 0 and not chunk.old_lines()
        return chunk.from_unified and not chunk.from_git and only_adds_at_top

    @property
    def content(self) -> str:
        """The text of an added file."""
        text = "".join(line + "\n" for chunk in self.chunks for line in chunk.new_lines())
        if self.chunks and self.chunks[-1].new_lacks_newline:
            return text.removesuffix("\n").removesuffix("\r")
        return text


def split_lines(patch: str) -> list[str]:
    """The lines of a patch, which must be valid Unicode and within the limit on lines."""
    require_unicode(patch)
    work_limit.require_few_lines(patch, "The patch")
    return patch.split("\n")


def malformed(index: int, line: str, advice: str) -> ToolError:
    """The error for the line at `index` of a patch."""
    return ToolError("patch_failed", f"Patch line {index + 1}, {quoted_start(line)}: {advice}")


def quoted_start(line: str) -> str:
    """The start of `line` in quotes, for a message."""
    return repr(line if len(line) <= _EXCERPT_CHARS else line[:_EXCERPT_CHARS] + "...")
