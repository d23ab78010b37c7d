"""Messages over a pair of pipes, shared by many calls at once.

A message goes as one or more frames, and the frames of different calls take turns, so a short
message never waits for the end of a long one. Messages of no call go first. Sending never blocks.
"""

import enum
import io
import os
import select
import struct
import threading
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from toolroll.concurrency import threads

MAX_MESSAGE_BYTES = 256 * 1024 * 1024
NO_CALL = 0
_FRAME_BYTES = 32 * 1024
# The kind, whether more frames of the message follow, the call's id, and the frame's length.
_HEADER = struct.Struct("!B?QI")
# How many heartbeats a peer sends within the silence after which it counts as gone.
_BEATS_PER_SILENCE = 6


class Kind(enum.IntEnum):
    """What a message is. The numbers are no ASCII, so that stray text is never taken for one."""

    CALL = 0xF5
    REPLY = 0xF6
    ERROR = 0xF7
    # The arguments of a call's callback: output or progress.
    EVENT = 0xF8
    # The host has handled some events, so more may come.
    CREDIT = 0xF9
    CANCEL = 0xFA
    HEARTBEAT = 0xFB
    CLOSE = 0xFC
    # Something learned about a file, for the host to keep or for a new far side to start from.
    FACT = 0xFD
    # A quick call that nobody waits for. It is carried out before any later one begins.
    NOTE = 0xFE


_KINDS = {kind.value: kind for kind in Kind}


class Message(NamedTuple):
    kind: Kind
    call: int
    body: bytes


class ChannelError(Exception):
    """The peer is gone or cannot be understood. The text says which, as a clause about "it"."""


def wait_for(file: io.FileIO, event: int, seconds: float) -> bool:
    """Whether `file` became ready for `event`, or was hung up on, within `seconds`."""
    poller = select.poll()
    poller.register(file, event)
    return bool(poller.poll(min(max(seconds, 0), 86_400) * 1000))


class Sender:
    """The sending end. It owns `file`, and a thread that writes to it and sends heartbeats."""

    def __init__(self, file: io.FileIO, silence_seconds: float) -> None:
        os.set_blocking(file.fileno(), False)
        self._file = file
        self._beat_seconds = min(silence_seconds / _BEATS_PER_SILENCE, 3600)
        # The garbage collector may close a dropped toolkit on the thread that holds this lock.
        self._lock = threading.RLock()
        # The frames that wait, by call. The first call has the next turn.
        self._waiting: dict[int, deque[bytes]] = {}
        # The rest of the frame that is being written, which nothing may interrupt.
        self._current = b""
        self._finishing = False
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._thread = threads.start_daemon(self._write_frames, name="toolroll-remote-send")

    def send(self, kind: Kind, call: int = NO_CALL, body: bytes = b"") -> None:
        """Queues a message. If the peer is gone it is dropped, and the receiving end tells."""
        frames = []
        for start in range(0, max(len(body), 1), _FRAME_BYTES):
            piece = body[start : start + _FRAME_BYTES]
            more = start + _FRAME_BYTES < len(body)
            frames.append(_HEADER.pack(kind, more, call, len(piece)) + piece)
        with self._lock:
            if self._finishing:
                return
            # This saves a switch of threads. A pipe takes so little whole or not at all, so even
            # Ctrl-C cannot leave half of it written.
            if len(frames[0]) <= select.PIPE_BUF and not self._waiting and not self._current:
                self._current = self._write_some(frames[0])
                if not self._current:
                    return
            else:
                self._waiting.setdefault(call, deque()).extend(frames)
        self._wakeups.put(None)

    def finish(self, seconds: float) -> None:
        """Takes no more messages, gives the queued ones `seconds` to go, and closes the file."""
        self._finishing = True
        self._wakeups.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join(seconds)
        with self._lock:
            self._waiting.clear()
            self._current = b""

    def _write_frames(self) -> None:
        with self._file:
            while True:
                if self._write_next():
                    wait_for(self._file, select.POLLOUT, self._beat_seconds)
                elif self._finishing:
                    return
                else:
                    try:
                        self._wakeups.get(timeout=self._beat_seconds)
                    except Empty:
                        self.send(Kind.HEARTBEAT)

    def _write_next(self) -> bool:
        """Writes what it can of the next frame. False if nothing is left to write."""
        with self._lock:
            if not self._current and self._waiting:
                call = NO_CALL if NO_CALL in self._waiting else next(iter(self._waiting))
                frames = self._waiting.pop(call)
                self._current = frames.popleft()
                if frames:
                    self._waiting[call] = frames
            if self._current:
                self._current = self._write_some(self._current)
            return bool(self._current or self._waiting)

    def _write_some(self, data: bytes) -> bytes:
        """Writes without blocking, and returns the rest. A broken pipe swallows everything."""
        with suppress(OSError):
            return data[self._file.write(data) or 0 :]
        return b""


class Receiver:
    """The receiving end, for one thread. `unread` is what has been read from `file` already."""

    def __init__(self, file: io.FileIO, silence_seconds: float, unread: bytes = b"") -> None:
        self._file = file
        self._silence_seconds = silence_seconds
        self._buffer = bytearray(unread)
        self._unfinished: dict[int, list[bytes]] = {}
        self._unfinished_bytes = 0

    def receive(self) -> Message:
        """The next whole message other than a heartbeat. Raises `ChannelError`."""
        while True:
            number, more, call, length = _HEADER.unpack(self._take(_HEADER.size))
            kind = _KINDS.get(number)
            if kind is None or length > _FRAME_BYTES or (more and length < _FRAME_BYTES):
                raise ChannelError("it sent something that is not toolroll's")
            piece = self._take(length)
            if more:
                self._hold(call, piece)
            elif kind is not Kind.HEARTBEAT:
                earlier = self._unfinished.pop(call, [])
                self._unfinished_bytes -= len(earlier) * _FRAME_BYTES
                return Message(kind, call, b"".join([*earlier, piece]))

    def _hold(self, call: int, piece: bytes) -> None:
        """Keeps part of a message. Twice the largest one may be under way, over all calls."""
        pieces = self._unfinished.setdefault(call, [])
        pieces.append(piece)
        self._unfinished_bytes += len(piece)
        is_too_long = len(pieces) * _FRAME_BYTES > MAX_MESSAGE_BYTES
        if is_too_long or self._unfinished_bytes > 2 * MAX_MESSAGE_BYTES:
            raise ChannelError(f"it sent over {MAX_MESSAGE_BYTES} bytes at once")

    def _take(self, count: int) -> bytes:
        while len(self._buffer) < count:
            if not wait_for(self._file, select.POLLIN, self._silence_seconds):
                raise ChannelError(f"it was silent for {self._silence_seconds:g} s")
            try:
                data = self._file.read(2 * _FRAME_BYTES)
            except OSError as error:
                raise ChannelError(f"reading from it failed: {error.strerror}") from None
            if data == b"":
                raise ChannelError("it closed the connection")
            self._buffer += data or b""
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken
