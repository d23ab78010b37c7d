"""Snapshots: the next process starts from one, it is never stale, and it is only a cache."""

import fcntl
import json
import os
import pty
import random
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.index.probes import BALLAST, SETTLE_SECONDS, bytes_read_by, eventually
from tests.support import plant
from toolroll import Limits, Workspace

TEXT_BYTES = 20 * 240_000


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    """Two trees, large enough for a snapshot and old enough to be trusted. Not to be changed."""
    roots = [tmp_path_factory.mktemp("saved") for _ in range(2)]
    large = {f"d{n}/f": f"word_{n:04}_here\n" + "filler line\n" * 20_000 for n in range(20)}
    chance = random.Random(0)
    one_long_line = " ".join(f"n{chance.getrandbits(40):x}" for _ in range(30_000))
    flat = {f"flat/{n}": "" for n in range(1500)}
    plant(roots[0], {**large, **flat, "long": one_long_line + " word_at_the_end"})
    plant(roots[1], BALLAST)
    time.sleep(SETTLE_SECONDS)
    return roots


@pytest.fixture
def tree(settled):
    return settled[0]


@pytest.fixture
def cache(own_home):
    return own_home / ".cache/toolroll"


def warm(root, **options):
    with Workspace(root, **options) as workspace:
        return workspace.warm()


def starts_from_snapshot(root, **options):
    """Whether a new index is complete without reading the files. It must answer right anyway."""
    with Workspace(root, **options) as workspace:
        read = bytes_read_by(workspace.warm)
        assert workspace.grep("word_0007_here|word_at_the_end").paths == ("d7/f", "long")
    return read < TEXT_BYTES / 2


def command(*args, **options):
    code = "import sys, toolroll.cli; sys.exit(toolroll.cli.main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, "-c", code, *args], text=True, **pipes)


def test_the_first_search_of_the_next_index_uses_the_snapshot(tree, cache):
    saved = Path(warm(tree).snapshot)
    assert list(cache.iterdir()) == [saved]
    inode = saved.stat().st_ino
    with Workspace(tree) as workspace:
        assert workspace.grep("word_0007_here").paths == ("d7/f",)
        status = workspace.status()
        assert (status.mode, status.ready, status.pending) == ("watch", True, 0)
        assert status.snapshot == str(saved)
        assert bytes_read_by(lambda: workspace.grep("word_0008_here")) < 150_000
    assert starts_from_snapshot(tree) and starts_from_snapshot(tree, index="sweep")
    assert saved.stat().st_ino == inode


def test_a_small_tree_or_no_cache_dir_writes_nothing(tree, root, own_home):
    plant(root, {"a": "text"})
    assert warm(root).snapshot is warm(tree, cache_dir=None).snapshot is None
    assert list(own_home.iterdir()) == []


def test_a_background_build_is_saved_by_the_time_that_close_returns(tree):
    with Workspace(tree, index="watch") as workspace:
        workspace.glob("f")
        eventually(lambda: workspace.status().ready)
    assert starts_from_snapshot(tree)


def test_searches_in_a_row_build_the_index_themselves(tree):
    with Workspace(tree, cache_dir=None, limits=Limits(index_after_seconds=0)) as workspace:
        for _ in range(40):
            assert workspace.grep("word_0007_here").paths == ("d7/f",)
            assert not workspace.grep("absent", path="flat").coverage.timed_out
        assert workspace.status().ready


def test_warm_saves_again_if_the_cache_was_emptied(tree, cache):
    with Workspace(tree) as workspace:
        workspace.warm()
        shutil.rmtree(cache)
        assert os.path.exists(workspace.warm().snapshot)


def test_a_file_that_was_rewritten_as_it_was_indexed_is_not_taken_on_trust(root):
    plant(root, {**BALLAST, "a": "aaaa"})
    assert warm(root).recent
    with Workspace(root) as workspace:
        seen = []
        workspace.warm(lambda done, total: seen.append(done))
    assert seen[0] < len(BALLAST) + 1 == seen[-1]


def test_any_damage_means_a_cold_start_and_a_new_snapshot(tree, settled):
    saved = Path(warm(tree).snapshot)
    whole, chance = saved.read_bytes(), random.Random(1)

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]

    places = [0, 7, 8, len(whole) - 1, *chance.sample(range(400), 4)]
    places += chance.sample(range(len(whole)), 10)
    second_frame = 8 + len(os.fsencode(tree)) + 8
    huge = (2**60).to_bytes(8, "little")
    for damaged in [
        *(b"", whole[: len(whole) // 2], whole[:-1], whole + b"\0", bytes(len(whole))),
        *(huge + whole[8:], whole[:second_frame] + huge + whole[second_frame + 8 :]),
        Path(warm(settled[1]).snapshot).read_bytes(),
        *map(flipped, places),
    ]:
        saved.write_bytes(damaged)
        assert not starts_from_snapshot(tree)
        assert starts_from_snapshot(tree)


def test_other_skip_dirs_have_a_snapshot_of_their_own(tree, cache):
    warm(tree, skip_dirs=["d7"])
    assert not starts_from_snapshot(tree)
    assert starts_from_snapshot(tree) and len(list(cache.iterdir())) == 2


def test_another_global_ignore_file_hides_nothing(tree, own_home):
    plant(own_home, {".config/git/ignore": "d7/"})
    warm(tree)
    plant(own_home, {".config/git/ignore": "d8/"})
    with Workspace(tree) as workspace:
        assert workspace.grep("word_000[78]").paths == ("d7/f",)


def test_a_snapshot_over_the_memory_budget_is_not_loaded(tree):
    warm(tree)
    assert warm(tree, limits=Limits(index_memory_bytes=20_000)).index_bytes < 200_000


def test_the_least_recently_used_go_first(tree, cache):
    first, second = (warm(tree, skip_dirs=[name]).snapshot for name in "ab")
    limits = Limits(index_cache_bytes=os.path.getsize(first) * 5 // 2)
    warm(tree, skip_dirs=["a"], limits=limits)
    third = warm(tree, skip_dirs=["c"], limits=limits).snapshot
    assert set(map(str, cache.iterdir())) == {first, third} != {second, third}
    status = warm(tree, skip_dirs=["d"], limits=Limits(index_cache_bytes=1000))
    assert "index_cache_bytes" in status.snapshot_error and list(cache.iterdir()) == []


def test_what_belongs_to_no_tree_goes_and_nothing_else(tree, root, cache):
    plant(root, BALLAST)
    warm(root)
    shutil.rmtree(root)
    being_written, foreign = "1" * 32 + ".partial", ["notes.snapshot", "2" * 32 + ".txt"]
    plant(cache, dict.fromkeys(["0" * 32 + ".partial", being_written, *foreign], "x"))
    for path in cache.iterdir():
        path.chmod(0o600)
    with open(cache / being_written) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        saved = Path(warm(tree).snapshot)
    assert set(os.listdir(cache)) == {saved.name, being_written, *foreign}


def test_snapshots_are_private_whatever_the_umask(tree, cache):
    before = os.umask(0)
    try:
        saved = Path(warm(tree).snapshot)
    finally:
        os.umask(before)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (cache.parent, cache, saved)]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize("how", ["owner", "writable", "link", "pipe"])
def test_what_another_user_could_have_put_there_is_not_loaded(tree, tmp_path, how):
    saved = Path(warm(tree).snapshot)
    if how == "owner":
        if os.getuid() != 0:
            pytest.skip("only root can give a file away")
        os.chown(saved, 12345, -1)
    elif how == "writable":
        saved.chmod(0o666)
    else:
        moved = saved.rename(tmp_path / "moved")
        saved.symlink_to(moved) if how == "link" else os.mkfifo(saved)
    assert not starts_from_snapshot(tree)
    assert starts_from_snapshot(tree)


@pytest.mark.parametrize("xdg", ["", "relative", "{file}", "{root}/cache", "{link}/cache"])
@pytest.mark.parametrize("home", [None, "", "{absent}", "{file}", "{root}"])
def test_without_a_usable_cache_folder_nothing_is_made(settled, tmp_path, monkeypatch, xdg, home):
    root = settled[1]
    places = {name: tmp_path / name for name in ("file", "link", "absent")}
    places["file"].touch()
    places["link"].symlink_to(root)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(root=root, **places))
    monkeypatch.delenv("HOME")
    if home is not None:
        monkeypatch.setenv("HOME", home.format(root=root, **places))
    with Workspace(root) as workspace:
        assert workspace.warm().snapshot is None
        assert len(workspace.grep("ballast").paths) == len(BALLAST)
    assert (sorted(os.listdir()), os.listdir(root)) == (["file", "link"], ["ballast"])


def test_cache_dir_is_checked_and_resolved(root, tmp_path, make_kit, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert make_kit().config.cache_dir == str(tmp_path / "toolroll")
    assert make_kit(cache_dir=f"{root}-cache").config.cache_dir == f"{root}-cache"
    assert make_kit(cache_dir=root / "cache").config.cache_dir is None
    assert make_kit(extra_roots=[tmp_path]).config.cache_dir is None
    with pytest.raises(TypeError, match="cache_dir"):
        make_kit(cache_dir=False)
    with pytest.raises(ValueError, match="cache_dir"):
        make_kit(cache_dir="")


def test_a_full_disk_costs_only_the_speed_up(tree, cache):
    script = """if True:
        import resource, sys, toolroll
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        workspace = toolroll.Workspace(sys.argv[1])
        status = workspace.warm()
        assert status.ready and status.snapshot_error and not status.snapshot, status
        assert workspace.grep("word_0007_here").paths == ("d7/f",)
    """
    subprocess.run([sys.executable, "-B", "-c", script, tree], check=True)
    assert list(cache.iterdir()) == []


def test_processes_may_save_at_once_and_be_killed_doing_so(tree, cache):
    script = """if True:
        import contextlib, os, sys, toolroll
        workspace = toolroll.Workspace(sys.argv[1])
        print(workspace.warm().snapshot, flush=True)
        while True:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(workspace.warm().snapshot)
    """
    start = [sys.executable, "-c", script, tree]
    writers = [subprocess.Popen(start, stdout=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        starts_from_snapshot(tree)
        assert writer.poll() is None
        writer.kill()
        writer.communicate()
    saved = Path(warm(tree).snapshot)
    assert [path for path in cache.iterdir() if path.stat().st_size] == [saved]
    assert starts_from_snapshot(tree)


def test_the_index_command_saves_what_grep_then_uses(root, cache):
    plant(root, {**BALLAST, "a": "needle"})
    done = command("index", "--root", root, "--json")
    status = json.loads(done.stdout)
    assert (done.returncode, done.stderr, status["pending"], status["recent"]) == (0, "", 0, 0)
    os.utime(status["snapshot"], (0, 0))
    assert command("grep", "--root", root, "--no-cache", "needle").stdout == "a:1:needle\n"
    assert os.stat(status["snapshot"]).st_mtime == 0
    assert command("grep", "--root", root, "needle").stdout == "a:1:needle\n"
    assert os.stat(status["snapshot"]).st_mtime > 0


def test_the_index_command_shows_progress_on_a_terminal(tree):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        done = command("index", "--root", tree, stderr=terminal)
        assert b"#] 1521/1521 files" in screen.read(4096)
    assert done.stdout.startswith("1521 files indexed, saved in ")


def test_the_index_command_says_when_it_saves_nothing(tree, root, monkeypatch):
    assert "too few" in command("index", "--root", root).stdout
    refused = command("--no-cache", "index", "--root", tree)
    assert refused.returncode == 2 and "--no-cache" in refused.stderr
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    failed = command("index", "--root", tree)
    assert failed.returncode == 2 and "cannot save" in failed.stderr
