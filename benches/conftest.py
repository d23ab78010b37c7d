"""Fixtures that time toolroll against a peer in one run. Benchmarks assert answers, not times."""

import compileall
import os
import statistics
import time
from pathlib import Path

import pytest

import toolroll
from benches import corpus, searches

_FIGURES = pytest.StashKey[list]()

# No folder can be made below it, so only a benchmark that names its own cache has snapshots.
os.environ["XDG_CACHE_HOME"] = os.devnull


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """Compiles the package as installing it does, so that no new process is timed compiling it."""
    compileall.compile_dir(toolroll.__path__[0], quiet=1)


@pytest.fixture
def note(benchmark, request):
    """Adds figures to this benchmark's record and to the closing table."""
    request.config.stash.setdefault(_FIGURES, []).append((request.node.name, benchmark.extra_info))
    return benchmark.extra_info.update


@pytest.fixture
def race(benchmark, note):
    """Times `ours` and `peer` in turn, after one warm-up each. Returns the ratio of the medians."""

    def run(ours, peer, *, rounds=15, peer_name="peer", setup=lambda: None):
        peer_times = []

        def peers_turn():
            setup()
            start = time.perf_counter()
            peer()
            peer_times.append(time.perf_counter() - start)
            setup()

        benchmark.pedantic(ours, setup=peers_turn, rounds=rounds, warmup_rounds=1)
        mine, theirs = benchmark.stats.stats.median, statistics.median(peer_times[1:])
        note(ours_ms=mine * 1e3, peer=peer_name, peer_ms=theirs * 1e3, ratio=mine / theirs)
        return mine / theirs

    return run


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("figures")
    for name, figures in config.stash.get(_FIGURES, []):
        shown = (
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in figures.items()
            if not isinstance(value, list)
        )
        terminalreporter.write_line(f"{name}: {' '.join(shown)}")


def pytest_addoption(parser):
    parser.addoption("--corpus", type=Path, help="a source tree to search and write in")
    parser.addoption("--searches", type=Path, help="recorded searches, one JSON object a line")
    parser.addoption("--sample", type=int, default=150, help="how many real searches to ask")


@pytest.fixture(scope="session")
def tree(request, tmp_path_factory):
    """The tree to search: --corpus, or else a generated one."""
    if given := request.config.getoption("--corpus"):
        return given.resolve()
    root = tmp_path_factory.mktemp("corpus")
    corpus.generate(root)
    # Stamps of the last two seconds are distrusted, which no real tree is made of.
    time.sleep(2.5)
    return root


@pytest.fixture(scope="session")
def real_searches(request, tree):
    """grep's arguments for a sample of --searches, or else for searches of the same shapes."""
    count = request.config.getoption("--sample")
    if recording := request.config.getoption("--searches"):
        return searches.recorded(recording, count)
    return searches.drawn(tree, toolroll.Workspace(tree, index="scan").glob("*").paths, count)
