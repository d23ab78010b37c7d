"""The edits of one document: replacing quoted text, rewriting all of it, and inserting lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from toolroll.errors import ToolError
from toolroll.requests import Edit
from toolroll.text import causes, hints, repeats, tolerant, work_limit
from toolroll.text.document import (
    BOM,
    REPLACEMENT_CHAR,
    Document,
    Splice,
    count_lines,
    require_unicode,
    to_lf,
)
from toolroll.text.normalize import BLANKS, NormalizedText, TolerantMatch, occurrences
from toolroll.text.patch.chunks import apply_chunks
from toolroll.text.patch.model import Chunk
from toolroll.text.preserve import BytePreserver

_MAX_REPORTED_MATCHES = 20
# With more matches than this, one `str.replace` of the whole text is tried before a splice each.
_MANY_MATCHES = 10_000
_MAX_SPLICES = 1_000_000
_WORD_PAIR = re.compile(r"\w\w")


class EditedDocument(NamedTuple):
    """A document after one edit, how many places changed, and whether the match was tolerant."""

    document: Document
    replacements: int
    tolerant: bool
    notices: Sequence[str] = ()


class _ExactSearch(NamedTuple):
    """One interpretation of an edit: `old` is looked for in `haystack`, the text or the view.

    With `verbatim`, `new` keeps the line endings that it was sent with.
    """

    haystack: str
    old: str
    new: str
    verbatim: bool = False


def replace(document: Document, edit: Edit, *, exact: bool, max_chars: int) -> EditedDocument:
    """Applies one edit. Unless `exact`, one tolerant match will do where there is no exact one."""
    old, new = edit.old, edit.new
    if document.starts_with_bom and old.startswith(BOM):
        old, new = old.removeprefix(BOM), new.removeprefix(BOM)
    require_old_text(old)
    if old == new:
        raise ToolError("invalid_input", "The old and new text are the same. Send a change.")
    work_limit.require_few_lines(old, "The old text")
    work_limit.require_few_lines(new, "The new text")
    require_unicode(old)
    document.require_encodable(new)

    for search in _exact_searches(document, old, new):
        hits = occurrences(search.haystack, search.old, document.content_start)
        if (first := next(hits, None)) is None:
            continue
        if edit.replace_all:
            done = _replace_all(document, search, first, max_chars)
            return done._replace(notices=_indent_notices(search, chain([first], hits)))
        if others := list(islice(hits, _MAX_REPORTED_MATCHES)):
            advice = "Quote more of the text around it, or replace all."
            raise _ambiguous(search.haystack, [first, *others], "occurs", advice)
        return _replace_one(document, search, first, may_shift=not exact)

    if exact:
        raise _no_match(NormalizedText(document), to_lf(old), to_lf(new))
    return _replace_tolerantly(document, Edit(to_lf(old), to_lf(new), edit.replace_all))


def require_old_text(old: str) -> None:
    if not old:
        advice = "Quote the text to replace, or write the whole file."
        raise ToolError("invalid_input", f"The old text is empty. {advice}")


def rewrite(document: Document, content: str) -> Document:
    """Replaces the whole text by `content`, keeping the BOM, encoding and line endings."""
    if document.starts_with_bom:
        content = content.removeprefix(BOM)
    document.require_encodable(content)
    start = document.content_start
    if "\r" in content and content == document.view[start:]:
        return document
    new = _without_own_endings(document, content)
    return document.spliced([BytePreserver(document).splice(start, len(document.text), new)])


def insert(document: Document, line: int, text: str) -> Document:
    """Inserts `text` as whole lines after `line`; 0 is the top."""
    total = count_lines(document.view[document.content_start :])
    if not 0 <= line <= total:
        raise ToolError("invalid_input", f"The line to insert after must be from 0 to {total}.")
    work_limit.require_few_lines(text, "The text")
    lines = [("+", added) for added in text.removesuffix("\n").split("\n")]
    return apply_chunks(document, [Chunk(lines=lines, lines_before=line)]).document


def _exact_searches(document: Document, old: str, new: str) -> Iterator[_ExactSearch]:
    """The interpretations of an edit's line endings, the likeliest first."""
    text = document.text
    if to_lf(old) == to_lf(new):
        # Nothing but line endings differs, so they are meant as sent.
        yield _ExactSearch(text if "\r" in old else document.view, old, new, verbatim=True)
    elif "\r" in old:
        # The `\r` is one that read showed, or is part of a line ending, or quotes the raw bytes.
        as_read = new if "\r\n" in old else _without_own_endings(document, new)
        yield _ExactSearch(document.view, old, as_read)
        yield _ExactSearch(document.view, to_lf(old), to_lf(new))
        yield _ExactSearch(text, old, new, verbatim=True)
    else:
        # Building the view takes a pass over the file, which most single lines can do without.
        needs_view = "\n" in old or REPLACEMENT_CHAR in old
        haystack = document.view if needs_view else text
        yield _ExactSearch(haystack, old, _without_own_endings(document, new))


def _without_own_endings(document: Document, new: str) -> str:
    """`new` with `\\n` endings, ready to be given the file's. If it has none, as sent."""
    return to_lf(new) if "\r" in new and "\n" in document.text else new


def _splices(document: Document, search: _ExactSearch, hits: Sequence[int]) -> Iterator[Splice]:
    """A splice for the match at each of the offsets `hits` in the haystack."""
    edges = (edge for hit in hits for edge in (hit, hit + len(search.old)))
    offsets = edges if search.haystack is document.text else document.text_offsets(edges)
    preserver = BytePreserver(document)
    for start in work_limit.checked(offsets):
        end = next(offsets)
        if search.verbatim:
            old = document.text[start:end]
            yield Splice(start, end, preserver.restore_undecodable(search.new, old))
        else:
            yield preserver.splice(start, end, search.new)


def _replace_one(
    document: Document, search: _ExactSearch, hit: int, *, may_shift: bool
) -> EditedDocument:
    """Replaces the only exact match, which is at the offset `hit` in the haystack."""
    haystack, old, new = search.haystack, search.old, search.new
    short = tolerant.short_indent(haystack, hit, old, new)
    if short and may_shift and old[0] in BLANKS and not search.verbatim:
        notices = [f"the old text lacked part of line {_line_at(haystack, hit)}'s indentation"]
        notices[0] += ", so the new lines were shifted to match" if new else "; all was removed"
        search = search._replace(old=haystack[hit - short.missing : hit] + old, new=short.shifted)
        hit -= short.missing
    else:
        notices = _indent_notices(search, [hit])
    # An edit that only adds text around its quote still matches when it is sent again.
    before, kept, after = new.partition(old)
    is_repeat = kept and hit >= len(before) and haystack.startswith(new, hit - len(before))
    if is_repeat and repeats.has_words([before, after]):
        line = _line_at(haystack, hit - len(before))
        if _WORD_PAIR.fullmatch(old[-1] + after[:1]) or _WORD_PAIR.fullmatch(before[-1:] + old[0]):
            raise ToolError(
                "no_match",
                f"The new text is already there, at line {line}, and the old text is only a part "
                "of it. To change it again, quote whole words.",
            )
        notices.append(f"the new text was already at line {line}; check for a duplicate")
    edited = document.spliced(_splices(document, search, [hit]))
    return EditedDocument(edited, replacements=1, tolerant=False, notices=notices)


def _indent_notices(search: _ExactSearch, hits: Iterable[int]) -> list[str]:
    """A notice if new lines that are written as sent end up outside the block of a match."""
    old, new = search.old, search.new
    first, ending, rest = old.partition("\n")
    if old[0] in BLANKS and rest.strip() and new.endswith(ending + rest):
        # The later lines are only context, so what is new was indented like the first.
        old, new = first, new.removesuffix(ending + rest)
    if "\n" in old + new:
        for hit in work_limit.checked(islice(hits, _MANY_MATCHES)):
            if tolerant.short_indent(search.haystack, hit, old, new):
                line = _line_at(search.haystack, hit)
                lacks = f"the old text lacks some of line {line}'s indentation"
                return [f"{lacks}, and the new text was written as given; check its indentation"]
    return []


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _line_of(normalized: NormalizedText, match: TolerantMatch) -> int:
    # The normalized text has an extra newline before line 1.
    return normalized.text.count("\n", 0, match.first + 1)


def _replace_all(
    document: Document, search: _ExactSearch, first: int, max_chars: int
) -> EditedDocument:
    """Replaces every match, of which the first is at the offset `first` in the haystack."""
    haystack, old, new = search.haystack, search.old, search.new
    count = haystack.count(old, first)
    if len(document.text) + count * (len(new) - len(old)) > max_chars:
        raise ToolError("too_large", f"The result would be over {max_chars} bytes. Replace less.")
    if count > _MANY_MATCHES and (ending := _uniform_ending(document, search)):
        content = document.text[document.content_start :]
        content = content.replace(old.replace("\n", ending), new.replace("\n", ending))
        whole = Splice(document.content_start, len(document.text), content)
        return EditedDocument(document.spliced([whole]), count, tolerant=False)
    if count > _MAX_SPLICES:
        message = f"Over {_MAX_SPLICES} matches among mixed line endings or undecodable bytes."
        raise ToolError("too_large", f"{message} Replace fewer at a time.")
    hits = [first]
    while len(hits) < count:
        hits.append(haystack.find(old, hits[-1] + len(old)))
    return EditedDocument(document.spliced(_splices(document, search, hits)), count, tolerant=False)


def _uniform_ending(document: Document, search: _ExactSearch) -> str | None:
    """The ending that `\\n` in the edit means at every match. None if matches may differ."""
    text, both = document.text, search.old + search.new
    if document.has_undecodable and REPLACEMENT_CHAR in both:
        return None
    if "\r" not in text or (search.haystack is text and (search.verbatim or "\n" not in both)):
        return "\n"
    all_crlf = text.count("\r\n") == text.count("\n") > 0
    return "\r\n" if all_crlf and "\r" not in both else None


def _replace_tolerantly(document: Document, edit: Edit) -> EditedDocument:
    """Replaces the only tolerant match. Even `replace_all` never replaces several."""
    normalized = NormalizedText(document)
    matches = normalized.find(edit.old, _MAX_REPORTED_MATCHES + 1)
    if not matches:
        raise _no_match(normalized, edit.old, edit.new)
    if len(matches) > 1:
        how = "is not there exactly, but with other blanks or punctuation it occurs"
        hits = [match.first for match in matches]
        # The normalized text has an extra newline before line 1.
        error = _ambiguous(normalized.text, hits, how, "Copy it exactly from the file.", top_line=0)
        if edit.replace_all:
            raise ToolError("no_match", error.message, **error.details)
        raise error
    if result := tolerant.earlier_result(normalized, matches[0], edit.old, edit.new):
        raise ToolError(
            "no_match",
            f"The old text was not found, and the new text is already there, at line "
            f"{_line_of(normalized, result)}. To change line {_line_of(normalized, matches[0])} "
            "all the same, copy it exactly.",
        )
    in_view = tolerant.replacement(normalized, matches[0], edit.old, edit.new)
    start, end = document.text_offsets((in_view.start, in_view.end))
    splice = BytePreserver(document).splice(start, end, in_view.text)
    return EditedDocument(document.spliced([splice]), replacements=1, tolerant=True)


def _ambiguous(text: str, hits: list[int], how: str, advice: str, top_line: int = 1) -> ToolError:
    """The error that names the lines of `hits`. `top_line` is the number of `text`'s first."""
    lines: list[int] = []
    line = top_line
    for previous, hit in pairwise([0, *hits[:_MAX_REPORTED_MATCHES]]):
        line += text.count("\n", previous, hit)
        if line not in lines:
            lines.append(line)
    if len(hits) > _MAX_REPORTED_MATCHES:
        times = f"over {_MAX_REPORTED_MATCHES} times, first"
    else:
        times = f"{len(hits)} times,"
    noun = "lines" if len(lines) > 1 else "line"
    message = f"The old text {how} {times} at {noun} {', '.join(map(str, lines))}. {advice}"
    return ToolError("ambiguous_match", message, lines=lines)


def _no_match(normalized: NormalizedText, old: str, new: str) -> ToolError:
    """The error for a miss: its cause if that is known, and the closest passage."""
    start = old[: hints.MAX_QUOTE_CHARS]
    passage = hints.closest_passage(normalized, hints.without_line_numbers(start) or start)
    advice = [causes.cause_of_miss(normalized, old)]
    results = normalized.find(new, 2) if repeats.has_words([new]) else []
    # A lone word or two, found in several places, says nothing about this edit.
    if len(results) == 1 or (results and repeats.is_distinctive([old], new.split("\n"))):
        line = _line_of(normalized, results[0])
        # What an edit keeps of its quote is in the file before it is made, too.
        if new.strip() not in old or not advice[0]:
            advice.append(f"The new text is already there, at line {line}: the edit may be done.")
    usual = "Copy it exactly." if passage else "Nothing is like it; read the file again."
    said = " ".join(filter(None, advice)) or usual
    closest = f" Closest:\n{passage}" if passage else ""
    return ToolError("no_match", f"The old text was not found. {said}{closest}")
