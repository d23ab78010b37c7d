"""The host's copy of what the far side has learned about its files: what was read, and how.

A new far side starts from it, after a lost connection or in a forked child. The host only stores
the facts and hands them back, so a far side that lies misleads nobody but its successor.
"""

from collections import OrderedDict
from collections.abc import Hashable

from toolroll.changes.facts import EncodingKept, FileForgotten, PageShown
from toolroll.remote import protocol

MAX_BYTES = 64 * 1024 * 1024
# About what it takes to store a fact, besides its own bytes.
_OVERHEAD_BYTES = 400


class Record:
    """The latest facts, as they were sent. Past `MAX_BYTES`, the oldest files are forgotten.

    It has no lock, so that a forked child can use its copy. Only a connection's thread adds to it.
    """

    def __init__(self) -> None:
        # By what they are about, and then by page. What is no page comes first, under None.
        self._facts: OrderedDict[Hashable, dict[int | None, bytes]] = OrderedDict()
        self._bytes = 0
        # The calls that will amend it and that nobody waits for, until they are answered.
        self.unanswered: dict[int, bytes] = {}

    def add(self, body: bytes) -> None:
        """Takes in a `FACT` message. Raises ValueError if it is none."""
        fact = protocol.FACT.decode(protocol.loads(body))
        subject = (isinstance(fact, EncodingKept), fact.real)
        if isinstance(fact, PageShown):
            if (facts := self._facts.get(subject)) is not None:
                self._bytes += _size(body) - _size(facts.get(fact.offset))
                facts[fact.offset] = body
        else:
            self._bytes -= sum(map(_size, self._facts.pop(subject, {}).values()))
            if not isinstance(fact, FileForgotten):
                self._bytes += _size(body)
                self._facts[subject] = {None: body}
        while self._bytes > MAX_BYTES and self._facts:
            self._bytes -= sum(map(_size, self._facts.popitem(last=False)[1].values()))

    def facts(self) -> list[bytes]:
        """The messages that bring a new far side up to date, in order."""
        return [body for facts in list(self._facts.values()) for body in list(facts.values())]


def _size(body: bytes | None) -> int:
    """At most what a fact takes up: its path is held twice."""
    return 0 if body is None else 2 * len(body) + _OVERHEAD_BYTES
