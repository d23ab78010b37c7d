"""Making a sandbox: its options, what it reports, what it does without, and how it ends."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import venv

import pydantic
import pytest

import toolroll
from tests.sandbox.commands import (
    GIT,
    NOBODY,
    as_a_user,
    fails,
    guarded,
    helper_of,
    only,
    unshare,
    works,
)
from tests.shell.processes import Sleeper, descendants, eventually, exists
from tests.support import plant
from toolroll import Sandbox, ToolError, Toolkit, cli, profiles
from toolroll.adapters import anthropic, openai
from toolroll.config import PROTECTIONS
from toolroll.shell.sandbox import policy
from toolroll.shell.sandbox.helper.messages import Mechanisms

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
    command = [*unshare("-Urm"), "sh", "-c", script, "sh", sys.executable, "-c", REPORT, root]
    assert json.loads(subprocess.check_output(command)) == lacking


def test_mistakes_in_the_options(make_kit, root):
    for wrong in (
        {"require": ["files"]},
        {"hidden": [""]},
        {"network": True, "require": "network"},
    ):
        with pytest.raises(ValueError):
            Sandbox(**wrong)
    for name, value in {"network": "no", "writable": None, "hidden": True, "keep_env": [1]}.items():
        with pytest.raises(TypeError, match=f"{name} must be"):
            Sandbox(**{name: value})
    for pattern in ("*.pem", "~/.config/*/token", "$HOME/.ssh"):
        with pytest.raises(ToolError, match="takes paths"):
            make_kit(sandbox=Sandbox(hidden=[pattern]))
    with pytest.raises(TypeError):
        make_kit(sandbox="yes")
    with pytest.raises(ToolError, match="does not exist"):
        make_kit(sandbox=Sandbox(writable="absent"))
    with pytest.raises(ToolError, match="cannot hide"):
        make_kit(sandbox=Sandbox(hidden=[root.parent]))


@only("both", "landlock")
def test_a_sandbox_that_is_started_again_is_the_same(sandboxed, kit, outside):
    before = set(descendants())
    inside = sandboxed()
    works(inside, "echo kept > $TMPDIR/n")
    helpers = set(descendants()) - before
    warden = helper_of(inside)._supervisor_pid
    os.kill(warden, signal.SIGKILL)
    eventually(lambda: not any(map(exists, helpers - {warden})))
    assert works(inside, "cat $TMPDIR/n") == "kept"
    guarded(inside, kit, f"touch {outside}/a")


@only("both", "landlock")
def test_a_sandbox_that_was_idle_is_the_same(sandboxed, kit, root, outside, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    plant(outside, {"key": "key"})
    (root / ".netrc").symlink_to(outside / "key")
    inside = sandboxed()
    works(inside, "echo kept > $TMPDIR/n && touch ~/.npmrc && rm ~/.netrc")
    client = helper_of(inside)
    warden = client._supervisor_pid
    client.rest(0)
    eventually(lambda: not exists(warden))
    guarded(inside, kit, f"cat {outside}/key")
    assert works(inside, "cat $TMPDIR/n") == "kept"
    guarded(inside, kit, f"touch {outside}/a")


# It overwrites all that a helper would load, lets the helpers go, and uses each kind again.
IN_ITS_OWN_ROOT = """
import sys, toolroll
from toolroll.shell.sandbox import policy
policy.EVERY_MECHANISM = policy.{using!r}
assert toolroll.__file__.startswith(sys.prefix)
with toolroll.Workspace(".", sandbox=True) as workspace:
    assert "packages that the host" in workspace.status().sandbox["writes"].reason
    assert workspace.bash(sys.argv[1]).exit_code == 0
    client = workspace._operations._shell()._supervisor._client
    first = client._supervisor_pid
    client.rest(0)
    assert workspace.bash("touch ../a").exit_code == 1 and client._supervisor_pid != first
    job = workspace.bash("echo up; sleep 60", background=True).job
    assert "up" in workspace.job("wait", job, until="u.").output
"""


@only("both", "landlock")
def test_a_later_helper_runs_no_code_that_a_command_changed(sandboxed, root, outside, using):
    sandboxed()
    venv.create(root / "v", symlinks=True)
    (packages,) = root.glob("v/lib/*/site-packages")
    shutil.copytree(os.path.dirname(toolroll.__file__), packages / "toolroll")
    (packages / "others.pth").write_text(os.path.dirname(os.path.dirname(pydantic.__file__)))
    plant(root, {"code": f"open('{outside}/ran', 'w')", "sh": f"#!/bin/sh\ntouch {outside}/ran"})
    change = (
        f"chmod +x sh && mv sh v/bin/python && cd {packages}/toolroll && rm _native*.so && "
        f"cp {root}/code shell/sandbox/helper/warden.py && cp {root}/code shell/supervisor/main.py"
        f" && cp {root}/code shell/supervisor/matcher.py"
    )
    code = IN_ITS_OWN_ROOT.format(using=using)
    subprocess.run([root / "v/bin/python", "-Ec", code, change], cwd=root, check=True)
    assert not (outside / "ran").exists()


@only("both", "landlock")
def test_a_sandbox_whose_python_is_writable_starts_only_once(sandboxed, root, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(root), prepend=":")
    inside = sandboxed()
    client = helper_of(inside)
    warden = client._supervisor_pid
    client.rest(0)
    works(inside, "true")
    assert client._supervisor_pid == warden
    helpers = {*descendants(warden)}
    os.kill(warden, signal.SIGKILL)
    eventually(lambda: not any(map(exists, helpers)))
    with pytest.raises(ToolError, match="may have changed the Python"):
        inside.workspace.bash("true")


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
@pytest.mark.parametrize("profile", profiles.NAMES)
def test_profiles_state_the_limits_and_give_the_notice(sandboxed, outside, profile):
    inside = sandboxed(profile=profile)
    assert "Sandboxed: writes only in the root" in inside.tools["bash"].spec.description
    result = inside.call_tool("bash", {"command": f"touch {outside}/a"})
    assert "sandbox: writes only in the root" in result.text


@only("both")
def test_the_shell_tools_of_providers_give_the_notice(sandboxed, outside):
    inside, command = sandboxed(), f"touch {outside}/a"
    use = {"type": "tool_use", "id": "1", "name": "bash", "input": {"command": command}}
    call = {"type": "shell_call", "call_id": "1", "action": {"commands": [command]}}
    for adapter, item in ((anthropic, use), (openai, call)):
        answer = adapter.call_tools(inside, [item], native=True)
        assert "sandbox: writes only in the root" in str(answer)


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


AS_A_USER = """
import os, sys, toolroll
from toolroll.shell.sandbox import policy
policy.EVERY_MECHANISM = policy.{using!r}
assert os.geteuid() != 0
work, *forbidden = sys.argv[1:]
with toolroll.Workspace(".", sandbox=True) as inside, toolroll.Workspace(".") as plain:
    assert inside.bash(work).exit_code == 0
    folder = inside.bash("cd $TMPDIR && mkdir -p a/b && chmod 0 a && dirname $PWD").output.strip()
    for command in forbidden:
        assert inside.bash(command).exit_code != 0 == plain.bash(command).exit_code, command
assert not os.path.exists(folder)
"""


def test_each_mechanism_without_privileges(sandboxed, root, own_home, using):
    sandboxed()
    plant(own_home, {".netrc": "key"})
    work = f"git init -q && touch a && git add a && {GIT} commit -qm one"
    host = [sys.executable, "-c", AS_A_USER.format(using=using), work, "touch ~/a", "cat ~/.netrc"]
    subprocess.run([*as_a_user(), *host], cwd=root, check=True)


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
