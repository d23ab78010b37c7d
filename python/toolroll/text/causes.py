"""Naming why quoted text is not in a file, for the error of an edit or a patch.

A cause is named only if undoing it makes the quote match, so that following the advice works.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator

from toolroll.text import hints, work_limit
from toolroll.text.normalize import NormalizedText, normalize

# Causes that need a rewritten copy of the file are looked for in files up to this size.
_MAX_REWRITTEN_CHARS = 4_000_000
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt"'`$/\\])""")
_ESCAPED = {"n": "\n", "r": "", "t": "\t"}
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe0f\ufeff]")
_DIFF_MARK = re.compile(r"^[-+]", re.MULTILINE)
_ELISION = re.compile(r"^\W*(?:\.\.\.|\u2026).*\n", re.MULTILINE)


def cause_of_miss(normalized: NormalizedText, quote: str) -> str | None:
    """A sentence or two on why `quote` is not in the document and what to do, if that is known."""
    if len(quote) > hints.MAX_QUOTE_CHARS:
        return "It is very long: quote only the lines that change."
    text = normalized.text
    needle = normalize(quote).strip()
    if not needle:
        return None
    if hints.without_line_numbers(quote):
        return "It seems to hold line numbers from a listing: send the text without them."
    if normalized.find(quote, 2):
        return "Its blanks or punctuation differ from the file's: copy them exactly."
    if needle in text:
        return None
    for mended, advice in _mended_quotes(quote):
        work_limit.check()
        if (other := normalize(mended).strip()) and other != needle and other in text:
            return advice
    if len(text) <= _MAX_REWRITTEN_CHARS:
        for rewrite, advice in _DIFFERENCES:
            work_limit.check()
            if (other := rewrite(needle)) and other in rewrite(text):
                return advice
    before, *after = _ELISION.split(quote)
    if after and before.strip() and normalize(before).strip() in text:
        return "It seems to skip lines with '...': quote every line, or send several changes."
    return None


def _mended_quotes(quote: str) -> Iterator[tuple[str, str]]:
    """`quote` with each slip undone that a model makes in sending text, and the advice for it."""
    import html  # Only a miss gets here.

    escapes = 'It has backslash escapes, such as \\n or \\", that the file lacks: send plain text.'
    yield _unescape(quote), escapes
    # The file's own escapes may be right, and only those of one kind one too many.
    for escape, plain in (("\\n", "\n"), ('\\"', '"'), ("\\\\", "\\"), ("\\t", "\t")):
        yield quote.replace(escape, plain), escapes
    yield html.unescape(quote), "It has HTML escapes, such as &lt;, that the file lacks."
    yield _DIFF_MARK.sub("", quote), "It has a diff's + or - marks: send the lines without them."


def _unescape(text: str) -> str:
    def plain(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    return _ESCAPE.sub(plain, text)


def _without_entities(text: str) -> str:
    import html

    return normalize(html.unescape(text))


# Ways in which the file may differ from a quote: each is rewritten away from both.
_DIFFERENCES: tuple[tuple[Callable[[str], str], str], ...] = (
    (
        lambda text: unicodedata.normalize("NFC", text),
        "Its accents are in another Unicode form than the file's (composed, or decomposed into "
        "letter and mark): copy them from the file, or quote around them.",
    ),
    (
        lambda text: _INVISIBLE.sub("", text),
        "It differs from the file in invisible characters, such as U+200B: quote a shorter part.",
    ),
    (
        lambda text: normalize(_unescape(text)),
        "The file has backslash escapes there: copy them as they are, with each backslash.",
    ),
    (_without_entities, "The file has HTML escapes there, such as &amp;: copy them as they are."),
    (str.casefold, "Its upper and lower case differ from the file's: copy it exactly."),
    (
        lambda text: re.sub("\n\n+", "\n", text),
        "Its blank lines differ from the file's: copy them exactly.",
    ),
    (
        lambda text: text.replace("\n", "").replace(" ", ""),
        "Its spaces or line breaks differ from the file's: copy them exactly.",
    ),
)
