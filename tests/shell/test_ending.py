"""Timeouts, cancellation and close end a command's whole tree, and nothing else."""

import asyncio
import gc
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.shell.processes import ESCAPES, Sleeper, descendants, eventually, exists
from tests.support import linux_only, ok, refused
from toolroll import Limits, Toolkit
from toolroll.shell.runner import Shell

pytestmark = linux_only


def test_a_timeout_carries_the_output_so_far(kit, bash, sleeper, hold_timeout):
    hold_timeout(sleeper.started)
    result = bash(f"echo step1; {sleeper}", timeout=0.1)
    assert refused(result, "timeout").startswith("Killed after 0.1 s.")
    assert json.loads(result.text)["output"] == "step1\n"
    typed = kit.workspace.bash(str(sleeper), timeout=0.1)
    assert (typed.timed_out, typed.exit_code, typed.signal) == (True, 143, "SIGTERM")


def test_the_default_and_the_longest_timeout_are_limits(make_kit, sleeper):
    kit = make_kit(limits=Limits(bash_seconds=0.1, bash_max_seconds=0.2))
    bash = kit.tools["bash"]
    assert "after 0.1 s. Raise" in refused(bash(command=str(sleeper)), "timeout")
    assert "after 0.2 s. Use" in refused(bash(command=str(sleeper), timeout=120_000), "timeout")
    assert kit.workspace.bash(str(sleeper)).timed_out
    assert kit.workspace.bash("sleep 0.3", timeout=None).exit_code == 0


@pytest.mark.parametrize("profile", [None, "edge-pi"])
def test_the_longest_timeout_also_caps_the_default(make_kit, sleeper, profile):
    kit = make_kit(limits=Limits(bash_max_seconds=0.2), profile=profile)
    bash = kit.tools["bash"]
    assert "0.2" in json.dumps([bash.spec.description, bash.spec.input_schema])
    assert bash(command=str(sleeper)).error == "timeout"


def test_a_timeout_ends_every_kind_of_descendant_but_no_stranger(kit, sleeper, hold_timeout):
    stranger = subprocess.Popen(["sleep", "60"])
    try:
        escapes = "\n".join(each.format(sleeper) for each in ESCAPES.values())
        hold_timeout(lambda: sleeper.started(len(ESCAPES)))
        assert kit.workspace.bash(f"{escapes}\nwhile :; do sleep 1; done", timeout=0.1).timed_out
        assert sleeper.pids() == []
        assert stranger.poll() is None
    finally:
        stranger.kill()
        stranger.wait()


def test_term_comes_first_and_what_it_prints_is_kept(make_kit, sleeper, hold_timeout):
    ws = make_kit(limits=Limits(kill_grace_seconds=30)).workspace
    command = f"trap 'sleep 0.1; echo tidied; exit 0' TERM; {sleeper} & echo up; kill -STOP $$"
    hold_timeout(lambda: eventually(lambda: sleeper.pids() and "T" in descendants().values()))
    result = ws.bash(command, timeout=0.1)
    assert (result.output, result.timed_out, result.exit_code) == ("up\ntidied\n", True, 0)


@pytest.mark.parametrize(
    "command", ["yes", "exec >&- 2>&-; {0}", "while :; do {0} & sleep .02; done"]
)
def test_a_timeout_holds_for_a_command_that_floods_hides_or_forks(bash, sleeper, command):
    refused(bash(f"trap '' TERM; {command.format(sleeper)}", timeout=0.2), "timeout")
    assert sleeper.pids() == []


def test_asyncio_cancellation_ends_the_tree_before_it_propagates(kit, sleeper):
    async def main():
        command = f"{ESCAPES['ignores TERM'].format(sleeper)} {sleeper}"
        task = asyncio.create_task(kit.acall_tool("bash", {"command": command}))
        await asyncio.to_thread(sleeper.started, 2)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert sleeper.pids() == []
        assert ok(await kit.acall_tool("bash", {"command": "echo next"})) == "next\n"

    asyncio.run(main())


def test_cancellation_at_any_moment_leaves_nothing(kit, sleeper):
    async def cancel_after(seconds):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(kit.acall_tool("bash", {"command": str(sleeper)}), seconds)

    async def main():
        await asyncio.gather(*(cancel_after(0.0005 * 1.4**turn) for turn in range(20)))

    asyncio.run(main())
    eventually(lambda: not sleeper.pids())
    assert kit.workspace.job("list") == ()


def test_close_ends_a_call_in_progress_and_reaps_everything(kit, bash, sleeper):
    before = descendants()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(bash, f"{ESCAPES['ignores TERM'].format(sleeper)} {sleeper}")
        sleeper.started(2)
        kit.close()
        assert sleeper.pids() == []
        assert "closed" in refused(call.result(), "cancelled")
    assert descendants().keys() <= before.keys()


def test_a_dropped_toolkit_ends_its_jobs_and_removes_its_files(root, sleeper):
    before = descendants()
    path = Toolkit(root).tools["bash"](command=f"seq 5000; {sleeper} &").metadata["output_path"]
    gc.collect()
    eventually(lambda: descendants().keys() <= before.keys())
    eventually(lambda: not os.path.exists(os.path.dirname(path)))


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "STOP"])
def test_signalling_the_shells_parent_or_group_harms_nothing(bash, name):
    assert ok(bash(f"kill -{name} $PPID; echo fine", timeout=20)) == "fine\n"
    assert bash("kill 0").metadata["signal"] == "SIGTERM"


def test_killing_the_shells_parent_ends_that_command_alone(bash, sleeper):
    other = Sleeper()
    bash(str(other), background=True)
    result = bash(f"echo said; setsid {sleeper} & sleep 0.1; kill -9 $PPID; wait")
    assert "parent" in refused(result, "io_error")
    assert result.metadata["output"] == "said\n"
    eventually(lambda: not sleeper.pids())
    other.started()
    assert ok(bash("echo next")) == "next\n"


def test_a_command_that_kills_its_parent_at_once_is_not_said_to_be_unstarted(bash):
    for _ in range(10):
        assert "parent process died" in refused(bash("kill -9 $PPID; sleep 60"), "io_error")


def test_a_killed_supervisor_takes_its_commands_along_and_is_replaced(kit, bash, sleeper):
    keeper, supervisor = map(int, ok(bash("cut -d' ' -f1,4 /proc/$PPID/stat")).split())
    path = bash(f"seq 5000; setsid {sleeper} &").metadata["output_path"]
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: not exists(keeper))
    assert sleeper.pids() == []
    assert "helper process was killed" in ok(kit.call_tool("job", {"action": "wait", "id": "j1"}))
    assert ok(bash("echo next")) == "next\n"
    kit.close()
    assert not os.path.exists(path)


def test_an_ending_that_could_not_be_confirmed_says_so(make_kit, sleeper, hold_timeout):
    kit = make_kit(limits=Limits(kill_grace_seconds=30))
    command = f"trap 'kill -9 $PPID' TERM; {sleeper} & echo up; wait; wait"
    doubt = "some of its processes may still be running"
    hold_timeout(sleeper.started)
    result = kit.workspace.bash(command, timeout=0.1)
    assert (result.timed_out, result.notices) == (True, (doubt,))
    eventually(lambda: not sleeper.pids())
    kit.workspace.bash(command, background=True)
    sleeper.started()
    assert f"[{doubt}]" in ok(kit.call_tool("job", {"action": "kill", "id": "j1"}))


def test_200_concurrent_calls_leak_no_descriptor_thread_or_zombie(make_kit, sleeper):
    def arguments(number):
        if number % 20 == 0:
            return {"command": str(sleeper), "timeout": 0.05}
        return {"command": f"sleep 0.2; echo {number}; exit {number % 3}"}

    async def tasks():
        calls = (kit.acall_tool("bash", arguments(number)) for number in range(100, 200))
        return await asyncio.gather(*calls)

    def held():
        return set(os.listdir("/proc/self/fd")), set(threading.enumerate()), set(descendants())

    gc.collect()
    kit = make_kit()
    before = held()
    with ThreadPoolExecutor(100) as pool:
        threaded = pool.map(lambda number: kit.call_tool("bash", arguments(number)), range(100))
        awaited = asyncio.run(tasks())
        results = [*threaded, *awaited]
    for number, result in enumerate(results):
        if number % 20 == 0:
            refused(result, "timeout")
        else:
            assert (result.data.output, result.data.exit_code) == (f"{number}\n", number % 3)
    # While it is open, a toolkit keeps the supervisor and four idle keepers.
    eventually(lambda: len(descendants().keys() - before[2]) == 5)
    assert "Z" not in {state for pid, state in descendants().items() if pid not in before[2]}
    kit.close()
    eventually(lambda: held()[1] <= before[1])
    assert len(held()[0]) <= len(before[0])
    assert held()[2] <= before[2]


def test_a_supervisor_that_cannot_start_is_an_error_until_it_can(bash, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setenv("PYTHONHOME", "/nowhere")
        assert "Cannot start" in refused(bash("true"), "io_error")
    eventually(lambda: not bash("true").is_error)


def test_an_application_that_embeds_python_is_not_run_again(bash, monkeypatch):
    monkeypatch.setattr("sys.executable", "/bin/false")
    assert ok(bash("echo fine")) == "fine\n"


def test_close_during_the_first_call_lets_nothing_start(kit, bash, root, monkeypatch):
    make = Shell.__init__

    def make_then_close(self, *args):
        make(self, *args)
        kit.close()

    monkeypatch.setattr(Shell, "__init__", make_then_close)
    assert bash("touch ran").is_error
    assert not (root / "ran").exists()


def test_every_close_waits_for_the_commands_to_end(kit, bash, sleeper):
    ok(bash(f"trap '' TERM; {sleeper}", background=True))
    sleeper.started()
    left = []

    def close():
        kit.close()
        left.append(sleeper.pids())

    closers = [threading.Thread(target=close) for _ in range(3)]
    for closer in closers:
        closer.start()
    for closer in closers:
        closer.join()
    assert left == [[], [], []]
