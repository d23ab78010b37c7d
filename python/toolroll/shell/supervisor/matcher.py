"""A process that searches texts for one regular expression, so that a slow one holds up no host.

Stdin is a socket. The first message is ("pattern", text, seconds), answered by ("ready",) or
("invalid", why). Each ("search", text) is answered by ("found", bool). A search that takes more
than `seconds` of processor time ends the process.
"""

import re
import signal
import socket

from . import wire
from .events import reset_signals


def main() -> None:
    channel = socket.socket(fileno=0)
    reset_signals()
    (_, source, seconds), _ = wire.receive(channel)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        pattern = re.compile(source, re.MULTILINE)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        wire.send(channel, "invalid", str(error))
        return
    wire.send(channel, "ready")
    while (message := wire.receive(channel)[0])[0] == "search":
        signal.setitimer(signal.ITIMER_PROF, seconds)
        wire.send(channel, "found", pattern.search(message[1]) is not None)
