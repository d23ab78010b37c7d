"""Converting HTML in a child process, where no page can outlast the deadline or crash the host."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.web import markup
from toolroll.web.deadline import Deadline

_INSTEAD = "Use format=html."
# poll() takes its timeout as an int of milliseconds.
_MAX_WAIT_SECONDS = 2**20


def convert(
    html: str, url: str, *, as_markdown: bool, deadline: Deadline, max_chars: int
) -> tuple[str, str]:
    """The page's title and text."""
    spec = find_spec("turbohtml")
    if not (spec and spec.origin and _can_start_python()):
        return markup.render(html, url, as_markdown)
    seconds = min(deadline.remaining(), _MAX_WAIT_SECONDS)
    job = {
        "html": html,
        "url": url,
        "as_markdown": as_markdown,
        "seconds": seconds,
        "max_chars": max_chars,
        "library": os.path.dirname(os.path.dirname(spec.origin)),
    }
    line = f"{json.dumps(job, ensure_ascii=False)}\n".encode()
    # Isolated, so that nothing in the working folder or the environment is imported.
    command = [sys.executable, "-I", "-S", markup.__file__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            with cancellation.on_cancel(child.kill):
                out, err = child.communicate(line, seconds)
        except subprocess.TimeoutExpired:
            raise deadline.missed(f"Converting the page was slow. {_INSTEAD}") from None
        finally:
            child.kill()
    cancellation.check()
    if out.endswith(b"\0"):
        title, _, text = out[:-1].decode().partition("\n")
        return title, text
    if child.returncode == markup.TOO_LARGE:
        raise ToolError("too_large", f"The page is too large to convert. {_INSTEAD}")
    reason = err.decode(errors="replace").strip().rpartition("\n")[2][:200]
    reason = reason or f"exit code {child.returncode}"
    raise ToolError("io_error", f"Cannot convert the page ({reason}). {_INSTEAD}")


def _can_start_python() -> bool:
    """False in a frozen or embedded program, where `sys.executable` is something else."""
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return is_python and not getattr(sys, "frozen", False) and os.path.isfile(markup.__file__)
