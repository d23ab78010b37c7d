"""Project memory in the workspace's own files: its guides, and a folder of notes."""

import re
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.recall.ranking import Ranking
from toolroll.requests import GlobRequest, WriteFile
from toolroll.results.extras import Passage, RecallResult
from toolroll.storage.decoding import read_text

if TYPE_CHECKING:
    from toolroll.changes.service import ChangeService

GUIDES = ("AGENTS.md", "CLAUDE.md")
NOTES = ".toolroll/memory"
MAX_NOTES = 10_000
FILE_BYTES = 1024 * 1024
TOTAL_BYTES = 8 * FILE_BYTES
_SLUG_WORDS = 6
_SLUG_CHARS = 48


class Notes:
    """The guides and notes of one workspace. Recalling a file does not count as reading it."""

    def __init__(self, engine: _native.Engine) -> None:
        self._engine = engine
        self._ranking = Ranking()

    def recall(self, query: str, limit: int | None) -> RecallResult:
        """The passages that best fit `query`, from the files as they are now."""
        documents, skipped = self._documents()
        found = self._ranking.search(documents, query, limit)
        return replace(found, skipped=(*skipped, *found.skipped))

    def remember(self, text: str, changes: "ChangeService") -> Passage:
        """Adds a note, unless it is there already.

        Each note is a file of its own, so that processes and branches never contend for one.
        """
        text = checked_note(text)
        stem, copy = f"{NOTES}/{_file_stem(text)}", 1
        path = f"{stem}.md"
        while (location := self._engine.locate(path, write=True)).kind is not None:
            if self._holds(location, text):
                return Passage(text, path, 1)
            copy += 1  # The note was edited since, and the edit stays.
            path = f"{stem}-{copy}.md"
        try:
            changes.change(WriteFile(path, f"{text}\n"))
        except ToolError:
            # Another process may have added the same note meanwhile.
            if not self._holds(self._engine.locate(path), text):
                raise
        return Passage(text, path, 1)

    def close(self) -> None:
        """Frees the ranking's database."""
        self._ranking.close()

    def _documents(self) -> tuple[dict[str, str], list[str]]:
        """The text of each file by its path, and what was left out, except for denied files."""
        paths, skipped = self._note_paths()
        documents: dict[str, str] = {}
        distinct: set[str] = set()
        room = TOTAL_BYTES
        for path in (*GUIDES, *paths):
            cancellation.check()
            try:
                text, size = read_text(self._engine, self._engine.locate(path), FILE_BYTES)
            except ToolError as error:
                if error.code not in ("not_found", "denied"):
                    skipped.append(f"{path} ({error.code})")
                continue
            room -= size
            if room < 0:
                skipped.append(f"{path} and the notes after it (over {TOTAL_BYTES} bytes in all)")
                break
            # CLAUDE.md is often a link to AGENTS.md, or a copy of it.
            if text not in distinct:
                distinct.add(text)
                documents[path] = text
        return documents, skipped

    def _note_paths(self) -> tuple[tuple[str, ...], list[str]]:
        """The notes' paths, and what could not be listed."""
        # Personal notes are often gitignored.
        request = GlobRequest(
            patterns=["*.{md,markdown}"], paths=[NOTES], limit=MAX_NOTES, include_ignored=True
        )
        try:
            if self._engine.locate(NOTES).kind != "dir":
                return (), []
            found = self._engine.glob(request, cancellation.flag())
        except ToolError as error:
            cancellation.check()
            absent = error.code in ("not_found", "not_a_directory", "denied")
            return (), [] if absent else [f"{NOTES} ({error.code})"]
        gaps = [f"the notes after the first {len(found.paths)}"] if found.truncated else []
        if found.coverage.skipped:
            gaps.append(f"part of {NOTES} ({found.coverage.skip_reason})")
        return found.paths, gaps

    def _holds(self, location: _native.Location, text: str) -> bool:
        """Whether the file at `location` is this very note."""
        try:
            return checked_note(read_text(self._engine, location, FILE_BYTES).text) == text
        except ToolError:
            return False


def checked_note(note: str) -> str:
    """A note's text as it is stored: with LF endings and no blank lines around it."""
    note = note.replace("\r\n", "\n").lstrip("\n").rstrip()
    if len(note.encode("utf-8", "replace")) >= FILE_BYTES:
        raise ToolError("too_large", f"A note must be under {FILE_BYTES} bytes. Split it.")
    if not note or re.search("[\0\ud800-\udfff]", note):
        raise ToolError("invalid_input", "A note must be text: not empty, valid Unicode, no NUL.")
    return note


def _file_stem(note: str) -> str:
    """A note's first words and a hash of its text, so that the same note gets the same name."""
    words = re.findall("[a-z0-9]+", note[:1000].lower())[:_SLUG_WORDS]
    slug = "-".join(words)[:_SLUG_CHARS].rstrip("-") or "note"
    return f"{slug}-{sha256(note.encode()).hexdigest()[:12]}"
