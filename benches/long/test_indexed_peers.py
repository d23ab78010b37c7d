"""Other indexed search tools, each measured alone. One that is not installed is skipped.

The times of ripgrepx (`rgx`) and codesearch (`cindex`) include starting a process, which is how an
agent has to call them; toolroll and fff-search are called in-process.
All are asked for the first 100 lines, and checked against ripgrep's files.
"""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from benches import corpus, peers
from benches.test_index import measure_build
from benches.test_real_searches import ripgrep_accepts
from tests.support import body
from toolroll import Toolkit

WRITES = 50


@contextmanager
def toolroll(tree, scratch):
    seconds, resident, _ = measure_build(tree)
    with Toolkit(tree) as kit:
        kit.workspace.warm()
        yield (lambda text: body(kit.call_tool("grep", {"pattern": text}))), seconds, resident, 0


@contextmanager
def fff_search(tree, scratch):
    fff = pytest.importorskip("fff", reason="install fff-search")
    before, start = resident_bytes("self"), time.perf_counter()
    with fff.FileFinder(tree) as finder:
        while not finder.scan_progress.is_warmup_complete:
            assert time.perf_counter() - start < 600
            time.sleep(0.01)
        seconds = time.perf_counter() - start

        def search(pattern):
            # By default it leaves out large files.
            page = finder.grep(
                pattern, mode="regex", smart_case=False, page_limit=100, max_file_size=1 << 40
            )
            return [f"{match.relative_path}:{match.line_number}" for match in page.items]

        yield search, seconds, resident_bytes("self") - before, 0


@contextmanager
def ripgrepx(tree, scratch):
    require("rgx")

    def is_ready():
        status = subprocess.run(
            ["rgx", "--server", "status"], cwd=tree, capture_output=True, text=True
        )
        return "ready" in status.stdout.split()

    start = time.perf_counter()
    with subprocess.Popen(["rgx", "--server"], cwd=tree, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_ready():
                assert time.perf_counter() - start < 600 and server.poll() is None
                time.sleep(0.25)
            seconds = time.perf_counter() - start
            time.sleep(5)
            yield (
                (lambda text: peers.lines(["rgx", "-n", "--", text], tree, 100)),
                seconds,
                resident_bytes(server.pid),
                size(scratch),
            )
        finally:
            server.kill()


@contextmanager
def codesearch(tree, scratch):
    require("cindex")
    start = time.perf_counter()
    subprocess.run(["cindex", tree], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    yield (
        (lambda text: peers.lines(["csearch", "-n", "--", text], tree, 100)),
        seconds,
        0,
        size(scratch),
    )


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")


def resident_bytes(process):
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def expected(tree, real_searches):
    """ripgrep's first lines for each of 50 patterns, without their options."""
    patterns = [
        args["pattern"] for args in real_searches if ripgrep_accepts({"pattern": args["pattern"]})
    ]
    return {
        text: peers.lines(peers.rg_search({"pattern": text}), tree, 100) for text in patterns[:50]
    }


@pytest.mark.parametrize("tool", [toolroll, fff_search, ripgrepx, codesearch])
def test_alone(benchmark, note, tree, expected, tmp_path_factory, monkeypatch, tool):
    scratch = tmp_path_factory.mktemp("i")
    monkeypatch.setenv("RGX_CACHE_DIR", str(scratch))
    monkeypatch.setenv("CSEARCHINDEX", str(scratch / "index"))
    scan = Toolkit(tree, index="scan").workspace
    paths = scan.glob("*").paths
    with tool(tree, scratch) as (search, build_seconds, resident, on_disk):
        runs = benchmark.pedantic(
            lambda: [peers.timed(search, text) for text in expected], rounds=1
        )
        differing = sum(
            files(tree, ours) != files(tree, theirs) if len(theirs) <= 100 else len(ours) < 100
            for (_, ours), theirs in zip(runs, expected.values(), strict=True)
        )
        stale = count_stale(
            search, tree / next(p for p in paths if p.endswith(corpus.SOURCE_SUFFIXES))
        )
    note(
        median_ms=statistics.median(took for took, _ in runs) * 1e3,
        total_ms=sum(took for took, _ in runs) * 1e3,
    )
    note(build_s=build_seconds, resident_mb=resident / 1e6, disk_mb=on_disk / 1e6)
    note(unlike_ripgrep=f"{differing}/{len(expected)}", stale=f"{stale}/{WRITES}")
    assert tool is not toolroll or differing == stale == 0


def files(tree, lines):
    return {os.path.normpath(tree / line.split(":")[0]) for line in lines}


def count_stale(search, path):
    """How often a search straight after a write misses what was written."""
    original, stale = path.read_bytes(), 0
    try:
        for n in range(WRITES):
            token = f"zq{n * 7919:07}xj_just_written"
            path.write_bytes(original + f"\n{token}\n".encode())
            stale += not search(token)
            time.sleep(0.05)
    finally:
        path.write_bytes(original)
    return stale
