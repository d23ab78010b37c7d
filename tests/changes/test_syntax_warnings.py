"""The notice and metadata for a change that leaves a file with a new syntax error."""

import json

import pytest

from tests.changes.helpers import edit, patch, v4a, write
from tests.support import ok, plant
from toolroll import Workspace


def lines(result):
    """The lines of a result's syntax errors, each of which must have its notice."""
    ok(result)
    errors = result.metadata["syntax_errors"]
    assert "not checked" not in result.text
    assert result.text.count("new syntax error") == len(errors)
    return [error["line"] for error in errors]


def changed(kit, root, path, old, new):
    plant(root, {path: old})
    ok(kit.call_tool("read", {"path": path}))
    return lines(write(kit, new, path))


def notebook(*cells, language="python"):
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    listed.append({"cell_type": "markdown", "source": ["def (\n"]})
    return json.dumps(
        {"cells": listed, "metadata": {"kernelspec": {"language": language}}}, indent=1
    )


def test_the_change_stands_and_the_result_gives_the_place(kit, root):
    plant(root, {"a.py": "a = 1\nb = f(1, 2)\nc = 3\n"})
    result = edit(kit, "2)", "2", "a.py")
    assert not result.is_error
    assert (root / "a.py").read_text() == "a = 1\nb = f(1, 2\nc = 3\n"
    assert result.text.endswith("[new syntax error at line 2: `(` is never closed]")
    assert result.metadata["syntax_errors"] == [
        {"path": "a.py", "line": 2, "message": "`(` is never closed"}
    ]


VALID = [
    ("a.tsx", "const a = <p>Terms & Conditions, don't</p>;\n"),
    ("a.js", "export const a = <p>Terms & Conditions</p>;\nawait a;\n"),
    ("a.js", "#!/usr/bin/env node\nif (a) return;\nwith (a) { var await = 010 }\n"),
    ("a.js", "// @flow\ntype A = {| a: ?string |};\n"),
    ("a.js", 'import a from "./a.json" with { type: "json" };\n@b class C { #d; static {} }\n'),
    (
        "a.ts",
        'export type * from "./m";\nconst a = <T,>(b: T) => <T>b satisfies T;\nusing c = d();\n',
    ),
    ("a.ts", "export function f(a: string): void;\nexport function f(a) {}\n"),
    ("a.d.ts", "export const a: number;\nexport function f(): void;\n"),
    ("de.ts", '<?xml version="1.0"?>\n<TS></TS>\n'),
    ("a.py", "type A[T = int] = list[T]\nb = t'{A}' + f'{d['k']}'\n"),
    ("a.py", "try:\n    pass\nexcept A, B:\n    pass\n"),
    ("a.go", "package a\n\nvar p = new(42)\nvar q, r = `\\`, '\"'\n"),
    ("a.c", "void f(va_list ap) { char *s = va_arg(ap, char *); }\n"),
    ("a.c", "#if A\nif (a) {\n#else\nif (b) {\n#endif\n}\n#define OPEN {\n#error don't\n"),
    ("a.c", "#if 0\nit's (off\n#endif\n"),
    ("a.cpp", "auto a = R\"x()\"})x\"; int b = 1'000'000; char c = u8'(';\n"),
    ("a.rs", "fn f<'a>(a: &'a str) { let _ = ('(', b'\\'', r#\"\"(\"#, r#fn); /* /* */ ( */ }\n"),
    ("A.java", 'class A { String a = """\n  "( \\"""\n  """; char b = \'{\'; }\n'),
    ("a.rb", "def a(b) = b / 2\nc = %w[( d] if e =~ /[(']/\nputs <<~X, ?(\n  it's #{f}\nX\n"),
    ("a.rb", "while a do b end\nc.end { |d| d.class }\ne = { if: :end, 'f': $' }\n__END__\n("),
    (
        "a.sh",
        'case $a in\n  b) echo "$(c ")")" ${#d} done;;\n  (*) ;;\nesac\ncat <<\'X\'\nit\'s\nX\n',
    ),
    ("a.sh", "[[ $a =~ ^[(]+$ ]] && b=(if $'\\'') # it's\necho $((1 << 2))\nexit\n('"),
    ("a.zsh", "if [[ $a ]] { echo ${(f)b} }\n"),
    ("tsconfig.json", '// comment\n{"a": [1,], /* b */}\n'),
    ("tsconfig.build.json", "// comment\n{}\n"),
    (".vscode/mcp.json", "// comment\n{}\n"),
    ("a.jsonc", "// comment\n{}\n"),
    ("a.json", '{"url": "http://a/*", "b": 1e999, "c": "\\ud800,]"}\n'),
    ("a.json", "\n"),
    ("a.jsonl", '{"a": 1}\n\n{"a": 2}\n'),
    ("a.toml", 'a = { b = 1,\n  c = "\\e", }\n'),
    ("a.ipynb", notebook("%time a\n!ls\nb = !ls\nawait c\nd?", "%%bash\nif (", "pip install a")),
    ("a.ipynb", notebook("a <- function(b) { b }", language="R")),
    ("{{name}}/a.py", "{% if x %}\nimport a\n{% endif %}\n"),
    ("{{name}}/package.json", '{"a": [[ b ]]}\n'),
    ("templates/a.py", "a = 1\n{% if x %}\nimport a\n{% endif %}\n"),
    ("templates/a.py", "class {{ name }}Config(Base):\n    pass\n"),
    ("templates/a.js", "const a = <%= value %>;\n"),
    ("a.rb", "a($@, @@b)\n"),
    ("README.ru", "it's\n"),
    ("a.txt", "def (\n"),
    ("a.md", "(\n"),
]


@pytest.mark.parametrize(("path", "text"), VALID)
def test_valid_text_has_no_warning(kit, path, text):
    assert lines(write(kit, text, path)) == []


BROKEN = [
    ("a.py", "if x:\n    a()\n      b()\n", 3),
    ("a.py", "if x:\n    a()\n  b()\n", 3),
    ("a.py", "def f():\nreturn 1\n", 2),
    ("a.py", "def f():\n    a()\nreturn 1\n", 3),
    ("a.py", "for a in b:\n    c()\nelse:\n    break\n", 4),
    ("a.py", "try:\n    a()\nb()\n", 3),
    ("a.py", "if x:\n\ta()\n        b()\n", 3),
    ("a.py", "a = [\n    1,\n    2,\n\ndef f():\n    pass\n", 1),
    ("a.py", 'a = f(\n    "b,\n)\n', 2),
    ("a.py", 'a = "{% if x %}\n', 1),
    ("a.py", "a = 1\n<<<<<<< HEAD\n", 2),
    ("tool", "#!/usr/bin/env python3\nprint(\n", 2),
    ("a.js", "const a = 1;\nf(a;\n", 2),
    ("a.jsx", "const a = (\n  <p style={{ b }}>c</div>\n);\n", 2),
    ("a.ts", "let a: = 1;\n", 1),
    ("a.ts", "function f() {\n  if (a) {\n    b();\n}\n\nfunction g() {\n}\n", 7),
    ("package.json", '{\n  "a": 1,\n}\n', 2),
    (".vscode/package.json", "// comment\n{}\n", 1),
    ("tsconfig.json", '// comment\n{\n  "a": 1\n  "b": 2\n}\n', 4),
    ("a.json", '{\n  "a": "b,\n  "c": 1\n}\n', 2),
    ("a.json", '{\n  "a": 1\n\n', 2),
    ("a.jsonl", '{"a": 1}\n{"a": 2\n', 2),
    ("a.toml", "a = 1\na = 2\n", 2),
    ("A.TOML", "a = 1\na = 2\n", 2),
    ("A.TSX", "const a = <p>b</p>;\nf(a;\n", 2),
    ("a.toml", "[a]\nb = 'c\n", 2),
    ("a.ipynb", notebook("a = 1\nb = (\nc = 3\n"), 7),
    ("a.ipynb", notebook("a = 1").replace('"code",', '"code"'), 5),
    ("a.go", "func f() {\n\tif a {\n\t\tb()\n}\n\nfunc g() {\n}\n", 2),
    ("a.go", "func f() {\n\tif a\n\t\tb()\n\t}\n}\n", 4),
    ("a.rs", 'fn f() {\n    a("b);\n    c("d");\n}\n', 2),
    ("A.java", "class A {\n  int a = f(1;\n}\n", 2),
    ("a.c", "int a;\n/* b\nint c;\n", 2),
    ("a.rb", "class A\n  def b\n    if c\n      d\n  end\nend\n", 3),
    ("a.rb", "a 'b\nc 'd' # it's\n", 1),
    ("a.sh", "case a in\n  b)\n    c=($(d)\n    ;;\n  e) ;;\nesac\n", 3),
    ("a.sh", "if a; then\n  b\n", 1),
    ("a.sh", 'a\necho "b\necho "c"\n', 2),
    ("a.sh", "cat <<X\na\n  X\n", 1),
]


@pytest.mark.parametrize(("path", "text", "line"), BROKEN)
def test_broken_text_has_one_warning_with_its_line(kit, path, text, line):
    assert lines(write(kit, text, path)) == [line]


@pytest.mark.parametrize("bad", ["v{} = = 1", "v{} = f(1", "v{} = 'a"])
@pytest.mark.parametrize("path", ["a.py", "a.js", "a.ts"])
def test_only_an_error_that_the_file_did_not_have_is_reported(kit, root, path, bad):
    def text(*broken, above=0):
        rows = [(bad if n in broken else "v{} = 1").format(n) + ";\n" for n in range(1, 21)]
        return "w = 0;\n" * above + "".join(rows)

    assert changed(kit, root, path, text(9), text(9, above=3)) == []
    assert changed(kit, root, path, text(9), text(9) + "w = 0;\n") == []
    assert changed(kit, root, path, text(9), text(9).replace("v9", "w9")) == []
    assert changed(kit, root, path, text(9), text(9).replace("v10", "w10")) == []
    assert changed(kit, root, path, text(9), text(9).replace("v3 = 1;\n", "")) == []
    assert changed(kit, root, path, text(9), text(2, 9)) == [2]
    assert changed(kit, root, path, text(9), text(8, 9)) == [8]
    assert changed(kit, root, path, text(9), text(9, 11)) == [11]
    assert changed(kit, root, path, text(9), text(9, 17)) == [17]
    assert changed(kit, root, path, text(9), text(2)) == [2]
    assert changed(kit, root, path, text(9), text(17)) == [17]
    assert changed(kit, root, path, text(9, 17), text(17)) == []
    assert changed(kit, root, path, text(9), text()) == []


@pytest.mark.parametrize("path", ["a.go", "a.rs", "a.java", "a.c", "a.rb", "a.sh"])
def test_an_old_unbalanced_bracket_is_not_reported(kit, root, path):
    def text(*broken):
        return "".join(f"v{n}=(1{'' if n in broken else ')'}\n" for n in range(1, 21))

    assert changed(kit, root, path, text(9), "w=(0)\n" + text(9)) == []
    assert changed(kit, root, path, text(9), text(2, 9)) == [2]
    assert changed(kit, root, path, text(9), text(9, 17)) == [17]
    assert changed(kit, root, path, text(9, 17), text(9)) == []


@pytest.mark.parametrize(
    ("path", "old", "added"),
    [
        ("a.py", 'a = 1\nprint "b"\n', 'print "c"\n'),
        ("a.json", "// a\n{}\n", "// b\n"),
        ("a.json", '{"a": 1}\n{"a": 2}\n', '{"a": 3}\n'),
        ("a.js", "a();\nlet b: number;\n", "let c: string;\n"),
        ("a.py", "{% if a %}\nb = 1\n{% endif %}\n", "{{ c }} = 2\n"),
    ],
)
def test_a_file_in_a_dialect_may_have_more_of_it(kit, root, path, old, added):
    assert changed(kit, root, path, old, added + old) == []
    assert changed(kit, root, path, old, old + added) == []


def test_a_file_in_a_dialect_can_still_be_broken(kit, root):
    assert changed(kit, root, "a.json", '// a\n{"b": 1}\n', '// a\n{"b" 1}\n') == [2]
    assert changed(kit, root, "a.py", 'print "a"\nb = 1\n', 'print "a"\nb = = 1\n') == [2]


def test_code_with_a_template_in_a_string_is_not_a_template(kit, root):
    old = 'a = """\n{% if b %}\n"""\n'
    assert changed(kit, root, "a.py", old, old + "c = (\n") == [4]


def test_each_broken_passage_is_reported(kit, root):
    old = "".join(f"v{n} = 1\n" for n in range(1, 21))
    new = old.replace("v2 = ", "v2 = = ").replace("v15 = ", "v15 = = ")
    assert changed(kit, root, "a.py", old, new) == [2, 15]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_lines_are_those_that_read_shows(kit, root, ending, encoding):
    (root / "a.py").write_bytes("a = 'caf\xe9'\n\nb = 1\n".replace("\n", ending).encode(encoding))
    assert lines(edit(kit, "b = 1", "b = 2", "a.py")) == []
    assert lines(edit(kit, "b = 2", "b = = 2", "a.py")) == [3]


def test_a_patch_names_each_broken_file(kit, root):
    plant(root, {"old.py": "a = = 1\nb = 1\n", "gone.py": "(", "c.json": "[1]\n"})
    moved = ["*** Update File: old.py", "*** Move to: new.py", "@@", "-b = 1", "+b = 2"]
    broken = ["*** Update File: c.json", "@@", "-[1]", "+[1", "*** Add File: d.toml", "+a ="]
    result = patch(kit, v4a(*moved, "*** Delete File: gone.py", *broken))
    assert [error["path"] for error in result.metadata["syntax_errors"]] == ["c.json", "d.toml"]
    assert "[c.json: new syntax error at line 1: " in result.text


def test_a_patch_of_many_broken_files_has_few_notices(kit):
    result = patch(kit, v4a(*(f"*** Add File: {n}.json\n+[" for n in range(205))))
    assert len(result.metadata["syntax_errors"]) == 200
    assert result.text.count("new syntax error") == 10
    assert "[10.json: syntax errors or no check from here on, in 190 of the files]" in result.text
    assert "[200.json: syntax not checked from here on, in 5 of the files]" in result.text


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("a.py", lambda: "(" * 100_000, "nested too deeply"),
        ("a.ts", lambda: "a<{[" * 40, "nested too deeply"),
        ("a.js", lambda: "!" * 300_000, "over 250000 tokens"),
        ("a.json", lambda: "[" * (5 << 20), "over 4 MiB"),
    ],
)
def test_a_file_past_a_limit_is_said_to_be_unchecked(kit, path, text, reason):
    result = write(kit, text(), path)
    assert f"[syntax not checked: {reason}]" in result.text
    assert result.metadata["syntax_errors"] == []


def test_an_approved_change_is_checked(make_kit):
    assert lines(write(make_kit(approve=lambda request: True), "(", "a.py")) == [1]


def test_a_workspace_gives_typed_errors_for_a_dry_run_too(root):
    workspace = Workspace(root)
    for dry_run in (True, False):
        result = workspace.write("a.json", "[1,\n]", dry_run=dry_run)
        [error] = result.syntax_errors
        assert (error.path, error.line, error.message) == ("a.json", 1, "trailing comma")
        assert result.notices == ("new syntax error at line 1: trailing comma",)
