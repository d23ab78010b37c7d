"""Keeping Ctrl-C out of code that holds descriptors and processes.

A signal handler can raise between any two steps of the main thread, such as after `os.pipe()` and
before its result is stored. No `finally` covers that, so the work is done on another thread.
"""

import _thread
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from toolroll.concurrency import threads
from toolroll.shell.outcome import Listener

T = TypeVar("T")

# A signal that lands on another thread does not end a wait, so the wait is made in steps.
_STEP_SECONDS = 0.1


def sheltered(
    work: Callable[[Listener | None], T], listener: Listener | None, stop: Callable[[], None]
) -> T:
    """`work(listener)`, where no signal handler can interrupt it. `listener` runs on this thread.

    An exception here calls `stop` and waits for `work` to end. A second one skips the wait.
    """
    if threading.current_thread() is not threading.main_thread():
        return work(listener)
    errand = _Errand(work, listener)
    try:
        return errand.result() if errand.start() else work(listener)
    except BaseException:
        stop()
        errand.leave()
        raise


class _Errand(Generic[T]):
    """It shares only locks and queues written in C, which an exception cannot leave half done."""

    def __init__(self, work: Callable[[Listener | None], T], listener: Listener | None) -> None:
        self._work = work
        self._listener = listener
        self._texts: SimpleQueue[str | None] = SimpleQueue()
        self._heard: SimpleQueue[None] = SimpleQueue()
        self._working = threading.Lock()
        self._left = False
        self._values: list[T] = []
        self._errors: list[BaseException] = []

    def start(self) -> bool:
        """False if there is no thread to be had, as while the interpreter exits."""
        try:
            _thread.start_new_thread(contextvars.copy_context().run, (self._run,))
        except RuntimeError:
            return False
        return True

    def result(self) -> T:
        while (text := self._next_text()) is not None:
            if self._listener is not None:
                threads.await_if_needed(self._listener(text))
            self._heard.put(None)
        if self._errors:
            raise self._errors.pop()
        return self._values.pop()

    def leave(self) -> None:
        """Waits for work that has begun. Work that has not never will."""
        self._left = True
        self._heard.put(None)
        with self._working:
            self._errors.clear()

    def _next_text(self) -> str | None:
        while True:
            with suppress(Empty):
                return self._texts.get(timeout=_STEP_SECONDS)

    def _run(self) -> None:
        relay = None if self._listener is None else self._relay
        with self._working:
            try:
                if not self._left:
                    self._values.append(self._work(relay))
            except BaseException as error:
                self._errors.append(error)
        self._texts.put(None)

    def _relay(self, text: str) -> None:
        if not self._left:
            self._texts.put(text)
            self._heard.get()
