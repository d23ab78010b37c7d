"""A queue of bytes, for output that is added at one end and dropped from the other."""

from collections import deque

_PACKED_BYTES = 4096


class ByteQueue:
    """Bytes held as a queue of `pieces`, which add up to `size`.

    A large piece is kept by reference, so queues that are given the same output share it. Small
    pieces are joined, so that a trickle does not cost an object for each byte.
    """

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
        """The pieces that hold the first `count` bytes, joined. The result may be longer."""
        taken = []
        for piece in self.pieces:
            if count <= 0:
                break
            taken.append(piece)
            count -= len(piece)
        return b"".join(taken)

    def __bytes__(self) -> bytes:
        return b"".join(self.pieces)
