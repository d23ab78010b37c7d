"""Rendering results as text for a model, within a budget.

`budget` is the only code that measures text and cuts it to size, with `excerpt` for a command's raw
bytes. The other modules are the renderers that tools, profiles, helpers and adapters share.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from toolroll.errors import ErrorCode
from toolroll.limits import Limits
from toolroll.operations import Operations
from toolroll.results import Image


@dataclass(slots=True)
class Output:
    """A tool's answer before it is bounded.

    `notices` are given without brackets. With `error`, the result is an error whose text is `text`,
    which is for profiles; other tools raise `ToolError`.
    """

    text: str
    notices: Sequence[str] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    data: Any = None
    images: tuple[Image, ...] = ()
    truncated: bool = False
    next_offset: int | None = None
    error: ErrorCode | None = None


class RenderContext(Protocol):
    """What a renderer needs of the call that it renders. `tools.definition.Call` is one."""

    @property
    def budget(self) -> int:
        """The bytes that text and notices may take together."""

    @property
    def limits(self) -> Limits:
        """The workspace's caps and deadlines."""

    @property
    def operations(self) -> Operations:
        """The workspace's operations, to save output that does not fit."""
