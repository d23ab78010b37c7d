"""True changes to the standard library's code, quoted with the slips that models make.

`python -m tests.changes.damage TRIALS` prints how each kind of slip fares in each format.
"""

import random
import re
import sys
import sysconfig
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.changes.helpers import v4a
from toolroll import ToolError
from toolroll.requests import Edit
from toolroll.text.document import load
from toolroll.text.patch.chunks import apply_chunks
from toolroll.text.patch.parsing import parse
from toolroll.text.replacing import replace

FORMATS = ("edit", "begin_end", "anchored", "unified")
PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def indent(line):
    return line[: len(line) - len(line.lstrip())]


def curled(line):
    return line.replace("'", "\u2019").replace('"', "\u201d")


@cache
def tabbed(line):
    return indent(line).replace("    ", "\t") + line.lstrip()


def as_is(line):
    return line


# By name: what is done to the file, and what to each line that the model sends. `margin` is the
# indent that all those lines share.
DAMAGES = {
    "none": (as_is, lambda line, margin: line),
    "dedented": (as_is, lambda line, margin: line.removeprefix(margin)),
    "one level less": (as_is, lambda line, margin: line.removeprefix(margin[:4])),
    "one level more": (as_is, lambda line, margin: line and "    " + line),
    "half the step": (as_is, lambda line, margin: line[len(indent(line)) // 2 :]),
    "tabs for spaces": (as_is, lambda line, margin: tabbed(line)),
    "spaces for tabs": (tabbed, lambda line, margin: line.expandtabs(4)),
    "blanks added": (as_is, lambda line, margin: line + "  "),
    "blanks dropped": (lambda line: line and line + " ", lambda line, margin: line.rstrip()),
    "quotes curled": (as_is, lambda line, margin: curled(line)),
    "quotes straightened": (curled, lambda line, margin: line.translate(PLAIN)),
    "repeated": (as_is, lambda line, margin: line),
    # The same slips in the quoted lines alone, with the added lines as they should be.
    "only quote dedented": (as_is, lambda line, margin: line.removeprefix(margin[:4])),
    "only quote tabbed": (as_is, lambda line, margin: tabbed(line)),
}


@cache
def sources():
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = (path.read_bytes() for path in paths if 3000 < path.stat().st_size < 60_000)
    return [text.decode().splitlines() for text in texts if text.isascii() and b"\t" not in text]


@dataclass
class Change:
    """`marked` lines, as in a patch, that start at `lines[at]`."""

    lines: list
    at: int
    marked: list
    # An edit's new text, if the slip is in its old text alone.
    true_new: list | None = None

    def side(self, left_out):
        return [text for mark, text in self.marked if mark != left_out]

    def result(self):
        end = self.at + len(self.side("+"))
        return [*self.lines[: self.at], *self.side("-"), *self.lines[end:]]


def true_change(rng, style):
    """A line is reworded, deleted, wrapped in a block or followed by new ones. None if unfit."""
    lines = [style(line) for line in rng.choice(sources())]
    at = rng.randrange(3, len(lines) - 4)
    line, step = lines[at], "\t" if style is tabbed else "    "
    words = list(re.finditer(r"\w+", line))
    if (
        not words
        or "#" in line.lstrip()[1:]
        or any(len(indent(each).expandtabs(4)) % 4 for each in lines[at - 3 : at + 4])
    ):
        return None
    word = rng.choice(words)
    inner = indent(line) + step * line.rstrip().endswith((":", "(", "[", "{"))
    reworded = f"{line[: word.start()]}renamed{line[word.end() :]}"
    if word[0] == line.strip():
        reworded = reworded.rstrip()  # Nothing of the line is left.
    body = rng.choice(
        [
            [("-", line), ("+", reworded)],
            [("-", line), ("+", reworded), ("+", inner + "added(1)")],
            [("-", line)],
            [("-", line), ("+", indent(line) + "if added:"), ("+", step + line)],
            [(" ", line), ("+", inner + "added(1)")],
            [(" ", line), ("+", inner + "if added:"), ("+", inner + step + "added(2)")],
        ]
    )
    above, below = rng.choice([(0, 0), (1, 1), (2, 0), (2, 2), (3, 3), (3, 3)])
    context = [(" ", each) for each in lines[at - above : at + 1 + below]]
    return Change(lines, at - above, [*context[:above], *body, *context[above + 1 :]])


def damaged(change, damage):
    """The change as the model sends it."""
    margin = min((indent(text) for _, text in change.marked if text.strip()), key=len)
    spared = "+" if damage.startswith("only") else None
    slip = DAMAGES[damage][1]
    marked = [(m, text if m == spared else slip(text, margin)) for m, text in change.marked]
    return Change(change.lines, change.at, marked, change.side("-") if spared else None)


def send(form, sent, lines):
    """The lines after the change, or None if it is refused."""
    document = load("".join(line + "\n" for line in lines).encode())
    old, new = sent.side("+"), sent.side("-")
    rows = ["".join(marked) for marked in sent.marked]
    try:
        if form == "edit":
            new = sent.true_new or new
            ending = "" if new else "\n"
            edit = Edit("\n".join(old) + ending, "\n".join(new))
            done = replace(document, edit, exact=False, max_chars=10**9)
        else:
            if form == "unified":
                header = f"@@ -{sent.at + 1},{len(old)} +{sent.at + 1},{len(new)} @@"
                patch = "\n".join(["--- a/f", "+++ b/f", header, *rows, ""])
            else:
                anchors = enclosing(sent) if form == "anchored" else []
                patch = v4a("*** Update File: f", "@@", *(f"@@ {each}" for each in anchors), *rows)
            done = apply_chunks(document, parse(patch)[0].chunks)
    except ToolError:
        return None, ()
    return done.document.text.splitlines(), done.notices


def enclosing(change):
    """The class and function lines that the change is under, the outermost first."""
    found = []
    depth = len(indent(next(line for line in change.lines[change.at :] if line.strip())))
    for line in reversed(change.lines[: change.at]):
        if line.strip() and len(indent(line)) < depth:
            depth = len(indent(line))
            if line.lstrip().startswith(("def ", "class ")):
                found.insert(0, line)
    return found


def places(lines, wanted, key):
    keys, wanted = list(map(key, lines)), list(map(key, wanted))
    return [
        at
        for at, first in enumerate(keys)
        if first == wanted[0] and keys[at : at + len(wanted)] == wanted
    ]


@cache
def loosely(line):
    return " ".join(line.translate(PLAIN).split())


def trial(rng, form, damage):
    """What became of one change, whether it had one possible place, and the case. Or None."""
    if not (change := true_change(rng, DAMAGES[damage][0])):
        return None
    sent, wanted = damaged(change, damage), change.result()
    old = sent.side("+")
    if damage not in ("none", "repeated") and old == change.side("+"):
        return None
    start = wanted if damage == "repeated" else change.lines
    # A quote that is letter for letter another passage cannot be told from a change to that one.
    if form == "edit":
        text, quote = "\n".join(start) + "\n", "\n".join(old)
        lines = {text.count("\n", 0, m.start()) for m in re.finditer(re.escape(quote), text)}
    else:
        lines = set(places(start, old, str))
    if lines - {change.at} and not (form == "unified" and damage != "repeated"):
        return None
    # An edit that is there letter for letter is made as given, unless it quotes part of an indent.
    is_shifted = len("\n".join(old).strip().split("\n")) == 1 and indent(old[0])
    bare = form == "edit" and lines and damage not in ("none", "repeated") and not is_shifted
    bare = bare or (
        form == "edit" and lines and damage in ("blanks dropped", "only quote dedented")
    )
    # A change that leaves no word behind leaves no sign that it was made.
    traceless = damage == "repeated" and not re.search(r"\w", "".join(sent.side("-")))
    if bare or traceless:
        return None
    got, notices = send(form, sent, start)
    if got is None:
        outcome = "refused"
    elif got == wanted:
        outcome = "right"
    elif damage == "repeated" and any("duplicate" in notice for notice in notices):
        outcome = "told"
    else:
        outcome = "wrong"
    return outcome, len(places(change.lines, old, loosely)) == 1, (change, sent, got)


def run(form, damage, trials, seed=0):
    """Counts the outcomes, and under "one ..." those with one possible place. Lists the wrong."""
    rng = random.Random(f"{form} {damage} {seed}")
    counts, wrong = Counter(), []
    while counts["all"] < trials:
        if found := trial(rng, form, damage):
            outcome, has_one_place, case = found
            counts.update(["all", outcome, *(["one", f"one {outcome}"] if has_one_place else [])])
            if outcome == "wrong":
                change, sent, got = case
                wrong.append(
                    (sent.marked, got[change.at :][:10], change.result()[change.at :][:10])
                )
    return counts, wrong


if __name__ == "__main__":
    for damage in DAMAGES:
        cells = []
        for form in FORMATS:
            counts, wrong = run(form, damage, int(sys.argv[1]), seed=1)
            share = counts["one right"] / counts["one"]
            cells.append(f"{form} {share:6.1%} wrong {counts['wrong']} told {counts['told']}")
            for case in wrong:
                print(damage, form, *case, sep="\n  ", file=sys.stderr)
        print(f"{damage:20}", *cells, sep=" | ", flush=True)
