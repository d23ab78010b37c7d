"""The parser of unified diffs, as git writes them and as models imitate them."""

import re
from dataclasses import dataclass, field
from itertools import islice

from toolroll import _native
from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.patch.begin_end import BEGIN_LINE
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
# The time stamp that `diff` puts after a name, in ISO or in `ctime` form, if a tab became spaces.
_DATE = re.compile(
    r" (?:\d\d(?:\d\d)?-\d\d-\d\d(?: \d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?(?: [-+]\d\d:?\d\d)?"
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d \d{4})$"
)
# The start of 1970 in some time zone, by which `diff -N` marks the side where a file is absent.
_EPOCH = re.compile(
    r"\s(?P<day>1969-12-31|1970-01-01) (?P<hour>\d\d):(?P<minute>\d\d):00(?:\.0+)?"
    r" (?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)$"
)
_BACKUP_SUFFIXES = (".orig", ".old", ".bak", "~")
# The line after the last hunk of a mail from `git format-patch`.
_MAIL_SIGNATURE = "-- "
_MAX_NAME_SPACES = 100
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
    # Whether it began with a `diff --git` line.
    is_git: bool = False
    # Whether its names have time stamps, and whether each of those is the start of 1970.
    is_dated: bool = False
    at_epoch: tuple[bool, bool] = (False, False)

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
            section = _FileSection(names, in_git_header=True, is_git=True)
            sections.append(section)
        elif _is_names_header(lines, at):
            if section is None or not section.in_git_header:
                section = _FileSection()
                sections.append(section)
            old, new = line.removeprefix("--- "), lines[at + 1].removeprefix("+++ ")
            section.set_names(_parse_name(old), _parse_name(new))
            section.is_dated = _DATE.search(new.replace("\t", " ")) is not None
            section.at_epoch = (_is_epoch(old), _is_epoch(new))
            following = at + 2
        elif BEGIN_LINE.fullmatch(line):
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
    prefixes = _folder_prefixes(sections)
    return [_to_file_patch(section, prefixes) for section in sections]


def _line_or_empty(lines: list[str], at: int) -> str:
    return lines[at] if at < len(lines) else ""


def _is_names_header(lines: list[str], at: int) -> bool:
    """Whether a `---` line and a `+++` line start at `lines[at]`."""
    return lines[at].startswith("--- ") and _line_or_empty(lines, at + 1).startswith("+++ ")


def _parse_hunk(lines: list[str], header: int, section: _FileSection) -> int:
    """Adds the hunk under `lines[header]` to `section`, and returns the index after it."""
    chunk = Chunk(from_unified=True, from_git="index" in section.extended_headers)
    chunk.from_program = chunk.from_git or section.is_dated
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

    Unquoted names may hold spaces, so the line is split where its halves agree after their first
    folders, or else in the middle. If neither works, the file was renamed or copied, and other
    headers name it.
    """
    if pair := re.fullmatch(f"({_QUOTED_NAME}) ({_QUOTED_NAME})", both):
        return _parse_name(pair[1]), _parse_name(pair[2])
    for space in islice(re.finditer(" ", both), _MAX_NAME_SPACES):
        old, new = both[: space.start()], both[space.end() :]
        if "/" in old and "/" in new and _without_folder(old) == _without_folder(new):
            return old, new
    half = len(both) // 2
    return (both[:half], both[half + 1 :]) if both[half : half + 1] == " " else (None, None)


def _parse_name(text: str) -> str | None:
    """The name in a header, unquoted and without any date after it. None for /dev/null."""
    if quoted := re.match(_QUOTED_NAME, text):
        raw = re.sub(rb"\\([0-3][0-7]{2}|.)", _unescape, quoted[0][1:-1].encode())
        return _native.show_name(raw)
    name = text.partition("\t")[0] if "\t" in text else _DATE.sub("", text.strip()).rstrip()
    return None if name == "/dev/null" else name


def _is_epoch(header: str) -> bool:
    if not (date := _EPOCH.search(header)):
        return False
    minutes = int(date["hour"]) * 60 + int(date["minute"])
    if date["day"].startswith("1969"):
        minutes -= 24 * 60
    zone = int(date["zone_hours"]) * 60 + int(date["zone_minutes"])
    return minutes == (zone if date["sign"] == "+" else -zone)


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    is_octal = len(code) == 3
    return bytes([int(code, 8) if is_octal else _ESCAPES.get(code[0], code[0])])


def _without_folder(name: str) -> str:
    """`name` without its first folder, if it has one."""
    return name.partition("/")[2].lstrip("/") or name


def _folder_prefixes(sections: list[_FileSection]) -> tuple[str, str]:
    """What comes before the old and the new paths, as in `diff -r old new`. By default, git's."""
    for section in sections:
        old, new = section.names
        if old and new and _differ_in_prefix(section):
            return old.partition("/")[0] + "/", new.partition("/")[0] + "/"
    return "a/", "b/"


def _differ_in_prefix(section: _FileSection) -> bool:
    """Whether a program wrote two names that differ only in their first folder."""
    old, new = section.names
    if not (old and new and "/" in old and "/" in new and (section.is_git or section.is_dated)):
        return False
    is_rename = any(key.endswith(" to") for key in section.extended_headers)
    return old != new and _without_folder(old) == _without_folder(new) and not is_rename


def _paths(section: _FileSection, prefixes: tuple[str, str]) -> tuple[str | None, str | None]:
    """The old and new path without prefixes. None is for the side where the file is absent."""
    headers = section.extended_headers
    for verb in ("rename", "copy"):
        if f"{verb} from" in headers and f"{verb} to" in headers:
            return _parse_name(headers[f"{verb} from"]), _parse_name(headers[f"{verb} to"])
    old, new = section.names
    if old and new:
        both_prefixed = old.startswith(_PATH_PREFIXES) and new.startswith(_PATH_PREFIXES)
        is_no_move = section.is_git or any(section.at_epoch)
        if (is_no_move and _differ_in_prefix(section)) or (both_prefixed and old[:2] != new[:2]):
            old, new = _without_folder(old), _without_folder(new)
        elif new == f"b/{old}":
            new = old
        elif old == f"a/{new}":
            old = new
        if old.removeprefix(new) in _BACKUP_SUFFIXES:
            old = new  # `diff file.orig file` is no move.
    elif old:
        old = old.removeprefix(prefixes[0])
    elif new:
        new = new.removeprefix(prefixes[1])
    old_at_epoch, new_at_epoch = section.at_epoch
    chunks = section.chunks
    if "new file mode" in headers or (old_at_epoch and not any(map(Chunk.old_lines, chunks))):
        old = None
    if "deleted file mode" in headers or (new_at_epoch and not any(map(Chunk.new_lines, chunks))):
        new = None
    return old, new


def _git_path(section: _FileSection) -> str | None:
    """The one file that git takes a diff without its own headers to change. It never moves one.

    That is the new name without its first folder, or the old name if the new only adds to its end.
    """
    old, new = section.names
    if section.is_git or not (name := new or old):
        return None
    if "/" not in name:
        return old if old and name.startswith(old) else name
    if old and "/" in old and _without_folder(name).startswith(_without_folder(old)):
        name = old
    return _without_folder(name)


def _to_file_patch(section: _FileSection, prefixes: tuple[str, str]) -> FilePatch:
    patch = _patch_for_paths(section, *_paths(section, prefixes))
    patch.from_unified = True
    if (git_path := _git_path(section)) != patch.path or patch.target:
        patch.git_path = git_path
    return patch


def _patch_for_paths(section: _FileSection, old: str | None, new: str | None) -> FilePatch:
    """What `section` does to a file. `old` and `new` are its paths, None for an absent side."""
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
