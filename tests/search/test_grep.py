import os
import random

import pytest

from tests.support import body, ok, plant, refused, rg
from toolroll import Limits, ToolError


def grep(kit, pattern, **args):
    return kit.call_tool("grep", {"pattern": pattern, **args})


@pytest.mark.parametrize(
    "pattern", ["get_(?:name|size)", "(?:get|put)_name", "(?:get|put)(?:_name|_size)"]
)
def test_a_line_with_only_part_of_a_sequence_of_choices_is_no_match(root, kit, pattern):
    plant(root, {"a.txt": "get_other\nget_name\nown_name\n_name get_\n"})
    assert body(grep(kit, pattern)) == ["a.txt:2:get_name"]


def test_no_hits_is_a_success_with_a_notice_alone(root, kit):
    plant(root, {"a.txt": "x\n"})
    result = grep(kit, "absent")
    assert ok(result) == "[no matches]"
    assert result.metadata == {"count": 0, "notices": ["[no matches]"], "truncated": False}


def test_an_empty_result_says_when_ignored_paths_were_left_out(root, kit):
    plant(root, {".gitignore": "clones/\n", "clones/a.c": "needle\n", ".git/x": "needle\n"})
    assert "include_ignored=true" in ok(grep(kit, "needle"))
    assert body(grep(kit, "needle", include_ignored=True)) == ["clones/a.c:1:needle"]
    assert ok(grep(kit, "needle", glob="./.git*")) == "[no matches]"


def test_the_cap_is_told_only_when_more_exist(root, kit):
    plant(root, {"a.txt": "hit\n" * 6})
    cut = grep(kit, "hit", limit=5)
    assert cut.text.endswith("a.txt:5:hit\n[5 matches shown, more exist: offset=5]")
    assert (cut.metadata["truncated"], cut.metadata["next_offset"]) == (True, 5)
    assert grep(kit, "hit", limit=6).metadata == {"count": 6, "notices": [], "truncated": False}
    assert ok(grep(kit, "hit", offset=6)) == "[no matches from offset=6 on]"


def test_a_page_of_context_ends_with_its_last_match(root, kit):
    plant(root, {"a": "1\nHIT\n3\n4\n5\n6\nHIT\n8\n"})
    assert body(grep(kit, "HIT", context=1, limit=1)) == ["a-1-1", "a:2:HIT", "a-3-3"]
    assert body(grep(kit, "HIT", context=1, offset=1)) == ["a-6-6", "a:7:HIT", "a-8-8"]


def test_a_match_is_shown_however_much_context_comes_first(root, make_kit):
    plant(root, {"a": ("x" * 400 + "\n") * 500 + "HIT\n"})
    result = grep(make_kit(limits=Limits(max_output_bytes=3000)), "HIT", context=500)
    assert "a:501:HIT" in body(result)
    assert result.metadata["truncated"]


@pytest.mark.parametrize(
    ("pattern", "place", "fix"),
    [
        ("foo(", "character 4", r"\("),
        ("*.py", "character 1", ".*"),
        ("a[b", "character 2", r"\["),
        (r"x(?=y)(", "character", "literal=true"),
        (r"\p{Nope}", "character 1", "literal=true"),
    ],
)
def test_a_bad_regex_is_told_with_its_place_and_fix(kit, pattern, place, fix):
    message = refused(grep(kit, pattern), "invalid_input")
    assert place in message and fix in message


def test_a_newline_in_the_pattern_asks_for_multiline(root, kit):
    plant(root, {"a.py": "try:\n  x\n"})
    assert "multiline=true" in refused(grep(kit, r"try:\n\s+x"), "invalid_input")
    assert body(grep(kit, r"try:\n\s+x", multiline=True)) == ["a.py:1:try:", "a.py:2:  x"]
    assert len(body(grep(kit, "try:\n  x", multiline=True, literal=True))) == 2


@pytest.mark.parametrize("padding", ["", " " * 2000])
@pytest.mark.parametrize(
    ("pattern", "args", "lines"),
    [
        (r"get(?!All)", {}, [2]),
        (r"(?<=get)ALL", {"ignore_case": True}, [1]),
        (r"\b(\w+) \1\b", {}, [3]),
        (r"(?P<w>the) (?P=w)", {}, [3]),
        (r"(?<!\w)é(?=\s*$)", {}, [4]),
        (r"One(?=\s+the)", {"multiline": True}, [2]),
    ],
)
def test_look_around_and_back_references_work(root, kit, pattern, args, lines, padding):
    plant(root, {"a": "".join(f"{x}{padding}\r\n" for x in ["getAll", "getOne", "the the", "é"])})
    assert [match.line for match in kit.workspace.grep(pattern, **args).matches] == lines


def test_runaway_backtracking_is_refused(root, kit):
    plant(root, {"a": "a" * 60 + "b\n"})
    assert "backtracking" in refused(grep(kit, r"^((a|aa)+)+\2\1c?$"), "invalid_input")


def test_a_long_line_shows_a_window_around_the_match(root, kit):
    plant(root, {"a": "é" * 4000 + "KEY" + "x" * 4000 + "\nKEY" + "y" * 600})
    result = grep(kit, "KEY")
    assert body(result) == [f"a:1:…{'é' * 248}KEY{'x' * 249}…", f"a:2:KEY{'y' * 497}…"]
    assert result.metadata["truncated"] and "next_offset" not in result.metadata
    assert "offset=1 column=3753" in result.metadata["notices"][0]
    assert len(kit.workspace.grep("KEY").matches[0].text) == 8003


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        ("^b", []),
        ("a$", []),
        ("a.b", [1]),
        ("b$", [1]),
        ("c.$", []),
        (r"\r$", [2]),
        (r"\Ac\z", [2]),
    ],
)
def test_a_line_ends_at_a_newline_and_nowhere_else(root, kit, pattern, lines):
    plant(root, {"a": "a\rb\nc\r\n"})
    assert [match.line for match in kit.workspace.grep(pattern).matches] == lines


def test_lines_are_shown_as_read_shows_them(root, kit):
    files = {
        "legacy": b"se\xf1al hit\n",
        "stray": b"\xff hit\n\xc3\xa9\xc3\xa9\n",
        "late": b"x" * 9000 + b"\0\nhit",
    }
    plant(root, {**files, "wide": "é hit\n".encode("utf-32")})
    assert body(grep(kit, "hit")) == [
        "late:2:hit",
        "legacy:1:señal hit",
        "stray:1:\ufffd hit",
        "wide:1:é hit",
    ]


def test_glob_only_filters_but_a_named_path_is_entered(root, kit):
    plant(
        root, {".gitignore": "*.tmp\nout/\n", "x.tmp": "hit", "out/a.c": "hit", "out/b.tmp": "hit"}
    )
    assert body(grep(kit, "hit", glob="*.tmp")) == []
    assert body(grep(kit, "hit", glob="out/*")) == []
    assert body(grep(kit, "hit", path="x.tmp")) == ["x.tmp:1:hit"]
    assert (
        body(grep(kit, "hit", path="out"))
        == body(grep(kit, "hit", path="out/*"))
        == ["out/a.c:1:hit"]
    )


def test_path_may_be_a_glob_or_have_brackets(root, kit):
    plant(root, dict.fromkeys(["app/(shop)/[sku]/page.tsx", "app/x.tsx", "app/y.css"], "hit"))
    for path in ["app/(shop)/[sku]", "app/(shop)/[sku]/*", "app/*/**/*.tsx"]:
        assert body(grep(kit, "hit", path=path, mode="files")) == ["app/(shop)/[sku]/page.tsx"]
    refused(grep(kit, "hit", path="apps/*.tsx"), "not_found")


def test_a_submodule_is_searched_under_its_own_rules(root, kit):
    plant(root, {".gitignore": "*.c\n", "dep/.git": "gitdir: ../x", "dep/l.c": "hit", "m.c": "hit"})
    assert body(grep(kit, "hit")) == ["dep/l.c:1:hit"]


def test_special_files_are_never_opened(root, kit):
    os.mkfifo(root / "pipe")
    os.mkfifo(root / ".gitignore")
    plant(root, {"a": "hit", "b.zip": b"PK\3\4\0hit"})
    assert body(grep(kit, "hit")) == ["a:1:hit"]
    refused(grep(kit, "hit", path="pipe"), "not_a_file")
    refused(grep(kit, "hit", path="b.zip"), "is_binary")


def test_a_deadline_gives_a_truncated_success(root, make_kit):
    plant(root, {"a": "hit\n", "b": "abcdefgh " * 30 + "\n", "c": ("ab" * 200 + "\n") * 20_000})
    kit = make_kit(limits=Limits(search_seconds=0.3))
    result = grep(kit, r"hit|(a|b|ab)(?=(\w*)\2\1x)")
    assert body(result) == ["a:1:hit"]
    assert "incomplete" in result.metadata["notices"][0]
    assert result.metadata["truncated"] and "next_offset" not in result.metadata


def test_the_workspace_raises_typed_errors(kit):
    for options in [{"types": "nope"}, {"limit": 0}, {"mode": "x"}, {"offset": -1}]:
        with pytest.raises(ToolError) as raised:
            kit.workspace.grep("x", **options)
        assert raised.value.code == "invalid_input"


def test_an_exploding_regex_is_refused_or_meets_the_deadline(root, make_kit):
    chance = random.Random(0)
    lines = ["".join(chance.choices("ab", k=8000)) + "c\n" for _ in range(20)]
    plant(root, {"many": "".join(lines * 100), "one": "".join(lines * 10).replace("\n", "")})
    kit = make_kit(limits=Limits(search_seconds=0.5))
    assert "simpler" in refused(grep(kit, r"((\w{99}){99}){99}"), "invalid_input")
    assert "deadline" in ok(grep(kit, r"a[ab]{5000}\w\s[^ab]", path="many"))
    assert "deadline" in ok(grep(kit, r"a[ab]{5000}\w\s[^ab]", path="one"))
    assert "simplify it" in ok(grep(kit, r"a[ab]{5000}\w+\s[^ab]", path="one*"))
    assert grep(kit, r"a\w+c\d", path="one").text == "[no matches]"


@pytest.mark.parametrize("pattern", ["^(?:(?!.*TODO).)*$", "^(?:(?!TODO).)*$"])
def test_a_line_too_long_for_look_around_skips_only_its_file(root, kit, pattern):
    plant(root, {"bundle.js": "x" * 3_000_000, "src.js": "fine\nTODO\n"})
    result = grep(kit, pattern)
    assert body(result) == ["src.js:1:fine"] and "bundle.js" in result.metadata["notices"][0]


@pytest.mark.parametrize("at", [0, 24_800, 24_999, 25_100, 2_999_990])
def test_a_bounded_repeat_is_found_anywhere_in_a_huge_line(root, kit, at):
    plant(root, {"a": "x" * at + "hit here" + "x" * (3_000_000 - at)})
    assert kit.workspace.grep(r"[ -w]{0,400}hit[\s\S]{0,400}here", multiline=True).paths == ("a",)
    assert kit.workspace.grep(r"[ -w]{0,400}hit here[ -w]{0,400}$").paths == ()


def test_line_endings_named_in_a_look_around_are_seen(root, kit):
    plant(root, {"a": "a\r\nb\n"})
    assert body(grep(kit, r"\w(?=\r)")) == ["a:1:a"]
    assert "multiline=true" in refused(grep(kit, r"b(?=\n)"), "invalid_input")


def test_a_filter_that_leaves_no_file_is_told_apart_from_no_match(root, kit):
    plant(root, {"src/m.py": "def", "lib/n.py": "def"})
    assert body(grep(kit, "def", path="{src,lib}", mode="files")) == ["lib/n.py", "src/m.py"]
    for options in [{"path": "src", "glob": "src/*.py"}, {"glob": "*.py,*.js"}, {"path": "sr*"}]:
        assert ok(grep(kit, "def", **options)).startswith("[no file matches the glob")
    assert ok(grep(kit, "class", glob="*.py")) == "[no matches]"
    assert body(grep(kit, "def", glob=["m.*", "*.js"])) == ["src/m.py:1:def"]


def test_an_empty_result_names_a_likely_slip(root, kit):
    plant(root, {"src/m.py": "def", "n,o": ""})
    assert ok(grep(kit, r"def\|class")) == r"[no matches; for alternatives write |, not \|]"
    assert ok(grep(kit, r"def\|class", literal=True)) == "[no matches]"
    assert ok(grep(kit, r"a \|\| b")) == ok(grep(kit, r"a\|\|b")) == "[no matches]"
    assert "in braces" in ok(grep(kit, "def", glob="*.py,*.js"))
    assert "relative to path" in ok(grep(kit, "def", path="src", glob="src/*.py"))
    assert ok(grep(kit, "def", glob="*.js")) == "[no file matches the glob]"
    glob = kit.tools["glob"]
    assert "add /**" in ok(glob(pattern="src")) and "in braces" in ok(glob(pattern="*.py,*.js"))
    assert (ok(glob(pattern="lib")), ok(glob(pattern="n,o"))) == ("[no files]", "n,o")


def test_large_classes_agree_with_ripgrep_on_mixed_scripts(root, kit):
    chance = random.Random(0)
    pieces = [*"ab1 _-", *"é→中٣Ж\u00a0😀"]
    lines = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(1500)]
    plant(root, {"f": "\n".join(lines) + "\n"})
    atoms = [r"\w", r"\W", r"\d", r"\D", r"\pL", r"\p{Lu}", r"[^\w\s]", r"\b", "a", "é", "^", "$"]
    for _ in range(60):
        pattern = "".join(chance.choices([*atoms, r"\w+", r"\d?"], k=chance.randrange(1, 5)))
        for invert in (False, True):
            found = kit.workspace.grep(pattern, invert=invert).matches
            theirs = rg(root, "--no-crlf", *["-v"] * invert, "-e", pattern)
            assert [m.line for m in found] == [int(row.split(b":")[1]) for row in theirs], pattern


@pytest.mark.parametrize("pattern", ["foo(?!x)", "(?<!x)foo", r"f(o)\1"])
def test_backtracking_finds_text_after_any_stray_byte(root, kit, pattern):
    lines = [b"caf%c%sfoo\n" % (byte, gap) for byte in range(128, 256) for gap in (b"", b" ")]
    plant(root, {"legacy": b"".join(lines)})
    assert kit.workspace.grep(pattern, mode="count").counts == {"legacy": len(lines)}
