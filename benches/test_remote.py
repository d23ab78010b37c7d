"""A remote toolkit: what the pipe adds, its start, its round trips, and one ssh for each call."""

import itertools
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.remote import sshd
from tests.support import body, ok, ripgrep
from toolroll import Toolkit

DELAY_SECONDS = 0.05
READ = ("read", {"path": "base_events.py", "limit": 100})
GREP = ("grep", {"pattern": "def create_task"})
CALLS = {
    "read": READ,
    "grep": GREP,
    "full page": ("grep", {"pattern": "def "}),
    "true": ("bash", {"command": "true"}),
}


@pytest.fixture
def sources(tmp_path):
    """A copy of the standard library's asyncio."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(stdlib / "asyncio", tmp_path / "sources", ignore=ignored)


@pytest.fixture
def pipe(tmp_path):
    """A far side on this machine. Its `python3` is this Python, not a version manager's script."""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    return ["env", f"PATH={path}", f"HOME={tmp_path}", f"XDG_CACHE_HOME={tmp_path}/cache"]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_over_a_local_pipe(race, sources, pipe, name):
    with Toolkit(sources, remote=pipe) as far, Toolkit(sources) as near:
        call = CALLS[name]
        assert ok(far.call_tool(*call)) == ok(near.call_tool(*call))
        race(
            lambda: far.call_tool(*call),
            lambda: near.call_tool(*call),
            rounds=300,
            peer_name="a local toolkit",
        )


@pytest.mark.parametrize("is_first", [True, False], ids=["first", "later"])
def test_a_start(benchmark, note, sources, tmp_path, pipe, is_first):
    """In a new process each time, since the host keeps the bundle once it has made it."""
    script = """if True:
        import sys, time, toolroll
        began = time.perf_counter()
        with toolroll.Toolkit(sys.argv[1], remote=sys.argv[2:]):
            print(time.perf_counter() - began)
    """
    seconds = []

    def start():
        command = [sys.executable, "-c", script, sources, *pipe]
        seconds.append(float(subprocess.check_output(command)))

    def forget():
        if is_first:
            shutil.rmtree(tmp_path / "cache", ignore_errors=True)

    benchmark.pedantic(start, setup=forget, rounds=5, warmup_rounds=1)
    assert (tmp_path / "cache").is_dir(), "the bundle was found in another folder"
    note(start_ms=sorted(seconds[1:])[2] * 1e3)


@pytest.mark.parametrize("name", ["read", "grep", "edit", "approved edit"])
def test_round_trips(benchmark, note, sources, pipe, name):
    delay = [sys.executable, Path(__file__).with_name("delay.py"), str(DELAY_SECONDS)]
    approve = bool if name == "approved edit" else None
    (sources / "count").write_text("0.")
    edits = (
        ("edit", {"path": "count", "old_string": f"{n}.", "new_string": f"{n + 1}."})
        for n in itertools.count()
    )
    calls = itertools.repeat(CALLS[name]) if name in CALLS else edits
    with Toolkit(sources, remote=[*delay, *pipe], approve=approve) as kit:
        benchmark.pedantic(lambda: ok(kit.call_tool(*next(calls))), rounds=10, warmup_rounds=1)
    note(round_trips=benchmark.stats.stats.median / DELAY_SECONDS)


@pytest.mark.parametrize("shared", [False, True], ids=["new connection", "ControlMaster"])
def test_a_search_beside_ssh_and_ripgrep(race, sources, tmp_path_factory, shared):
    folder = tmp_path_factory.mktemp("ssh")
    python = os.path.realpath(sys.executable)
    with sshd.serving(folder) as ssh, Toolkit(sources, remote=ssh, remote_python=python) as kit:
        sharing = ["-oControlMaster=auto", f"-oControlPath={folder}/s", "-oControlPersist=2"]
        search = shlex.join([ripgrep(), "-n", GREP[1]["pattern"], "."])
        command = [ssh[0], *(sharing if shared else []), *ssh[1:]]

        def peer():
            line = f"cd {shlex.quote(str(sources))} && {search}"
            return subprocess.check_output([*command, line], stderr=subprocess.DEVNULL, text=True)

        theirs = [row.removeprefix("./") for row in peer().splitlines()]
        assert sorted(body(kit.call_tool(*GREP))) == sorted(theirs)
        race(lambda: kit.call_tool(*GREP), peer, rounds=10, peer_name="ssh rg")
