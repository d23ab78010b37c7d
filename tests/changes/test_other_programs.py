"""Changes while another program writes the same files, or while the system refuses a call."""

import errno
import os

import pytest

from tests.changes.faults import EVERY_STEP, fault_at, plant_for_every_step
from tests.changes.helpers import edit, patch, tree, v4a
from tests.support import ok, plant, refused
from toolroll.text import diffs

UPDATE_A = ("*** Update File: a", "-old", "+new")


def append(path):
    with open(path, "a") as file:
        file.write("theirs\n")


@pytest.mark.parametrize(
    "last",
    [
        ("*** Update File: z", "-old", "+new"),
        ("*** Delete File: z",),
        ("*** Update File: z", "*** Move to: y"),
        ("*** Update File: z", "*** Move to: y", "-old", "+new"),
    ],
)
@pytest.mark.parametrize("has_twin", [False, True])
def test_a_write_to_a_later_file_fails_the_patch_whole(kit, root, last, has_twin):
    plant(root, {"a": "old\n", "z": "old\n"})
    if has_twin:
        os.link(root / "z", root.parent / "twin")
    with fault_at(0, lambda: append(root / "z"), after=True, calls=["replace"]):
        result = patch(kit, v4a(*UPDATE_A, *last))
    assert "changed z" in refused(result, "stale_file")
    assert tree(root) == {"a": b"old\n", "z": b"old\ntheirs\n"}


def test_a_file_made_meanwhile_is_not_replaced(kit, root):
    plant(root, {"a": "old\n"})
    with fault_at(0, lambda: append(root / "z"), after=True, calls=["replace"]):
        refused(patch(kit, v4a(*UPDATE_A, "*** Add File: z", "+new")), "stale_file")
    assert tree(root) == {"a": b"old\n", "z": b"theirs\n"}


def test_undoing_does_not_lose_a_write_either(kit, root):
    plant(root, dict.fromkeys("abz", "old\n"))
    others = ("*** Update File: b", "-old", "+new", "*** Delete File: z")
    with fault_at(1, lambda: [append(root / name) for name in "az"], calls=["replace"]):
        message = refused(patch(kit, v4a(*UPDATE_A, *others)), "io_error")
    assert message.endswith("has written there too: a.")
    assert tree(root) == {"a": b"new\ntheirs\n", "b": b"old\n", "z": b"old\ntheirs\n"}


@pytest.fixture
def access_fails(monkeypatch):
    """`os.access` as it is under a seccomp filter that refuses `faccessat2`."""
    monkeypatch.setattr(os, "access", lambda *args, **options: False)


def test_without_access_a_file_is_not_taken_for_read_only(kit, root, access_fails):
    plant(root, {"f": "old\n"})
    ok(edit(kit, "old", "new"))


@pytest.mark.parametrize("calls", [["replace"], ["stat"]])
def test_without_access_a_failed_patch_is_undone(kit, root, access_fails, calls):
    def fail():
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    plant_for_every_step(root)
    before = tree(root)
    for number in range(200):
        with fault_at(number, fail, calls=calls):
            result = patch(kit, EVERY_STEP)
        if not result.is_error:
            break
        assert "Nothing was changed" in result.text
        assert tree(root) == before
    assert number > 5


def test_an_approved_change_whose_diff_ran_out_of_time_is_not_stale(make_kit, root, monkeypatch):
    def out_of_time(old, splices):
        """What is left of a diff with no time to align lines: all removed, all added."""
        return [diffs.LineChange(0, old.text, "a\nB\nc\n")]

    def approve(request):
        assert "-a\n" in request.diff
        monkeypatch.undo()
        return True

    plant(root, {"f": "a\nb\nc\n"})
    kit = make_kit(approve=approve)
    monkeypatch.setattr(diffs, "line_changes", out_of_time)
    assert "-a\n" not in ok(edit(kit, "b", "B"))
    assert tree(root) == {"f": b"a\nB\nc\n"}
