"""BM25 over passages, in an SQLite FTS5 table that lives in memory."""

import re
import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.recall import passages
from toolroll.results.extras import Passage, RecallResult

MAX_PASSAGES = 100_000
QUERY_CHARS = 10_000
QUERY_TERMS = 200
_MIN_PREFIX_CHARS = 4

_CREATE_TABLE = (
    "CREATE VIRTUAL TABLE memory USING fts5"
    "(text, heading, content='', tokenize='porter unicode61 remove_diacritics 2')"
)
_SEARCH = "SELECT rowid, bm25(memory, 1, 0.5) AS r FROM memory(?) ORDER BY r, rowid LIMIT ?"
# Scripts that are written without spaces, or that join particles to words: each character is
# indexed alone, and searched for together with its neighbour.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS = re.compile(
    "an?|and|are|as|at|be|by|can|d|did|do|does|for|from|how|i|if|in|is|it|ll|me|my|of|on|or|our"
    "|s|should|t|that|the|there|this|to|was|we|what|when|where|which|who|why|with|you"
)


class Ranking:
    """Ranks the passages of some documents. It rebuilds its table only when they change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._table: _PassageTable | None = None

    def search(self, documents: Mapping[str, str], query: str, limit: int | None) -> RecallResult:
        """The passages that hold any word of `query`, best first."""
        if not (expression := _match_expression(query)) or not documents:
            return RecallResult(())
        with self._lock:
            if self._table is None or self._table.documents != documents:
                self._table = _PassageTable(documents)
            return self._table.search(expression, limit)

    def close(self) -> None:
        with self._lock:
            self._table = None


class _PassageTable:
    """A full-text index of the passages of `documents`, which maps paths to their text."""

    def __init__(self, documents: Mapping[str, str]) -> None:
        self.documents = documents
        self._passages: list[Passage] = []
        self._skipped: tuple[str, ...] = ()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        # The database closes with this object. Not at exit, when a thread may still be searching.
        weakref.finalize(self, self._db.close).atexit = False
        try:
            self._db.execute(_CREATE_TABLE)
        except sqlite3.OperationalError as error:
            message = f"This Python's SQLite cannot search ({error}). Use grep on the notes."
            raise ToolError("internal", message) from None
        for path, text in documents.items():
            cancellation.check()
            rest = passages.split(path, text)
            found = list(islice(rest, MAX_PASSAGES - len(self._passages)))
            rows = (
                (row, _text_to_index(passage.text), _text_to_index(passage.heading))
                for row, passage in enumerate(found, len(self._passages))
            )
            self._db.executemany("INSERT INTO memory(rowid, text, heading) VALUES (?, ?, ?)", rows)
            self._passages += found
            if next(rest, None):
                self._skipped = (f"from {path} on (over {MAX_PASSAGES} passages in all)",)
                break
        self._db.commit()

    def search(self, expression: str, limit: int | None) -> RecallResult:
        """The best passages for an FTS5 expression, with scores relative to the best one's."""
        max_passages = min(limit or MAX_PASSAGES, MAX_PASSAGES)
        rows = self._db.execute(_SEARCH, (expression, max_passages + 1)).fetchall()
        best = (
            replace(self._passages[row], score=rank / rows[0][1])
            for row, rank in rows[:max_passages]
        )
        return RecallResult(tuple(best), len(rows) > max_passages, self._skipped)


def _text_to_index(text: str) -> str:
    """`text` normalised for the tokenizer, followed by the parts of its camelCase words."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    camel_case = [
        word
        for word in text.split()
        if not word[1:].islower() and _CAMEL_CASE_BOUNDARY.search(word)
    ]
    return " ".join([text, *(_CAMEL_CASE_BOUNDARY.sub(" ", word) for word in camel_case)])


def _match_expression(query: str) -> str:
    """The FTS5 expression that matches any word of `query`. Stop words count only if all are.

    Only letters, digits and marks reach FTS5, in quotes, so nothing is ever an operator.
    """
    plain = unicodedata.normalize("NFKC", query[:QUERY_CHARS])
    plain = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in plain)
    words = _UNSPACED.sub(r" \1 ", plain).split()
    keywords = [word for word in words if not _STOP_WORDS.fullmatch(word.lower())] or words
    terms = dict.fromkeys(term for word in keywords for term in _terms(word))
    return " OR ".join(list(terms)[:QUERY_TERMS])


def _terms(word: str) -> list[str]:
    """The FTS5 terms for one word: itself, its camelCase parts as a phrase, and its prefix."""
    if _UNSPACED.match(word):
        return [f'"{" ".join(word[at : at + 2])}"' for at in range(max(len(word) - 1, 1))]
    terms = [f'"{word.lower()}"', f'"{_CAMEL_CASE_BOUNDARY.sub(" ", word).lower()}"']
    # "auth" finds "authentication". A prefix is stemmed too, so "tabs" would find "table".
    if len(word) >= _MIN_PREFIX_CHARS and not word.lower().endswith(("s", "e", "ed", "ing")):
        terms.append(f"{terms[0]}*")
    return terms
