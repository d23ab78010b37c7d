"""Each way that a change could be missed. No test sleeps between a change and its search."""

import mmap
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.index.probes import (
    BALLAST,
    SETTLE_SECONDS,
    bytes_read_by,
    eventually,
    inotify_descriptors,
)
from tests.support import git, plant
from toolroll import Limits

TREE = {
    "a.txt": "old text\n",
    "d/b.txt": "old text\n",
    "d/e/c.txt": "old text\n",
    "z/y.txt": "old\n",
}


def write(path, text="new text\n"):
    Path(path).write_text(text)


def same_size_and_time(root, _):
    before = os.stat(root / "a.txt")
    write(root / "a.txt")
    os.utime(root / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_by_rename(root, _):
    write(root / "d/tmp")
    os.replace(root / "d/tmp", root / "d/b.txt")


def move_folder_in(root, outside):
    plant(outside, {"pkg/deep/n.txt": "new text"})
    os.rename(outside / "pkg", root / "d/pkg")


def swap_folders(root, outside):
    plant(outside, {"d/e/c.txt": "new text\n"})
    os.rename(root / "d", outside / "gone")
    os.rename(outside / "d", root / "d")


def replace_root(root, outside):
    os.rename(root, outside / "before")
    plant(root, {**TREE, "d/e/c.txt": "new text\n"})


def recreate_root(root, _):
    shutil.rmtree(root)
    plant(root, {**TREE, "d/e/c.txt": "new text\n"})


def replace_ancestor(root, outside):
    os.rename(root.parent, outside / "before")
    plant(root, {**TREE, "d/e/c.txt": "new text\n"})


def write_through_a_new_link(root, _):
    os.link(root / "d/e/c.txt", root / "z/link")
    write(root / "z/link")


def write_through_a_link_that_then_leaves(root, outside):
    write_through_a_new_link(root, outside)
    os.rename(root / "z/link", outside / "link")


def write_through_a_renamed_link(root, _):
    write_through_a_new_link(root, _)
    (root / "new").mkdir()
    os.rename(root / "z/link", root / "new/link")
    os.rename(root / "new", root / "d/newer")


def write_rules_through_a_new_link(root, _):
    os.link(root / "z/.gitignore", root / "z/link.log")
    write(root / "z/link.log", "y.txt")


def write_through_a_link_in_a_new_folder(root, _):
    (root / "new").mkdir()
    os.link(root / "d/e/c.txt", root / "new/link")
    write(root / "new/link")


def write_through_a_mapping(root, _):
    with open(root / "a.txt", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:3] = b"new"


def file_becomes_folder(root, _):
    os.unlink(root / "a.txt")
    plant(root, {"a.txt/n": "new text"})


def folder_becomes_link(root, outside):
    os.rename(root / "d", outside / "d")
    os.symlink(outside / "d", root / "d")


CHANGES = {
    "overwrite": lambda root, _: write(root / "d/e/c.txt"),
    "create": lambda root, _: write(root / "d/n.txt"),
    "delete": lambda root, _: os.unlink(root / "d/b.txt"),
    "truncate": lambda root, _: os.truncate(root / "a.txt", 0),
    "new folders": lambda root, _: plant(root, {"p/q/r/n.txt": "new text"}),
    "rename folder": lambda root, _: os.rename(root / "d", root / "z/d"),
    "move folder out": lambda root, outside: os.rename(root / "d", outside / "d"),
    "add .ignore": lambda root, _: write(root / ".ignore", "e/"),
    "edit .gitignore": lambda root, _: write(root / "z/.gitignore", "y.txt"),
    "remove .gitignore": lambda root, _: os.unlink(root / "z/.gitignore"),
    "edit a linked .gitignore": lambda root, outside: write(outside / "rules", "c.txt"),
    "edit a hard-linked .ignore": lambda root, outside: write(outside / "more", "y.txt"),
    "rules above the root": lambda root, _: write(root.parent / ".gitignore", "b.txt"),
    "info/exclude": lambda root, _: plant(root, {"repo/.git/info/exclude": "r.txt"}),
    "git init": lambda root, _: git(root / "z/sub", "init"),
    "global ignore file": lambda root, _: plant(Path.home(), {".config/git/ignore": "c.txt"}),
    "git config": lambda root, outside: git(
        root, "config", "--global", "core.excludesFile", outside / "global"
    ),
    "write through an old link": lambda root, outside: write(outside / "twin"),
    **{
        change.__name__: change
        for change in [
            *(same_size_and_time, replace_by_rename, move_folder_in, swap_folders, replace_root),
            *(recreate_root, replace_ancestor, write_through_a_new_link, write_through_a_mapping),
            *(write_through_a_link_that_then_leaves, write_through_a_link_in_a_new_folder),
            *(write_through_a_renamed_link, write_rules_through_a_new_link),
            *(file_becomes_folder, folder_becomes_link),
        ]
    },
}


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    """A root and a folder outside it for each change and mode, all old enough to be trusted."""
    places = {}
    for key in [(name, mode) for name in CHANGES for mode in ("watch", "sweep", "snapshot")]:
        base = tmp_path_factory.mktemp("fresh")
        root, outside = places[key] = base / "parent/ws", base / "outside"
        plant(
            root, {**TREE, "z/.gitignore": "*.log", "z/sub/i.log": "old", "h/h.txt": "old text\n"}
        )
        plant(root, {"repo/.git/HEAD": "", "repo/r.txt": "old"})
        plant(root, BALLAST if key[1] == "snapshot" else {})
        plant(outside, {"rules": "", "more": "", "global": "a.txt"})
        os.symlink(outside / "rules", root / "d/.gitignore")
        os.link(outside / "more", root / "z/.ignore")
        os.link(root / "h/h.txt", outside / "twin")
    time.sleep(SETTLE_SECONDS)
    return places


def answers(kit):
    calls = [
        ("grep", {"pattern": "new text"}),
        ("grep", {"pattern": "old"}),
        ("glob", {"pattern": "*.txt"}),
    ]
    calls += [("grep", {"pattern": "new text", "path": "d/e"}), ("glob", {"pattern": "n.txt"})]
    return [kit.call_tool(*call).text for call in calls]


@pytest.mark.parametrize("name", CHANGES)
def test_a_finished_change_is_in_the_next_answer(settled, make_kit, mode, name):
    root, outside = settled[name, mode]
    kit, scan = make_kit(root, index=mode), make_kit(root, index="scan")
    status = kit.workspace.warm()
    assert (status.mode, status.pending) == (mode, 0)
    before = answers(kit)
    CHANGES[name](root, outside)
    assert answers(kit) == answers(scan) != before
    # And what the index learns from it is right too, as is the change after that.
    kit.workspace.warm()
    for path in scan.workspace.glob("*.txt").paths:
        write(root / path, "new text, again\n")
        assert answers(kit) == answers(scan)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_while_no_index_ran_is_in_the_next_answer(settled, make_kit, name):
    root, outside = settled[name, "snapshot"]
    scan = make_kit(root, index="scan")
    with make_kit(root) as earlier:
        assert earlier.workspace.warm().snapshot
        before = answers(earlier)
    CHANGES[name](root, outside)
    kit = make_kit(root)
    assert answers(kit) == answers(scan) != before
    assert kit.workspace.status().snapshot or not (root / "ballast").exists()
    # What was loaded is watched.
    for path in scan.workspace.glob("*.txt").paths:
        write(root / path, "new text, again\n")
        assert answers(kit) == answers(scan)


def test_the_index_really_spares_the_reading(root, make_kit, mode):
    plant(root, {f"d{n}/f": f"word_{n:04}_here\n" + "filler line\n" * 20_000 for n in range(20)})
    time.sleep(SETTLE_SECONDS if mode == "sweep" else 0)
    workspace = make_kit(index=mode).workspace
    workspace.warm()
    for pattern in [
        "word_0007_here",
        "(?i)WORD_0007_HERE",
        r"\w+_0007_(here|there)",
        "word_0007(?=_)",
    ]:
        assert workspace.grep(pattern).paths == ("d7/f",)
        if sys.platform == "linux":
            assert bytes_read_by(lambda: workspace.grep(pattern)) < 150_000  # noqa: B023


def test_a_real_queue_overflow(root):
    """The host is stopped meanwhile, so that nothing drains the queue."""
    plant(root, {"a": "old", "b": "old", "d/last": "old"})
    script = """if True:
        import os, signal, sys, toolroll
        workspace = toolroll.Workspace(sys.argv[1])
        workspace.warm()
        os.kill(os.getpid(), signal.SIGSTOP)
        assert workspace.grep("newest").paths == ("d/last",)
    """
    with subprocess.Popen([sys.executable, "-c", script, root]) as host:
        os.waitpid(host.pid, os.WUNTRACED)
        for turn in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
            os.utime(root / "ab"[turn % 2])
        write(root / "d/last", "newest")
        host.send_signal(signal.SIGCONT)
    assert host.returncode == 0


def test_past_the_watch_limit_the_rest_is_swept(root, make_kit):
    plant(root, {f"d{n}/e/f": "old" for n in range(6)})
    time.sleep(SETTLE_SECONDS)
    workspace = make_kit(limits=Limits(index_watches=4)).workspace
    status = workspace.warm()
    assert (status.mode, status.watches) == ("watch", 4)
    assert status.reason == "9 folders are swept: the watch limit is reached"
    plant(root, {f"d{n}/e/{name}": "newest" for n in range(6) for name in "fg"})
    assert len(workspace.grep("newest").paths) == len(workspace.glob("?").paths) == 12


def test_git_checkout_between_distant_commits(root, make_kit, mode):
    git(root, "init", "-b", "one")
    for branch in ("one", "two"):
        git(root, "checkout", "--orphan" if branch == "two" else "-B", branch)
        git(root, "rm", "-rfq", "--ignore-unmatch", ".")
        plant(
            root,
            {
                f"{where}/d{n % 30}/f{n}": f"on_branch_{branch}"
                for n in range(300)
                for where in (branch, "both")
            },
        )
        git(root, "add", ".")
        git(root, "commit", "-m", branch)
    workspace = make_kit(index=mode).workspace
    for branch in ("one", "two", "one"):
        workspace.warm()
        git(root, "checkout", branch)
        expected = git(root, "ls-files").decode().split()
        assert (
            sorted(workspace.grep(f"on_branch_{branch}").paths)
            == sorted(workspace.glob("f*").paths)
            == expected
        )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_afresh_and_steals_no_event(root, make_kit):
    plant(root, {"a": "old", "b": "old"})
    workspace = make_kit(index="watch").workspace
    workspace.warm()
    if (child := os.fork()) == 0:
        try:
            assert inotify_descriptors() == 0
            write(root / "a", "from the child")
            assert workspace.grep("the child").paths == ("a",)
            assert workspace.warm().mode == "watch"
            workspace.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    write(root / "b", "after the child")
    assert workspace.grep("the child").paths == ("a", "b")


def in_own_mounts(script, root):
    """Runs `script` with a mount table of its own."""
    prefix = ["unshare", "--mount", *([] if os.getuid() == 0 else ["--map-root-user"])]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
    prelude = "import os, pathlib, toolroll\nsh = lambda c: os.system(c) == 0 or 1 / 0\nif True:"
    subprocess.run([*prefix, sys.executable, "-c", prelude + script], cwd=root, check=True)


def test_a_mount_on_top_of_a_folder(root):
    plant(root, {"d/a": "old"})
    script = """
        workspace = toolroll.Workspace(".")
        workspace.warm()
        sh("mount -t tmpfs none d && echo newest > d/b")
        assert workspace.grep("old|newest").paths == ("d/b",)
        workspace.warm()
        sh("umount d")
        assert workspace.grep("old|newest").paths == ("d/a",)
    """
    in_own_mounts(script, root)


def test_a_file_mounted_from_outside(root):
    plant(root.parent, {"ws/a": "", "volume": "old"})
    script = """
        sh("mount --bind ../volume a")
        workspace = toolroll.Workspace(".")
        workspace.warm()
        sh("echo newest >> ../volume")
        assert workspace.grep("newest").paths == ("a",)
    """
    in_own_mounts(script, root)


def test_a_file_system_that_reports_nothing_is_swept(root):
    """procfs stands in for NFS and FUSE: a watch on it succeeds and stays silent."""
    plant(root, {"a": "old", "silent/x": ""})
    script = """
        sh("mount --bind /proc/sys/kernel/random silent")
        workspace = toolroll.Workspace(".")
        status = workspace.warm()
        assert (status.mode, status.watches) == ("watch", 1), status
        assert "their file system" in status.reason, status
        assert toolroll.Workspace("silent").warm().mode == "sweep"
    """
    in_own_mounts(script, root)


def test_a_write_through_a_descriptor_whose_name_is_gone(root, make_kit):
    workspace = make_kit().workspace
    with open(root / "temporary", "w") as file:
        os.link(root / "temporary", root / "log")
        os.unlink(root / "temporary")
        workspace.warm()
        file.write("newest")
    assert workspace.grep("newest").paths == ("log",)


def test_routine_writes_leave_the_watches_trusted(root, make_kit):
    plant(root, {"d/a": "old", ".gitignore": "*.o"})
    kit = make_kit()
    trusting = kit.workspace.warm().reason
    os.utime(root / "d")
    plant(root, {"d/new": "", "d/x.o": "", "d/__pycache__/x": ""})
    os.unlink(root / "d/x.o")
    assert kit.workspace.status().reason == trusting


EVERYDAY_COMMANDS = [
    "mkdir -p p/q/r && touch p/q/r/s",
    "sed -i s/old/new/ d/b.txt",
    "echo x > d/tmp && rm d/tmp",
    "exec 3> d/tmp && rm d/tmp && echo x >&3",
    "git init -q .",
    "git init -q z",
    "cp -a d copy",
    "mv copy z/moved",
    "touch loose && mkdir box && mv loose box",
    "chmod 700 z/moved && rm -r z/moved",
]


def test_everyday_commands_send_no_search_to_a_sweep(root, make_kit):
    plant(root, TREE)
    kit, scan = make_kit(), make_kit(index="scan")
    trusting = kit.workspace.warm().reason
    for command in EVERYDAY_COMMANDS:
        subprocess.run(["bash", "-c", command], cwd=root, check=True)
        with tempfile.TemporaryFile(dir=root) as unnamed:
            unnamed.write(b"x")
        assert kit.workspace.status().reason == trusting, command
        assert answers(kit) == answers(scan), command


@pytest.mark.parametrize("folder", ["z", "new"])
def test_a_write_through_a_passing_link_is_found_in_the_background(root, make_kit, folder):
    plant(root, TREE)
    workspace = make_kit().workspace
    workspace.warm()
    (root / folder).mkdir(exist_ok=True)
    os.link(root / "a.txt", root / folder / "link")
    write(root / folder / "link")
    os.unlink(root / folder / "link")
    eventually(lambda: workspace.grep("new text").paths == ("a.txt",), seconds=20)


@pytest.mark.parametrize("ending", ["rm link && touch link", "echo x > x && mv x link"])
def test_so_is_one_through_a_link_whose_name_another_file_has_taken(root, make_kit, ending):
    plant(root, {"a.txt": "old", "x": ""})
    workspace = make_kit().workspace
    workspace.warm()
    command = f"ln a.txt link && echo newest >> link && {ending}"
    subprocess.run(["bash", "-c", command], cwd=root, check=True)
    eventually(lambda: workspace.grep("newest").paths == ("a.txt",), seconds=20)


def test_so_is_one_through_a_link_in_a_folder_that_was_ignored_a_moment_ago(root, make_kit):
    plant(root, {"a.txt": "old", ".gitignore": "out\n", "out/x": ""})
    workspace = make_kit().workspace
    workspace.warm()
    (root / ".gitignore").write_text("")
    os.link(root / "a.txt", root / "out/link")
    (root / "out/link").write_text("newest")
    eventually(lambda: workspace.grep("newest").paths == ("a.txt", "out/link"), seconds=20)


def test_a_link_in_a_new_folder_that_a_search_has_already_seen(root, make_kit):
    plant(root, TREE)
    workspace = make_kit().workspace
    workspace.warm()
    (root / "new/deep").mkdir(parents=True)
    assert not workspace.grep("new text").paths
    os.link(root / "d/b.txt", root / "new/deep/link")
    write(root / "new/deep/link")
    assert workspace.grep("new text", path="d").paths == ("d/b.txt",)


def test_git_init_ends_the_rules_from_above_the_root(root, make_kit):
    plant(root.parent, {".gitignore": "a.txt", "ws/a.txt": "old", "ws/b.txt": ""})
    workspace = make_kit().workspace
    workspace.warm()
    assert not workspace.grep("old").paths
    git(root, "init")
    assert workspace.grep("old").paths == ("a.txt",)
