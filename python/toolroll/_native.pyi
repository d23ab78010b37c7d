"""The Rust core. Every failure is a `ToolError`; the GIL is released while it works.

Paths are text as the tools show it: root-relative or absolute, with `\\xNN` for odd bytes.
"""

from collections.abc import Callable, Sequence
from typing import Any, final

from toolroll.config import StrPath, WorkspaceConfig
from toolroll.requests import GlobRequest, GrepRequest, ListRequest, ReadRequest
from toolroll.results.search import (
    Definition,
    DefinitionResult,
    EntryKind,
    GlobResult,
    GrepResult,
    IndexStatus,
    ListResult,
    ReadResult,
)

__all__ = [
    "SYNTAX_CHECK_BYTES",
    "Cancel",
    "DiffOp",
    "Engine",
    "Location",
    "Reading",
    "StatedEncoding",
    "SyntaxCheck",
    "TextForm",
    "check_syntax",
    "code_languages",
    "decode",
    "detect",
    "diff_lines",
    "digest",
    "encode",
    "has_syntax_check",
    "irregulars",
    "provoke_panic",
    "show_name",
    "text_form",
]

@final
class TextForm:
    """How a file's bytes become its text."""

    @property
    def encoding(self) -> str: ...
    @property
    def bom(self) -> int:
        """The length of the BOM; 0 if there is none."""
    @property
    def guessed(self) -> bool: ...
    @property
    def stated(self) -> bool:
        """Whether `encoding` is one that was stated."""
    @property
    def cr_endings(self) -> bool:
        """Whether lines end in CR, and there is no LF."""

@final
class StatedEncoding:
    """An encoding that a caller gave for a file. An unknown name raises `invalid_input`."""

    def __new__(cls, name: str) -> StatedEncoding: ...
    @property
    def encoding(self) -> str:
        """Its usual name."""
    @property
    def implies_bom(self) -> bool:
        """Whether a file that is written by this name starts with a BOM, as with `utf-16`."""

def text_form(data: bytes, stated: StatedEncoding | None = None) -> TextForm | None:
    """A whole file's form, or None if it is binary. A BOM outranks `stated`."""

def detect(data: bytes) -> tuple[str, int] | None:
    """A whole file's encoding and the length of its BOM, or None if it is binary."""

def irregulars(data: bytes, encoding: str) -> list[tuple[int, str | None, bytes]]:
    """The pieces of legacy text that `encode` would not give back.

    Each is its offset in the decoded text, its characters (None for a bad byte), and its bytes.
    """

def decode(data: bytes, encoding: str) -> str:
    """Text as read shows it. Each stray byte or bad unit (UTF-16/32) is one U+FFFD."""

def encode(text: str, encoding: str) -> bytes:
    """Without a BOM. Raises `invalid_input`, naming a character that the encoding cannot hold."""

def digest(data: bytes) -> bytes:
    """The content hash that `Engine.read` reports."""

def provoke_panic(message: str) -> None:
    """Panics inside a native call, for tests."""

def code_languages() -> list[str]:
    """The names of the languages whose definitions are searched."""

def show_name(name: bytes) -> str:
    """A name or path as the tools show it."""

SYNTAX_CHECK_BYTES: int
"""The longest text that `check_syntax` checks."""

def has_syntax_check(path: str, head: bytes) -> bool:
    """Whether `check_syntax` knows the kind of the file at `path`, which starts with `head`."""

def check_syntax(path: str, old: str, new: str, cancel: Cancel | None) -> SyntaxCheck:
    """The syntax errors that `new` has and `old` did not. Their lines end with `\\n`."""

@final
class SyntaxCheck:
    """The line and message of each new error, or in a few words why the text was not checked."""

    @property
    def errors(self) -> list[tuple[int, str]]: ...
    @property
    def unchecked(self) -> str | None: ...

def diff_lines(old: Sequence[str], new: Sequence[str], seconds: float) -> list[DiffOp]:
    """The ranges in which two lists of lines differ, in order, with equal lines between them.

    After `seconds`, each part that is not yet aligned counts as changed as a whole.
    """

@final
class DiffOp:
    """`old[old_start:old_end]` became `new[new_start:new_end]`. One of the two may be empty."""

    @property
    def old_start(self) -> int: ...
    @property
    def old_end(self) -> int: ...
    @property
    def new_start(self) -> int: ...
    @property
    def new_end(self) -> int: ...

@final
class Cancel:
    """A flag that one thread sets to stop another's call, which then raises `cancelled`."""

    def __new__(cls) -> Cancel: ...
    def set(self) -> None: ...
    def is_set(self) -> bool: ...

@final
class Location:
    """A path that passed confinement and `deny`. It need not exist."""

    @property
    def path(self) -> str:
        """As asked for, for results."""
    @property
    def resolved(self) -> str:
        """With links resolved, for diffs."""
    @property
    def real(self) -> bytes:
        """Absolute and without links: a file's identity. Never open it by this."""
    @property
    def kind(self) -> EntryKind | None:
        """What was there when it was located."""
    @property
    def folded(self) -> bytes:
        """A form of `real` that is the same in every case and Unicode form."""
    def is_also(self, real: bytes) -> bool:
        """Whether `real` is this path in another spelling, on a mount that allows that."""
    def open_parent(self) -> tuple[int, list[bytes]]:
        """Opens the deepest existing folder above it from the root's handle, following no link.

        Returns a readable descriptor that the caller closes, and the names from there down: the
        missing folders, then the file's own. Local backend only.
        """

@final
class Reading:
    """A page of a file, and what is needed to notice a later change to the file."""

    @property
    def page(self) -> ReadResult: ...
    @property
    def location(self) -> Location: ...
    @property
    def digest(self) -> bytes | None:
        """The hash of its content, or None if it is too large to edit."""
    @property
    def form(self) -> TextForm | None:
        """How its text was decoded, or None for an image."""

@final
class Engine:
    """One workspace's native operations, on the local disk or else on a `Source`."""

    def __new__(cls, config: WorkspaceConfig, source: Any = None) -> Engine: ...
    def locate(self, path: StrPath, *, write: bool = False, follow: bool = True) -> Location:
        """Checks a path against confinement and `deny`.

        `write` refuses version-control folders and read-only roots. `follow=False` stops at a
        final link.
        """
    def as_stored(self, location: Location) -> Location:
        """`location` with its real path as the disk lists it, on a mount that ignores case."""
    def allow_reading(self, folder: str) -> None:
        """Adds a read-only root, which must be absolute and without links."""
    def stated_encoding(self, real: bytes) -> StatedEncoding | None:
        """The encoding that is kept for a file, by its `Location.real`."""
    def keep_encoding(self, real: bytes, form: TextForm | None) -> None:
        """Has later reads and searches take a file to be in `form`; None forgets that."""
    def read(self, request: ReadRequest, cancel: Cancel | None) -> Reading: ...
    def read_bytes(self, location: Location, max_bytes: int) -> bytes:
        """A whole regular file: `not_found`, `not_a_file` or `too_large` otherwise."""
    def list(self, request: ListRequest, cancel: Cancel | None) -> ListResult: ...
    def glob(self, request: GlobRequest, cancel: Cancel | None) -> GlobResult: ...
    def grep(self, request: GrepRequest, cancel: Cancel | None) -> GrepResult: ...
    def definitions(self, request: GrepRequest, cancel: Cancel | None) -> DefinitionResult: ...
    def outline(self, path: StrPath, cancel: Cancel | None) -> DefinitionResult: ...
    def enclosing(
        self, files: Sequence[tuple[str, Sequence[int]]], cancel: Cancel | None
    ) -> Sequence[Definition | None]: ...
    def warm(self, progress: Callable[[int, int], object] | None, cancel: Cancel | None) -> None:
        """Blocks until the index is complete, calling `progress(files_done, files_total)`."""
    def status(self) -> IndexStatus: ...
    def close(self) -> None:
        """Gives up this workspace's share in the index. Later searches scan."""
