"""Each framework's own loop, under a model that plays a script."""

import asyncio
import base64
import sys
from contextlib import asynccontextmanager

from tests.adapters.providers import Responses, response_answers
from tests.adapters.releases import is_before
from tests.adapters.scripts import Answer, in_order, numbered


def openai_agents(kit, script, **options):
    return in_order(script, dict(response_answers(openai_agents_input(kit, script, **options))))


def openai_agents_input(kit, script, **options):
    import agents
    from openai import AsyncClient

    from toolroll.adapters.openai_agents import tools

    agents.set_tracing_disabled(True)

    async def main(url):
        async with AsyncClient(api_key="test", base_url=url) as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent(name="coder", model=model, tools=tools(kit, **options))
            return await agents.Runner.run(agent, "go", max_turns=50)

    provider = Responses(script)
    with provider.serving() as url:
        assert asyncio.run(main(url)).final_output == "done"
    return provider.requests[-1]["input"]


def pydantic_ai(kit, script):
    from pydantic_ai import Agent, messages
    from pydantic_ai.models.function import FunctionModel

    from toolroll.adapters.pydantic_ai import toolset

    turns, answers = iter(numbered(script)), {}

    def failed(part):
        return None if is_before("pydantic-ai-slim", 2, 16) else part.outcome == "failed"

    def model(history, info):
        for part in history[-1].parts:
            if isinstance(part, messages.ToolReturnPart):
                text, *images = part.content if isinstance(part.content, list) else [part.content]
                shown = tuple((image.media_type, image.data) for image in images)
                answers[part.tool_call_id] = Answer(text, failed(part), shown)
        calls = [messages.ToolCallPart(n, a, tool_call_id=i) for i, n, a in next(turns, [])]
        return messages.ModelResponse(calls or [messages.TextPart("done")])

    agent = Agent(FunctionModel(model), toolsets=[toolset(kit)])
    assert asyncio.run(agent.run("go")).output == "done"
    return in_order(script, answers)


def chat_model(script):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        bound: list = []

        def bind_tools(self, tools, **options):
            self.bound[:] = [tool.name for tool in tools]
            return self

    turns = [[{"id": i, "name": n, "args": a} for i, n, a in turn] for turn in numbered(script)]
    replies = [AIMessage("", tool_calls=calls) for calls in turns]
    return Model(messages=iter([*replies, AIMessage("done")]))


def run_graph(graph, script, *, asynchronous=False, **config):
    given = {"messages": [{"role": "user", "content": "go"}]}
    state = (
        asyncio.run(graph.ainvoke(given, config)) if asynchronous else graph.invoke(given, config)
    )
    assert state["messages"][-1].text == "done"
    answers = {}
    for message in state["messages"]:
        if message.type == "tool":
            blocks = [block for block in message.content_blocks if block["type"] == "image"]
            images = tuple((b["mime_type"], base64.b64decode(b["base64"])) for b in blocks)
            answers[message.tool_call_id] = Answer(message.text, message.status == "error", images)
    return in_order(script, answers)


def langchain(kit, script, *, middleware=(), **options):
    from langchain.agents import create_agent

    from toolroll.adapters.langchain import tools

    agent = create_agent(chat_model(script), tools(kit), middleware=middleware)
    return run_graph(agent, script, **options)


def langgraph(kit, script, **options):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    from toolroll.adapters.langchain import tools

    model, graph = chat_model(script), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools(kit)))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return run_graph(graph.compile(), script, **options)


def deepagents(kit, script, **options):
    from deepagents import create_deep_agent

    from toolroll.adapters.deepagents import backend

    return run_graph(create_deep_agent(chat_model(script), backend=backend(kit)), script, **options)


def server_command(root, *options):
    return [sys.executable, "-m", "toolroll", "serve", "--root", str(root), *options]


def server_process(root, *options):
    from mcp import StdioServerParameters

    command, *args = server_command(root, *options)
    return StdioServerParameters(command=command, args=args)


@asynccontextmanager
async def mcp_client(target, mode="auto"):
    """The SDK's client, connected to a server or to the parameters of one's process."""
    import mcp
    from mcp.shared import memory

    if not is_before("mcp", 2):
        async with mcp.Client(target, mode=mode) as client:
            yield client
    elif isinstance(target, mcp.StdioServerParameters):
        async with mcp.stdio_client(target) as streams, mcp.ClientSession(*streams) as client:
            await client.initialize()
            yield client
    else:
        async with memory.create_connected_server_and_client_session(target) as client:
            yield client


def mcp(kit, script, *, process=False):
    """With `process`, `toolroll serve` on the toolkit's root; else the toolkit's own server."""
    from toolroll.adapters.mcp import server

    async def main():
        target = server_process(kit.config.root) if process else server(kit)
        async with mcp_client(target) as client:
            return [await client.call_tool(*call) for turn in script for call in turn]

    return list(map(mcp_answer, asyncio.run(main())))


def mcp_answer(result):
    sent = result.model_dump(by_alias=True)
    text, *images = sent["content"]
    shown = tuple((image["mimeType"], base64.b64decode(image["data"])) for image in images)
    return Answer(text["text"], sent["isError"], shown)
