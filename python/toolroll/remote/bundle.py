"""The code that is sent to the far side: this package and its extension, as a zip file."""

import io
import os
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from functools import cache
from pathlib import Path

from toolroll import _native
from toolroll.concurrency.per_process import PerProcess
from toolroll.remote import loader

_PACKAGE = Path(__file__).parent.parent
# The zip file is compressed in pieces, on several threads, while the first ones are on their way.
_PIECE_BYTES = 1024 * 1024
_THREADS = 4

_pieces: PerProcess[list[Future[bytes]]] = PerProcess(list)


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
    """The zip file, in compressed pieces. They are made once, when some far side lacks them."""
    made = _pieces.get()
    if not made:
        made[:] = _start_compressing(_archive())
    return (piece.result() for piece in made.copy())


def _start_compressing(data: memoryview) -> list[Future[bytes]]:
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_THREADS, "toolroll-remote-compress")
    starts = range(0, len(data), _PIECE_BYTES)
    futures = [pool.submit(zlib.compress, data[at : at + _PIECE_BYTES], 1) for at in starts]
    pool.shutdown(wait=False)
    return futures


def _archive() -> memoryview:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in _files().items():
            zipped.writestr(name, content)
    return buffer.getbuffer()


def _files() -> dict[str, bytes]:
    files = {
        f"toolroll/{path.relative_to(_PACKAGE)}": path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*.py"))
    }
    # The package's own exports import pydantic, which the far side does not have.
    files["toolroll/__init__.py"] = b""
    files[loader.EXTENSION] = Path(_native.__file__).read_bytes()
    return files
