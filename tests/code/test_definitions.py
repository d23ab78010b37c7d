"""grep's mode="definitions", read's symbol and outline, and their typed API."""

import argparse
import ast
import inspect
import os
import random

import pytest

from tests.code.samples import SAMPLES
from tests.support import plant
from toolroll import Limits, ToolError

CART = """\
import os

class Cart:
    def total(self, tax=0):
        return total(self) + tax

class Order:
    # The sum.
    @cached
    def total(
        self,
    ) -> int:
        return 0
"""


def find(kit, pattern, **args):
    return kit.call_tool("grep", {"pattern": pattern, "mode": "definitions", **args})


def read(kit, path, **args):
    return kit.call_tool("read", {"path": path, **args})


def names(found):
    return [each.qualified_name for each in found.definitions]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("path", SAMPLES)
def test_each_language_has_these_definitions_and_a_search_finds_each(kit, root, path, ending):
    text, expected = SAMPLES[path]
    (root / path).write_bytes(text.replace("\n", ending).encode())
    outline = kit.workspace.outline(path)
    rows = [f"{d.start_line}-{d.end_line} {d.kind} {d.qualified_name}" for d in outline.definitions]
    assert rows == expected
    assert not outline.has_errors
    for number, wanted in enumerate(outline.definitions):
        assert wanted.name in text.split("\n")[wanted.line - 1]
        if wanted.kind not in ("impl", "heading"):
            # A text that was parsed before is not first checked for mere uses.
            (root / path).write_bytes((text + "\n" * (number + 1)).replace("\n", ending).encode())
            assert wanted in kit.workspace.definitions(wanted.name, literal=True).definitions


@pytest.mark.parametrize("module", [argparse, ast, inspect, random])
def test_python_agrees_with_ast(make_kit, module):
    folder, name = os.path.split(module.__file__)
    found = make_kit(folder, index="scan").workspace.outline(name).definitions
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    nodes = [n for n in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(n, kinds)]
    ours = [d for d in found if d.signature.startswith(("def ", "async def ", "class "))]
    assert {(d.name, d.line, d.end_line) for d in ours} == {
        (node.name, node.lineno, node.end_lineno) for node in nodes
    }


def test_the_rows_of_a_search_and_of_an_outline(kit, root):
    plant(root, {"shop/cart.py": CART})
    assert find(kit, "total").text == (
        "shop/cart.py:4-5:Cart.total:def total(self, tax=0):\n"
        "shop/cart.py:8-13:Order.total:def total(self,) -> int:"
    )
    assert read(kit, "shop/cart.py", outline=True).text == (
        "3-5\tclass Cart:\n4-5\t  def total(self, tax=0):\n"
        "7-13\tclass Order:\n8-13\t  def total(self,) -> int:"
    )


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("tota", []),
        ("Cart.total", ["Cart.total"]),
        ("Order::total", ["Order.total"]),
        (r"Cart\..*", ["Cart.total"]),
        ("Cart.*", ["Cart"]),
        ("^(Cart|Order)$", ["Cart", "Order"]),
        ("Cart|Order.total", ["Cart", "Order.total"]),
        ("(?i)cart.TOTAL", ["Cart.total"]),
        ("(?!Cart)[A-Z].*", ["Order"]),
        ("Other.total", []),
        ("os|tax|cached", []),
    ],
)
def test_a_pattern_matches_whole_names(kit, root, pattern, expected):
    plant(root, {"cart.py": CART})
    assert names(kit.workspace.definitions(pattern)) == expected


@pytest.mark.parametrize("pattern", ["", "(", "a)(b", "[", "\\", "a." * 5000 + "(", "\ud800"])
def test_a_bad_pattern_is_invalid_input(kit, pattern):
    assert find(kit, pattern).error == "invalid_input"


def test_a_private_member_is_found_without_its_mark(kit, root):
    plant(root, {"a.js": "class A {\n  async #load() {}\n}\n"})
    assert find(kit, "A.load").text == "a.js:2-2:A.#load:async #load()"
    assert read(kit, "a.js", symbol="load").text == "2\t  async #load() {}"


def test_it_obeys_the_filters_ignore_rules_and_deny(make_kit, root):
    body = "def f(): pass\n"
    files = dict.fromkeys(["a.py", "sub/b.py", "built/c.py", "secret/d.py", ".e.py"], body)
    plant(root, {**files, "g.go": "package g\nfunc f() {}\n", ".ignore": "built\n"})
    kit = make_kit(deny=["secret"])

    def paths(pattern="f", **filters):
        return [each.path for each in kit.workspace.definitions(pattern, **filters).definitions]

    assert paths() == [".e.py", "a.py", "g.go", "sub/b.py"]
    assert paths(include_ignored=True, include_hidden=False, types="py") == [
        "a.py",
        "built/c.py",
        "sub/b.py",
    ]
    assert paths(path="sub") == paths("F", glob="b.*", ignore_case=True) == ["sub/b.py"]
    assert read(kit, "secret/d.py", outline=True).error == "denied"
    assert read(kit, "../x.py", symbol="f").error == "path_escape"


def test_a_prototype_is_shown_only_if_no_body_is_found(kit, root):
    plant(root, {"a.h": "int f(void);\nint g(void);\n", "z.c": "int f(void) { return g(); }\n"})
    assert find(kit, "f").text == "z.c:1-1:f:int f(void)"
    assert find(kit, "g").text == "a.h:2-2:g:int g(void);"
    first = find(kit, "f|g", limit=1)
    assert first.text == "z.c:1-1:f:int f(void)\n[1 definitions shown, more exist: offset=1]"
    assert find(kit, "f|g", offset=1).text == "a.h:2-2:g:int g(void);"


def test_an_extension_in_capitals_names_its_language(kit, root):
    plant(root, {"A.PY": "def save(): pass\n", "b.C": "class save {};\n", "NOTES.MD": "# Top\n"})
    found = find(kit, "save").data.definitions
    assert [(each.path, each.kind) for each in found] == [("A.PY", "function"), ("b.C", "class")]
    assert read(kit, "NOTES.MD", outline=True).text.startswith("1-1\t# Top")


def test_files_that_were_not_parsed_and_other_text_are_told_of(kit, root):
    body = "def save(): pass\n"
    plant(
        root,
        {
            "a.mjs": "function save() {}",
            "a.pyi": body,
            "run": f"#!/usr/bin/python3.12 -u\n{body}",
            "A.vue": "function save() {} function only() {}",
            "m.rs": "make! { fn made() {} }",
        },
    )
    found = find(kit, "save")
    assert [each.path for each in found.data.definitions] == ["a.mjs", "a.pyi", "run"]
    assert found.text.endswith("[1 file with the name not parsed: A.vue; use plain grep there]")
    assert "only Python, JavaScript" in find(kit, "only").text
    assert "the name is in 1 file as other text" in find(kit, "made").text
    assert "the name alone" in find(kit, "def save").text
    refused = read(kit, "A.vue", outline=True)
    assert refused.error == "invalid_input"
    assert "Ruby, shell, Markdown. Use plain grep" in refused.text


@pytest.mark.parametrize(
    ("pattern", "advice", "followed", "expected"),
    [
        ("empty?", "set literal=true", {"literal": True}, "a.rb:1-2:empty?:"),
        ("V::operator+", "set literal=true", {"literal": True}, "v.cc:1-1:V::operator+:"),
        ("Basket.total", "search for total alone", {"pattern": "total"}, ":Cart.total:"),
        ("shop::Cart", "search for Cart alone", {"pattern": "Cart"}, ":Cart:"),
        ("Cart#total", "such as total or Cart.total", {"pattern": "Cart.total"}, ":Cart.total:"),
        ("tota", "plain grep", {"mode": "content"}, "def total"),
        ("TOTAL", "plain grep", {"mode": "content"}, "set ignore_case=true"),
        ("packed", "plain grep", {"mode": "content"}, "n.ts has it, but was skipped as binary"),
    ],
)
def test_the_advice_of_an_empty_search_works(kit, root, pattern, advice, followed, expected):
    plant(
        root,
        {
            "cart.py": CART,
            "a.rb": "def empty?\nend\n",
            "v.cc": "struct V { V operator+(V a) { return a; } };\n",
            "n.ts": "'\0'; function packed() {}\n",
        },
    )
    missed = find(kit, pattern).text
    assert missed.startswith("[no definitions; ") and advice in missed
    assert expected in find(kit, **{"pattern": pattern, **followed}).text


def test_an_answer_follows_a_change_that_keeps_the_size_and_time(kit, root):
    plant(root, {"a.py": "def aaaa(): pass\n"})
    kit.workspace.warm()
    assert names(kit.workspace.definitions("aaaa")) == ["aaaa"]
    before = os.stat(root / "a.py")
    (root / "a.py").write_text("def bbbb(): aaaa\n")
    os.utime(root / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert names(kit.workspace.definitions("aaaa|bbbb")) == ["bbbb"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_those_of_read(kit, root, encoding, ending):
    text = "x = 'à côté'\x0c\n\ndef café():\n    pass\n".replace("\n", ending)
    (root / "a.py").write_bytes(text.encode(encoding))
    assert find(kit, "café").text == "a.py:3-4:café:def café():"
    assert read(kit, "a.py", symbol="café").text.startswith("3\tdef café():\n4\t    pass")


def test_a_symbol_is_read_with_what_is_above_it(kit, root):
    plant(root, {"cart.py": CART})
    lines = read(kit, "cart.py").text.split("\n")
    assert read(kit, "cart.py", symbol="Order.total").text.split("\n") == lines[7:13]
    assert read(kit, "cart.py", symbol="total").text.split("\n") == [
        *lines[3:5],
        *lines[7:13],
        "[2 definitions: Cart.total 4-5, Order.total 8-13]",
    ]
    missing = read(kit, "cart.py", symbol="Cart.totl")
    assert missing.error == "not_found"
    assert "Nearest: Cart.total 4-5, Order.total 8-13." in missing.text


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("a.c", "int do_sync(void) {}\nDEFINE2(sync, int, fd)\n{\n}\n", "DEFINE2(sync, int, fd)"),
        ("a.md", "# Syncs\n# How to sync two long folders\n", "How to sync two long folders"),
    ],
)
def test_a_name_that_has_the_symbol_as_a_word_is_the_nearest(kit, root, path, text, name):
    plant(root, {path: text})
    assert f"Nearest: {name} 2-" in read(kit, path, symbol="sync").text
    assert read(kit, path, symbol=name).text.startswith("2\t")


@pytest.mark.parametrize("args", [{"symbol": "run"}, {"outline": True}])
def test_long_answers_are_paged_with_nothing_lost(make_kit, root, args):
    classes = (f"class C{n}:\n    def run(self):\n" + "        pass\n" * n for n in range(1, 90))
    plant(root, {"a.py": "".join(classes)})

    def rows(max_bytes):
        kit, offset, seen = make_kit(limits=Limits(max_output_bytes=max_bytes)), 1, []
        while offset:
            result = read(kit, "a.py", offset=offset, **args)
            assert len(result.text.encode()) <= max_bytes
            seen += [row for row in result.text.split("\n") if row[0] != "["]
            offset = result.metadata.get("next_offset")
        return seen

    assert rows(1200) == rows(1_000_000)


def test_it_works_on_another_backend(make_kit):
    backend = pytest.importorskip("fsspec.implementations.memory").MemoryFileSystem()
    backend.pipe("/definitions/cart.py", CART.encode())
    try:
        kit = make_kit("/definitions", backend=backend, compact=True)
        assert find(kit, "Cart.total").text == "cart.py:4-5:Cart.total:def total(self, tax=0):"
        assert read(kit, "cart.py", symbol="Cart.total").text.startswith("4\t")
        assert " Cart.total 4-5\n" in kit.call_tool("grep", {"pattern": "return"}).text
    finally:
        backend.rm("/definitions", recursive=True)


def test_what_has_no_outline_says_why(kit, root):
    plant(root, {"sub/a.py": "print(1)\n", "broken.py": "def f(:\n"})
    (root / "blob.py").write_bytes(b"\0\1")
    assert read(kit, "sub/a.py", outline=True).text == "[no definitions]"
    assert "did not parse" in read(kit, "broken.py", outline=True).text
    for path, code in [("sub", "not_a_file"), ("gone.py", "not_found"), ("blob.py", "is_binary")]:
        with pytest.raises(ToolError) as raised:
            kit.workspace.outline(path)
        assert raised.value.code == code


def test_an_impl_for_a_reference_to_a_path_is_named_by_its_type(kit, root):
    (root / "a.rs").write_text("impl<'a> Read for &'a mut io::Buf { fn read() {} }\n")
    (found,) = kit.workspace.definitions("Buf::read").definitions
    assert found.qualified_name == "Buf::read"
