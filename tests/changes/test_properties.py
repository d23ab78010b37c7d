"""Random files against plain byte arithmetic, read, and git."""

import random
import re
import shutil
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.changes.helpers import edit, patch, tree, v4a, write
from tests.support import FUZZ, git, ok, plant
from toolroll import _native
from toolroll.text.alignment import differences
from toolroll.text.document import Splice, load

PIECES = [
    "a",
    "b",
    "ab",
    " ",
    "  ",
    "\t",
    "\n",
    "\n",
    "\n",
    "\r\n",
    "\r",
    "\xe9",
    "\u2019",
    "--",
    "@@",
    "\\",
    "\x0c",
]
BOMS = [b"", b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"\0\0\xfe\xff"]


def text(rng, most=40, pieces=PIECES):
    return "".join(rng.choices(pieces, k=rng.randrange(most)))


def mutated(rng, before):
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(before) + 1)
        before = before[:at] + text(rng, 4) + before[at + rng.randrange(4) :]
    return before


@settings(max_examples=400 * FUZZ)
@given(st.sampled_from(BOMS), st.binary() | st.text().map(str.encode))
def test_decoding_loses_nothing_and_shows_what_read_shows(bom, rest):
    data = bom + rest
    document = load(data)
    assert (document is None) == (_native.detect(data) is None)
    if document:
        encoding, skip = _native.detect(data)
        assert document.to_bytes() == data
        shown = _native.decode(data[skip:], encoding).replace("\r\n", "\n")
        assert document.view[document.content_start :] == shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "stray", "cp1252", "utf-16", "utf-32"])
def test_text_copied_from_read_matches_and_bytes_outside_it_stay(kit, root, encoding):
    def encoded(content):
        if encoding == "stray":
            return ("\xe9" + content.replace("b", "\udcff")).encode("utf-8", "surrogateescape")
        return content.encode(encoding)

    rng = random.Random(encoding)
    for _ in range(120):
        head, middle, tail = text(rng), text(rng), text(rng)
        plant(root, {"f": encoded(f"{head}<{middle}>{tail}")})
        shown = kit.workspace.read("f").text
        old = shown[shown.index("<") : shown.index(">") + 1]
        # Only the brackets differ, so every byte between them must survive too.
        ok(edit(kit, old, f"({old[1:-1]})"))
        assert tree(root) == {"f": encoded(f"{head}({middle}){tail}")}
        ok(write(kit, kit.workspace.read("f").text))
        assert tree(root) == {"f": encoded(f"{head}({middle}){tail}")}


def test_a_loose_match_changes_nothing_outside_its_lines(kit, root):
    rng = random.Random(1)
    loose = 0
    for _ in range(400):
        head, tail = text(rng) + "\n", rng.choice(["\n", "\r\n"]) + text(rng)
        middle = f"{text(rng, 3, ' ')}<{text(rng, 12, PIECES[:9])}>"
        plant(root, {"f": head + middle + tail})
        old = re.sub("[ \t]+", lambda _: rng.choice([" ", "\t", "   "]), middle)
        new = mutated(rng, old).replace("\r", "") + "!"
        result = edit(kit, old, new)
        loose += ok(result) and result.data.tolerant
        after = tree(root)["f"].decode()
        assert after.startswith(head)
        assert after.endswith(tail)
        assert after[len(head) : -len(tail)].split() == new.split()
    assert loose > 200


def pairs(seed, count):
    rng = random.Random(seed)
    for number in range(count):
        bom = rng.choice(["", "", "", "\ufeff"])
        before = bom + text(rng, rng.choice([3, 30, 200]))
        after = mutated(rng, before) if number % 4 else rng.choice(["", bom]) + text(rng)
        if before != after:
            yield f"f{number}", before, after


@pytest.mark.parametrize("context", ["-U3", "-U1", "-U0"])
def test_the_target_is_reproduced_from_a_git_diff(kit, root, tmp_path, context):
    cases = list(pairs(context, 300))
    repo = tmp_path / "repo"
    git(tmp_path, "init", "-q", "repo")
    for folder in (repo, root):
        plant(folder, {name: before for name, before, _ in cases})
    git(repo, "add", "-A")
    plant(repo, {name: after for name, _, after in cases})
    ok(patch(kit, git(repo, "diff", context).decode()))
    assert tree(root) == tree(repo)


@pytest.mark.parametrize("tool", ["edit", "write", "patch"])
def test_git_apply_of_our_diff_reproduces_our_file(kit, root, tmp_path, tool):
    cases = list(pairs(tool, 300))
    plant(root, {name: before for name, before, _ in cases})
    twin = shutil.copytree(root, tmp_path / "twin")
    rng = random.Random(tool)
    diffs = []
    for name, _, after in cases:
        if tool == "write":
            result = write(kit, after, name)
        elif tool == "edit":
            edits = [{"old": old, "new": text(rng, 4), "replace_all": True} for old in ("a", "\n")]
            result = kit.call_tool("edit", {"path": name, "edits": edits[: rng.randrange(1, 3)]})
        else:
            lines = kit.workspace.read(name).lines
            at = rng.randrange(len(lines) + 1)
            chunk = [rng.choice(" -") + line for line in lines[at : at + 3]]
            chunk.insert(rng.randrange(4), "+n")
            result = patch(kit, v4a(f"*** Update File: {name}", *chunk))
        diffs += [result.metadata["diff"]] if not result.is_error else []
    assert len(diffs) > len(cases) // 2
    git(twin, "apply", "--whitespace=nowarn", input="".join(diffs).encode())
    assert tree(twin) == tree(root)


@pytest.mark.parametrize(("size", "kinds"), [(8, 2), (60, 5), (400, 2), (400, 150), (8000, 9000)])
def test_the_lines_between_differences_are_equal(size, kinds):
    rng = random.Random(size)
    for _ in range(40):
        old = [str(rng.randrange(kinds)) for _ in range(size)]
        new = list(old)
        for _ in range(rng.randrange(8)):
            at = rng.randrange(size)
            new[at : at + rng.randrange(3)] = rng.choices(old, k=rng.randrange(3))
        ranges = [(d.old_start, d.old_end, d.new_start, d.new_end) for d in differences(old, new)]
        blocks = [(0, 0, 0, 0), *ranges, (len(old), 0, len(new), 0)]
        for (_, i, _, j), (i_end, _, j_end, _) in pairwise(blocks):
            assert i <= i_end
            assert old[i:i_end] == new[j:j_end]


def test_rounds_of_splices_add_up():
    rng = random.Random(3)
    for _ in range(500):
        expected = text(rng, 12, rng.choice(["abc", "a\xe9"]))
        document = load(expected.encode())
        for _ in range(4):
            edges = sorted(rng.choices(range(len(expected) + 1), k=2 * rng.randrange(4)))
            splices = [Splice(*edges[n : n + 2], text(rng, 3)) for n in range(0, len(edges), 2)]
            document = document.spliced(splices)
            for start, end, new in reversed(splices):
                expected = expected[:start] + new + expected[end:]
            assert (document.text, document.to_bytes()) == (expected, expected.encode())


def test_a_rewrite_of_a_long_file_shows_only_the_lines_that_differ(kit, root):
    lines = [f"line {n}\n" for n in range(9000)]
    plant(root, {"f": "".join(lines)})
    del lines[8000]
    lines[10:11] = ["x\n", "y\n", "z\n"]
    (file,) = kit.workspace.write("f", "".join(lines)).files
    assert (file.added, file.removed) == (3, 2)


def test_a_mangled_patch_applies_or_fails_cleanly(kit, root):
    rng = random.Random(2)
    sources = [
        v4a(
            "*** Update File: f",
            "*** Move to: g",
            "@@ a",
            "-b",
            "+c",
            "",
            "*** End of File",
            "*** Add File: h",
            "+x",
        ),
        "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+c\n",
    ]
    spare = [
        *"\n".join(sources).split("\n"),
        "@@",
        "@@ -0,0 +1 @@",
        " ",
        "-",
        "+",
        "```",
        "--- /dev/null",
    ]
    outcomes = set()
    for _ in range(1200 * FUZZ):
        for path in root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        plant(root, {"f": rng.choice(["a\nb", "a\nb\n", "", "\n", "\ufeff"])})
        before = tree(root)
        lines = rng.choice(sources).split("\n")
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(2)] = rng.choices(spare, k=rng.randrange(2))
        result = patch(kit, "\n".join(lines))
        assert result.error in (None, "patch_failed"), (lines, result.text)
        assert not result.is_error or tree(root) == before
        outcomes.add(result.error)
    assert outcomes == {None, "patch_failed"}
