"""The code that is sent to the far side: this package and its extension, as a zip file."""

import io
import os
import time
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from toolroll import _native
from toolroll.remote import loader

_PACKAGE = Path(__file__).parent.parent
_PIECE_BYTES = 256 * 1024
# A pipe is slow once it is this far behind one that takes as many bytes a second as zlib does.
_LAG_SECONDS = 0.05
_COMPRESSION_SPEED = 80_000_000


def version() -> str:
    """The version that a far side must have installed if the extension does not load there."""
    from importlib import metadata

    return metadata.version("toolroll")


def built_for() -> str:
    """The kind of system that the extension can load on, as `loader.system` names one."""
    if _native.__file__.endswith(os.path.basename(loader.EXTENSION)):
        return loader.system()
    return f"{loader.system()} with only the host's Python"  # It is not for the stable ABI.


@cache
def digest() -> str:
    """The hash of the bundle's content, under which the far side keeps it."""
    hashes = (os.fsencode(name) + _native.digest(content) for name, content in _files().items())
    return _native.digest(b"".join(hashes)).hex()


def pieces() -> Iterator[bytes]:
    """The zip file in zlib's format, a piece at a time. Take each when the one before has gone.

    Compressing takes longer than a local pipe does, so it begins only if the pipe falls behind.
    """
    data = _archive()
    began = time.monotonic()
    is_slow = False
    for start in range(0, len(data), _PIECE_BYTES):
        is_slow = is_slow or time.monotonic() - began > _LAG_SECONDS + start / _COMPRESSION_SPEED
        yield _compressed(start) if is_slow else zlib.compress(_piece(start), 0)


@cache
def _compressed(start: int) -> bytes:
    return zlib.compress(_piece(start), 1)


def _piece(start: int) -> bytes:
    return _archive()[start : start + _PIECE_BYTES]


@cache
def _archive() -> bytes:
    """The zip file, without compression. It is made only if some far side lacks it."""
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in _files().items():
            # With no date, so that threads which race to make it get the same bytes.
            zipped.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _files() -> dict[str, bytes]:
    files = {
        f"toolroll/{path.relative_to(_PACKAGE)}": path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*.py"))
    }
    # The package's own exports import pydantic, which the far side does not have.
    files["toolroll/__init__.py"] = b""
    files[loader.EXTENSION] = Path(_native.__file__).read_bytes()
    return files
