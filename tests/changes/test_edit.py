import json

import pytest

from tests.changes.helpers import edit, tree
from tests.support import body, ok, plant, refused
from toolroll import Limits, ToolError

BOM = b"\xef\xbb\xbf"


def wide(text, encoding):
    return ("\ufeff" + text).encode(encoding, "surrogatepass")


EXACT = {
    "crlf across lines": (b"a\r\nb\r\n", "a\nb", "a\nc", b"a\r\nc\r\n"),
    "crlf within a line": (b"p\r\nq\r\n", "q", "r", b"p\r\nr\r\n"),
    "crlf inserted line": (b"p\r\nq\r\n", "p", "p\nn", b"p\r\nn\r\nq\r\n"),
    "crlf, last line open": (b"p\r\nq", "q", "q\nr", b"p\r\nq\r\nr"),
    "crlf from a newline on": (b"p\r\nq\r\n", "\nq", "", b"p\r\n"),
    "crlf sent for crlf": (b"a\r\nb\r\n", "a\r\nb", "a\r\nc", b"a\r\nc\r\n"),
    "crlf sent for lf": (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
    "mixed, lf part": (b"1\n2\n3\r\n4\r\n", "1\n2", "1\n9", b"1\n9\n3\r\n4\r\n"),
    "mixed, crlf part": (b"1\n2\n3\r\n4\r\n", "3\n4", "3\n8", b"1\n2\n3\r\n8\r\n"),
    "mixed, across": (b"1\n2\r\n3\n", "1\n2\n3\n", "0\n1\n2\nx\n3\n", b"0\n1\n2\r\nx\r\n3\n"),
    "mixed, after the last": (b"a\nb\r\n", "a\nb", "a\nb\nc", b"a\nb\r\nc\r\n"),
    "lone cr is text": (b"a\rb\nc\r\r\nd\n", "a\rb\nc\r\nd", "A\rb\nc\r\nD", b"A\rb\nc\r\r\nD\n"),
    "other separators": (b"a\x0cb\xe2\x80\xa8c\n", "b", "B", b"a\x0cB\xe2\x80\xa8c\n"),
    "bom": (BOM + b"k=1\n", "k=1", "k=2", BOM + b"k=2\n"),
    "bom, all text deleted": (BOM + b"k\n", "k\n", "", BOM),
    "bom quoted": (BOM + b"k\n", "\ufeffk", "\ufeffj", BOM + b"j\n"),
    "legacy": (b"# gr\xfcn\nn=1\n", "n=1", "n=\u20ac", b"# gr\xfcn\nn=\x80\n"),
    "legacy, unassigned": (b"\x81\x8d\x9d x\n", "x", "y", b"\x81\x8d\x9d y\n"),
    "stray outside": (
        b"\xc3\xa9\xc3\xa9\xc3\xa9\xff\nn=1\n",
        "n=1",
        "n=2",
        b"\xc3\xa9\xc3\xa9\xc3\xa9\xff\nn=2\n",
    ),
    "stray inside": (
        b"\xc3\xa9\xc3\xa9\xc3\xa9 \xff\xfe=1",
        "\ufffd\ufffd=1",
        "\ufffd\ufffd=2",
        b"\xc3\xa9\xc3\xa9\xc3\xa9 \xff\xfe=2",
    ),
    "strays swapped": (
        b"\xc3\xa9\xc3\xa9\xc3\xa9 a\xff b\xfe\n",
        "a\ufffd b\ufffd",
        "b\ufffd a\ufffd",
        b"\xc3\xa9\xc3\xa9\xc3\xa9 b\xfe a\xff\n",
    ),
    "stray copied": (
        b"\xc3\xa9\xc3\xa9\xc3\xa9 a\xff\nx\n",
        "x",
        "a\ufffd",
        b"\xc3\xa9\xc3\xa9\xc3\xa9 a\xff\na\xff\n",
    ),
    "stray mended": (
        b"\xc3\xa9\xc3\xa9\xc3\xa9 gr\xfcn",
        "gr\ufffdn",
        "gr\xfcn",
        b"\xc3\xa9\xc3\xa9\xc3\xa9 gr\xc3\xbcn",
    ),
    "a real U+FFFD": (b"x\n", "x", "\ufffd", b"\xef\xbf\xbd\n"),
    "utf-16": (
        wide("ok\r\n", "utf-16-le"),
        "ok",
        "\U0001f600\nb",
        wide("\U0001f600\r\nb\r\n", "utf-16-le"),
    ),
    "utf-16, damaged": (
        wide("\ud800 a", "utf-16-be") + b"!",
        "\ufffd a",
        "\ufffd b",
        wide("\ud800 b", "utf-16-be") + b"!",
    ),
    "utf-32": (
        wide("a\n", "utf-32-le") + b"\xff" * 4,
        "a",
        "b",
        wide("b\n", "utf-32-le") + b"\xff" * 4,
    ),
    "templates": (
        b"cmd: X\n",
        "X",
        r"kill $$ $& $1 \1 \g<0>",
        rb"cmd: kill $$ $& $1 \1 \g<0>" + b"\n",
    ),
    "backslashes": (b"X", "X", r'puts("a\tb");', rb'puts("a\tb");'),
    "exact beats loose": (b"a  b\na b\n", "a b", "c", b"a  b\nc\n"),
}

TOLERANT = {
    "tabs sent as spaces": (
        "if x {\n\tgo()\n}\n",
        "    go()",
        "    stop()",
        "if x {\n\tstop()\n}\n",
    ),
    "deeper in tabs": (
        "{\n\t{\n\t\tgo()\n",
        "    go()",
        "    if y {\n        go()\n    }",
        "{\n\t{\n\t\tif y {\n\t\t\tgo()\n\t\t}\n",
    ),
    "spaces sent as tabs": ("a:\n  b\n", "\tb", "\tif c:\n\t\tb", "a:\n  if c:\n    b\n"),
    "shifted": (
        "def f():\n    a()\n    b()\n",
        "a()\nb()",
        "a()\nc()",
        "def f():\n    a()\n    c()\n",
    ),
    "shifted back": ("a()\nb()\n", "  a()\n  b()", "  a()\n    x\n\n  c()", "a()\n  x\n\nc()\n"),
    "half the step": (
        "if a:\n    b\n",
        "if a:\n  b",
        "if a:\n  if c:\n    b",
        "if a:\n    if c:\n        b\n",
    ),
    "out of the block": (
        "\tif a:\n\t\tb \n",
        "        b\n",
        "        b\n    c\n",
        "\tif a:\n\t\tb \n\tc\n",
    ),
    "first indent left out": (
        "    if a: \n        b\n",
        "if a:\n        b",
        "if a:\n        c\n    d",
        "    if a: \n        c\n    d\n",
    ),
    "flattened": ("if a:\n    b\nc\n", "if a:\nb\nc", "if a:\nB\nC", "if a:\n    B\nC\n"),
    "trailing blanks": (
        "\u201chi\u201d  \nv = 1 \nw\n",
        "v = 1\nw",
        "v = 2\nw",
        "\u201chi\u201d  \nv = 2 \nw\n",
    ),
    "runs of blanks": ("port   = 80\n", "port = 80", "port = 81", "port   = 81\n"),
    "within a line": ("x = f(a,  b) # n \n", "f(a, b)", "g()", "x = g() # n \n"),
    "start of a line deleted": ("  f(a,  b); g\n", "f(a, b); ", "", "  g\n"),
    "whole line deleted": ("a\n\tb  c\n\td\n", "b c\n", "", "a\n\td\n"),
    "context keeps its quotes": (
        "\u2018a\u2019 \u2014\nb\u00a0c\n",
        "'a' -\nb c",
        "'a' -\nd",
        "\u2018a\u2019 \u2014\nd\n",
    ),
    "quotes sent curly": ('say("a")\n', "say(\u201ca\u201d)", 'say("b")', 'say("b")\n'),
    "blank lines around stay": ("\n\n a  b\n\n\n", "a b", "c", "\n\n c\n\n\n"),
    "blank line with blanks": ("a\n  \nb\n", "a\n\nb", "a\n\nc", "a\n  \nc\n"),
    "newline that is missing": ("a\nb", "b\n", "c\n", "a\nc"),
    "crlf and bom": ("\ufeff\ta \r\n\tb\r\n", "a\nb", "a\nn\nb", "\ufeff\ta \r\n\tn\r\n\tb\r\n"),
    "indented means at the margin": (
        "\tgo()\n\tx; go()\n",
        "    go()",
        "    no()",
        "\tno()\n\tx; go()\n",
    ),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EXACT.values(), ids=EXACT)
@pytest.mark.parametrize("replace_all", [False, True])
def test_only_the_quoted_bytes_change(kit, root, before, old, new, after, replace_all):
    plant(root, {"f": before})
    result = edit(kit, old, new, replace_all=replace_all)
    assert "tolerant" not in ok(result)
    assert tree(root) == {"f": after}


@pytest.mark.parametrize(("before", "old", "new", "after"), TOLERANT.values(), ids=TOLERANT)
def test_a_loose_match_is_fitted_to_the_file_and_told(kit, root, before, old, new, after):
    plant(root, {"f": before})
    result = edit(kit, old, new)
    assert "tolerant" in ok(result).split("\n")[-1]
    assert result.data.tolerant
    assert tree(root) == {"f": after.encode()}


@pytest.mark.parametrize(
    ("content", "old"),
    [
        ("fn f() {\n  save();\n}\n", "fn f() {\n  launch(42, true);\n}"),
        ("a\n\nb\n", "a\nb"),
        ("a\nb\n", "a\n\nb"),
        ("a\nb\n", "a b"),
        ("max = 1\n", "x  = 1"),
        ("x = 10\n", "x  = 1"),
        ("ab\n", "a b"),
        ("a b\n", "\n\t\n"),
        ("", "a"),
    ],
)
def test_tolerance_never_bridges_lines_or_cuts_words(kit, root, content, old):
    plant(root, {"f": content})
    refused(edit(kit, old, "new"), "no_match")
    assert tree(root) == {"f": content.encode()}


@pytest.mark.parametrize(
    ("content", "old", "lines"),
    [
        ("end\nmid\nend\n", "end", [1, 3]),
        ("aaa\n", "aa", [1]),
        ("x\r\nx\r\nx\r\n", "x\nx", [1, 2]),
        ("a  b\n\n\ta\tb\n", "a b", [1, 3]),
        ("x\n" * 5000, "x", list(range(1, 21))),
    ],
)
def test_several_matches_are_refused_with_their_lines(kit, root, content, old, lines):
    plant(root, {"f": content})
    result = edit(kit, old, "new")
    assert ", ".join(map(str, lines)) in refused(result, "ambiguous_match")
    assert result.metadata["lines"] == lines
    assert tree(root) == {"f": content.encode()}


def test_replace_all_takes_no_loose_matches_when_there_are_several(kit, root):
    plant(root, {"f": "a  b\na\tb\n"})
    assert "lines 1, 2" in refused(edit(kit, "a b", "c", replace_all=True), "no_match")


FILLER = "".join(f"value_{n} = compute({n})\n" for n in range(1, 400))


@pytest.mark.parametrize(
    ("content", "old", "shown"),
    [
        (
            "fn f() {\n  save();\n}\n",
            "fn f() {\n  launch(42, true);\n}",
            "1\tfn f() {\n2\t  save();\n3\t}",
        ),
        (FILLER, "value_321 = compute(9999)", "321\tvalue_321 = compute(321)"),
        (FILLER, "VALUE_77 = Compute(77)", "77\tvalue_77 = compute(77)"),
        ("a\r\nreceive\r\n", "recieve", "2\treceive"),
        (FILLER, FILLER.replace("(300)", "(0)"), "300\tvalue_300 = compute(300)"),
        ("x" * 9000 + " needle(1) " + "y" * 9000, "needle(2)", "x needle(1) y"),
    ],
    ids=["block", "one of many", "case", "typo", "deep in a long quote", "long line"],
)
def test_a_miss_shows_the_closest_passage(kit, root, content, old, shown):
    plant(root, {"f": content})
    message = refused(edit(kit, old, "new"), "no_match")
    assert shown in message
    assert len(message) < 600


@pytest.mark.parametrize("old", ["2\tb()\n3\tc()", "b()\n3\tc()", "     2\tb()", "2|b()\n3|c()\n"])
def test_a_miss_notices_pasted_line_numbers(kit, root, old):
    plant(root, {"f": "a()\nb()\nc()\n"})
    message = refused(edit(kit, old, "new"), "no_match")
    assert "line numbers" in message
    assert "2\tb()" in message


@pytest.mark.parametrize(
    ("content", "args"),
    [
        (b"hey", {"old_string": "", "new_string": "-", "replace_all": True}),
        (b"hey", {"old_string": "e", "new_string": "e"}),
        (b"hey", {"old_string": "e"}),
        (b"hey", {"old_string": "e", "new_string": None}),
        (b"hey", {}),
        (b"hey", {"old_string": "e", "new_string": "\udc80"}),
        (b"hey", {"old_string": "e", "new_string": "a", "edits": [{"old": "h", "new": "H"}]}),
        (b"hey", {"edits": [{"old": "h", "new": "H", "count": 2}]}),
        (b"hey", {"edits": [{"old": "h", "new": "hh"}] * 1001}),
        (b"h\xe9y", {"old_string": "h", "new_string": "\u4e16"}),
        (b"\xc3\xa9\xff h", {"old_string": "h", "new_string": "q\ufffd"}),
    ],
)
def test_an_edit_that_cannot_be_meant_or_stored_is_refused(kit, root, content, args):
    plant(root, {"f": content})
    refused(kit.call_tool("edit", {"path": "f", **args}), "invalid_input")
    assert tree(root) == {"f": content}


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\n", "\r\n", "\n", b"a\nb\n"),
        (b"a\r\nb\n", "\n", "\r\n", b"a\r\nb\r\n"),
        (b"a\r\n", "\r", "", b"a\n"),
    ],
)
def test_line_endings_change_when_they_are_what_is_replaced(kit, root, before, old, new, after):
    plant(root, {"f": before})
    ok(edit(kit, old, new, replace_all=True))
    assert tree(root) == {"f": after}


@pytest.mark.parametrize("count", [3, 10_001])
@pytest.mark.parametrize("endings", [("\n", "\n"), ("\r\n", "\r\n"), ("\n", "\r\n")])
def test_replace_all_gives_each_match_its_own_line_ending(kit, root, count, endings):
    ends = [endings[n % 2] for n in range(count)]
    plant(root, {"f": "".join(f"x{end}" for end in ends)})
    result = edit(kit, "x", "y\nz", replace_all=True)
    assert f"{count} replacements" in ok(result)
    assert tree(root) == {"f": "".join(f"y{end}z{end}" for end in ends).encode()}


def test_edits_apply_in_order_and_give_one_diff(kit, root):
    plant(root, {"f": "a\nb\n"})
    edits = [{"oldText": "a", "newText": "b"}, {"old": "b", "new": "c", "replaceAll": "true"}]
    result = kit.call_tool("edit", {"path": "f", "old_string": "", "edits": json.dumps(edits)})
    assert (
        ok(result) == "Edited f: 3 replacements\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-a\n-b\n+c\n+c"
    )
    assert result.metadata["paths"] == ["f"]
    assert (result.data.files[0].added, result.data.files[0].removed) == (2, 2)


def test_a_failing_edit_is_named_and_undoes_the_others(kit, root):
    plant(root, {"f": "a\n"})
    result = kit.call_tool("edit", {"path": "f", "edits": [{"old": "a", "new": "b"}] * 2})
    assert "Edit 2 of 2" in refused(result, "no_match")
    assert result.metadata["edit"] == 1
    assert tree(root) == {"f": b"a\n"}


def test_a_long_diff_is_cut_in_the_text_and_whole_in_the_metadata(make_kit, root):
    plant(root, {"f": FILLER})
    result = edit(make_kit(limits=Limits(max_output_bytes=500)), "compute", "get", replace_all=True)
    whole = result.metadata["diff"].splitlines()
    shown = body(result)[1:]
    assert shown == whole[: len(shown)]
    assert f"{len(whole) - len(shown)} more lines" in result.text
    assert result.metadata["truncated"]
    assert len(result.text) <= 500
    assert whole[-1] == "+value_399 = get(399)"


def test_a_change_deep_in_a_long_line_is_shown(kit, root):
    plant(root, {"f": "x" * 90_000 + " old " + "y" * 90_000})
    text = ok(edit(kit, "old", "new"))
    assert "x old y" in text
    assert "x new y" in text
    assert len(text) < 1000


def test_what_is_not_a_text_file_is_refused_by_kind(make_kit, root):
    plant(root, {"bin": b"a\0", "dir/big": "a" * 101, "small": "a" * 60})
    kit = make_kit(limits=Limits(edit_file_bytes=100))
    before = tree(root)
    refused(edit(kit, "a", "b", "bin"), "is_binary")
    refused(edit(kit, "a", "b", "dir"), "not_a_file")
    refused(edit(kit, "a", "b", "bin/x"), "not_a_directory")
    refused(edit(kit, "a", "b", "dir/big"), "too_large")
    refused(edit(kit, "a", "bb", "small", replace_all=True), "too_large")
    refused(edit(kit, "a", "\xe9", "small", replace_all=True), "too_large")
    assert "Did you mean small" in refused(edit(kit, "a", "b", "smal"), "not_found")
    assert tree(root) == before


def test_the_workspace_edits_and_can_do_so_dry(kit, root):
    plant(root, {"f": "a\n"})
    dry = kit.workspace.edit("f", "a", "b", dry_run=True)
    assert tree(root) == {"f": b"a\n"}
    real = kit.workspace.edit(root / "f", edits=[{"old_string": "a", "new_string": "b"}])
    assert (dry.files, dry.diff, dry.dry_run, real.dry_run) == (real.files, real.diff, True, False)
    assert tree(root) == {"f": b"b\n"}
    with pytest.raises(ToolError, match="new_string is required"):
        kit.workspace.edit("f", "b")


@pytest.mark.parametrize(("decoys", "code"), [(1500, "ambiguous_match"), (60_000, "no_match")])
def test_a_loose_match_is_not_taken_as_unique_because_the_search_gave_up(kit, root, decoys, code):
    plant(root, {"f": "a  b\n" + "xa b\n" * decoys + "a   b\n"})
    refused(edit(kit, "a\tb", "c"), code)


def test_the_diff_of_many_replacements_among_equal_lines_holds_only_them(kit, root):
    plant(root, {"f": "old\nsame\nsame\n" * 11_000})
    (file,) = kit.workspace.edit("f", "old", "new\nmore", replace_all=True).files
    assert (file.added, file.removed) == (22_000, 11_000)
