"""What the sandbox adds to a command, against no sandbox and against bubblewrap."""

import shutil

import pytest

from toolroll import Toolkit
from toolroll.shell.sandbox import policy
from toolroll.shell.sandbox.helper.messages import Mechanisms

MECHANISMS = {
    "landlock": Mechanisms(mounts=False, pids=False, network=False),
    "namespaces": Mechanisms(landlock=0),
    "both": Mechanisms(),
}


def true_in(kit):
    def run():
        assert kit.call_tool("bash", {"command": "true"}).metadata["exit_code"] == 0

    return run


@pytest.mark.parametrize("using", MECHANISMS)
def test_true(race, tmp_path, monkeypatch, using):
    monkeypatch.setattr(policy, "EVERY_MECHANISM", MECHANISMS[using])
    with Toolkit(tmp_path, sandbox=True) as inside, Toolkit(tmp_path) as plain:
        race(true_in(inside), true_in(plain), rounds=300, peer_name="no sandbox")


def test_true_beside_bubblewrap(race, tmp_path):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    launcher = ["bwrap", *mounts, "--bind", tmp_path, tmp_path, "--unshare-all", "--"]
    with Toolkit(tmp_path, sandbox=True) as inside, Toolkit(tmp_path, launcher=launcher) as wrapped:
        race(true_in(inside), true_in(wrapped), rounds=300, peer_name="bubblewrap")


def test_first_call(race, tmp_path):
    def first_call(sandbox):
        with Toolkit(tmp_path, sandbox=sandbox) as kit:
            true_in(kit)()

    race(lambda: first_call(True), lambda: first_call(False), peer_name="no sandbox")
