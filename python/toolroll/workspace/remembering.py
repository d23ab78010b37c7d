"""recall and remember."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.config import StrPath, WorkspaceOptions
from toolroll.errors import ToolError
from toolroll.workspace.changing import Changing
from toolroll.workspace.searching import Searching
from toolroll.workspace.state import State, require_at_least

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from toolroll.recall.ranking import Ranking
    from toolroll.results.extras import Passage, RecallResult

GUIDES = ("AGENTS.md", "CLAUDE.md")
NOTES = ".toolroll/memory"
MAX_NOTES = 10_000
FILE_BYTES = 1024 * 1024
TOTAL_BYTES = 8 * FILE_BYTES
_SLUG_WORDS = 6
_SLUG_CHARS = 48


class Remembering(Searching, Changing):
    def __init__(self, root: StrPath, **options: "Unpack[WorkspaceOptions]") -> None:
        super().__init__(root, **options)
        store = self._config.memory
        if store is not None and not callable(getattr(store, "recall", None)):
            raise TypeError(f"memory must have a method recall(query, limit), unlike {store!r}")

    def recall(self, query: str, *, limit: int | None = None) -> "RecallResult":
        """Ranks the passages of project memory, as it is now, by the words of `query`."""
        from toolroll.recall import hosted

        require_at_least(1, limit=limit)
        if self._config.memory is not None:
            return hosted.recall(self._config.memory, query, limit)
        ranking = self._part(_ranking)
        documents, skipped = self._documents()
        found = ranking.search(documents, query, limit)
        return replace(found, skipped=(*skipped, *found.skipped))

    def remember(self, text: str) -> "Passage":
        """Adds `text` to project memory, once however often it is given.

        Each note is a file of its own, so that processes and branches never contend for one.
        """
        from toolroll.recall import hosted
        from toolroll.results.extras import Passage

        text = _checked(text)
        if self._config.memory is not None:
            return hosted.remember(self._config.memory, text)
        stem, copy = f"{NOTES}/{_file_stem(text)}", 1
        path = f"{stem}.md"
        while (place := self._core.locate(path, write=True)).kind is not None:
            if self._holds(place, text):
                return Passage(text, path, 1)
            copy += 1  # The note was edited since, and the edit stays.
            path = f"{stem}-{copy}.md"
        try:
            self.write(path, f"{text}\n")
        except ToolError:
            # Another process may have added the same note meanwhile.
            if not self._holds(self._core.locate(path), text):
                raise
        return Passage(text, path, 1)

    def _documents(self) -> tuple[dict[str, str], list[str]]:
        """The text of each file by its path, and what was left out. `deny` hides without a word."""
        paths, skipped = self._note_paths()
        documents: dict[str, str] = {}
        distinct: set[str] = set()
        room = TOTAL_BYTES
        for path in (*GUIDES, *paths):
            cancellation.check()
            try:
                text, size = self._text(self._core.locate(path))
            except ToolError as error:
                if error.code not in ("not_found", "denied"):
                    skipped.append(f"{path} ({error.code})")
                continue
            if (room := room - size) < 0:
                skipped.append(f"{path} and the notes after it (over {TOTAL_BYTES} bytes in all)")
                break
            # CLAUDE.md is often a link to AGENTS.md, or a copy of it.
            if text not in distinct:
                distinct.add(text)
                documents[path] = text
        return documents, skipped

    def _note_paths(self) -> tuple[tuple[str, ...], list[str]]:
        try:
            if self._core.locate(NOTES).kind != "dir":
                return (), []
            # Personal notes are often gitignored.
            found = self.glob("*.{md,markdown}", path=NOTES, limit=MAX_NOTES, include_ignored=True)
        except ToolError as error:
            cancellation.check()
            absent = error.code in ("not_found", "not_a_directory", "denied")
            return (), [] if absent else [f"{NOTES} ({error.code})"]
        gaps = [f"the notes after the first {len(found.paths)}"] if found.truncated else []
        if found.coverage.skipped:
            gaps.append(f"part of {NOTES} ({found.coverage.skip_reason})")
        return found.paths, gaps

    def _text(self, place: _native.Location) -> tuple[str, int]:
        """Not through `read`: a passage is no grounds to count its file as read."""
        data = self._core.read_bytes(place, FILE_BYTES)
        if (detected := _native.detect(data)) is None:
            raise ToolError("is_binary", f"{place.path} is binary.")
        encoding, bom = detected
        return _native.decode(data[bom:], encoding), len(data)

    def _holds(self, place: _native.Location, text: str) -> bool:
        try:
            return _checked(self._text(place)[0]) == text
        except ToolError:
            return False


def _ranking(state: State) -> "Ranking":
    from toolroll.recall.ranking import Ranking

    return Ranking()


def _checked(note: str) -> str:
    note = note.replace("\r\n", "\n").lstrip("\n").rstrip()
    if len(note.encode("utf-8", "replace")) >= FILE_BYTES:
        raise ToolError("too_large", f"A note must be under {FILE_BYTES} bytes. Split it.")
    if not note or re.search("[\0\ud800-\udfff]", note):
        raise ToolError("invalid_input", "A note must be text: not empty, valid Unicode, no NUL.")
    return note


def _file_stem(note: str) -> str:
    from hashlib import sha256

    words = re.findall("[a-z0-9]+", note[:1000].lower())[:_SLUG_WORDS]
    slug = "-".join(words)[:_SLUG_CHARS].rstrip("-") or "note"
    return f"{slug}-{sha256(note.encode()).hexdigest()[:12]}"
