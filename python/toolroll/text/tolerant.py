"""Turning a match that is not exact into a replacement that fits the file."""

from toolroll.text import work_limit
from toolroll.text.alignment import counterparts
from toolroll.text.document import Splice
from toolroll.text.indentation import Shift, indent_of
from toolroll.text.normalize import BLANKS, Loose

_NEARBY_CHARS = 2000


def replacement(loose: Loose, match: tuple[int, int], old: str, new: str) -> Splice:
    """The splice into the view. Lines that `new` repeats from `old` stay as the file has them."""
    view = loose.document.view
    start, end = loose.origin(match[0]), loose.origin(match[1]) + 1
    if end > len(view):
        # The quote ends in a newline that the file lacks, and goes on lacking.
        end, old, new = len(view), old.rstrip(BLANKS).removesuffix("\n"), new.removesuffix("\n")
    quoted, sent = old.split("\n"), new.split("\n")
    from_margin = loose.text[match[0] - 1] == "\n" and bool(quoted[0].strip(BLANKS))
    if from_margin and _only_first_indent_is_left_out(quoted, view[start:end].split("\n")):
        from_margin = False
    while (from_margin or old[0] in BLANKS) and start and view[start - 1] in BLANKS:
        start -= 1
    while old[-1] in BLANKS and end < len(view) and view[end] in BLANKS:
        end += 1
    real = view[start:end].split("\n")
    indents = {
        at: (indent_of(line), indent_of(real[at]))
        for at, line in enumerate(quoted)
        if line.strip(BLANKS) and (at or from_margin)
    }
    nearby = view[max(start - _NEARBY_CHARS, 0) : end + _NEARBY_CHARS].split("\n")[1:]
    shift = Shift(list(indents.values()), sent[0 if from_margin else 1 :], nearby)
    # A blank last line still needs its indent if the rest of a quoted line comes after it.
    goes_on = not old.endswith("\n") and view[end : end + 1] not in "\n"
    lines = []
    for number, (line, at) in enumerate(zip(sent, counterparts(quoted, sent), strict=True)):
        work_limit.check()
        if at in indents:
            shift.follow(*indents[at])
        mid_line = number == 0 and not from_margin
        filled = line.strip(BLANKS) or (goes_on and number == len(sent) - 1)
        if line == quoted[at] and (from_margin or mid_line == (at == 0)) and (line or not filled):
            lines.append(real[at])
        else:
            lines.append(shift(line) if filled and not mid_line else line)
    return Splice(start, end, "\n".join(lines))


def _only_first_indent_is_left_out(quoted: list[str], real: list[str]) -> bool:
    """Whether the quote starts at the first word of a line and has the others' true indents."""
    rest = [pair for pair in zip(quoted[1:], real[1:], strict=True) if pair[0].strip(BLANKS)]
    same = all(indent_of(theirs) == indent_of(ours) for theirs, ours in rest)
    return same and not indent_of(quoted[0]) and any(indent_of(theirs) for theirs, _ in rest)
