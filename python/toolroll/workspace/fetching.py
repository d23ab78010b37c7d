"""webfetch."""

from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, get_args

from toolroll.config import StrPath, WorkspaceOptions
from toolroll.errors import ToolError
from toolroll.workspace.state import State, require_at_least

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from toolroll.results.extras import FetchResult, PageFormat
    from toolroll.web.fetcher import Pages

WEB_MODULES = ("httpx", "turbohtml")


class Fetching(State):
    def __init__(self, root: StrPath, **options: "Unpack[WorkspaceOptions]") -> None:
        super().__init__(root, **options)
        if self._config.allow_hosts:
            from toolroll.web.addresses import HostPolicy

            HostPolicy(self._config.allow_hosts)  # A mistake raises here, not in a model's call.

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

        require_at_least(0, offset=offset)
        require_at_least(1, limit=limit)
        if format not in get_args(PageFormat):
            raise ToolError("invalid_input", "format must be markdown, text or html.")
        if timeout is not None and not timeout > 0:
            raise ToolError("invalid_input", "timeout must be more than 0.")
        limits = self._config.limits
        pages = self._part(_pages)
        deadline = Deadline(timeout or limits.fetch_seconds, limits.fetch_max_seconds)
        page = (pages.kept(url, format) if offset else None) or pages.fetch(url, format, deadline)
        end = None if limit is None else offset + limit
        return replace(page, text=page.text[offset:end], offset=offset)


def _pages(state: State) -> "Pages":
    if not all(map(find_spec, WEB_MODULES)):
        raise ToolError("unknown_tool", "webfetch needs an extra: install toolroll[web].")
    from toolroll.web.fetcher import Pages

    return Pages(state._config)
