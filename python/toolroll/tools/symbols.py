"""The read tool's `symbol`: choosing definitions by name, and showing their lines."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from toolroll.errors import ToolError
from toolroll.output import Output, file_page
from toolroll.output.budget import notice_bytes, size
from toolroll.output.definitions import listed
from toolroll.results.search import Definition, DefinitionResult, ReadResult
from toolroll.tools.definition import Call

# Reads a page of the file, given its first line and its number of lines.
PageReader = Callable[[int, int], ReadResult]

# The most definitions that are compared with a missing name, and the most of it that is compared.
_MAX_COMPARED = 5000
_MAX_NAME_CHARS = 200
_SUGGESTIONS = 5
# With less of the budget left than this, the next definition starts a new page.
_MIN_ROOM = 300


def read_symbol(
    call: Call, path: str, symbol: str, read: PageReader, first_line: int, limit: int
) -> Output:
    """Up to `limit` lines of the definitions of `symbol`, from the file's `first_line` on."""
    outline = call.workspace.outline(path)
    chosen = _choose(outline.definitions, symbol)
    if not chosen:
        raise ToolError("not_found", _missing(path, symbol, outline))
    notices = [f"{len(chosen)} definitions: {listed(chosen)}"] if len(chosen) > 1 else []
    spans = [(max(first, first_line), last) for first, last in _spans(chosen) if last >= first_line]
    if not spans:
        return Output("", [f"offset is past the end of {listed(chosen)}"])

    room = call.budget - notice_bytes(notices)
    parts: list[Output] = []
    resume = None
    for first, last in spans:
        if parts and (room < _MIN_ROOM or limit <= 0):
            resume = first
            notices.append(f"more follow: offset={first}")
            break
        page = read(first, min(last - first + 1, limit))
        if page.offset + len(page.lines) > last:
            page = replace(page, next_offset=None)
        # Keep room to say that more follow.
        spare = 0 if last == spans[-1][1] else len(f"\n[more follow: offset={spans[-1][0]}]")
        part = file_page.render(replace(call, budget=room - spare), page)
        parts.append(part)
        room -= size(part.text) + 1 + notice_bytes(part.notices)
        limit -= len(page.lines)
        if resume := part.next_offset:
            break
    own_notices = dict.fromkeys(notice for part in parts for notice in part.notices)
    return Output(
        "\n".join(part.text for part in parts),
        [*notices, *own_notices],
        parts[0].metadata,
        replace(outline, definitions=tuple(chosen)),
        truncated=resume is not None or any(part.truncated for part in parts),
        next_offset=resume,
    )


def _choose(definitions: Sequence[Definition], symbol: str) -> list[Definition]:
    """The definitions that `symbol` names. Prototypes and `impl` blocks are a last resort."""
    suffix = "." + _dotted(symbol)
    named = [
        each
        for each in definitions
        if symbol in (each.name, each.signature)
        or f".{_dotted(each.qualified_name)}".endswith(suffix)
    ]
    return [each for each in named if not each.is_prototype and each.kind != "impl"] or named


def _dotted(name: str) -> str:
    """`name` with a dot for any language's separator, and no `()` or private `#`."""
    return name.strip().removesuffix("()").replace("::", ".").replace(" > ", ".").replace("#", "")


def _spans(definitions: Sequence[Definition]) -> list[tuple[int, int]]:
    """The first and last lines of `definitions`, in order, joined where they touch."""
    spans: list[tuple[int, int]] = []
    for first, last in sorted((each.start_line, each.end_line) for each in definitions):
        if spans and first <= spans[-1][1] + 1:
            spans[-1] = (spans[-1][0], max(last, spans[-1][1]))
        else:
            spans.append((first, last))
    return spans


def _missing(path: str, symbol: str, outline: DefinitionResult) -> str:
    """The message for a symbol that the file does not define, with the nearest that it does."""
    from difflib import SequenceMatcher

    symbol = symbol[:_MAX_NAME_CHARS]
    own_name = _dotted(symbol).rpartition(".")[2].lower()
    matcher = SequenceMatcher(b=own_name)

    def likeness(definition: Definition) -> float:
        name = definition.name[:_MAX_NAME_CHARS].lower()
        matcher.set_seq1(name)
        bonus = 0.3 if own_name in name else 0
        return bonus + (matcher.ratio() if matcher.quick_ratio() > 0.5 else 0)

    ranked = sorted(outline.definitions[:_MAX_COMPARED], key=likeness, reverse=True)[:_SUGGESTIONS]
    nearest = [each for each in ranked if likeness(each) > 0.5] or ranked
    message = f"{path} does not define {symbol}."
    if nearest:
        message += f" Nearest: {listed(nearest)}."
    if outline.has_errors:
        message += " Part of the file did not parse."
    return f"{message} grep with mode=definitions searches other files."
