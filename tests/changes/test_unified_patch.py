import shutil

import pytest

from tests.changes.helpers import mode, patch, tree
from tests.support import git, ok, plant, refused
from toolroll import Limits

NO_NEWLINE = "\\ No newline at end of file\n"
HUNKS = {
    "lf diff on crlf": ("a\r\nb\r\n", "@@ -1,2 +1,3 @@\n a\n+n\n b\n", "a\r\nn\r\nb\r\n"),
    "nothing quoted": ("\ufeffa\r\n", "@@ -0,0 +1 @@\n+n\n", "\ufeffn\r\na\r\n"),
    "endings as the change": ("a\r\nb\r\n", "@@ -1,2 +1,2 @@\n-a\r\n+a\n b\r\n", "a\nb\r\n"),
    "bom not quoted": ("\ufeffa\n", "@@ -1 +1 @@\n-a\n+b\n", "\ufeffb\n"),
    "bom removed": ("\ufeffa\n", "@@ -1 +1 @@\n-\ufeffa\n+a\n", "a\n"),
    "marker left out": ("a\nb", "@@ -2 +2 @@\n-b\n+c\n", "a\nc"),
    "newline added": ("a", f"@@ -1 +1 @@\n-a\n{NO_NEWLINE}+a\n", "a\n"),
    "nearest to its number": (
        "x\n1\n2\n3\nx\n4\n5\n6\nx\n",
        "@@ -6 +6 @@\n-x\n+X\n",
        "x\n1\n2\n3\nX\n4\n5\n6\nx\n",
    ),
    "counts too low": ("a\nb\n", "@@ -1 +1 @@\n-a\n+A\n-b\n+B\n", "A\nB\n"),
    "counts too high": ("a\nb\n", "@@ -1,9 +1,9 @@\n-a\n+A\n\n", "A\nb\n"),
    "no numbers": ("a\nb\n", "@@ ... @@\n-b\n+B", "a\nB\n"),
    "space trimmed from context": ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+B\n", "a\n\nB\n"),
    "lines like headers": ("-- a/x\n", "@@ -1 +1 @@\n--- a/x\n+++ b/x\n", "++ b/x\n"),
    "prose after": ("a\n", "@@ -1 +1 @@\n-a\n+b\nThat is all.\n", "b\n"),
}


@pytest.mark.parametrize(("before", "hunks", "after"), HUNKS.values(), ids=HUNKS)
def test_hunks_apply_as_git_and_models_write_them(kit, root, before, hunks, after):
    plant(root, {"f": before})
    assert ok(patch(kit, f"--- a/f\n+++ b/f\n{hunks}")).split("\n")[0] == "M f"
    assert tree(root) == {"f": after.encode()}


@pytest.mark.parametrize(
    "text",
    [
        "--- a/f\n+++ a/f\n@@ -1 +1 @@\n-a\n+b\n",
        "--- a/f.orig\t2020-01-01 00:00:00\n+++ a/f\t2020-01-02 00:00:00\n@@ -1 +1 @@\n-a\n+b\n",
        "--- a/a/f\r\n+++ b/a/f\r\n@@ -1 +1 @@\r\n-a\r\n+b\r\n",
        "```diff\n--- a/a/f\n+++ b/a/f\n@@ -1 +1 @@\n-a\n+b\n```\n",
        "diff --git a/a/f b/a/f\n@@ -1 +1 @@\n-a\n+b\n",
    ],
)
def test_headers_are_read_in_their_common_forms(kit, root, text):
    plant(root, {"a/f": "a\n"})
    ok(patch(kit, text))
    assert tree(root) == {"a": "folder", "a/f": b"b\n"}


LONG = "".join(f"line {n}\n" for n in range(30))
BEFORE = {
    "changed": LONG,
    "with space": "a\n",
    'caf\xe9 "q"\t': "a\n",
    b"\xff": "a\n",
    "deleted": "x\ny",
    "deleted empty": "",
    "renamed from": LONG.upper(),
    "renamed and changed": LONG.title(),
    "script": "run\n",
    "becomes folder": "file\n",
}
AFTER = {
    "changed": LONG.replace("line 2\n", "").replace("25", "x"),
    "copy of changed": LONG + "more\n",
    "with space": "b\n",
    'caf\xe9 "q"\t': "b\n",
    b"\xff": "b\n",
    "d/new": "n\r\nm",
    "d/renamed to": LONG.upper(),
    "d/changed too": LONG.title() + "end\n",
    "script": "run\n",
    "new script": "go\n",
    "becomes folder/inner": "other\n",
}


@pytest.fixture
def target(root, tmp_path):
    """`root` holds BEFORE; the repository returned has AFTER as its second commit."""
    repo = tmp_path / "repo"
    git(tmp_path, "init", "-q", "repo")
    for files in (BEFORE, AFTER):
        git(repo, "rm", "-rq", "--ignore-unmatch", ".")
        plant(repo, files)
        for name in ("script", "new script") if files is AFTER else ():
            (repo / name).chmod(0o755)
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", "Change\n\n- a point\n+ another")
    plant(root, BEFORE)
    return repo


@pytest.mark.parametrize(
    "command",
    [
        ("diff", "-C", "HEAD~"),
        ("diff", "--no-renames", "-U0", "HEAD~"),
        ("-c", "diff.mnemonicPrefix=true", "diff", "HEAD~"),
        ("diff", "--no-prefix", "HEAD~"),
        ("show",),
        ("format-patch", "-1", "--stdout"),
    ],
    ids=" ".join,
)
def test_a_whole_commit_from_git_is_reproduced(kit, root, target, command):
    ok(patch(kit, git(target, *command).decode()))
    assert tree(root) == tree(target)
    assert [mode(root / name) & 0o100 for name in ("script", "new script", "changed")] == [
        64,
        64,
        0,
    ]


def test_git_applies_our_diff_of_a_whole_commit(kit, root, target, tmp_path):
    twin = shutil.copytree(root, tmp_path / "twin")
    result = patch(kit, git(target, "diff", "-C", "HEAD~").decode())
    git(twin, "apply", input=result.metadata["diff"].encode())
    assert tree(twin) == tree(target)
    assert mode(twin / "script") & mode(twin / "new script") & 0o100


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-onee\n+1\n", "1\tone"),
        ("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n", "already exists"),
        ("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "does not remove"),
        ("--- a/f\n+++ b/f\n@@ -9,0 +10 @@\n+x\n", "past the end"),
        ("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-one\n+1\ntwo\n+3\n", "outside any hunk"),
        ("--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\none\n-two\n+2\n", "must start with"),
        ("--- a/f\n+++ b/f\n", "no hunk"),
        ("@@ -1 +1 @@\n-one\n+1\n", "--- a/path"),
        ("diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n", "binary"),
        (
            "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n",
            "link",
        ),
    ],
)
def test_a_diff_that_does_not_fit_is_refused(kit, root, text, said):
    plant(root, {"f": "one\ntwo\n"})
    assert said in refused(patch(kit, text), "patch_failed")
    assert tree(root) == {"f": b"one\ntwo\n"}


def test_text_in_place_of_ranges_is_an_anchor(kit, root):
    plant(root, {"f": "[a]\nx\n[b]\nx\n"})
    refused(patch(kit, "--- a/f\n+++ b/f\n@@ [c]\n-x\n+y\n"), "patch_failed")
    ok(patch(kit, "--- a/f\n+++ b/f\n@@ [b]\n-x\n+y\n"))
    assert tree(root) == {"f": b"[a]\nx\n[b]\ny\n"}


def test_a_diff_from_nothing_creates_a_missing_file(kit, root):
    refused(patch(kit, "--- a/f\n+++ b/f\n@@ -3,0 +4 @@\n+x\n"), "patch_failed")
    ok(patch(kit, "--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+x\n"))
    assert tree(root) == {"f": b"x\n"}


def test_copies_count_toward_the_size_of_a_patch(make_kit, root):
    plant(root, {"f": "x" * 100})
    kit = make_kit(limits=Limits(edit_file_bytes=100))
    copies = [f"diff --git a/f b/{n}\ncopy from f\ncopy to {n}\n" for n in range(8)]
    refused(patch(kit, "".join(copies)), "too_large")
    ok(patch(kit, "".join(copies[:7])))
