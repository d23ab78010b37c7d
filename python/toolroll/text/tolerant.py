"""Replacing an edit's tolerant match. `normalize` finds it, and `added_lines` adapts new text."""

from typing import NamedTuple

from toolroll.text import repeats
from toolroll.text.added_lines import adapt_added_lines
from toolroll.text.alignment import marked_lines
from toolroll.text.document import Splice
from toolroll.text.indentation import Reindenter, indent_of, opens_block, width
from toolroll.text.normalize import BLANKS, NormalizedText, TolerantMatch, normalize

# How much of the file on each side of a match is looked at for its style of indentation.
_NEARBY_CHARS = 2000
# Stands for the rest of a line that a quote covers only in part. No file or quote has it, since it
# is a lone surrogate.
_REST_OF_LINE = "\ud800"
_MAX_PLACES = 20


def replacement(normalized: NormalizedText, match: TolerantMatch, old: str, new: str) -> Splice:
    """The splice into the document's view that puts `new` in place of `match`, a match of `old`."""
    view = normalized.document.view
    start, end = normalized.view_offset(match.first), normalized.view_offset(match.last) + 1
    if end > len(view):
        # The quote ends in a newline that the file's last line lacks. It is to stay without one.
        end = len(view)
        old, new = old.rstrip(BLANKS).removesuffix("\n"), new.removesuffix("\n")
    old_lines = old.split("\n")

    # Whether the quote covers its first line from the margin, so that its indent counts too.
    from_margin = (
        normalized.text[match.first - 1] == "\n"
        and not _is_blank(old_lines[0])
        and not _omits_only_first_indent(old_lines, view[start:end].split("\n"))
    )
    # A match has no blanks at its ends, so it is widened over those that the quote covers.
    if from_margin or old[0] in BLANKS:
        while start and view[start - 1] in BLANKS:
            start -= 1
    ends_line = normalized.text[match.last + 1 : match.last + 2] in ("", "\n")
    if old[-1] in BLANKS or (ends_line and old[-1] != "\n"):
        while end < len(view) and view[end] in BLANKS:
            end += 1

    head = "" if from_margin else _REST_OF_LINE
    tail = "" if ends_line or old.endswith("\n") else _REST_OF_LINE
    quoted, wanted, actual = ((head + s + tail).split("\n") for s in (old, new, view[start:end]))
    if _is_framed_by(wanted, actual, quoted):
        quoted = actual
    change = marked_lines(quoted, wanted)
    nearby = _nearby_lines(view, start, end)
    added = iter(
        adapt_added_lines(
            change, actual, nearby, starts_mid_line=not from_margin, context_is_new_text=True
        )
    )
    kept = iter(actual)
    lines = []
    for mark, _ in change:
        line = next(added if mark == "+" else kept)
        if mark != "-":
            lines.append(line)
    return Splice(start, end, "\n".join(lines).replace(_REST_OF_LINE, ""))


def _is_framed_by(wanted: list[str], actual: list[str], quoted: list[str]) -> bool:
    """Whether only the quote is misindented: the new text starts and ends as the file does."""
    if wanted == actual or list(map(str.lstrip, quoted)) != list(map(str.lstrip, actual)):
        return False
    new, found, old = (
        [line for line in lines if line.strip()] for lines in (wanted, actual, quoted)
    )
    return bool(new) and all(new[end] == found[end] != old[end] for end in (0, -1))


def earlier_result(
    normalized: NormalizedText, match: TolerantMatch, old: str, new: str
) -> TolerantMatch | None:
    """Where `new` already is, if that suggests that `match` of `old` is not to be replaced."""
    old_lines, new_lines = old.split("\n"), new.split("\n")
    if normalize(old).strip() == normalize(new).strip():
        # Only blanks or punctuation change, so nothing but the very text shows that they have.
        is_done = new in "\n".join([*_lines_of(normalized, match), ""])
        return match if is_done and _lines_of(normalized, match)[0] == new_lines[0] else None
    whole_lines = _covers_lines(normalized, match)
    for place in normalized.find(new, _MAX_PLACES):
        if whole_lines and not _covers_lines(normalized, place):
            continue
        if place.first <= match.first and match.last <= place.last:
            if repeats.has_words([normalize(new).replace(normalize(old).strip(), "", 1)]):
                return place
        elif place.last <= match.first or match.last <= place.first:
            old_found, new_found = _lines_of(normalized, match), _lines_of(normalized, place)
            may_be_chance = not whole_lines and not repeats.is_distinctive(old_lines, new_lines)
            if not may_be_chance and repeats.outweighs(old_lines, old_found, new_lines, new_found):
                return place
    return None


class ShortIndent(NamedTuple):
    """An exact match whose quote lacks the first `missing` characters of its line's indentation.

    `shifted` is the new text from the margin, with every line moved in by as much.
    """

    missing: int
    shifted: str


def short_indent(text: str, at: int, old: str, new: str) -> ShortIndent | None:
    """Describes the exact match of `old` at `text[at]`, if `new` would be left too far out.

    Such a quote matches all the same, but only the first line of `new` would follow the part of
    the indent that it lacks. A quote of several lines has shown the true depth, and is trusted.
    """
    first, _, rest = old.partition("\n")
    if _is_blank(first) or rest.strip():
        return None
    margin = at
    while margin and text[margin - 1] in BLANKS:
        margin -= 1
    if margin == at or text[margin - 1 : margin] not in ("", "\n", "\ufeff"):
        return None
    quoted = indent_of(first)
    actual = text[margin:at] + quoted
    new_lines = new.split("\n")
    # Were the line deleted as quoted, what is left of its indent would push the next line in.
    deletes_line = not new and old.endswith("\n")
    if not deletes_line and not _falls_short(new_lines, quoted, actual):
        return None
    nearby = _nearby_lines(text, at, at + len(old))
    reindenter = Reindenter([(quoted, actual)], new_lines, nearby)
    lines = (line if _is_blank(line) else reindenter.reindent(line) for line in new_lines)
    return ShortIndent(at - margin, "\n".join(lines))


def _falls_short(new_lines: list[str], quoted: str, actual: str) -> bool:
    """Whether the lines after the first suit a line indented by `quoted`, and not by `actual`."""
    first, *others = new_lines
    indents = [indent_of(line) for line in others if not _is_blank(line)]
    if not indents:
        return False
    # A quote that starts at a word, or at the space before it, claims nothing about the depth.
    if quoted in ("", " ") and not (indents[0] == quoted and others[0].strip()):
        return False
    if opens_block(first):
        return width(indents[0]) <= width(actual)
    if first.rstrip().endswith(","):
        return min(map(width, indents)) < width(actual)
    return width(indents[0]) < width(actual)


def _nearby_lines(text: str, start: int, end: int) -> list[str]:
    lines = text[max(start - _NEARBY_CHARS, 0) : end + _NEARBY_CHARS].split("\n")
    return lines[1:] if start > _NEARBY_CHARS else lines


def _covers_lines(normalized: NormalizedText, match: TolerantMatch) -> bool:
    text = normalized.text
    starts, ends = text[match.first - 1 : match.first + 1], text[match.last : match.last + 2]
    return "\n" in starts and "\n" in ends


def _lines_of(normalized: NormalizedText, match: TolerantMatch) -> list[str]:
    """The whole lines of the view that `match` touches."""
    view = normalized.document.view
    first, last = normalized.view_offset(match.first), normalized.view_offset(match.last)
    start = max(view.rfind("\n", 0, first) + 1, normalized.document.content_start)
    end = view.find("\n", last)
    return view[start : end if end >= 0 else None].split("\n")


def _is_blank(line: str) -> bool:
    return not line.strip(BLANKS)


def _omits_only_first_indent(quoted_lines: list[str], actual_lines: list[str]) -> bool:
    """Whether the quote starts at the first word of a line and has the others' true indents."""
    indents = [
        (indent_of(quoted), indent_of(actual))
        for quoted, actual in zip(quoted_lines[1:], actual_lines[1:], strict=True)
        if not _is_blank(quoted)
    ]
    return (
        not indent_of(quoted_lines[0])
        and all(quoted == actual for quoted, actual in indents)
        and any(quoted for quoted, _ in indents)
    )
