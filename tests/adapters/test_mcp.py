"""`toolroll serve` as a process, under the SDK's client and under one that leaves abruptly."""

import asyncio
import json
import os
import signal
import subprocess

import pytest
from mcp import types

from tests.adapters.frameworks import mcp_answer, mcp_client, server_command, server_process
from tests.adapters.releases import is_before
from tests.adapters.scripts import PNG
from tests.shell.processes import PATIENCE, Sleeper, eventually
from tests.support import plant
from toolroll import tool
from toolroll.adapters.mcp import server

pytestmark = pytest.mark.extra(name="mcp")


def session(target, work, mode="auto"):
    async def main():
        async with mcp_client(target, mode) as client:
            return await work(client)

    return asyncio.run(main())


def test_annotations_follow_each_tools_effect(make_kit):
    @tool(read_only=True)
    def peek():
        pass

    kit = make_kit(tools=["all", peek])
    listed = session(server(kit), lambda client: client.list_tools()).model_dump(by_alias=True)[
        "tools"
    ]
    assert [(t["name"], t["description"], t["inputSchema"]) for t in listed] == [
        (spec.name, spec.description, spec.input_schema) for spec in kit.list_tools()
    ]
    keys = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
    hints = {t["name"]: tuple(t["annotations"][key] for key in keys) for t in listed}
    assert hints["grep"] == (True, False, True, False)
    assert hints["edit"] == (False, True, False, False)
    assert hints["bash"] == (False, True, False, True)
    assert hints["todowrite"] == (False, False, False, False)
    assert hints["peek"] == (True, False, True, None)


def test_the_options_choose_tools_profile_and_what_is_denied(root):
    plant(root, {"a.key": "secret", "a.png": PNG})
    options = ["--profile", "edge-pi", "--tools", "read, ls", "--deny", "*.key"]

    async def work(client):
        assert [t.name for t in (await client.list_tools()).tools] == ["read", "ls"]
        calls = [("read", {"path": "a.key"}), ("read", {"path": "a.png"}), ("bash", {})]
        return [mcp_answer(await client.call_tool(*call)) for call in calls]

    secret, image, absent = session(server_process(root, *options), work)
    assert secret.failed and "secret" not in secret.text and absent.failed
    assert image.images == (("image/png", PNG),)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_long_command_reports_progress_blocks_nothing_and_can_be_cancelled(mode, kit, root):
    sleeper, reports = Sleeper(), []

    async def work(client):
        assert [t.name for t in (await client.list_tools()).tools] == list(kit.config.tools)
        twice = asyncio.Event()

        async def progress(done, total, message):
            reports.append((done, message))
            if [message for _, message in reports].count("step 2") == 2:
                twice.set()

        command = {"command": rf"printf 'step 1\n\033[1mstep 2\033[0m\n'; {sleeper}"}
        call = asyncio.ensure_future(client.call_tool("bash", command, progress_callback=progress))
        await asyncio.wait_for(twice.wait(), PATIENCE)
        await asyncio.to_thread(sleeper.started)
        assert not mcp_answer(await client.call_tool("list")).failed
        if is_before("mcp", 2):  # That client does not tell the server of a cancelled call.
            notice = types.CancelledNotification(params={"requestId": 2})
            await client.send_notification(types.ClientNotification(notice))
        call.cancel()
        await asyncio.wait([call])
        await asyncio.to_thread(eventually, lambda: not sleeper.pids())
        assert mcp_answer(await client.call_tool("bash", {"command": "echo on"})).text == "on\n"

    session(server_process(root), work, mode)
    done = [done for done, _ in reports]
    assert done == sorted(set(done))


@pytest.mark.parametrize(
    "how", ["end of input", "output closed", "output unread", signal.SIGTERM, signal.SIGINT]
)
def test_the_server_leaves_quietly_with_all_that_it_started(how, root):
    plant(root, {"a.png": PNG + bytes(2**20)})
    job, command = Sleeper(), Sleeper()
    client = {"name": "test", "version": "0"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(server_command(root), text=True, **pipes) as process:

        def send(method, params, **more):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
            print(json.dumps(message), file=process.stdin, flush=True)

        def bash(number, **args):
            call = {"name": "bash", "arguments": args, "_meta": {"progressToken": number}}
            send("tools/call", call, id=number)

        try:
            send("initialize", hello, id=0)
            assert (
                json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "toolroll"
            )
            send("notifications/initialized", {})
            bash(1, command=str(job), background=True)
            bash(2, command=str(command))
            job.started()
            command.started()
            if how == "output unread":
                send("tools/call", {"name": "read", "arguments": {"path": "a.png"}}, id=3)
                # The answer has begun, and is more than a pipe holds.
                eventually(lambda: b'"id":3' in os.read(process.stdout.fileno(), 4096))
            if how == "output closed":
                process.stdout.close()
                send("ping", {}, id=3)
            elif isinstance(how, str):
                process.stdin.close()
            else:
                process.send_signal(how)
            assert process.wait(PATIENCE) == (0 if isinstance(how, str) else -how)
        finally:
            process.kill()
        assert not job.pids() and not command.pids()
        said = process.stderr.read()
        # The SDK logs each answer that it could not deliver.
        assert "Traceback" not in said if how == "output unread" else said == ""


@pytest.mark.parametrize(
    "options", [["--tools", "nope"], ["--tools", ""], ["--root", "/no/such/folder"]]
)
def test_bad_options_fail_at_the_start_and_leave_the_wire_clean(options, root):
    done = subprocess.run(server_command(root, *options), input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("toolroll: ")
