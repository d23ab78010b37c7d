"""The typed API for programs: one method per tool, over the operations interface."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args, overload

from toolroll import config, web
from toolroll.concurrency.per_process import PerProcess
from toolroll.config import StrPath, WorkspaceConfig, WorkspaceOptions, strings
from toolroll.errors import ToolError, closed_error
from toolroll.operations import Operations
from toolroll.operations.local import LocalOperations
from toolroll.requests import (
    ApplyPatch,
    CommandRequest,
    Edit,
    EditFile,
    GlobRequest,
    GrepRequest,
    JobRequest,
    ListRequest,
    ReadRequest,
    WriteFile,
)
from toolroll.results.changes import ChangeResult
from toolroll.results.search import (
    DefinitionResult,
    GlobResult,
    GrepMode,
    GrepResult,
    IndexStatus,
    ListResult,
    ReadResult,
)
from toolroll.results.shell import BashResult, Job

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from toolroll.results.extras import FetchResult, PageFormat, Passage, RecallResult
    from toolroll.web.fetcher import PageFetcher

# Seconds, None for no limit, or "default" for `Limits.bash_seconds`.
Timeout = float | Literal["default"] | None

_EDIT_KEYS = ("old_string", "new_string", "replace_all")


class Workspace:
    """A folder to work in. Methods return frozen dataclasses and raise `ToolError`.

    It obeys confinement and `deny`, but not output caps or approval. Any thread may call it.
    Each method checks its arguments and makes one operation of them. Only `webfetch` and a host's
    own `memory` store do their work on this side of the operations interface.
    """

    def __init__(self, root: StrPath, **options: "Unpack[WorkspaceOptions]") -> None:
        self._config = config.resolve(root, options)
        if self._config.allow_hosts:
            from toolroll.web.addresses import HostPolicy

            HostPolicy(self._config.allow_hosts)  # A mistake raises here, not in a model's call.
        self._operations: Operations
        if self._config.remote:
            from toolroll.remote.client import RemoteOperations

            self._operations = RemoteOperations(self._config, options)
            self._config = self._operations.config
        else:
            self._operations = LocalOperations(self._config, root)
        self._pages = PerProcess(partial(_new_pages, self._config))
        self._closed = False

    @property
    def root(self) -> str:
        """The absolute path of the root, without links."""
        return self._config.root

    def read(
        self,
        path: StrPath,
        *,
        offset: int = 1,
        limit: int | None = None,
        column: int = 1,
        width: int | None = None,
        max_bytes: int | None = None,
        encoding: str | None = None,
        shrink_image: bool = False,
    ) -> ReadResult:
        """Reads `limit` lines from line `offset` (negative: from the end), streaming.

        The first line starts at `column`. `width` cuts each line to that many characters, and
        `max_bytes` ends the page once it holds that much text. A line asked for alone or by
        `column` is cut by `max_bytes` only.

        `encoding`, here and in `edit` and `write`, takes the place of the guess, and later calls
        on the file keep it. `shrink_image` makes an image small enough for a model.
        """
        _require_at_least(1, limit=limit, width=width, max_bytes=max_bytes)
        _require_at_least(0, column=column)
        request = ReadRequest(
            path,
            offset=offset or 1,
            limit=limit,
            column=column or 1,
            width=width,
            max_bytes=max_bytes,
            encoding=_encoding(encoding),
            shrink_image=shrink_image,
        )
        return self._operations.read(request)

    def list(
        self,
        path: StrPath = ".",
        *,
        depth: int = 1,
        limit: int | None = None,
        offset: int = 0,
        include_hidden: bool = True,
        include_ignored: bool = False,
        details: bool = False,
    ) -> ListResult:
        """Lists `depth` levels of a folder. `details` fills in sizes and times."""
        _require_at_least(1, depth=depth, limit=limit)
        _require_at_least(0, offset=offset)
        request = ListRequest(
            path=path,
            depth=depth,
            offset=offset,
            limit=limit,
            include_hidden=include_hidden,
            include_ignored=include_ignored,
            details=details,
        )
        return self._operations.list(request)

    def glob(
        self,
        pattern: str | Iterable[str],
        *,
        path: StrPath | Iterable[StrPath] | None = None,
        limit: int | None = None,
        offset: int = 0,
        sort: Literal["path", "mtime"] = "path",
        include_hidden: bool = True,
        include_ignored: bool = False,
    ) -> GlobResult:
        """Finds the files that match `pattern` below `path`; by `"mtime"`, the newest first."""
        _require_at_least(1, limit=limit)
        _require_at_least(0, offset=offset)
        if sort not in ("path", "mtime"):
            raise ToolError("invalid_input", "sort must be path or mtime.")
        request = GlobRequest(
            patterns=strings(pattern),
            paths=search_paths(path),
            sort=sort,
            offset=offset,
            limit=limit,
            include_hidden=include_hidden,
            include_ignored=include_ignored,
        )
        return self._operations.glob(request)

    def grep(
        self,
        pattern: str,
        *,
        path: StrPath | Iterable[StrPath] | None = None,
        glob: str | Iterable[str] | None = None,
        mode: GrepMode = "content",
        ignore_case: bool = False,
        literal: bool = False,
        multiline: bool = False,
        word: bool = False,
        invert: bool = False,
        context: int = 0,
        before: int | None = None,
        after: int | None = None,
        types: str | Iterable[str] | None = None,
        max_per_file: int | None = None,
        limit: int | None = None,
        offset: int = 0,
        include_hidden: bool = True,
        include_ignored: bool = False,
        width: int | None = None,
        max_bytes: int | None = None,
    ) -> GrepResult:
        """Searches the file, folder or glob `path`, or several.

        `limit` and `offset` count matching lines in content mode, and files in the others. `types`
        are ripgrep's file type names. `width` cuts each line to a window of that many characters
        around its match, and `max_bytes` ends the page once it holds that much text.
        """
        _require_at_least(1, limit=limit, max_per_file=max_per_file, width=width)
        _require_at_least(0, offset=offset, context=context, before=before, after=after)
        request = GrepRequest(
            pattern=pattern,
            paths=search_paths(path),
            globs=strings(glob) if glob else (),
            types=strings(types) if types else (),
            mode=mode,
            ignore_case=ignore_case,
            literal=literal,
            word=word,
            multiline=multiline,
            invert=invert,
            before=context if before is None else before,
            after=context if after is None else after,
            offset=offset,
            limit=limit,
            max_per_file=max_per_file,
            width=width,
            max_bytes=max_bytes,
            include_hidden=include_hidden,
            include_ignored=include_ignored,
        )
        return self._operations.grep(request)

    def definitions(
        self,
        pattern: str,
        *,
        path: StrPath | Iterable[StrPath] | None = None,
        glob: str | Iterable[str] | None = None,
        types: str | Iterable[str] | None = None,
        ignore_case: bool = False,
        literal: bool = False,
        limit: int | None = None,
        offset: int = 0,
        include_hidden: bool = True,
        include_ignored: bool = False,
    ) -> DefinitionResult:
        """Finds the definitions whose whole name matches `pattern`. The filters are grep's.

        `Cart.total` and `Cart::total` narrow by container. They come in path order, and then any
        prototypes for which no body was found.
        """
        _require_at_least(1, limit=limit)
        _require_at_least(0, offset=offset)
        if not _text("pattern", pattern):
            raise ToolError("invalid_input", "pattern is empty. Give a name, or .* for every one.")
        request = GrepRequest(
            pattern=pattern,
            paths=search_paths(path),
            globs=strings(glob) if glob else (),
            types=strings(types) if types else (),
            ignore_case=ignore_case,
            literal=literal,
            offset=offset,
            limit=limit,
            include_hidden=include_hidden,
            include_ignored=include_ignored,
        )
        return self._operations.definitions(request)

    def outline(self, path: StrPath) -> DefinitionResult:
        """The definitions in a file, or a Markdown file's headings, each before those inside it."""
        return self._operations.outline(path)

    def warm(self, progress: Callable[[int, int], object] | None = None) -> IndexStatus:
        """Blocks until the index is complete, calling `progress(files_done, files_total)`.

        Ctrl-C or an exception from `progress` ends the wait and keeps what was built.
        """
        return self._operations.warm(progress)

    def status(self) -> IndexStatus:
        """How searches are answered now, and why."""
        return self._operations.status()

    def edit(
        self,
        path: StrPath,
        old_string: str | None = None,
        new_string: str | None = None,
        *,
        replace_all: bool = False,
        edits: Iterable[Mapping[str, Any]] | None = None,
        dry_run: bool = False,
        encoding: str | None = None,
    ) -> ChangeResult:
        """Replaces the one occurrence of `old_string`, or every one.

        `edits` are several such replacements, each with those three keys, made in order and all
        or none. With `dry_run`, here and below, the result is the same and nothing is written.
        """
        listed = [edits] if isinstance(edits, Mapping) else edits or ()
        wanted = choose_edits(old_string, new_string, replace_all, [*map(_edit_from, listed)])
        request = EditFile(path, wanted, encoding=_encoding(encoding))
        return self._operations.change(request, dry_run=dry_run)

    def write(
        self, path: StrPath, content: str, *, dry_run: bool = False, encoding: str | None = None
    ) -> ChangeResult:
        """Creates a file and its folders, or replaces its text in its encoding and line endings."""
        request = WriteFile(path, _text("content", content), encoding=_encoding(encoding))
        return self._operations.change(request, dry_run=dry_run)

    def apply_patch(self, patch: str, *, dry_run: bool = False) -> ChangeResult:
        """Applies a Begin/End Patch or a unified diff to all of its files, or to none."""
        return self._operations.change(ApplyPatch(_text("patch", patch)), dry_run=dry_run)

    def bash(
        self,
        command: str,
        *,
        timeout: Timeout = "default",
        cwd: StrPath | None = None,
        background: bool = False,
        env: Mapping[str, str | None] | None = None,
        on_output: Callable[[str], object] | None = None,
        interactive: bool = False,
    ) -> BashResult:
        """Runs `command` in bash until the shell exits. A timeout ends it and sets `timed_out`.

        `env` is merged over the workspace's for this command. `on_output` is given text as it
        comes; if it raises, the command is ended. With `background`, which has no timeout and no
        `on_output`, the result holds only the `job`. `interactive` starts a job with a terminal.
        """
        background = background or interactive
        if background and on_output is not None:
            raise ToolError("invalid_input", "on_output cannot follow a job. Use job() instead.")
        request = CommandRequest(
            command=command,
            timeout=self._seconds(timeout),
            cwd=cwd,
            background=background,
            env=env or {},
            interactive=interactive,
        )
        return self._operations.run(request, on_output).result()

    @overload
    def job(self, action: Literal["list"]) -> tuple[Job, ...]: ...
    @overload
    def job(
        self,
        action: Literal["output", "wait", "kill", "input"],
        id: str,
        *,
        timeout: Timeout = "default",
        text: str | None = None,
        until: str | None = None,
    ) -> BashResult: ...
    def job(
        self,
        action: Literal["output", "wait", "kill", "list", "input"],
        id: str | None = None,
        *,
        timeout: Timeout = "default",
        text: str | None = None,
        until: str | None = None,
    ) -> BashResult | tuple[Job, ...]:
        """Lists the jobs, or gives one's output since the last look: at once, after waiting up to
        `timeout` for its end, or after killing it.

        `input` types `text` into an interactive job, and waits for its output to settle. With
        `until`, a regex, `wait` and `input` return as soon as the output matches.
        """
        if action == "list":
            return self._operations.jobs()
        if action not in ("output", "wait", "kill", "input"):
            raise ToolError("invalid_input", "action must be output, wait, input, kill or list.")
        seconds = self._seconds(timeout) if action in ("wait", "input") else None
        request = JobRequest(action, None if id is None else str(id), seconds, text, until)
        return self._operations.job(request).result()

    def webfetch(
        self,
        url: str,
        *,
        format: "PageFormat" = "markdown",
        timeout: float | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> "FetchResult":
        """Gets an http(s) URL as text, within `timeout` seconds for everything.

        HTML is converted to `format`; other text comes as it is. `offset` and `limit` count
        characters. Offset 0 always fetches; a later one goes on in that copy while it is kept.
        """
        from toolroll.results.extras import PageFormat
        from toolroll.web.deadline import Deadline

        _require_at_least(0, offset=offset)
        _require_at_least(1, limit=limit)
        if format not in get_args(PageFormat):
            raise ToolError("invalid_input", "format must be markdown, text or html.")
        if timeout is not None and not timeout > 0:
            raise ToolError("invalid_input", "timeout must be more than 0.")
        if self._closed:
            raise closed_error()
        limits = self._config.limits
        pages = self._pages.get()
        deadline = Deadline(timeout or limits.fetch_seconds, limits.fetch_max_seconds)
        page = pages.cached(url, format) if offset else None
        if page is None:
            page = pages.fetch(url, format, deadline)
        end = None if limit is None else offset + limit
        return replace(page, text=page.text[offset:end], offset=offset)

    def recall(self, query: str, *, limit: int | None = None) -> "RecallResult":
        """Ranks the passages of project memory, as it is now, by the words of `query`."""
        _require_at_least(1, limit=limit)
        if self._config.memory is None:
            return self._operations.recall(query, limit)
        from toolroll.recall import hosted

        return hosted.recall(self._config.memory, query, limit)

    def remember(self, text: str) -> "Passage":
        """Adds `text` to project memory, once however often it is given."""
        if self._config.memory is None:
            return self._operations.remember(text)
        from toolroll.recall import hosted

        return hosted.remember(self._config.memory, text)

    def close(self) -> None:
        """Frees the index and ends every command that is still running. It may be repeated."""
        self._closed = True
        self._operations.close()
        if pages := self._pages.take():
            pages.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _seconds(self, timeout: Timeout) -> float | None:
        """A command's time limit, None being none."""
        if timeout is None:
            return None
        if timeout == "default":
            return self._config.limits.bash_seconds
        if isinstance(timeout, int | float) and timeout > 0:
            return min(timeout, sys.float_info.max)
        raise ToolError("invalid_input", "timeout must be a positive number of seconds.")


def operations_of(workspace: Workspace) -> Operations:
    """The operations under a workspace, for the layers above it.

    It is no attribute, since whatever `Workspace` shows is public for good.
    """
    return workspace._operations  # noqa: SLF001


def choose_edits(
    old: str | None, new: str | None, replace_all: bool, listed: list[Edit]
) -> list[Edit]:
    """The edits that edit's arguments ask for: the one given directly, or those `listed`."""
    if not listed:
        return [Edit(_text("old_string", old), _text("new_string", new), bool(replace_all))]
    if old or new or replace_all:
        message = "With edits, put old_string, new_string and replace_all inside each one."
        raise ToolError("invalid_input", message)
    return listed


def _edit_from(given: object) -> Edit:
    """One item of `edits`."""
    if not isinstance(given, Mapping) or not given.keys() <= set(_EDIT_KEYS):
        raise ToolError("invalid_input", f"Each of edits takes {', '.join(_EDIT_KEYS)}.")
    return Edit(
        _text("old_string", given.get("old_string")),
        _text("new_string", given.get("new_string")),
        bool(given.get("replace_all")),
    )


def _encoding(name: str | None) -> str | None:
    return _text("encoding", name) if name else None


def _text(name: str, value: object) -> str:
    """`value`, which must be a string."""
    if isinstance(value, str):
        return value
    if value is not None:
        raise ToolError("invalid_input", f"{name} must be a string.")
    hint = '; "" deletes' if name == "new_string" else ""
    raise ToolError("invalid_input", f"{name} is required{hint}.")


def search_paths(path: StrPath | Iterable[StrPath] | None) -> tuple[StrPath, ...]:
    """The paths that a search is given, or else the root."""
    if not path:
        return (".",)
    if isinstance(path, str | bytes) or not isinstance(path, Iterable):
        return (path,)
    return tuple(each or "." for each in path) or (".",)


def _require_at_least(minimum: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < minimum:
            raise ToolError("invalid_input", f"{name} must be {minimum} or more.")


def _new_pages(options: WorkspaceConfig) -> "PageFetcher":
    if not web.is_installed():
        raise ToolError("unknown_tool", "webfetch needs an extra: install toolroll[web].")
    from toolroll.web.fetcher import PageFetcher

    return PageFetcher(options)
