"""Keeping a file's line endings and undecodable bytes in the text that replaces a part of it.

A model sends text as read showed it: with `\\n` endings, and U+FFFD for what did not decode.
"""

import re

from toolroll.errors import ToolError
from toolroll.text.alignment import counterparts
from toolroll.text.document import REPLACEMENT_CHAR, Document, Splice, to_lf

# Any character that read shows as U+FFFD: itself, or the surrogate for an undecodable piece.
_UNREADABLE = re.compile("[\ufffd\ud800-\udfff]")
_WORD = re.compile(r"[\w" + "\ufffd\ud800-\udfff]+")
_ENDING = re.compile(r"\r?\n")

# From a word as read shows it to the word in the text; to None if several are shown alike.
_Originals = dict[str, str | None]


class BytePreserver:
    """Gives new text the line endings and the undecodable bytes of what it replaces."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.text
        # The last answer of `ending_at`, and the offsets that it holds for. Without it, many
        # splices into one long line would each scan to its end.
        self._ending = "\n"
        self._ending_offsets = range(0)
        self._file_originals: _Originals | None = None

    def splice(self, start: int, end: int, new: str) -> Splice:
        """The splice that puts `new` in place of `text[start:end]`.

        Lines that `new` repeats keep their bytes. The others end as their neighbours do.
        """
        old = self._text[start:end]
        needs_restoring = self._document.has_undecodable and REPLACEMENT_CHAR in new
        if not needs_restoring and "\n" not in new:
            return Splice(start, end, new)
        last_ending = self.ending_at(end)
        if not needs_restoring and _all_lines_end_with(old, last_ending):
            return Splice(start, end, new.replace("\n", last_ending))
        return Splice(start, end, self._line_by_line(old, new, last_ending))

    def ending_at(self, offset: int) -> str:
        """The ending of the line at `offset`; for a last line without one, of the line before."""
        if offset not in self._ending_offsets:
            line_end = newline = self._text.find("\n", offset)
            if newline < 0:
                line_end, newline = len(self._text), self._text.rfind("\n")
            self._ending = "\r\n" if newline > 0 and self._text[newline - 1] == "\r" else "\n"
            self._ending_offsets = range(offset, line_end + 1)
        return self._ending

    def restore_undecodable(self, new: str, old: str) -> str:
        """`new` with each U+FFFD turned back into the undecodable bytes that read showed so.

        They are identified by the same word in `old`, else by their order if `old` has as many,
        else by the same word anywhere in the file.
        """
        if not self._document.has_undecodable or REPLACEMENT_CHAR not in new:
            return new
        if (restored := _restore_words(new, self._originals(old))) is not None:
            return restored
        unreadable = _UNREADABLE.findall(old)
        if len(unreadable) == new.count(REPLACEMENT_CHAR):
            in_order = iter(unreadable)
            return _UNREADABLE.sub(lambda _: next(in_order), new)
        if self._file_originals is None:
            self._file_originals = self._originals(self._text)
        if (restored := _restore_words(new, self._file_originals)) is not None:
            return restored
        raise ToolError(
            "invalid_input",
            "The new text has U+FFFD where the file has undecodable bytes, which would be lost. "
            "Send the intended characters, or edit around them.",
        )

    def _line_by_line(self, old: str, new: str, last_ending: str) -> str:
        """`new` with each line given the ending and the bytes of its counterpart in `old`."""
        old_lines = to_lf(old).split("\n")
        readable_lines = self._document.readable(to_lf(old)).split("\n")
        endings = [*_ENDING.findall(old), last_ending]
        new_lines = new.split("\n")
        pieces = []
        for line, index in zip(new_lines, counterparts(readable_lines, new_lines), strict=True):
            if line == readable_lines[index]:
                pieces.append(old_lines[index])
            else:
                pieces.append(self.restore_undecodable(line, old_lines[index]))
            pieces.append(endings[index])
        return "".join(pieces[:-1])

    def _originals(self, text: str) -> _Originals:
        """The words of `text` that read shows with U+FFFD."""
        originals: _Originals = {}
        for word in filter(_UNREADABLE.search, set(_WORD.findall(text))):
            readable = self._document.readable(word)
            originals[readable] = None if readable in originals else word
        return originals


def _all_lines_end_with(text: str, ending: str) -> bool:
    crlf_count = text.count("\r\n") if "\r" in text else 0
    return crlf_count == (0 if ending == "\n" else text.count("\n"))


def _restore_words(new: str, originals: _Originals) -> str | None:
    """`new` with the original of each word that has U+FFFD, or None if one is not known."""
    if not all(originals.get(word) for word in _WORD.findall(new) if REPLACEMENT_CHAR in word):
        return None
    return _WORD.sub(lambda match: originals.get(match[0]) or match[0], new)
