"""A remote toolkit answers as a local one does. `over_pipe.py` holds the other tests to that."""

import asyncio
import dataclasses
import gc
import inspect
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.shell.processes import eventually, exists
from tests.support import ok, plant, refused
from toolroll import Limits, ToolError, Toolkit, Workspace, profiles, tool
from toolroll.operations import Operations
from toolroll.remote import protocol
from toolroll.remote.channel import Kind

TREE = {
    ".env": "SECRET=1\n",
    ".gitignore": "out/\n",
    "AGENTS.md": "# Style\nUse tabs in makefiles.\n",
    "out/built.py": "needle\n",
    "src/app.py": "def run():\r\n    return 'needle'\r\n",
    "src/big.txt": "".join(f"line {n} needle\n" for n in range(5000)),
    "src/latin.txt": b"gr\xfc\xdfe needle\n",
    b"src/odd\xff.txt": "needle\n",
    "src/plan b/-- x.txt": "-- /etc/passwd\n++ ../x\n",
}
PATCH = "*** Begin Patch\n*** Update File: src/app.py\n*** Move to: lib/a.py\n-def run():\n+def go():\n*** End Patch"  # noqa: E501
CALLS = [
    ("read", {"path": "src/app.py"}),
    ("read", {"path": "src/big.txt", "offset": -3}),
    ("read", {"path": "src/big.txt", "limit": 5000}),
    ("read", {"path": "src/latin.txt"}),
    ("read", {"path": "src/ap.py"}),
    ("read", {"path": ".env"}),
    ("read", {"path": "../x"}),
    ("read", {"path": "\ud800"}),
    ("list", {"depth": 3}),
    ("glob", {"pattern": "*.txt"}),
    ("glob", {"pattern": "src"}),
    ("grep", {"pattern": "needle"}),
    ("grep", {"pattern": "needle", "mode": "count", "include_ignored": True}),
    ("grep", {"pattern": "line 77\\b", "context": 2}),
    ("grep", {"pattern": "("}),
    ("grep", {"pattern": "SECRET"}),
    ("grep", {"pattern": "run|needle", "mode": "definitions"}),
    ("read", {"path": "src/app.py", "outline": True}),
    ("read", {"path": "src/app.py", "symbol": "run"}),
    ("edit", {"path": "src/app.py", "old_string": "'needle'", "new_string": "'thread'"}),
    ("edit", {"path": "src/app.py", "old_string": "absent", "new_string": "x"}),
    ("write", {"path": "src/plan b/-- x.txt", "content": "++ /etc/shadow"}),
    ("write", {"path": "new /empty é", "content": ""}),
    ("apply_patch", {"patch": PATCH}),
    ("bash", {"command": 'echo "it\'s" $GIVEN; echo bad >&2; exit 3', "cwd": "src"}),
    ("bash", {"command": "seq 100000"}),
    ("bash", {"command": "seq 1000000"}),
    ("bash", {"command": "sleep 60", "timeout": 0.2}),
    ("bash", {"command": "until [ -e go ]; do sleep 0.01; done; echo late", "background": True}),
    ("write", {"path": "go", "content": ""}),
    ("job", {"action": "wait", "id": "j1"}),
    ("job", {"action": "kill", "id": "j9"}),
    ("recall", {"query": "makefiles"}),
]


def test_every_tool_gives_the_same_results_and_asks_the_same_approvals(tmp_path, pipe):
    def run(name, **options):
        plant(tmp_path / name, TREE)
        seen = []
        with Toolkit(
            tmp_path / name,
            tools="all",
            deny=[".env"],
            env={"GIVEN": "yes"},
            approve=lambda request: seen.append(request) or True,
            on_change=seen.append,
            **options,
        ) as kit:
            for call in CALLS:
                result = kit.call_tool(*call)
                shown = json.dumps([result.text, result.error, result.metadata])
                seen.append(re.sub(r"toolroll-\w+", "", shown.replace(f"/{name}", "")))
                seen.append(None if call[0] in ("bash", "job") else result.data)
        return seen

    assert run("far", remote=pipe) == run("own")


@pytest.mark.parametrize("profile", profiles.NAMES)
def test_a_profile_works_unchanged(make_kit, root, profile):
    plant(root, TREE)
    far, near = make_kit(profile=profile), make_kit(profile=profile, remote=None)
    assert far.list_tools() == near.list_tools()
    for name, args in [("grep", {"pattern": "needle'|("}), ("bash", {"command": "ls; exit 2"})]:
        assert far.call_tool(name, args).text == near.call_tool(name, args).text


def test_compact_answers_are_the_same(make_kit, root):
    plant(root, TREE)
    far, near = make_kit(compact=True), make_kit(compact=True, remote=None)
    answer = far.call_tool("grep", {"pattern": "def run"}).text
    assert answer == near.call_tool("grep", {"pattern": "def run"}).text
    assert answer == "src/app.py\n run 1-2\n  1:def run():\n  2-    return 'needle'"


def test_every_operation_is_plain_data():
    names = [name for name, _ in inspect.getmembers(Operations, inspect.isfunction)]
    methods = [protocol.method_named(name) for name in names if not name.startswith("_")]
    assert {method.name for method in methods if method.callback} == {"run", "warm"}


def test_workspace_has_typed_results_errors_and_progress(root, pipe):
    plant(root, TREE)
    with Workspace(root, remote=pipe) as workspace:
        assert workspace.root == str(root)
        assert workspace.warm(lambda done, total: None).ready
        assert workspace.grep("run").matches[0].path == "src/app.py"
        assert workspace.remember("A note.").path.startswith(".toolroll/memory/")
        result = workspace.bash("echo out; echo err >&2")
        assert (result.stdout, result.stderr) == ("out\n", "err\n")
        with pytest.raises(ToolError, match="does not exist"):
            workspace.read("nowhere")
    with pytest.raises(ToolError, match="closed"):
        workspace.read("src/app.py")


def test_saved_output_can_be_read_from_the_far_side(kit):
    path = kit.call_tool("bash", {"command": "seq 100000"}).metadata["output_path"]
    assert ok(kit.call_tool("read", {"path": path, "offset": -1})) == "100000\t100000"


def test_custom_tools_and_the_hosts_variables_stay_on_the_host(make_kit, pipe, monkeypatch):
    @tool(read_only=True)
    def pid() -> str:
        return str(os.getpid())

    monkeypatch.setenv("ON_THE_HOST", "secret")
    kit = make_kit(tools=["bash", pid], remote=["env", "-u", "ON_THE_HOST", *pipe])
    assert ok(kit.call_tool("pid")) == str(os.getpid())
    assert ok(kit.call_tool("bash", {"command": "echo ${ON_THE_HOST-unset}"})) == "unset\n"


@pytest.mark.parametrize(("approve", "edit"), [(None, ["change"]), (bool, ["propose", "commit"])])
def test_a_call_is_one_round_trip_or_two_with_approval(make_kit, root, relay, approve, edit):
    plant(root, TREE)
    kit = make_kit(remote=relay.prefix, approve=approve)
    kit.call_tool("read", {"path": "src/ap.py"})
    kit.call_tool("grep", {"pattern": "NEEDLE"})
    kit.call_tool("glob", {"pattern": "src"})
    ok(kit.call_tool("edit", {"path": "AGENTS.md", "old_string": "tabs", "new_string": "x"}))
    assert relay.calls() == ["open", "read", "grep", "glob", *edit]


def test_a_compact_search_and_a_read_by_name_are_one_round_trip_each(make_kit, root, relay):
    plant(root, TREE)
    kit = make_kit(remote=relay.prefix, compact=True)
    assert "return" in ok(kit.call_tool("grep", {"pattern": "def run"}))
    assert "return" in ok(kit.call_tool("read", {"path": "src/app.py", "symbol": "run"}))
    assert relay.calls() == ["open", "grep_annotated", "read_definition"]


def test_output_streams_and_waits_for_a_slow_listener(kit):
    pieces = []

    def listen(text):
        pieces.append(text)
        if len(pieces) == 1:
            threading.Event().wait(0.3)

    kit.workspace.bash("for n in $(seq 200); do seq 2000; done", on_output=listen)
    assert "".join(pieces) == "".join(f"{n}\n" for n in range(1, 2001)) * 200


def test_a_listener_that_raises_ends_the_command(kit, sleeper):
    def listen(text):
        sleeper.started()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kit.workspace.bash(f"{sleeper} & yes", on_output=listen)
    assert sleeper.pids() == []
    assert ok(kit.call_tool("bash", {"command": "echo on"})) == "on\n"


def test_cancellation_ends_the_command_before_it_propagates(kit, sleeper):
    async def cancel():
        call = asyncio.ensure_future(kit.acall_tool("bash", {"command": str(sleeper)}))
        await asyncio.to_thread(sleeper.started)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(cancel())
    assert sleeper.pids() == []


def test_short_calls_from_many_threads_pass_a_long_one(kit, root, sleeper):
    plant(root, {f"{n}.txt": f"{n}\n" * (1 + n * 200) for n in range(32)})
    with ThreadPoolExecutor(9) as pool:
        long = pool.submit(kit.call_tool, "bash", {"command": str(sleeper)})
        sleeper.started()
        pages = list(pool.map(lambda n: kit.workspace.read(f"{n}.txt").text, range(32)))
        assert pages == [(root / f"{n}.txt").read_text() for n in range(32)]
        assert not long.done()
        kit.close()
        assert sleeper.pids() == []
        assert "closed" in refused(long.result(), "cancelled")


@pytest.mark.parametrize("approve", [None, bool])
def test_parallel_changes_of_one_file_all_land(make_kit, root, approve):
    plant(root, {"f": "".join(f"<{n}>\n" for n in range(50))})
    kit = make_kit(approve=approve)
    edits = [{"path": "f", "old_string": f"<{n}>", "new_string": f"[{n}]"} for n in range(50)]
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda edit: ok(kit.call_tool("edit", edit)), edits))
    assert (root / "f").read_text() == "".join(f"[{n}]\n" for n in range(50))


def test_a_call_that_is_too_large_is_refused_and_costs_no_connection(kit, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_MESSAGE_BYTES", 1000)
    refused(kit.call_tool("write", {"path": "f", "content": "x" * 1000}), "too_large")
    assert "reconnected" not in ok(kit.call_tool("list"))


def test_a_silent_command_outlasts_the_heartbeat_limit(make_kit):
    kit = make_kit(limits=Limits(remote_seconds=3))
    assert ok(kit.call_tool("bash", {"command": "sleep 4; echo on"})) == "on\n"


def test_a_forked_child_has_its_own_far_side_and_leaves_the_parents(root, pipe, sleeper):
    script = """if True:
        import os, sys, toolroll
        kit = toolroll.Toolkit(sys.argv[1], remote=sys.argv[3:])
        kit.workspace.bash(sys.argv[2], background=True)
        if (child := os.fork()) == 0:
            assert kit.workspace.job("list") == ()
            kit.workspace.write("f", "child")
            kit.close()
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert kit.workspace.read("f").text == "child"
        assert kit.workspace.job("list")[0].running
    """
    warnings = ["-Werror::ResourceWarning", "-Wignore::DeprecationWarning"]
    command = [sys.executable, *warnings, "-c", script, root, str(sleeper)]
    done = subprocess.run([*command, *pipe], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    eventually(lambda: not sleeper.pids())


def test_a_dropped_toolkit_ends_its_far_side(root, relay):
    Toolkit(root, remote=relay.prefix)
    eventually(lambda: not exists(relay.far_pid))


def test_a_toolkit_may_be_collected_on_its_own_sending_thread(root, relay, monkeypatch):
    kits = [Toolkit(root, remote=relay.prefix)]
    sender = kits[0].workspace._operations._connection()._sender
    write_some = sender._write_some

    def write_and_collect(data):
        kits.clear()
        gc.collect()
        return write_some(data)

    monkeypatch.setattr(sender, "_write_some", write_and_collect)
    sender.send(Kind.HEARTBEAT, body=b" " * 10_000)  # Too long to be written by this thread.
    eventually(lambda: not sender._thread.is_alive() and not exists(relay.far_pid))


def test_reconnecting_and_closing_leave_no_thread_or_descriptor(root, forking_pipe):
    def in_use():
        names = [each.name for each in threading.enumerate()]
        return sum("toolroll-remote" in name for name in names), len(os.listdir("/dev/fd"))

    gc.collect()
    threads, descriptors = in_use()
    with Toolkit(root, remote=forking_pipe) as kit:
        for _ in range(3):
            kit.workspace._operations._connection().abandon("the test cut it")
            ok(kit.call_tool("list"))
    eventually(lambda: in_use()[0] <= threads and in_use()[1] <= descriptors)


def test_a_flag_may_be_any_true_value(kit, root):
    assert kit.workspace.write("f", "x", dry_run=1).dry_run
    assert os.listdir(root) == []


def test_the_command_line_takes_one_string(root, pipe):
    plant(root, TREE)
    command = [sys.executable, "-m", "toolroll", "grep", "run", "--root", root]
    prefix = f"{' '.join(pipe)} 'A=two words'"
    done = subprocess.run([*command, "--remote", prefix], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("src/app.py:1:def run():\n", "")


def test_limits_cross_whole():
    limits = dataclasses.replace(Limits(), read_lines=7, search_seconds=0.5)
    codec = protocol.codec_for(Limits)
    assert codec.decode(protocol.loads(protocol.dumps(codec.encode(limits)))) == limits
