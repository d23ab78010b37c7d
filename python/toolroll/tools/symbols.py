"""The read tool's `symbol`: showing the lines of the definitions that have a name."""

import re
from dataclasses import replace

from toolroll.errors import ToolError
from toolroll.operations.symbols import choose, dotted, spans_of
from toolroll.output import Output, file_page
from toolroll.output.budget import notice_bytes, size
from toolroll.output.definitions import listed
from toolroll.requests import ReadRequest
from toolroll.results.search import Definition, DefinitionResult
from toolroll.tools.definition import Call

# The most definitions that are compared with a missing name, and the most of it that is compared.
_MAX_COMPARED = 5000
_MAX_NAME_CHARS = 200
_SUGGESTIONS = 5
# Added to a name's likeness, which is from 0 to 1, if it contains the missing name.
_CONTAINS_BONUS = 0.3
# With less of the budget left than this, the next definition starts a new page.
_MIN_ROOM = 300


def read_symbol(call: Call, request: ReadRequest, symbol: str) -> Output:
    """Up to `request.limit` lines of the definitions of `symbol`, from `request.offset` on."""
    outline, first_page = call.operations.read_definition(request, symbol)
    chosen = choose(outline.definitions, symbol)
    if not chosen:
        raise ToolError("not_found", _missing(str(request.path), symbol, outline))
    notices = [f"{len(chosen)} definitions: {listed(chosen)}"] if len(chosen) > 1 else []
    spans = spans_of(chosen, request.offset)
    if not spans:
        return Output("", [f"offset is past the end of {listed(chosen)}"])

    room = call.budget - notice_bytes(notices)
    parts: list[Output] = []
    resume = None
    limit = request.limit or call.limits.read_lines
    for first, last in spans:
        if parts and (room < _MIN_ROOM or limit <= 0):
            resume = first
            notices.append(f"more follow: offset={first}")
            break
        lines = replace(request, offset=first, limit=min(last - first + 1, limit))
        page = first_page if first_page and not parts else call.operations.read(lines)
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


def _missing(path: str, symbol: str, outline: DefinitionResult) -> str:
    """The message for a symbol that the file does not define, with the nearest that it does."""
    from difflib import SequenceMatcher

    symbol = symbol[:_MAX_NAME_CHARS]
    own_name = dotted(symbol).rpartition(".")[2].lower()
    matcher = SequenceMatcher(b=own_name)

    def likeness(definition: Definition) -> float:
        name = definition.name[:_MAX_NAME_CHARS].lower()
        # A macro call, such as `TEST(Cart, Empty)`, or a heading may have the name as one word.
        if own_name in re.findall(r"\w+", name):
            return 1 + _CONTAINS_BONUS
        matcher.set_seq1(name)
        bonus = _CONTAINS_BONUS if own_name in name else 0
        return bonus + (matcher.ratio() if matcher.quick_ratio() > 0.5 else 0)

    ranked = sorted(outline.definitions[:_MAX_COMPARED], key=likeness, reverse=True)[:_SUGGESTIONS]
    nearest = [each for each in ranked if likeness(each) > 0.5] or ranked
    message = f"{path} does not define {symbol}."
    if nearest:
        message += f" Nearest: {listed(nearest)}."
    if outline.has_errors:
        message += " Part of the file did not parse."
    return f"{message} grep with mode=definitions searches other files."
