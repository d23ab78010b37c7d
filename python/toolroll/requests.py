"""What the operations are asked, as plain data. Their answers are in `results`.

A request is built, handed over and not changed again. The classes are not frozen only because a
frozen one takes several times as long to build, on the path of every call. They go without `eq` and
`repr`, since generating those would slow `import toolroll`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toolroll.config import StrPath
from toolroll.results.search import GrepMode


@dataclass(slots=True, eq=False, repr=False)
class ReadRequest:
    """A page of a file. `Workspace.read` explains the fields; `offset` and `column` are not 0."""

    path: StrPath
    offset: int = 1
    limit: int | None = None
    column: int = 1
    width: int | None = None
    max_bytes: int | None = None
    encoding: str | None = None
    shrink_image: bool = False


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class ListRequest:
    """A page of a folder's tree. `Workspace.list` explains the fields."""

    path: StrPath
    depth: int = 1
    offset: int = 0
    limit: int | None = None
    include_hidden: bool = True
    include_ignored: bool = False
    details: bool = False


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class GlobRequest:
    """A page of the files that match a glob. `timeout` replaces `Limits.search_seconds`."""

    patterns: Sequence[str]
    paths: Sequence[StrPath] = (".",)
    sort: Literal["path", "mtime"] = "path"
    offset: int = 0
    limit: int | None = None
    include_hidden: bool = True
    include_ignored: bool = False
    timeout: float | None = None


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class GrepRequest:
    """A page of a search of file contents. `Workspace.grep` explains the fields."""

    pattern: str
    paths: Sequence[StrPath] = (".",)
    globs: Sequence[str] = ()
    types: Sequence[str] = ()
    mode: GrepMode = "content"
    ignore_case: bool = False
    literal: bool = False
    word: bool = False
    multiline: bool = False
    invert: bool = False
    before: int = 0
    after: int = 0
    offset: int = 0
    limit: int | None = None
    max_per_file: int | None = None
    width: int | None = None
    max_bytes: int | None = None
    include_hidden: bool = True
    include_ignored: bool = False


class Annotations(NamedTuple):
    """What to look up about a search's matches.

    Files get holders until `holders` matches have one. Bodies are read only for a whole page of at
    most `bodies` matches, up to `body_lines` lines of `body_width` characters each.
    """

    holders: int
    bodies: int
    body_lines: int
    body_width: int


class Edit(NamedTuple):
    """One replacement of `old` by `new`: of its only occurrence, or of all."""

    old: str
    new: str
    replace_all: bool = False


@dataclass(slots=True, eq=False, repr=False)
class EditFile:
    """A change that makes `edits` in order, all or none.

    `exact` forbids a tolerant match. `replace_all` is refused for old text of `short_chars`
    characters or fewer, blanks at its ends aside, that occurs more than once. `encoding` takes the
    place of the guess.
    """

    path: StrPath
    edits: Sequence[Edit]
    exact: bool = False
    short_chars: int | None = None
    encoding: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class InsertLines:
    """A change that puts `text` as whole lines after `line`; 0 is the top."""

    path: StrPath
    line: int
    text: str


@dataclass(slots=True, eq=False, repr=False)
class WriteFile:
    """A change that creates a file or replaces its content.

    Text takes on an existing text file's BOM, encoding and line endings; bytes go as given.
    `check_stale` refuses a file that has changed since it was last read, and gives a notice if it
    has gone since, or loses lines that were never shown. `encoding` is the one to write text in.
    """

    path: StrPath
    content: str | bytes
    check_stale: bool = True
    encoding: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class DeleteFile:
    """A change that removes a file, or a link itself."""

    path: StrPath


@dataclass(slots=True, eq=False, repr=False)
class ApplyPatch:
    """A change given as a Begin/End Patch or a unified diff.

    With `path`, the patch must create or update one file, and applies to `path` whichever file its
    header names.
    """

    patch: str
    path: str | None = None
    # Whether differing `---` and `+++` paths mean a move even where git would change one in place.
    always_moves: bool = False


@dataclass(slots=True, eq=False, repr=False)
class PatchFile:
    """A change given as one file's part of a Begin/End Patch, without envelope or header."""

    kind: Literal["add", "update", "delete"]
    path: str
    diff: str = ""
    move_to: str | None = None


ChangeRequest = EditFile | InsertLines | WriteFile | DeleteFile | ApplyPatch | PatchFile


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class CommandRequest:
    """A command for bash.

    `timeout` is in seconds, None for no limit; a `background` command has none. `cwd` defaults to
    the root, or the session's folder. `env` is for this command alone. A `persistent` command takes
    the session's folder and exports and leaves its own; None follows `persistent_shell`. `split`
    gives stdout and stderr a pipe each, at the price of their exact order. Output is kept whole up
    to `keep_bytes`, or at most `Limits.bash_capture_bytes`. An `interactive` command, which must
    be in the `background`, gets a terminal.
    """

    command: str
    timeout: float | None
    cwd: StrPath | None = None
    background: bool = False
    env: Mapping[str, str | None] = field(default_factory=dict)
    persistent: bool | None = None
    split: bool = True
    keep_bytes: int | None = None
    interactive: bool = False


@dataclass(slots=True, eq=False, repr=False)
class JobRequest:
    """A look at a job: at once, after waiting up to `timeout` for its end, or after killing it.

    `input` first types `text`, and waits for the output to settle. With `until`, a regex, `wait`
    and `input` return as soon as the output matches.
    """

    action: Literal["output", "wait", "kill", "input"]
    id: str | None
    timeout: float | None = None
    text: str | None = None
    until: str | None = None
