"""Replacing a tolerant match, in the file's own indentation. `normalize` finds the match."""

from toolroll.text import work_limit
from toolroll.text.alignment import counterparts
from toolroll.text.document import Splice
from toolroll.text.indentation import Reindenter, indent_of
from toolroll.text.normalize import BLANKS, NormalizedText, TolerantMatch

# How much of the file on each side of a match is looked at for its style of indentation.
_NEARBY_CHARS = 2000


def replacement(normalized: NormalizedText, match: TolerantMatch, old: str, new: str) -> Splice:
    """The splice into the document's view that puts `new` in place of `match`, a match of `old`.

    Lines that `new` repeats from `old` stay as the file has them. The others are re-indented.
    """
    view = normalized.document.view
    start, end = normalized.view_offset(match.first), normalized.view_offset(match.last) + 1
    if end > len(view):
        # The quote ends in a newline that the file's last line lacks. It is to stay without one.
        end = len(view)
        old, new = old.rstrip(BLANKS).removesuffix("\n"), new.removesuffix("\n")
    old_lines, new_lines = old.split("\n"), new.split("\n")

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
    if old[-1] in BLANKS:
        while end < len(view) and view[end] in BLANKS:
            end += 1
    actual_lines = view[start:end].split("\n")

    indents = {
        index: (indent_of(line), indent_of(actual_lines[index]))
        for index, line in enumerate(old_lines)
        if not _is_blank(line) and (index > 0 or from_margin)
    }
    nearby_lines = view[max(start - _NEARBY_CHARS, 0) : end + _NEARBY_CHARS].split("\n")[1:]
    whole_new_lines = new_lines if from_margin else new_lines[1:]
    reindenter = Reindenter(list(indents.values()), whole_new_lines, nearby_lines)
    ends_mid_line = not old.endswith("\n") and view[end : end + 1] not in ("", "\n")

    lines = []
    for new_index, old_index in enumerate(counterparts(old_lines, new_lines)):
        work_limit.check()
        line = new_lines[new_index]
        if old_index in indents:
            reindenter.remap(*indents[old_index])
        starts_mid_line = new_index == 0 and not from_margin
        old_starts_mid_line = old_index == 0 and not from_margin
        # A blank last line still needs its indent if the rest of a file's line comes after it.
        has_text = not _is_blank(line) or (ends_mid_line and new_index == len(new_lines) - 1)
        repeated = line == old_lines[old_index] and starts_mid_line == old_starts_mid_line
        if repeated and (line or not has_text):
            lines.append(actual_lines[old_index])
        elif has_text and not starts_mid_line:
            lines.append(reindenter.reindent(line))
        else:
            lines.append(line)
    return Splice(start, end, "\n".join(lines))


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
