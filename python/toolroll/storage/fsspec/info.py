"""One form for the dictionaries in which fsspec file systems describe a file."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from toolroll.results.search import EntryKind

_KINDS: dict[str, EntryKind] = {"file": "file", "directory": "dir", "link": "symlink"}
_TIME_KEYS = (
    "mtime",
    "LastModified",
    "last_modified",
    "updated",
    "modified",
    "date_time",
    "created",
)
_VERSION_KEYS = ("ino", "ETag", "etag", "generation", "sha")


@dataclass(frozen=True, slots=True)
class EntryInfo:
    """A result of fsspec's `info` or `ls`. Each file system uses keys of its own."""

    raw: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.raw["name"]).rstrip("/")

    @property
    def kind(self) -> EntryKind:
        return "symlink" if self.raw.get("islink") else self.kind_followed

    @property
    def kind_followed(self) -> EntryKind:
        """The kind of what a link leads to, where the file system reports that."""
        return _KINDS.get(self.raw.get("type", ""), "special")

    @property
    def size(self) -> int:
        return int(self.raw.get("size") or 0)

    @property
    def link_target(self) -> str | None:
        """Where a link leads, if the file system tells."""
        target: str | None = self.raw.get("destination") or self.raw.get("target")
        return target

    @property
    def mode(self) -> int | None:
        mode = self.raw.get("mode")
        return mode & 0o7777 if isinstance(mode, int) else None

    @property
    def mtime(self) -> float:
        """The modification time, or 0 if the file system does not tell."""
        for key in _TIME_KEYS:
            with suppress(KeyError, TypeError, ValueError, OverflowError):
                return _timestamp(self.raw[key])
        return 0.0

    @property
    def version(self) -> Hashable:
        """A value that differs once the file is written or replaced."""
        return (self.size, self.mtime, *(str(self.raw.get(key)) for key in _VERSION_KEYS))

    @property
    def hard_link_id(self) -> Hashable | None:
        """The same for all names of a file that has several, and None for any other file."""
        if self.kind == "file" and self.raw.get("nlink", 1) > 1 and "ino" in self.raw:
            return ("inode", self.raw["ino"])
        return None


def _timestamp(value: Any) -> float:
    """Seconds since the epoch, from ISO text, a zip file's tuple, a `datetime` or a number."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value.replace("Z", "+00:00"))
    elif isinstance(value, tuple):
        value = datetime(*value)
    return value.timestamp() if isinstance(value, datetime) else float(value)
