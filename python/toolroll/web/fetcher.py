"""Fetching a whole page as text, and a small cache so that paging goes on in the same version."""

import threading
import time

from toolroll.config import WorkspaceConfig
from toolroll.results.extras import FetchResult, PageFormat
from toolroll.web import content, conversion
from toolroll.web.addresses import HostPolicy
from toolroll.web.deadline import Deadline
from toolroll.web.download import Download

_CACHE_PAGES = 8
_CACHE_CHARS = 16_000_000
_CACHE_SECONDS = 600.0
# Absolute links and table rules can make Markdown longer than its HTML.
_MAX_GROWTH = 4
_ACCEPT = {
    "markdown": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "text": "text/plain, text/html;q=0.9, */*;q=0.8",
    "html": "text/html, */*;q=0.8",
}


class PageFetcher:
    """Fetches pages for one workspace, and caches the latest few. Any thread may call it."""

    def __init__(self, config: WorkspaceConfig) -> None:
        self._limits = config.limits
        self._policy = HostPolicy(config.allow_hosts)
        self._lock = threading.Lock()
        self._cache: dict[tuple[str, str], tuple[float, FetchResult]] = {}

    def cached(self, url: str, format: PageFormat) -> FetchResult | None:
        """The cached copy of a page, unless it has expired or been evicted."""
        expires_at, page = self._cache.get((url, format), (0.0, None))
        return page if time.monotonic() < expires_at else None

    def fetch(self, url: str, format: PageFormat, deadline: Deadline) -> FetchResult:
        """Downloads, decodes and converts a page, and replaces any cached copy."""
        body = Download(self._policy, self._limits, deadline, _ACCEPT[format]).get(url)
        text, encoding = content.decode(body.declared, body.data)
        title = ""
        converted = format != "html" and content.is_html(body.declared, text)
        if converted:
            title, text = conversion.convert(
                text,
                body.url,
                as_markdown=format == "markdown",
                is_xhtml=content.is_xhtml(body.declared, text),
                deadline=deadline,
                max_chars=_MAX_GROWTH * self._limits.fetch_bytes,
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
        self._add_to_cache((url, format), page)
        return page

    def _add_to_cache(self, key: tuple[str, str], page: FetchResult) -> None:
        """Evicts the oldest pages to make room. The new one is cached however large it is."""
        with self._lock:
            self._cache.pop(key, None)
            while self._cache and not self._has_room_for(page):
                oldest = next(iter(self._cache))
                del self._cache[oldest]
            self._cache[key] = (time.monotonic() + _CACHE_SECONDS, page)

    def _has_room_for(self, page: FetchResult) -> bool:
        cached_chars = sum(cached.total_chars for _, cached in self._cache.values())
        return len(self._cache) < _CACHE_PAGES and cached_chars + page.total_chars <= _CACHE_CHARS

    def close(self) -> None:
        with self._lock:
            self._cache.clear()
