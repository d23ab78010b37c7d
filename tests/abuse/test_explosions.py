"""Input that is small but grows when it is expanded. Each call has a process of its own, which the
kernel ends if it takes too much memory or processor time."""

import json
import subprocess
import sys

import pytest

from tests.support import linux_only, plant

pytestmark = linux_only

CAPPED = """
import json, resource, sys
from toolroll import Limits, Toolkit

name, args, room = json.load(sys.stdin)
kit = Toolkit(".", limits=Limits(search_seconds=1))
kit.list_tools()
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + room * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
if name == "warm":
    print(kit.workspace.warm().reason)
print(kit.call_tool("grep" if name == "warm" else name, args).text)
"""


def capped(root, name, args, megabytes=768):
    plant(root, {"a": "one line\n"})
    sent = json.dumps([name, args, megabytes])
    command = [sys.executable, "-c", CAPPED]
    done = subprocess.run(command, cwd=root, input=sent, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[-500:]
    return done.stdout.strip()


def alternatives(form, count):
    return "|".join(form % number for number in range(count))


REGEXES = {
    "counted repeats": r"((\w{99}){99}){99}",
    "words": r"\w" * 32_000,
    "digits": r"\d" * 32_000,
    "properties": r"\pL" * 20_000,
    "words in a class": r"[\w-]" * 10_000,
    "folded classes": "(?i)" + r"[\s\S]" * 5000,
    "folded ranges": "(?i:" + "[\x01-\U0010ffff]" * 5000 + ")",
    "folded again and again": "(?i)" + ("[a" * 40 + r"\S" + "]" * 40) * 45,
    "folded after a look-ahead": "(?i)(?=a)" + r"[\s\S]" * 5000,
    "words after a look-ahead": "(?=a)" + r"\w" * 30_000,
    "one large look-ahead": r"(?=\w{900})",
    "many look-aheads": alternatives(r"(?=\w{40}%d)x", 250),
    "many look-aheads without classes": alternatives(r"(?=.{2000}%d)x", 3000),
}


@pytest.mark.parametrize("name", REGEXES)
def test_a_regex_is_refused(root, name):
    refusal = json.loads(capped(root, "grep", {"pattern": REGEXES[name]}))
    assert refusal["error"] == "invalid_input" and "simpler" in refusal["message"]


@pytest.mark.parametrize(
    "pattern",
    [
        alternatives(r"\bname_%d\s*\(", 1000) + "|line",
        "(?i)" + r"[\s\S]*" * 40 + "LINE",
        "(?i)(?=one)" + r"[\s\S]{0,500}line",
        alternatives(r"(?<!\.)name_%d(?!_)", 300) + "|line",
        r"\w?" * 100 + "line",
        r"(?<![\w-])(?:" + alternatives("k%d_[a-z0-9]{36}", 100) + r"|t_\w{64}|line)(?![\w-])",
        r"(?<![\w.])[\w.+-]{1,64}@[\w-]{1,63}\.\w{2,6}|line",
    ],
    ids=range(7),
)
def test_a_large_regex_that_is_cheap_still_runs(root, pattern):
    assert capped(root, "grep", {"pattern": pattern}) == "a:1:one line"


@pytest.mark.parametrize(
    "pattern",
    ["{a,b}" * 40, "{" * 4000 + "}" * 4000, "*" * 9000, "{a,b}" * 10 + "/**/a" * 1000],
    ids=range(4),
)
def test_a_glob_is_refused(root, pattern):
    assert json.loads(capped(root, "glob", {"pattern": pattern}))["error"] == "invalid_input"


def test_many_stars_do_not_backtrack(root):
    plant(root, {"a" * 250: ""})
    assert capped(root, "glob", {"pattern": "*a" * 100 + "b"}) == "[no files]"


RULES = {
    "many wildcards": "".join(f"**/a{n}*/b?[cd]*\n" for n in range(300_000)),
    "many rules": "b\n" * 4_000_000,
    "long rules": f"{'a' * 2000}?{'b' * 2000}\n" * 2000,
}


@pytest.mark.parametrize("name", RULES)
def test_a_folder_with_too_many_ignore_rules_is_skipped(root, name):
    plant(root, {"sub/.gitignore": RULES[name], "sub/c": "line"})
    found, notice = capped(root, "grep", {"pattern": "line"}).split("\n")
    assert found == "a:1:one line" and "sub: .gitignore has too many rules" in notice


@pytest.mark.parametrize(
    "text", ["*a" * 1_000_000, f"{'a' * 4000}?{'b' * 4000}\n" * 1000], ids=["one", "many"]
)
def test_rules_that_are_too_long_are_passed_over(root, text):
    plant(root, {"sub/.gitignore": text, "sub/c": "line"})
    *found, notice = capped(root, "grep", {"pattern": "line"}).split("\n")
    assert found == ["a:1:one line", "sub/c:1:line"] and "sub/.gitignore" in notice


@pytest.mark.parametrize("text", ["*a" * 85_000, "**/a*/b?[cd]*\n" * 24_000], ids=["long", "many"])
def test_the_heaviest_rules_that_are_allowed_fit(root, text):
    plant(root, {"sub/.gitignore": text, "sub/c": ""})
    found = capped(root, "grep", {"pattern": "line"})
    assert found.startswith("a:1:one line") and "too many" not in found


@pytest.mark.parametrize("line", ["\n", "@@\n+\n"], ids=["blanks", "chunks"])
def test_a_patch_of_millions_of_lines_is_refused(root, line):
    patch = f"*** Begin Patch\n*** Update File: a\n{line * 5_000_000}*** End Patch"
    assert json.loads(capped(root, "apply_patch", {"patch": patch}))["error"] == "too_large"


def test_a_process_near_its_memory_limit_scans(root):
    plant(root, {f"d/{n}": f"{n}\n" * 2000 for n in range(500)})
    reason, found = capped(root, "warm", {"pattern": "line"}, megabytes=20).split("\n")
    assert (reason, found) == ("the process is too near its memory limit", "a:1:one line")
