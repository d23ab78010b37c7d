"""Converting HTML in a child process, where no page can outlast the deadline or crash the host."""

import json
import os
import subprocess
from importlib.util import find_spec

from toolroll.concurrency import cancellation
from toolroll.concurrency.interpreter import own_python, start_python
from toolroll.errors import ToolError
from toolroll.web import markup
from toolroll.web.deadline import Deadline

_ADVICE = "Use format=html."
# poll() takes its timeout as an int of milliseconds.
_MAX_WAIT_SECONDS = 2**20


def convert(
    html: str, url: str, *, as_markdown: bool, is_xhtml: bool, deadline: Deadline, max_chars: int
) -> tuple[str, str]:
    """The page's title and text. `markup.render` does the work, in a child process if possible.

    Raises `timeout`, `too_large` if the text is over `max_chars` or memory runs out, or `io_error`.
    """
    spec = find_spec("turbohtml")
    # A frozen or embedding application has no Python that is sure to load turbohtml's extension.
    if not (spec and spec.origin and own_python() and os.path.isfile(markup.__file__)):
        return markup.render(html, url, as_markdown, is_xhtml)
    seconds = min(deadline.remaining(), _MAX_WAIT_SECONDS)
    request = {
        "html": html,
        "url": url,
        "as_markdown": as_markdown,
        "is_xhtml": is_xhtml,
        "seconds": seconds,
        "max_chars": max_chars,
        "library": os.path.dirname(os.path.dirname(os.path.abspath(spec.origin))),
    }
    line = f"{json.dumps(request, ensure_ascii=False)}\n".encode()
    folder = os.path.dirname(markup.__file__)
    with start_python(folder, "markup", stdin=subprocess.PIPE, output=subprocess.PIPE) as child:
        try:
            with cancellation.on_cancel(child.kill):
                out, err = child.communicate(line, seconds)
        except subprocess.TimeoutExpired:
            raise deadline.missed(f"Converting the page was slow. {_ADVICE}") from None
        finally:
            child.kill()
    cancellation.check()
    if out.endswith(b"\0"):
        title, _, text = out[:-1].decode().partition("\n")
        return title, text
    if child.returncode == markup.EXIT_TOO_LARGE:
        raise ToolError("too_large", f"The page is too large to convert. {_ADVICE}")
    reason = err.decode(errors="replace").strip().rpartition("\n")[2][:200]
    reason = reason or f"exit code {child.returncode}"
    raise ToolError("io_error", f"Cannot convert the page ({reason}). {_ADVICE}")
