"""No file hangs or kills the host. rust/syntax/tests nests and mutates text for every grammar."""

import asyncio
import subprocess
import sys

import pytest

from tests.code.samples import SAMPLES
from tests.support import plant
from toolroll import Limits

# The Python grammar reads all the comments that follow each comment, which takes minutes.
SLOW = "def target():\n    pass\n" + "    #\n" * 200_000

SHORT_OF_MEMORY = """
import os, resource, sys
from toolroll import Toolkit
kit = Toolkit(sys.argv[1], index="scan")
kit.call_tool("grep", {"pattern": "target"})
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[2]) << 20), -1))
for path in os.listdir(sys.argv[1]):
    result = kit.call_tool("read", {"path": path, "outline": True})
    assert result.error in (None, "too_large"), result.text
print(kit.call_tool("grep", {"pattern": "target", "mode": "definitions"}).text)
"""


def find(kit):
    return kit.call_tool("grep", {"pattern": "target", "mode": "definitions"})


def test_a_long_chain_is_parsed(kit, root):
    plant(root, {"a.js": "s = " + "'a' + " * 100_000 + "'a';\nfunction target() {}\n"})
    assert find(kit).text == "a.js:2-2:target:function target()"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            "".join(f"{' ' * n}while x:\n" for n in range(520)) + " " * 520 + "'a'\n",
            "nested too deeply",
        ),
        ("\n" * (9 << 20), "over 8 MiB"),
    ],
    ids=["deep", "large"],
)
def test_a_file_past_a_limit_is_counted(kit, root, text, reason):
    plant(root, {"a.py": f"def target(): pass\n{text}", "b.py": "def target(): pass\n"})
    assert find(kit).text == (
        "b.py:1-1:target:def target():\n"
        f"[1 file with the name not parsed: a.py ({reason}); use plain grep there]"
    )
    refused = kit.call_tool("read", {"path": "a.py", "symbol": "target"})
    assert refused.error == "too_large"
    assert reason in refused.text


@pytest.mark.parametrize("spare_mb", [12, 50, 130])
def test_the_host_lives_when_memory_is_short(root, spare_mb):
    for path, (text, _) in SAMPLES.items():
        dense = "\ntarget = [" + "1," * 500_000 + "];\n"
        plant(root, {path: text, f"dense-{path}": text + dense, f"some-{path}": text * 60})
    command = [sys.executable, "-c", SHORT_OF_MEMORY, root, str(spare_mb)]
    child = subprocess.run(command, capture_output=True, text=True)
    assert (child.returncode, child.stderr) == (0, "")
    # Which allocation fails first varies: that of a file's text, or of its tree.
    assert "out of memory" in child.stdout or "(not enough memory)" in child.stdout


def test_the_deadline_stops_a_parse(make_kit, root):
    plant(root, {"a.py": SLOW})
    kit = make_kit(limits=Limits(search_seconds=0.1))
    assert "stopped at the 0.1 s deadline" in find(kit).text
    assert kit.call_tool("read", {"path": "a.py", "outline": True}).error == "timeout"


def test_cancelling_stops_a_parse(kit, root):
    plant(root, {"a.py": SLOW})

    async def cancel():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(kit.acall_tool("read", {"path": "a.py", "outline": True}), 0.1)

    asyncio.run(cancel())
    plant(root, {"a.py": "def target(): pass\n"})
    assert find(kit).text == "a.py:1-1:target:def target():"
