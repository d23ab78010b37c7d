"""No Rust modules import each other in a circle. rustc allows that, so it is checked here.

A module is a tuple of names: `index/state.rs` is `("index", "state")`, and `lib.rs` is `()`.
A name that is re-exported counts as imported from the module that defines it.
"""

import graphlib
import re

import pytest

from tests.support import PROJECT, plant

COMMENT_OR_STRING = re.compile(r"""//.*|r#"(?s:.*?)"#|'\\?"'|"(?:[^"\\]|\\(?s:.))*\"""")
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def paths_in_use(tree):
    """The paths of a `use` tree: `a::{b, c::d}` has `a::b` and `a::c::d`."""

    def distribute(group):
        return ",".join(group[1] + member for member in group[2].split(",") if member)

    tree = re.sub(r"\s+as\s+\w+|\s", "", tree)
    while "{" in tree:
        tree = re.sub(r"([\w:]*)\{([^{}]*)\}", distribute, tree)
    return [tuple(path.split("::")) for path in tree.split(",")]


def read_modules(source):
    """For each module under `source`, the paths that it uses and those that it re-exports."""
    used, exported = {}, {}
    for file in source.rglob("*.rs"):
        if file.stem == "tests":
            continue
        parts = file.relative_to(source).with_suffix("").parts
        module = parts[:-1] if file.stem in ("lib", "mod") else parts
        code = INLINE_TESTS.sub("", COMMENT_OR_STRING.sub("", file.read_text()))
        used[module] = [tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))]
        exported[module] = {}
        for public, tree in USE.findall(code):
            # `use name;` only makes a macro visible.
            paths = [path for path in paths_in_use(tree) if len(path) > 1]
            if public:
                exported[module].update((path[-1], path) for path in paths)
            else:
                used[module] += paths
    return used, exported


def imports(source):
    """Every pair of a module and another one that it imports from."""
    used, exported = read_modules(source)

    def defining_module(module, path):
        for name in path:
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in used:
                module = (*module, name)
            elif name in exported[module]:
                return defining_module(module, exported[module][name])
            elif name != "self":
                break
        return module

    pairs = {(module, defining_module(module, path)) for module in used for path in used[module]}
    return {(importer, imported) for importer, imported in pairs if importer != imported}


def circle(source):
    """The names along a circle of imports among files or among folders; empty if there is none."""
    pairs = imports(source)
    for depth in range(1, max(len(module) for pair in pairs for module in pair) + 1):
        graph = graphlib.TopologicalSorter()
        for importer, imported in pairs:
            if importer[:depth] != imported[:depth]:
                graph.add("::".join(importer[:depth]), "::".join(imported[:depth]))
        try:
            graph.prepare()
        except graphlib.CycleError as error:
            return error.args[1][::-1]
    return []


@pytest.mark.parametrize("crate", ["syntax", "core", "binding"])
def test_no_modules_import_each_other_in_a_circle(crate):
    assert circle(PROJECT / "rust" / crate / "src") == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.rs": "use crate::b::B;", "b.rs": "// use crate::a::A;"}, set()),
        ({"a.rs": "use crate::{b::{B, C}, D};", "b.rs": "fn f() { crate::a::g() }"}, {"a", "b"}),
        (
            {"lib.rs": "pub use a::A;", "a.rs": "use crate::b::B;", "b.rs": "use crate::A;"},
            {"a", "b"},
        ),
        ({"a/mod.rs": "use x::X;", "a/x.rs": "use super::A;"}, {"a", "a::x"}),
        (
            {"a/mod.rs": "", "a/x.rs": "use crate::b;", "a/y.rs": "", "b.rs": "use crate::a::y;"},
            {"a", "b"},
        ),
    ],
    ids=["none", "direct", "through a re-export", "with the parent", "between folders"],
)
def test_the_check_finds_a_circle(tmp_path, files, expected):
    plant(tmp_path, {"lib.rs": "", **files})
    assert set(circle(tmp_path)) == expected
