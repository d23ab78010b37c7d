"""Rendering definitions: a search for them, and a file's outline."""

import re
from collections.abc import Sequence

from toolroll import _native
from toolroll.output import Output, RenderContext, pages
from toolroll.output.budget import fit_rows
from toolroll.output.words import counted
from toolroll.results.search import Definition, DefinitionResult

# How many of the files that were not parsed are named.
_NAMED_FILES = 3
# Names that mean something else as a regex: Ruby's `empty?` and C++'s `operator+=`.
_NAME_WITH_OPERATORS = re.compile(r"[\w.:]*(?:\w\?|operator ?[+*|^]{1,2}=?)")
_QUALIFIED_NAME = re.compile(r"(?:\w+(?:\\?\.|::))+(\w+)")


def lines_of(definition: Definition) -> str:
    """`FIRST-LAST`, with its decorators and the comment above it."""
    return f"{definition.start_line}-{definition.end_line}"


def listed(definitions: Sequence[Definition], most: int = 8) -> str:
    """The first few by name and lines, for a notice or an error."""
    names = [f"{found.qualified_name} {lines_of(found)}" for found in definitions[:most]]
    more = f" and {len(definitions) - most} more" if len(definitions) > most else ""
    return ", ".join(names) + more


def search_page(
    call: RenderContext, found: DefinitionResult, pattern: str, *, literal: bool, offset: int
) -> Output:
    """A row of `path:FIRST-LAST:qualified name:signature` for each definition."""
    rows = [
        f"{each.path}:{lines_of(each)}:{each.qualified_name}:{each.signature}"
        for each in found.definitions
    ]
    notices = _unparsed_notices(found)
    output = pages.search_page(
        call,
        rows,
        noun="definitions",
        offset=offset,
        truncated=found.truncated,
        coverage=found.coverage,
        extra=lambda shown: notices,
        hint=None if rows else _hint(found, pattern, literal),
    )
    if found.unparsed:
        output.metadata["unparsed"] = len(found.unparsed)
    output.data = found
    return output


def outline_page(
    call: RenderContext, found: DefinitionResult, first_line: int, limit: int | None
) -> Output:
    """A row of `FIRST-LAST`, a tab and the indented signature, from the file's `first_line` on."""
    wanted = [each for each in found.definitions if each.line >= first_line]
    rows = [
        f"{lines_of(each)}\t{'  ' * each.depth}{each.signature}"
        for each in wanted[: pages.row_limit(call, limit, len(wanted))]
    ]

    def next_line(shown: int) -> int:
        # A page that ends inside one long line must still lead past it.
        return max(wanted[shown].line, wanted[0].line + 1)

    def notices_for(shown: int) -> list[str]:
        notices = []
        if shown < len(wanted):
            rest = len(wanted) - shown
            notices.append(
                f"{shown} definitions shown, {rest} more exist: offset={next_line(shown)}"
            )
        elif not wanted:
            notices.append(
                f"no definitions from line {first_line} on"
                if found.definitions
                else "no definitions"
            )
        if found.has_errors:
            notices.append("part of the file did not parse, so definitions may be missing")
        return notices

    shown = fit_rows(rows, call.budget, notices_for)
    has_more = shown < len(wanted)
    return Output(
        "\n".join(rows[:shown]),
        notices_for(shown),
        {"count": shown},
        found,
        truncated=has_more,
        next_offset=next_line(shown) if has_more else None,
    )


def _unparsed_notices(found: DefinitionResult) -> list[str]:
    """A count of the files that hold the name and may define it unseen, with the first few."""
    if not found.unparsed:
        return []
    first = list(found.unparsed.items())[:_NAMED_FILES]
    names = ", ".join(f"{path} ({reason})" if reason else path for path, reason in first)
    more = ", …" if len(found.unparsed) > len(first) else ""
    notice = f"{counted(len(found.unparsed), 'file')} with the name not parsed: {names}{more}"
    if not found.definitions and None in found.unparsed.values():
        notice += f"; only {', '.join(_native.code_languages())} are"
    return [f"{notice}; use plain grep there"]


def _hint(found: DefinitionResult, pattern: str, literal: bool) -> str | None:
    """What to try after a search that found no definition. It takes no second search."""
    if not literal and _NAME_WITH_OPERATORS.fullmatch(pattern):
        return "pattern is a regex: for a name with such signs in it, set literal=true"
    if re.search(r"\w\s+\w|\\s|\\\(|\w(?:#|->)\w", pattern):
        return "pattern is the name alone, such as total or Cart.total"
    if found.mentions:
        if member := _QUALIFIED_NAME.fullmatch(pattern):
            return f"it may be inherited or in another container: search for {member[1]} alone"
        files = counted(found.mentions, "file")
        return f"the name is in {files} as other text, or made by a macro: use plain grep"
    if found.unparsed or found.coverage.no_files:
        return None
    return "pattern must match a whole name: plain grep finds a part of one, or what is nearest"
