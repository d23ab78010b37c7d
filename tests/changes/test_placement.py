"""A change lands where it was meant, as it was meant, or not at all."""

import pytest

from tests.changes import damage
from tests.changes.helpers import edit, patch, tree, v4a
from tests.support import FUZZ, ok, plant, refused

TWINS = "def a():\n    return 1 \n\ndef b():\n    return 1\n"
NESTED = "def f():\n    if x:\n        run()\n"
TABBED = "def a():\n\tif x:\n\t\tsave()\n\t\treturn None\ndef b():\n\tif x:\n\t\tif y:\n"
TABBED += "\t\t\tsave()\n\t\t\treturn None\n"
SAVE = "-            save() /              return None"


def begin_end(chunks):
    return v4a("*** Update File: f", *chunks.split(" / "))


def unified(chunks):
    header = [] if chunks.startswith("@@") else ["@@"]
    return "\n".join(["--- a/f", "+++ b/f", *header, *chunks.split(" / "), ""])


both_formats = pytest.mark.parametrize("form", [begin_end, unified])

APPLIED = {
    "anchor beats exact": (
        TWINS,
        "@@ def a(): / -    return 1 / +    return 2",
        TWINS.replace("1 ", "2 "),
    ),
    "number beats exact": (
        TWINS,
        "@@ -2 +2 @@ / -    return 1 / +    return 2",
        TWINS.replace("1 ", "2 "),
    ),
    "heading beats exact": ("[a]\nx \n[b]\nx\n", "@@ [a] / -x / +y", "[a]\ny\n[b]\nx\n"),
    "braces": (
        "int a()\n{\n\tx;\n}\nint b()\n{\n  x;\n}\n",
        "@@ int a() / -  x; / +  y;",
        "int a()\n{\n\ty;\n}\nint b()\n{\n  x;\n}\n",
    ),
    "anchor is only above": (TWINS, "@@ def a(): / -def b(): / +def c():", TWINS.replace("b", "c")),
    "anchor settles twins": (TABBED, f"@@ def b(): / {SAVE}", TABBED.replace("\t\t\tsave()\n", "")),
    "next chunk settles twins": (
        "\tx\nm\n\tx\n",
        "@@ / -  x / +  y / @@ / -m / +n",
        "\ty\nn\n\tx\n",
    ),
    "a chunk for each twin": ("\tx\n\tx\n", "@@ / -  x / +  y / @@ / -  x / +  z", "\ty\n\tz\n"),
    "exact under a namesake": (
        "def f():\n\tx\ndef f():\n  x\n",
        "@@ def f(): / -  x / +  y",
        "def f():\n\tx\ndef f():\n  y\n",
    ),
    "indented like its anchor": (
        "\tif x:\n\t\ta\n",
        "@@     if x: / +        b",
        "\tif x:\n\t\tb\n\t\ta\n",
    ),
    "reindented": (NESTED, " if x: /      run() / +    log()", NESTED + "        log()\n"),
    "context lacks its space": (
        NESTED,
        "    if x: /         run() / +        log()",
        NESTED + "        log()\n",
    ),
    "first in a block without a colon": (
        "  def f\n    a\n",
        " def f / +  new /    a",
        "  def f\n    new\n    a\n",
    ),
    "tabs in a table": ("a\t1\tb c\n", "-a 1 b c / +a 2 b c", "a\t2\tb c\n"),
    "curly apostrophe": (
        "t('Don\u2019t stop', 1)\n",
        "-t('Don't stop', 1) / +t('Don't stop', 2)",
        "t('Don\u2019t stop', 2)\n",
    ),
    "crlf": ("\ta \r\n\tb\r\n", "-  a / +  a2 a /    b / +  c", "\ta2 a \r\n\tb\r\n\tc\r\n"),
}


@both_formats
@pytest.mark.parametrize(("before", "chunks", "after"), APPLIED.values(), ids=APPLIED)
def test_a_chunk_goes_to_its_place_and_changes_only_what_differs(
    kit, root, form, before, chunks, after
):
    plant(root, {"f": before})
    ok(patch(kit, form(chunks)))
    assert tree(root) == {"f": after.encode()}


def test_a_short_first_indent_is_named_when_more_lines_are_quoted(kit, root):
    plant(root, {"f": "if (x) {\n    run();\n  }\n"})
    assert "check its indentation" in ok(edit(kit, "  run();\n  }", "  run();\n  log();\n  }"))
    assert "indentation" not in ok(edit(kit, "  run();\n  log", "  run();\n    go();\n  log"))


def test_an_inner_anchor_is_looked_for_under_the_outer_one_first(kit, root):
    before = "class A:\n  def f(): \n    x\nclass B:\n  def f():\n    x\n"
    plant(root, {"f": before})
    ok(patch(kit, begin_end("@@ class A: / @@   def f(): / -    x / +    y")))
    assert tree(root) == {"f": before.replace("x", "y", 1).encode()}


FAR = "def a():\n    load(x, 2)\n" + "pass\n" * 2400 + "def b():\n  if y:\n        load(x)\n"
REFUSED = {
    "twins": (TABBED, SAVE, "lines 3, 8"),
    "twins far from the number": (TABBED, f"@@ -90,2 +90 @@ / {SAVE}", "lines 3, 8"),
    "repeat fits far away": (
        FAR,
        "-    load(x) / +    load(x, 2)",
        "already in the file, at line 2",
    ),
    "repeat under an anchor": (
        TWINS.replace("1 ", "2"),
        "@@ def a(): / -    return 1 / +    return 2",
        "already in the file",
    ),
    "repeat at a number": (
        TWINS.replace("1 ", "2"),
        "@@ -2 +2 @@ / -    return 1 / +    return 2",
        "already in the file",
    ),
    "repeated insertion": ("a\nnew\nb\n", " a / +new", "already in the file"),
    "repeated insertion under an anchor": ("a\nnew\n", "@@ a / +new", "already in the file"),
    "repeated indenting": ("    a\n", "-a / +    a", "already in the file"),
    "repeat that fits nowhere": ("x = 2\n", "-x = 1 / +x = 2", "already in the file"),
    "twins under namesakes": ("f:\n\tx\nf:\n\tx\n", "@@ f: / -  x / +  y", "lines 2, 4"),
    "look-alike past the block": (
        "a:\n  x\nb:\n\tgo()\n",
        "@@ a: / -  go()",
        "not under its anchor",
    ),
    "level with either neighbour": (
        "    -c name\n        Use it.\n",
        " -c name / +    new /      Use it.",
        "unclear",
    ),
    "repeat that fits without its empty line": (
        "try:\n  go(2)\n\ntry:\n  go(1)\nend\n",
        " try: / -  go(1) / +  go(2) /  ",
        "already in the file",
    ),
    "flattened": ("if a:\n    b\nc\n", " b / +n /  c", "unclear"),
    "part of a line": ("x = f(1)\n", "-f(1) / +f(2)", "whole lines"),
    "escapes": ('say("a")\n', '-say(\\"a\\") / +b', "escapes"),
}


@both_formats
@pytest.mark.parametrize(("before", "chunks", "said"), REFUSED.values(), ids=REFUSED)
def test_a_chunk_whose_place_is_in_doubt_is_refused(kit, root, form, before, chunks, said):
    plant(root, {"f": before})
    assert said in refused(patch(kit, form(chunks)), "patch_failed")
    assert tree(root) == {"f": before.encode()}


@both_formats
def test_the_first_of_several_exact_matches_is_taken_and_the_others_are_named(kit, root, form):
    plant(root, {"f": "a\n    return 0\nb\n    return 0\n"})
    assert ok(patch(kit, form("-    return 0 / +    return 1"))).split("\n") == [
        "M f",
        "[changed at line 2]",
        "[chunk 1 went to line 2, but also fits line 4]",
    ]


@pytest.mark.parametrize(
    ("before", "chunks", "said"),
    [
        ("a:\n  x\nb:\n  y\n", "@@ a: / -  y / +  z", "line 4, past the section of its anchor"),
        ("x = 2\nx = 1\n", "-x = 1 / +x = 2", "its result was already at line 1"),
        ("a\nb\n", "@@ / +b", "check for a duplicate"),
    ],
)
def test_an_exact_match_that_may_not_be_meant_is_told(kit, root, before, chunks, said):
    plant(root, {"f": before})
    assert said in ok(patch(kit, begin_end(chunks)))


def test_a_notice_gives_the_changed_lines_as_the_file_now_numbers_them(kit, root):
    plant(root, {"f": "".join(f"{n}\n" for n in range(1, 10))})
    first = ("*** Update File: f", "-5", "+a", "+b", "@@", "-8")
    text = ok(patch(kit, v4a(*first, "*** Update File: f", "+top", " 1")))
    assert text == "M f\n[changed at lines 1, 6-7, 10]"


def test_the_notices_of_many_files_are_bounded_and_doubts_come_first(kit, root):
    plant(root, {**{f"f{n}": "x\n" for n in range(60)}, "last": "x\nx\n"})
    names = [*(f"f{n}" for n in range(60)), "last"]
    rows = [row for name in names for row in (f"*** Update File: {name}", "-x", "+y")]
    notices = patch(kit, v4a(*rows)).metadata["notices"]
    assert len(notices) == 31
    assert "also fits line 2" in notices[1]


EDITS = {
    "part of the indent": (NESTED, "    run()", "    run()\n    log()", NESTED + "        log()\n"),
    "part of the tabs": ("\t\ta\n", "\ta", "\ta\n\tb", "\t\ta\n\t\tb\n"),
    "wrapped": (
        NESTED,
        "    run()",
        "    if y:\n        run()",
        NESTED.replace("run()", "if y:\n            run()"),
    ),
    "line deleted": (NESTED + "    end()\n", "    run()\n", "", "def f():\n    if x:\n    end()\n"),
    "crlf": ("        a\r\n", "    a", "    a\n    b", "        a\r\n        b\r\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_a_quote_with_part_of_its_indent_shifts_the_new_lines(kit, root, before, old, new, after):
    plant(root, {"f": before})
    assert "lacked part of line" in ok(edit(kit, old, new))
    assert tree(root) == {"f": after.encode()}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    run()", "    run()\n        log()"),
        ("        run()", "        run()\n    log()"),
        ("run()", "run()\n    log()"),
        (" run()", " run()\n\ndef g(): ..."),
        ("  if x:\n        run()", "  if x:\n        run()\nlog()"),
    ],
)
def test_new_lines_that_show_their_true_depth_are_written_as_given(kit, root, old, new):
    plant(root, {"f": NESTED})
    assert edit(kit, old, new).metadata["notices"] == []
    assert tree(root) == {"f": NESTED.replace(old, new).encode()}


@pytest.mark.parametrize("profile", [None, "toolnexus"])
def test_replace_all_and_exact_profiles_only_tell_of_a_short_indent(make_kit, root, profile):
    plant(root, {"f": NESTED})
    kit = make_kit(profile=profile) if profile else make_kit()
    result = edit(kit, "    run()", "    run()\n    log()", replace_all=not profile)
    assert "line 3's indentation" in ok(result)
    assert tree(root) == {"f": (NESTED + "    log()\n").encode()}


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("t('Don\u2019t', 1)", "t('Don't', 1)", "t('Don't', 2)", "t('Don\u2019t', 2)"),
        ("t('Don\u2019t', 1)", "t('Don't', 1)", "t('Go', 1)", "t('Go', 1)"),
        ("a\t1\tb\n", "a 1 b", "a 2 b", "a\t2\tb\n"),
        ("x \u2014 y\u00a0z 1\n", "x - y z 1", "x - y\nz 2", "x \u2014 y\nz 2\n"),
        ("a  \nb\n", "a\nb", "a!\nn\nb", "a!  \nn\nb\n"),
        ("\u201ca\u201d\nb\n", '"a"\nb', 'b\n"a"', "b\n\u201ca\u201d\n"),
        ('f("a")\n', "f(\u201ca\u201d)", "f(\u201ca\u201d, \u201cb\u201d)", 'f("a", "b")\n'),
    ],
)
def test_a_tolerant_edit_changes_only_what_differs(kit, root, before, old, new, after):
    plant(root, {"f": before})
    ok(edit(kit, old, new))
    assert tree(root) == {"f": after.encode()}


@pytest.mark.parametrize(
    ("content", "old", "new", "said"),
    [
        ("a\nretries = 5\n", "retries = 3", "retries = 5", "already there, at line 2"),
        ("  go(x, 2)\nb\n\tgo(x)\n", "  go(x)", "  go(x, 2)", "already there, at line 1"),
        ("\ta\n\tb\n", "  a", "  a\n  b", "already there, at line 1"),
        ("retries = 30\n", "retries = 3", "retries = 30", "already there, at line 1"),
        ("a\nb\n", "a\\nb", "x", "backslash escapes"),
        ("caf\xe9\n", "caf\\u00e9", "x", "backslash escapes"),
        ("'\\d+'\n", "'\\\\d+'", "x", "backslash escapes"),
        ('p("a\\nb")\n', 'p("a\nb")', "x", "file has backslash escapes"),
        ("cafe\u0301 noir\n", "caf\xe9 noir", "x", "decomposed"),
        ("caf\xe9 noir\n", "cafe\u0301 noir", "x", "decomposed"),
        ("a < b\n", "a &lt; b", "x", "HTML escapes"),
        ("one\u200b two\n", "one two", "x", "invisible"),
        ("Total = 1\n", "total = 1", "x", "case"),
        ("a\n\nb\n", "a\nb", "x", "blank lines"),
        ("f(a,\n  b)\n", "f(a, b)", "x", "line breaks"),
        ("a\nb\n", " a\n-b", "x", "marks"),
        ("a\nb\nc\n", "a\n# ...\nc", "x", "skip lines"),
    ],
)
def test_a_miss_names_its_cause(kit, root, content, old, new, said):
    plant(root, {"f": content})
    assert said in refused(edit(kit, old, new), "no_match")


def test_an_exact_edit_that_repeats_an_insertion_says_so(kit, root):
    plant(root, {"f": "a\nb\n"})
    assert "check for a duplicate" in ok(edit(kit, "a", "a\nb"))


@pytest.mark.parametrize(
    "rows",
    [
        "*** Begin Patch *** / *** Update File: f *** / -a / +b / *** End Patch ***",
        "***Begin Patch / ***Update File:f / -a / +b / ***End Patch",
        "*** BEGIN PATCH / *** update file: f / -a / +b / *** end of file / *** end patch",
        "** Begin Patch: / **** Update File f / -a / +b / *** End of Patch",
        "*** Begin Patch / *** Begin Patch / *** Edit File: `f` / -a / +b / *** End Patch",
        "*** Begin Patch / *** Update File: f / --- a/f / +++ b/f / @@ / -a / +b / *** End Patch",
        "*** Begin Patch / *** Remove File: f / *** Create File: g / +b / *** Update: g / "
        "*** Move To: f / *** End Patch",
    ],
)
def test_harmless_slips_in_headers_are_forgiven(kit, root, rows):
    plant(root, {"f": "a\n"})
    ok(patch(kit, rows.replace(" / ", "\n")))
    assert tree(root) == {"f": b"b\n"}


@pytest.mark.parametrize("form", damage.FORMATS)
def test_a_damaged_quote_of_real_code_gives_the_true_change_or_a_refusal(form):
    applied = possible = 0
    for kind in damage.DAMAGES:
        counts, wrong = damage.run(form, kind, 25 * FUZZ)
        assert wrong == [], kind
        if kind != "repeated":
            applied, possible = applied + counts["one right"], possible + counts["one"]
    assert applied >= 0.95 * possible


def test_a_miss_with_a_very_long_quote_is_explained_from_its_beginning(kit, root):
    plant(root, {"f": "first\nalpha beta gamma\n"})
    said = refused(edit(kit, "alpha beta gamma\n" + "alpha beta gamma " * 60_000, "x"), "no_match")
    assert "It is very long" in said
    assert "2\talpha beta gamma" in said
