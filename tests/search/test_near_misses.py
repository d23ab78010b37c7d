"""An empty result names the nearest thing that would have matched, and its advice works."""

import os
import re
import unicodedata

import pytest

from tests.support import body, ok, plant, refused
from toolroll import Limits, cli, helpers, profiles

DECOMPOSED = unicodedata.normalize("NFD", "café")
FILES = {
    "src/app.py": f"x = call(a.b)\ny = arr[0]\ndef getUser():\n\tprint('{DECOMPOSED}', 'don’t')\n",
    "src/deep/util/io.go": "type T interface{}\nfunc open(\n\tname string)\n",
    "roadmap.md": "plans\n",
    f"notes/{DECOMPOSED}.txt": "menu\n",
    "notes/Ärger.txt": "menu\n",
    "data/one-nul.ts": b"const magicWord = 1;\0\n",
    "data/wide.txt": "wideWord\n".encode("utf-16-le"),
    "shared/guide.rst": "linkedWord\n",
    ".config/tool.ini": "dottedWord\n",
}


@pytest.fixture(params=["scan", "watch", "sweep"])
def kit(request, root, make_kit):
    plant(root, FILES)
    (root / "src/empty").mkdir()
    os.symlink("../roadmap.md", root / "src/AGENTS.md")
    os.symlink("../../shared", root / "src/deep/docs")
    kit = make_kit(index=request.param)
    kit.workspace.warm()
    return kit


def follow_grep_advice(args, text):
    """`args` as a model would change them after reading `text`."""
    args = dict(args)
    for name, value in re.findall(r"set (\w+)=(true|false)", text):
        args[name] = value == "true"
    if regex := re.search(r"(?:search for|Write) `(.+)`", text):
        args["pattern"] = regex[1]
    if "give that as path" in text:
        args["path"] = re.search(r"(\S+):\d+ has it", text)[1]
    return args


@pytest.mark.parametrize(
    ("args", "reason", "place"),
    [
        ({"pattern": "call(a.b)"}, "literal", "src/app.py:1"),
        ({"pattern": "arr[0]", "mode": "files"}, "literal", "src/app.py:2"),
        ({"pattern": r"arr\[0", "literal": True}, "regex", "src/app.py:2"),
        ({"pattern": "getuser"}, "case", "src/app.py:3"),
        ({"pattern": r"def GET\w+"}, "case", "src/app.py:3"),
        ({"pattern": "café"}, "unicode", "src/app.py:4"),
        ({"pattern": "('café'", "literal": True}, "unicode", "src/app.py:4"),
        ({"pattern": "don't"}, "spacing", "src/app.py:4"),
        ({"pattern": "y  =  arr[0]"}, "spacing", "src/app.py:2"),
        ({"pattern": r"open\(\s*name"}, "multiline", "src/deep/util/io.go:2"),
        ({"pattern": "dottedWord", "include_hidden": False}, "hidden", ".config/tool.ini:1"),
        ({"pattern": "linkedWord", "path": "src"}, "link", "src/deep/docs/guide.rst:1"),
        ({"pattern": "plans", "path": "src"}, "link", "src/AGENTS.md:1"),
    ],
)
def test_grep_names_the_nearest_match_and_how_to_get_it(kit, args, reason, place):
    result = kit.call_tool("grep", args)
    assert result.data.near_miss.reason == reason
    assert ok(result).startswith(f"[no matches; {place} has it")
    again = kit.call_tool("grep", follow_grep_advice(args, result.text))
    assert place.partition(":")[0] in again.data.paths


@pytest.mark.parametrize(
    ("pattern", "path", "encoding"),
    [("magicWord", "data/one-nul.ts", "utf-8"), ("wideWord", "data/wide.txt", "utf-16-le")],
)
def test_grep_names_a_binary_file_that_has_the_text(kit, pattern, path, encoding):
    text = ok(kit.tools["grep"](pattern=pattern))
    assert f"{path} has it, but was skipped as binary" in text and f"encoding={encoding}]" in text


def test_grep_says_when_its_filter_hides_the_match(kit):
    assert "io.go:1 has it, outside the glob" in ok(kit.tools["grep"](pattern="type T", type="py"))
    text = ok(kit.tools["grep"](pattern="type T", glob="util/*.go"))
    assert text.startswith("[no file matches the glob; src/deep/util/io.go is deeper down")


def test_an_absolute_glob_selects_files(root, kit):
    found = kit.workspace.grep("getUser", glob=f"{kit.workspace.root}/src/*.py")
    assert found.paths == ("src/app.py",)


@pytest.mark.parametrize(
    ("args", "reason", "path"),
    [
        ({"pattern": "ROADMAP.md"}, "case", "roadmap.md"),
        ({"pattern": "*.GO", "path": "src"}, "case", "src/deep/util/io.go"),
        ({"pattern": "SRC/*.py"}, "case", "src/app.py"),
        ({"pattern": "ärger.txt"}, "case", "notes/Ärger.txt"),
        ({"pattern": "café.txt"}, "unicode", f"notes/{DECOMPOSED}.txt"),
        ({"pattern": "util/*.go"}, "deeper", "src/deep/util/io.go"),
        ({"pattern": "src/*.go"}, "subfolder", "src/deep/util/io.go"),
        ({"pattern": "**/deep/io.go"}, "subfolder", "src/deep/util/io.go"),
        ({"pattern": "./app.py"}, "deeper", "src/app.py"),
        ({"pattern": "util"}, "folder", "src/deep/util"),
        ({"pattern": "src/deep"}, "folder", "src/deep"),
        ({"pattern": "**/uti*"}, "folder", "src/deep/util"),
        ({"pattern": "*.ini", "include_hidden": False}, "hidden", ".config/tool.ini"),
    ],
)
def test_glob_names_the_nearest_path_and_how_to_get_it(kit, args, reason, path):
    result = kit.call_tool("glob", args)
    near = result.data.near_miss
    assert (near.reason, near.path) == (reason, path)
    text, again = ok(result), dict(args)
    if glob := re.search(r"use the glob `(.+)`", text):
        again["pattern"] = glob[1]
    elif "use that as the glob" in text:
        again["pattern"] = path
    elif "start the glob with **/" in text:
        again["pattern"] = "**/" + args["pattern"]
    elif "put **/ after the glob's last /" in text:
        again["pattern"] = "/**/".join(args["pattern"].rsplit("/", 1))
    elif "add /**" in text:
        again["pattern"] += "/**"
    else:
        again = follow_grep_advice(args, text)
    assert any(found.startswith(path) for found in body(kit.call_tool("glob", again)))


def test_glob_names_links_and_empty_folders(kit):
    glob = kit.tools["glob"]
    assert "src/AGENTS.md is a link" in ok(glob(pattern="AGENTS.md"))
    assert "src/deep/docs/guide.rst is a link or behind" in ok(glob(pattern="*.rst", path="src"))
    assert ok(glob(pattern="empty")) == "[no files; src/empty is a folder with no such files]"


def test_what_is_absent_gets_no_hint(kit):
    for pattern in ["absent", "absent(1)", "abs ent", "äbsent"]:
        assert ok(kit.tools["grep"](pattern=pattern)) == "[no matches]"
        assert ok(kit.tools["glob"](pattern=pattern)) == "[no files]"


@pytest.mark.parametrize("index", ["scan", "watch"])
def test_no_hint_reveals_a_denied_path(root, make_kit, index):
    secrets = {"vault/Key.pem": "Token(1)\n", "vault/b.bin": b"\0blob", "a/.env": "café Pass\n"}
    plant(root, {**secrets, "open.txt": "x\n"})
    os.symlink("vault", root / "door")
    os.symlink("vault/Key.pem", root / "alias.txt")
    kit = make_kit(deny=["vault", ".env"], index=index)
    kit.workspace.warm()
    for pattern in ["Token(1)", "token", "Token", "blob", "pass", DECOMPOSED]:
        assert ok(kit.tools["grep"](pattern=pattern, include_hidden=False)) == "[no matches]"
    for pattern in ["key.pem", "*.pem", "vault", "VAULT/*", ".ENV", "alias.txt", "door"]:
        assert ok(kit.tools["glob"](pattern=pattern)) == "[no files]"


def test_a_slip_in_a_glob_is_named(kit):
    assert "use *.go" in ok(kit.tools["grep"](pattern="x", glob=".go"))
    assert "separated by /" in ok(kit.tools["glob"](pattern="src\\*.py"))


@pytest.mark.parametrize("path", ["src/*.go", "src/*.PY"])
def test_a_glob_in_greps_path_is_explained_as_any_glob(kit, path):
    near = kit.workspace.grep(".", path=path).near_miss
    assert near is not None and near == kit.workspace.glob(path).near_miss


def test_a_large_tree_is_not_scanned_twice_but_the_index_is_asked(root, make_kit):
    plant(root, {f"d{n % 50}/f{n}.c": "int x;\n" for n in range(2600)})
    plant(root, {"d7/Last.c": "getUser(); arr[0];\n"})
    scanning = make_kit(index="scan")
    assert ok(scanning.tools["grep"](pattern="getuser")) == "[no matches]"
    assert scanning.workspace.grep("arr[0]").near_miss.path is None
    assert "set literal=true" in ok(scanning.tools["grep"](pattern="arr[0]"))
    assert scanning.workspace.glob("last.c").near_miss.path == "d7/Last.c"
    indexed = make_kit(index="watch").workspace
    if indexed.warm().mode == "watch":
        for found in [*map(indexed.grep, ["getuser", "; ARR", "arr[0]"]), indexed.glob("last.c")]:
            assert found.near_miss.path == "d7/Last.c"


@pytest.mark.parametrize("profile", profiles.NAMES)
def test_a_profile_gives_advice_that_its_own_arguments_can_follow(root, make_kit, profile):
    plant(root, FILES)
    kit = make_kit(profile=profile, tools="all")
    for pattern in ["arr[0]", "getuser", "café"]:
        text = ok(kit.call_tool("grep", {"pattern": pattern}))
        again = kit.call_tool("grep", follow_grep_advice({"pattern": pattern}, text))
        assert again.data.paths == ("src/app.py",) and not again.metadata["notices"], text
    finder = kit.tools.get("glob") or kit.tools["find"]
    assert "roadmap.md" in ok(finder(pattern="ROADMAP.md"))


def test_helpers_and_the_command_line_speak_of_flags(root, capfd):
    plant(root, FILES)
    for pattern, flag in [("arr[0]", "-F"), ("getuser", "-i"), ("dottedWord", "--hidden")]:
        assert f"add {flag}]" in helpers.code_search(root, pattern)[0]["value"]["message"]
        assert helpers.code_search(root, pattern, flags=flag)[0]["value"]["stdout"]
    assert "src/app.py is deeper down" in helpers.glob("*.py", root)[0]["value"]["message"]
    assert cli.main(["grep", "--root", str(root), "arr[0]"]) == cli.NOTHING
    assert capfd.readouterr() == ("", "toolroll: src/app.py:2 has it, as plain text: add -F\n")


@pytest.mark.parametrize(
    "text",
    ["interface{}", "f(", "f(g(", "a[", "x)", "map[string]interface{}{", "{a}", "*p = (", "é{é"],
)
def test_the_advice_for_a_bad_regex_makes_it_compile(root, make_kit, text):
    message = refused(make_kit().tools["grep"](pattern=text), "invalid_input")
    if escape := re.search(r"character (\d+).*Escape it as", message):
        at = int(escape[1]) - 1
        mended = f"{text[:at]}\\{text[at:]}"
    else:
        mended = re.search(r"Write `(.+)`", message)[1]
    assert mended.replace("\\", "") == text
    ok(make_kit().tools["grep"](pattern=mended))


def test_a_multiline_search_with_many_slow_matches_meets_its_deadline(root, make_kit):
    plant(root, {"log": "INFO all is well in this line of the log\n" * 25_000})
    kit = make_kit(limits=Limits(search_seconds=0.2))
    for mode in ["content", "count", "files"]:
        found = kit.workspace.grep("(?s)INFO.*FATAL|INFO", multiline=True, mode=mode)
        assert found.coverage.timed_out or found.paths == ("log",)
