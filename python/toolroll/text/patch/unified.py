"""The parser of unified diffs, as git writes them and as models imitate them."""

import re
from dataclasses import dataclass, field

from toolroll import _native
from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.patch.model import RANGES, Chunk, FilePatch, malformed

_GIT_HEADER = "diff --git "
# One of the lines that git puts between `diff --git` and the first hunk.
_EXTENDED_HEADER = re.compile(
    r"(?P<key>(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|index|(?:dis)?similarity index|Binary files|GIT binary) (?P<value>.*)"
)
_QUOTED_NAME = r'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
# What git puts before paths, by default and with `diff.mnemonicPrefix`.
_PATH_PREFIXES = ("a/", "b/", "c/", "i/", "o/", "w/")
_BACKUP_SUFFIXES = (".orig", ".old", ".bak", "~")
# The line after the last hunk of a mail from `git format-patch`.
_MAIL_SIGNATURE = "-- "
_SYMLINK_MODE = "120000"
_REGULAR_FILE_MODES = "100"


@dataclass
class _FileSection:
    """One file's headers and hunks, as written."""

    # The old and new name, still with their prefixes. None stands for /dev/null.
    names: tuple[str | None, str | None] = (None, None)
    extended_headers: dict[str, str] = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    # True from a `diff --git` line until its `---` and `+++` lines or its first hunk.
    in_git_header: bool = False

    def set_names(self, old: str | None, new: str | None) -> None:
        """Records the `---` and `+++` lines."""
        if all(self.names) and (old is None) != (new is None):
            # The `diff --git` line's names are kept, since it takes two to recognise prefixes.
            key = "new file mode" if old is None else "deleted file mode"
            self.extended_headers.setdefault(key, "100644")
        else:
            self.names = (old, new)
        self.in_git_header = False


def parse(lines: list[str], at: int) -> list[FilePatch]:
    """Parses the diff from `lines[at]` on. Prose before a file's header is skipped."""
    first_header = next((line for line in lines if line.startswith((_GIT_HEADER, "+++ "))), "")
    if first_header.endswith("\r"):
        # git never ends a header so: the whole patch was saved with CRLF.
        lines = [line.removesuffix("\r") for line in lines]
    sections: list[_FileSection] = []
    section = None
    while at < len(lines):
        work_limit.check()
        line = lines[at]
        following = at + 1
        if line.startswith(_GIT_HEADER):
            names = _parse_git_names(line.removeprefix(_GIT_HEADER))
            section = _FileSection(names, in_git_header=True)
            sections.append(section)
        elif _is_names_header(lines, at):
            if section is None or not section.in_git_header:
                section = _FileSection()
                sections.append(section)
            old, new = line.removeprefix("--- "), lines[at + 1].removeprefix("+++ ")
            section.set_names(_parse_name(old), _parse_name(new))
            following = at + 2
        elif line.startswith("*** Begin Patch"):
            raise malformed(at, line, "nothing may come before this line.")
        elif line.startswith("@@"):
            if section is None:
                raise malformed(at, line, "put '--- a/path' and '+++ b/path' lines before it.")
            section.in_git_header = False
            following = _parse_hunk(lines, at, section)
        elif section and section.in_git_header and (header := _EXTENDED_HEADER.match(line)):
            section.extended_headers[header["key"]] = header["value"]
        elif line == _MAIL_SIGNATURE or line.startswith(("From ", "commit ")):
            section = None
        elif section and line.startswith(("+", "-")):
            raise malformed(at, line, "it is outside any hunk. Context lines start with a space.")
        at = following
    return _copies_first([_to_file_patch(section) for section in sections])


def _line_or_empty(lines: list[str], at: int) -> str:
    return lines[at] if at < len(lines) else ""


def _is_names_header(lines: list[str], at: int) -> bool:
    """Whether a `---` line and a `+++` line start at `lines[at]`."""
    return lines[at].startswith("--- ") and _line_or_empty(lines, at + 1).startswith("+++ ")


def _parse_hunk(lines: list[str], header: int, section: _FileSection) -> int:
    """Adds the hunk under `lines[header]` to `section`, and returns the index after it."""
    chunk = Chunk(from_unified=True, from_git="index" in section.extended_headers)
    end = None
    if ranges := RANGES.match(lines[header]):
        chunk.set_position(ranges)
        old_count, new_count = int(ranges["old_count"] or 1), int(ranges["new_count"] or 1)
        end = _end_by_counts(lines, header + 1, old_count, new_count)
    else:
        chunk.add_anchor(lines[header])
    if end is None:
        end = _end_by_next_header(lines, header + 1)
    for at in range(header + 1, end):
        line = lines[at]
        if line.startswith("\\") and chunk.lines:
            chunk.mark_no_newline()
        elif line in ("", "\r"):
            chunk.lines.append((" ", line))
        elif line[0] in " -+":
            chunk.lines.append((line[0], line[1:]))
        else:
            raise malformed(at, line, "a hunk's lines must start with a space, - or +.")
    if not chunk.lines:
        raise malformed(header, lines[header], "the hunk has no lines.")
    section.chunks.append(chunk)
    return end


def _end_by_counts(lines: list[str], at: int, old_left: int, new_left: int) -> int | None:
    """Where the header's line counts end the hunk, or None if they are wrong."""
    while at < len(lines) and (old_left > 0 or new_left > 0 or lines[at].startswith("\\")):
        mark = lines[at][:1]
        if mark in ("", "\r", " "):
            old_left -= 1
            new_left -= 1
        elif mark == "-":
            old_left -= 1
        elif mark == "+":
            new_left -= 1
        elif mark != "\\":
            return None
        at += 1
    if old_left or new_left or _hunk_continues(lines, at):
        return None
    return at


def _hunk_continues(lines: list[str], at: int) -> bool:
    """Whether the next line from `at` on that is not empty looks like more of a hunk."""
    if _line_or_empty(lines, at) == _MAIL_SIGNATURE and _line_or_empty(lines, at + 1)[:1].isalnum():
        return False
    while at < len(lines) and not lines[at]:
        at += 1
    return at < len(lines) and lines[at][0] in " -+" and not _is_names_header(lines, at)


def _end_by_next_header(lines: list[str], start: int) -> int:
    """Where a hunk ends if its counts are missing or wrong. Empty last lines are left out."""
    end = start
    while end < len(lines):
        if lines[end].startswith(("@@", "diff ")) or _is_names_header(lines, end):
            break
        end += 1
    while end > start and not lines[end - 1]:
        end -= 1
    return end


def _parse_git_names(both: str) -> tuple[str | None, str | None]:
    """The two names of a `diff --git` line.

    Unquoted names may hold spaces, so the line is split in the middle. If they differ in length,
    the file was renamed or copied, and other headers name it.
    """
    if pair := re.fullmatch(f"({_QUOTED_NAME}) ({_QUOTED_NAME})", both):
        return _parse_name(pair[1]), _parse_name(pair[2])
    half = len(both) // 2
    return (both[:half], both[half + 1 :]) if both[half : half + 1] == " " else (None, None)


def _parse_name(text: str) -> str | None:
    """The name in a header, unquoted and without any date after it. None for /dev/null."""
    if quoted := re.match(_QUOTED_NAME, text):
        raw = re.sub(rb"\\([0-3][0-7]{2}|.)", _unescape, quoted[0][1:-1].encode())
        return _native.show_name(raw)
    name = text.partition("\t")[0] if "\t" in text else text.strip()
    return None if name == "/dev/null" else name


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    is_octal = len(code) == 3
    return bytes([int(code, 8) if is_octal else _ESCAPES.get(code[0], code[0])])


def _paths(section: _FileSection) -> tuple[str | None, str | None]:
    """The old and new path without prefixes. None is for the side where the file is absent."""
    headers = section.extended_headers
    for verb in ("rename", "copy"):
        if f"{verb} from" in headers and f"{verb} to" in headers:
            return _parse_name(headers[f"{verb} from"]), _parse_name(headers[f"{verb} to"])
    old, new = section.names
    if old and new:
        if old[:2] != new[:2] and old.startswith(_PATH_PREFIXES) and new.startswith(_PATH_PREFIXES):
            old, new = old[2:], new[2:]
        if old.removeprefix(new) in _BACKUP_SUFFIXES:
            old = new  # `diff file.orig file` is no move.
    elif old:
        old = old.removeprefix("a/")
    elif new:
        new = new.removeprefix("b/")
    if "new file mode" in headers:
        old = None
    if "deleted file mode" in headers:
        new = None
    return old, new


def _to_file_patch(section: _FileSection) -> FilePatch:
    old, new = _paths(section)
    headers, chunks = section.extended_headers, section.chunks
    if not (path := old or new):
        raise ToolError("patch_failed", "A header names no file. Use '--- a/path', '+++ b/path'.")
    if new is None:
        is_link = headers.get("deleted file mode") == _SYMLINK_MODE
        return FilePatch("delete", path, [] if is_link else chunks)

    def refusal(reason: str) -> ToolError:
        return ToolError("patch_failed", f"{path}: {reason}")

    if "Binary files" in headers or "GIT binary" in headers:
        raise refusal("a binary diff cannot be applied. Leave it out.")
    new_mode = headers.get("new mode") or headers.get("new file mode")
    # A mode that does not change is at the end of the `index` line.
    mode = new_mode or headers.get("index", "").partition(" ")[2]
    if mode and not mode.startswith(_REGULAR_FILE_MODES):
        raise refusal("a diff cannot make or change a link or submodule. Leave it out.")
    executable = None if new_mode is None else new_mode.endswith("755")
    if old is None:
        if any(chunk.old_lines() for chunk in chunks):
            raise refusal("each line of a new file must start with +.")
        return FilePatch("add", path, chunks, executable=executable)
    if not chunks and old == new and not new_mode:
        raise refusal("its header has no hunk after it. Add the lines to change.")
    target = None if old == new else new
    return FilePatch("copy" if "copy to" in headers else "update", old, chunks, target, executable)


def _copies_first(patches: list[FilePatch]) -> list[FilePatch]:
    """Moves each copy before the first change to its source, unless the diff adds that source.

    git copies from a file as it was before the diff, wherever in the diff the copy stands.
    """
    first_mention: dict[str, int] = {}
    for index, patch in enumerate(patches):
        first_mention.setdefault(patch.path, index)

    def position(index: int) -> tuple[int, int]:
        source = first_mention[patches[index].path]
        if patches[index].kind == "copy" and patches[source].kind != "add":
            return source, 0
        return index, 1

    return [patches[index] for index in sorted(range(len(patches)), key=position)]
