"""A command's output as it arrives, in bounded memory."""

import threading

from toolroll.concurrency import threads
from toolroll.shell import streams
from toolroll.shell.byte_queue import Chunks
from toolroll.shell.outcome import CommandOutcome, Listener, Saved
from toolroll.shell.saved_output import Spill

STDOUT, STDERR = 0, 1

# The most that is kept of each end of a stream that outgrew its limit.
_END_BYTES = 1024 * 1024


class Capture:
    """All of a stream up to `keep_bytes`; past that, its two ends."""

    def __init__(self, keep_bytes: int) -> None:
        self._keep_bytes = keep_bytes
        self._end_bytes = min(keep_bytes // 2, _END_BYTES)
        self._head: bytes | None = None
        self._rest = Chunks()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._rest.add(data)
        if self.size > self._keep_bytes:
            if self._head is None:
                self._head = streams.first_bytes(self._rest.first(self._end_bytes), self._end_bytes)
            # The extra shows whether the cut falls inside an escape.
            self._rest.keep_last(self._end_bytes + streams.ESCAPE_BYTES)

    def captured(self) -> streams.Captured:
        if self._head is None:
            return streams.Captured(bytes(self._rest))
        tail = streams.last_bytes(bytes(self._rest), self._end_bytes)
        return streams.Captured(self._head, tail, self.size - len(self._head) - len(tail))


class Recorder:
    """Hands output to the captures, the spill and the listener. One thread adds; any may take."""

    def __init__(self, keep_bytes: int, spill: Spill) -> None:
        self.listener: Listener | None = None
        self._keep_bytes = keep_bytes
        self._spill = spill
        self._lock = threading.Lock()
        self._unfinished = [b"", b""]
        self._start_afresh()

    def add(self, stream: int, data: bytes) -> None:
        """A character that a read has split waits for its end, so nothing can come between."""
        data = self._unfinished[stream] + data
        length = streams.finished_length(data)
        self._unfinished[stream] = data[length:]
        self._record(stream, data[:length])

    def finish(self) -> None:
        try:
            for stream in (STDOUT, STDERR):
                data, self._unfinished[stream] = self._unfinished[stream], b""
                self._record(stream, data)
        finally:
            self._spill.finish()

    def take(self) -> CommandOutcome:
        """The output since the last take."""
        with self._lock:
            merged, (stdout, stderr) = self._merged, self._streams
            self._start_afresh()
        output = merged.captured()
        return CommandOutcome(
            output=output,
            stdout=stdout.captured() if stderr.size else output,
            stderr=stderr.captured(),
            saved=self.save() if output.omitted else None,
        )

    def save(self) -> Saved | None:
        """A file of all output since the start, or None if it cannot be made."""
        return self._spill.save()

    def _start_afresh(self) -> None:
        self._merged = Capture(self._keep_bytes)
        self._streams = (Capture(self._keep_bytes), Capture(self._keep_bytes))

    def _record(self, stream: int, data: bytes) -> None:
        if not data:
            return
        self._spill.add(data)
        with self._lock:
            self._merged.add(data)
            self._streams[stream].add(data)
        if self.listener is not None:
            threads.await_if_needed(self.listener(streams.decode(data)))
