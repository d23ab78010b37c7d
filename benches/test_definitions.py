"""Finding definitions, against ripgrep with a regex for them and against building a tags file."""

import random
import re
import shutil
import statistics
import subprocess

import pytest

from benches import peers
from toolroll import Toolkit

# The first line of a C function that is laid out in the usual way.
FUNCTION = re.compile(r"^\w[\w *]*[ *](\w+)\([^;{]*\)\n\{", re.MULTILINE)


@pytest.fixture(scope="module")
def kit(tree):
    with Toolkit(tree, index="watch") as kit:
        kit.workspace.warm()
        yield kit


@pytest.fixture(scope="module")
def functions(kit, tree):
    """A path and a function in it, for 200 files. They are found by regex, so nothing is parsed."""
    draw = random.Random(1)
    paths = kit.workspace.glob("*.c").paths
    drawn = []
    for path in draw.sample(paths, min(len(paths), 400)):
        if names := FUNCTION.findall((tree / path).read_text(errors="replace")):
            drawn.append((path, draw.choice(names)))
    if not drawn:
        pytest.skip("needs a --corpus of C")
    return drawn[:200]


def find(kit, name):
    return kit.call_tool("grep", {"pattern": name, "mode": "definitions"})


def test_drawn_functions(benchmark, note, kit, tree, functions):
    first, again, found = [], [], []

    def ask_all():
        for path, name in functions:
            took, result = peers.timed(find, kit, name)
            first.append(took)
            again.append(peers.timed(find, kit, name)[0])
            if not result.data.truncated:
                found.append(path in {each.path for each in result.data.definitions})

    benchmark.pedantic(ask_all, rounds=1)
    assert sum(found) >= 0.98 * len(found)
    regexes = [rf"^\w.*\b{name}\(" for _, name in functions[:10]]
    theirs = [peers.timed(peers.lines, peers.rg_search({"pattern": p}), tree)[0] for p in regexes]
    note(
        ours_ms=statistics.median(first) * 1e3,
        ninetieth_percentile_ms=statistics.quantiles(first, n=10)[-1] * 1e3,
        repeat_ms=statistics.median(again) * 1e3,
        peer="ripgrep",
        peer_ms=statistics.median(theirs) * 1e3,
        found=sum(found) / len(found),
    )


@pytest.mark.parametrize("name", ["kmalloc", "mutex_lock", "list_head"])
def test_a_name_that_many_files_use(race, note, kit, tree, functions, name):
    took, result = peers.timed(find, kit, name)
    note(first_ms=took * 1e3, files_that_only_use_it=result.data.mentions)
    command = peers.rg_search({"pattern": rf"^\w.*\b{name}\b ?[({{]"})
    race(lambda: find(kit, name), lambda: peers.lines(command, tree), rounds=3, peer_name="ripgrep")


@pytest.mark.skipif(not shutil.which("ctags"), reason="needs universal-ctags")
def test_building_ctags(benchmark, note, tree, functions):
    command = ["ctags", "-R", "--languages=C,C++", "--sort=no", "-f", "-"]
    options = {"cwd": tree, "stdout": subprocess.DEVNULL, "check": True}
    benchmark.pedantic(subprocess.run, [command], options, rounds=1)
    note(peer="ctags", peer_ms=benchmark.stats.stats.median * 1e3)
