"""The one deadline of a fetch."""

import time

from toolroll.errors import ToolError


class Deadline:
    """The time by which a whole fetch must end: `seconds` from now, or `max_seconds` if less."""

    def __init__(self, seconds: float, max_seconds: float) -> None:
        self._seconds = min(seconds, max_seconds)
        self._end = time.monotonic() + self._seconds
        can_be_raised = seconds < max_seconds
        self._advice = "Try again or raise timeout." if can_be_raised else "Try again later."

    def remaining(self) -> float:
        """The seconds left. Raises `timeout` when there are none."""
        if (left := self._end - time.monotonic()) <= 0:
            raise self.missed()
        return left

    def missed(self, advice: str | None = None) -> ToolError:
        """The `timeout` error. `advice` replaces the usual next step."""
        return ToolError(
            "timeout", f"The fetch took over {self._seconds:g} s. {advice or self._advice}"
        )
