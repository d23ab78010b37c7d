"""Choosing among a file's definitions by name, and the lines that they take up."""

from collections.abc import Sequence

from toolroll.results.search import Definition


def choose(definitions: Sequence[Definition], symbol: str) -> list[Definition]:
    """The definitions that `symbol` names. Prototypes and `impl` blocks are a last resort."""
    suffix = "." + dotted(symbol)
    named = [
        each
        for each in definitions
        if symbol in (each.name, each.signature)
        or f".{dotted(each.qualified_name)}".endswith(suffix)
    ]
    return [each for each in named if not each.is_prototype and each.kind != "impl"] or named


def dotted(name: str) -> str:
    """`name` with a dot for any language's separator, and no `()` or private `#`."""
    return name.strip().removesuffix("()").replace("::", ".").replace(" > ", ".").replace("#", "")


def spans_of(definitions: Sequence[Definition], first_line: int) -> list[tuple[int, int]]:
    """The first and last lines of `definitions` from `first_line` on, joined where they touch."""
    spans: list[tuple[int, int]] = []
    for first, last in sorted((each.start_line, each.end_line) for each in definitions):
        if spans and first <= spans[-1][1] + 1:
            spans[-1] = (spans[-1][0], max(last, spans[-1][1]))
        else:
            spans.append((first, last))
    return [(max(first, first_line), last) for first, last in spans if last >= first_line]
