"""Recognising a change that was already made, and is sent again. Edits and patches share this.

Its old text is gone by then, so a tolerant search can only find a look-alike. The sign of a repeat
is that the new text is in the file.
"""

import re
from collections.abc import Sequence

from toolroll.text.indentation import indent_of

_WORD = re.compile(r"\w+")


def has_words(lines: Sequence[str]) -> bool:
    """Whether `lines` are more than blanks and brackets, which are everywhere in a file."""
    return any(map(_WORD.search, lines))


def is_distinctive(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether `new` is unlikely to be in a file by chance: it is long, or a variation of `old`."""
    with_words = [line for line in new if _WORD.search(line)]
    if len(with_words) != 1:
        return bool(with_words)
    old_words = set(_WORD.findall("\n".join(old)))
    return not old_words.isdisjoint(_WORD.findall(with_words[0]))


def outweighs(
    old: Sequence[str], old_found: Sequence[str], new: Sequence[str], new_found: Sequence[str]
) -> bool:
    """Whether finding `new` at one place casts doubt on a tolerant match of `old` at another.

    `old_found` and `new_found` are the file's lines at those places.
    """
    if not has_words(new):
        return False
    old_is_level, new_is_level = same_indents(old, old_found), same_indents(new, new_found)
    if old_is_level != new_is_level:
        return new_is_level
    return is_distinctive(old, new)


def same_indents(quoted: Sequence[str], found: Sequence[str]) -> bool:
    """Whether each quoted line that has text is indented as the line found for it."""
    pairs = zip(quoted, found, strict=False)
    return all(indent_of(one) == indent_of(other) for one, other in pairs if one.strip())
