"""New text, as read would show it, turned into what belongs in the file."""

import re
from functools import cached_property

from toolroll.errors import ToolError
from toolroll.text.alignment import counterparts
from toolroll.text.document import UNREADABLE, Document, Splice, unix

_MARK = re.compile("[\ufffd\ud800-\udfff]")
_WORD = re.compile(r"[\w" + "\ufffd\ud800-\udfff]+")
_ENDING = re.compile(r"\r?\n")


class Fitter:
    """Gives new text the line endings and the undecodable bytes of what it replaces."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.text
        self._known = (0, -1, "\n")

    def splice(self, start: int, end: int, new: str) -> Splice:
        """Lines that `new` repeats keep their bytes; the others end as their neighbours do."""
        old = self._text[start:end]
        lossy = self._document.damaged and UNREADABLE in new
        if not lossy and "\n" not in new:
            return Splice(start, end, new)
        last = self.ending_at(end)
        crlf = old.count("\r\n") if "\r" in old else 0
        if not lossy and crlf == (0 if last == "\n" else old.count("\n")):
            return Splice(start, end, new.replace("\n", last))
        return Splice(start, end, self._line_by_line(old, new, last))

    def ending_at(self, offset: int) -> str:
        """The ending of the line at `offset`; for a last line without one, of the line before."""
        low, high, ending = self._known
        if not low <= offset <= high:
            high = at = self._text.find("\n", offset)
            if at < 0:
                high, at = len(self._text), self._text.rfind("\n")
            ending = "\r\n" if at > 0 and self._text[at - 1] == "\r" else "\n"
            self._known = (offset, high, ending)
        return ending

    def restored(self, new: str, old: str) -> str:
        """`new` with each U+FFFD that read showed turned back into the bytes that it stood for."""
        if not self._document.damaged or UNREADABLE not in new:
            return new
        if (traced := _by_word(new, self._words(old))) is not None:
            return traced
        marks = _MARK.findall(old)
        if len(marks) == new.count(UNREADABLE):
            in_order = iter(marks)
            return _MARK.sub(lambda _: next(in_order), new)
        if (traced := _by_word(new, self._all_words)) is not None:
            return traced
        raise ToolError(
            "invalid_input",
            "The new text has U+FFFD where the file has undecodable bytes, which would be lost. "
            "Send the intended characters, or edit around them.",
        )

    def _line_by_line(self, old: str, new: str, last: str) -> str:
        raw = unix(old).split("\n")
        shown = self._document.shown(unix(old)).split("\n")
        endings = [*_ENDING.findall(old), last]
        lines = new.split("\n")
        pieces = []
        for line, at in zip(lines, counterparts(shown, lines), strict=True):
            pieces += [raw[at] if line == shown[at] else self.restored(line, raw[at]), endings[at]]
        return "".join(pieces[:-1])

    @cached_property
    def _all_words(self) -> dict[str, str | None]:
        return self._words(self._text)

    def _words(self, text: str) -> dict[str, str | None]:
        """The words with U+FFFD as shown, and as they are; None where two are shown alike."""
        words: dict[str, str | None] = {}
        for word in filter(_MARK.search, set(_WORD.findall(text))):
            shown = self._document.shown(word)
            words[shown] = None if shown in words else word
        return words


def _by_word(new: str, words: dict[str, str | None]) -> str | None:
    if not all(words.get(word) for word in _WORD.findall(new) if UNREADABLE in word):
        return None
    return _WORD.sub(lambda found: words.get(found[0]) or found[0], new)
