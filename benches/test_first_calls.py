"""A new process's first 20 searches, from nothing and from a snapshot, counted in ripgrep scans."""

import json
import statistics
import subprocess
import sys

import pytest

from benches import peers, queries

SEARCHES = 20
ROUNDS = 2

# Times run from making the toolkit. The interpreter's start and the import come before.
PROCESS = """
import json, sys, time
from toolroll import Toolkit
root, cache_dir, questions = json.load(sys.stdin)
start, times, results = time.perf_counter(), [], []
with Toolkit(root, cache_dir=cache_dir) as kit:
    for args in questions:
        results.append(kit.call_tool("grep", args))
        times.append(time.perf_counter() - start)
    kit.workspace.warm()
print(json.dumps([times, [[each.text, each.metadata.get("notices", [])] for each in results]]))
"""


@pytest.fixture(scope="module")
def questions(real_searches):
    """The first is for an absent name, so that no answer comes early by filling its page."""
    return [queries.WHOLE_TREE["absent literal"], *real_searches[: SEARCHES - 1]]


def in_new_process(tree, cache_dir, questions):
    """How many scans pass until the first answer and until the last, and the answers' lines."""
    scan, _ = peers.timed(peers.lines, peers.rg_search(questions[0]), tree)
    given = json.dumps([str(tree), str(cache_dir), questions]).encode()
    done = subprocess.run([sys.executable, "-c", PROCESS], input=given, stdout=subprocess.PIPE)
    times, results = json.loads(done.stdout)
    # Hints have a time budget, so notices may differ.
    answers = [text.splitlines()[: -len(notices) or None] for text, notices in results]
    return times[0] / scan, times[-1] / scan, answers


def test_twenty_searches_in_a_new_process(benchmark, note, tree, questions, tmp_path):
    """The process from nothing leaves the snapshot from which the next ones start."""
    cold, saved = [], []

    def run_all():
        cache_dir = tmp_path / str(len(cold))
        cold.append(in_new_process(tree, cache_dir, questions))
        (snapshot,) = cache_dir.glob("*.snapshot")
        for _ in range(2):
            saved.append(in_new_process(tree, cache_dir, questions))
            assert saved[-1][-1] == cold[-1][-1]
        note(snapshot_mb=snapshot.stat().st_size / 1e6)
        snapshot.unlink()

    peers.lines(peers.rg_search(questions[0]), tree)
    benchmark.pedantic(run_all, rounds=ROUNDS)
    for name, runs in [("from_nothing", cold), ("from_snapshot", saved)]:
        first, last = (statistics.median(run[at] for run in runs) for at in range(2))
        note({f"{name}_first": first, f"{name}_all": last})
