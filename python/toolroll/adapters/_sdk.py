"""What adapters share in reading a provider's objects and showing a tool or a result."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from toolroll.results import Image, ToolResult
from toolroll.toolkit import Toolkit, pipeline_of


def field(value: Any, *path: str) -> Any:
    """A field of an SDK's object or of its JSON, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def has(value: Any, name: str) -> bool:
    """Whether an SDK's object, or its JSON, has the field `name`."""
    return name in value if isinstance(value, Mapping) else hasattr(value, name)


def items(response: Any, name: str) -> list[Any]:
    """The list `name` of a response, or `response` if it is that list already."""
    if isinstance(response, list | tuple):
        return list(response)
    if not has(response, name):
        raise TypeError(f"expected a response with {name!r}, not {type(response).__name__}")
    found = field(response, name)
    return [] if isinstance(found, str) else list(found or ())


def text(result: ToolResult) -> str:
    """A result's text. It is never blank, which some providers reject and models take amiss."""
    return result.text if result.text.strip() else "[no output]"


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


class Hints(NamedTuple):
    """A tool's annotations. What a custom tool reaches is not known."""

    read_only: bool
    destructive: bool
    idempotent: bool
    open_world: bool | None


def hints(kit: Toolkit, name: str) -> Hints:
    """The annotations of the tool that is offered as `name`."""
    tool = pipeline_of(kit).tools[name]
    reaches = tool.effect in ("run", "fetch") if tool.source == "builtin" else None
    read_only = tool.effect == "read"
    return Hints(read_only, tool.effect in ("write", "run"), read_only, reaches)


def is_before(version: str, major: int, minor: int = 0) -> bool:
    """Whether an SDK's `version`, such as "1.2.0b1", is older than the release `major.minor`."""
    return tuple(map(int, re.findall(r"\d+", version)[:2])) < (major, minor)


@contextmanager
def needs(extra: str, python: str | None = None) -> Iterator[None]:
    """Around a framework's imports: says what to install if they fail."""
    try:
        yield
    except ImportError as error:
        where = f" on Python {python} or later" if python else ""
        message = f"{error}. This needs an extra: install toolroll[{extra}]{where}."
        raise ImportError(message, name=error.name) from error
