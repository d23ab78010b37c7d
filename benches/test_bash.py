"""What a command costs through toolroll, against running it bare."""

import json
import subprocess
import sys

import pytest

from toolroll import Toolkit

FLOOD_BYTES = 2_000_000_000
FLOODS = {
    "zeros": f"head -c {FLOOD_BYTES} /dev/zero",
    "lines": f"yes 'a line of a build log, long enough to be typical' | head -c {FLOOD_BYTES}",
}

# In an interpreter of its own, since the peak of resident memory never comes down.
MEMORY = """
import json, sys
from toolroll import Toolkit

def status(name):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024

root, level, command = sys.argv[1:]
with Toolkit(root) as kit:
    tool = kit.tools["bash"]
    run = kit.workspace.bash if level == "workspace" else lambda text: tool(command=text).data
    run("true")
    before = status("VmRSS")
    result = run(command)
    print(json.dumps([result.exit_code, result.truncated, status("VmHWM") - before]))
"""


def test_compound_command(race, tmp_path):
    command = "echo a >/dev/null; ls"
    with Toolkit(tmp_path) as kit:

        def ours():
            return kit.call_tool("bash", {"command": command}).metadata["exit_code"]

        def bare():
            return subprocess.run(["bash", "-c", command], cwd=tmp_path).returncode

        assert ours() == bare() == 0
        race(ours, bare, rounds=300, peer_name="subprocess.run")


@pytest.mark.parametrize("persistent", [False, True], ids=["fresh", "persistent"])
def test_true(race, tmp_path, persistent):
    with Toolkit(tmp_path, persistent_shell=persistent) as kit:

        def ours():
            return kit.call_tool("bash", {"command": "true"}).metadata["exit_code"]

        def bare():
            return subprocess.run(["bash", "-c", "true"]).returncode

        assert ours() == bare() == 0
        race(ours, bare, rounds=300, peer_name="subprocess.run")


def test_first_call(race, tmp_path):
    def ours():
        with Toolkit(tmp_path) as kit:
            return kit.call_tool("bash", {"command": "true"}).metadata["exit_code"]

    def bare():
        return subprocess.run(["bash", "-c", "true"]).returncode

    assert ours() == bare() == 0
    race(ours, bare, peer_name="subprocess.run")


@pytest.mark.parametrize("flood", FLOODS)
def test_two_gigabytes(race, tmp_path, flood):
    command = FLOODS[flood]
    with Toolkit(tmp_path) as kit:

        def ours():
            return kit.call_tool("bash", {"command": command})

        def cat():
            subprocess.run(["bash", "-c", f"{command} | cat > /dev/null"], check=True)

        # Each character shown of these floods stands for one byte.
        result = ours()
        omitted = int(result.metadata["notices"][0][1:].split()[0])
        head, tail = result.text.rpartition("\n")[0].split(
            f"\n[... {omitted} bytes left out ...]\n"
        )
        assert abs(len(head) + omitted + len(tail) - FLOOD_BYTES) <= 2  # The newlines cut above.
        race(ours, cat, rounds=3, peer_name="| cat > /dev/null")


@pytest.mark.parametrize("level", ["tool", "workspace"])
def test_memory_for_two_gigabytes(benchmark, note, tmp_path, level):
    command = [sys.executable, "-c", MEMORY, str(tmp_path), level, FLOODS["zeros"]]
    printed = benchmark.pedantic(subprocess.check_output, (command,), rounds=1)
    exit_code, truncated, added = json.loads(printed)
    assert (exit_code, truncated) == (0, True)
    note(added_mb=added / 1e6)
