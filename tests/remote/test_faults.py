"""A far side that dies, hangs or lies, and a host that dies."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.shell.processes import eventually, exists
from tests.support import FUZZ, linux_only, ok, plant, refused
from toolroll import Limits, _native, config
from toolroll.operations import Proposal
from toolroll.remote import channel, checks, protocol
from toolroll.results.search import GrepLine, GrepResult

REPLY, ERROR = 0xF6, 0xF7
READ = ("read", {"path": "f"})
EDIT = ("edit", {"path": "f", "old_string": "old", "new_string": "new"})


@pytest.fixture
def kit(make_kit, relay, root):
    plant(root, {"f": "old\n"})
    return make_kit(remote=relay.prefix)


def test_a_command_whose_outcome_is_unknown_is_not_sent_again(kit, relay, root, sleeper):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(kit.call_tool, "bash", {"command": f"echo x >>n; {sleeper}"})
        sleeper.started()
        os.kill(relay.far_pid, signal.SIGKILL)
        assert "may have run" in refused(call.result(), "io_error")
    eventually(lambda: not sleeper.pids())
    again = kit.call_tool("read", {"path": "n"})
    assert ok(again).startswith("1\tx\n[reconnected: jobs and shell state")
    assert ok(kit.call_tool("read", {"path": "n"})) == "1\tx"


def test_input_whose_outcome_is_unknown_is_not_typed_again(kit, relay, root):
    command = "while read -r line; do echo $line >>n; echo saved; done"
    job = kit.workspace.bash(command, interactive=True).job
    relay.on_next_reply("half")
    typed = kit.call_tool("job", {"action": "input", "id": job, "text": "x\n", "until": "saved"})
    assert "input may have run" in refused(typed, "io_error")
    assert kit.workspace.job("list") == ()
    assert (root / "n").read_text() == "x\n"


def test_a_change_whose_reply_is_cut_short_may_have_been_made(kit, relay, root):
    relay.on_next_reply("half")
    assert "may have been made" in refused(kit.call_tool(*EDIT), "io_error")
    assert "reconnected" in refused(
        kit.call_tool("job", {"action": "kill", "id": "1"}), "not_found"
    )
    assert relay.calls().count("change") == 1


def test_an_approval_does_not_carry_over_to_a_new_far_side(make_kit, relay, root):
    def approve(request):
        os.kill(relay.far_pid, signal.SIGKILL)
        eventually(lambda: "reconnected" in kit.call_tool(*READ).text)
        return True

    plant(root, {"f": "old\n"})
    kit = make_kit(remote=relay.prefix, approve=approve)
    assert "nothing was done" in refused(kit.call_tool(*EDIT), "stale_file")
    assert (root / "f").read_text() == "old\n"


def test_the_error_has_the_end_of_stderr(make_kit, pipe):
    kit = make_kit(remote=["sh", "-c", '"$@"; echo out of memory >&2', "sh", *pipe])
    far_python = "$(cut -d' ' -f4 /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/stat)"
    result = kit.call_tool("bash", {"command": f"kill -9 {far_python}; sleep 60"})
    assert refused(result, "io_error").endswith("out of memory")


def test_silence_is_an_error_here_and_ends_the_commands_there(make_kit, relay, sleeper):
    kit = make_kit(remote=["setsid", "-w", *relay.prefix], limits=Limits(remote_seconds=3))
    ok(kit.call_tool("bash", {"command": str(sleeper), "background": True}))
    relay.on_next_reply("silence")
    relay_pid = int(subprocess.check_output(["cut", "-d ", "-f4", f"/proc/{relay.far_pid}/stat"]))
    try:
        assert "silent for 3 s" in refused(kit.call_tool("list"), "io_error")
        eventually(lambda: not exists(relay.far_pid) and not sleeper.pids())
    finally:
        os.kill(relay_pid, signal.SIGKILL)


def test_heartbeats_without_an_answer_do_not_hold_a_call(make_kit, relay):
    limits = Limits(remote_seconds=3, search_seconds=0.25, kill_grace_seconds=0.5)
    kit = make_kit(remote=relay.prefix, limits=limits)
    relay.on_next_reply("drop")
    assert "did not answer within 4 s" in refused(kit.call_tool("list"), "io_error")


@pytest.mark.parametrize(
    "fault",
    [
        {"raw": "Connection to host closed.\n"},
        {"body": "{", "kind": REPLY},
        {"body": "[" * 30_000, "kind": REPLY},
        {"body": '["f"]', "kind": REPLY},
        {"replace": ['"old"', '{"py/object":"os.system"}']},
        {"body": '["ToolError","made_up","x",{}]', "kind": ERROR},
        {"body": '["ToolError","denied","x",{"error":"other"}]', "kind": ERROR},
        {"body": '["ToolError","denied","x",{"deep":[[1]]}]', "kind": ERROR},
        {
            "body": json.dumps(["ToolError", "denied", "x", dict.fromkeys(range(17), 0)]),
            "kind": ERROR,
        },
        {"body": '["run",{}]', "kind": 0xF5},
        {"body": '[0,["/etc/passwd"]]', "kind": 0xFD},
        "flood",
        "endless",
    ],
    ids=lambda fault: str(fault)[:50],
)
def test_nonsense_is_an_error_and_the_next_call_reconnects(kit, relay, fault, monkeypatch):
    monkeypatch.setattr(channel, "MAX_MESSAGE_BYTES", 1024 * 1024)
    relay.on_next_reply(fault)
    assert "was lost" in refused(kit.call_tool(*READ), "io_error")
    assert ok(kit.call_tool(*READ)).startswith("1\told\n[reconnected")


def test_a_far_side_cannot_choose_the_class_of_an_exception(kit, relay):
    relay.on_next_reply({"body": '["SystemExit",null,"0",{}]', "kind": ERROR})
    assert refused(kit.call_tool(*READ), "internal") == "SystemExit: 0"


@pytest.mark.parametrize(
    ("call", "sound", "false"),
    [
        (("list", {}), '["file"],[1]', '["file"],[1000000]'),
        (("read", {"path": "f.py", "outline": True}), "[0],[false]", "[1000000],[false]"),
    ],
    ids=["list", "outline"],
)
def test_a_false_depth_is_not_indented_by(make_kit, relay, root, call, sound, false):
    plant(root, {"f.py": "def f(): pass\n"})
    kit = make_kit(remote=relay.prefix)
    relay.on_next_reply({"replace": [sound, false]})
    assert "deep" in refused(kit.call_tool(*call), "io_error")


def test_a_listing_from_above_the_root_is_not_too_deep(make_kit, root, tmp_path):
    plant(root, {"a/b/c/f": ""})
    options = {"at": root / "a/b", "extra_roots": [tmp_path]}
    far, near = make_kit(**options), make_kit(**options, remote=None)
    assert far.workspace.list(tmp_path, depth=9) == near.workspace.list(tmp_path, depth=9)


def test_values_are_counted_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(protocol, "MAX_VALUES", 20)
    monkeypatch.setattr(protocol, "_COUNTED_BYTES", 7)
    texts = ['\\",[{:' * 30, "\\", '"', "[" * 30]
    assert protocol.loads(protocol.dumps(texts * 5)) == texts * 5
    for many in ([*texts * 5, 0], [[]] * 11, [{"a": 0}] * 7):
        assert protocol.is_too_large(protocol.dumps(many))
        with pytest.raises(ValueError, match="over 20 values"):
            protocol.loads(protocol.dumps(many))


@pytest.mark.parametrize(
    "path", ["/etc/passwd", "../f", "a/../../f", "f\\u0000", "f\\\\x00", "f\\r/etc/passwd"]
)
def test_a_path_outside_the_roots_reaches_no_hook(make_kit, relay, root, path):
    plant(root, {"f": "old old\n"})
    seen = []
    relay_options = {"remote": relay.prefix, "on_change": seen.append}
    changing, approving = make_kit(**relay_options), make_kit(**relay_options, approve=seen.append)
    relay.on_next_reply({"replace": ['["f"]', f'["{path}"]']})
    refused(changing.call_tool("write", {"path": "f", "content": "old\n"}), "io_error")
    relay.on_next_reply({"replace": ["+++ b/f", f"+++ b/{path}"]})
    refused(approving.call_tool(*EDIT), "io_error")
    assert seen == []


@pytest.mark.parametrize(
    "diff",
    [
        '--- "a/\\056\\056/f"\n',
        '--- "a/f" "../f"\n',
        "--- x//etc/passwd\n",
        "@@ -0,0 +1,2 @@\n--- /etc/passwd\n+++ /etc/passwd\n",
        "@@ -1,9 +1,9 @@\ndiff --git a/../f b/../f\n",
        "rename to ../f",
    ],
)
def test_a_diff_cannot_hide_a_path(root, diff):
    with pytest.raises(ValueError, match="expected"):
        checks.check(config.resolve(root, {}), Proposal(1, diff))


def test_a_false_root_opens_no_path_to_the_hooks(make_kit, relay, root):
    seen = []
    relay.on_next_reply({"replace": [str(root), "/"]})
    kit = make_kit(remote=relay.prefix, on_change=seen.append)
    relay.on_next_reply({"replace": ['["f"]', '["/etc/passwd"]']})
    refused(kit.call_tool("write", {"path": "f", "content": ""}), "io_error")
    assert seen == []


def test_a_new_far_side_keeps_the_first_ones_root(make_kit, root, tmp_path, monkeypatch):
    def cut():
        kit.workspace._operations._connection().abandon("the test cut it")

    plant(tmp_path, {"ws/inside": "", "other/outside": ""})
    monkeypatch.chdir(root)
    kit = make_kit(".")
    monkeypatch.chdir(tmp_path / "other")
    cut()
    assert kit.workspace.glob("*").paths == ("inside",)
    root.rename(tmp_path / "moved")
    root.symlink_to("other")
    cut()
    assert "leads to another folder" in refused(kit.call_tool("list"), "io_error")


@linux_only
def test_honest_changes_pass_the_checks_whatever_their_names(make_kit, root, tmp_path):
    names = ["plain", 'q"x', "b\\y", "t\tz", "o\udcff é", "a\\057", "\\x2e\\x2e", "\\x00", "..x"]
    extra_roots = [tmp_path / name for name in names]
    for folder in extra_roots:
        folder.mkdir()
    seen = []
    kit = make_kit(extra_roots=extra_roots, approve=bool, on_change=seen.extend)
    shown = [_native.show_name(os.fsencode(path)) for path in (*names, *extra_roots)]
    paths = [f"{folder}/{name}" for folder in shown for name in ("text", "empty")]
    for path in paths:
        ok(kit.call_tool("write", {"path": path, "content": "x" if "text" in path[-4:] else ""}))
    assert seen == paths


def test_a_damaged_result_decodes_to_its_type_or_raises_value_error(kit):
    codec = protocol.codec_for(GrepResult)
    sound = codec.encode(kit.workspace.grep("old", width=2))
    junk = [None, True, -1, 1.5, "x", [], {}, [[]], [0, "x"], {"a": 1}]
    generator = random.Random(16)

    def damaged(value):
        if not isinstance(value, list) or not value or generator.random() < 0.2:
            return generator.choice(junk)
        at = generator.randrange(len(value))
        return [
            *value[:at],
            *[damaged(value[at])] * generator.choice([0, 1, 1, 2]),
            *value[at + 1 :],
        ]

    decoded = 0
    for _ in range(2000 * FUZZ):
        try:
            result = codec.decode(json.loads(json.dumps(damaged(sound))))
        except ValueError:
            continue
        decoded += 1
        for line in (*result.matches, *result.lines):
            assert type(line) is GrepLine
            assert (type(line.path), type(line.line), type(line.text)) == (str, int, str)
    assert 0 < decoded < 1000 * FUZZ


@pytest.mark.parametrize("seed", range(3 * FUZZ))
def test_a_far_side_killed_at_any_moment_leaves_whole_files(kit, relay, root, sleeper, seed):
    versions = [letter * 300_000 for letter in "ab"]
    ok(kit.call_tool("write", {"path": "f", "content": versions[0]}))
    ok(kit.call_tool("bash", {"command": str(sleeper), "background": True}))
    delay = random.Random(seed).uniform(0, 0.1)
    killer = threading.Timer(delay, os.kill, [relay.far_pid, signal.SIGKILL])
    killer.start()
    for turn in range(10_000):
        result = kit.call_tool("write", {"path": "f", "content": versions[turn % 2]})
        if result.is_error or (result.metadata["notices"][-1:] and "reconnected" in result.text):
            break
    killer.join()
    assert (root / "f").read_text() in versions
    eventually(lambda: not sleeper.pids())


@pytest.mark.parametrize("seed", range(3 * FUZZ))
def test_a_host_killed_at_any_moment_leaves_whole_files_and_no_process(relay, root, sleeper, seed):
    script = """if True:
        import sys, toolroll
        workspace = toolroll.Workspace(sys.argv[1], remote=sys.argv[3:])
        workspace.bash(sys.argv[2], background=True)
        for turn in range(100_000):
            workspace.write("f", "ab"[turn % 2] * 300_000)
    """
    with subprocess.Popen(
        [sys.executable, "-c", script, root, str(sleeper), *relay.prefix]
    ) as host:
        eventually((root / "f").exists)
        time.sleep(random.Random(seed).uniform(0, 0.1))
        host.kill()
    eventually(lambda: not exists(relay.far_pid) and not sleeper.pids())
    assert os.listdir(root) == ["f"]
    assert (root / "f").read_text() in ("a" * 300_000, "b" * 300_000)
