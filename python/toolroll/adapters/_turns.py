"""The calls of one model turn, when a framework starts them all at once, each by itself."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from toolroll.adapters._images import ImageAllowance
from toolroll.adapters._tool_calls import ToolCall
from toolroll.concurrency import cancellation, threads
from toolroll.concurrency.per_process import PerProcess
from toolroll.results import ToolResult
from toolroll.toolkit import Toolkit

# How long an earlier call gets to turn up. The framework may have answered it by itself.
ARRIVAL_SECONDS = 1.0
_KEPT_TURNS = 256


@dataclass
class _Place:
    """A call's place in the queue. `arrived` says that the framework has started it."""

    read_only: bool
    arrived: bool = False


class Turn:
    """A queue in which a call waits for those before it, unless both are read-only."""

    def __init__(self) -> None:
        self._unfinished: dict[Hashable, _Place] = {}
        self._changed = threading.Condition()
        self._images = ImageAllowance()

    @property
    def is_over(self) -> bool:
        return not self._unfinished

    def expect(self, key: Hashable, *, read_only: bool) -> None:
        """Reserves the next place for a call. A call without one joins the end."""
        self._unfinished[key] = _Place(read_only)

    def run(self, kit: Toolkit, key: Hashable, call: ToolCall) -> ToolResult:
        with self._holding(key, call.is_read_only(kit)) as ahead:
            self._wait(ahead)
            return self._images.admit(call.run(kit))

    async def arun(self, kit: Toolkit, key: Hashable, call: ToolCall) -> ToolResult:
        with self._holding(key, call.is_read_only(kit)) as ahead:
            if ahead:
                await threads.in_thread(partial(self._wait, ahead))
            return self._images.admit(await call.arun(kit))

    @contextmanager
    def _holding(self, key: Hashable, read_only: bool) -> Iterator[list[Hashable]]:
        """Takes the call's place, and gives the calls that it must wait for."""
        with self._changed:
            if key not in self._unfinished or self._unfinished[key].arrived:
                key = object()
            self._unfinished[key] = _Place(read_only, arrived=True)
            keys = list(self._unfinished)
            before = keys[: keys.index(key)]
            ahead = [k for k in before if not (read_only and self._unfinished[k].read_only)]
        try:
            yield ahead
        finally:
            with self._changed:
                del self._unfinished[key]
                self._changed.notify_all()

    def _wait(self, ahead: list[Hashable]) -> None:
        """Blocks until the calls `ahead` have finished, or have failed to arrive in time."""
        deadline = time.monotonic() + ARRIVAL_SECONDS
        with cancellation.on_cancel(self._wake), self._changed:
            while places := [self._unfinished[k] for k in ahead if k in self._unfinished]:
                cancellation.check()
                if any(place.arrived for place in places):
                    self._changed.wait()
                    # A framework with few workers starts the next call only now.
                    deadline = time.monotonic() + ARRIVAL_SECONDS
                elif (left := deadline - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    for key in ahead:
                        self._unfinished.pop(key, None)
                    self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


class TurnRegistry:
    """Turns by key, so that unrelated runs never wait for each other."""

    def __init__(self) -> None:
        self._turns: WeakValueDictionary[Hashable, Turn] = WeakValueDictionary()
        # A turn must outlast its first call, which may end before the second begins.
        self._latest: deque[Turn] = deque(maxlen=_KEPT_TURNS)
        self._lock = PerProcess(threading.Lock)

    def get(self, key: Hashable, make: Callable[[], Turn] = Turn) -> Turn:
        """The unfinished turn for `key`, or a new one from `make`."""
        with self._lock.get():
            turn = self._turns.get(key)
            if turn is None or turn.is_over:
                turn = self._turns[key] = make()
                self._latest.append(turn)
            return turn
