"""Measures the recall and precision of `Workspace.outline` against an independent oracle.

    python scripts/definition_accuracy.py python                 the standard library, against `ast`
    python scripts/definition_accuracy.py c /path/to/linux       a sample, against universal-ctags

The languages for ctags are c, c++, go, rust, javascript and java. Two definitions agree if they
have the same file, name and line. docs/internals/definitions.md has the figures.
"""

import argparse
import ast
import json
import os
import random
import re
import subprocess
import sysconfig
import warnings
from collections import defaultdict
from pathlib import Path

EXTENSIONS = {
    "python": (".py",),
    "c": (".c", ".h"),
    "c++": (".cpp", ".cc", ".h"),
    "go": (".go",),
    "rust": (".rs",),
    "javascript": (".js", ".mjs"),
    "java": (".java",),
}
# Our kinds, and those of ctags, in the groups that are compared.
GROUPS = {
    "functions": {"function", "method", "func", "getter", "setter", "generator"},
    "types": {
        "class",
        "struct",
        "union",
        "enum",
        "interface",
        "type",
        "typedef",
        "alias",
        "talias",
    },
    "macros": {"macro"},
}


def group_of(kind):
    return next((group for group, kinds in GROUPS.items() if kind in kinds), None)


def sample(root, language, count, seed):
    """The paths of `count` files of the language, drawn from the whole tree."""
    paths = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - {".git", "site-packages"})
        found = (
            Path(folder, name) for name in sorted(names) if name.endswith(EXTENSIONS[language])
        )
        paths += [str(path.relative_to(root)) for path in found if not path.is_symlink()]
    return random.Random(seed).sample(paths, min(count, len(paths)))


def from_toolroll(root, paths):
    """Each definition as path, kind, line, last line, name, qualified name and is_prototype."""
    from toolroll import ToolError, Workspace

    with Workspace(root, index="scan") as workspace:
        for path in paths:
            try:
                found = workspace.outline(path).definitions
            except ToolError as error:
                print(error)
                continue
            for d in found:
                yield path, d.kind, d.line, d.end_line, d.name, d.qualified_name, d.is_prototype


def from_ast(root, paths):
    """The functions and classes by group, and the paths that this Python could parse."""
    expected, parsed = defaultdict(set), []
    for path in paths:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(Path(root, path).read_bytes())
        except (SyntaxError, ValueError):
            continue
        parsed.append(path)
        pending = [(tree, "")]
        while pending:
            node, scope = pending.pop()
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                group = "types" if isinstance(node, ast.ClassDef) else "functions"
                expected[group].add((path, node.lineno, scope + node.name, node.end_lineno))
                scope += f"{node.name}."
            elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(
                node.value, ast.Lambda
            ):
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Name):
                        row = (path, target.lineno, scope + target.id, node.end_lineno)
                        expected["functions"].add(row)
            pending += [(child, scope) for child in ast.iter_child_nodes(node)]
    return expected, parsed


def from_ctags(root, paths, language):
    """The tags by group, without the names that ctags makes up for anonymous things."""
    command = ["ctags", "--options=NONE", "--quiet", "--output-format=json", "--fields=+nK"]
    command += ["--extras=-{anonymous}", f"--language-force={language}", "--sort=no", "-L", "-"]
    tags = subprocess.run(
        command, input="\n".join(paths).encode(), cwd=root, capture_output=True, check=True
    )
    expected = defaultdict(set)
    for tag in map(json.loads, tags.stdout.splitlines()):
        if group := group_of(tag.get("kind")):
            expected[group].add((tag["path"], tag["line"], comparable(tag["name"])))
    return expected


def comparable(name):
    """A name without spaces, and without the arguments of a macro that stands for one."""
    return re.sub(r"(?<!operator)\(.*|\s", "", name) if "operator" not in name else "operator"


def compare(language, root, count, seed, show, find=from_toolroll):
    paths = sample(root, language, count, seed)
    if language == "python":
        expected, paths = from_ast(root, paths)
    else:
        expected = from_ctags(root, paths, language)
    found, local_types = defaultdict(set), 0
    for path, kind, line, end_line, name, qualified_name, is_prototype in find(root, paths):
        if language == "python":
            found[group_of(kind)].add((path, line, qualified_name, end_line))
        elif language == "go" and group_of(kind) == "types" and qualified_name != name:
            local_types += 1  # ctags does not look inside a Go function.
        elif not is_prototype or (path, line, name) in expected[group_of(kind)]:
            found[group_of(kind)].add((path, line, comparable(name)))
    print(f"{len(paths)} files")
    if local_types:
        print(f"{local_types} types inside functions were left out")
    for group in filter(expected.get, GROUPS):
        ours, theirs = found[group], expected[group]
        both = len(ours & theirs)
        print(
            f"{group}: {len(theirs)} expected, recall {both / len(theirs):.3%}, "
            f"precision {both / max(len(ours), 1):.3%}"
        )
        for label, rows in (("missed", theirs - ours), ("extra", ours - theirs)):
            for path, line, *rest in sorted(
                random.Random(seed).sample(sorted(rows), min(show, len(rows)))
            ):
                text = Path(root, path).read_text(errors="replace").split("\n")[line - 1]
                print(f"  {label} {path}:{line}", *rest, "|", text.strip()[:100])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("language", choices=EXTENSIONS)
    parser.add_argument("root", nargs="?", default=sysconfig.get_path("stdlib"))
    parser.add_argument("--files", type=int, default=2000, help="how many files to draw")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", type=int, default=0, help="how many disagreements to print")
    options = parser.parse_args()
    compare(options.language, options.root, options.files, options.seed, options.show)
