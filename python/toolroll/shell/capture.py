"""A command's output as it arrives, in bounded memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from toolroll.concurrency import threads
from toolroll.shell import streams
from toolroll.shell.byte_queue import ByteQueue
from toolroll.shell.outcome import CommandOutcome, Listener, Saved
from toolroll.shell.saved_output import OutputSaver

STDOUT, STDERR = 0, 1

# The most that is kept of each end of a stream that outgrew its limit.
_END_BYTES = 1024 * 1024

# The most that a tap holds whole for a reader that lags.
_TAP_BYTES = 8 * 1024 * 1024
_LONGEST_WAIT_SECONDS = threading.TIMEOUT_MAX / 2

_NOT_UTF8 = "output is not UTF-8; if it is text, use read or pipe it to iconv -f ENCODING"


class Capture:
    """Collects one stream: all of it up to `keep_bytes`, and past that its two ends."""

    def __init__(self, keep_bytes: int) -> None:
        self._keep_bytes = keep_bytes
        self._end_bytes = min(keep_bytes // 2, _END_BYTES)
        self._head: bytes | None = None
        self._queue = ByteQueue()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._queue.add(data)
        if self.size > self._keep_bytes:
            if self._head is None:
                self._head = streams.first_bytes(
                    self._queue.first(self._end_bytes), self._end_bytes
                )
            # The extra shows whether the cut falls inside an escape.
            self._queue.keep_last(self._end_bytes + streams.ESCAPE_BYTES)

    def captured(self) -> streams.Captured:
        """What has been collected so far."""
        if self._head is None:
            return streams.Captured(bytes(self._queue))
        tail = streams.last_bytes(bytes(self._queue), self._end_bytes)
        return streams.Captured(self._head, tail, self.size - len(self._head) - len(tail))


class Tap:
    """A copy of a command's output, for a call that waits on it without using it up."""

    def __init__(self) -> None:
        self._capture = Capture(_TAP_BYTES)
        self._lock = threading.Lock()
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def add(self, data: bytes) -> None:
        with self._lock:
            self._capture.add(data)
        self.wake()

    def wake(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    def wait(self, seconds: float) -> bool:
        """Waits for output or a `wake`. False if `seconds` pass first."""
        try:
            self._wakes.get(timeout=min(max(seconds, 0), _LONGEST_WAIT_SECONDS))
        except Empty:
            return False
        return True

    def take(self) -> streams.Captured:
        """The output since the last take."""
        with self._lock:
            capture, self._capture = self._capture, Capture(_TAP_BYTES)
        return capture.captured()


class Recorder:
    """Passes one command's output to its captures, its output file and the listener.

    One thread adds output, and any thread may take it.
    """

    def __init__(self, keep_bytes: int, saver: OutputSaver) -> None:
        self.listener: Listener | None = None
        self.has_output = False
        self._taps: list[Tap] = []
        self._keep_bytes = keep_bytes
        self._saver = saver
        self._lock = threading.Lock()
        self._unfinished = [b"", b""]
        self._reset_captures()

    def add(self, stream: int, data: bytes) -> None:
        """Records what was read from `stream`, which is `STDOUT` or `STDERR`.

        A character or escape that the read has split is held back until its end comes, so that
        the other stream's output cannot land inside it.
        """
        data = self._unfinished[stream] + data
        length = streams.finished_length(data)
        self._unfinished[stream] = data[length:]
        self._record(stream, data[:length])

    def finish(self) -> None:
        """Records what was held back, and closes the output file."""
        try:
            for stream in (STDOUT, STDERR):
                data, self._unfinished[stream] = self._unfinished[stream], b""
                self._record(stream, data)
        finally:
            self._saver.finish()

    def take(self) -> CommandOutcome:
        """The output since the last take."""
        with self._lock:
            merged, (stdout, stderr) = self._merged, self._streams
            self._reset_captures()
        output = merged.captured()
        return CommandOutcome(
            output=output,
            stdout=stdout.captured() if stderr.size else output,
            stderr=stderr.captured(),
            saved=self.save() if output.omitted else None,
            notices=() if output.is_utf8() else (_NOT_UTF8,),
        )

    @contextmanager
    def tap(self) -> Iterator[Tap]:
        """A tap that starts with the output since the last take."""
        tap = Tap()
        try:
            with self._lock:
                tap.add(self._merged.captured().kept())
                self._taps = [*self._taps, tap]
            yield tap
        finally:
            with self._lock:
                self._taps = [other for other in self._taps if other is not tap]

    def wake_taps(self) -> None:
        for tap in self._taps:
            tap.wake()

    def save(self) -> Saved | None:
        """A file of all output since the start, or None if it cannot be made."""
        return self._saver.save()

    def _reset_captures(self) -> None:
        self._merged = Capture(self._keep_bytes)
        self._streams = (Capture(self._keep_bytes), Capture(self._keep_bytes))

    def _record(self, stream: int, data: bytes) -> None:
        if not data:
            return
        self._saver.add(data)
        with self._lock:
            self._merged.add(data)
            self._streams[stream].add(data)
            self.has_output = True
            for tap in self._taps:
                tap.add(data)
        if self.listener is not None:
            threads.await_if_needed(self.listener(streams.decode(data)))
