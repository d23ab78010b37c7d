"""Making a sandbox: its options, what it reports, what it does without, and how it ends."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from tests.sandbox.commands import fails, only, works
from tests.shell.processes import Sleeper, descendants, eventually, exists
from tests.support import plant
from toolroll import Sandbox, ToolError, Toolkit, cli
from toolroll.config import PROTECTIONS
from toolroll.shell.sandbox import policy
from toolroll.shell.sandbox.helper.messages import Mechanisms

NOBODY = 65534
REPORT = """
import json, sys, toolroll
with toolroll.Workspace(sys.argv[1], sandbox=True) as workspace:
    assert workspace.bash("touch a").exit_code == 0 != workspace.bash("touch ../a").exit_code
    print(json.dumps([name for name, p in workspace.status().sandbox.items() if not p.enforced]))
"""


def test_status_and_require(sandboxed, kit, using):
    assert kit.workspace.status().sandbox is None
    assert "andbox" not in kit.tools["bash"].spec.description
    report = sandboxed().workspace.status().sandbox
    assert tuple(report) == PROTECTIONS and all(each.reason for each in report.values())
    lacking = [name for name, each in report.items() if not each.enforced]
    signals = ["processes"] if using.landlock < 6 else []
    assert lacking == ([] if using.mounts else [*signals, "deny", "git", "loopback"])
    assert ("new Unix sockets are refused" in report["network"].reason) == (using.landlock < 9)
    before = set(descendants())
    if lacking:
        with pytest.raises(ToolError, match=f"{lacking[0]} is required"):
            sandboxed(sandbox=Sandbox(require=lacking))
    assert set(descendants()) <= before
    sandboxed(sandbox=Sandbox(require=set(report) - set(lacking)))


def test_with_neither_mechanism_it_raises(make_kit, monkeypatch):
    monkeypatch.setattr(policy, "EVERY_MECHANISM", Mechanisms(0, False, False, False))
    with pytest.raises(ToolError, match="Cannot make the sandbox"):
        make_kit(sandbox=True)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ToolError, match="needs Linux"):
        make_kit(sandbox=True)


@only("both")
@pytest.mark.parametrize(
    ("hindrance", "lacking"),
    [
        ("echo 0 > /proc/sys/user/max_user_namespaces", ["deny", "git", "loopback"]),
        ("echo 0 > /proc/sys/user/max_mnt_namespaces", ["deny", "git", "loopback"]),
        ("echo 0 > /proc/sys/user/max_net_namespaces", ["loopback"]),
        ("mount --bind /dev/null /proc/version", []),  # As a container does: no new /proc.
    ],
)
def test_a_step_that_fails_is_done_without(sandboxed, root, hindrance, lacking):
    sandboxed()
    # The hindrance is set in namespaces of the test's own, and holds only there.
    script = f'{hindrance} && exec "$@"'
    command = ["unshare", "-Urm", "sh", "-c", script, "sh", sys.executable, "-c", REPORT, root]
    assert json.loads(subprocess.check_output(command)) == lacking


def test_mistakes_in_the_options(make_kit, root):
    for wrong in (
        {"require": ["files"]},
        {"hidden": [""]},
        {"network": True, "require": "network"},
    ):
        with pytest.raises(ValueError):
            Sandbox(**wrong)
    with pytest.raises(TypeError):
        Sandbox(network="no")
    with pytest.raises(TypeError):
        make_kit(sandbox="yes")
    with pytest.raises(ToolError, match="does not exist"):
        make_kit(sandbox=Sandbox(writable="absent"))
    with pytest.raises(ToolError, match="cannot hide"):
        make_kit(sandbox=Sandbox(hidden=[root.parent]))


@only("both", "landlock")
def test_a_sandbox_that_is_started_again_is_the_same(sandboxed, outside):
    before = set(descendants())
    inside = sandboxed()
    works(inside, "echo kept > $TMPDIR/n")
    helpers = set(descendants()) - before
    warden = inside.workspace._operations._shell()._supervisor._client._supervisor_pid
    os.kill(warden, signal.SIGKILL)
    eventually(lambda: not any(map(exists, helpers - {warden})))
    assert works(inside, "cat $TMPDIR/n") == "kept"
    fails(inside, f"touch {outside}/a")


@only("both", "landlock")
def test_a_sandbox_that_was_idle_is_the_same(sandboxed, root, outside, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    plant(outside, {"key": "key"})
    (root / ".netrc").symlink_to(outside / "key")
    inside = sandboxed()
    works(inside, "echo kept > $TMPDIR/n && touch ~/.npmrc && rm ~/.netrc")
    client = inside.workspace._operations._shell()._supervisor._client
    warden = client._supervisor_pid
    client.rest(0)
    eventually(lambda: not exists(warden))
    fails(inside, f"cat {outside}/key")
    assert works(inside, "cat $TMPDIR/n") == "kept"
    fails(inside, f"touch {outside}/a")


@only("both", "landlock")
def test_nothing_outlives_a_host_that_is_killed(sandboxed, root, using):
    sandboxed()
    sleeper = Sleeper()
    code = f"""
import toolroll
from toolroll.shell.sandbox import policy
policy.EVERY_MECHANISM = policy.{using!r}
workspace = toolroll.Workspace({str(root)!r}, sandbox=True)
print(workspace.bash("touch kept $TMPDIR/a; echo $TMPDIR; {sleeper} &").output, flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as host:
        folder = os.path.dirname(host.stdout.readline())
        sleeper.started()
        assert os.path.isdir(folder)
        host.kill()
    eventually(lambda: not sleeper.pids() and not os.path.exists(folder))
    assert (root / "kept").exists()


@only("both")
def test_the_command_line(sandboxed, root, capsys):
    sandboxed()
    assert cli.main(["tools", "--root", str(root), "--sandbox"]) == 0
    assert "Sandboxed: writes only in the root" in capsys.readouterr().out


@only("both")
def test_on_a_far_side(sandboxed, make_kit, outside, own_home):
    sandboxed()
    plant(own_home, {".netrc": "key"})
    cache = outside / "cache"
    cache.mkdir()
    options = Sandbox(require=["git"], writable=[cache])
    remote = ["env", f"XDG_CACHE_HOME={cache}"]
    far = make_kit(remote=remote, remote_python=sys.executable, sandbox=options)
    assert all(each.enforced for each in far.workspace.status().sandbox.values())
    assert "servers started here" in far.tools["bash"].spec.description
    works(far, f"touch a {cache}/a")
    assert "sandbox:" in fails(far, "cat ~/.netrc").notices[0]
    (code,) = own_home.glob(".cache/toolroll-remote-*")
    fails(far, f"touch {code}/a")


@only("both")
def test_as_an_ordinary_user(sandboxed):
    sandboxed()
    if os.geteuid() != 0 or not shutil.which("setpriv") or not os.path.exists("/usr/bin/python3"):
        pytest.skip("needs root, setpriv and a Python that any user can run")
    with tempfile.TemporaryDirectory() as home:
        plant(home, {"ws/a": "", ".netrc": "key"})
        for folder in (home, f"{home}/ws"):
            os.chown(folder, NOBODY, NOBODY)
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        far = {"remote": [*user, "env", f"HOME={home}"], "remote_python": "/usr/bin/python3"}
        with Toolkit(f"{home}/ws", sandbox=True, **far) as inside:
            assert works(inside, "touch b && id -u") == str(NOBODY)
            fails(inside, "touch ~/b")
            fails(inside, "cat ~/.netrc")
        with Toolkit(f"{home}/ws", **far) as plain:
            works(plain, "touch ~/b && cat ~/.netrc")
