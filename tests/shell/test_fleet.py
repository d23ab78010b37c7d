"""Toolkits that share a supervisor, and helpers that go when they are idle."""

import gc
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.shell.processes import eventually, exists, finished
from toolroll import Limits, Toolkit, _native
from toolroll.shell import fleet
from toolroll.shell.sandbox.helper import restrictions
from toolroll.shell.supervisor import rights
from toolroll.shell.supervisor_client import SupervisorClient

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

LIMITS = Limits(kill_grace_seconds=0.2)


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


def test_collecting_a_dropped_toolkit_harms_no_other(root, make_kit, monkeypatch, sleeper):
    """The garbage collector can run at any step, on a thread that holds the supervisor's lock."""
    dropped = [Toolkit(root, limits=LIMITS)]
    dropped[0].workspace.bash(str(sleeper), background=True)
    sleeper.started()
    usual = SupervisorClient._is_as_confined

    def collecting(client):
        result = usual(client)
        dropped.clear()
        gc.collect()
        return result

    monkeypatch.setattr(SupervisorClient, "_is_as_confined", collecting)
    assert make_kit().workspace.bash("echo fine").output == "fine\n"
    sleeper.started(0)


KILL_SUPERVISOR = "kill -{} $(cut -d' ' -f4 /proc/$PPID/stat)".format


@pytest.mark.parametrize("name", ["KILL", "STOP", "TERM"])
def test_a_command_that_signals_the_supervisor_harms_no_other_toolkit(make_kit, sleeper, name):
    one, other = make_kit(), make_kit()
    cat = other.workspace.bash("cat", interactive=True).job
    other.workspace.bash(f"setsid {sleeper} &")
    sleeper.started()
    supervisor = helpers(one)[1]
    assert one.workspace.bash(KILL_SUPERVISOR(name)).exit_code == 0
    if name == "KILL":
        eventually(lambda: not exists(supervisor))
    for _ in range(2):  # The second needs a new keeper.
        other.workspace.bash(str(sleeper), background=True)
    one.close()
    answer = other.workspace.job("input", cat, text="a\n", until="a\n")
    assert (answer.output, answer.running, answer.notices) == ("a\n", True, ())
    sleeper.started(3)
    other.close()
    assert not sleeper.pids()


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.fork() or sys.stdin.read(); os._exit(0)"])
def test_a_job_that_outlived_its_supervisor_still_ends_with_the_host(host, sleeper, ending):
    process = host(f"""
        one, other = make(), make()
        other.workspace.bash("setsid {sleeper} &")
        one.workspace.bash({KILL_SUPERVISOR("KILL")!r})
        input()
        {ending}
    """)
    sleeper.started()
    print(file=process.stdin, flush=True)
    sleeper.started(0)
    finished(process)


@pytest.mark.parametrize("sandbox", [False, True])
def test_helpers_are_not_named_python(make_kit, sandbox):
    names = "cat /proc/$PPID/comm /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/comm"
    assert make_kit(sandbox=sandbox).workspace.bash(names).output == "toolroll-shell\n" * 2


# For a `host`: ways for a thread to drop rights, and a command that shows what a toolkit has.
DROPPING = """
        import ctypes, resource, threading
        from toolroll import _native
        from toolroll.shell import fleet
        from toolroll.shell.sandbox.helper import restrictions
        native = restrictions.load(_native.__file__)
        def no_new_privs():
            assert ctypes.CDLL(None).prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        def landlock():
            native.restrict_paths(abi=1, writable=["/dev"], readable=None)
        def seccomp():
            allowed = dict.fromkeys(("unix_sockets", "truncate", "limit_others"), True)
            native.restrict_calls(internet=False, **allowed)
        def show(kit):
            return kit.workspace.bash(
                "umask; ulimit -Hn; nice; grep ^Seccomp /proc/self/status; (: >f) 2>&-; echo $?"
            ).output
        def supervisor(kit):
            return int(kit.workspace.bash("cut -d' ' -f4 /proc/$PPID/stat").output)
        def kill(pid):
            os.kill(pid, signal.SIGKILL)
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
"""
DROPS = {
    "umask": "os.umask(0o777)",
    "limit": "resource.setrlimit(resource.RLIMIT_NOFILE, (321, 321))",
    "priority": "os.nice(1)",
    "landlock": "landlock()",
    "seccomp": "seccomp()",
}


def need(drop):
    if drop == "landlock" and not restrictions.load(_native.__file__).landlock_abi():
        pytest.skip("the kernel has no Landlock")
    if drop == "priority" and os.nice(0) == 19:
        pytest.skip("the priority cannot be lowered")


@pytest.mark.parametrize("older", ["pass", "kill(pid)", "client.rest(0)"])
@pytest.mark.parametrize("drop", DROPS)
def test_a_host_that_has_dropped_rights_joins_no_older_supervisor(host, drop, older):
    """no_new_privs is set from the start, so that it does not give Landlock away."""
    need(drop)
    process = host(f"""{DROPPING}
        no_new_privs()
        first = make()
        before, pid = show(first), supervisor(first)
        (client,) = fleet._fleets.get()._clients
        {older}
        def dropped():
            {DROPS[drop]}
            kits.append(make())
            shown.append(show(kits[0]))
        kits, shown = [], []
        thread = threading.Thread(target=dropped)
        thread.start()
        thread.join()
        print(shown != [before], shown == [show(kits[0])], supervisor(kits[0]) != supervisor(first))
    """)
    assert finished(process) == "True True True\n"


@pytest.mark.parametrize("drop", ["landlock", "seccomp", "priority"])
def test_a_restart_from_a_thread_with_more_rights_gains_none(host, drop):
    need(drop)
    process = host(f"""{DROPPING}
        kit, shown = make(), []
        def dropped():
            {DROPS[drop]}
            shown.append(show(kit))
            kill(supervisor(kit))
        thread = threading.Thread(target=dropped)
        thread.start()
        thread.join()
        try:
            print(shown == [show(kit)])
        except ToolError as error:
            print("rights have changed" in error.message)
    """)
    assert finished(process) == "True\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="switches user")
def test_a_host_that_has_left_root_joins_no_supervisor_of_roots(host):
    process = host("""
        first, second = (Toolkit("/", index="scan") for _ in range(2))
        first.workspace.bash("true")
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)
        try:
            print(second.workspace.bash("id -u").output, end="")
        except ToolError as error:
            print(error.code, end="")
    """)
    # That user may be unable to run this Python, and then no command runs at all.
    assert finished(process) in ("65534\n", "io_error")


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


@pytest.mark.parametrize("pinned_first", [True, False])
def test_a_restart_has_the_first_processors_whichever_thread_makes_it(make_kit, pinned_first):
    every = os.sched_getaffinity(0)
    if len(every) < 2:
        pytest.skip("there is only one processor")
    kit = make_kit()

    def call(pinned):
        os.sched_setaffinity(0, {min(every)} if pinned else every)
        return helpers(kit), kit.workspace.bash("grep Cpus_allowed: /proc/self/status").output

    with ThreadPoolExecutor(1) as thread:
        (keeper, supervisor), first = thread.submit(call, pinned_first).result()
        os.kill(supervisor, signal.SIGKILL)
        eventually(lambda: not exists(keeper) and not exists(supervisor))
        assert thread.submit(call, not pinned_first).result()[1] == first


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
    root = rights.current()._replace(
        users=(0, 0, 0), capabilities=(0, 1, 1, 1, 0), restrictions=(0,)
    )
    user = root._replace(users=(7, 7, 7), capabilities=(0, 0, 0, 1, 0))
    for first, now, allowed in [
        (root, user, True),
        (user, root, True),
        (user, user._replace(users=(8, 8, 8)), False),
        (user, user._replace(groups=(1, 2, 3)), False),
        (user, user._replace(capabilities=root.capabilities), False),
        (user._replace(capabilities=(0,) * 5), root, False),
        (user._replace(restrictions=(1,)), user, False),
        (user, user._replace(place=("elsewhere",)), False),
    ]:
        assert first.can_be_kept_by(now, may_switch_user=True) == allowed
    assert not user.can_be_kept_by(root, may_switch_user=False)


def test_idle_helpers_go_and_come_back(make_kit, impatient):
    if rights.current().may_be_confined:
        pytest.skip("under no_new_privs the supervisor stays")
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


def test_a_sandbox_that_could_not_start_again_is_not_let_go(make_kit):
    shell = make_kit(sandbox=True).workspace._operations._shell()
    shell.sandbox.restartable = False
    shell._supervisor._client.rest(0)
    assert exists(shell._supervisor._client._supervisor_pid)


def test_toolkits_that_start_at_once_share_one_supervisor(make_kit):
    kits = [make_kit() for _ in range(12)]
    with ThreadPoolExecutor(len(kits)) as pool:
        assert len({supervisor for _, supervisor in pool.map(helpers, kits)}) == 1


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
