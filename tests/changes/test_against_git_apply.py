"""Plain diffs, with `git apply` as the oracle."""

import errno
import os
import random
import shutil
import subprocess

import pytest

from tests.changes.helpers import patch, tree
from tests.support import FUZZ, git, ok, plant, refused


def files(folder):
    """git removes the folders that it empties, and toolroll does not."""
    return {name: content for name, content in tree(folder).items() if content != "folder"}


def text(seed):
    return "".join(f"line {n} of the text called {seed * 9}\n" for n in range(40))


@pytest.fixture
def like_git(kit, root, tmp_path):
    def check(before, diff):
        twin = tmp_path / "twin"
        shutil.rmtree(twin, ignore_errors=True)
        twin.mkdir()
        for path in root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for folder in (root, twin):
            plant(folder, before)
        git(twin, "apply", input=diff.encode())
        ok(patch(kit, diff))
        assert files(root) == files(twin), diff

    return check


HUNK = "@@ -1,2 +1,2 @@\n-a\n+b\n z\n"


@pytest.mark.parametrize(
    "names",
    [
        "--- f.txt\n+++ b/f.txt",
        "--- a/f.txt\n+++ f.txt",
        "--- d/f.txt\n+++ b/d/f.txt",
        "--- a/f.txt\n+++ a/f.txt",
        "--- old/d/f.txt\n+++ new/d/f.txt",
        "--- p.orig/f.txt\n+++ p/f.txt",
        "--- ./f.txt\n+++ ./f.txt",
        "--- f.txt\n+++ f.txt.new",
        "--- a/before.txt\n+++ b/f.txt",
        "--- a/f.txt 2024-01-02 03:04:05.000000000 +0100\n+++ b/f.txt 2024-01-03 03:04:05 +0100",
        "--- a/f.txt   2024-01-02 03:04:05\n+++ b/f.txt   2024-01-03 03:04:05",
        "Index: f.txt\n=====\n--- f.txt\t(revision 1)\n+++ f.txt\t(working copy)",
        "diff --git left/f.txt r/f.txt\n--- left/f.txt\n+++ r/f.txt",
    ],
)
def test_names_mean_the_file_that_they_mean_to_git(like_git, names):
    like_git({"f.txt": "a\nz\n", "d/f.txt": "a\nz\n"}, f"{names}\n{HUNK}")


def test_differing_names_that_git_cannot_apply_still_mean_a_move(kit, root):
    plant(root, {"src/f": "a\nz\n", "f": "other\n"})
    ok(patch(kit, f"--- src/f\n+++ lib/f\n{HUNK}"))
    assert files(root) == {"lib/f": b"b\nz\n", "f": b"other\n"}


@pytest.mark.parametrize(("flags", "zone"), [("-ru", "UTC"), ("-ruN", "UTC"), ("-ruN", "X+8")])
def test_a_diff_of_two_folders(like_git, tmp_path, flags, zone):
    before = {"d/kept": "a\n", "with space": "a\n", "d/gone": "x\n", "emptied": "x\n"}
    plant(tmp_path / "old", before)
    plant(tmp_path / "new", {"d/kept": "b\n", "with space": "b", "e/made": "y\n", "emptied": ""})
    command, env = ["diff", flags, "old", "new"], {**os.environ, "TZ": zone}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    like_git(before, done.stdout)


TREES = {
    "swap": ({"a": text("a"), "b": text("b")}, {"a": text("b"), "b": text("a") + "more\n"}),
    "chain": ({"a": text("a"), "b": text("b")}, {"b": text("a"), "c": text("b")}),
    "moved and rewritten": ({"a": text("a")}, {"a": "new\n" * 400, "b": text("a")}),
    "file to folder": ({"z": text("a")}, {"z/y": text("a")}),
    "into a later file's name": ({"a": text("a"), "z": text("z")}, {"z/y": text("a")}),
    "folder to file": ({"d/a": "1\n", "d/e/b": "2\n"}, {"d": "3\n"}),
    "folder to its own file": (
        {"d/a": text("a"), "d/b": text("b")},
        {"d": text("a"), "e": text("b")},
    ),
}


@pytest.mark.parametrize("flags", [("-B", "-M"), ("-B", "-C"), ("--no-renames",)], ids="".join)
@pytest.mark.parametrize(("before", "after"), TREES.values(), ids=TREES)
def test_files_may_take_each_others_places(kit, root, tmp_path, flags, before, after):
    repo = tmp_path / "repo"
    git(tmp_path, "init", "-q", "repo")
    trees = []
    for content in (before, after):
        git(repo, "rm", "-rqf", "--ignore-unmatch", ".")
        plant(repo, content)
        git(repo, "add", "-A")
        trees.append(git(repo, "write-tree").decode().strip())
    plant(root, before)
    ok(patch(kit, git(repo, "diff", *flags, *trees).decode()))
    assert files(root) == files(repo)
    assert not any(".toolroll" in name for name in tree(root))


FOLDER_TO_FILE = (
    "--- /dev/null\n+++ b/d\n@@ -0,0 +1 @@\n+x\n--- a/d/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n"
)


@pytest.mark.parametrize("other", ["d/b", "d/e/.hidden", "d/secret"])
def test_a_folder_that_keeps_a_file_is_not_replaced(make_kit, root, other):
    plant(root, {"d/a": "1\n", other: "2\n"})
    before = tree(root)
    result = patch(make_kit(deny=["secret"]), FOLDER_TO_FILE)
    assert "secret" not in refused(result, "io_error" if "secret" in other else "patch_failed")
    assert tree(root) == before


def test_a_replaced_folder_comes_back_if_the_file_cannot_be_written(kit, root, monkeypatch):
    plant(root, {"d/a": "1\n"})
    before = tree(root)

    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("toolroll.storage.descriptors.overwrite", fail)
    refused(patch(kit, FOLDER_TO_FILE), "io_error")
    assert tree(root) == before


def test_hunks_go_where_git_puts_them_in_a_file_that_has_shifted(like_git, tmp_path):
    rng = random.Random(0)
    before, diffs = {}, []
    for number in range(40 * FUZZ):
        block = [f"same {n}\n" for n in range(7)]
        lines = [line for part in range(4) for line in (*block, f"own {part}\n")]
        hunks = []
        for part in rng.sample(range(1, 4), 2):
            rows = [f" {line}" for line in block]
            rows[3:4] = [f"-{block[3]}", f"+changed {part}\n"]
            hunks.append(f"@@ -{part * 8 + 1},7 +{part * 8 + 1},7 @@\n{''.join(rows)}")
        before[f"f{number}"] = "pad\n" * rng.randrange(12) + "".join(lines)
        diffs.append(f"--- a/f{number}\n+++ b/f{number}\n{''.join(hunks)}")
    like_git(before, "".join(diffs))
