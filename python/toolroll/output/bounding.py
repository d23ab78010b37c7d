"""The last step of every call: text that fits `max_output_bytes` and encodes as strict UTF-8."""

import json
import re
from collections.abc import Sequence
from typing import Any

from toolroll.errors import ToolError
from toolroll.output import Output
from toolroll.output.budget import fit_with_notices, head, notice_bytes, size, without_middle
from toolroll.results import ToolResult


def success(output: Output, notices: Sequence[str], max_bytes: int) -> ToolResult:
    """`output` with its notices last. What does not fit is cut from the text's end."""
    text = _encodable(output.text)
    truncated, metadata = output.truncated, output.metadata
    notices = [*map(_encodable, (*output.notices, *notices))]
    if size(text) + notice_bytes(notices) > max_bytes:
        text, notices = fit_with_notices(text, notices, max_bytes)
        truncated = True
    lines = [f"[{notice}]" for notice in notices]
    metadata["notices"] = lines
    metadata["truncated"] = truncated
    if output.next_offset is not None:
        metadata["next_offset"] = output.next_offset
    if lines:
        text = "\n".join([text.removesuffix("\n"), *lines] if text else lines)
    failed = output.error is not None
    return ToolResult(text, failed, output.error, metadata, output.images, output.data)


def failure(error: ToolError, max_bytes: int, text: str | None = None) -> ToolResult:
    """The JSON envelope of `error`, or a profile's `text` for it, with its middle cut to fit."""
    details = json.loads(json.dumps(error.details, default=str))
    if text is None:
        text, cut = _envelope({"error": error.code, "message": error.message, **details}, max_bytes)
    else:
        text = _encodable(text)
        cut = size(text) > max_bytes
        text = without_middle(text, max_bytes)
    cut = cut or bool(details.get("truncated"))
    return ToolResult(text, True, error.code, {**details, "notices": [], "truncated": cut})


def _envelope(fields: dict[str, Any], max_bytes: int) -> tuple[str, bool]:
    """`fields` as JSON within `max_bytes`, and whether they were cut, the largest first."""
    cut = False
    while True:
        text = _encodable(json.dumps(fields, ensure_ascii=False))
        if (over := size(text) - max_bytes) <= 0:
            return text, cut
        cut = True
        sizes = {k: size(json.dumps(v, ensure_ascii=False)) for k, v in fields.items()}
        del sizes["error"]
        key = max(sizes, key=sizes.__getitem__)
        value = fields[key]
        if isinstance(value, str) and len(value) > 3:
            # Escapes make the JSON longer than the text, so scale what is kept.
            share = max(sizes[key] - over, sizes[key] // 8) / sizes[key]
            fields[key] = without_middle(value, int(size(value) * share))
        elif len(fields) > 2:
            del fields[key if key != "message" else next(reversed(fields))]
        else:
            return head(text, max_bytes), cut


def _encodable(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text
