"""Replacing quoted text, the whole text, or nothing but the place after a line."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from toolroll.errors import ToolError
from toolroll.requests import Edit
from toolroll.text import hints, tolerant, work_limit
from toolroll.text.document import BOM, UNREADABLE, Document, Splice, require_unicode, unix
from toolroll.text.normalize import Loose, occurrences
from toolroll.text.patch.chunks import apply_chunks
from toolroll.text.patch.model import Chunk
from toolroll.text.preserve import Fitter

_NAMED_MATCHES = 20
# Past this many matches, one `str.replace` does the work of a splice each.
_SPLICED_MATCHES = 10_000
_MAX_SPLICES = 1_000_000


class Edited(NamedTuple):
    document: Document
    replacements: int
    tolerant: bool


class _Search(NamedTuple):
    """`old` is looked for in `haystack`, the text or the view. `literal` new text is not fitted."""

    haystack: str
    old: str
    new: str
    literal: bool = False


def replace(document: Document, edit: Edit, *, exact: bool, max_chars: int) -> Edited:
    """Applies one edit. Unless `exact`, one loose match will do where there is no exact one."""
    old, new = edit.old, edit.new
    if document.start and old.startswith(BOM):
        old, new = old[1:], new.removeprefix(BOM)
    require_old_text(old)
    if old == new:
        raise ToolError("invalid_input", "The old and new text are the same. Send a change.")
    work_limit.require_few_lines(old, "The old text")
    work_limit.require_few_lines(new, "The new text")
    require_unicode(old)
    document.require_encodable(new)
    for search in _searches(document, old, new):
        hits = occurrences(search.haystack, search.old, document.start)
        if (first := next(hits, None)) is None:
            continue
        if edit.replace_all:
            return _everywhere(document, search, first, max_chars)
        if others := list(islice(hits, _NAMED_MATCHES)):
            advice = "Quote more of the text around it, or replace all."
            raise _several(search.haystack, [first, *others], "occurs", advice)
        return Edited(document.spliced(_splices(document, search, [first])), 1, False)
    return _loosely(document, Edit(unix(old), unix(new), edit.replace_all), exact)


def require_old_text(old: str) -> None:
    if not old:
        advice = "Quote the text to replace, or write the whole file."
        raise ToolError("invalid_input", f"The old text is empty. {advice}")


def rewrite(document: Document, content: str) -> Document:
    """`content` in the document's encoding and line endings, after its BOM."""
    content = content.removeprefix(BOM) if document.start else content
    document.require_encodable(content)
    if "\r" in content and content == document.view[document.start :]:
        return document
    new = _as_shown(document, content)
    return document.spliced([Fitter(document).splice(document.start, len(document.text), new)])


def insert(document: Document, line: int, text: str) -> Document:
    """`text` as whole lines after `line`; 0 is the top."""
    view = document.view
    total = view.count("\n") + (len(view) > document.start and not view.endswith("\n"))
    if not 0 <= line <= total:
        raise ToolError("invalid_input", f"The line to insert after must be from 0 to {total}.")
    work_limit.require_few_lines(text, "The text")
    lines = [("+", added) for added in text.removesuffix("\n").split("\n")]
    return apply_chunks(document, [Chunk(lines=lines, line=line)])[0]


def _searches(document: Document, old: str, new: str) -> Iterator[_Search]:
    """The readings of `old`, likeliest first."""
    if unix(old) == unix(new):
        # Nothing but line endings differs, so they are meant as sent.
        yield _Search(document.text if "\r" in old else document.view, old, new, literal=True)
    elif "\r" in old:
        yield _Search(document.view, old, new if "\r\n" in old else _as_shown(document, new))
        yield _Search(document.view, unix(old), unix(new))
        yield _Search(document.text, old, new, literal=True)
    else:
        needs_view = "\n" in old or UNREADABLE in old
        yield _Search(document.view if needs_view else document.text, old, _as_shown(document, new))


def _as_shown(document: Document, new: str) -> str:
    """A file without line endings has no style to keep, so it takes those of `new`."""
    return unix(new) if "\r" in new and "\n" in document.text else new


def _splices(document: Document, search: _Search, hits: Sequence[int]) -> Iterator[Splice]:
    edges = (edge for hit in hits for edge in (hit, hit + len(search.old)))
    offsets = edges if search.haystack is document.text else document.text_offsets(edges)
    fitter = Fitter(document)
    for start, end in work_limit.checked(islice(pairwise(offsets), 0, None, 2)):
        if search.literal:
            yield Splice(start, end, fitter.restored(search.new, document.text[start:end]))
        else:
            yield fitter.splice(start, end, search.new)


def _everywhere(document: Document, search: _Search, first: int, max_chars: int) -> Edited:
    haystack, old, new, _ = search
    count = haystack.count(old, first)
    if len(document.text) + count * (len(new) - len(old)) > max_chars:
        raise ToolError("too_large", f"The result would be over {max_chars} bytes. Replace less.")
    if count > _SPLICED_MATCHES and (ending := _one_ending(document, search)):
        rest = document.text[document.start :]
        rest = rest.replace(old.replace("\n", ending), new.replace("\n", ending))
        whole = Splice(document.start, len(document.text), rest)
        return Edited(document.spliced([whole]), count, False)
    if count > _MAX_SPLICES:
        message = f"Over {_MAX_SPLICES} matches among mixed line endings or undecodable bytes."
        raise ToolError("too_large", f"{message} Replace fewer at a time.")
    hits = [first]
    while len(hits) < count:
        hits.append(haystack.find(old, hits[-1] + len(old)))
    return Edited(document.spliced(_splices(document, search, hits)), count, False)


def _one_ending(document: Document, search: _Search) -> str | None:
    """What `\\n` in the old and new text means, if it means the same at every match."""
    text, both = document.text, search.old + search.new
    if document.damaged and UNREADABLE in both:
        return None
    if "\r" not in text or (search.haystack is text and (search.literal or "\n" not in both)):
        return "\n"
    all_crlf = text.count("\r\n") == text.count("\n") > 0
    return "\r\n" if all_crlf and "\r" not in both else None


def _loosely(document: Document, edit: Edit, exact: bool) -> Edited:
    loose = Loose(document)
    found = [] if exact else loose.matches(edit.old, _NAMED_MATCHES + 1)
    if not found:
        raise _missing(loose, edit.old)
    if len(found) > 1:
        how = "is not there exactly, but with other blanks or punctuation it occurs"
        starts = [start for start, _ in found]
        error = _several(loose.text, starts, how, "Copy it exactly from the file.", first_line=0)
        raise ToolError("no_match", error.message, **error.details) if edit.replace_all else error
    start, end, new = tolerant.replacement(loose, found[0], edit.old, edit.new)
    start, end = document.text_offsets((start, end))
    return Edited(document.spliced([Fitter(document).splice(start, end, new)]), 1, True)


def _several(text: str, hits: list[int], how: str, advice: str, first_line: int = 1) -> ToolError:
    lines = [first_line]
    for start, end in pairwise([0, *hits[:_NAMED_MATCHES]]):
        lines.append(lines[-1] + text.count("\n", start, end))
    lines = list(dict.fromkeys(lines[1:]))
    more = len(hits) > _NAMED_MATCHES
    times = f"over {_NAMED_MATCHES} times, first" if more else f"{len(hits)} times,"
    where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    message = f"The old text {how} {times} at {where}. {advice}"
    return ToolError("ambiguous_match", message, lines=lines)


def _missing(loose: Loose, old: str) -> ToolError:
    bare = hints.without_line_numbers(old)
    passage = hints.closest(loose, bare or old)
    if bare:
        advice = "It seems to hold line numbers from a listing: send the text without them."
    else:
        advice = "Copy it exactly." if passage else "Nothing is like it; read the file again."
    shown = f" Closest:\n{passage}" if passage else ""
    return ToolError("no_match", f"The old text was not found. {advice}{shown}")
