import asyncio
import errno
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.changes.faults import CALLS, EVERY_STEP, fault_at, plant_for_every_step
from tests.changes.helpers import edit, identities, in_own_process, mode, patch, tree, v4a, write
from tests.support import body, linux_only, ok, plant, refused
from toolroll import ToolError
from toolroll.changes import planning
from toolroll.concurrency import cancellation
from toolroll.requests import DeleteFile, Edit, EditFile, InsertLines, PatchFile, WriteFile
from toolroll.workspace import operations_of

CHANGES = {
    "edit": lambda kit, path: edit(kit, "old", "new", path),
    "write": lambda kit, path: write(kit, "new\n", path),
    "patch": lambda kit, path: patch(kit, v4a(f"*** Update File: {path}", "-old", "+new")),
}
each_tool = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@each_tool
@linux_only
def test_mode_owner_and_attributes_survive(kit, root, change):
    plant(root, {"f": "old\n"})
    if os.geteuid() == 0:
        os.chown(root / "f", 1234, 4321)
    (root / "f").chmod(0o4750)
    os.setxattr(root / "f", "user.note", b"kept")
    before = identities(root)["f"]
    ok(change(kit, "f"))
    assert identities(root)["f"][:3] == before[:3]
    assert os.getxattr(root / "f", "user.note") == b"kept"
    assert tree(root) == {"f": b"new\n"}


@each_tool
def test_links_of_both_kinds_survive(kit, root, change):
    plant(root, {"base": "old\n"})
    (root / "cur").symlink_to("base")
    os.link(root / "base", root / "twin")
    result = change(kit, "cur")
    assert tree(root) == {"base": b"new\n", "twin": b"new\n", "cur": ("link", "base")}
    assert result.metadata["diff"].startswith("--- a/base\n")
    assert result.metadata["paths"] == ["cur"]


def test_a_write_through_a_dangling_link_makes_its_target(kit, root):
    (root / "link").symlink_to("d/f")
    ok(write(kit, "a", "link"))
    assert tree(root) == {"link": ("link", "d/f"), "d": "folder", "d/f": b"a"}


def test_deleting_or_moving_a_link_spares_its_target(kit, root):
    plant(root, {"base": "old\n"})
    for name in ("one", "two", "three"):
        (root / name).symlink_to("base")
    moved = ("*** Update File: two", "*** Move to: d/two", "-old", "+new")
    renamed = ("*** Update File: three", "*** Move to: four")
    refused(patch(kit, v4a(*renamed, "*** Update File: four", "+x")), "patch_failed")
    result = patch(kit, v4a("*** Delete File: one", *moved, *renamed))
    assert body(result) == ["D one", "D two", "A d/two", "M four"]
    after = {"base": b"old\n", "d": "folder", "d/two": b"new\n", "four": ("link", "base")}
    assert tree(root) == after


def test_two_names_of_one_file_in_a_patch_both_take_effect(kit, root):
    plant(root, {"a": "1\n2\n"})
    os.link(root / "a", root / "b")
    ok(patch(kit, v4a("*** Update File: a", "-1", "+x", "*** Update File: b", "-2", "+y")))
    assert tree(root) == {"a": b"x\ny\n", "b": b"x\ny\n"}


@pytest.mark.parametrize("chunk", [(), ("-old", "+new")])
def test_a_move_keeps_the_mode(kit, root, chunk):
    plant(root, {"f": "old\n"})
    (root / "f").chmod(0o710)
    ok(patch(kit, v4a("*** Update File: f", "*** Move to: g", *chunk)))
    assert mode(root / "g") == 0o710


def no_space():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupt():
    raise KeyboardInterrupt


def cancel():
    cancellation.current().cancel()


DONE = {
    "plain": b"new\n",
    "linked": b"longer than before\n",
    "linked twin": b"longer than before\n",
    "made": "folder",
    "made/deep": "folder",
    "made/deep/file": b"new\n",
    "made/moved": b"old\n",
    "made/both": b"n\n",
    "both twin": b"n\n",
    "pointer": b"new\n",
    "blocker": "folder",
    "blocker/inner": b"new\n",
}


@pytest.mark.parametrize("nameless_files", [True, False])
@pytest.mark.parametrize(
    ("strike", "after"), [(no_space, False), (interrupt, False), (interrupt, True), (cancel, False)]
)
def test_a_fault_at_any_step_leaves_the_tree_as_it_was(
    kit, root, monkeypatch, strike, after, nameless_files
):
    if not nameless_files:
        monkeypatch.delattr(os, "O_TMPFILE")
    plant_for_every_step(root)
    before = tree(root), identities(root)
    # Unlinking is tidying after success, and an interrupt right after open leaks a descriptor.
    calls = [name for name in CALLS if name != "unlink" and not (after and name == "open")]
    broken = set()
    for number in itertools.count():
        token = cancellation._current.set(cancellation.Token())
        try:
            with fault_at(number, strike, after=after, calls=calls) as struck:
                kit.workspace.apply_patch(EVERY_STEP)
            break
        except (ToolError, KeyboardInterrupt):
            assert (tree(root), identities(root)) == before, (number, struck)
            broken.update(struck)
            assert struck
        finally:
            cancellation._current.reset(token)
    assert broken == set(calls)
    assert tree(root) == DONE


def test_a_rollback_that_fails_names_what_it_left(kit, root, monkeypatch):
    plant(root, {"a": "old\n", "b": "old\n"})
    real, calls = os.replace, itertools.count()
    monkeypatch.setattr(os, "replace", lambda *a, **k: no_space() if next(calls) else real(*a, **k))
    result = patch(kit, v4a("*** Update File: a", "-old", "+new", "*** Add File: c", "+new"))
    assert "check: a." in refused(result, "io_error")
    assert result.metadata["paths"] == ["a"]
    assert sorted(tree(root).values()) == [b"new\n", b"old\n", b"old\n"]


def test_a_file_system_without_hard_links_still_moves_and_rolls_back(kit, root, monkeypatch):
    def refuse(*args, **options):
        raise OSError(errno.EPERM, "no links here")

    plant(root, {"a": "old\n", "b": "old\n"})
    monkeypatch.delattr(os, "O_TMPFILE")
    monkeypatch.setattr(os, "link", refuse)
    text = v4a("*** Update File: a", "-old", "+new", "*** Update File: b", "*** Move to: c")
    with fault_at(2, no_space, calls=["replace"]):
        refused(patch(kit, text), "io_error")
    assert tree(root) == {"a": b"old\n", "b": b"old\n"}
    ok(patch(kit, text))
    assert tree(root) == {"a": b"new\n", "c": b"old\n"}


@pytest.mark.parametrize("path", ["f", "new"])
def test_what_another_program_writes_meanwhile_is_not_lost(kit, root, path):
    plant(root, {"f": "old\n"})
    with fault_at(0, lambda: plant(root, {path: "theirs\n"}), calls=["pwrite"]):
        refused(write(kit, "mine\n", path), "stale_file")
    assert tree(root) == {"f": b"old\n", path: b"theirs\n"}


def test_a_kill_at_any_step_leaves_only_whole_files(tmp_path):
    script = """
        import itertools, os, signal, sys
        from tests.changes.faults import fault_at
        from tests.changes.helpers import tree, v4a
        from tests.support import plant
        from toolroll import Workspace

        steps = ["*** Update File: a", "-old", "+new", "*** Update File: b", "*** Move to: c"]
        Workspace(sys.argv[1]).write("warm", "", dry_run=True)
        for number in itertools.count():
            root = f"{sys.argv[1]}/{number}"
            plant(root, {"a": "old\\n", "b": "moved\\n"})
            if (child := os.fork()) == 0:
                with fault_at(number, lambda: os.kill(os.getpid(), signal.SIGKILL)):
                    Workspace(root).apply_patch(v4a(*steps))
                os._exit(0)
            status = os.waitpid(child, 0)[1]
            left = tree(root)
            assert set(left.values()) <= {b"old\\n", b"new\\n", b"moved\\n"}, left
            assert "a" in left and ("b" in left or "c" in left), left
            if status == 0:
                break
        print(number)
    """
    assert int(in_own_process(script, tmp_path)) > 8


def test_a_full_disk_changes_nothing(root):
    script = """
        import os, resource, signal, sys
        from tests.changes.helpers import patch, tree, v4a, write
        from tests.support import plant, refused
        from toolroll import Toolkit

        root = sys.argv[1]
        plant(root, {"a": "old\\n", "linked": "old\\n"})
        os.link(f"{root}/linked", f"{root}/twin")
        before, kit, big = tree(root), Toolkit(root), "x" * 200_000
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        for path in ("a", "linked", "d/new"):
            assert path in refused(write(kit, big, path), "io_error")
        text = v4a("*** Update File: a", "-old", "+new", "*** Update File: linked", "+" + big)
        refused(patch(kit, text), "io_error")
        assert tree(root) == before
    """
    in_own_process(script, root)


def test_permissions_are_obeyed_and_another_owner_is_kept():
    script = """
        import os, shutil, tempfile
        from pathlib import Path
        from tests.changes.helpers import edit, identities, patch, tree, v4a
        from tests.support import body, ok, plant, refused
        from toolroll import Toolkit

        root = Path(tempfile.mkdtemp())
        plant(root, dict.fromkeys(["ok", "frozen", "shut/f", "theirs"], "old\\n"))
        kit = Toolkit(root)
        refused(edit(kit, "olde", "new", "ok"), "no_match")  # Imports while it still may.
        for name, mode in {"frozen": 0o444, "shut": 0o555, "theirs": 0o666}.items():
            (root / name).chmod(mode)
        me = os.geteuid()
        if me == 0:
            for name in (".", "ok", "frozen", "shut", "shut/f"):
                os.chown(root / name, 1234, os.getegid())
            os.seteuid(1234)
        try:
            before = tree(root)
            assert "read-only" in refused(edit(kit, "old", "new", "frozen"), "io_error")
            for last in ("*** Add File: shut/new", "*** Delete File: shut/f"):
                text = v4a("*** Update File: ok", "-old", "+new", last)
                assert "Nothing was changed" in refused(patch(kit, text), "io_error")
            assert tree(root) == before
            ok(edit(kit, "old", "new", "theirs"))
            assert tree(root) == {**before, "theirs": b"new\\n"}
            assert identities(root)["theirs"][1] == me
        finally:
            os.seteuid(me)
            (root / "shut").chmod(0o755)
            shutil.rmtree(root)
    """
    in_own_process(script)


def test_a_wide_patch_needs_few_descriptors(root):
    script = """
        import os, resource, sys
        from tests.changes.helpers import v4a
        from toolroll import Workspace

        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        Workspace(sys.argv[1]).apply_patch(v4a(*(f"*** Add File: {n}/f" for n in range(200))))
    """
    in_own_process(script, root)
    assert len(tree(root)) == 400


@pytest.mark.parametrize("approve", [None, lambda request: True])
def test_fifty_parallel_changes_of_one_file_all_land(make_kit, root, approve):
    plant(root, {"f": "".join(f"<{n}>\n" for n in range(50))})
    (root / "link").symlink_to("f")
    kits = [make_kit(approve=approve) for _ in range(3)]

    def change(n):
        kit, path = kits[n % 3], ("f", "link", root / "f", "./f")[n % 4]
        if n % 5:
            return ok(edit(kit, f"<{n}>", f"[{n}]", str(path)))
        return ok(patch(kit, v4a(f"*** Update File: {path}", f"-<{n}>", f"+[{n}]")))

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(change, range(50)))
    assert tree(root)["f"].decode() == "".join(f"[{n}]\n" for n in range(50))
    assert len(tree(root)) == 2


def test_parallel_edits_through_hard_links_all_land(kit, root):
    plant(root, {"0": "".join(f"<{n}>\n" for n in range(40))})
    for name in "123":
        os.link(root / "0", root / name)
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda n: ok(edit(kit, f"<{n}>", "", str(n % 4))), range(40)))
    assert tree(root) == dict.fromkeys("0123", b"\n" * 40)


def test_patches_that_name_files_in_opposite_orders_do_not_deadlock(kit, root):
    plant(root, {"a": "", "b": ""})

    def append(n):
        steps = [(f"*** Update File: {name}", f"+{n}") for name in ("ab", "ba")[n % 2]]
        ok(patch(kit, v4a(*steps[0], *steps[1])))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(append, range(48)))
    assert tree(root)["a"] == tree(root)["b"]
    assert sorted(map(int, tree(root)["a"].split())) == list(range(48))


def while_planning(monkeypatch, workspace, work):
    """Makes a change that has `work(plan)` in place of its planning."""
    plan_change = planning.plan_change

    def once(plan, request):
        monkeypatch.setattr(planning, "plan_change", plan_change)
        work(plan)

    monkeypatch.setattr(planning, "plan_change", once)
    workspace.write("f", "")


def test_a_call_that_waits_for_a_lock_can_be_cancelled_and_other_files_go_on(
    kit, root, monkeypatch
):
    plant(root, {"f": "old\n"})
    holding, release = threading.Event(), threading.Event()

    def hold(draft):
        draft.find("f")
        holding.set()
        release.wait(60)

    async def cancelled():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(kit.acall_tool("write", {"path": "f", "content": "new"}), 0.1)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(while_planning, monkeypatch, kit.workspace, hold)
        holding.wait(60)
        asyncio.run(cancelled())
        ok(write(kit, "other", "g"))
        release.set()
    assert tree(root) == {"f": b"old\n", "g": b"other"}


def test_a_forked_child_does_not_inherit_held_locks(root):
    script = """
        import os, sys
        from toolroll import Workspace

        from toolroll.changes import planning

        workspace = Workspace(sys.argv[1])
        plan_change = planning.plan_change

        def fork_while_holding(draft, request):
            planning.plan_change = plan_change
            draft.find("f")
            if (child := os.fork()) == 0:
                workspace.write("f", "child")
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0

        planning.plan_change = fork_while_holding
        workspace.write("f", "")
    """
    in_own_process(script, root)
    assert tree(root) == {"f": b"child"}


@pytest.mark.parametrize(
    ("change", "after"),
    [
        (InsertLines("f", 0, "n"), b"n\r\na\r\nb"),
        (InsertLines("f", 1, "n\n\n"), b"a\r\nn\r\n\r\nb"),
        (InsertLines("f", 2, "n\r\n"), b"a\r\nb\r\nn"),
        (WriteFile("f", b"\0raw\n"), b"\0raw\n"),
        (PatchFile("update", "f", "@@ a\n-b\n+c\n"), b"a\r\nc"),
        (DeleteFile("f"), None),
    ],
)
def test_the_changes_for_adapters_keep_the_same_rules(kit, root, change, after):
    plant(root, {"f": "a\r\nb"})
    operations_of(kit.workspace).change(change)
    assert tree(root).get("f") == after


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda: InsertLines("f", 2, "n"), "invalid_input"),
        (lambda: EditFile("f", [Edit("a b", "c")], exact=True), "no_match"),
        (lambda: PatchFile("add", "g", "+x\n*** Delete File: f"), "patch_failed"),
        (lambda: PatchFile("update", "f", "*** Move to: g"), "patch_failed"),
        (lambda: DeleteFile("g"), "not_found"),
    ],
)
def test_the_changes_for_adapters_refuse_cleanly(kit, root, change, code):
    plant(root, {"f": "a  b\n"})
    with pytest.raises(ToolError) as raised:
        operations_of(kit.workspace).change(change())
    assert raised.value.code == code
    assert tree(root) == {"f": b"a  b\n"}


@pytest.mark.parametrize(("doomed", "rows"), [("f", "D f"), ("link", "D link\nM f")])
def test_a_file_changed_through_a_link_is_reported_by_a_name_that_is_true(kit, root, doomed, rows):
    plant(root, {"f": "old\n"})
    (root / "link").symlink_to("f")
    text = v4a("*** Update File: link", "+new", f"*** Delete File: {doomed}")
    assert "\n".join(body(patch(kit, text))) == rows


def test_a_moved_link_that_another_leads_to_is_not_edited_as_text(kit, root):
    plant(root, {"f": "old\n"})
    (root / "link").symlink_to("f")
    (root / "dangling").symlink_to("n")
    text = v4a("*** Update File: link", "*** Move to: n", "*** Update File: dangling", "+new")
    assert "n is a link that this patch moves" in refused(patch(kit, text), "patch_failed")
