"""What a workspace learns about its files, as plain data from which another can learn the same.

A remote workspace's host keeps these, so that they outlive the process that learned them.
"""

from typing import NamedTuple

# Runs of line numbers, each as the start and stop of a `range`.
Spans = tuple[tuple[int, int], ...]


class FileSeen(NamedTuple):
    """A file was read anew or written, which voids its earlier pages. See `SeenFile`."""

    real: bytes
    folded: bytes
    digest: bytes | None
    unknown: Spans | None


class FileForgotten(NamedTuple):
    """A file that was seen has been removed."""

    real: bytes


class PageShown(NamedTuple):
    """These lines have been shown, of the page that starts at line `offset`."""

    real: bytes
    folded: bytes
    offset: int
    shown: Spans


class EncodingKept(NamedTuple):
    """Later calls take a file to be in `encoding`, or with None go back to the guess.

    Without `overrules_utf8` the encoding lapses once the file is good UTF-8 text.
    """

    real: bytes
    encoding: str | None
    overrules_utf8: bool


Fact = FileSeen | FileForgotten | PageShown | EncodingKept
