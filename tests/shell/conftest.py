import os
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.shell.processes import Sleeper
from toolroll import Limits, Toolkit
from toolroll.concurrency.per_process import PerProcess
from toolroll.shell import fleet
from toolroll.shell.process import Process

PRELUDE = """
import os, signal, sys
from toolroll import Limits, ToolError, Toolkit
def make(grace=0.2):
    return Toolkit(".", limits=Limits(kill_grace_seconds=grace))
"""


@pytest.fixture
def host(root):
    """Starts a script, with warnings as errors. It must leave stderr empty."""
    started = []

    def start(script, within=()):
        (root / "host.py").write_text(PRELUDE + textwrap.dedent(script))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*within, sys.executable, "-Werror", "-Wignore:This process", "host.py"]
        started.append(
            subprocess.Popen(command, cwd=root, text=True, start_new_session=True, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture(autouse=True)
def own_fleet(monkeypatch):
    """Keeps a test's toolkits from sharing a supervisor with any that another test left open."""
    monkeypatch.setattr(fleet, "_fleets", PerProcess(fleet._Fleet))


@pytest.fixture
def hold_timeout(monkeypatch):
    """Takes a function that waits. The next command's time does not run until it has returned."""
    start = Process.start

    def hold(wait):
        def start_and_wait(process):
            monkeypatch.setattr(Process, "start", start)
            start(process)
            wait()

        monkeypatch.setattr(Process, "start", start_and_wait)

    return hold


@pytest.fixture
def sleeper():
    if sys.platform != "linux":
        pytest.skip("finds processes through /proc")
    made = Sleeper()
    yield made
    for pid in made.pids():
        os.kill(pid, signal.SIGKILL)


@pytest.fixture
def kit(make_kit):
    return make_kit(limits=Limits(kill_grace_seconds=0.2))


@pytest.fixture(scope="module", params=[False, True], ids=["fresh", "persistent"])
def shared_kit(request, tmp_path_factory):
    """For tables of commands that change nothing, which need not start a supervisor each."""
    with Toolkit(tmp_path_factory.mktemp("ws"), persistent_shell=request.param) as kit:
        yield kit


@pytest.fixture
def bash(kit):
    return lambda command, **more: kit.call_tool("bash", {"command": command, **more})
