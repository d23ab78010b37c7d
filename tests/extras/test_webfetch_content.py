import codecs
import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import body, ok, plant, refused
from toolroll import Limits, Workspace
from toolroll.web import markup
from toolroll.web.content import decompressed

ARTICLE = """<!doctype html><title>The\n guide</title><style>p {color: red}</style>
<script>alert(1)</script><h1>Install</h1><svg><text>icon</text></svg>
<p>Call <b>read_file</b> &amp; see <a href="../api#x">the API</a>.<img alt=" Logo"
 src="data:image/png;base64,AAAA"><ul><li>one<li>two</ul>
<pre><code class="language-py">if a &lt; b:\n    go()</code></pre>
<table><tr><th>key<th>value<tr><td>a<td>1</table>"""
MARKDOWN = """# Install

Call **read_file** & see [the API]({}/api#x). Logo

- one
- two

```py
if a < b:
    go()
```

| key | value |
| --- | --- |
| a | 1 |"""


def test_html_becomes_markdown_with_absolute_links(fetch, site):
    result = fetch(site.page(ARTICLE, "/docs/guide", type="text/html"))
    assert ok(result) == MARKDOWN.format(site.origin)
    shown = [result.metadata[key] for key in ("status", "format", "title", "truncated")]
    assert shown == [200, "markdown", "The guide", False]


def test_text_has_no_markup_and_html_is_untouched(fetch, site):
    url = site.page(ARTICLE, type="text/html")
    text = ok(fetch(url, format="text"))
    assert text.startswith("Install\n\nCall read_file & see the API.")
    assert "if a < b:\n    go()" in text
    assert ok(fetch(url, format="html")) == ARTICLE


def test_links_follow_the_base_element_and_survive_a_malformed_one(fetch, site):
    page = '<base href="/v2/"><a href="x">x</a> <a href="//[">y</a> <a href="javascript:f()">z</a>'
    text = ok(fetch(site.page(page, type="text/html")))
    assert text.startswith(f"[x]({site.origin}/v2/x) [y](")
    assert text.endswith(" z")


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("1.2 Vec&lt;T&gt; a*b [x] C:\\d", "1.2 Vec<T> a*b [x] C:\\d"),
        ("<b>Note:</b>text,<em> spaced </em>out <i></i>x", "**Note:**text, *spaced* out x"),
        ("a <b> b <i>c</i> </b> d", "a **b *c*** d"),
        ("<b><h2>a</h2><p>b</p></b>", "## a\n\nb"),
        ('<a href="#a" title="tip">a</a><a href="#icon"><svg></svg></a>', "[a](#a)"),
        ("a<p>&nbsp;</p><div><span> </span></div><pre>b\n\n\nc</pre>", "a\n\n```\nb\n\n\nc\n```"),
    ],
)
def test_markdown_spends_no_tokens_on_escapes_or_decoration(fetch, site, html, markdown):
    assert ok(fetch(site.page(html, type="text/html"))) == markdown


def test_a_table_that_lays_out_the_page_keeps_its_blocks(fetch, site):
    page = "<table><tr><td><h2>News</h2><pre>a\nb</pre><table><tr><th>k<tr><td>v</table></table>"
    expected = "## News\n\n```\na\nb\n```\n\n| k |\n| --- |\n| v |"
    assert ok(fetch(site.page(page, type="text/html"))) == expected


@pytest.mark.parametrize("type", ["text/plain", "application/json", "video/mp2t", "image/svg+xml"])
def test_other_text_comes_as_it_is(fetch, site, type):
    assert ok(fetch(site.page("<html> a_b *c*\n", type=type))) == "<html> a_b *c*\n"


def test_html_without_a_type_is_recognised(fetch, site):
    assert ok(fetch(site.page("\n<!DOCTYPE html><h2>Hi</h2>", type=None))) == "## Hi"


def test_an_empty_page_says_why(fetch, site):
    assert ok(fetch(site.page(status=204))) == "[empty response, HTTP 204]"
    assert "JavaScript" in ok(fetch(site.page("<script>app()</script>", type="text/html")))


META = '<meta charset="koi8-r">'
EQUIV = '<META http-equiv="Content-Type" content="text/html; charset=Shift_JIS">'


@pytest.mark.parametrize(
    ("type", "data", "expected"),
    [
        ("text/plain; charset=iso-8859-1", b"na\xefve \x93q\x94", "naïve “q”"),
        ('text/plain;CHARSET="GB2312"', "镕中".encode("gbk"), "镕中"),
        ("text/plain; charset=utf-16", "naïve".encode("utf-16-le"), "naïve"),
        ("text/plain; charset=latin1", codecs.BOM_UTF8 + "naïve".encode(), "naïve"),
        ("text/plain; charset=utf-8", codecs.BOM_UTF16_BE + "naïve".encode("utf-16-be"), "naïve"),
        ("text/plain", "naïve".encode("utf-32"), "naïve"),
        ("text/html", f"{META}привет".encode("koi8-r"), "привет"),
        ("text/html", f"{EQUIV}①日本".encode("cp932"), "①日本"),
        ("text/html; charset=utf-8", f"{META}привет".encode(), "привет"),
        ("text/html; charset=bogus", f"{META}привет".encode("koi8-r"), "привет"),
        ("text/html", f"<!-- {META} -->привет".encode(), "привет"),
        ("text/html", '<meta charset="utf-16">привет'.encode(), "привет"),
        ("text/plain", f"{META}привет".encode(), "привет"),
        ("text/xml", '<?xml version="1.0" encoding="cp1251"?>да'.encode("cp1251"), "да"),
        ("text/plain", b"na\xefve", "naïve"),
        ("text/plain; charset=utf-8", b"a\xffb", "a\ufffdb"),
        ("text/plain; charset=unicode_escape", b"a\\x41", "a\\x41"),
        ("text/plain; charset=zlib", b"plain", "plain"),
    ],
)
def test_the_charset_comes_from_the_bom_the_header_or_the_markup(fetch, site, type, data, expected):
    assert ok(fetch(site.page(data, type=type), format="html")).endswith(expected)


@pytest.mark.parametrize(
    ("type", "data", "named"),
    [
        ("application/pdf", b"%PDF-1.4\n1 0 obj", "application/pdf"),
        ("text/html", b"%PDF-1.4\n1 0 obj", "application/pdf"),
        ("image/webp", b"RIFF", "image/webp"),
        (None, b"\x89PNG\r\n", "image/png"),
        ("text/plain", b"ELF\0\0", "text/plain"),
        ("application/octet-stream", bytes(range(1, 256)), "application/octet-stream"),
    ],
)
def test_a_binary_is_refused_with_its_type(fetch, site, type, data, named):
    assert named in refused(fetch(site.page(data, type=type)), "is_binary")


def test_a_binary_is_refused_without_waiting_for_the_rest(fetch, site):
    url = site.route(lambda h: (h.start(), h.wfile.write(bytes(9000)), site.ended.wait()))
    refused(fetch(url), "is_binary")


@given(st.binary(max_size=300), st.integers(1, 20))
def test_decompression_does_not_depend_on_where_chunks_end(data, step):
    packed = gzip.compress(data) * 2
    chunks = (packed[at : at + step] for at in range(0, len(packed), step))
    assert b"".join(decompressed(chunks, "gzip", 1000)) == data * 2


@pytest.mark.parametrize("opening", ["<div>", "<blockquote><p>x", "<b><i>x</b>", "<table><td>x"])
def test_deep_nesting_loses_no_text(root, site, opening):
    url = site.page(opening * 5000 + "needle", type="text/html")
    with Workspace(root, allow_hosts=[site.host]) as workspace:
        assert "needle" in workspace.webfetch(url).text


def test_conversion_counts_against_the_deadline(fetch, site):
    ok(fetch(site.page("warm")))
    url = site.page("<div>" * 2_000_000, type="text/html")
    refused(fetch(url, timeout=0.3), "timeout")


def test_a_page_that_swells_in_conversion_is_refused(make_fetch, site):
    page = f'<base href="/{"x" * 1000}/">' + '<a href="y">z</a>' * 1000
    fetch = make_fetch(limits=Limits(fetch_bytes=20_000))
    assert "format=html" in refused(fetch(site.page(page, type="text/html")), "too_large")


def test_conversion_imports_nothing_from_the_working_folder(fetch, site, root, monkeypatch):
    plant(root, {"turbohtml.py": "raise SystemExit(1)", "json.py": "raise SystemExit(1)"})
    monkeypatch.chdir(root)
    monkeypatch.setenv("PYTHONPATH", str(root))
    assert ok(fetch(site.page("<h1>Hi</h1>", type="text/html"))) == "# Hi"


def test_a_program_with_no_python_to_start_converts_by_itself(fetch, site, monkeypatch):
    monkeypatch.setattr(sys, "executable", "")
    assert ok(fetch(site.page("<h1>Hi</h1>", type="text/html"))) == "# Hi"


@settings(max_examples=40)
@given(
    lines=st.lists(st.text("ab é日😀", max_size=120), min_size=1, max_size=20).filter(any),
    budget=st.integers(100, 400),
)
def test_pages_fit_the_budget_and_join_to_the_whole(make_fetch, site, lines, budget):
    fetch = make_fetch(limits=Limits(max_output_bytes=budget))
    url = site.page(whole := "\n".join(lines))
    joined, offset = "", 0
    while offset is not None:
        result = fetch(url, offset=offset)
        assert len(result.text.encode()) <= budget
        joined += "\n".join(body(result))
        offset = result.metadata.get("next_offset")
        assert result.metadata["truncated"] is (offset is not None)
        assert offset is None or result.text.endswith(f"offset={len(joined)}]")
    assert joined == whole


def test_paging_goes_on_in_one_version_and_offset_0_fetches_anew(fetch, site):
    url = site.page("old page", "/p")
    assert ok(fetch(url)) == "old page"
    site.page("new text", "/p")
    assert ok(fetch(url, offset=4)) == "page"
    assert ok(fetch(url)) == "new text"
    assert ok(fetch(url, offset=99)) == "[offset is past the end: the page has 8 characters]"
    assert len(site.requests) == 2


def test_only_the_latest_pages_are_kept(fetch, site):
    urls = [site.page("some text") for _ in range(9)]
    for url in urls:
        fetch(url)
    assert (ok(fetch(urls[1], offset=5)), len(site.requests)) == ("text", 9)
    assert (ok(fetch(urls[0], offset=5)), len(site.requests)) == ("text", 10)


def test_a_bom_in_the_middle_of_a_page_is_dropped(fetch, site):
    url = site.page("<p>one</p>\ufeff<p>\ufefftwo</p>", type="text/html")
    assert ok(fetch(url)) == "one\n\ntwo"


@pytest.mark.parametrize("as_markdown", [True, False])
@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("2<sup>32</sup> - 1, 10<sup>-3</sup>", "2^32 - 1, 10^(-3)"),
        ("H<sub>2</sub>O, x<sub>i</sub><sup>n+1</sup>", "H_(2)O, x_i^(n+1)"),
        ("2<sup>2<sup>n</sup></sup>", "2^(2^n)"),
        ("1<sup>st</sup> fact<sup>[1]</sup> Go<sup>™</sup><sup> </sup>", "1st fact[1] Go™"),
        ("<del>10</del>5", "~~10~~5"),
        ("<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp>字<rt>ji</rt></ruby>", "漢(kan)字(ji)"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "(1/(x^2))"),
        ("<math><msqrt><mn>2</mn></msqrt></math>", "sqrt(2)"),
        ('<math alttext="x^2"><msup><mi>x</mi><mn>2</mn></msup></math>', "$x^2$"),
        ("<ol><li><input type=checkbox checked>done</ol>", "1. [x] done"),
    ],
)
def test_what_position_or_style_means_is_spelled_out(html, text, as_markdown):
    assert markup.render(html, "http://a/", as_markdown)[1] == text


@pytest.mark.parametrize("type", ["application/xhtml+xml", "text/html"])
def test_xhtml_elements_may_close_themselves(fetch, site, type):
    page = """<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head><title/>
    <script src="a>b.js"/><style /></head><body><iframe src='x'/><textarea/><b/>
    <p>2<sup>32</sup> <![CDATA[a<b]]></p><!-- <![CDATA[ --><p>end</p></body></html>"""
    assert ok(fetch(site.page(page, type=type))) == "2^32 a<b\n\nend"


def test_a_system_that_refuses_the_memory_cap_still_converts():
    script = """if True:
        import resource
        from toolroll.web import markup
        def refuse(*args):
            raise ValueError("current limit exceeds maximum limit")
        resource.setrlimit = refuse
        markup.main()
    """
    page = {"html": "<p>hi", "url": "http://a/", "as_markdown": True, "is_xhtml": False}
    request = json.dumps({**page, "seconds": 20, "max_chars": 100, "library": ""})
    output = subprocess.check_output([sys.executable, "-c", script], input=request, text=True)
    assert output == "\nhi\0"
