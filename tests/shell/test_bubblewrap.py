"""The launcher recipe, taken from the manual itself.

On a busy machine bubblewrap's init may be slow to exit, and be reported as a job. So these tests
compare a command's output, not the whole text with its notices.
"""

import re
import shutil
import socket
import subprocess

import pytest

from tests.shell.processes import ESCAPES
from tests.support import PROJECT, ok, refused


@pytest.fixture
def launcher(root, monkeypatch):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    probe = ["bwrap", "--ro-bind", "/", "/", "--proc", "/proc", "--unshare-all", "true"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this system does not let bubblewrap make namespaces")
    manual = (PROJECT / "docs/shell.md").read_text()
    (block,) = (each for each in re.findall(r"```python\n(.*?)```", manual, re.S) if "def " in each)
    recipe = {}
    monkeypatch.chdir(root)
    exec(block, recipe)
    return recipe["bubblewrap"](root)


@pytest.fixture
def kit(make_kit, launcher):
    return make_kit(launcher=launcher, persistent_shell=True)


def test_writes_land_only_in_the_root(bash, root, own_home):
    ok(bash(f"touch inside ../beside {own_home}/home"))
    assert (root / "inside").exists()
    assert not (root.parent / "beside").exists()
    assert not (own_home / "home").exists()
    assert bash("test -w /usr || echo read-only").data.output == "read-only\n"
    assert bash("grep CapEff /proc/self/status").data.output.split() == ["CapEff:", "0" * 16]


def test_a_server_on_the_host_is_out_of_reach(make_kit, bash):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert make_kit().workspace.bash(connect).exit_code == 0
        assert "Connection refused" in ok(bash(connect))


def test_state_jobs_and_timeouts_work_inside(kit, bash, root, sleeper):
    assert bash("mkdir sub; cd sub; export K=7; exit 3").data.exit_code == 3
    assert bash("echo $PWD $K").data.output == f"{root}/sub 7\n"
    job = bash(ESCAPES["daemon"].format(sleeper)).metadata["job"]
    sleeper.started()
    refused(bash(f"setsid {sleeper} & wait", timeout=0.3), "timeout")
    assert len(sleeper.pids()) == 1
    kit.workspace.job("kill", job)
    assert sleeper.pids() == []
