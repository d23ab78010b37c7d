"""LangChain's tools alone, and turns that LangGraph does not run whole."""

import asyncio
import threading
import time

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from tests.adapters import frameworks
from tests.shell.processes import Sleeper
from toolroll.adapters import _turns
from toolroll.adapters.langchain import tools

pytestmark = pytest.mark.extra(name="langchain")

APPENDS = [("bash", {"command": f"echo {n} >> log"}) for n in range(4)]


def test_a_model_is_shown_the_toolkits_own_schemas(kit):
    for tool, spec in zip(tools(kit), kit.list_tools(), strict=True):
        shown = {"name": spec.name, "description": spec.description}
        function = convert_to_openai_tool(tool)["function"]
        assert function == {**shown, "parameters": spec.input_schema}


def test_a_tool_can_be_invoked_alone_and_gives_metadata_as_its_artifact(make_kit):
    (bash,) = tools(make_kit(tools=["bash"]))
    assert bash.invoke({"command": "echo hi"}) == "hi\n"
    call = {"type": "tool_call", "id": "1", "name": "bash", "args": {"command": "exit 3"}}
    assert asyncio.run(bash.ainvoke(call)).artifact["exit_code"] == 3


@pytest.mark.parametrize("driver", [frameworks.langchain, frameworks.langgraph])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_one_worker_is_enough_to_keep_the_order(driver, asynchronous, kit, root):
    driver(kit, [APPENDS], asynchronous=asynchronous, max_concurrency=1)
    assert (root / "log").read_text() == "0\n1\n2\n3\n"


def test_the_order_is_the_models_even_if_an_earlier_call_starts_later(kit, root, monkeypatch):

    monkeypatch.setattr(_turns, "ARRIVAL_SECONDS", 30)
    second = threading.Event()

    @wrap_tool_call
    def delay(request, handler):
        if request.tool_call["id"] == "call_0_0":
            assert second.wait(20)
            time.sleep(0.1)
        second.set()
        return handler(request)

    frameworks.langchain(kit, [APPENDS], middleware=[delay])
    assert (root / "log").read_text() == "0\n1\n2\n3\n"


def test_a_call_that_middleware_answers_holds_up_no_other_for_good(kit, root):
    @wrap_tool_call
    def refuse(request, handler):
        if request.tool_call["id"] == "call_0_0":
            return ToolMessage("no", tool_call_id="call_0_0")
        return handler(request)

    frameworks.langchain(kit, [APPENDS], middleware=[refuse])
    assert (root / "log").read_text() == "1\n2\n3\n"


def test_cancelling_ends_the_command(make_kit):
    (bash,), sleeper = tools(make_kit(tools=["bash"])), Sleeper()

    async def main():
        call = asyncio.ensure_future(bash.ainvoke({"command": str(sleeper)}))
        await asyncio.to_thread(sleeper.started)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(main())
    assert not sleeper.pids()
