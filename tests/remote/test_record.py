"""What was read, and in which encoding, outlives a far side: after a fault, and in a fork."""

import os
import random
import signal
import subprocess
import sys
from queue import SimpleQueue

import pytest

from tests.shell.processes import PATIENCE, eventually, exists
from tests.support import FUZZ, ok, plant, refused
from toolroll import Limits
from toolroll.changes.facts import FileSeen, PageShown
from toolroll.remote import protocol, record
from toolroll.remote.channel import Kind
from toolroll.requests import ReadRequest

LINES = "".join(f"line {n}\n" for n in range(1, 2001))


def reconnect(kit):
    kit.workspace._operations._connection().abandon("the test cut it")
    assert "[reconnected: jobs and shell state were lost]" in kit.call_tool("list").text


def random_call(generator):
    path = generator.choice(["a", "b", "c"])
    line = f"line {generator.randint(1, 2000)}\n"
    encoding = generator.choice(["koi8-r", "latin-1", "utf-8"])
    patch = generator.choice(["Delete File: a", f"Update File: b\n*** Move to: c\n-{line}+x"])
    return generator.choice(
        [
            ("read", {"path": path, "offset": generator.randint(1, 2000), "limit": 900}),
            ("read", {"path": path}),
            ("read", {"path": path, "limit": 1, "encoding": encoding}),
            ("edit", {"path": path, "old_string": line, "new_string": "x\ny\n"}),
            ("write", {"path": path, "content": f"\xf7\n{LINES}"}),
            ("apply_patch", {"patch": f"*** Begin Patch\n*** {patch}\n*** End Patch"}),
            ("bash", {"command": f"echo more >>{path}"}),
            ("bash", {"command": f"rm -f {path}"}),
            ("bash", {"command": f"(echo é; seq -f 'line %g' 2000) >{path}"}),
        ]
    )


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_a_toolkit_that_keeps_reconnecting_answers_as_a_local_one(
    make_kit, tmp_path, forking_pipe, seed
):
    kits = []
    for name, prefix in (("near", None), ("far", forking_pipe)):
        plant(tmp_path / name, {"a": LINES, "b": b"\xc4\xc1\n" + LINES.encode(), "c": "é\n"})
        options = {"require_read_before_write": seed % 2 == 0, "tools": "all", "remote": prefix}
        kits.append(make_kit(tmp_path / name, limits=Limits(max_output_bytes=4000), **options))
    near, far = kits
    generator = random.Random(seed)
    for _ in range(80):
        call = random_call(generator)
        assert far.call_tool(*call).text == near.call_tool(*call).text, call
        if generator.random() < 0.2:
            reconnect(far)


def test_a_killed_far_side_is_followed_by_one_that_knows_what_was_read(make_kit, root, relay):
    plant(root, {"read": "1\n", "changed": "1\n", "unread": "1\n", "greek": b"\xe1\n"})
    kit = make_kit(remote=relay.prefix, require_read_before_write=True)
    for path in ("read", "changed"):
        ok(kit.call_tool("read", {"path": path}))
    ok(kit.call_tool("read", {"path": "greek", "encoding": "iso-8859-7"}))
    os.kill(relay.far_pid, signal.SIGKILL)
    plant(root, {"changed": "2\n"})
    eventually(lambda: "reconnected" in kit.call_tool("list").text)
    ok(kit.call_tool("write", {"path": "read", "content": ""}))
    refused(kit.call_tool("write", {"path": "changed", "content": ""}), "stale_file")
    assert kit.call_tool("write", {"path": "unread", "content": ""}).is_error
    assert kit.workspace.read("greek").text == "\N{GREEK SMALL LETTER ALPHA}\n"


def test_a_far_side_that_was_given_up_no_longer_changes_the_record(kit, root):
    plant(root, {"f": "1\n"})
    operations = kit.workspace._operations
    connection = operations._connection()
    connection.lost = "the test gave it up"
    # Its answer comes after its facts, and is still delivered.
    inbox = connection._inboxes[2**63] = SimpleQueue()
    call = protocol.method_named("read").encode_call({"request": ReadRequest("f")})
    connection._sender.send(Kind.CALL, 2**63, call)
    assert inbox.get(timeout=PATIENCE).kind is Kind.REPLY
    assert operations._record.facts() == []


@pytest.mark.parametrize("where", ["near", "far"])
def test_a_forked_child_starts_from_its_parents_record_and_keeps_its_own(root, pipe, where):
    plant(root, {"read": "1\n", "unread": "1\n", "long": LINES * 20})
    script = """if True:
        import os, sys, toolroll
        prefix = sys.argv[2:] or None
        kit = toolroll.Toolkit(sys.argv[1], remote=prefix, require_read_before_write=True)
        write = lambda path: kit.call_tool("write", {"path": path, "content": "2"})
        kit.call_tool("read", {"path": "read"})
        kit.call_tool("read", {"path": "long", "limit": 40_000})
        if (child := os.fork()) == 0:
            print(write("read").error, write("unread").is_error, write("long").metadata["notices"])
            kit.call_tool("read", {"path": "unread"})
            sys.exit(0)
        os.waitpid(child, 0)
        print(write("read").error, write("unread").is_error)
    """
    command = [sys.executable, "-c", script, root, *(pipe if where == "far" else [])]
    child, parent = subprocess.check_output(command, text=True).splitlines()
    assert child.startswith("None True") and "36448 lines that were never shown" in child
    assert parent == "stale_file True"


def test_a_far_side_ends_with_its_host_although_a_fork_of_that_lives(root, relay):
    script = """if True:
        import os, sys, toolroll
        limits = toolroll.Limits(remote_seconds=3600)
        kit = toolroll.Toolkit(sys.argv[1], remote=sys.argv[2:], limits=limits)
        if os.fork() == 0:
            sys.stdin.read()
        os._exit(0)
    """
    command = [sys.executable, "-c", script, root, *relay.prefix]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as host:
        assert host.wait() == 0
        eventually(lambda: not exists(relay.far_pid))


def test_the_host_keeps_no_more_than_its_limit_and_forgets_the_oldest(monkeypatch):
    monkeypatch.setattr(record, "MAX_BYTES", 10_000)
    kept = record.Record()

    def add(fact):
        kept.add(body := protocol.dumps(protocol.FACT.encode(fact)))
        return body

    bodies = [add(FileSeen(b"/%d" % n, b"", None, None)) for n in range(100)]
    assert 5 < len(kept.facts()) < 25
    assert kept.facts() == bodies[-len(kept.facts()) :]
    for offset in range(100):
        add(PageShown(b"/99", b"", offset, ()))
        assert len(kept.facts()) < 25
