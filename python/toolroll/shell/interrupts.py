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
_POLL_SECONDS = 0.1


def run_uninterrupted(
    work: Callable[[Listener | None], T], listener: Listener | None, stop: Callable[[], None]
) -> T:
    """Runs `work(listener)` where no signal handler can interrupt it, and returns its result.

    `listener` still runs on the calling thread. An exception there, such as KeyboardInterrupt,
    calls `stop` and waits for `work` to end. A second exception skips the wait.
    """
    if threading.current_thread() is not threading.main_thread():
        return work(listener)
    worker = _Worker(work, listener)
    try:
        return worker.result() if worker.start() else work(listener)
    except BaseException:
        stop()
        worker.abandon()
        raise


class _Worker(Generic[T]):
    """A thread that runs `work` for the main thread, and relays output to its listener.

    It does not use `threads.submit`. `Future` and `Thread.start` wait on conditions written in
    Python, which Ctrl-C can leave locked. The locks and queues here are written in C, so no
    exception can leave them half done.
    """

    def __init__(self, work: Callable[[Listener | None], T], listener: Listener | None) -> None:
        self._work = work
        self._listener = listener
        self._output: SimpleQueue[str | None] = SimpleQueue()
        self._acknowledged: SimpleQueue[None] = SimpleQueue()
        self._working = threading.Lock()
        self._abandoned = False
        self._values: list[T] = []
        self._errors: list[BaseException] = []

    def start(self) -> bool:
        """Starts the thread. False if none can be had, as while the interpreter exits."""
        try:
            _thread.start_new_thread(contextvars.copy_context().run, (self._run,))
        except RuntimeError:
            return False
        return True

    def result(self) -> T:
        """Passes output to the listener until the work ends, then returns or raises as it did."""
        while (text := self._next_text()) is not None:
            if self._listener is not None:
                threads.await_if_needed(self._listener(text))
            self._acknowledged.put(None)
        if self._errors:
            raise self._errors.pop()
        return self._values.pop()

    def abandon(self) -> None:
        """Stops relaying, and waits for the work if it has begun. If not, it never will."""
        self._abandoned = True
        self._acknowledged.put(None)
        with self._working:
            self._errors.clear()

    def _next_text(self) -> str | None:
        """The next piece of output, or None once the work has ended."""
        while True:
            with suppress(Empty):
                return self._output.get(timeout=_POLL_SECONDS)

    def _run(self) -> None:
        relay = None if self._listener is None else self._relay
        with self._working:
            try:
                if not self._abandoned:
                    self._values.append(self._work(relay))
            except BaseException as error:
                self._errors.append(error)
        self._output.put(None)

    def _relay(self, text: str) -> None:
        """Hands `text` to the main thread, and waits until the listener has had it."""
        if not self._abandoned:
            self._output.put(text)
            self._acknowledged.get()
