"""Toolkits whose sandbox is made with only some of this machine's mechanisms."""

import sys

import pytest

from toolroll import Limits, Sandbox, ToolError
from toolroll.shell.sandbox import policy
from toolroll.shell.sandbox.helper.messages import Mechanisms

ALONE = Mechanisms(mounts=False, pids=False, network=False)
MECHANISMS = {
    "both": Mechanisms(),
    "namespaces": Mechanisms(landlock=0),
    "landlock": ALONE,
    **{f"abi{abi}": ALONE._replace(landlock=abi) for abi in (2, 4, 6)},
    "abi4+namespaces": Mechanisms(landlock=4),
}


@pytest.fixture(params=MECHANISMS)
def using(request, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    monkeypatch.setattr(policy, "EVERY_MECHANISM", MECHANISMS[request.param])
    return MECHANISMS[request.param]


@pytest.fixture
def usual_options():
    return {"limits": Limits(kill_grace_seconds=0.2)}


@pytest.fixture
def sandboxed(make_kit, using, root):
    """Makes a sandboxed toolkit, or skips the test if this machine lacks one of `using`."""

    def make(at=root, sandbox=None, **options):
        try:
            kit = make_kit(at, sandbox=sandbox or Sandbox(), **options)
        except ToolError as error:
            if "it needs Landlock" in error.message:
                pytest.skip(error.message)
            raise
        if kit.config.remote:  # A far side is not held to `using`, and takes every mechanism.
            report = kit.workspace.status().sandbox
            has_namespaces = report["deny"].enforced and report["loopback"].enforced
            if not has_namespaces or "Landlock keeps" not in report["network"].reason:
                pytest.skip("this machine lacks a mechanism")
            return kit
        made = kit.workspace._operations._sandbox().policy
        if made.missing or made.using.landlock != using.landlock:
            pytest.skip(f"this machine gives only {made.using}")
        return kit

    return make


@pytest.fixture
def outside(tmp_path):
    """A folder beside the root."""
    folder = tmp_path / "outside"
    folder.mkdir()
    return folder
