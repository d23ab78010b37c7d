"""The parser of the Begin/End Patch format, which OpenAI's models write."""

import re
from typing import Literal

from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.patch.model import RANGES, Chunk, FilePatch, malformed, split_lines

Kind = Literal["add", "update", "delete"]

_BEGIN = "*** Begin Patch"
_END = "*** End Patch"


def _marker(words: str) -> re.Pattern[str]:
    """A line of the format's own, with the slips that leave its meaning plain.

    Those are another case, other spacing, and more or fewer stars, also at the end.
    """
    return re.compile(rf"\*{{2,5}}[ \t]*(?:{words})", re.IGNORECASE | re.DOTALL)


_CLOSE = r"[\s*:.]*"
BEGIN_LINE = _marker(rf"(?:begin|start)[ _]*(?:of )?patch{_CLOSE}")
_END_LINE = _marker(rf"end[ _]*(?:of )?patch{_CLOSE}")
_END_OF_FILE = _marker(rf"(?:end[ _]*(?:of[ _])?file|eof){_CLOSE}")
_MOVE = _marker(r"(?:move|rename)(?: file)?[ _]*to(?: *:|\s)(?P<path>.*)")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("add", "create", "new"), "add"),
    **dict.fromkeys(("update", "edit", "modify"), "update"),
    **dict.fromkeys(("delete", "remove"), "delete"),
}
_FILE_HEADER = _marker(rf"(?a:(?P<verb>{'|'.join(_KINDS)}))(?:[ _]*file(?: *:|\s)| *:)(?P<path>.*)")


def parse(lines: list[str], start: int) -> list[FilePatch]:
    """Parses the patch that begins at `lines[start]`."""
    if not BEGIN_LINE.fullmatch(lines[start].strip()):
        raise malformed(start, lines[start], f"the first line must be '{_BEGIN}'.")
    parsers: list[_FileBodyParser] = []
    for index in work_limit.checked(range(start + 1, _end_of_body(lines))):
        line = lines[index].removesuffix("\r")
        # A header may be indented, except in an update, where such a line is context.
        is_context = line.startswith(" ") and parsers and parsers[-1].patch.kind == "update"
        if not is_context and (header := _FILE_HEADER.fullmatch(line.strip())):
            if not (path := _path(header)):
                raise malformed(index, line, "name the file.")
            parsers.append(_FileBodyParser(FilePatch(_KINDS[header["verb"].lower()], path)))
        elif parsers:
            parsers[-1].feed(index, line)
        elif not _is_preamble(line.strip()):
            raise malformed(index, line, "expected '*** Add File: path', or Update or Delete.")
    return [parser.finish() for parser in parsers]


def parse_one(kind: Kind, path: str, diff: str, move_to: str | None) -> FilePatch:
    """Parses `diff` as the lines under one file's header. Nothing in it can name another file."""
    parser = _FileBodyParser(FilePatch(kind, path, target=move_to), may_move=False)
    for index, line in work_limit.checked(enumerate(split_lines(diff.removesuffix("\n")))):
        if not _END_LINE.fullmatch(line):
            parser.feed(index, line.removesuffix("\r"))
    return parser.finish()


def _path(header: re.Match[str]) -> str:
    """The path in a header, without closing stars or quotation marks around it."""
    path = header["path"].strip()
    if path.endswith(" ***"):
        path = path.removesuffix("***").rstrip()
    is_quoted = len(path) > 2 and path[0] == path[-1] and path[0] in "`'\""
    return path[1:-1] if is_quoted else path


def _is_preamble(line: str) -> bool:
    """Whether `line` may come before the first file's header, where it means nothing."""
    return not line or line.startswith("*** Environment ID:") or bool(BEGIN_LINE.fullmatch(line))


def _end_of_body(lines: list[str]) -> int:
    """The index of the closing `*** End Patch`, or of the first if it is repeated."""
    end = len(lines) - 1
    while not lines[end].strip():
        end -= 1
    if not _END_LINE.fullmatch(lines[end].strip()):
        raise malformed(end, lines[end], f"the last line must be '{_END}'.")
    while _END_LINE.fullmatch(lines[end - 1]):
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
        elif not _END_OF_FILE.fullmatch(line):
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
        elif _END_OF_FILE.fullmatch(line) and chunk.lines:
            chunk.at_end = True
            self._end_chunk()
        elif self._may_move and (move := _MOVE.fullmatch(line)) and (target := _path(move)):
            if in_chunk or self.patch.chunks or self.patch.target:
                raise malformed(index, line, "one move goes right after its Update File line.")
            self.patch.target = target
        elif line.startswith((" ", "-", "+")):
            chunk.lines.append((line[0], line[1:]))
        elif _END_LINE.fullmatch(line):
            raise malformed(index, line, "send one patch a call.")
        elif line.strip():
            raise malformed(index, line, "a chunk's lines must start with a space, - or +.")
        elif in_chunk:
            chunk.lines.append((" ", line))

    def _feed_chunk_header(self, line: str) -> None:
        if self._holds_diff_names():
            self._chunk = Chunk()
        self._end_chunk()
        self._chunk_has_header = True
        if ranges := RANGES.match(line):
            self._chunk.set_position(ranges)
            line = f"@@{ranges['heading']}"
        self._chunk.add_anchor(line)

    def _holds_diff_names(self) -> bool:
        """Whether the lines so far are a unified diff's `---` and `+++` lines for this file."""
        lines = self._chunk.lines
        if self._chunk_has_header or self.patch.chunks or [mark for mark, _ in lines] != ["-", "+"]:
            return False
        (_, old), (_, new) = lines
        return old.startswith("-- ") and new.startswith("++ ") and old.endswith(self.patch.path)

    def _end_chunk(self) -> None:
        """Starts a new chunk, unless this one has no lines yet: several headers may share one."""
        if self._chunk.lines:
            self.patch.chunks.append(self._chunk)
            self._chunk = Chunk()
            self._chunk_has_header = False
