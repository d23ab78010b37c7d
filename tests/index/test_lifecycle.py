import gc
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.index.probes import bytes_read_by, eventually, index_threads, inotify_descriptors
from tests.support import plant
from toolroll import Limits, Workspace


@pytest.fixture(autouse=True)
def files(root):
    gc.collect()
    plant(root, {f"d{n % 5}/f{n}": f"word_{n:03}\n" for n in range(50)})


def test_a_small_tree_never_pays(make_kit):
    workspace = make_kit(limits=Limits(index_after_seconds=60)).workspace
    for _ in range(5):
        workspace.grep("word")
    status = workspace.status()
    assert (status.mode, status.ready, status.files, index_threads()) == ("scan", False, 0, 0)
    assert "second slow scan" in status.reason


def test_auto_builds_in_the_background_after_the_second_slow_scan(root, make_kit):
    workspace = make_kit(limits=Limits(index_after_seconds=0)).workspace
    workspace.grep("word")
    workspace.grep("word", path="d0/f0")
    workspace.grep("word", include_ignored=True)
    assert inotify_descriptors() == 0
    workspace.grep("word")
    eventually(lambda: workspace.status().ready and not workspace.status().pending)
    assert (workspace.status().mode, workspace.status().files) == ("watch", 50)
    plant(root, {"d0/f0": "changed", "new/f": "added"})
    eventually(lambda: workspace.status().files == 51 and not workspace.status().pending)
    assert workspace.grep("changed|added").paths == ("d0/f0", "new/f")


def test_a_sweep_relearns_what_a_search_found_changed(root, make_kit):
    workspace = make_kit(index="sweep").workspace
    workspace.warm()
    plant(root, {"d0/added": "x"})
    workspace.grep("word")
    eventually(lambda: workspace.status().files == 51)


def test_scan_mode_never_builds(make_kit):
    make_kit(index="watch").workspace.warm()
    assert make_kit(index="scan").workspace.warm().mode == "scan"


def test_warm_reports_progress_and_can_be_interrupted(make_kit):
    workspace, calls = make_kit().workspace, []

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workspace.warm(interrupt)
    assert len(workspace.grep("word").paths) == 50
    assert workspace.warm(lambda *progress: calls.append(progress)).ready
    assert calls[-1] == (50, 50) and calls == sorted(calls)


def test_toolkits_share_one_index_until_the_last_closes(make_kit):
    descriptors = len(os.listdir("/proc/self/fd"))
    first, second = make_kit().workspace, make_kit(deny=["d0"]).workspace
    first.warm()
    assert second.status().ready and inotify_descriptors() == 1
    assert (len(first.grep("word").paths), len(second.grep("word").paths)) == (50, 40)
    first.close()
    assert second.status().mode == "watch"
    second.close()
    eventually(lambda: index_threads() == 0)
    # Fewer, if the idle helpers of an earlier test's toolkit have gone meanwhile.
    eventually(lambda: len(os.listdir("/proc/self/fd")) <= descriptors)
    assert len(second.grep("word").paths) == 40


def test_a_forgotten_workspace_frees_its_index(root):
    Workspace(root).warm()
    gc.collect()
    assert inotify_descriptors() == 0


def test_an_unclosed_index_does_not_keep_the_process_alive(root):
    script = "import sys, toolroll; sys.kept = toolroll.Workspace(sys.argv[1]); sys.kept.warm()"
    done = subprocess.run([sys.executable, "-c", script, root], capture_output=True, timeout=30)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_idle_index_does_not_wake_up(make_kit):
    def wakeups():
        tasks = (f"/proc/self/task/{task}/status" for task in os.listdir("/proc/self/task"))
        texts = (Path(task).read_text() for task in tasks if os.path.exists(task))
        return [
            text.split("voluntary_ctxt_switches:")[1] for text in texts if "toolroll-index" in text
        ]

    def sleeps():
        before = wakeups()
        time.sleep(0.5)
        return len(before) == 1 and wakeups() == before

    make_kit().workspace.warm()
    eventually(sleeps, seconds=10)


@pytest.mark.parametrize("budget", [0, 1500, 6000])
def test_past_the_memory_budget_the_rest_is_scanned(root, make_kit, budget):
    plant(root, {"big": " ".join(f"name{n}" for n in range(5000))})
    workspace = make_kit(limits=Limits(index_memory_bytes=budget)).workspace
    status = workspace.warm()
    assert "memory budget" in status.reason and status.index_bytes <= budget + 4096
    assert len(workspace.grep("word_|name4999").paths) == 51
    assert bytes_read_by(workspace.warm) < (root / "big").stat().st_size


def test_nothing_is_written_into_the_workspace(root, make_kit):
    def state():
        return {path: path.stat().st_ctime_ns for path in [root, *root.rglob("*")]}

    before = state()
    make_kit().workspace.warm()
    assert state() == before


def test_a_process_takes_at_most_half_of_the_inotify_instances(tmp_path):
    half = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text()) // 2
    if half > 512:
        pytest.skip("the limit is too high to reach")
    script = """if True:
        import pathlib, resource, sys, toolroll
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        root, half = pathlib.Path(sys.argv[1]), int(sys.argv[2])
        kept = [toolroll.Workspace(root, skip_dirs=[str(n)]) for n in range(half + 2)]
        assert [each.warm().mode for each in kept[:-1]] == ["watch"] * half + ["sweep"]
        assert "inotify instances" in kept[half].status().reason
        (root / "new").write_text("fresh")
        assert kept[half].grep("fresh").paths == ("new",)
        kept[0].close()
        assert kept[-1].warm().mode == "watch"
    """
    (tmp_path / "empty").mkdir()
    subprocess.run([sys.executable, "-c", script, tmp_path / "empty", str(half)], check=True)
