"""A turn's calls in no provider's form, and stopping a turn in each provider's."""

import asyncio
import os
import signal
import threading
import time

import pytest

from tests.adapters.providers import Anthropic, Chat, Gemini, Responses
from tests.shell.processes import Sleeper, eventually
from tests.support import ok, plant
from toolroll import ToolError, tool
from toolroll.adapters import acall_tools, anthropic, call_tools, gemini, openai, openai_chat
from toolroll.adapters._batch import MAX_AT_ONCE
from toolroll.concurrency import cancellation

BOTH = pytest.mark.parametrize(
    "run", [call_tools, lambda *args: asyncio.run(acall_tools(*args))], ids=["sync", "async"]
)


@BOTH
def test_each_call_sees_the_changes_before_it_and_none_after(run, kit, root):
    plant(root, {"a": "1\n"})
    read = ("read", {"path": "a"})
    calls = [read, read, ("write", {"path": "a", "content": "2\n"}), read, ("nope", {}), (None, 1)]
    results = run(kit, [*calls, ("bash", '{"command": "echo 3 > a"}'), read])
    shown = [result.error or result.text for result in results]
    assert shown == [
        *("1\t1", "1\t1", "Replaced a: 2 bytes", "1\t2"),
        *("unknown_tool", "unknown_tool", "", "1\t3"),
    ]
    assert run(kit, []) == []


@BOTH
def test_reads_run_together_up_to_a_limit(run, make_kit):
    full, running, most = threading.Barrier(MAX_AT_ONCE, timeout=20), set(), []

    @tool(read_only=True)
    def look(number: int):
        running.add(number)
        full.wait()
        time.sleep(0.02)
        most.append(len(running))
        running.remove(number)
        return number

    numbers = range(3 * MAX_AT_ONCE)
    results = run(make_kit(tools=[look]), [("look", {"number": n}) for n in numbers])
    assert [int(ok(result)) for result in results] == list(numbers)
    assert max(most) == MAX_AT_ONCE


def test_a_sync_batch_works_inside_an_event_loop_and_asks_on_the_callers_thread(make_kit):
    asked = []
    kit = make_kit(approve=lambda request: asked.append(threading.current_thread()) or True)

    async def main():
        return call_tools(kit, [("list", {}), ("list", {}), ("bash", {"command": "true"})])

    assert not any(result.is_error for result in asyncio.run(main()))
    assert asked == [threading.current_thread()]


def test_ctrl_c_stops_every_read_and_starts_nothing_more(make_kit, root):
    def interrupt():
        os.kill(os.getpid(), signal.SIGINT)

    both, stopped = threading.Barrier(2, action=interrupt, timeout=20), []

    @tool(read_only=True)
    def spin():
        both.wait()
        try:
            eventually(cancellation.check)
        except ToolError:
            stopped.append(True)

    calls = [("spin", {}), ("spin", {}), ("write", {"path": "late", "content": ""})]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call_tools(make_kit(tools=["write", spin]), calls)
    finally:
        signal.signal(signal.SIGINT, before)
    eventually(lambda: len(stopped) == 2)
    assert not (root / "late").exists()


@pytest.mark.parametrize(
    ("adapter", "provider", "name", "options"),
    [
        (anthropic, Anthropic, "bash", {}),
        (anthropic, Anthropic, "bash", {"native": True}),
        (openai, Responses, "bash", {}),
        (openai, Responses, "shell_call", {"native": True}),
        (openai_chat, Chat, "bash", {}),
        (gemini, Gemini, "bash", {}),
    ],
)
def test_cancelling_a_turn_ends_its_command_and_skips_the_rest(
    adapter, provider, name, options, kit, root
):
    sleeper = Sleeper()
    commands = [str(sleeper), "touch late"]
    args = {"commands": commands} if name == "shell_call" else {"command": commands[0]}
    calls = [("1", name, args), ("2", "write", {"path": "late", "content": ""})]

    async def main():
        answered = await adapter.acall_tools(
            kit, provider([]).reply([("0", "list", {})]), **options
        )
        assert "no entries" in str(answered)
        turn = asyncio.ensure_future(adapter.acall_tools(kit, provider([]).reply(calls), **options))
        await asyncio.to_thread(sleeper.started)
        turn.cancel()
        with pytest.raises(asyncio.CancelledError):
            await turn

    asyncio.run(main())
    assert not sleeper.pids() and not (root / "late").exists()


@pytest.mark.parametrize("adapter", [anthropic, openai, openai_chat, gemini])
def test_what_is_no_response_is_the_hosts_mistake(adapter, kit):
    with pytest.raises(TypeError, match="expected a response"):
        adapter.call_tools(kit, "some text")
