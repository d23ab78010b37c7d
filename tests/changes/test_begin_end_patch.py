import pytest

from tests.changes.helpers import patch, tree, v4a
from tests.support import ok, plant, refused

CLASSES = "class A:\n  def go(self):\n    pass\nclass B:\n  def go(self):\n    pass\n"
ONLY_B = CLASSES.removesuffix("pass\n") + "done\n"

# Chunks are written with " / " between their lines.
UPDATES = {
    "crlf": ("r\r\ns\r\n", " r / +t /  s", "r\r\nt\r\ns\r\n"),
    "bom": ("\ufeffr\r\n", "-r / +t / +u", "\ufefft\r\nu\r\n"),
    "bom quoted": ("\ufeffr\n", "-\ufeffr / +\ufefft", "\ufefft\n"),
    "above a bom's line": ("\ufeffr\n", "+q /  r", "\ufeffq\nr\n"),
    "mixed": ("a\nb\r\nc\n", "-a / -b / +A / +B / +n /  c", "A\nB\r\nn\r\nc\n"),
    "no final newline": ("u\nv", "-u / +U", "U\nv"),
    "open last line replaced": ("u\r\nv", "-v / +V / +W", "u\r\nV\r\nW"),
    "open last line removed": ("u\nv", "-v", "u"),
    "after an open last line": ("u\r\nv", "@@ / +w", "u\r\nv\r\nw"),
    "git's marker": ("u\n", "-u / +u / \\ No newline at end of file", "u"),
    "empty file": ("", "@@ / +a", "a\n"),
    "emptied": ("a\n", "-a", ""),
    "added lines follow their anchor": ("[a]\n[b]\n", "@@ [a] / +k=1", "[a]\nk=1\n[b]\n"),
    "added lines alone go last": ("a\nb\n", "@@ / +z / @@ / -a / +A", "A\nb\nz\n"),
    "added lines at End of File": ("a\nb\n", "@@ a / +z / *** End of File", "a\nb\nz\n"),
    "stacked anchors": (CLASSES, "@@ class B: / @@ def go(self): / -    pass / +    done", ONLY_B),
    "start of an anchor": (CLASSES, "@@ class B / -    pass / +    done", ONLY_B),
    "anchor as context": (
        CLASSES,
        "@@ class B: /  class B: /    def go(self): / -    pass / +    done",
        ONLY_B,
    ),
    "anchor twice": ("h\na\nb\n", "@@ h / -a / +A / @@ h / -b / +B", "h\nA\nB\n"),
    "numbers pick the match": ("x\ny\nx\n", "@@ -3,1 +3,1 @@ / -x / +X", "x\ny\nX\n"),
    "wrong numbers": ("x\ny\n", "@@ -90,4 +90,4 @@ / -x / +X", "X\ny\n"),
    "numbers and a heading": (CLASSES, "@@ -1 +1 @@ class B: / -    pass / +    done", ONLY_B),
    "numbers for added lines": ("x\ny\n", "@@ -1,0 +2 @@ / +n", "x\nn\ny\n"),
    "first match wins": ("x\nx\n", "-x / +X", "X\nx\n"),
    "exact beats an earlier loose": (" x\nx\n", "-x / +X", " x\nX\n"),
    "trailing blanks beat indent": (" x\nx \n", "-x / +X", " x\nX\n"),
    "loose context keeps its bytes": (
        "\t\u201ca\u201d \nb\n",
        ' "a" / -b / + c',
        "\t\u201ca\u201d \n c\n",
    ),
    "End of File": ("x\nx\n", "-x / +X / *** End of File / ", "x\nX\n"),
    "context-only chunk": ("x\nm\nx\n", "@@ /  m / @@ / -x / +X", "x\nm\nX\n"),
    "empty line as context": ("a\n\nb\n", " a /  / -b / +B", "a\n\nB\n"),
    "empty lines between chunks": ("a\nb\n", " / @@ / -a / +A /  /  / @@ / -b / +B / ", "A\nB\n"),
    "header-like context": ("*** Add File: x\na\n", " *** Add File: x / -a", "*** Add File: x\n"),
    "only newline ends a line": ("a\x0cb\u2028c\n", "-a\x0cb\u2028c / +d\x0be", "d\x0be\n"),
    "move onto itself": ("a\n", "*** Move to: ./f / -a / +b", "b\n"),
}


def update(chunks):
    return v4a("*** Update File: f", *chunks.split(" / "))


@pytest.mark.parametrize(("before", "chunks", "after"), UPDATES.values(), ids=UPDATES)
def test_an_update_changes_only_its_lines(kit, root, before, chunks, after):
    plant(root, {"f": before})
    assert ok(patch(kit, update(chunks))).split("\n")[0] == "M f"
    assert tree(root) == {"f": after.encode()}


@pytest.mark.parametrize(
    ("before", "chunks", "after"),
    [
        (b"gr\xfcn\nx\n", " gr\xfcn / -x / +\u20ac", b"gr\xfcn\n\x80\n"),
        (b"\xc3\xa9\xc3\xa9\na\xff=1", "-a\ufffd=1 / +a\ufffd=2", b"\xc3\xa9\xc3\xa9\na\xff=2"),
        ("a\r\n".encode("utf-16"), "-a / +b", "b\r\n".encode("utf-16")),
    ],
)
def test_an_update_keeps_the_encoding(kit, root, before, chunks, after):
    plant(root, {"f": before})
    ok(patch(kit, update(chunks)))
    assert tree(root) == {"f": after}


@pytest.mark.parametrize(
    "wrap",
    [
        "```\n{}```",
        "\n```diff\n{}```\n\n",
        "<<'EOF'\n{}EOF\n",
        'apply_patch <<"PATCH"\n{}PATCH',
        "```bash\napply_patch << EOF\n{}EOF\n```",
        "  {}*** End Patch  ",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_wrappers_around_a_patch_are_dropped(kit, root, wrap, ending):
    text = v4a("*** Environment ID: one", "*** Add File: f", "+```", "+EOF")
    ok(patch(kit, wrap.format(text).replace("\n", ending)))
    assert tree(root) == {"f": b"```\nEOF\n"}


def test_files_are_added_changed_moved_and_deleted_together(kit, root):
    plant(root, {"gone": b"\0", "kept": "a\n", "old/name": "x\n", "logo": b"\0\1"})
    result = patch(
        kit,
        v4a(
            *("*** Add File: d/new", "+1", "", "+2", ""),
            "*** Add File: empty",
            "*** Delete File: gone",
            *("*** Update File: kept", "-a", "+b"),
            *("*** Update File: old/name", "*** Move to: d/name", "-x", "+y"),
            *("*** Update File: logo", "*** Move to: d/logo"),
        ),
    )
    assert ok(result).split("\n") == [
        *("A d/new", "A empty", "D gone", "M kept", "M d/name", "M d/logo"),
        "[moved old/name to d/name, logo to d/logo]",
        *("[kept: changed at line 1]", "[d/name: changed at line 1]"),
    ]
    assert result.metadata["paths"][-4:] == ["old/name", "d/name", "logo", "d/logo"]
    assert [(f.added, f.removed) for f in result.data.files[:5]] == [
        (3, 0),
        (0, 0),
        (0, 0),
        (1, 1),
        (1, 1),
    ]
    assert tree(root) == {
        "d": "folder",
        "old": "folder",
        "empty": b"",
        "kept": b"b\n",
        "d/new": b"1\n\n2\n",
        "d/name": b"y\n",
        "d/logo": b"\0\1",
    }


def move(source, target):
    return f"*** Update File: {source} / *** Move to: {target}"


SEQUENCES = {
    "one file twice": (
        "*** Update File: a / -1 / +x / *** Update File: ./a / -x / +y",
        {"a": b"y\n", "b": b"2\n"},
    ),
    "add, then update": (
        "*** Add File: c / +x / *** Update File: c / -x / +y",
        {"a": b"1\n", "b": b"2\n", "c": b"y\n"},
    ),
    "add, then delete": (
        "*** Add File: d/c / +x / *** Delete File: d/c",
        {"a": b"1\n", "b": b"2\n"},
    ),
    "delete, then add": ("*** Delete File: a / *** Add File: a / +x", {"a": b"x\n", "b": b"2\n"}),
    "delete, then move onto": (f"*** Delete File: b / {move('a', 'b')}", {"b": b"1\n"}),
    "swap": (f"{move('a', 't')} / {move('b', 'a')} / {move('t', 'b')}", {"a": b"2\n", "b": b"1\n"}),
    "file to folder": (
        "*** Delete File: a / *** Add File: a/c / +x",
        {"a": "folder", "a/c": b"x\n", "b": b"2\n"},
    ),
    "into its own name": (move("a", "a/c"), {"a": "folder", "a/c": b"1\n", "b": b"2\n"}),
}


@pytest.mark.parametrize(("steps", "after"), SEQUENCES.values(), ids=SEQUENCES)
def test_each_operation_sees_those_before_it(kit, root, steps, after):
    plant(root, {"a": "1\n", "b": "2\n"})
    ok(patch(kit, v4a(*steps.split(" / "))))
    assert tree(root) == after


FAILURES = {
    "later chunk": (
        "*** Update File: f / @@ / -one / +1 / @@ / -thre / +3",
        "f, chunk 2",
        "3\tthree",
    ),
    "anchor": ("*** Update File: f / @@ class Z: / -two / +2", "f, chunk 1", "'class Z:'"),
    "anchor inside a word": ("*** Update File: f / @@ on / -two / +2", "anchor"),
    "out of order": ("*** Update File: f / @@ / -two / @@ / -one", "chunk 2", "file order"),
    "not at the end": ("*** Update File: f / -two / *** End of File", "end of the file", "Line 2"),
    "inner blanks": ("*** Update File: f / -t wo", "chunk 1"),
    "add over a file": ("*** Add File: f / +x", "f already exists"),
    "add twice": ("*** Add File: n / +x", "n already exists"),
    "add over a folder": ("*** Add File: d / +x", "d is a folder"),
    "move over a file": (move("f", "d/g"), "d/g already exists"),
    "update missing": ("*** Update File: nowhere / -a", "nowhere does not exist"),
    "delete missing": ("*** Delete File: nowhere", "nowhere does not exist"),
    "delete a folder": ("*** Delete File: d", "d is a folder"),
    "update deleted": ("*** Delete File: f / *** Update File: f / -one", "earlier step"),
    "no chunk": ("*** Update File: f / @@", "needs a chunk"),
    "only an anchor": ("*** Update File: f / -one / @@ two", "no lines"),
    "no prefix": ("*** Update File: f / one / -two", "line 5", "'one'"),
    "no plus": ("*** Add File: g / text", "start with +"),
    "body after delete": ("*** Delete File: f / -one", "takes no lines"),
    "late move": ("*** Update File: f / -one / *** Move to: g", "right after"),
    "no name": ("*** Add File: ", "name the file"),
    "two patches": ("*** Update File: f / -one / *** End Patch / *** Begin Patch", "one patch"),
}


@pytest.mark.parametrize("case", FAILURES.values(), ids=FAILURES)
def test_a_failure_says_where_and_changes_nothing(kit, root, case):
    steps, *said = case
    plant(root, {"f": "one\ntwo\nthree\n", "d/g": "g"})
    before = tree(root)
    message = refused(patch(kit, v4a("*** Add File: n", "+x", *steps.split(" / "))), "patch_failed")
    assert [part for part in said if part not in message] == []
    assert tree(root) == before


@pytest.mark.parametrize(
    "text",
    [
        "",
        "```\n```",
        "please fix it",
        "*** Begin Patch",
        v4a(),
        v4a("*** Rename File: f"),
        "*** Begin Patch\n*** Add File: f\n+cut sho",
        "*** Add File: f\n+a\n*** End Patch",
        "cd elsewhere && apply_patch <<EOF\n" + v4a("*** Add File: f", "+a") + "EOF",
    ],
)
def test_what_is_not_a_whole_patch_is_refused(kit, root, text):
    refused(patch(kit, text), "patch_failed")
    assert tree(root) == {}


def test_a_file_cannot_also_be_a_folder(kit, root):
    refused(patch(kit, v4a("*** Add File: a/b", "*** Add File: a")), "not_a_directory")
    assert tree(root) == {}


def test_a_dry_run_tells_the_same_and_writes_nothing(kit, root):
    plant(root, {"f": "a\n"})
    text = v4a("*** Update File: f", "*** Move to: d/g", "-a", "+b")
    dry = kit.workspace.apply_patch(text, dry_run=True)
    assert tree(root) == {"f": b"a\n"}
    real = kit.workspace.apply_patch(text)
    assert (dry.files, dry.diff) == (real.files, real.diff)


TWO_CLASSES = "class A:\n  def go():\n    x\n    y\nclass B:\n  def {}():\n    x\n    y\n"


@pytest.mark.parametrize(
    "later",
    [
        ("@@ class B:", "@@ def go():", "-    x", "+    2"),
        ("@@ class B:", "+  b = 1", "@@ def go():", "-    x", "+    2"),
        ("@@ class B:", "+  b = 1", "@@ class A:", "+  a = 1"),
    ],
)
def test_an_anchor_is_not_repeated_from_a_scope_that_was_left(kit, root, later):
    plant(root, {"f": TWO_CLASSES.format("stop")})
    first = ("*** Update File: f", "@@ class A:", "@@ def go():", "-    x", "+    1")
    assert "anchor" in refused(patch(kit, v4a(*first, *later)), "patch_failed")


@pytest.mark.parametrize("header", [("@@ class A:", "@@ def go():"), ("@@ -4 +4 @@ def go():",)])
def test_repeated_anchors_do_not_slip_to_a_namesake_further_down(kit, root, header):
    before = TWO_CLASSES.format("go")
    plant(root, {"f": before})
    first = ("*** Update File: f", "@@ class A:", "@@ def go():", "-    x", "+    1")
    ok(patch(kit, v4a(*first, *header, "-    y", "+    2")))
    assert tree(root)["f"].decode() == before.replace("x\n    y", "1\n    2", 1)


def test_a_heading_after_ranges_may_be_a_line_of_the_chunk_before(kit, root):
    plant(root, {"f": "def f():\n a\n b\n"})
    chunks = ("@@ -1,2 +1,2 @@", " def f():", "- a", "+ A", "@@ -3 +3 @@ def f():", "- b", "+ B")
    ok(patch(kit, v4a("*** Update File: f", *chunks)))
    assert tree(root) == {"f": b"def f():\n A\n B\n"}


@pytest.mark.parametrize("header", ["@@ ... @@", "@@ -l,s +l,s @@", "@@ -1,1 +1,1", "@@ @@"])
def test_a_stand_in_for_ranges_is_no_anchor_in_either_format(kit, root, header):
    plant(root, {"f": "a\n"})
    ok(patch(kit, v4a("*** Update File: f", header, "-a", "+b")))
    ok(patch(kit, f"--- a/f\n+++ b/f\n{header}\n-b\n+c\n"))
    assert tree(root) == {"f": b"c\n"}
