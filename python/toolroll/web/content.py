"""From the bytes of a response to text: decompression, the test for binaries, and the charset."""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolroll import _native
from toolroll.errors import ToolError

SNIFF_BYTES = 8000
_PIECE_BYTES = 256 * 1024
_MAX_CODINGS = 2

_BINARY_TYPES = r"(image|font)/(?!.*\+xml$).*|application/(pdf|zip|gzip|wasm)"
_GZIP_MAGIC = b"\x1f\x8b"
_MAGIC_NUMBERS = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"PK\x03\x04": "application/zip",
    _GZIP_MAGIC: "application/gzip",
}
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# The control characters that text does not use: all but NUL, backspace, whitespace and escape.
_CONTROLS = bytes([*range(1, 8), *range(14, 27), *range(28, 32)])

# Python also has codecs that are no charsets (unicode_escape, punycode): those are ignored.
_CHARSETS = r"utf-(8|16|32)(-[lb]e)?|(cp|iso8859-|iso2022_|koi8-|mac-|euc_|gb|big5|shift_jis).*"
_LABELS_UNKNOWN_TO_PYTHON = {
    "windows-874": "cp874",
    "windows-31j": "cp932",
    "x-sjis": "cp932",
    "x-gbk": "gbk",
}
# The codecs, mostly supersets, that browsers use in place of the declared one.
_AS_BROWSERS_READ = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "big5hkscs",
    "utf-16": "utf-16-le",
    "utf-32": "utf-32-le",
}
# What follows `charset` or `encoding`: an equals sign and a label, which may be quoted.
_LABEL_VALUE = r"""\s*=\s*["']?\s*([\w.:-]{1,40})"""


@dataclass(frozen=True, slots=True)
class ContentType:
    """A Content-Type header. `codec` is None unless it names a charset that is known."""

    media_type: str
    codec: str | None

    @classmethod
    def parse(cls, header: str) -> "ContentType":
        media_type = re.match(r"\s*([\w.+-]{1,60}/[\w.+-]{1,100})", header, re.ASCII)
        return cls(media_type[1].lower() if media_type else "", _find_codec(r";\s*charset", header))


def decompressed(chunks: Iterable[bytes], codings: str, max_bytes: int) -> Iterator[bytes]:
    """The body in small pieces, with the `codings` of its Content-Encoding header undone.

    Raises `too_large` once it passes `max_bytes`, before or after any step of decompression.
    """
    names = re.findall(r"\b(?:gzip|deflate|br|zstd|compress)\b", codings.lower())
    if len(names) > _MAX_CODINGS or not set(names) <= {"gzip", "deflate"}:
        message = f"The body is compressed as {codings[:40]}, which is unsupported."
        raise ToolError("http_error", f"{message} Try another URL.")
    pieces = _capped(chunks, max_bytes)
    for _ in names:
        pieces = _capped(_inflated(pieces), max_bytes)
    return pieces


def too_large(max_bytes: int) -> ToolError:
    """The error for a body of over `max_bytes`."""
    return ToolError("too_large", f"The page is over {max_bytes} bytes. Fetch a smaller one.")


def refuse_binary(declared: ContentType, head: bytes) -> None:
    """Raises `is_binary` by the declared type, or by `head`, the first `SNIFF_BYTES`."""
    kind = next((kind for magic, kind in _MAGIC_NUMBERS.items() if head.startswith(magic)), None)
    if kind or re.fullmatch(_BINARY_TYPES, declared.media_type) or _looks_binary(declared, head):
        kind = kind or declared.media_type or "no type given"
        message = (
            f"The response is binary ({kind}). webfetch reads only text; look for a text page."
        )
        raise ToolError("is_binary", message, media_type=kind)


def is_html(declared: ContentType, text: str) -> bool:
    """Whether `text` is HTML: by the declared type, or by its first tag if that type is vague."""
    if declared.media_type in ("", "application/octet-stream"):
        return bool(re.match(r"\s*<(!doctype html|html|head|body)\b", text[:1024], re.IGNORECASE))
    return declared.media_type in ("text/html", "application/xhtml+xml")


def is_xhtml(declared: ContentType, text: str) -> bool:
    """Whether a page is written in XML's syntax: by its type, or by what it says of itself."""
    says_so = re.search(r"<\?xml\s|<html\s[^>]*/1999/xhtml", text[:1024])
    return declared.media_type == "application/xhtml+xml" or says_so is not None


def decode(declared: ContentType, body: bytes) -> tuple[str, str]:
    """The text and its encoding: by BOM, else header, else markup, else as for a file."""
    codec = None if body.startswith(_BOMS) else declared.codec or _codec_in_markup(declared, body)
    if codec is None:
        codec, bom = _native.detect(body) or ("utf-8", 0)
        text = _native.decode(body[bom:], codec)
    else:
        text = body.decode(codec, "replace")
    return text.replace("\0", "\ufffd"), codec.replace("cp125", "windows-125")


def _looks_binary(declared: ContentType, head: bytes) -> bool:
    """Whether `head` has a NUL or over 5% of control bytes, and its encoding does not excuse it."""
    if head.startswith(_BOMS) or (declared.codec or "").startswith(("utf-16", "utf-32")):
        return False
    text_bytes = len(head.translate(None, _CONTROLS))
    return b"\0" in head or text_bytes < 0.95 * len(head) - 2


def _codec_in_markup(declared: ContentType, body: bytes) -> str | None:
    """The codec that a `<meta>` tag or an XML declaration names, outside comments."""
    head = re.sub(r"(?s)<!--.*?(-->|\Z)", "", body[:SNIFF_BYTES].decode("latin-1"))
    codec = _find_codec(r"<meta\b[^<>]*?\bcharset", head) if is_html(declared, head) else None
    codec = codec or _find_codec(r"\A<\?xml\b[^<>]*?\bencoding", head)
    # Markup that could be read as ASCII is not UTF-16, whatever it says.
    return "utf-8" if codec and codec.startswith("utf") else codec


def _find_codec(key_pattern: str, text: str) -> str | None:
    """Python's codec for the charset label after `key_pattern` in `text`, if it has one."""
    if not (found := re.search(key_pattern + _LABEL_VALUE, text, re.IGNORECASE | re.ASCII)):
        return None
    try:
        name = codecs.lookup(_LABELS_UNKNOWN_TO_PYTHON.get(found[1].lower(), found[1])).name
    except LookupError:
        return None
    name = _AS_BROWSERS_READ.get(name, name)
    return name if re.fullmatch(_CHARSETS, name) else None


def _capped(pieces: Iterable[bytes], max_bytes: int) -> Iterator[bytes]:
    """Passes `pieces` on, and raises `too_large` once they add up to over `max_bytes`."""
    total = 0
    for piece in pieces:
        total += len(piece)
        if total > max_bytes:
            raise too_large(max_bytes)
        yield piece


def _inflated(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Decompresses gzip of any number of members, zlib or bare deflate, in pieces of bounded size.

    The format is told from the data, since servers mix up the names.
    """
    stream = None
    pending = b""
    for chunk in chunks:
        pending += chunk
        while pending:
            if stream is None or stream.eof:
                if len(pending) < 2:
                    break
                if stream is not None and not pending.startswith(_GZIP_MAGIC):
                    return  # Padding after the end.
                stream = zlib.decompressobj(_window_bits(pending[:2]))
            yield stream.decompress(pending, _PIECE_BYTES)
            pending = stream.unused_data if stream.eof else stream.unconsumed_tail
    if stream is not None and not stream.eof:
        yield stream.flush()
    is_complete = not pending if stream is None else stream.eof
    if not is_complete:
        raise zlib.error("the compressed data ends early")


def _window_bits(header: bytes) -> int:
    """zlib's `wbits` argument, which selects the format, for data that starts with two bytes."""
    if header == _GZIP_MAGIC:
        return 16 + zlib.MAX_WBITS
    # A zlib header names the method deflate, and is a multiple of 31 (RFC 1950).
    is_zlib = header[0] & 0x0F == zlib.DEFLATED and int.from_bytes(header, "big") % 31 == 0
    return zlib.MAX_WBITS if is_zlib else -zlib.MAX_WBITS
