"""Reading a whole file as text."""

from typing import NamedTuple

from toolroll import _native
from toolroll.errors import ToolError


class FileText(NamedTuple):
    """A file's text as read shows it, and the file's size in bytes."""

    text: str
    size: int


def read_text(engine: _native.Engine, location: _native.Location, max_bytes: int) -> FileText:
    """The text of a file of at most `max_bytes`. A binary file is `is_binary`."""
    data = engine.read_bytes(location, max_bytes)
    form = _native.text_form(data, engine.stated_encoding(location.real))
    if form is None:
        raise ToolError("is_binary", f"{location.path} is binary.")
    return FileText(_native.decode(data[form.bom :], form.encoding), len(data))
