"""Encodings that a change states, and those that the workspace keeps for a file afterwards."""

from collections.abc import Iterable

from toolroll import _native
from toolroll._native import StatedEncoding
from toolroll.changes.planned import PlannedFile, PlannedPath
from toolroll.changes.seen import SeenFiles
from toolroll.text import replacing
from toolroll.text.document import BOM, Document, require_unicode, to_lf
from toolroll.text.preserve import BytePreserver


def new_file(content: str | bytes, encoding: str | None) -> PlannedFile:
    """A file that is created with `content`. Text is in `encoding`, or else UTF-8."""
    stated = StatedEncoding(encoding) if encoding else None
    return PlannedFile(None, _encoded(content, stated), stated)


def rewrite(file: PlannedFile, content: str | bytes, encoding: str | None) -> None:
    """Replaces all of `file`. Text keeps its BOM and line endings, and by default its encoding.

    An `encoding` corrects a guess, or opens a file that was taken for binary. For any other file
    that is not in it already, it is the one to convert to.
    """
    stated = StatedEncoding(encoding) if encoding else None
    document = file.document
    is_converted = False
    if stated and document:
        corrects_guess = document.guessed and not stated.encoding.startswith("utf-")
        is_converted = not corrects_guess and not _is_in(document, stated)
    if stated and not is_converted:
        file.decode_as(stated)
        document = file.document
    if isinstance(content, bytes):
        file.set_content(content)
        file.stated = None
    elif document is None:
        file.set_content(_encoded(content, file.stated))
    elif is_converted:
        file.set_content(_encoded(_with_endings_of(document, content), stated))
        file.stated = stated
    else:
        file.set_content(replacing.rewrite(document.for_quote(content), content))


def keep(engine: _native.Engine, seen: SeenFiles, paths: Iterable[PlannedPath]) -> None:
    """Has later calls read the files of a committed change as the change wrote them."""
    for planned in paths:
        form = _form_to_keep(planned.current) if planned.current else None
        if form or engine.stated_encoding(planned.real):
            seen.keep_encoding(planned.real, form)


def _form_to_keep(file: PlannedFile) -> _native.TextForm | None:
    """The file's form if its encoding was stated, or if the change has upset the guess."""
    document = file.edited_document
    if file.stated and (document is None or document.encoding == file.stated.encoding):
        form = _native.text_form(file.data, StatedEncoding(file.stated.encoding))
        return form if form and form.stated else None
    if document and (document.guessed or document.has_undecodable) and not file.data.isascii():
        detected = _native.text_form(file.data)
        if detected and detected.encoding != document.encoding:
            return _native.text_form(file.data, StatedEncoding(document.encoding))
    return None


def _is_in(document: Document, stated: StatedEncoding) -> bool:
    """Whether `document` is in that encoding. A name such as `utf-16` allows either byte order."""
    if stated.implies_bom:
        family = stated.encoding.removesuffix("-le")
        return document.starts_with_bom and document.encoding.startswith(family)
    return document.encoding == stated.encoding


def _with_endings_of(document: Document, content: str) -> str:
    """`content` with the ending of the first line of `document`, if that has one."""
    if document.cr_endings:
        return to_lf(content).replace("\n", "\r")
    if "\n" in document.text:
        return to_lf(content).replace("\n", BytePreserver(document).ending_at(0))
    return content


def _encoded(content: str | bytes, stated: StatedEncoding | None) -> bytes:
    if isinstance(content, bytes):
        return content
    require_unicode(content)
    if stated is None:
        return content.encode()
    if stated.implies_bom:
        content = BOM + content.removeprefix(BOM)
    return _native.encode(content, stated.encoding)
