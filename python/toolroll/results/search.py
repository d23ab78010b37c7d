"""Typed results of read, list, glob and grep. Paths are root-relative, with `/`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from toolroll.results import Image
from toolroll.results.shell import Protection

__all__ = [
    "Coverage",
    "Definition",
    "DefinitionKind",
    "DefinitionResult",
    "Entry",
    "EntryKind",
    "GlobResult",
    "GrepLine",
    "GrepMode",
    "GrepResult",
    "IndexStatus",
    "ListResult",
    "MissReason",
    "NearMiss",
    "ReadResult",
]

DefinitionKind = Literal[
    "function", "method", "class", "struct", "interface", "enum", "type", "constant", "variable",
    "macro", "module", "impl", "heading",
]  # fmt: skip
EntryKind = Literal["file", "dir", "symlink", "special"]
MissReason = Literal[
    "literal", "regex", "case", "unicode", "spacing", "multiline", "word",
    "hidden", "filtered", "deeper", "subfolder", "folder", "link", "binary",
]  # fmt: skip
GrepMode = Literal["content", "files", "count"]


@dataclass(frozen=True, slots=True)
class ReadResult:
    """A page of a text file, or an image.

    `lines` have no endings and start at line `offset`. `cut` maps the number of each line that is
    not shown to its end to the column to go on from and the line's length. `total_lines` is None
    when a large file was not read to its end. `final_newline` says whether the last of `lines`
    has an ending. An `image` over the limits has no data. `respelled` says that `path` is a
    look-alike of the one asked for. `encoding_guessed` says that nothing but the bytes suggested
    `encoding`, and `cr_endings` that lines end in a lone CR. If `image` is a smaller copy,
    `shrunk_from` has the file's own type and size.
    """

    path: str
    size: int
    lines: tuple[str, ...]
    offset: int
    next_offset: int | None
    total_lines: int | None
    cut: Mapping[int, tuple[int, int]]
    final_newline: bool
    encoding: str | None
    image: Image | None = None
    respelled: bool = False
    encoding_guessed: bool = False
    cr_endings: bool = False
    shrunk_from: Image | None = None

    @property
    def text(self) -> str:
        """The lines, each ended by `\\n` where the file ends it."""
        return "\n".join(self.lines) + ("\n" if self.lines and self.final_newline else "")

    @property
    def truncated(self) -> bool:
        return self.next_offset is not None or bool(self.cut)


@dataclass(frozen=True, slots=True)
class Coverage:
    """What a walk did not look at.

    `ignored` says that ignore rules or `skip_dirs` left something out. It is set only for an empty
    result, or one from inside an ignored folder.
    `skipped` counts the files and folders that could not be searched, and `skip_reason` describes
    the first. `no_files` says that grep's globs or types left no file to search.
    `rules_dropped` says that the ignore rules from above the root or `path` hide every file, and so
    were not applied. `bad_rule` is the place of an ignore rule that is too long to apply.
    """

    timed_out: bool = False
    ignored: bool = False
    skipped: int = 0
    skip_reason: str | None = None
    no_files: bool = False
    rules_dropped: bool = False
    bad_rule: str | None = None


@dataclass(frozen=True, slots=True)
class NearMiss:
    """What a slightly different search would have found, when one found nothing.

    `path` is None for a guess that the tree was too large to check. `line` is set for a match in a
    text file. `retry` is the regex or glob that finds it, or the encoding that reads a binary file.
    """

    reason: MissReason
    path: str | None = None
    line: int | None = None
    retry: str | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """One name in a listing. `size` and `mtime` are filled in only on request."""

    path: str
    kind: EntryKind
    depth: int
    size: int | None = None
    mtime: float | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class ListResult:
    """Entries in path order, each folder before its content. `total` counts all pages."""

    entries: tuple[Entry, ...]
    total: int
    truncated: bool
    coverage: Coverage


@dataclass(frozen=True, slots=True)
class GlobResult:
    """A page of matching paths. `truncated` says that there may be more."""

    paths: tuple[str, ...]
    truncated: bool
    coverage: Coverage
    near_miss: NearMiss | None = None


@dataclass(frozen=True, slots=True)
class GrepLine:
    """A matching line, or a line of context. `text` has no line ending.

    `window` is None when `text` is the whole line; else the column where `text` starts and the
    length of the line.
    """

    path: str
    line: int
    text: str
    is_match: bool = True
    window: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class GrepResult:
    """A page of grep's results.

    In content mode, `matches` are the matching lines, and `lines` those with their context.
    `counts` maps each file on the page to its number of matches: all of them in count mode, those
    on the page in content mode, and 1 in files mode.
    """

    matches: tuple[GrepLine, ...]
    lines: tuple[GrepLine, ...]
    counts: Mapping[str, int]
    truncated: bool
    coverage: Coverage
    near_miss: NearMiss | None = None

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(self.counts)


@dataclass(frozen=True, slots=True)
class Definition:
    """Something that a file defines.

    `line` is where the name is, and `start_line` where its decorators and the comment above it
    begin. `signature` is its text up to its body, on one line. `depth` counts the definitions that
    enclose it. `is_prototype` says that it only declares what has its body elsewhere.
    """

    path: str
    name: str
    qualified_name: str
    kind: DefinitionKind
    signature: str
    line: int
    end_line: int
    start_line: int
    depth: int
    is_prototype: bool


@dataclass(frozen=True, slots=True)
class DefinitionResult:
    """A page of a search for definitions, or a file's outline.

    `unparsed` maps each file that holds the name but was not parsed to the limit that it is past,
    or to None if it is in no known language. `mentions` counts the other files that hold the name
    and do not define it. `has_errors` says that part of an outlined file did not parse.
    """

    definitions: tuple[Definition, ...]
    truncated: bool
    coverage: Coverage
    unparsed: Mapping[str, str | None]
    mentions: int
    has_errors: bool


@dataclass(frozen=True, slots=True)
class IndexStatus:
    """How searches are answered now, and why.

    `ready` says that the first build is over. `files` counts the files that the index knows, and
    `pending` those of them that every search still reads. `recent` counts those that were indexed
    within two seconds of a write, which a snapshot leaves out. `snapshot` is the path of the one
    that was loaded or last saved, and `snapshot_error` says why the last could not be saved.

    `sandbox` has each of the sandbox's protections by name, and is None without a sandbox.
    """

    mode: Literal["watch", "sweep", "scan"]
    reason: str
    ready: bool
    files: int
    pending: int
    index_bytes: int
    watches: int
    recent: int = 0
    snapshot: str | None = None
    snapshot_error: str | None = None
    sandbox: Mapping[str, Protection] | None = None
