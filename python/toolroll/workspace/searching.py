"""glob and grep, and the index behind them."""

from collections.abc import Callable, Iterable
from itertools import starmap
from typing import Literal

from toolroll.concurrency import cancellation
from toolroll.config import StrPath, strings
from toolroll.errors import ToolError
from toolroll.results.search import (
    Coverage,
    GlobResult,
    GrepLine,
    GrepMode,
    GrepResult,
    IndexStatus,
)
from toolroll.storage import suggestions
from toolroll.workspace.state import State, require_at_least

_WHOLE = Coverage()


class Searching(State):
    def glob(
        self,
        pattern: str,
        *,
        path: StrPath | None = None,
        limit: int | None = None,
        offset: int = 0,
        sort: Literal["path", "mtime"] = "path",
        include_hidden: bool = True,
        include_ignored: bool = False,
    ) -> GlobResult:
        """Finds the files that match `pattern` below `path`; by `"mtime"`, the newest first."""
        require_at_least(1, limit=limit)
        require_at_least(0, offset=offset)
        if sort not in ("path", "mtime"):
            raise ToolError("invalid_input", "sort must be path or mtime.")
        try:
            paths, more, gaps = self._core.glob(
                pattern,
                path or ".",
                sort == "mtime",
                (offset, limit),
                include_hidden,
                include_ignored,
                None,
                cancellation.flag(),
            )
        except ToolError as error:
            raise suggestions.explain(self._core, path or ".", error) from None
        coverage = Coverage(*gaps) if gaps else _WHOLE
        return GlobResult(tuple(paths), more or coverage.timed_out, coverage)

    def grep(
        self,
        pattern: str,
        *,
        path: StrPath | None = None,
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
        """Searches the file, folder or glob `path`.

        `limit` and `offset` count matching lines in content mode, and files in the others. `types`
        are ripgrep's file type names. `width` cuts each line to a window of that many characters
        around its match, and `max_bytes` ends the page once it holds that much text.
        """
        require_at_least(1, limit=limit, max_per_file=max_per_file, width=width)
        require_at_least(0, offset=offset, context=context, before=before, after=after)
        try:
            rows, counts, more, gaps = self._core.grep(
                (pattern, ignore_case, literal, word, multiline),
                path or ".",
                strings(glob) if glob else (),
                strings(types) if types else (),
                mode,
                invert,
                (context if before is None else before, context if after is None else after),
                (offset, limit),
                (max_per_file, width, max_bytes),
                include_hidden,
                include_ignored,
                cancellation.flag(),
            )
        except ToolError as error:
            raise suggestions.explain(self._core, path or ".", error) from None
        matches = lines = tuple(starmap(GrepLine, rows))
        if context or before or after:
            matches = tuple(line for line in lines if line.is_match)
        coverage = Coverage(*gaps) if gaps else _WHOLE
        return GrepResult(matches, lines, counts, more or coverage.timed_out, coverage)

    def warm(self, progress: Callable[[int, int], object] | None = None) -> IndexStatus:
        """Blocks until the index is complete, calling `progress(files_done, files_total)`.

        Ctrl-C or an exception from `progress` ends the wait and keeps what was built.
        """
        self._core.warm(progress, cancellation.flag())
        return self.status()

    def status(self) -> IndexStatus:
        """How searches are answered now, and why."""
        return IndexStatus(*self._core.status())
