"""Whole pages as text, and the few that are kept so that paging goes on in the same version."""

import threading
import time

from toolroll.config import WorkspaceConfig
from toolroll.results.extras import FetchResult, PageFormat
from toolroll.web import content, conversion
from toolroll.web.addresses import HostPolicy
from toolroll.web.deadline import Deadline
from toolroll.web.download import Download

_KEPT_PAGES = 8
_KEPT_CHARS = 16_000_000
_KEPT_SECONDS = 600.0
# Absolute links and table rules can make Markdown longer than its HTML.
_GROWTH = 4
_ACCEPT = {
    "markdown": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "text": "text/plain, text/html;q=0.9, */*;q=0.8",
    "html": "text/html, */*;q=0.8",
}


class Pages:
    def __init__(self, config: WorkspaceConfig) -> None:
        self._limits = config.limits
        self._policy = HostPolicy(config.allow_hosts)
        self._lock = threading.Lock()
        self._kept: dict[tuple[str, str], tuple[float, FetchResult]] = {}

    def kept(self, url: str, format: PageFormat) -> FetchResult | None:
        """The page as it was last fetched, if that was lately."""
        until, page = self._kept.get((url, format), (0.0, None))
        return page if time.monotonic() < until else None

    def fetch(self, url: str, format: PageFormat, deadline: Deadline) -> FetchResult:
        body = Download(self._policy, self._limits, deadline, _ACCEPT[format]).get(url)
        text, encoding = content.decode(body.declared, body.data)
        title = ""
        if converted := format != "html" and content.is_html(body.declared, text):
            title, text = conversion.convert(
                text,
                body.url,
                as_markdown=format == "markdown",
                deadline=deadline,
                max_chars=_GROWTH * self._limits.fetch_bytes,
            )
        page = FetchResult(
            url=body.url,
            status=body.status,
            redirected=body.redirected,
            media_type=body.declared.media_type,
            encoding=encoding,
            size=len(body.data),
            format=format,
            converted=converted,
            title=title,
            text=text,
            total_chars=len(text),
        )
        self._keep((url, format), page)
        return page

    def _keep(self, key: tuple[str, str], page: FetchResult) -> None:
        with self._lock:
            kept = self._kept
            kept.pop(key, None)
            room = _KEPT_CHARS - page.total_chars
            while kept and (
                len(kept) >= _KEPT_PAGES or sum(p.total_chars for _, p in kept.values()) > room
            ):
                del kept[next(iter(kept))]
            kept[key] = (time.monotonic() + _KEPT_SECONDS, page)

    def close(self) -> None:
        with self._lock:
            self._kept.clear()
