"""The code that is sent to the far side: this package and its extension, as a zip file."""

import hashlib
import io
import zipfile
from functools import cache
from importlib import metadata
from pathlib import Path

from toolroll import _native

_PACKAGE = Path(__file__).parent.parent


@cache
def version() -> str:
    """The version that a far side must have installed if the extension does not load there."""
    return metadata.version("toolroll")


@cache
def digest() -> str:
    """The hash of the bundle's content, under which the far side keeps it."""
    hashed = hashlib.sha256()
    for name, content in _files().items():
        hashed.update(f"{name}\0{len(content)}\0".encode())
        hashed.update(content)
    return hashed.hexdigest()[:32]


@cache
def archive() -> bytes:
    """The zip file. It is made only if some far side lacks it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in _files().items():
            zipped.writestr(name, content)
    return buffer.getvalue()


def _files() -> dict[str, bytes]:
    files = {
        f"toolroll/{path.relative_to(_PACKAGE)}": path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*.py"))
    }
    # The package's own exports import pydantic, which the far side does not have.
    files["toolroll/__init__.py"] = b""
    files["toolroll/_native.abi3.so"] = Path(_native.__file__).read_bytes()
    return files
