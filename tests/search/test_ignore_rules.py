"""Ignore rules that hide everything, that are too long, or that git keeps elsewhere."""

import pytest

from tests.support import body, git, ok, plant

DROPPED = "[ignore rules from above hide everything here, so they were dropped]"
SKIPPED = "[ignored paths were skipped: include_ignored=true adds them]"


@pytest.fixture(params=["scan", "watch", "sweep"])
def warm_kit(request, make_kit):
    def make(*at, **options):
        kit = make_kit(*at, index=request.param, **options)
        kit.workspace.warm()
        return kit

    return make


def test_rules_that_hide_all_of_a_path_are_dropped(root, warm_kit):
    package = {"node_modules/p/dist/i.js": "hit", "node_modules/p/dist/node_modules/j.js": "hit"}
    plant(root, {".gitignore": "node_modules\ndist\n", **package})
    tools = warm_kit().tools
    found = tools["grep"](pattern="hit", path="node_modules/p", mode="files")
    assert body(found) == ["node_modules/p/dist/i.js"] and DROPPED in found.text
    assert body(tools["glob"](pattern="node_modules/p/**")) == ["node_modules/p/dist/i.js"]
    assert ok(tools["list"](path="node_modules/p")) == f"dist/\n{DROPPED}"


def test_rules_that_hide_part_of_an_ignored_folder_hold_with_a_notice(root, warm_kit):
    plant(root, {".gitignore": "node_modules\ndist\n", "src/a.js": "hit", "src/dist/a.js": "hit"})
    plant(root / "node_modules/p", {"index.js": "hit", "dist/i.js": "hit only"})
    grep = warm_kit().tools["grep"]
    found = grep(pattern="hit", path="node_modules/p", mode="files")
    assert ok(found) == f"node_modules/p/index.js\n{SKIPPED}"
    assert "include_ignored=true" in ok(grep(pattern="only", path="node_modules/p"))
    assert body(grep(pattern="only", path="src")) == []
    assert ok(grep(pattern="hit", path="src", mode="files")) == "src/a.js"


@pytest.mark.parametrize("rules", ["*\n", "*\n!.bashrc\n", "*.*\n", "ws/**\n"])
def test_rules_above_the_root_that_hide_everything_are_dropped(root, warm_kit, rules):
    plant(root.parent, {".gitignore": rules})
    plant(root, {".gitignore": "*.log\n", "src/a.py": "hit", "src/b.log": "hit"})
    kit = warm_kit()
    for path in [".", "src"]:
        assert ok(kit.tools["grep"](pattern="hit", path=path)) == f"src/a.py:1:hit\n{DROPPED}"
    assert kit.workspace.glob("*").paths == (".gitignore", "src/a.py")
    assert DROPPED not in ok(kit.tools["grep"](pattern="hit", include_ignored=True))


def test_rules_hold_if_they_leave_a_file_or_are_the_folders_own(root, warm_kit):
    plant(root.parent, {".gitignore": "*\n!*.py\n"})
    plant(root, {"a.py": "", "b.txt": "hit", "own/.gitignore": "*\n", "own/c.txt": "hit"})
    grep = warm_kit().tools["grep"]
    for path in [".", "own"]:
        assert ok(grep(pattern="hit", path=path)) == f"[no matches; {SKIPPED[1:]}"


@pytest.mark.parametrize("rule", ["a?" * 200_000, "*" + "x" * 400_000, "[ab]" * 100_000], ids=len)
def test_one_huge_rule_leaves_the_others_in_force(root, warm_kit, rule):
    plant(root, {".gitignore": f"*.log\n{rule}\nou?/\n", "a.log": "", "out/b": "", "c.txt": ""})
    result = warm_kit().tools["glob"](pattern="[a-z]*")
    assert body(result) == ["c.txt"] and "line 2 of .gitignore is too long" in result.text


def test_many_long_rules_all_hold(root, kit):
    rules = [f"{n}-{'a?' * 60}*" for n in range(900)]
    plant(root, {".gitignore": "\n".join(rules), f"7-{'ab' * 60}": "", "kept": ""})
    assert kit.workspace.glob("*").paths == (".gitignore", "kept")


def untracked(folder):
    listed = git(folder, "ls-files", "--others", "--exclude-standard").decode().split()
    return tuple(sorted(listed))


@pytest.mark.parametrize("below", ["", "sub"])
@pytest.mark.parametrize(
    ("user", "own"),
    [
        ("[core]\nexcludesFile = rules/a\n", ""),
        ('[core] excludesfile = "~/b" # mine\n[other]\nexcludesFile = ~/none\n', ""),
        ("[include]\npath = more\n", ""),
        ("[core]\nexcludesFile = ~/b\n", "[core]\nexcludesFile = rules/a\n"),
        ("[core]\nexcludesFile = ~/b\n", "[core]\nexcludesFile = missing\n"),
        ("", "[core]\n\texcludesFile = ~/b\n"),
    ],
)
def test_the_excludes_file_is_the_one_that_git_uses(root, own_home, warm_kit, user, own, below):
    git(root, "init")
    with (root / ".git/config").open("a") as config:
        config.write(own)
    more = "[core]\nexcludesFile = ~/b\n[include]\npath = nothing\n"
    plant(own_home, {".gitconfig": user, "more": more, "b": "*.b\n/sub/top\n"})
    names = ["x.a", "x.b", "top", "sub/x.a", "sub/x.b", "sub/top"]
    plant(root, {"rules/a": "*.a\n/top\n", **dict.fromkeys(names, "")})
    assert warm_kit(root / below).workspace.glob("*").paths == untracked(root / below)


def test_a_submodule_uses_its_own_exclude_file(root, warm_kit):
    git(root, "init")
    (root / ".git/modules").mkdir()
    git(root, "init", "--separate-git-dir", ".git/modules/dep", "dep")
    plant(root, {"dep/.git": "gitdir: ../.git/modules/dep\n", "dep/a.log": "", "dep/b.c": ""})
    plant(root, {".git/modules/dep/info/exclude": "*.log\n"})
    assert untracked(root / "dep") == ("b.c",)
    assert warm_kit().workspace.glob("?.*").paths == ("dep/b.c",)
    assert warm_kit(root / "dep").workspace.glob("?.*").paths == ("b.c",)
