"""What a workspace has read or written of each file.

With it a write can tell that a file has changed or gone since, or has lines that were never shown.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toolroll._native import Engine, Location, StatedEncoding, TextForm, text_form
from toolroll.changes.facts import EncodingKept, Fact, FileForgotten, FileSeen, PageShown, Spans
from toolroll.results.search import ReadResult

# The engine keeps an encoding in the form that it gives some text, and these stand in for a file's.
_GOOD_UTF8 = "é".encode()
_BAD_UTF8 = b"\xe9"


class ReplacedLines(NamedTuple):
    """The numbers of the lines that a change removes, and how many it puts in their place."""

    removed: range
    added: int


@dataclass(slots=True)
class SeenFile:
    """One file, as it was last read or written."""

    # None if the file is too large to change.
    digest: bytes | None
    # The numbers of the lines that were unknown before `pages`, in order. None if it was changed
    # without being read: it may have been seen by other means then.
    unknown: Sequence[range] | None
    # The lines that reads have shown to their end, by the first line of the page.
    pages: dict[int, list[range]] = field(default_factory=dict)

    def unshown(self) -> list[range]:
        """The numbers of the lines that no read has shown to their end, in order."""
        shown = [lines for page in list(self.pages.values()) for lines in page]
        return without(self.unknown or (), shown)

    def unshown_after(self, changes: Sequence[ReplacedLines]) -> list[range]:
        """`unshown`, numbered as it is after `changes`, which are in order."""
        removed = [change.removed for change in changes]
        moved = []
        done = shift = 0
        for lines in without(self.unshown(), removed):
            while done < len(changes) and changes[done].removed.stop <= lines.start:
                shift += changes[done].added - len(changes[done].removed)
                done += 1
            moved.append(range(lines.start + shift, lines.stop + shift))
        return moved


class SeenFiles:
    """A workspace's `SeenFile`s. Where case is ignored, all spellings of a path share one.

    It also has `engine` keep the encodings that files were seen in. `report` is told of all that it
    learns.
    """

    def __init__(self, engine: Engine, report: Callable[[Fact], None] | None = None) -> None:
        self._engine = engine
        self._report = report
        # By `Location.folded`, then by real path.
        self._files: dict[bytes, dict[bytes, SeenFile]] = {}

    def get(self, location: Location) -> SeenFile | None:
        files, real = self._place(location)
        return files.get(real)

    def put(self, location: Location, seen: SeenFile | None) -> None:
        """Records `seen` for a path, or with None forgets the path."""
        files, real = self._place(location)
        if seen is None:
            files.pop(real, None)
        else:
            self._files.setdefault(location.folded, files)[real] = seen
        if self._report:
            for fact in _facts_of(real, location.folded, seen):
                self._report(fact)

    def note_read(self, location: Location, digest: bytes | None, page: ReadResult) -> None:
        """Records that `page` was read, of a file with this digest."""
        seen = self.get(location)
        if seen is None or seen.digest != digest or seen.unknown is None:
            last = sys.maxsize // 2 if page.total_lines is None else page.total_lines
            seen = SeenFile(digest, [range(1, last + 1)])
            self.put(location, seen)
        shown = [range(page.offset, page.offset + len(page.lines))]
        if page.cut:
            shown = without(shown, [range(number, number + 1) for number in page.cut])
        earlier = seen.pages.get(page.offset)
        shown = shown if earlier is None else _union(earlier, shown)
        self._put_page(location, seen, page.offset, shown)

    def trim_read(self, location: Location, offset: int, end: int) -> None:
        """Records that the page from `offset` was shown only up to, but not with, line `end`."""
        if (seen := self.get(location)) and (shown := seen.pages.get(offset)):
            self._put_page(location, seen, offset, without(shown, [range(end, sys.maxsize)]))

    def keep_encoding(self, real: bytes, form: TextForm | None) -> None:
        """Has later calls take a file to be in `form`. None forgets that."""
        self._engine.keep_encoding(real, form)
        if self._report:
            sample = text_form(_GOOD_UTF8, self._engine.stated_encoding(real))
            overrules_utf8 = bool(sample and sample.stated)
            self._report(EncodingKept(real, form.encoding if form else None, overrules_utf8))

    def learn(self, fact: Fact) -> None:
        """Takes in what an earlier workspace reported. It is not reported again."""
        match fact:
            case FileSeen(real, folded, digest, unknown):
                seen = SeenFile(digest, None if unknown is None else _ranges(unknown))
                self._files.setdefault(folded, {})[real] = seen
            case PageShown(real, folded, offset, shown) if real in self._files.get(folded, ()):
                self._files[folded][real].pages[offset] = _ranges(shown)
            case EncodingKept(real, str(encoding), overrules_utf8):
                sample = _GOOD_UTF8 if overrules_utf8 else _BAD_UTF8
                self._engine.keep_encoding(real, text_form(sample, StatedEncoding(encoding)))

    def _put_page(
        self, location: Location, seen: SeenFile, offset: int, shown: list[range]
    ) -> None:
        earlier = seen.pages.get(offset)
        seen.pages[offset] = shown
        if self._report and shown != earlier:
            real = self._place(location)[1]
            self._report(PageShown(real, location.folded, offset, _spans(shown)))

    def _place(self, location: Location) -> tuple[dict[bytes, SeenFile], bytes]:
        """The records whose paths fold as `location` does, and its key among them."""
        files, real = self._files.get(location.folded, {}), location.real
        if files and real not in files:
            real = next(filter(location.is_also, list(files)), real)
        return files, real


def _facts_of(real: bytes, folded: bytes, seen: SeenFile | None) -> list[Fact]:
    if seen is None:
        return [FileForgotten(real)]
    unknown = None if seen.unknown is None else _spans(seen.unknown)
    pages = list(seen.pages.items())
    return [
        FileSeen(real, folded, seen.digest, unknown),
        *(PageShown(real, folded, offset, _spans(shown)) for offset, shown in pages),
    ]


def _spans(ranges: Iterable[range]) -> Spans:
    return tuple((lines.start, lines.stop) for lines in ranges)


def _ranges(spans: Spans) -> list[range]:
    return [range(start, stop) for start, stop in spans]


def _union(some: list[range], others: list[range]) -> list[range]:
    return sorted([*some, *without(others, some)], key=lambda lines: lines.start)


def without(ranges: Iterable[range], holes: Iterable[range]) -> list[range]:
    """What is left of `ranges`, which are in order, outside `holes`. An empty hole splits one."""
    ahead = sorted(holes, key=lambda hole: hole.start, reverse=True)
    left = []
    start = 0
    for each in ranges:
        start = max(start, each.start)
        while ahead and ahead[-1].start < each.stop:
            hole = ahead.pop()
            if hole.start > start:
                left.append(range(start, hole.start))
            start = max(start, hole.stop)
        if start < each.stop:
            left.append(range(start, each.stop))
    return left
