"""Recognises the slips that models make when they write a whole file.

Content is written as given, so a sign of a slip only leads to a notice. Each test is narrow, since
a model that is warned about good files stops heeding the warnings.
"""

import posixpath
import re
from itertools import pairwise

# Only the start of a text is examined for line numbers or escapes, which would be all through it.
_SAMPLE_CHARS = 20_000
# A longer text was not written by a model in one reply, so it is not searched for placeholders.
_MAX_SEARCHED_CHARS = 1_000_000
_MAX_REMARK_CHARS = 160
_QUOTED_CHARS = 60

_DOTS = r"(?:\.\.\.|…)"
_COMMENT = r"(?:\#|//|/\*|\{/\*|<!--|--|;|%|\(\*|\{\#)"
_CODE = (
    r"(?:code|file|content|contents|implementation|logic|functions?|methods?|class(?:es)?|imports?"
    r"|tests?|lines|config(?:uration)?|settings|styles|components?|module|document|sections?|routes"
    r"|fields|properties|cases|handlers|script|body|text|entries)"
)
_SAME = (
    r"(?:unchanged|as before|same as before|(?:remains?|stays?|(?:is|are|kept)) (?:the same|as.is)"
    r"|omitted|for brevity|truncated|snipped|no changes)"
)
_REST = (
    rf"(?:rest of|remainder of|remaining|existing|previous|original|other)(?: \w+){{0,3}}? {_CODE}"
)
# A line that is a comment or a note in brackets, or in which dots follow an opening.
_REMARK = re.compile(rf"^(?:{_COMMENT}|{_DOTS}|[\[(]|<\w+ \w+ )|(?:{_COMMENT}|\{{) ?{_DOTS} ")
_HAS_DOTS = re.compile(rf"^\W*{_DOTS}|(?:{_COMMENT}|\{{) ?{_DOTS} ")
_SAYS_REST = re.compile(rf"\b{_REST}\b", re.IGNORECASE)
_SAYS_SAME = re.compile(rf"\b{_SAME}\b", re.IGNORECASE)
_OPENS_WITH_REST = re.compile(
    rf"\W*(?:(?:the|all|keep|leave) )*(?:{_REST}|(?:everything|all) else"
    rf"|(?:the )?rest\b|{_SAME}\W*$)",
    re.IGNORECASE,
)
# Remarks that a whole file may well have, and that mean an omission only if much of it is gone.
_BARE = re.compile(
    rf"{_COMMENT} ?[\[(]?{_DOTS}[^\w.]*"
    rf"|\W*(?:the )?(?:rest of|remaining|existing)(?: \w+){{0,2}} {_CODE}"
    r"(?: goes| go)?(?: here)?\W*",
    re.IGNORECASE,
)

# As read shows a line, and as other tools and `cat -n` do.
_NUMBERED = re.compile(r" *(\d{1,9})(\t|→|: ?| ?\| ?|$)(.*)")
_TABLES = (".tsv", ".tab", ".csv", ".dat")

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\\\\|\\".*?\\\"""")
_MAX_ESCAPED_LINE_CHARS = 200

_NAME_SLIPS = {
    r"[\n\r\t]": "a line break or a tab in it",
    r"^\s|\s$": "a blank at one end",
}
_PATH_SLIPS = {
    r"""^(["'`]).+\1$""": "quotes around it",
    r"^[A-Za-z]\w+://": "the form of a URL",
    r"^[A-Za-z]:\\|^\.\.?\\": "the form of a Windows path",
    r"</\w[\w:-]*>": "a closing tag in it",
    r"\.\w+:\d+(?:[-:]\d+)?$": "a line number after it",
}


def in_content(path: str, old: str, new: str) -> list[str]:
    """A notice for each sign that `new`, which replaces `old`, is not what was meant."""
    if new == old:
        return []
    notices = [_elision(old, new), _line_numbers(path, old, new), _escaped_line_breaks(old, new)]
    return [notice for notice in notices if notice]


def in_path(path: str) -> str | None:
    """What shows that `path`, as a whole, was not meant as the path of a new file."""
    return next((what for slip, what in _PATH_SLIPS.items() if re.search(slip, path)), None)


def in_name(name: str) -> str | None:
    """What shows that `name` was not meant as the name of a new file or folder."""
    return next((what for slip, what in _NAME_SLIPS.items() if re.search(slip, name)), None)


def _elision(old: str, new: str) -> str | None:
    """Finds a new remark that stands for text, such as `# ... rest of the code unchanged ...`.

    The more of the file is gone, the less plainly the remark has to say so.
    """
    has_shrunk = len(new) < len(old)
    is_gutted = len(new) < len(old) * 0.7
    if len(new) > _MAX_SEARCHED_CHARS or not (has_shrunk or "..." in new or "…" in new):
        return None
    for number, line in enumerate(map(str.strip, new.split("\n")), 1):
        has_dots = "..." in line or "…" in line
        if (
            not (has_dots or has_shrunk)
            or len(line) > _MAX_REMARK_CHARS
            or not _REMARK.search(line)
        ):
            continue
        opens = bool(_OPENS_WITH_REST.match(line))
        dots = has_dots and (opens or bool(_HAS_DOTS.search(line)))
        rest, same = bool(_SAYS_REST.search(line)), bool(_SAYS_SAME.search(line))
        if has_shrunk:
            is_bare = is_gutted and bool(_BARE.fullmatch(line))
            stands_for_text = (dots and (rest or same or opens)) or (opens and same) or is_bare
        else:
            stands_for_text = dots and rest and (same or (bool(old) and opens))
        if stands_for_text and line not in old:
            quoted = line if len(line) <= _QUOTED_CHARS else f"{line[:_QUOTED_CHARS]}…"
            gone = old.count("\n") - new.count("\n")
            loss = f", and the file is {gone} lines shorter" if gone > 1 else ""
            return (
                f"line {number} looks like a placeholder for omitted text{loss}: {quoted}; "
                "write keeps only what you send, so if it is one, write the full text"
            )
    return None


def _line_numbers(path: str, old: str, new: str) -> str | None:
    """Finds read's numbered output. A table whose first column counts up is not that."""
    rows = _numbered_rows(new)
    if not rows:
        return None
    old_lines = set(old[: _SAMPLE_CHARS * 2].splitlines())
    repeats_old = 2 * sum(row[3] in old_lines for row in rows if row[3]) > sum(
        bool(row[3]) for row in rows
    )
    if not repeats_old:
        is_table = posixpath.splitext(path)[1].lower() in _TABLES or _numbered_rows(old)
        tabs = {row[3].lstrip("\t").count("\t") for row in rows}
        has_columns = len(tabs) == 1 and tabs != {0}
        if is_table or has_columns or len(rows) < 3 or rows[0][2] not in ("\t", "→"):
            return None
    return (
        "each line starts with a line number, as in read's output; if not meant, write it without"
    )


def _numbered_rows(text: str) -> list[re.Match[str]]:
    """The first lines of `text`, if nearly all of them start with numbers that count up."""
    lines = text[:_SAMPLE_CHARS].strip("\r\n").splitlines()
    if not any(map(_NUMBERED.match, lines[:3])):
        return []
    if lines[-1].startswith("["):
        lines.pop()  # A notice of read's.
    rows = [row for row in map(_NUMBERED.match, lines) if row]
    counting = sum(int(b[1]) == int(a[1]) + 1 for a, b in pairwise(rows))
    is_numbered = len(rows) >= 0.8 * len(lines) and counting >= 0.8 * (len(rows) - 1)
    return rows if is_numbered else []


def _escaped_line_breaks(old: str, new: str) -> str | None:
    """Finds one line with `\\n` where its line breaks should be. In a string, that is no slip."""
    line = new[:_SAMPLE_CHARS].rstrip("\r\n")
    if "\n" in line or "\\n" not in line or ("\\n" in old and "\n" not in old.rstrip()):
        return None
    breaks = _STRING.sub("", line).count("\\n")
    if breaks < 2 or breaks * _MAX_ESCAPED_LINE_CHARS < len(line):
        return None
    return (
        "the content is one line with literal \\n in it; if those are line breaks, send real ones"
    )
