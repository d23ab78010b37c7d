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
    """The best passages of `store` for `query`, in whichever form the store gives them."""
    limit = limit or MAX_PASSAGES
    found = threads.await_if_needed(store.recall(query, limit=limit))
    if not isinstance(found, RecallResult):
        # One more than the limit shows whether any was left out.
        items = islice(_items(found), limit + 1)
        found = RecallResult(tuple(_passage(item) for item in items))
    more = found.truncated or len(found.passages) > limit
    return RecallResult(found.passages[:limit], more, found.skipped)


def remember(store: Any, text: str) -> Passage:
    """Adds a note to `store`. Raises `denied` if the store takes none."""
    text = checked_note(text)
    if not hasattr(store, "remember"):
        raise ToolError("denied", "This memory store is read-only: it has no remember method.")
    kept = threads.await_if_needed(store.remember(text))
    return kept if isinstance(kept, Passage) else Passage(text)


def _items(answer: Any) -> Any:
    """A store's answer as an iterable. It may have given nothing, one item or several."""
    if not answer:
        return ()
    if isinstance(answer, str | Mapping | Passage):
        return [answer]
    return answer


def _passage(item: Any) -> Passage:
    """A passage from a string, or from a mapping or object with some of `_FIELDS`."""
    if isinstance(item, str):
        return Passage(item)
    if isinstance(item, Mapping):
        given = item
    else:
        given = {name: getattr(item, name, None) for name in _FIELDS}
    if not isinstance(given.get("text"), str):
        raise TypeError(f"a memory store must give text or records with text, not {item!r:.80}")
    fields = {
        name: convert(given[name])
        for name, convert in _FIELDS.items()
        if given.get(name) is not None
    }
    return Passage(**fields)
