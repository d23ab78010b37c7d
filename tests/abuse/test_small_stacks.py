"""Deep input does not overflow the 128 KiB of stack that musl gives a thread."""

import subprocess
import sys

import pytest

from tests.support import plant

IN_A_SMALL_THREAD = """
import sys, threading, toolroll
from concurrent.futures import ThreadPoolExecutor
root, method, pattern = sys.argv[1:]
with toolroll.Workspace(root) as workspace:
    threading.stack_size(128 << 10)
    with ThreadPoolExecutor() as pool:
        pool.submit(workspace.warm).result()
        found = pool.submit(getattr(workspace, method), pattern).result()
print(len(found.definitions if method == "definitions" else found.paths))
"""


def nested(levels):
    return "(b|" * levels + "a" + ")+" * levels


@pytest.mark.parametrize(
    ("method", "pattern"),
    [
        ("grep", "(?:b|c?" * 24 + "a" + ")+" * 24),
        ("grep", "a" + "+" * 98),
        ("grep", "(?=a)" + nested(62)),
        ("grep", "(?=a)" + nested(9)),
        ("grep", "(?=a)" + "(b|c|" * 18 + "a" + ")" * 18),
        ("definitions", "(?=a)" + nested(55)),
        ("glob", "**/" + "{b," * 31 + "a.py" + "}" * 31),
    ],
    ids=["groups", "repeats", "look-ahead", "shallow", "shallow groups", "definitions", "braces"],
)
def test_the_deepest_patterns_are_answered_in_a_deep_tree(root, method, pattern):
    plant(root, {"d/" * 190 + "a.py": "def a(): pass\n"})
    command = [sys.executable, "-c", IN_A_SMALL_THREAD, root, method, pattern]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
