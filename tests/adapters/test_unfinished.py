"""Replies that were cut off, refused or withdrawn, through the real SDKs from a loopback server."""

import asyncio
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import get_args

import anthropic
import openai
import pytest
from anthropic.types.beta import BetaStopReason
from google import genai

from tests.adapters.providers import Anthropic, Chat, Gemini, Responses
from toolroll.adapters import anthropic as anthropic_adapter
from toolroll.adapters import gemini as gemini_adapter
from toolroll.adapters import openai as openai_adapter
from toolroll.adapters import openai_chat

COMMAND = {"command": "touch ran"}
WHOLE = json.dumps(COMMAND)
HALF = WHOLE[:-2]  # A client that closes this runs the same command, so the test would see it.
ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "go"}]}
FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
GEMINI_REASONS = [
    reason.value for reason in genai.types.FinishReason if "UNSPECIFIED" not in reason.value
]


@pytest.fixture(scope="module")
def server():
    """Answers each request with the next of its `replies`: JSON, or a list of stream events."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            reply = made.replies.pop(0)
            if isinstance(reply, list):
                events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in reply)
                kind, body = "text/event-stream", "".join(events)
            else:
                kind, body = "application/json", json.dumps(reply)
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.url = f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def play(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def play(*replies):
        server.replies = list(replies)
        return server.url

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


@pytest.mark.parametrize("reason", [*get_args(BetaStopReason), "a_new_reason", None])
def test_anthropic_runs_a_call_only_from_a_finished_reply(play, kit, ran, reason):
    client = anthropic.Client(api_key="k", base_url=play(stream(reason)))
    with client, client.beta.messages.stream(**ASK) as events:
        with suppress(anthropic.AnthropicError):
            events.until_done()
        (answer,) = anthropic_adapter.call_tools(kit, events.current_message_snapshot)
    assert ran() == (reason in ("tool_use", "end_turn")) != answer["is_error"]


@pytest.mark.parametrize(
    "reason", ["tool_use", "max_tokens", "refusal", "schema_enforcement_failed"]
)
def test_anthropics_runner_does_the_same(play, kit, ran, reason):
    url = play(message(reason), Anthropic([]).reply([]))
    with anthropic.Client(api_key="k", base_url=url) as client:
        tools = anthropic_adapter.runner_tools(kit)
        client.beta.messages.tool_runner(tools=tools, **ASK).until_done()
    assert ran() == (reason == "tool_use")


@pytest.mark.parametrize(
    ("beta", "answered"), [({}, ["c", "d"]), ({"incomplete_content": []}, ["d"])]
)
def test_a_call_before_a_fallback_is_withdrawn(play, kit, ran, beta, answered):
    reply = {**message("tool_use"), **beta}
    reply["content"] += [FALLBACK, {"type": "tool_use", "id": "d", "name": "list", "input": {}}]
    with anthropic.Client(api_key="k", base_url=play(reply)) as client:
        answers = anthropic_adapter.call_tools(kit, client.beta.messages.create(**ASK))
    assert [answer["tool_use_id"] for answer in answers] == answered
    assert not ran() and not answers[-1]["is_error"]


def response(item=(), others=(), **fields):
    reply = Responses([]).reply([("c", "bash", COMMAND)])
    return {**reply, "output": [{**reply["output"][0], **dict(item)}, *others], **fields}


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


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
    with openai.Client(api_key="k", base_url=play(reply)) as client:
        items = openai_adapter.call_tools(kit, client.responses.create(model="m", input="go"))
    assert (ran(), len(items)) == (runs, answers)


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
    with openai.Client(api_key="k", base_url=play(reply)) as client:
        assert len(openai_chat.call_tools(kit, client.chat.completions.create(**ASK))) == 2
    assert ran() == runs


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("status", ["completed", "incomplete"])
def test_the_agents_sdk(play, kit, ran, native, status):
    import agents

    from toolroll.adapters.openai_agents import tools

    reply = Responses([]).reply(
        [("c", "shell_call", {"commands": ["touch ran"]}) if native else ("c", "bash", COMMAND)]
    )
    reply["output"][0]["status"] = status

    async def main():
        url = play(reply, Responses([]).reply([]))
        async with openai.AsyncClient(api_key="k", base_url=url) as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent(name="a", model=model, tools=tools(kit, native=native))
            await agents.Runner.run(agent, "go", run_config=agents.RunConfig(tracing_disabled=True))

    asyncio.run(main())
    assert ran() == (status == "completed")


def candidate(reason, name="bash", **call):
    reply = Gemini([]).reply([("c", name, COMMAND)])
    reply["candidates"][0]["finishReason"] = reason
    reply["candidates"][0]["content"]["parts"][0]["functionCall"].update(call)
    return reply


def test_gemini_runs_a_call_only_from_a_reply_that_stopped_by_itself(play, kit, ran):
    replies = [candidate(reason) for reason in GEMINI_REASONS if reason != "STOP"]
    replies.append(candidate(None, willContinue=True))
    url = play(*replies, candidate("STOP"))
    with genai.Client(api_key="k", vertexai=False, http_options={"base_url": url}) as client:
        for reply in replies:
            for form in (reply, client.models.generate_content(model="m", contents="go")):
                (part,) = gemini_adapter.call_tools(kit, form)
                assert "error" in part["function_response"]["response"] and not ran()
        gemini_adapter.call_tools(kit, client.models.generate_content(model="m", contents="go"))
    assert ran()


def langchain_agent(kit, model, deep):
    from deepagents import create_deep_agent
    from langchain.agents import create_agent

    from toolroll.adapters.deepagents import backend
    from toolroll.adapters.langchain import tools

    return (
        create_deep_agent(model, backend=backend(kit)) if deep else create_agent(model, tools(kit))
    )


@pytest.mark.parametrize("deep", [False, True], ids=["langchain", "deepagents"])
@pytest.mark.parametrize(("reason", "arguments"), ANTHROPIC_ENDINGS)
def test_langchain_streaming_from_anthropic(play, kit, ran, deep, reason, arguments):
    from langchain_anthropic import ChatAnthropic

    url = play(stream(reason, "execute" if deep else "bash", arguments), DONE)
    model = ChatAnthropic(model="m", api_key="k", base_url=url, streaming=True)
    state = langchain_agent(kit, model, deep).invoke({"messages": ASK["messages"]})
    assert ran() == (reason == "tool_use") != ("your reply" in state["messages"][-2].text.lower())


@pytest.mark.parametrize("deep", [False, True], ids=["langchain", "deepagents"])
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


@pytest.mark.parametrize("reason", ["STOP", "MAX_TOKENS", "MALFORMED_FUNCTION_CALL", "OTHER"])
def test_langchain_from_gemini(play, kit, ran, reason):
    from langchain_google_genai import ChatGoogleGenerativeAI

    url = play(candidate(reason), Gemini([]).reply([]))
    model = ChatGoogleGenerativeAI(model="m", api_key="k", base_url=url)
    langchain_agent(kit, model, deep=False).invoke({"messages": ASK["messages"]})
    assert ran() == (reason == "STOP")


def test_every_bad_reason_of_the_sdks_is_known_to_the_frameworks_adapters():
    from toolroll.adapters._endings import refusal_for

    reasons = [*GEMINI_REASONS, *get_args(BetaStopReason)]
    passing = {reason for reason in reasons if refusal_for(reason) is None}
    assert passing == {"STOP", "end_turn", "tool_use", "compaction"}


@pytest.mark.parametrize(("reason", "arguments"), [*ANTHROPIC_ENDINGS, (None, WHOLE)])
def test_pydantic_ai_streaming_from_anthropic(play, kit, ran, reason, arguments):
    from pydantic_ai import Agent, exceptions
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    from toolroll.adapters.pydantic_ai import toolset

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
