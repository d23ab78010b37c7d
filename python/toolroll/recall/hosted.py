"""A store that the host supplies as `memory`. Its methods may be sync or async."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from toolroll.concurrency import threads
from toolroll.errors import ToolError
from toolroll.recall.notes import checked_note
from toolroll.results.extras import Passage, RecallResult

# What a store is asked for when the caller sets no limit.
MAX_PASSAGES = 1000
_FIELDS = {"text": str, "path": str, "line": int, "heading": str, "score": float}


def recall(store: Any, query: str, limit: int | None) -> RecallResult:
    limit = limit or MAX_PASSAGES
    found = threads.await_if_needed(store.recall(query, limit=limit))
    if not isinstance(found, RecallResult):
        items = [found] if isinstance(found, str | Mapping | Passage) and found else found or ()
        found = RecallResult(tuple(map(_passage, islice(items, limit + 1))))
    more = found.truncated or len(found.passages) > limit
    return RecallResult(found.passages[:limit], more, found.skipped)


def remember(store: Any, text: str) -> Passage:
    text = checked_note(text)
    if not hasattr(store, "remember"):
        raise ToolError("denied", "This memory store is read-only: it has no remember method.")
    kept = threads.await_if_needed(store.remember(text))
    return kept if isinstance(kept, Passage) else Passage(text)


def _passage(item: Any) -> Passage:
    if isinstance(item, str):
        return Passage(item)
    given = item if isinstance(item, Mapping) else {n: getattr(item, n, None) for n in _FIELDS}
    if not isinstance(given.get("text"), str):
        raise TypeError(f"a memory store must give text or records with text, not {item!r:.80}")
    return Passage(**{n: kind(given[n]) for n, kind in _FIELDS.items() if given.get(n) is not None})
