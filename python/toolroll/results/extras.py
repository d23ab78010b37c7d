"""Typed results of webfetch, question, todowrite and recall."""

from dataclasses import dataclass, field
from typing import Literal

__all__ = ["FetchResult", "PageFormat", "Passage", "RecallResult", "Todo", "TodoStatus"]

PageFormat = Literal["markdown", "text", "html"]
TodoStatus = Literal["pending", "in_progress", "completed", "cancelled"]


@dataclass(frozen=True, slots=True)
class FetchResult:
    """A page, or the part of it that starts `offset` characters in.

    `url` is where the redirects ended, without credentials, and `size` the body's bytes after
    decompression. `converted` says that `text` was made from HTML; only then is there a `title`.
    """

    url: str
    status: int
    redirected: bool
    media_type: str
    encoding: str
    size: int
    format: PageFormat
    converted: bool
    title: str
    text: str = field(repr=False)
    total_chars: int
    offset: int = 0

    @property
    def next_offset(self) -> int | None:
        end = self.offset + len(self.text)
        return end if end < self.total_chars else None

    @property
    def truncated(self) -> bool:
        return self.next_offset is not None


@dataclass(frozen=True, slots=True)
class Todo:
    """One item of the list that todowrite stores."""

    text: str
    status: TodoStatus = "pending"
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of project memory that starts at `line` of `path`.

    `heading` names the sections it is in, outermost first and joined by ` > `. `score` is its
    relevance as a share of the best passage's. A host's store need give only `text`.
    """

    text: str
    path: str | None = None
    line: int | None = None
    heading: str = ""
    score: float = 1.0


@dataclass(frozen=True, slots=True)
class RecallResult:
    """Passages, the best first. `skipped` says what could not be searched, and why."""

    passages: tuple[Passage, ...]
    truncated: bool = False
    skipped: tuple[str, ...] = ()
