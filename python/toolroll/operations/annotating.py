"""Looking up the definitions that hold a search's matches, and the bodies of those they name."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.errors import ToolError
from toolroll.operations import AnnotatedMatches
from toolroll.requests import Annotations, ReadRequest
from toolroll.results.search import Definition, GrepLine, GrepResult


def annotate(engine: _native.Engine, found: GrepResult, wanted: Annotations) -> AnnotatedMatches:
    """`found` with what is `wanted` about its matches."""
    holders = _holders(engine, found.matches, wanted.holders)
    if found.truncated or len(found.matches) > wanted.bodies:
        return AnnotatedMatches(found, holders, {})
    bodies = {}
    for index, (match, holder) in enumerate(zip(found.matches, holders, strict=False)):
        if holder is None or holder.line != match.line:
            continue
        count = min(holder.end_line - holder.line + 1, wanted.body_lines)
        request = ReadRequest(match.path, holder.line, count, width=wanted.body_width)
        try:
            bodies[index] = engine.read(request, cancellation.flag()).page
        except ToolError as error:  # Any other means that the file has gone since it was searched.
            if error.code in ("cancelled", "timeout"):
                raise
    return AnnotatedMatches(found, holders, bodies)


def _holders(
    engine: _native.Engine, matches: Sequence[GrepLine], enough: int
) -> Sequence[Definition | None]:
    """The definition that holds each match, file by file until there are `enough`."""
    files = []
    for path, group in groupby(matches, attrgetter("path")):
        if enough <= 0:
            break
        lines = [match.line for match in group]
        files.append((path, lines))
        enough -= len(lines)
    return engine.enclosing(files, cancellation.flag()) if files else ()
