"""The one deadline of a fetch."""

import time

from toolroll.errors import ToolError


class Deadline:
    def __init__(self, seconds: float, longest: float) -> None:
        self._seconds = min(seconds, longest)
        self._end = time.monotonic() + self._seconds
        self._step = "Try again or raise timeout." if seconds < longest else "Try again later."

    def remaining(self) -> float:
        """The seconds left. Raises `timeout` when there are none."""
        if (left := self._end - time.monotonic()) <= 0:
            raise self.missed()
        return left

    def missed(self, step: str | None = None) -> ToolError:
        return ToolError(
            "timeout", f"The fetch took over {self._seconds:g} s. {step or self._step}"
        )
