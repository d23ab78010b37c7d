"""Messages on a Unix stream socket: a length, a marshalled tuple, and maybe descriptors.

To the supervisor:  ("keeper",) with a socket for it to serve; ("remove", folder), done at exit,
                    and ("forget", folder); ("assume", rights); ("rest",), to exit, removing none.
To a keeper:        ("run", argv, env, cwd) with stdin, stdout and stderr, or with no descriptor
                    for a terminal; ("stop",).
From a keeper:      ("failed", errno, filename), or ("started",) with the two sides of any
                    terminal, and then
                    ("exited", code) if the shell ends while other processes go on,
                    ("orphaned",) if the supervisor is killed, and
                    ("gone", code, last_code) once none is left.
"""

import marshal
import socket
from array import array
from collections.abc import Sequence
from typing import Any

# Fixed, because the supervisor may run on another version of Python than the host.
_MARSHAL_VERSION = 4
_LENGTH_BYTES = 8
_MAX_BYTES = 2**30
_MAX_FDS = 3
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)


def send(channel: socket.socket, *message: Any, fds: Sequence[int] = ()) -> None:
    """Sends one message, with copies of `fds`. Raises OSError if the peer has gone."""
    body = marshal.dumps(message, _MARSHAL_VERSION)
    data = len(body).to_bytes(_LENGTH_BYTES, "big") + body
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", fds))] if fds else []
    sent = channel.sendmsg([data], rights, _NO_SIGPIPE)
    if sent < len(data):
        channel.sendall(data[sent:], _NO_SIGPIPE)


def receive(channel: socket.socket) -> tuple[tuple[Any, ...], list[int]]:
    """The next message and its descriptors. The message is ("closed",) if the peer has gone."""
    try:
        start, fds, _, _ = socket.recv_fds(channel, _LENGTH_BYTES, _MAX_FDS)
        length = int.from_bytes(_read_exactly(channel, start, _LENGTH_BYTES), "big")
        if length > _MAX_BYTES:  # Ctrl-C came in the middle of the last message.
            raise EOFError
        return marshal.loads(_read_exactly(channel, b"", length)), fds
    except (OSError, EOFError):
        return ("closed",), []


def _read_exactly(channel: socket.socket, data: bytes, length: int) -> bytes:
    """Reads on until `data` is `length` bytes long. Raises EOFError if the stream ends first."""
    while len(data) < length:
        more = channel.recv(length - len(data))
        if not more:
            raise EOFError
        data += more
    return data
