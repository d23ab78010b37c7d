"""read and list."""

from itertools import starmap

from toolroll.concurrency import cancellation
from toolroll.config import StrPath
from toolroll.errors import ToolError
from toolroll.results import Image
from toolroll.results.search import Coverage, Entry, ListResult, ReadResult
from toolroll.storage import suggestions
from toolroll.workspace.state import State, require_at_least


class Reading(State):
    def read(
        self,
        path: StrPath,
        *,
        offset: int = 1,
        limit: int | None = None,
        column: int = 1,
        width: int | None = None,
        max_bytes: int | None = None,
    ) -> ReadResult:
        """Reads `limit` lines from line `offset` (negative: from the end), streaming.

        The first line starts at `column`. `width` cuts each line to that many characters, and
        `max_bytes` ends the page once it holds that much text. A line asked for alone or by
        `column` is cut by `max_bytes` only.
        """
        require_at_least(1, limit=limit, width=width, max_bytes=max_bytes)
        require_at_least(0, column=column)
        alone = max_bytes is not None and (column > 1 or limit == 1)
        widths = None if width is None else (max_bytes if alone and max_bytes else width, width)
        page = (offset or 1, limit, column or 1, widths, max_bytes, cancellation.flag())
        respelled = None
        try:
            raw = self._core.read(path, *page)
        except ToolError as error:
            if error.code == "not_found":
                respelled = suggestions.look_alike(self._core, path)
            if respelled is None:
                raise suggestions.explain(self._core, path, error) from None
            raw = self._core.read(respelled, *page)
        self._seen[raw.pop("real")] = raw.pop("digest")
        image = raw.pop("image")
        return ReadResult(**raw, image=image and Image(*image), respelled=respelled is not None)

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
        require_at_least(1, depth=depth, limit=limit)
        require_at_least(0, offset=offset)
        shown = (include_hidden, include_ignored, details)
        try:
            rows, total, gaps = self._core.list(
                path, depth, (offset, limit), *shown, cancellation.flag()
            )
        except ToolError as error:
            raise suggestions.explain(self._core, path, error) from None
        coverage = Coverage(*gaps or ())
        truncated = offset + len(rows) < total or coverage.timed_out
        return ListResult(tuple(starmap(Entry, rows)), total, truncated, coverage)
