"""The limit on all the images of one model turn. A provider refuses a request that is too large."""

import threading
from dataclasses import replace

from toolroll.results import ToolResult

# 16 MB in base64: half of what Anthropic takes in a request, and under Gemini's 20 MB.
MAX_TURN_BYTES = 12_000_000
_NOTICE = "[image not shown: this turn has too many; ask again in the next turn]"


class ImageAllowance:
    """Counts the bytes of the images in a turn's results."""

    def __init__(self) -> None:
        self._used = 0
        self._lock = threading.Lock()

    def admit(self, result: ToolResult) -> ToolResult:
        """`result`, with a notice in place of its images if there is no room left for them."""
        size = sum(len(image.data) for image in result.images)
        with self._lock:
            # The first is always shown, since it would fare no better in another turn.
            if size == 0 or self._used == 0 or self._used + size <= MAX_TURN_BYTES:
                self._used += size
                return result
        return replace(result, text=f"{result.text}\n{_NOTICE}", images=())
