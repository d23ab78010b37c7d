import asyncio
import dataclasses
import json
import logging
import os
import signal
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ok, plant, refused
from toolroll import Limits, ToolError, Toolkit, profiles, tool

# Hours of work for the backtracking engine, in steps that are each within its limit.
ENDLESS = {"pattern": r"(a|b|ab)(?=(\w*)\2\1x)"}
ENDLESS_TEXT = ("ab" * 200 + "\n") * 20_000


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"tools": "read_only"}, "read list glob grep"),
        ({"tools": "coding"}, "read edit write bash job"),
        ({"exclude": ["bash", "job"]}, "read list glob grep edit write apply_patch"),
        ({"tools": ["grep", "read"], "exclude": "read"}, "grep"),
    ],
)
def test_tool_sets(make_kit, options, names):
    kit = make_kit(**options)
    assert [spec.name for spec in kit.list_tools()] == list(kit.tools) == names.split()
    assert names.replace(" ", ", ") in refused(kit.call_tool("webfetch", {}), "unknown_tool")


@pytest.mark.parametrize(
    "options",
    [
        {"tools": "some"},
        {"tools": [len]},
        {"exclude": ["x"]},
        {"index": "x"},
        {"profile": "x"},
        {"denny": ()},
        {"approve": 5},
        {"on_change": "lint"},
        {"env": {"A": 5}},
        {"confine": None},
        {"persistent_shell": "false"},
        {"require_read_before_write": "no"},
    ],
)
def test_a_hosts_mistake_raises_at_once(root, options):
    with pytest.raises((ValueError, TypeError)):
        Toolkit(root, **options)


@pytest.mark.parametrize(
    "limits", [{"read_lines": 0}, {"read_lines": 1.5}, {"search_seconds": float("nan")}]
)
def test_limits_are_checked(limits):
    with pytest.raises((ValueError, TypeError)):
        Limits(**limits)


def test_a_tool_can_be_called_alone_and_the_config_is_frozen(root, kit):
    plant(root, {"a": "x"})
    read = kit.tools["read"]
    assert (
        read(path="a").text
        == read({"path": "a"}).text
        == asyncio.run(read.acall(path="a")).text
        == "1\tx"
    )
    assert kit.config.root == str(root)
    with pytest.raises(dataclasses.FrozenInstanceError):
        kit.config.confine = False


@given(
    text=st.text(st.characters() | st.sampled_from('\n"\\\0\ud800'), max_size=40),
    times=st.integers(0, 300),
    max_bytes=st.integers(64, 1500),
    fails=st.booleans(),
)
def test_no_result_exceeds_the_cap(make_kit, text, times, max_bytes, fails):
    @tool(read_only=True)
    def say() -> str:
        if fails:
            raise ToolError("io_error", text * times, output=text * times, more=[text] * times)
        return text * times

    result = make_kit(tools=[say], limits=Limits(max_output_bytes=max_bytes)).call_tool(
        "say", {"x" * times: 1}
    )
    assert len(result.text.encode()) <= max_bytes
    assert result.metadata["truncated"] or len(text * times) <= max_bytes
    json.dumps(result.metadata)
    if fails:
        refused(result, "io_error")
    else:
        assert result.text.endswith("\n".join(result.metadata["notices"]))


def test_a_custom_tool_is_gated_unless_read_only_and_cannot_raise(make_kit, caplog):
    @tool
    def deploy() -> str:
        return "deployed"

    @tool(name="peek", read_only=True)
    async def look(divisor: int) -> float:
        await asyncio.sleep(0)
        return 1 / divisor

    kit = make_kit(tools=[deploy, look], approve=lambda request: False)
    refused(kit.call_tool("deploy"), "denied")
    assert deploy() == "deployed"
    assert (
        ok(kit.call_tool("peek", {"divisor": 2}))
        == ok(asyncio.run(kit.acall_tool("peek", {"divisor": 2})))
        == "0.5"
    )
    assert "ZeroDivisionError" in refused(kit.call_tool("peek", {"divisor": 0}), "internal")
    assert [(record.name, record.levelno) for record in caplog.records] == [
        ("toolroll", logging.ERROR)
    ]


def test_async_cancellation_stops_the_search_and_the_loop_runs_meanwhile(root):
    plant(root, {"a": ENDLESS_TEXT, "b": ENDLESS_TEXT, "c": "x"})

    async def main():
        async with Toolkit(root, limits=Limits(search_seconds=3600)) as kit:
            search = asyncio.create_task(kit.acall_tool("grep", ENDLESS))
            await asyncio.sleep(0.1)
            assert ok(await kit.acall_tool("read", {"path": "c"})) == "1\tx"
            workers = [thread for thread in threading.enumerate() if thread.name == "toolroll-call"]
            search.cancel()
            with pytest.raises(asyncio.CancelledError):
                await search
            return workers

    for worker in asyncio.run(main()):
        worker.join(5)
        assert not worker.is_alive()


@pytest.mark.parametrize("path", [".", "a"])
def test_ctrl_c_stops_the_search_and_propagates(root, make_kit, path):
    plant(root, {"a": ENDLESS_TEXT, "d/b": ENDLESS_TEXT})
    kit = make_kit(limits=Limits(search_seconds=3600))
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            kit.call_tool("grep", {**ENDLESS, "path": path})
    finally:
        signal.signal(signal.SIGINT, before)


def test_importing_loads_no_framework_and_no_heavy_module(root):
    call = "toolroll.Toolkit('.').call_tool('grep', {'pattern': 'x'})"
    script = f"import sys, toolroll; {call}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, text=True
    ).stdout.split()
    assert "toolroll._native" in loaded
    assert not {"asyncio", "httpx", "fsspec", "sqlite3", "difflib", "mcp", "openai"} & set(loaded)


def test_a_tool_that_is_offered_unloaded_needs_no_extra():
    own = profiles.named(None)
    assert {own.load(name).requires for name in own.without_extras} == {None, "shell"}
