"""The webfetch tool."""

from dataclasses import replace

from pydantic import Field

from toolroll.output import Output
from toolroll.output.budget import head, notice_bytes, size
from toolroll.results.extras import FetchResult, PageFormat
from toolroll.tools.arguments import Arguments, from_limits
from toolroll.tools.definition import Call, Tool

_URL_CHARS = 500


class WebfetchArguments(Arguments):
    spellings = {"url": ("uri", "link"), "offset": ("start_index",)}

    url: str
    format: PageFormat = "markdown"
    timeout: float | None = from_limits("fetch_seconds", "Seconds")
    offset: int = Field(0, ge=0, description="Characters to skip")


DESCRIPTION = (
    "Fetch a public http(s) URL. HTML is converted to format; other text comes as is. "
    "Runs no JavaScript and refuses binaries."
)


def run(call: Call, args: WebfetchArguments) -> Output:
    page = call.workspace.webfetch(
        args.url, format=args.format, timeout=args.timeout, offset=args.offset, limit=call.budget
    )
    if page.truncated or size(page.text) + notice_bytes(_notices(page)) > call.budget:
        page = _fitted(page, call.budget)
    names = ("url", "status", "format", "media_type", "encoding", "title", "total_chars")
    return Output(
        page.text,
        _notices(page),
        {name: getattr(page, name) for name in names},
        page,
        truncated=page.truncated,
        next_offset=page.next_offset,
    )


def _fitted(page: FetchResult, budget: int) -> FetchResult:
    """`page` cut to the budget, before a line break if one is near, so that pages join up."""
    longest = [_more(page, page.total_chars), *_notices(replace(page, total_chars=0))]
    text = head(page.text, budget - notice_bytes(longest))
    # A final newline would be taken for the one that comes before the notices.
    near_end = text.rfind("\n", len(text) * 3 // 4)
    text = (text[:near_end] if near_end > 0 else text).rstrip("\n") or text
    return replace(page, text=text or page.text[:1])


def _notices(page: FetchResult) -> list[str]:
    notices = [] if page.next_offset is None else [_more(page, page.next_offset)]
    if page.redirected and not page.offset:
        notices.append(f"redirected to {page.url[:_URL_CHARS]}")
    if page.text:
        return notices
    if page.offset:
        notices.append(f"offset is past the end: the page has {page.total_chars} characters")
    elif page.converted and page.size:
        notices.append("no text: the page may need JavaScript; format=html shows its source")
    else:
        notices.append(f"empty response, HTTP {page.status}")
    return notices


def _more(page: FetchResult, end: int) -> str:
    return f"characters {page.offset}-{end} of {page.total_chars}: offset={end}"


TOOL = Tool(
    name="webfetch",
    description=DESCRIPTION,
    arguments=WebfetchArguments,
    run=run,
    effect="fetch",
    requires="web",
)
