"""What write says about content that may not be what was meant, and the names that it refuses."""

import os
import random
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.changes.helpers import edit, patch, tree, v4a, write
from tests.support import body, ok, plant, refused
from toolroll import Limits

CODE = "".join(f"def f{n}():\n    return {n}\n\n" for n in range(40))
HEAD = "def f0():\n    return 1\n\n"


def notices(result):
    ok(result)
    return " ".join(result.metadata["notices"])


def read(kit, path="f", **more):
    return kit.call_tool("read", {"path": path, **more})


def numbers(first, last):
    return "".join(f"line {n}\n" for n in range(first, last + 1))


@pytest.mark.parametrize(
    "remark",
    [
        "# ... rest of the code unchanged ...",
        "    // ... existing code ...",
        "/* … other methods remain the same … */",
        "<!-- rest of the file unchanged -->",
        "{/* ... previous content ... */}",
        "# (remaining functions omitted for brevity)",
        "[rest of the document stays the same]",
        "... (unchanged)",
        "-- Rest of the script as before",
        "# ...",
        "class B { /* ... same as before ... */ }",
    ],
)
def test_a_placeholder_is_written_and_named(kit, root, remark):
    plant(root, {"f": CODE})
    said = notices(write(kit, f"{HEAD}{remark}\n"))
    assert "line 4 looks like a placeholder" in said
    assert "116 lines shorter" in said
    assert tree(root) == {"f": f"{HEAD}{remark}\n".encode()}


@pytest.mark.parametrize(
    "line",
    [
        "def g(): ...",
        "    ...",
        "const all = { ...rest, ...existing };",
        "  ...remaining,",
        'print("Loading the rest of the file...")',
        "# Keep the mode unchanged if the caller may not set it.",
    ],
)
def test_code_with_dots_is_no_placeholder(kit, root, line):
    plant(root, {"f": CODE})
    assert notices(write(kit, f"{HEAD}{line}\n")) == ""


def test_a_remark_that_the_file_had_is_no_placeholder(kit, root):
    plant(root, {"f": f"{CODE}# ... existing code ...\n"})
    assert notices(write(kit, f"{HEAD}# ... existing code ...\n")) == ""


@pytest.mark.parametrize("form", ["{}\t{}", "{:6}\t{}", "{:6}→{}", "{}: {}", "{} | {}"])
def test_numbered_lines_are_named(kit, root, form):
    plant(root, {"f": CODE})
    rows = [form.format(*each) for each in enumerate(CODE.splitlines(), 1)]
    assert "line number" in notices(write(kit, "\n".join(rows)))


def test_a_copy_of_reads_output_is_named_but_a_table_is_not(kit, root):
    plant(root, {"f": CODE})
    assert "line number" in notices(write(kit, read(kit, limit=9).text, "copy.py"))
    assert notices(write(kit, "1\tann\n2\tbob\n3\tcy\n", "people.tsv")) == ""
    assert notices(write(kit, "1\tann\t30\n2\tbob\t41\n3\tcy\t9\n", "people")) == ""
    assert notices(write(kit, "1: wash\n2: dry\n3: fold\n", "steps")) == ""


@pytest.mark.parametrize(
    ("content", "is_slip"),
    [
        (r"import os\nprint(os.name)\n", True),
        (r"def f():\n    return \"a\"\n\nf()\n" + "\n", True),
        (r'{"text": "a\nb\nc\nd", "more": "\"\n\n"}', False),
        (r"printf 'a\nb\nc\n'", False),
        (r"C:\\new\\notes\\now", False),
    ],
)
def test_escaped_line_breaks_are_named(kit, content, is_slip):
    assert ("literal \\n" in notices(write(kit, content))) == is_slip


def test_real_files_raise_no_alarm(make_kit):
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    workspace = make_kit().workspace
    for file in random.Random(1).sample(library, 40):
        text = file.read_text(encoding="utf-8")
        for content in (text, text[: len(text) // 2]):
            result = workspace.write(file.name, content)
            # Half of a file may well have a syntax error.
            assert len(result.notices) == (0 if content is text else len(result.syntax_errors)), (
                file
            )


def test_lines_that_were_never_shown_are_counted(kit, root):
    plant(root, {"f": numbers(1, 3000)})
    read(kit)
    said = notices(write(kit, numbers(1, 2000)))
    assert "1000 lines that were never shown to you are gone, from old line 2001" in said
    assert notices(write(kit, numbers(1, 10))) == ""


def test_lines_that_end_in_cr_are_counted_as_read_counts_them(kit, root):
    plant(root, {"f": numbers(1, 3000).replace("\n", "\r").encode()})
    read(kit)
    assert "at line 8" in ok(patch(kit, v4a("*** Update File: f", " line 7", "+new", " line 8")))
    said = notices(write(kit, numbers(1, 2000)))
    assert "1000 lines that were never shown to you are gone, from old line 2002" in said


@pytest.mark.parametrize("path", ["d.py:12", "file:///d.py", "d.py</parameter>"])
def test_a_patch_makes_no_name_that_is_a_slip(kit, root, path):
    plant(root, {"f": "a\n"})
    refused(patch(kit, v4a(f"*** Add File: {path}", "+x")), "invalid_input")
    refused(patch(kit, v4a("*** Update File: f", f"*** Move to: {path}")), "invalid_input")
    assert tree(root) == {"f": b"a\n"}


def test_lines_that_were_shown_or_kept_are_not_counted(kit, root):
    plant(root, {"f": numbers(1, 3000), "g": numbers(1, 3000), "unread": numbers(1, 9)})
    read(kit)
    read(kit, offset=2001)
    assert notices(write(kit, numbers(1, 5))) == ""
    read(kit, "g")
    assert notices(write(kit, numbers(9, 3000), "g")) == ""
    assert notices(write(kit, "", "unread")) == ""


def test_lines_that_did_not_fit_the_budget_count_as_never_shown(make_kit, root):
    plant(root, {"f": numbers(1, 100)})
    kit = make_kit(limits=Limits(max_output_bytes=900))
    shown = len(body(read(kit)))
    assert f"{100 - shown} lines that were never" in notices(write(kit, numbers(1, shown)))


def test_a_line_that_was_cut_counts_as_never_shown(kit, root):
    plant(root, {"f": f"a\n{'x' * 9000}\nb\n"})
    read(kit)
    assert "1 line that was never shown" in notices(write(kit, f"a\n{'x' * 2000}\nb\n"))


@pytest.mark.parametrize("seed", range(10))
def test_the_count_follows_reads_and_edits(kit, root, seed):
    chance = random.Random(seed)
    lines = numbers(100, 199).splitlines()
    plant(root, {"f": numbers(100, 199)})
    known = set()
    for step in range(8):
        at = chance.randrange(len(lines))
        if step == 0 or chance.random() < 0.5:
            known.update(row.split("\t")[1] for row in body(read(kit, offset=at + 1, limit=9)))
        else:
            added = [f"new {step} {n}" for n in range(chance.randrange(4))]
            ok(edit(kit, f"{lines[at]}\n", "".join(f"{line}\n" for line in added)))
            lines[at : at + 1] = added
            known.update(added)
    assert notices(write(kit, "")).startswith(f"[{len(set(lines) - known)} lines")


def test_replacing_a_binary_file_is_named(kit, root):
    plant(root, {"report.docx": b"PK\x03\x04\0\0rest"})
    assert "binary file of 10 bytes" in notices(write(kit, "Hello\n", "report.docx"))


def test_a_file_that_had_gone_is_named_once(kit, root):
    plant(root, {"a.py": "a\n"})
    read(kit, "a.py")
    (root / "a.py").rename(root / "b.py")
    assert "had gone since" in notices(write(kit, "new\n", "a.py"))
    ok(patch(kit, v4a("*** Delete File: a.py")))
    assert notices(write(kit, "new\n", "a.py")) == ""
    (root / "a.py").unlink()
    assert "had gone since" in notices(patch(kit, v4a("*** Add File: a.py", "+a")))


@pytest.mark.parametrize("profile", ["clarvis", "edge-pi", "nah", "toolnexus"])
def test_profiles_give_the_notices(make_kit, profile):
    kit = make_kit(profile=profile)
    name = next(name for name in kit.tools if "write" in name and "todo" not in name)
    assert "literal" in ok(kit.call_tool(name, {"path": "f", "content": r"a\nb\nc"}))


@pytest.mark.parametrize(
    "path",
    [
        *("d.py\n", "d.py\r\n", "d.py ", " d.py", "src /d.py", "a\tb", '"d.py"', "`src/d.py`"),
        *("d.py</parameter>", "file:///d.py", "C:\\src\\d.py", "d.py:12-20"),
    ],
)
def test_a_new_name_that_is_a_slip_is_refused(kit, root, path):
    assert "nothing was written" in refused(write(kit, "a\n", path), "invalid_input")
    assert tree(root) == {}


def test_odd_names_that_exist_or_are_escaped_can_be_written(kit, root):
    plant(root, {"d.py\n": "", "odd /a": ""})
    for path in ("d.py\n", "odd /new", "two\\x0alines", "it's [a] (b): c.txt", "12:30.log"):
        ok(write(kit, "a\n", path))
    assert (root / "two\nlines").exists()


@pytest.mark.parametrize("way", ["edit", "write", "move"])
def test_python_runs_a_change_made_within_the_second(kit, root, way):
    environment = {name: value for name, value in os.environ.items() if "PYTHON" not in name}

    def imported():
        command = [sys.executable, "-S", "-c", "import calc; print(calc.N)"]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True).stdout

    for number in range(1, 5):
        if way == "edit" and number > 1:
            ok(edit(kit, str(number - 1), str(number), "calc.py"))
        elif way == "move" and number > 1:
            ok(write(kit, f"N = {number}\n", "next.py"))
            steps = ("Delete File: calc.py", "Update File: next.py", "Move to: calc.py")
            ok(patch(kit, v4a(*(f"*** {step}" for step in steps))))
        else:
            ok(write(kit, f"N = {number}\n", "calc.py"))
        assert imported() == b"%d\n" % number
