"""Changes while the disk, the folders or the process's resources give way."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.changes.faults import EVERY_STEP, fault_at, plant_for_every_step
from tests.changes.helpers import edit, in_own_process, patch, tree, v4a, write
from tests.support import PROJECT, ok, plant, refused
from toolroll.storage.disk import DiskWriter
from toolroll.text import work_limit

PRELUDE = """
import os, resource, subprocess, sys
from pathlib import Path
from tests.changes.faults import EVERY_STEP, fault_at, plant_for_every_step
from tests.changes.helpers import edit, identities, patch, tree, v4a
from tests.support import ok, plant, refused
from toolroll import Toolkit

root = Path(sys.argv[1])
"""


def with_own_mounts(script, root):
    unshare = ["unshare", "--map-root-user", "--mount"]
    probe = [*unshare, "mount", "-t", "tmpfs", "none", root]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    command = [*unshare, sys.executable, "-c", PRELUDE + textwrap.dedent(script), root]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr


def test_running_out_of_blocks_or_inodes_at_any_step_changes_nothing(root):
    script = """
        for option, least in (("nr_blocks", 6), ("nr_inodes", 10)):
            for room in range(least, 40):
                (disk := root / f"{option}{room}").mkdir()
                mount = ["mount", "-t", "tmpfs", "-o", f"{option}={room}", "none", disk]
                subprocess.run(mount, check=True)
                plant_for_every_step(disk)
                before = tree(disk), identities(disk)
                with Toolkit(disk) as kit:
                    if not (result := patch(kit, EVERY_STEP)).is_error:
                        break
                assert "No space left on device. Nothing was changed." in result.text
                assert (tree(disk), identities(disk)) == before
            assert room > least and not result.is_error
    """
    with_own_mounts(script, root)


def test_a_file_that_is_a_mount_point_is_rewritten_in_place(root):
    script = """
        plant(root, {"f": "", "host": "a\\n", "g": "a\\n"})
        for source, target in (("host", "f"), ("g", "g")):
            subprocess.run(["mount", "--bind", root / source, root / target], check=True)
        kit = Toolkit(root)
        ok(edit(kit, "a", "b"))
        failing = v4a("*** Update File: f", "-b", "+c", "*** Delete File: g")
        assert "Nothing was changed" in refused(patch(kit, failing), "io_error")
        assert tree(root) == {"f": b"b\\n", "host": b"b\\n", "g": b"a\\n"}
    """
    with_own_mounts(script, root)


def test_a_change_is_undone_though_no_descriptor_is_left(root):
    script = """
        plant(root, {"a": "old\\n", "d/b": "old\\n"})
        before, kit = tree(root), Toolkit(root)
        text = v4a("*** Update File: a", "+n", "*** Add File: n/c", "*** Update File: d/b", "+n")
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)

        def exhaust():
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))

        with fault_at(1, exhaust, after=True, calls=["replace"]):
            result = patch(kit, text)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert "Nothing was changed" in refused(result, "io_error")
        assert tree(root) == before
        ok(patch(kit, text))
    """
    in_own_process(PRELUDE + textwrap.dedent(script), root)


def test_a_change_is_undone_though_its_folder_was_swapped_for_a_link(kit, root, tmp_path):
    plant(tmp_path, {"ws/d/a": "old\n", "ws/d/b": "old\n", "out/a": "out\n", "out/b": "out\n"})

    def swap():
        (root / "d").rename(root / "e")
        (root / "d").symlink_to("../out")

    text = v4a("*** Update File: d/a", "+new", "*** Update File: d/b", "+new")
    with fault_at(0, swap, after=True, calls=["replace"]):
        assert "Nothing was changed" in patch(kit, text).text
    assert tree(root / "e") == {"a": b"old\n", "b": b"old\n"}
    assert tree(tmp_path / "out") == {"a": b"out\n", "b": b"out\n"}


def test_a_file_that_becomes_a_link_is_not_read_as_its_target_name(kit, root, monkeypatch):
    plant(root, {"f": "old\n"})
    inspect = DiskWriter.inspect

    def after_a_swap(self, location):
        (root / "f").unlink()
        (root / "f").symlink_to("elsewhere")
        return inspect(self, location)

    monkeypatch.setattr(DiskWriter, "inspect", after_a_swap)
    assert "replacing f" in refused(edit(kit, "old", "new"), "stale_file")


@pytest.mark.parametrize("path", ["d/e/" + "n" * 300, "d/" + "n" * 300 + "/f"])
def test_a_name_that_is_too_long_leaves_no_new_folder(kit, root, path):
    assert "too long. Nothing was changed" in refused(write(kit, "", path), "io_error")
    assert tree(root) == {}


def test_a_deleted_root_is_told_and_a_new_one_is_used(kit, root):
    root.rmdir()
    assert "no longer exists" in refused(write(kit, "x"), "not_found")
    assert not root.exists()
    root.mkdir()
    ok(write(kit, "x"))


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_no_descriptor_outlives_a_change(root):
    script = """
        plant_for_every_step(root)
        kit, before = Toolkit(root), os.listdir("/proc/self/fd")
        refused(patch(kit, v4a("*** Add File: d/a", "*** Add File: e/" + "n" * 300)), "io_error")
        ok(patch(kit, EVERY_STEP))
        assert os.listdir("/proc/self/fd") == before
    """
    in_own_process(PRELUDE + textwrap.dedent(script), root)


def test_planning_that_works_for_too_long_changes_nothing(kit, root, monkeypatch):
    plant_for_every_step(root)
    before = tree(root)
    monkeypatch.setattr(work_limit, "_MAX_SECONDS", -1.0)
    for result in (patch(kit, EVERY_STEP), edit(kit, "old", "new", "plain")):
        assert "fewer" in refused(result, "timeout")
    assert tree(root) == before
