"""git in the sandbox: it commits, and commands cannot make it run their code outside."""

from tempfile import TemporaryDirectory

import pytest

from tests.sandbox.commands import GIT, fails, guarded, only, works
from tests.shell.processes import eventually
from tests.support import git, plant
from toolroll import Sandbox, ToolError


def test_a_worktree_and_a_subfolder(sandboxed, kit, root, outside):
    plant(outside, {"sub/a": ""})
    git(outside, "init")
    git(outside, "add", ".")
    git(outside, "commit", "-m", "first")
    git(outside, "worktree", "add", root)
    for folder in (root, outside / "sub"):
        inside = sandboxed(folder)
        works(inside, f"echo x > new && git add new && {GIT} commit -m second")
        assert git(folder, "log", "-1", "--format=%s") == b"second\n"
        guarded(inside, kit, f"echo x > {outside}/top")
    works(inside, "git worktree add -q made && git worktree remove made")


@only("both", "landlock")
def test_what_a_repository_has_in_the_real_tmp_stays_in_sight(sandboxed, root):
    with TemporaryDirectory(dir="/tmp") as source, TemporaryDirectory(dir="/tmp") as linked:
        git(source, "init")
        git(source, "commit", "--allow-empty", "-m", "first")
        git(root, "clone", "--shared", source, ".")
        git(root, "worktree", "add", "--detach", linked)
        inside = sandboxed()
        assert works(inside, "git worktree prune --verbose") == ""
        assert works(inside, "git log --format=%s") == "first"


@only("both")
def test_a_worktree_that_is_out_of_sight_is_not_pruned(sandboxed, root, outside):
    git(root, "init")
    git(root, "commit", "--allow-empty", "-m", "first")
    inside = sandboxed(sandbox=Sandbox(hidden=[outside]))
    with TemporaryDirectory(dir="/tmp") as later:
        for linked in (later, outside):
            git(root, "worktree", "add", "--detach", linked)
            inside.workspace.bash("git worktree prune")
            assert git(linked, "status", "-sb") == b"## HEAD (no branch)\n"
    works(inside, "git worktree add -q /tmp/own")
    works(inside, f"{GIT} -C /tmp/own commit --allow-empty -m two && git worktree remove /tmp/own")


@only("both", "landlock")
def test_a_git_file_that_is_not_pointed_back_at(sandboxed, kit, root, outside):
    git(outside, "init")
    fake = {"HEAD": "", "gitdir": f"{root}/.git", "commondir": f"{outside}/.git"}
    plant(root / "fake", fake)
    for target in (outside / ".git", root / "fake"):
        (root / ".git").write_text(f"gitdir: {target}\n")
        guarded(sandboxed(), kit, f"echo x > {outside}/.git/new")


@only("both", "namespaces")
def test_hooks_and_configuration_are_read_only(sandboxed, kit, root):
    git(root, "init", "--template=")
    git(root, "config", "core.hooksPath", ".husky")
    plant(root, {".husky/a": ""})
    inside = sandboxed(sandbox=Sandbox(require=["git"]))
    works(inside, f"git add . && {GIT} commit -m one && git checkout -b other && git gc -q")
    # The second round finds the file that the first replaced from outside.
    for _ in range(2):
        assert "read-only" in guarded(inside, kit, "git config a.b c")
    guarded(inside, kit, "echo x > .git/hooks/pre-commit")
    guarded(inside, kit, "echo x > .husky/pre-commit")
    guarded(inside, kit, "mv .git/hooks .git/old")
    guarded(inside, kit, "mv .git old")


@only("both")
def test_a_root_that_is_a_folder_of_repositories(sandboxed, kit, root, outside):
    git(outside, "init")
    git(outside, "commit", "--allow-empty", "-m", "first")
    git(outside, "worktree", "add", root / "linked")
    git(root, "init", "own")
    inside = sandboxed(sandbox=Sandbox(require=["git"]))
    works(inside, f"cd own && touch a && git add a && {GIT} commit -qm one")
    for path in ("own/.git/hooks/pre-commit", "own/.git/config", f"{outside}/.git/new"):
        guarded(inside, kit, f"echo >> {path}")


@only("both")
def test_all_that_the_configuration_leads_to_is_read_only(sandboxed, kit, root, own_home):
    git(root, "init")
    git(root, "config", "extensions.worktreeConfig", "true")
    git(root, "config", "include.path", "../first")
    git(root, "config", "difftool.a.path", "../plain")
    files = {
        "first": '[includeIf "gitdir:/"] path = "conf/the second" ; a comment',
        "conf/the second": "[Core]\n\thooksPath = absent # not made yet",
        "dotfiles/gitconfig": "",
        "scripts/check": "",
        "plain": "",
    }
    plant(root, files)
    (own_home / ".gitconfig").symlink_to(root / "dotfiles/gitconfig")
    (root / ".git/hooks/pre-push").symlink_to("../../scripts/check")
    assert git(root, "config", "core.hooksPath") == b"absent\n"
    inside = sandboxed(sandbox=Sandbox(require=["git"]))
    for path in (*files.keys() - {"plain"}, "absent/pre-commit", ".git/config.worktree"):
        guarded(inside, kit, f"echo >> '{path}'")
    works(inside, "touch plain scripts/other conf/other")


@only("both")
@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("include.path", "../absent", "absent does not exist"),
        ("core.hooksPath", "link/hooks", "link is a link"),
        ("core.hooksPath", ".", "must stay writable"),
    ],
)
def test_what_cannot_be_made_read_only_is_reported(sandboxed, root, name, value, reason):
    git(root, "init")
    git(root, "config", name, value)
    plant(root, {"real/hooks/a": ""})
    (root / "link").symlink_to("real")
    works(sandboxed(), "touch a")
    with pytest.raises(ToolError, match=f"git is required, but .*{reason}"):
        sandboxed(sandbox=Sandbox(require=["git"]))


@only("both", "namespaces")
def test_git_cannot_be_pointed_at_other_configuration(sandboxed, kit, root):
    git(root, "init")
    inside, pointer = sandboxed(), root / ".git/commondir"
    works(inside, "cp -r .git other && git config -f other/config planted.key yes")
    point = "echo ../other > .git/commondir"
    assert "removed a commondir" in inside.workspace.bash(point).notices[0]
    assert b"planted" not in git(root, "config", "--list")
    inside.workspace.bash(f"until [ -e go ]; do sleep 0.01; done; {point}", background=True)
    (root / "go").touch()
    eventually(pointer.exists)
    inside.close()
    assert not pointer.exists()
    assert works(kit, f"{point} && git config planted.key") == "yes"


@only("both", "namespaces")
@pytest.mark.parametrize("template", [[], ["--template="]])
def test_git_passes_over_denied_files(sandboxed, root, template):
    git(root, "init", *template)
    denied = [".env", "sub/[a] *.pem", "sub/line\nbreak.pem", "keys/id", "hidden"]
    plant(root, {**dict.fromkeys(denied, "key"), "a": "", "sub/b": ""})
    inside = sandboxed(deny=[".env", "*.pem", "keys/"], sandbox=Sandbox(hidden=["hidden"]))
    assert works(inside, f"git add -A && {GIT} commit -qm one && git status -s") == ""
    assert git(root, "ls-files").split() == [b"a", b"sub/b"]
    assert b"?? .env" in git(root, "status", "-s")
    plant(root, {".git/info/exclude": "mine", "mine": "", "later.pem": "key", "c": ""})
    assert works(inside, "git add -A && git status -s") == "A  c"
    works(inside, "git clean -fd")
    assert all((root / path).read_text() == "key" for path in denied)


@only("both")
def test_the_advice_for_a_denied_file_that_git_tracks(sandboxed, root):
    git(root, "init")
    plant(root, {".env": "key", "a": "old"})
    git(root, "add", "-A")
    inside = sandboxed(deny=[".env"])
    works(inside, "echo new > a")
    for command in ("git diff", "git add -A"):
        assert "-- . ':!PATH'" in fails(inside, command).notices[0]
        works(inside, f"{command} -- . ':!.env'")
    assert git(root, "show", ":.env", ":a") == b"keynew\n"
