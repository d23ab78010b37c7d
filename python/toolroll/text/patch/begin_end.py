"""The Begin/End Patch format."""

import re
from typing import Literal

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.patch.model import RANGES, Chunk, Operation, malformed, split_lines

Kind = Literal["add", "update", "delete"]

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_END_OF_FILE, _MOVE = "*** End of File", "*** Move to:"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)", re.DOTALL)
_KINDS: dict[str, Kind] = {"Add": "add", "Update": "update", "Delete": "delete"}


def parse(lines: list[str], start: int) -> list[Operation]:
    """The operations of the patch that begins at `lines[start]`."""
    if lines[start].strip() != _BEGIN:
        raise malformed(start, lines[start], f"the first line must be '{_BEGIN}'.")
    end = len(lines)
    while not lines[end - 1].strip():
        end -= 1
    if lines[end - 1].strip() != _END:
        raise malformed(end - 1, lines[end - 1], f"the last line must be '{_END}'.")
    end -= 1
    while lines[end - 1].rstrip() == _END:
        end -= 1
    bodies: list[_Body] = []
    for number in work_limit.checked(range(start + 1, end)):
        line = lines[number].removesuffix("\r")
        is_context = line.startswith(" ") and bodies and bodies[-1].operation.kind == "update"
        if not is_context and (header := _HEADER.fullmatch(line.strip())):
            if not header[2].strip():
                raise malformed(number, line, "name the file.")
            bodies.append(_Body(Operation(_KINDS[header[1]], header[2].strip())))
        elif bodies:
            bodies[-1].take(number, line)
        elif line.strip() and not line.lstrip().startswith("*** Environment ID:"):
            raise malformed(number, line, "expected '*** Add File: path', or Update or Delete.")
    return [body.finished() for body in bodies]


def parse_one(kind: Kind, path: str, diff: str, move_to: str | None) -> Operation:
    """The operation whose body is `diff`. Nothing in `diff` can name another file."""
    body = _Body(Operation(kind, path, target=move_to), may_move=False)
    for number, line in work_limit.checked(enumerate(split_lines(diff.removesuffix("\n")))):
        if line.rstrip() != _END:
            body.take(number, line.removesuffix("\r"))
    return body.finished()


class _Body:
    """Collects the lines under one file's header."""

    def __init__(self, operation: Operation, *, may_move: bool = True) -> None:
        self.operation = operation
        self._may_move = may_move
        self._chunk = Chunk()
        self._opened = False
        self._blanks = 0

    def take(self, number: int, line: str) -> None:
        if line.startswith("\\ ") and self._chunk.lines:
            self._chunk.end_without_newline()
        elif self.operation.kind == "update":
            self._take_update(number, line)
        elif not line.strip():
            self._blanks += 1
        elif self.operation.kind == "delete":
            raise malformed(number, line, "Delete File takes no lines.")
        elif line.startswith("+"):
            # An empty line between added ones is one whose + was forgotten.
            self._chunk.lines += [("+", "")] * (self._blanks if self._chunk.lines else 0)
            self._chunk.lines.append(("+", line[1:]))
            self._blanks = 0
        elif line.rstrip() != _END_OF_FILE:
            raise malformed(number, line, "each line of an added file must start with +.")

    def finished(self) -> Operation:
        self._close()
        operation = self.operation
        if self._chunk.anchors:
            fault = "its last @@ line has no lines after it"
        elif operation.kind == "update" and not (operation.chunks or operation.target):
            fault = "Update File needs a chunk or a move"
        else:
            return operation
        raise ToolError("patch_failed", f"{operation.path}: {fault}. Add the lines to change.")

    def _take_update(self, number: int, line: str) -> None:
        chunk = self._chunk
        if line.startswith("@@"):
            self._open(line)
        elif line.rstrip() == _END_OF_FILE and chunk.lines:
            chunk.at_end = True
            self._close()
        elif line.startswith(_MOVE) and self._may_move and line[len(_MOVE) :].strip():
            if self._opened or chunk.lines or self.operation.chunks or self.operation.target:
                raise malformed(number, line, "one move goes right after its Update File line.")
            self.operation.target = line[len(_MOVE) :].strip()
        elif line[:1] in (" ", "-", "+"):
            chunk.lines.append((line[0], line[1:]))
        elif line.strip():
            advice = "a chunk's lines must start with a space, - or +."
            raise malformed(number, line, "send one patch a call." if line == _END else advice)
        elif self._opened or chunk.lines:
            chunk.lines.append((" ", line))

    def _open(self, line: str) -> None:
        self._close()
        self._opened = True
        if ranges := RANGES.match(line):
            self._chunk.place(ranges)
            line = f"@@{ranges[4]}"
        self._chunk.anchor(line)

    def _close(self) -> None:
        if self._chunk.lines:
            self.operation.chunks.append(self._chunk)
            self._chunk, self._opened = Chunk(), False
