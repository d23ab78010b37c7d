"""A queue of bytes that shares large pieces with other queues and packs small ones."""

from collections import deque

_PACKED_BYTES = 4096


class Chunks:
    def __init__(self) -> None:
        self.pieces: deque[bytes] = deque()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self.pieces and len(self.pieces[-1]) + len(data) <= _PACKED_BYTES:
            self.pieces[-1] += data
        else:
            self.pieces.append(data)

    def keep_last(self, count: int) -> None:
        """Drops the pieces that lie wholly before the last `count` bytes."""
        while self.pieces and self.size - len(self.pieces[0]) >= count:
            self.size -= len(self.pieces.popleft())

    def first(self, count: int) -> bytes:
        """The pieces that hold the first `count` bytes."""
        taken = []
        for piece in self.pieces:
            if count <= 0:
                break
            taken.append(piece)
            count -= len(piece)
        return b"".join(taken)

    def __bytes__(self) -> bytes:
        return b"".join(self.pieces)
