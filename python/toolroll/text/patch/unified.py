"""Unified diffs, as git writes them and as models imitate them."""

import re
from dataclasses import dataclass, field

from toolroll import _native
from toolroll.errors import ToolError
from toolroll.text import work_limit
from toolroll.text.patch.model import RANGES, Chunk, Operation, malformed

_GIT = "diff --git "
_FACT = re.compile(
    r"((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|index|(?:dis)?similarity index|Binary files|GIT binary) (.*)"
)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_PREFIXES = ("a/", "b/", "c/", "i/", "o/", "w/")
_BACKUPS = (".orig", ".old", ".bak", "~")
_SIGNATURE = "-- "


@dataclass
class _Section:
    """One file's headers and hunks. `names` are still prefixed, and None for /dev/null."""

    names: tuple[str | None, str | None] = (None, None)
    facts: dict[str, str] = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    awaits_names: bool = False

    def name(self, old: str | None, new: str | None) -> None:
        """Takes in the --- and +++ lines. For /dev/null, git's own header tells the prefixes."""
        if all(self.names) and (old is None) != (new is None):
            self.facts.setdefault("new file mode" if old is None else "deleted file mode", "100644")
        else:
            self.names = (old, new)
        self.awaits_names = False


def parse(lines: list[str], at: int) -> list[Operation]:
    """The operations of the diff from `lines[at]` on. Prose before a file's header is skipped."""
    if next((line for line in lines if line.startswith((_GIT, "+++ "))), "").endswith("\r"):
        # git never ends a header so: the whole patch was saved with CRLF.
        lines = [line.removesuffix("\r") for line in lines]
    sections: list[_Section] = []
    section = None
    while at < len(lines):
        work_limit.check()
        line = lines[at]
        if line.startswith(_GIT):
            sections.append(section := _Section(_git_names(line[len(_GIT) :]), awaits_names=True))
        elif _names_at(lines, at):
            if section is None or not section.awaits_names:
                sections.append(section := _Section())
            at += 1
            section.name(_name(line[4:]), _name(lines[at][4:]))
        elif line.startswith("*** Begin Patch"):
            raise malformed(at, line, "nothing may come before this line.")
        elif line.startswith("@@"):
            if section is None:
                raise malformed(at, line, "put '--- a/path' and '+++ b/path' lines before it.")
            section.awaits_names = False
            at = _hunk(lines, at, section) - 1
        elif section and section.awaits_names and (fact := _FACT.match(line)):
            section.facts[fact[1]] = fact[2]
        elif line == _SIGNATURE or line.startswith(("From ", "commit ")):
            section = None
        elif section and line.startswith(("+", "-")):
            raise malformed(at, line, "it is outside any hunk. Context lines start with a space.")
        at += 1
    return _copies_first([_operation(section) for section in sections])


def _names_at(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")


def _hunk(lines: list[str], header: int, section: _Section) -> int:
    """Adds the hunk under `lines[header]`, and returns the index after it."""
    chunk = Chunk(verbatim=True, from_git="index" in section.facts)
    end = None
    if ranges := RANGES.match(lines[header]):
        chunk.place(ranges)
        end = _counted_end(lines, header + 1, int(ranges[2] or 1), int(ranges[3] or 1))
    else:
        chunk.anchor(lines[header])
    end = end or _apparent_end(lines, header + 1)
    for at in range(header + 1, end):
        line = lines[at]
        if line.startswith("\\") and chunk.lines:
            chunk.end_without_newline()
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


def _counted_end(lines: list[str], at: int, old: int, new: int) -> int | None:
    """Where the header's counts end the hunk, or None if they are wrong."""
    while at < len(lines) and (old > 0 or new > 0 or lines[at].startswith("\\")):
        mark = lines[at][:1]
        if mark not in ("", "\r", " ", "-", "+", "\\"):
            return None
        old -= mark not in ("+", "\\")
        new -= mark not in ("-", "\\")
        at += 1
    after = next((n for n in range(at, len(lines)) if lines[n]), None)
    goes_on = after is not None and lines[after][0] in " -+" and not _names_at(lines, after)
    signed = lines[at : at + 1] == [_SIGNATURE] and "".join(lines[at + 1 : at + 2])[:1].isalnum()
    return None if old or new or (goes_on and not signed) else at


def _apparent_end(lines: list[str], start: int) -> int:
    end = start
    while end < len(lines) and not (
        lines[end].startswith(("@@", "diff ")) or _names_at(lines, end)
    ):
        end += 1
    while end > start and not lines[end - 1]:
        end -= 1
    return end


def _git_names(both: str) -> tuple[str | None, str | None]:
    """Unquoted names may hold spaces, but differ in length only where other headers name them."""
    if pair := re.fullmatch(f"({_QUOTED}) ({_QUOTED})", both):
        return _name(pair[1]), _name(pair[2])
    half = len(both) // 2
    return (both[:half], both[half + 1 :]) if both[half : half + 1] == " " else (None, None)


def _name(text: str) -> str | None:
    if quoted := re.match(_QUOTED, text):
        raw = re.sub(rb"\\([0-3][0-7]{2}|.)", _unescape, quoted[0][1:-1].encode())
        return _native.show_name(raw)
    name = text.partition("\t")[0] if "\t" in text else text.strip()
    return None if name == "/dev/null" else name


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])


def _paths(section: _Section) -> tuple[str | None, str | None]:
    facts = section.facts
    for verb in ("rename", "copy"):
        if f"{verb} from" in facts and f"{verb} to" in facts:
            return _name(facts[f"{verb} from"]), _name(facts[f"{verb} to"])
    old, new = section.names
    if old and new:
        if old[:2] != new[:2] and old.startswith(_PREFIXES) and new.startswith(_PREFIXES):
            old, new = old[2:], new[2:]
        if old.removeprefix(new) in _BACKUPS:
            old = new
    else:
        old, new = old and old.removeprefix("a/"), new and new.removeprefix("b/")
    return None if "new file mode" in facts else old, None if "deleted file mode" in facts else new


def _operation(section: _Section) -> Operation:
    old, new = _paths(section)
    facts, chunks = section.facts, section.chunks
    if not (path := old or new):
        raise ToolError("patch_failed", "A header names no file. Use '--- a/path', '+++ b/path'.")
    if new is None:
        is_link = facts.get("deleted file mode") == "120000"
        return Operation("delete", path, [] if is_link else chunks)
    mode = facts.get("new mode") or facts.get("new file mode")
    executable = None if mode is None else mode.endswith("755")
    if "Binary files" in facts or "GIT binary" in facts:
        fault = "a binary diff cannot be applied. Leave it out."
    elif not (mode or facts.get("index", "").partition(" ")[2] or "100").startswith("100"):
        fault = "a diff cannot make or change a link or submodule. Leave it out."
    elif old is None and any(chunk.side("-") for chunk in chunks):
        fault = "each line of a new file must start with +."
    elif old is None:
        return Operation("add", path, chunks, executable=executable)
    elif chunks or old != new or mode:
        target = None if old == new else new
        return Operation(
            "copy" if "copy to" in facts else "update", old, chunks, target, executable
        )
    else:
        fault = "its header has no hunk after it. Add the lines to change."
    raise ToolError("patch_failed", f"{path}: {fault}")


def _copies_first(operations: list[Operation]) -> list[Operation]:
    """git copies from a file as it was before the diff, wherever the diff changes it."""
    first = {each.path: at for at, each in reversed(list(enumerate(operations)))}

    def turn(at: int) -> float:
        operation = operations[at]
        source = first[operation.path]
        return source - 0.5 if operation.kind == "copy" and operations[source].kind != "add" else at

    return [operations[at] for at in sorted(range(len(operations)), key=turn)]
