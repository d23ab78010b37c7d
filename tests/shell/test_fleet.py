"""Toolkits that share a supervisor, and helpers that go when they are idle."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.shell.processes import eventually, exists
from toolroll import Limits, Toolkit
from toolroll.shell import fleet
from toolroll.shell.supervisor import rights

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

# A grace of its own keeps these toolkits from sharing with those of other tests.
LIMITS = Limits(kill_grace_seconds=0.21)


@pytest.fixture
def usual_options():
    return {"limits": LIMITS}


@pytest.fixture
def impatient(monkeypatch):
    for name in ("_IDLE_SECONDS", "_SWEEP_SECONDS"):
        monkeypatch.setattr(fleet, name, 0.05)


def helpers(kit):
    """The pids of a keeper and of its supervisor."""
    return [
        int(pid) for pid in kit.workspace.bash("cut -d' ' -f1,4 /proc/$PPID/stat").output.split()
    ]


def test_closing_one_toolkit_ends_only_what_is_its_own(make_kit, sleeper):
    one, other = make_kit(), make_kit()
    supervisor = helpers(one)[1]
    assert helpers(other)[1] == supervisor
    saved = [k.call_tool("bash", {"command": "seq 99999"}).data.output_path for k in (one, other)]
    job = other.workspace.bash(str(sleeper), background=True).job
    sleeper.started()
    survivors = sleeper.pids()
    one.workspace.bash(f"trap '' TERM; setsid {sleeper} &")
    sleeper.started(2)
    one.close()
    assert sleeper.pids() == survivors and other.workspace.job("output", job).running
    assert [os.path.exists(path) for path in saved] == [False, True]
    other.close()
    assert not sleeper.pids() and not exists(supervisor)


def test_each_toolkit_keeps_its_first_umask_and_limits_through_a_restart(make_kit):
    ask = "umask; ulimit -Sn"
    strict, usual = make_kit(), make_kit()
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    umask = os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_NOFILE, (500, files[1]))
    try:
        keeper, supervisor = helpers(strict)
    finally:
        os.umask(umask)
        resource.setrlimit(resource.RLIMIT_NOFILE, files)
    assert usual.workspace.bash(ask).output == f"{umask:04o}\n{files[0]}\n"
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: not exists(keeper))
    assert strict.workspace.bash(ask).output == "0077\n500\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="switches user")
def test_a_restart_has_the_first_user_though_the_host_is_root_again(make_kit, monkeypatch):
    kit = make_kit("/")
    nobody = rights.current()._replace(users=(65534,) * 3, group_ids=(65534,) * 3, groups=())
    with monkeypatch.context() as patch:
        patch.setattr(rights, "current", lambda: nobody)
        keeper, supervisor = helpers(kit)
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: not exists(keeper))
    assert kit.workspace.bash("id -u; id -G").output == "65534\n65534\n"


def test_a_restart_is_refused_if_it_would_bring_more_rights():
    root = rights.current()._replace(users=(0, 0, 0), capabilities=(1,), restrictions=(0,))
    user = root._replace(users=(7, 7, 7), capabilities=(0,))
    for first, now, allowed in [
        (root, user, True),
        (user, root, True),
        (user, user._replace(users=(8, 8, 8)), False),
        (user, user._replace(groups=(1, 2, 3)), False),
        (user, user._replace(capabilities=(1,)), False),
        (user._replace(restrictions=(1,)), user, False),
        (user, user._replace(place=("elsewhere",)), False),
    ]:
        assert first.can_be_kept_by(now, may_switch_user=True) == allowed
    assert not user.can_be_kept_by(root, may_switch_user=False)


def test_idle_helpers_go_and_come_back(make_kit, impatient):
    kit = make_kit(persistent_shell=True)
    kit.workspace.bash("export K=7")
    pids = helpers(kit)
    eventually(lambda: not any(map(exists, pids)))
    assert kit.workspace.bash("echo $K").output == "7\n"


def test_a_job_and_saved_output_outlast_idleness(make_kit, impatient, sleeper):
    kit = make_kit()
    job = kit.workspace.bash(str(sleeper), background=True).job
    saved = kit.call_tool("bash", {"command": "seq 99999"}).data.output_path
    keeper, _ = helpers(kit)
    eventually(lambda: not exists(keeper))
    assert kit.workspace.job("output", job).running and os.path.exists(saved)


def test_an_idle_sandbox_keeps_its_files_and_its_rules(root, tmp_path, impatient):
    with Toolkit(root, sandbox=True, limits=LIMITS) as kit:
        kit.workspace.bash("echo kept >$TMPDIR/f")
        shell = kit.workspace._operations._shell()
        eventually(lambda: not exists(shell._supervisor._client._supervisor_pid))
        result = kit.workspace.bash(f"cat $TMPDIR/f; touch {tmp_path}/outside")
        assert result.stdout == "kept\n" and not (tmp_path / "outside").exists()
    assert not os.path.exists(shell.sandbox.folder)


KILLED_WHILE_IDLE = """
import os, sys, time
from toolroll import Toolkit
from toolroll.shell import fleet
fleet._IDLE_SECONDS = 0
kit = Toolkit(sys.argv[1], sandbox=True)
shell = kit.workspace._operations._shell()
while os.path.exists(f"/proc/{shell._supervisor._client._supervisor_pid}"):
    time.sleep(0.01)
print(shell.sandbox.folder, os.path.isdir(shell.sandbox.folder), flush=True)
os.kill(os.getpid(), 9)
"""


def test_an_idle_sandboxs_folder_goes_when_the_host_is_killed(root):
    command = [sys.executable, "-c", KILLED_WHILE_IDLE, root]
    folder, existed = subprocess.run(command, capture_output=True, timeout=60).stdout.split()
    assert existed == b"True"
    eventually(lambda: not Path(os.fsdecode(folder)).exists())
