"""Draws the README's chart from benchmark runs: `python scripts/chart.py RUN.json... > chart.svg`.

The first two rows are the real searches. Any other row is left out if no run has its benchmark.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

# Each further row's label, and the benchmark that it comes from.
ROWS = {
    "An identifier": "test_identifiers",
    "Text written a moment ago": "test_write_then_search",
    "Files by extension": "test_glob[extension]",
    "After 5,000 files changed": "test_first_search_after_5000_files_changed",
    "An identifier, with no inotify": "test_identifiers_in_sweep_mode",
    "A regex with no literal": "test_query_class[no literal: shape]",
    "First search, no index yet": "test_whole_tree[rare literal]",
    "Building the index, once": "test_build",
}
WIDTH, LEFT, TOP, ROW_HEIGHT, DECADE = 800, 225, 62, 34, 88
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


def rows_of(figures: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Each row's figures by label. The total is drawn as the mean, which has the same ratio."""
    real = figures["test_real_searches"]
    name = "Agents' searches" if real["source"] == "recorded" else "Agent-like searches"
    count = real["searches"]
    mean = {"ours_ms": real["ours_total_ms"] / count, "peer_ms": real["peer_total_ms"] / count}
    others = {label: figures[test] for label, test in ROWS.items() if test in figures}
    return {f"{name}: median": real, f"{name}: total ÷ {count}": mean, **others}


def draw(benchmarks: list[dict[str, Any]]) -> str:
    figures = {benchmark["name"]: benchmark["extra_info"] for benchmark in benchmarks}
    rows = rows_of(figures)
    bottom = TOP + ROW_HEIGHT * len(rows)
    size = f"{figures['test_real_searches']['files']:,} files"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 22, f"Time of one call on {size} (log scale)", 'font-weight="bold"'),
        box(LEFT, 34, 12, OURS) + text(LEFT + 17, 45, "toolroll"),
        box(LEFT + 90, 34, 12, PEER) + text(LEFT + 107, 45, "ripgrep"),
    ]
    for ms, name in TICKS.items():
        parts.append(f'<path d="M{place(ms)} {TOP - 6}V{bottom}" stroke="#e3e6ea"/>')
        parts.append(text(place(ms), bottom + 16, name, 'text-anchor="middle" font-size="11"'))
    for at, (label, row) in enumerate(rows.items()):
        y, ours, peer = TOP + at * ROW_HEIGHT, row["ours_ms"], row["peer_ms"]
        parts += [
            text(LEFT - 8, y + 17, label, 'text-anchor="end"'),
            bar(y, ours, OURS),
            bar(y + 13, peer, PEER),
            text(WIDTH - 12, y + 17, speed_up(row), 'text-anchor="end" font-weight="bold"'),
        ]
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    runs = [json.loads(Path(path).read_text()) for path in sys.argv[1:]]
    sys.stdout.write(draw([benchmark for run in runs for benchmark in run["benchmarks"]]))
