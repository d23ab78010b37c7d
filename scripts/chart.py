"""Draws the README's chart from a benchmark run: `python scripts/chart.py RUN.json > chart.svg`."""

import json
import math
import sys
from pathlib import Path
from typing import Any

# Each row's label, and the benchmark that it comes from.
ROWS = {
    "An identifier": "test_identifiers",
    "An identifier, ignoring case": "test_identifiers_ignoring_case",
    "Text written a moment ago": "test_write_then_search",
    "Files by extension": "test_glob[extension]",
    "A regex with a literal in it": "test_regexes_with_a_selective_literal",
    "After 5,000 files changed": "test_first_search_after_5000_files_changed",
    "An identifier, with no inotify": "test_identifiers_in_sweep_mode",
    "A regex with no literal": "test_query_class[no literal: shape]",
    "First search, no index yet": "test_whole_tree[rare literal]",
    "Building the index, once": "test_build",
}
WIDTH, LEFT, TOP, ROW_HEIGHT, DECADE = 800, 205, 62, 34, 88
TICKS = {0.1: "0.1 ms", 1: "1 ms", 10: "10 ms", 100: "100 ms", 1000: "1 s", 10_000: "10 s"}
OURS, PEER = "#0b62d6", "#a8b0ba"


def place(ms: float) -> float:
    return round(LEFT + DECADE * math.log10(ms / min(TICKS)), 1)


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y}" {more}>{words}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="12" fill="{colour}"/>'


def bar(y: float, ms: float, colour: str) -> str:
    shown = f"{ms:.1f} ms" if ms < 10 else f"{ms:,.0f} ms"
    label = text(place(ms) + 4, y + 10, shown, 'font-size="11"')
    return box(LEFT, y, place(ms) - LEFT, colour) + label


def speed_up(figures: dict[str, float]) -> str:
    """The label for ripgrep's time over toolroll's: over many queries, the median of the ratios."""
    times = figures.get("times_faster", figures["peer_ms"] / figures["ours_ms"])
    decimals = 2 if times < 1 else 1 if times < 10 else 0
    return f"{times:,.{decimals}f}× as fast"


def draw(run: dict[str, Any]) -> str:
    figures = {benchmark["name"]: benchmark["extra_info"] for benchmark in run["benchmarks"]}
    bottom, tree = TOP + ROW_HEIGHT * len(ROWS), figures["test_build"]
    size = f"{tree['files']:,} files, {tree['tree_mb']:,.0f} MB"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 22, f"Median time of one call on {size} (log scale)", 'font-weight="bold"'),
        box(LEFT, 34, 12, OURS) + text(LEFT + 17, 45, "toolroll"),
        box(LEFT + 90, 34, 12, PEER) + text(LEFT + 107, 45, "ripgrep"),
    ]
    for ms, name in TICKS.items():
        parts.append(f'<path d="M{place(ms)} {TOP - 6}V{bottom}" stroke="#e3e6ea"/>')
        parts.append(text(place(ms), bottom + 16, name, 'text-anchor="middle" font-size="11"'))
    for at, (label, name) in enumerate(ROWS.items()):
        y, ours, peer = TOP + at * ROW_HEIGHT, figures[name]["ours_ms"], figures[name]["peer_ms"]
        parts += [
            text(LEFT - 8, y + 17, label, 'text-anchor="end"'),
            bar(y, ours, OURS),
            bar(y + 13, peer, PEER),
            text(
                WIDTH - 12, y + 17, speed_up(figures[name]), 'text-anchor="end" font-weight="bold"'
            ),
        ]
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    sys.stdout.write(draw(json.loads(Path(sys.argv[1]).read_text())))
