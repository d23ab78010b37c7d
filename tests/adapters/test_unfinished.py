"""Replies that were cut off, refused or withdrawn, through the real SDKs from a loopback server."""

import asyncio
import json
import sys
from contextlib import suppress
from typing import get_args

import pytest

from tests.adapters.loopback import serving
from tests.adapters.providers import Anthropic, Chat, Gemini, Responses
from tests.adapters.releases import NEEDS_AGENTS_NATIVE, NEEDS_RUNNER, is_before
from toolroll.adapters import anthropic as anthropic_adapter
from toolroll.adapters import gemini as gemini_adapter
from toolroll.adapters import openai as openai_adapter
from toolroll.adapters import openai_chat
from toolroll.adapters._endings import refusal_for

COMMAND = {"command": "touch ran"}
WHOLE = json.dumps(COMMAND)
HALF = WHOLE[:-2]  # A client that closes this runs the same command, so the test would see it.
ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "go"}]}
FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
LANGCHAIN_AND_DEEPAGENTS = pytest.mark.parametrize(
    "deep",
    [
        pytest.param(name == "deepagents", id=name, marks=pytest.mark.extra(name=name))
        for name in ("langchain", "deepagents")
    ],
)


@pytest.fixture(scope="module")
def server():
    """A server's URL, and the list of the replies that it has yet to give."""
    replies = []
    with serving(lambda request: replies.pop(0)) as url:
        yield url, replies


@pytest.fixture
def play(server):
    url, queue = server

    def play(*replies):
        queue[:] = replies
        return url

    return play


@pytest.fixture
def ran(root):
    return (root / "ran").exists


def message(reason, name="bash"):
    return {**Anthropic([]).reply([("c", name, COMMAND)]), "stop_reason": reason}


def stream(reason, name="bash", arguments=WHOLE):
    """Anthropic's events for one call, or with no `name` for text. No `reason` breaks it off."""
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if name:
        block = {"type": "tool_use", "id": "c", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": arguments}
    events = [
        {"type": "message_start", "message": {**message(None), "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
    ]
    end = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]
    return events + end if reason else events


DONE = stream("end_turn", None)
ANTHROPIC_ENDINGS = [
    ("tool_use", WHOLE),
    ("max_tokens", HALF),
    ("max_tokens", WHOLE),
    ("refusal", WHOLE),
    ("schema_enforcement_failed", WHOLE),
    ("server_timeout", WHOLE),
    (None, HALF),
]


@pytest.mark.extra(name="anthropic")
def test_anthropic_runs_a_call_only_from_a_finished_reply(play, kit, root, ran):
    from anthropic import AnthropicError
    from anthropic.types.beta import BetaStopReason

    for reason in [*get_args(BetaStopReason), "a_new_reason", None]:
        client = Anthropic.client(play(stream(reason)))
        with client, client.beta.messages.stream(**ASK) as events:
            with suppress(AnthropicError):
                events.until_done()
            (answer,) = anthropic_adapter.call_tools(kit, events.current_message_snapshot)
        assert ran() == (reason in ("tool_use", "end_turn")) != answer["is_error"], reason
        (root / "ran").unlink(missing_ok=True)


@pytest.mark.extra(name="anthropic")
def test_every_bad_reason_of_anthropics_is_known_to_the_frameworks_adapters():
    from anthropic.types.beta import BetaStopReason

    passing = {reason for reason in get_args(BetaStopReason) if refusal_for(reason) is None}
    assert passing - {"compaction"} == {"end_turn", "tool_use"}


@pytest.mark.extra(name="anthropic")
@NEEDS_RUNNER
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("reason", "arguments"), ANTHROPIC_ENDINGS)
def test_anthropics_runner_does_the_same(play, kit, ran, streamed, reason, arguments):
    from anthropic import AnthropicError

    if streamed:
        url = play(stream(reason, "bash", arguments), DONE)
    else:
        url = play(message(reason), Anthropic([]).reply([]))
    with Anthropic.client(url) as client, suppress(AnthropicError):
        tools = anthropic_adapter.runner_tools(kit)
        client.beta.messages.tool_runner(tools=tools, stream=streamed, **ASK).until_done()
    assert ran() == (reason == "tool_use")


@pytest.mark.extra(name="anthropic")
@pytest.mark.parametrize("name", ["runner_tools", "async_runner_tools"])
def test_a_runner_that_ignores_the_stop_reason_is_refused(kit, monkeypatch, name):
    if not is_before("anthropic", 1, 1):
        monkeypatch.setattr("anthropic.__version__", "1.0.0")
    with pytest.raises(ImportError, match=r"cut off\. Install anthropic>=1\.1, or use tools"):
        getattr(anthropic_adapter, name)(kit)


@pytest.mark.extra(name="anthropic")
@pytest.mark.parametrize(
    ("beta", "answered"), [({}, ["c", "d"]), ({"incomplete_content": []}, ["d"])]
)
def test_a_call_before_a_fallback_is_withdrawn(play, kit, ran, beta, answered):
    reply = {**message("tool_use"), **beta}
    reply["content"] += [FALLBACK, {"type": "tool_use", "id": "d", "name": "list", "input": {}}]
    with Anthropic.client(play(reply)) as client:
        answers = anthropic_adapter.call_tools(kit, client.beta.messages.create(**ASK))
    assert [answer["tool_use_id"] for answer in answers] == answered
    assert not ran() and not answers[-1]["is_error"]


def response(item=(), others=(), **fields):
    reply = Responses([]).reply([("c", "bash", COMMAND)])
    return {**reply, "output": [{**reply["output"][0], **dict(item)}, *others], **fields}


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


@pytest.mark.extra(name="openai")
@pytest.mark.parametrize(
    ("reply", "runs", "answers"),
    [
        (response(status="completed"), True, 1),
        (response({"namespace": "crm"}, status="completed"), False, 0),
        (response({"status": "in_progress"}), False, 1),
        (response(status="cancelled"), False, 1),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), False, 1),
        (response(others=[REFUSAL], status="completed"), False, 1),
    ],
)
def test_openai_responses(play, kit, ran, reply, runs, answers):
    with Responses.client(play(reply)) as client:
        items = openai_adapter.call_tools(kit, client.responses.create(model="m", input="go"))
    assert (ran(), len(items)) == (runs, answers)


@pytest.mark.extra(name="openai")
@pytest.mark.parametrize(
    ("reason", "refusal", "runs"),
    [
        ("tool_calls", None, True),
        ("eos", None, True),
        ("content_filter", None, False),
        ("error", None, False),
        ("stop", "No.", False),
    ],
)
def test_openai_chat(play, kit, ran, reason, refusal, runs):
    reply = Chat([]).reply([("c", "bash", COMMAND), ("d", "list", {})])
    reply["choices"][0]["finish_reason"] = reason
    reply["choices"][0]["message"]["refusal"] = refusal
    with Chat.client(play(reply)) as client:
        assert len(openai_chat.call_tools(kit, client.chat.completions.create(**ASK))) == 2
    assert ran() == runs


def run_agent(play, kit, reply, native):
    """Runs an agent of the Agents SDK, whose model gives `reply` and then is done."""
    import agents
    import openai

    from toolroll.adapters.openai_agents import tools

    async def main():
        url = play(reply, Responses([]).reply([]))
        async with openai.AsyncClient(api_key="k", base_url=url) as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent(name="a", model=model, tools=tools(kit, native=native))
            with suppress(agents.ModelBehaviorError):
                await agents.Runner.run(agent, "go")

    asyncio.run(main())


@pytest.mark.extra(name="openai-agents")
@pytest.mark.parametrize(
    ("item", "status"),
    [
        ({"status": "completed"}, "completed"),
        ({"status": "incomplete"}, None),
        ({"status": "incomplete"}, "incomplete"),
        ({"status": "in_progress", "arguments": HALF}, "incomplete"),
        ({"status": "in_progress", "arguments": HALF}, "failed"),
    ],
)
def test_a_function_in_the_agents_sdk(play, kit, ran, item, status):
    run_agent(play, kit, response(item, status=status), native=False)
    assert ran() == (status == "completed")


SHELL_CALL = ("c", "shell_call", {"commands": ["touch ran"]})
PATCH_CALL = ("c", "apply_patch_call", {"type": "create_file", "path": "ran", "diff": "+half"})


@pytest.mark.extra(name="openai-agents")
@NEEDS_AGENTS_NATIVE
@pytest.mark.parametrize(
    ("call", "item_status", "status"),
    [
        (SHELL_CALL, "completed", "completed"),
        (SHELL_CALL, "incomplete", None),
        (SHELL_CALL, "in_progress", "incomplete"),
        (PATCH_CALL, "completed", "completed"),
        (PATCH_CALL, "in_progress", "incomplete"),
        (PATCH_CALL, "in_progress", "failed"),
    ],
)
def test_a_native_tool_in_the_agents_sdk(play, kit, ran, call, item_status, status):
    reply = {**Responses([]).reply([call]), "status": status}
    reply["output"][0]["status"] = item_status
    run_agent(play, kit, reply, native=True)
    assert ran() == (status == "completed")


@pytest.mark.extra(name="openai-agents")
def test_native_tools_are_refused_in_an_sdk_that_runs_an_incomplete_response(kit, monkeypatch):
    from toolroll.adapters.openai_agents import tools

    if not is_before("openai-agents", 0, 22):
        monkeypatch.setattr("agents.__version__", "0.21.1")
    with pytest.raises(ImportError, match=r"cut off\. Install openai-agents>=0\.22, or leave out"):
        tools(kit, native=True)
    assert tools(kit)


def candidate(reason, name="bash", **call):
    reply = Gemini([]).reply([("c", name, COMMAND)])
    reply["candidates"][0]["finishReason"] = reason
    reply["candidates"][0]["content"]["parts"][0]["functionCall"].update(call)
    return reply


def gemini_reasons():
    from google.genai.types import FinishReason

    return [reason.value for reason in FinishReason if "UNSPECIFIED" not in reason.value]


@pytest.mark.extra(name="gemini")
def test_every_bad_reason_of_geminis_is_known_to_the_frameworks_adapters():
    assert [reason for reason in gemini_reasons() if refusal_for(reason) is None] == ["STOP"]


@pytest.mark.extra(name="gemini")
def test_gemini_runs_a_call_only_from_a_reply_that_stopped_by_itself(play, kit, ran):
    replies = [candidate(reason) for reason in gemini_reasons() if reason != "STOP"]
    replies.append(candidate(None, willContinue=True))
    url = play(*replies, candidate("STOP"))
    with Gemini.client(url) as client:
        for reply in replies:
            for form in (reply, client.models.generate_content(model="m", contents="go")):
                (part,) = gemini_adapter.call_tools(kit, form)
                assert "error" in part["function_response"]["response"] and not ran()
        gemini_adapter.call_tools(kit, client.models.generate_content(model="m", contents="go"))
    assert ran()


def langchain_agent(kit, model, deep):
    if deep:
        from deepagents import create_deep_agent

        from toolroll.adapters.deepagents import backend

        return create_deep_agent(model, backend=backend(kit))

    from langchain.agents import create_agent

    from toolroll.adapters.langchain import tools

    return create_agent(model, tools(kit))


@LANGCHAIN_AND_DEEPAGENTS
@pytest.mark.parametrize(("reason", "arguments"), ANTHROPIC_ENDINGS)
def test_langchain_streaming_from_anthropic(play, kit, ran, deep, reason, arguments):
    from langchain_anthropic import ChatAnthropic

    url = play(stream(reason, "execute" if deep else "bash", arguments), DONE)
    model = ChatAnthropic(model="m", api_key="k", base_url=url, streaming=True)
    state = langchain_agent(kit, model, deep).invoke({"messages": ASK["messages"]})
    assert ran() == (reason == "tool_use") != ("your reply" in state["messages"][-2].text.lower())


@LANGCHAIN_AND_DEEPAGENTS
@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # An SDK older than fallback blocks.
def test_langchain_async_after_a_fallback_and_then_a_good_reply(play, kit, root, deep):
    from langchain_anthropic import ChatAnthropic

    name = "execute" if deep else "bash"
    first = message("tool_use", name)
    first["content"].append(FALLBACK)
    second = Anthropic([]).reply([("d", name, {"command": "touch later"})])
    url = play(first, second, Anthropic([]).reply([]))
    model = ChatAnthropic(model="m", api_key="k", base_url=url, betas=["fallbacks"])
    asyncio.run(langchain_agent(kit, model, deep).ainvoke({"messages": ASK["messages"]}))
    assert [path.name for path in root.iterdir()] == ["later"]


@pytest.mark.extra(name="langchain")
@pytest.mark.parametrize("reason", ["STOP", "MAX_TOKENS", "MALFORMED_FUNCTION_CALL", "OTHER"])
def test_langchain_from_gemini(play, kit, ran, reason):
    from langchain_google_genai import ChatGoogleGenerativeAI

    url = play(candidate(reason), Gemini([]).reply([]))
    model = ChatGoogleGenerativeAI(model="m", api_key="k", base_url=url)
    langchain_agent(kit, model, deep=False).invoke({"messages": ASK["messages"]})
    assert ran() == (reason == "STOP")


@pytest.mark.extra(name="pydantic-ai")
@pytest.mark.parametrize(("reason", "arguments"), [*ANTHROPIC_ENDINGS, (None, WHOLE)])
def test_pydantic_ai_streaming_from_anthropic(play, kit, ran, reason, arguments):
    import anthropic
    from pydantic_ai import Agent, exceptions
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    from toolroll.adapters.pydantic_ai import toolset

    if sys.version_info < (3, 11) and get_args(anthropic.types.beta.BetaMessageParam):
        pytest.skip("the last Pydantic AI for Python 3.10 cannot send messages with this anthropic")

    async def follow(context, events):
        async for _ in events:
            pass

    async def main():
        url = play(stream(reason, "bash", arguments), DONE)
        async with anthropic.AsyncClient(api_key="k", base_url=url) as client:
            model = AnthropicModel("m", provider=AnthropicProvider(anthropic_client=client))
            with suppress(exceptions.UnexpectedModelBehavior):
                await Agent(model, toolsets=[toolset(kit)]).run("go", event_stream_handler=follow)

    asyncio.run(main())
    assert ran() == (reason == "tool_use")
