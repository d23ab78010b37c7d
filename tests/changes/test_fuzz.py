"""Random patches and edits against simple models of what they should do."""

import os
import random
import shutil

from tests.changes.helpers import edit, patch, tree, v4a
from tests.support import FUZZ, plant

LINES = ["a", "b", "c", " a", "a ", "\tb", "", " ", "\u2018c\u2019", "'c'", "a b", "@@", "+a", "-"]


def seek(lines, wanted, start, at_end):
    last = len(lines) - len(wanted)
    if not wanted:
        return start
    for at in range(max(last, start) if at_end else start, last + 1):
        if lines[at : at + len(wanted)] == wanted:
            return at
    return None


def strictly_applied(lines, chunks):
    """The plain rules: whole-line anchors, a forward cursor, first exact match. Else None."""
    result, cursor, copied = [], 0, 0
    for anchor, body, at_end in chunks:
        if anchor:
            if (at := seek(lines, [anchor], cursor, False)) is None:
                return None
            cursor = at + 1
        old = [text for mark, text in body if mark != "+"]
        if (at := seek(lines, old, cursor, at_end)) is None:
            return None
        result += lines[copied:at]
        for mark, text in body:
            result += {" ": lines[at : at + 1], "+": [text], "-": []}[mark]
            at += mark != "+"
        cursor = copied = at
    return result + lines[copied:]


def random_chunk(rng, lines, at):
    body = [
        (rng.choice(" -"), line if rng.random() < 0.8 else rng.choice(LINES))
        for line in lines[at : at + rng.randrange(1, 4)]
    ]
    for _ in range(rng.randrange(3)):
        body.insert(rng.randrange(len(body) + 1), ("+", rng.choice(LINES)))
    anchor = rng.choice([*lines[:at], "", ""])
    return anchor if anchor.strip("@ ") else "", body, rng.random() < 0.1


def test_a_patch_that_the_plain_rules_apply_gives_their_result(kit, root, seed=0):
    rng = random.Random(seed)
    applied = 0
    for _ in range(500 * FUZZ):
        lines = rng.choices(LINES, k=rng.randrange(1, 14))
        places = sorted(rng.choices(range(len(lines)), k=rng.randrange(1, 4)))
        chunks = [random_chunk(rng, lines, at) for at in places]
        rows = ["*** Update File: f"]
        for anchor, body, at_end in chunks:
            rows += [f"@@ {anchor}", *map("".join, body), *["*** End of File"] * at_end]
        ending = rng.choice(["\n", "\r\n"])
        plant(root, {"f": "".join(line + ending for line in lines)})
        result = patch(kit, v4a(*rows))
        assert result.error in (None, "patch_failed"), (lines, rows)
        # The rules give way to a place that an anchor names, and to a repeat.
        may_differ = "already in the file" in result.text or (
            any(anchor for anchor, _, _ in chunks) and (result.is_error or result.data.tolerant)
        )
        if (expected := strictly_applied(lines, chunks)) is not None and not may_differ:
            applied += 1
            text = "".join(line + ending for line in expected)
            assert (result.error, tree(root)) == (None, {"f": text.encode()}), (lines, rows)
    assert applied > 80


def test_operations_on_linked_files_are_made_whole_or_not_at_all(kit, root, seed=0):
    rng = random.Random(seed)
    names = ["a", "b", "twin", "link", "dangling", "d/a", "a/x", "n", "n/x"]
    errors = set()
    for _ in range(200 * FUZZ):
        for path in root.iterdir():
            path.unlink() if path.is_symlink() or path.is_file() else shutil.rmtree(path)
        plant(root, {"a": "1\n", "b": "2\n", "d/a": "3\n"})
        os.link(root / "a", root / "twin")
        (root / "link").symlink_to("b")
        (root / "dangling").symlink_to("n")
        rows = []
        for number in range(rng.randrange(1, 5)):
            name, move = rng.choice(names), f"*** Move to: {rng.choice(names)}"
            update, line = f"*** Update File: {name}", f"+line {number}"
            choices = [[update, line], [update, move], [update, move, line]]
            choices += [[f"*** Add File: {name}", line], *[[f"*** Delete File: {name}"]] * 2]
            rows += rng.choice(choices)
        before = tree(root)
        result = patch(kit, v4a(*rows))
        after = tree(root)
        errors.add(result.error)
        assert result.error in (None, "patch_failed", "not_a_directory"), (rows, result.text)
        assert not any(".toolroll" in name for name in after), rows
        if result.is_error:
            assert after == before, rows
            continue
        for file in result.data.files:
            is_file = after.get(file.path, "folder") != "folder"
            assert is_file == (file.action != "deleted"), rows
        if not any(row.startswith("*** Delete") for row in rows):
            held = b"".join(each for each in after.values() if isinstance(each, bytes))
            added = [row[1:] for row in rows if row[0] == "+"]
            assert all(text.encode() in held for text in ["1", "2", "3", *added]), rows
    assert None in errors


def test_any_edit_is_refused_or_changes_only_what_it_quotes(kit, root, seed=0):
    rng = random.Random(seed)
    blanks = [" ", " ", "  ", "\t", "\u00a0", "\n", "\n", "\r\n"]
    pieces = [*blanks, "a", "b", "ab", "(", "'", "\u2019", "\r", "\ufeff"]
    loose = 0
    for _ in range(1000 * FUZZ):
        parts = rng.choices(pieces, k=rng.randrange(20))
        at = rng.randrange(len(parts) + 1)
        quoted = parts[at : at + rng.randrange(1, 8)]
        old = "".join(rng.choice([*blanks, ""]) if rng.random() < 0.2 else p for p in quoted)
        new = "".join(rng.choices([*blanks, "N", *old.split("\n")], k=rng.randrange(5)))
        before = "".join(parts)
        plant(root, {"f": before})
        result = edit(kit, old, new, replace_all=rng.random() < 0.2)
        after = tree(root)["f"].decode()
        case = (before, old, new, result.text)
        assert result.error in (None, "no_match", "ambiguous_match", "invalid_input"), case
        if result.is_error:
            assert after == before, case
            continue
        loose += result.data.tolerant
        for letter in "ab(N":
            grown = result.data.replacements * (new.count(letter) - old.count(letter))
            assert after.count(letter) == before.count(letter) + grown, case
    assert loose > 20
