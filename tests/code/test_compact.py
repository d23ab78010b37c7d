"""The forms of `compact=True`."""

import inspect
import os
import re

import pytest

from tests.support import plant
from toolroll import Limits, cli

CART = """\
import items

class Cart:
    def total(self):
        price = sum(items)
        return price + len(items)

    def clear(self):
        items.clear()
"""


@pytest.fixture
def kit(make_kit, root):
    plant(root, {"shop/cart.py": CART, "notes.txt": "items\n"})
    return make_kit(compact=True)


def grep(kit, pattern, **args):
    return kit.call_tool("grep", {"pattern": pattern, **args}).text


def edit(kit, old, new, **args):
    args = {"path": "shop/cart.py", "old_string": old, "new_string": new, **args}
    return kit.call_tool("edit", args).text


def test_grep_groups_lines_by_file_and_definition(kit):
    assert grep(kit, "items").split("\n") == [
        "notes.txt",
        "  1:items",
        "shop/cart.py",
        "  1:import items",
        " Cart.total 4-6",
        "  5:        price = sum(items)",
        "  6:        return price + len(items)",
        " Cart.clear 8-9",
        "  9:        items.clear()",
    ]


def test_a_wide_page_has_headings_in_its_first_files_and_a_long_line_is_cut(kit, root):
    plant(root, {f"wide/{n:02}.py": "def f():\n    wide()\n" for n in range(20)})
    plant(root, {"wide/data.txt": "x" * 300 + " wide " + "x" * 300})
    rows = grep(kit, "wide").split("\n")
    assert (rows.count("  2:    wide()"), rows.count(" f 1-2")) == (20, 12)
    assert " wide " in rows[-2] and len(rows[-2]) == len("  1:……") + 140


def test_context_takes_the_place_of_a_body(kit):
    assert grep(kit, "def total", after=1).split("\n") == [
        "shop/cart.py",
        " Cart.total 4-6",
        "  4:    def total(self):",
        "  5-        price = sum(items)",
    ]


def test_a_few_matches_bring_the_bodies_that_they_name(kit):
    assert grep(kit, "def total|return|items.clear").split("\n") == [
        "shop/cart.py",
        " Cart.total 4-6",
        "  4:    def total(self):",
        "  5-        price = sum(items)",
        "  6:        return price + len(items)",
        " Cart.clear 8-9",
        "  9:        items.clear()",
    ]
    assert "5-" not in grep(kit, "def |import|return")


def test_a_body_ends_after_60_lines_and_gives_way_to_the_budget(kit, make_kit, root):
    plant(root, {"long.py": "def long():\n" + "    step()\n" * 99})
    rows = grep(kit, "def long").split("\n")
    assert rows[-2:] == ["  60-    step()", "[long goes on: read long.py offset=61]"]
    small = make_kit(compact=True, limits=Limits(max_output_bytes=600))
    assert grep(small, "def long") == "long.py\n long 1-100\n  1:def long():"


@pytest.mark.parametrize("context", [0, 2])
def test_on_real_code_no_match_is_lost_and_every_heading_is_right(make_kit, context):
    folder = os.path.dirname(inspect.__file__)
    kit = make_kit(folder, compact=True, index="scan", limits=Limits(max_output_bytes=4000))
    paths = ["ast.py", "inspect.py", "json", "random.py"]
    seen, headings, offset = [], set(), 0
    while offset is not None:
        args = {"pattern": "raise TypeError", "path": paths, "offset": offset, "context": context}
        result = kit.call_tool("grep", args)
        offset = result.metadata.get("next_offset")
        for row in result.text.split("\n"):
            if re.fullmatch(r"[\w/]+\.py", row):
                path = row
            elif match := re.match(r"  (\d+):", row):
                seen.append((path, int(match[1])))
            elif re.match(r" \S", row):
                headings.add((path, row))
    expected = kit.workspace.grep("raise TypeError", path=paths)
    assert seen == [(match.path, match.line) for match in expected.matches]
    assert len(headings) > 10
    assert headings <= {
        (path, f" {each.qualified_name} {each.start_line}-{each.end_line}")
        for path in expected.paths
        for each in kit.workspace.outline(path).definitions
    }


def test_an_exact_edit_answers_with_the_lines_that_changed(kit):
    assert edit(kit, "sum(items)", "0") == (
        "Edited shop/cart.py: 1 replacement, line 5\n5\t        price = 0"
    )
    assert edit(kit, "import items\n\n", "").endswith("1 replacement, removed before line 1")
    assert edit(kit, "items", "rows", replace_all=True).startswith(
        "Edited shop/cart.py: 2 replacements, line 4, line 7\n4\t"
    )
    assert edit(kit, "class Cart:\n", "class Cart:\n" + "    size = 1000000\n" * 30) == (
        "Edited shop/cart.py: 1 replacement, lines 2-31"
    )


def test_a_tolerant_edit_answers_with_its_diff(kit):
    answer = edit(
        kit, "def clear(self):  \n        items.clear()", "def clear(self):\n        pass"
    )
    assert "-        items.clear()\n+        pass" in answer


def test_the_command_line_has_it(kit, root, capsys):
    cli.main(["--root", str(root), "call", "--compact", "grep", '{"pattern": "import"}'])
    assert capsys.readouterr().out == "shop/cart.py\n  1:import items\n"


@pytest.mark.parametrize(
    ("text", "old", "longer"),
    [
        ("total\nsubtotal\n", "total", "subtotal"),
        ("total\r\nx\r\ntotal_of\r\n", "total", "total_of"),
        ("total\rtotal2", "total", "total2"),
        ("total(total)\nx", "total", None),
        ("old_a, old_b\n", "old_", None),
        ("total(\nsubtotal(\n", "total(", None),
        ("合计total\ntotal\n", "total", None),
    ],
)
def test_a_rename_that_also_changes_a_longer_name_says_so(make_kit, root, text, old, longer):
    plant(root, {"totals": text})
    args = {"path": "totals", "old_string": old, "new_string": "sum", "replace_all": True}
    result = make_kit(compact=True).call_tool("edit", args)
    assert (root / "totals").read_bytes() == text.replace(old, "sum").encode()
    expected = [f"[this also changed {longer}; check that it was meant]"] if longer else []
    assert result.metadata.get("notices", []) == expected
