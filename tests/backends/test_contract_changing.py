"""What edit, write, apply_patch and remember do on every backend that can be written."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.backends.sites import WRITABLE
from tests.support import body, ok, refused

pytestmark = pytest.mark.parametrize("kind", WRITABLE)


def patch(kit, *lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return kit.call_tool("apply_patch", {"patch": text})


@pytest.mark.parametrize(
    "before",
    [b"\xef\xbb\xbfa\r\nk=1\nz", b"gr\xfcn\nk=1\n", "é\r\nk=1\r\n".encode("utf-16")],
    ids=["mixed", "legacy", "wide"],
)
def test_an_edit_changes_only_its_bytes(opened, before):
    kit, site = opened({"f": before})
    assert "+k=2" in kit.workspace.edit("f", "k=1", "k=2").diff
    assert site.tree() == {"f": before.replace(b"1", b"2")}


def test_a_failed_edit_changes_nothing(opened):
    kit, site = opened({"f": "a\na\nb\n"})
    edits = [{"old_string": "b", "new_string": "c"}, {"old_string": "a", "new_string": "d"}]
    refused(kit.call_tool("edit", {"path": "f", "edits": edits}), "ambiguous_match")
    assert site.tree() == {"f": b"a\na\nb\n"}


def test_write_makes_folders_and_keeps_a_files_line_endings(opened):
    kit, site = opened({"old": "a\r\n"})
    kit.workspace.write("old", "b\nc\n")
    kit.workspace.write("x/y/new", "d\n")
    kit.workspace.write("x/empty", "")
    assert site.tree() == {"old": b"b\r\nc\r\n", "x/y/new": b"d\n", "x/empty": b""}


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("../out", "path_escape"),
        (".git/hooks/pre-commit", "denied"),
        ("a.key", "denied"),
        ("src", "not_a_file"),
        ("src/a/below", "not_a_directory"),
    ],
)
def test_a_write_in_the_wrong_place_is_refused(opened, path, code):
    kit, site = opened({"src/a": "a"}, deny=["*.key"])
    refused(kit.call_tool("write", {"path": path, "content": "x"}), code)
    assert site.tree() == {"src/a": b"a"}
    assert not site.fs.exists(site.base.removesuffix("ws") + "out")


def test_a_patch_adds_updates_moves_and_deletes(opened):
    kit, site = opened({"keep": "1\n", "from": "2\n", "gone": "3\n"})
    done = patch(
        kit,
        *("*** Add File: d/new", "+0"),
        *("*** Update File: keep", "-1", "+one"),
        *("*** Update File: from", "*** Move to: e/to", "-2", "+two"),
        "*** Delete File: gone",
    )
    assert [line[0] for line in body(done)] == ["A", "M", "M", "D"]
    assert site.tree() == {"d/new": b"0\n", "keep": b"one\n", "e/to": b"two\n"}


def test_a_patch_with_a_bad_hunk_changes_nothing(opened):
    kit, site = opened({"a": "1\n"})
    failed = patch(kit, "*** Add File: new", "+0", "*** Update File: a", "-absent", "+x")
    refused(failed, "patch_failed")
    assert site.tree() == {"a": b"1\n"}


def test_a_patch_can_turn_a_file_into_a_folder(opened):
    kit, site = opened({"a": "1\n"})
    ok(patch(kit, "*** Delete File: a", "*** Add File: a/b", "+2"))
    assert site.tree() == {"a/b": b"2\n"}


def test_a_patch_can_turn_a_folder_into_a_file(opened):
    kit, site = opened({"a/b": "1\n", "a/c/d": "2\n"})
    steps = ("*** Delete File: a/c/d", "*** Update File: a/b", "*** Move to: a")
    refused(patch(kit, *steps[1:]), "patch_failed")
    ok(patch(kit, *steps))
    assert site.tree() == {"a": b"1\n"}


def test_a_name_with_wildcards_is_only_itself(opened):
    kit, site = opened({"[ab]": "1\n", "*": "2\n", "a": "3\n"})
    ok(patch(kit, "*** Delete File: *", "*** Update File: [ab]", "*** Move to: ?", "-1", "+4"))
    assert site.tree() == {"?": b"4\n", "a": b"3\n"}


def test_the_root_outlasts_its_last_file(opened):
    kit, site = opened({"only": "1\n"})
    ok(patch(kit, "*** Delete File: only"))
    assert kit.workspace.list().entries == ()
    kit.workspace.write("next", "2")
    assert site.tree() == {"next": b"2"}


def test_searches_and_reads_see_what_changed_behind_them(opened):
    kit, site = opened({"a": "old one\nmore\n", "b": "old two\n"})
    assert kit.workspace.grep("old", mode="files").paths == ("a", "b")
    assert kit.workspace.read("a", limit=1).lines == ("old one",)
    site.put({"a": "new one\nmore\n", "d/c": "new three\n", ".ignore": "b\n"})
    assert kit.workspace.read("a", limit=1).lines == ("new one",)
    assert kit.workspace.grep("new|old").paths == ("a", "d/c")


def test_a_write_over_an_unseen_change_is_stale(opened):
    kit, site = opened({"a": "1"})
    kit.workspace.read("a")
    site.put({"a": "2"})
    refused(kit.call_tool("write", {"path": "a", "content": "3"}), "stale_file")
    assert site.tree() == {"a": b"2"}


def test_gates_apply(opened):
    asked, changed = [], []
    kit, site = opened(
        {"a": "1\n"},
        require_read_before_write=True,
        approve=lambda request: asked.append(request.diff) or True,
        on_change=changed.append,
    )
    edit = {"path": "a", "old_string": "1", "new_string": "2"}
    refused(kit.call_tool("edit", edit), "not_read")
    ok(kit.call_tool("read", {"path": "a"}))
    ok(kit.call_tool("edit", edit))
    assert (["-1\n+2" in diff for diff in asked], changed) == ([True], [["a"]])
    assert site.tree() == {"a": b"2\n"}


def test_parallel_edits_all_land(opened):
    kit, site = opened({"a": "".join(f"<{n}>\n" for n in range(16))})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: kit.workspace.edit("a", f"<{n}>", f"({n})"), range(16)))
    assert site.tree() == {"a": "".join(f"({n})\n" for n in range(16)).encode()}


def test_what_is_remembered_is_recalled(opened):
    kit, site = opened({"a": ""})
    note = kit.workspace.remember("Releases need two approvals.")
    assert kit.workspace.remember("Releases need two approvals.") == note
    assert site.tree() == {"a": b"", note.path: b"Releases need two approvals.\n"}
    assert [p.path for p in kit.workspace.recall("approvals").passages] == [note.path]
