"""Measures what `compact=True` saves on grep's output, and the time that it adds.

    python scripts/compact_savings.py /path/to/tree searches.jsonl

Each line of the file is one call's arguments, as JSON. Only searches for lines that have more than
three matches count. It fails if a compact answer lacks a match that the plain one has.
"""

import json
import re
import statistics
import sys
import time

from toolroll import Toolkit


def timed_search(kit, arguments):
    start = time.perf_counter()
    result = kit.call_tool("grep", arguments)
    return result, time.perf_counter() - start


def compact_places(text):
    """The path and line of each match in a compact answer."""
    for row in text.split("\n"):
        if not row.startswith((" ", "--")):
            path = row
        elif match := re.match(r"  (\d+):", row):
            yield path, int(match[1])


def measure(root, searches):
    sizes, added, headings = [], [], 0
    with Toolkit(root) as plain, Toolkit(root, compact=True) as compact:
        plain.workspace.warm()
        compact.workspace.warm()
        for arguments in searches:
            plain.call_tool("grep", arguments)
            before, plain_seconds = timed_search(plain, arguments)
            if before.is_error or len(before.data.matches) <= 3:
                continue
            after, compact_seconds = timed_search(compact, arguments)
            shown = before.data.matches[: before.metadata["count"]]
            assert {(match.path, match.line) for match in shown} <= {*compact_places(after.text)}
            sizes.append((len(before.text), len(after.text)))
            added.append((compact_seconds - plain_seconds) * 1e3)
            headings += len(re.findall(r"(?m)^ \S", after.text))
    before, after = map(sum, zip(*sizes, strict=True))
    print(f"{len(sizes)} searches: {before} characters became {after}, with {headings} headings")
    print(f"saved: {1 - after / before:.1%}")
    print(
        f"added ms: median {statistics.median(added):.1f}, "
        f"90th percentile {statistics.quantiles(added, n=10)[-1]:.1f}, most {max(added):.1f}"
    )


if __name__ == "__main__":
    with open(sys.argv[2]) as lines:
        measure(sys.argv[1], [json.loads(line) for line in lines])
