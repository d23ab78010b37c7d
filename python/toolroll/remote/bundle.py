"""The code that is sent to the far side: this package's sources, and its extension."""

import io
import os
import time
import zlib
from collections.abc import Iterator
from functools import cache, partial

from toolroll import _native
from toolroll.remote import loader

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# The layers above the operations interface, and webfetch. A far side imports none of them.
_HOST_ONLY = frozenset(
    {"__main__.py", "cli.py", "workspace.py"}
    | {"adapters", "helpers", "output", "profiles", "toolkit", "tools", "web"}
)
_PIECE_BYTES = 256 * 1024
# A pipe is slow once it is this far behind one that takes as many bytes a second as zlib does.
_LAG_SECONDS = 0.05
_COMPRESSION_SPEED = 80_000_000

# By number, the pieces that have been compressed, for a host that starts many far sides.
_compressed: dict[int, bytes] = {}


def version() -> str:
    """The version that a far side must have installed if the extension does not load there."""
    from importlib import metadata

    return metadata.version("toolroll")


def built_for() -> str:
    """The kind of system that the extension can load on, as `loader.system` names one."""
    if _native.__file__.endswith(os.path.basename(loader.EXTENSION)):
        return loader.system()
    return f"{loader.system()} with only the host's Python"  # It is not for the stable ABI.


def loader_source() -> str:
    """The text of `loader`, which the far side gets first."""
    return _sources()["toolroll/remote/loader.py"].decode()


@cache
def digest() -> str:
    """The hash of the bundle's content, under which the far side keeps it."""
    hashes = [os.fsencode(name) + _native.digest(content) for name, content in _sources().items()]
    hashes += map(_native.digest, _extension())
    return _native.digest(b"".join(hashes)).hex()


def pieces() -> Iterator[bytes]:
    """The zip file and then the pieces of the extension, each in zlib's format.

    Take each when the one before has gone. Compressing takes longer than a local pipe does, so it
    begins only if the pipe falls behind.
    """
    yield _compressed_sources()
    began = time.monotonic()
    is_slow = False
    for number, piece in enumerate(_extension()):
        allowed = _LAG_SECONDS + number * _PIECE_BYTES / _COMPRESSION_SPEED
        is_slow = is_slow or time.monotonic() - began > allowed
        if is_slow and number not in _compressed:
            _compressed[number] = zlib.compress(piece, 1)
        yield _compressed[number] if is_slow else zlib.compress(piece, 0)


@cache
def _compressed_sources() -> bytes:
    """The zip file, which is made only if some far side lacks it."""
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in _sources().items():
            zipped.writestr(zipfile.ZipInfo(name), content)
    return zlib.compress(buffer.getvalue(), 1)


@cache
def _sources() -> dict[str, bytes]:
    """The far side's Python files, by their names in the zip file."""
    sources = {f"toolroll/{name}": _content(name) for name in sorted(_source_names(""))}
    # The package's own exports import pydantic, which the far side does not have.
    sources["toolroll/__init__.py"] = b""
    return sources


def _source_names(folder: str) -> Iterator[str]:
    for entry in list(os.scandir(f"{_PACKAGE}/{folder}")):
        name = folder + entry.name
        if name in _HOST_ONLY or entry.name == "__pycache__":
            continue
        if entry.is_dir():
            yield from _source_names(f"{name}/")
        elif name.endswith(".py"):
            yield name


def _content(name: str) -> bytes:
    with open(f"{_PACKAGE}/{name}", "rb", buffering=0) as file:
        return file.readall()


def _extension() -> Iterator[bytes]:
    """The extension in pieces. To hold it whole would take longer than to hash it."""
    with open(_native.__file__, "rb") as file:
        yield from iter(partial(file.read, _PIECE_BYTES), b"")
