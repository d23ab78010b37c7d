"""What 150 idle toolkits cost, once each has run a command."""

import json
import subprocess
import sys

import pytest

# In an interpreter of its own. Resident memory counts a shared page once for each process.
FLEET = """
import json, os, sys, time
from toolroll import Toolkit

def family(pid):
    found = [pid]
    for task in os.listdir(f"/proc/{pid}/task"):
        with open(f"/proc/{pid}/task/{task}/children") as children:
            found += [each for child in children.read().split() for each in family(child)]
    return found

def megabytes(pid):
    with open(f"/proc/{pid}/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6

kits = []
for number in range(150):
    root = os.path.join(sys.argv[1], str(number))
    os.mkdir(root)
    kits.append(Toolkit(root, sandbox=sys.argv[2] == "sandboxed"))
    assert kits[-1].call_tool("bash", {"command": "echo ok"}).text == "ok\\n"
figures = {}
for idle, pause in ((4, 4), (24, 20)):
    time.sleep(pause)
    pids = family(os.getpid())
    figures[f"helpers_after_{idle}s"] = len(pids) - 1
    figures[f"mb_after_{idle}s"] = sum(map(megabytes, pids))
print(json.dumps({**figures, "host_mb": megabytes(os.getpid())}))
for kit in kits:
    kit.close()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", ["plain", "sandboxed"])
def test_idle_fleet(benchmark, note, tmp_path, kind):
    command = [sys.executable, "-c", FLEET, tmp_path, kind]
    figures = json.loads(benchmark.pedantic(subprocess.check_output, (command,), rounds=1))
    note(figures)
    assert figures["mb_after_4s"] < 100
