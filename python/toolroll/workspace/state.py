"""What every group of operations shares: the options, the core, and the means to close."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from toolroll import _native, config
from toolroll.config import StrPath, WorkspaceConfig, WorkspaceOptions
from toolroll.errors import ToolError

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from toolroll.storage.fsspec.volume import Volume
    from toolroll.storage.source import Source

T = TypeVar("T")


class State:
    def __init__(self, root: StrPath, **options: "Unpack[WorkspaceOptions]") -> None:
        self._config = config.resolve(root, options)
        self._volume = _volume(root, self._config)
        self._core = _native.Core(self._config, self._volume and _source(self._volume))
        # By `Location.real`: the digest of what was last read or written, None if too large.
        self._seen: dict[bytes, bytes | None] = {}
        self._parts: dict[tuple[int, Callable[..., Any]], Any] = {}
        self._closed = False

    @property
    def root(self) -> str:
        """The absolute path of the root, without links."""
        return self._config.root

    def _part(self, make: "Callable[[Self], T]") -> T:
        """This process's one `make(self)`, made on first use; `close()` calls its `close`, if any.

        Racing threads may each make one and all but one are dropped, so `make` must start nothing.
        A forked child makes its own and leaves the parent's alone.
        """
        if self._closed:
            raise ToolError("invalid_input", "This toolkit is closed. Make a new one.")
        key = (os.getpid(), make)
        part: T = (
            self._parts[key] if key in self._parts else self._parts.setdefault(key, make(self))
        )
        return part

    def close(self) -> None:
        """Frees the index and ends every command that is still running. It may be repeated."""
        self._closed = True
        self._core.close()
        for key in list(self._parts):
            if key[0] == os.getpid() and hasattr(part := self._parts.pop(key, None), "close"):
                part.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _volume(root: StrPath, options: WorkspaceConfig) -> "Volume | None":
    if options.backend is None:
        return None
    from toolroll.storage.fsspec.volume import Volume

    return Volume(options.backend, os.fspath(root), options.root)


def _source(volume: "Volume") -> "Source":
    from toolroll.storage.fsspec.fsspec_source import FsspecSource

    return FsspecSource(volume)


def require_at_least(minimum: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < minimum:
            raise ToolError("invalid_input", f"{name} must be {minimum} or more.")
