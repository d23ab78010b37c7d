"""Where case is ignored, all spellings of a path are one file. Elsewhere they are not."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.changes.helpers import edit, patch, tree, v4a, write
from tests.support import ok, plant, refused


def update(path, old, new):
    return (f"*** Update File: {path}", f"-{old}", f"+{new}")


@pytest.mark.parametrize("other", ["docs/Notes.md", "DOCS/notes.md", "Docs/NOTES.MD"])
def test_a_patch_under_two_spellings_makes_both_changes(kit_on, site, other):
    kit = kit_on({"docs/notes.md": "a\nb\n"})
    result = patch(kit, v4a(*update("docs/notes.md", "a", "A"), *update(other, "b", "B")))
    assert ok(result).count("M ") == 1
    assert site.files() == {"docs/notes.md": "A\nB\n"}


@pytest.mark.parametrize("names", [("a.md", "A.md"), ("é.md", "É.md"), ("new/a", "NEW/A")])
@pytest.mark.parametrize("files", [{}, {"other": ""}])
def test_a_patch_cannot_add_one_file_twice(kit_on, site, names, files):
    steps = [line for name in names for line in (f"*** Add File: {name}", "+text")]
    refused(patch(kit_on(files), v4a(*steps)), "patch_failed")
    assert site.files() == files


def test_a_move_can_change_only_the_case(kit_on, site):
    kit = kit_on({"readme.md": "a\n"})
    ok(patch(kit, v4a("*** Update File: readme.md", "*** Move to: README.md", "-a", "+b")))
    assert site.files() == {"README.md": "b\n"}
    ok(patch(kit, v4a("*** Delete File: README.md", "*** Add File: Readme.md", "+c")))
    assert site.files() == {"Readme.md": "c\n"}


def test_parallel_edits_under_several_spellings_all_land(kit_on, site):
    kit = kit_on({"notes.md": "".join(f"<{n}>\n" for n in range(24))})
    names = ("notes.md", "Notes.md", "NOTES.MD")
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda n: edit(kit, f"<{n}>", f"[{n}!]", names[n % 3]), range(24)):
            ok(result)
    assert list(site.files().values()) == ["".join(f"[{n}!]\n" for n in range(24))]


def test_a_read_counts_under_every_spelling(kit_on, site):
    kit = kit_on({"notes.md": "a\n"}, require_read_before_write=True)
    ok(kit.call_tool("read", {"path": "Notes.md"}))
    site.plant({"notes.md": "theirs\n"})
    refused(write(kit, "mine\n", "notes.md"), "stale_file")
    ok(kit.call_tool("read", {"path": "notes.md"}))
    ok(write(kit, "mine\n", "NOTES.md"))
    ok(write(kit, "mine again\n", "Notes.md"))


def test_an_edit_keeps_the_name_as_it_is_stored(kit_on, site):
    ok(edit(kit_on({"notes.md": "a\n"}), "a", "b", "NOTES.md"))
    assert site.files() == {"notes.md": "b\n"}


def test_where_case_matters_they_are_two_files(make_kit, root):
    plant(root, {"a": "1\n", "A": "2\n"})
    if len(tree(root)) == 1:
        pytest.skip("the temporary folder ignores case")
    kit = make_kit(require_read_before_write=True)
    ok(kit.call_tool("read", {"path": "a"}))
    refused(write(kit, "", "A"), "not_read")
    ok(kit.call_tool("read", {"path": "A"}))
    added = ("*** Add File: b", "+b", "*** Add File: B", "+B")
    ok(patch(kit, v4a(*update("a", 1, 3), *update("A", 2, 4), *added)))
    assert tree(root) == {"a": b"3\n", "A": b"4\n", "b": b"b\n", "B": b"B\n"}
