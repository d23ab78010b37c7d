import os

import pytest

from tests.changes.helpers import edit, mode, patch, tree, v4a, write
from tests.support import ok, plant, refused
from toolroll import Limits

STYLES = {
    "bom and crlf": (b"\xef\xbb\xbfa\r\n", "cls\n", b"\xef\xbb\xbfcls\r\n"),
    "bom sent too": (b"\xef\xbb\xbfa\n", "\ufeffb\n", b"\xef\xbb\xbfb\n"),
    "crlf sent for crlf": (b"a\r\n", "b\r\nc\n", b"b\r\nc\r\n"),
    "crlf sent for lf": (b"a\n", "b\r\n", b"b\n"),
    "no style to keep": (b"a", "b\r\nc\n", b"b\r\nc\n"),
    "empty": (b"", "b\r\n", b"b\r\n"),
    "emptied": (b"a\r\n", "", b""),
    "mixed": (b"a\nb\r\nc\n", "a\nb\nn\nc\n", b"a\nb\r\nn\r\nc\n"),
    "legacy": (b"se\xf1al\n", "se\xf1al \u20ac\n", b"se\xf1al \x80\n"),
    "utf-16": ("a\r\n".encode("utf-16"), "b\n", "b\r\n".encode("utf-16")),
    "strays": (b"\xc3\xa9\xc3\xa9\na\xff\n", "n\n\xe9\na\ufffd\n", b"n\n\xc3\xa9\na\xff\n"),
    "binary": (b"\0\r\n", "a\n", b"a\n"),
}


@pytest.mark.parametrize(("before", "content", "after"), STYLES.values(), ids=STYLES)
def test_an_existing_file_keeps_its_style(kit, root, before, content, after):
    plant(root, {"f": before})
    assert ok(write(kit, content)).startswith(f"Replaced f: {len(after)} byte")
    assert tree(root) == {"f": after}


def test_a_new_file_is_written_as_given_with_its_folders(kit, root):
    result = write(kit, "\ufeffa\r\n\xe9\n$1", "x/y/f")
    assert ok(result) == "Created x/y/f: 11 bytes"
    assert tree(root) == {"x": "folder", "x/y": "folder", "x/y/f": "\ufeffa\r\n\xe9\n$1".encode()}
    (root / "plain").touch()
    assert mode(root / "x/y/f") == mode(root / "plain")


def test_an_empty_file_and_the_longest_name_can_be_written(kit, root):
    ok(write(kit, "", "n" * 255))
    assert tree(root) == {"n" * 255: b""}


def test_odd_names_are_taken_as_the_tools_show_them(kit, root):
    ok(write(kit, "a", r"\xff\x0a"))
    assert os.listdir(os.fsencode(root)) == [b"\xff\n"]


@pytest.mark.parametrize(
    ("path", "content", "code"),
    [
        ("legacy", "\u4e16", "invalid_input"),
        ("strays", "\xe9 b\ufffd c\ufffd\n", "invalid_input"),
        ("new", "\ud800", "invalid_input"),
        ("new", {"on": True}, "invalid_input"),
        ("new", None, "invalid_input"),
        ("new/deep/" + "n" * 300, "a", "io_error"),
        ("new/", "a", "not_a_file"),
        ("", "a", "not_a_file"),
        ("dir", "a", "not_a_file"),
        ("pipe", "a", "not_a_file"),
        ("legacy/f", "a", "not_a_directory"),
        ("new", "a" * 101, "too_large"),
        ("dir/big", "a", "too_large"),
    ],
)
def test_a_refused_write_leaves_nothing(make_kit, root, path, content, code):
    plant(root, {"legacy": b"\xe9", "strays": b"\xc3\xa9\xc3\xa9 a\xff\n", "dir/big": "a" * 101})
    before = tree(root)
    os.mkfifo(root / "pipe")
    refused(write(make_kit(limits=Limits(edit_file_bytes=100)), content, path), code)
    (root / "pipe").unlink()
    assert tree(root) == before


def test_writing_the_same_content_leaves_the_file_alone(make_kit, root):
    plant(root, {"f": "a\r\n"})
    os.utime(root / "f", (1, 1))
    told = []
    result = write(make_kit(on_change=told.append), "a\n")
    assert "already" in ok(result)
    assert ((root / "f").stat().st_mtime, told, result.metadata["diff"]) == (1, [], "")


def read(kit, path="f"):
    return ok(kit.call_tool("read", {"path": path, "limit": 1}))


@pytest.mark.parametrize(
    "know", [read, lambda kit: ok(write(kit, "a\nb\n")), lambda kit: ok(edit(kit, "x", "b"))]
)
def test_a_change_from_outside_is_stale_until_it_is_read(kit, root, know):
    plant(root, {"f": "a\nx\n"})
    know(kit)
    was = (root / "f").stat()
    plant(root, {"f": "a\nB\n"})
    os.utime(root / "f", ns=(was.st_atime_ns, was.st_mtime_ns))
    refused(write(kit, "mine"), "stale_file")
    assert tree(root) == {"f": b"a\nB\n"}
    read(kit)
    ok(write(kit, "mine"))


def test_a_touch_a_deletion_and_own_changes_are_not_stale(kit, root):
    plant(root, {"f": "a\n"})
    read(kit)
    os.utime(root / "f", (1, 1))
    ok(write(kit, "b\n"))
    ok(edit(kit, "b", "c"))
    ok(patch(kit, v4a("*** Update File: f", "-c", "+d")))
    ok(write(kit, "e\n"))
    (root / "f").unlink()
    ok(write(kit, "f\n"))
    ok(write(kit, "g\n"))


def test_an_edit_a_move_or_another_name_does_not_hide_an_outside_change(kit, root):
    plant(root, {"f": "a\n"})
    (root / "link").symlink_to("f")
    read(kit)
    plant(root, {"f": "a\ntheirs\n"})
    ok(edit(kit, "a", "b"))
    refused(write(kit, "mine", "link"), "stale_file")
    ok(patch(kit, v4a("*** Update File: f", "*** Move to: g", "-b", "+c")))
    refused(write(kit, "mine", "g"), "stale_file")


def test_each_toolkit_knows_only_what_it_saw(make_kit, root):
    mine, other = make_kit(), make_kit()
    ok(write(mine, "a"))
    ok(write(other, "b"))
    refused(write(mine, "c"), "stale_file")


def test_a_dry_run_makes_no_folder_and_counts_as_no_knowledge(kit, root):
    result = kit.workspace.write("d/f", "a\n", dry_run=True)
    assert result.diff == "--- /dev/null\n+++ b/d/f\n@@ -0,0 +1 @@\n+a\n"
    assert tree(root) == {}
    plant(root, {"d/f": "theirs"})
    ok(write(kit, "b", "d/f"))
