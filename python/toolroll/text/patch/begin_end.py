"""The parser of the Begin/End Patch format, which OpenAI's models write."""

import re
from typing import Literal

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.patch.model import RANGES, Chunk, FilePatch, malformed, split_lines

Kind = Literal["add", "update", "delete"]

_BEGIN = "*** Begin Patch"
_END = "*** End Patch"
_END_OF_FILE = "*** End of File"
_MOVE = "*** Move to:"
_FILE_HEADER = re.compile(r"\*\*\* (?P<verb>Add|Update|Delete) File:(?P<path>.*)", re.DOTALL)
_KINDS: dict[str, Kind] = {"Add": "add", "Update": "update", "Delete": "delete"}


def parse(lines: list[str], start: int) -> list[FilePatch]:
    """Parses the patch that begins at `lines[start]`."""
    if lines[start].strip() != _BEGIN:
        raise malformed(start, lines[start], f"the first line must be '{_BEGIN}'.")
    parsers: list[_FileBodyParser] = []
    for index in work_limit.checked(range(start + 1, _end_of_body(lines))):
        line = lines[index].removesuffix("\r")
        # A header may be indented, except in an update, where such a line is context.
        is_context = line.startswith(" ") and parsers and parsers[-1].patch.kind == "update"
        if not is_context and (header := _FILE_HEADER.fullmatch(line.strip())):
            if not (path := header["path"].strip()):
                raise malformed(index, line, "name the file.")
            parsers.append(_FileBodyParser(FilePatch(_KINDS[header["verb"]], path)))
        elif parsers:
            parsers[-1].feed(index, line)
        elif line.strip() and not line.lstrip().startswith("*** Environment ID:"):
            raise malformed(index, line, "expected '*** Add File: path', or Update or Delete.")
    return [parser.finish() for parser in parsers]


def parse_one(kind: Kind, path: str, diff: str, move_to: str | None) -> FilePatch:
    """Parses `diff` as the lines under one file's header. Nothing in it can name another file."""
    parser = _FileBodyParser(FilePatch(kind, path, target=move_to), may_move=False)
    for index, line in work_limit.checked(enumerate(split_lines(diff.removesuffix("\n")))):
        if line.rstrip() != _END:
            parser.feed(index, line.removesuffix("\r"))
    return parser.finish()


def _end_of_body(lines: list[str]) -> int:
    """The index of the closing `*** End Patch`, or of the first if it is repeated."""
    end = len(lines) - 1
    while not lines[end].strip():
        end -= 1
    if lines[end].strip() != _END:
        raise malformed(end, lines[end], f"the last line must be '{_END}'.")
    while lines[end - 1].rstrip() == _END:
        end -= 1
    return end


class _FileBodyParser:
    """Parses the lines under one file's header into the chunks of `patch`."""

    def __init__(self, patch: FilePatch, *, may_move: bool = True) -> None:
        self.patch = patch
        self._may_move = may_move
        self._chunk = Chunk()
        self._chunk_has_header = False
        self._pending_blank_lines = 0

    def feed(self, index: int, line: str) -> None:
        """Takes the next line. `index` is its place in the whole patch, for errors."""
        if line.startswith("\\ ") and self._chunk.lines:
            self._chunk.mark_no_newline()
        elif self.patch.kind == "update":
            self._feed_update(index, line)
        elif not line.strip():
            self._pending_blank_lines += 1
        elif self.patch.kind == "delete":
            raise malformed(index, line, "Delete File takes no lines.")
        elif line.startswith("+"):
            if self._chunk.lines:
                # An empty line between added ones is one whose + was forgotten.
                self._chunk.lines += [("+", "")] * self._pending_blank_lines
            self._chunk.lines.append(("+", line[1:]))
            self._pending_blank_lines = 0
        elif line.rstrip() != _END_OF_FILE:
            raise malformed(index, line, "each line of an added file must start with +.")

    def finish(self) -> FilePatch:
        self._end_chunk()
        patch = self.patch
        if self._chunk.anchors:
            fault = "its last @@ line has no lines after it"
        elif patch.kind == "update" and not (patch.chunks or patch.target):
            fault = "Update File needs a chunk or a move"
        else:
            return patch
        raise ToolError("patch_failed", f"{patch.path}: {fault}. Add the lines to change.")

    def _feed_update(self, index: int, line: str) -> None:
        chunk = self._chunk
        in_chunk = self._chunk_has_header or bool(chunk.lines)
        if line.startswith("@@"):
            self._feed_chunk_header(line)
        elif line.rstrip() == _END_OF_FILE and chunk.lines:
            chunk.at_end = True
            self._end_chunk()
        elif line.startswith(_MOVE) and self._may_move and (target := line[len(_MOVE) :].strip()):
            if in_chunk or self.patch.chunks or self.patch.target:
                raise malformed(index, line, "one move goes right after its Update File line.")
            self.patch.target = target
        elif line.startswith((" ", "-", "+")):
            chunk.lines.append((line[0], line[1:]))
        elif line == _END:
            raise malformed(index, line, "send one patch a call.")
        elif line.strip():
            raise malformed(index, line, "a chunk's lines must start with a space, - or +.")
        elif in_chunk:
            chunk.lines.append((" ", line))

    def _feed_chunk_header(self, line: str) -> None:
        self._end_chunk()
        self._chunk_has_header = True
        if ranges := RANGES.match(line):
            self._chunk.set_position(ranges)
            line = f"@@{ranges['heading']}"
        self._chunk.add_anchor(line)

    def _end_chunk(self) -> None:
        """Starts a new chunk, unless this one has no lines yet: several headers may share one."""
        if self._chunk.lines:
            self.patch.chunks.append(self._chunk)
            self._chunk = Chunk()
            self._chunk_has_header = False
