"""Every integration as a function from a toolkit and a script to the answers."""

from functools import partial

import pytest

from tests.adapters import frameworks
from tests.adapters.providers import Anthropic, Chat, Gemini, Responses
from tests.adapters.releases import NEEDS_AGENTS_NATIVE, NEEDS_RUNNER

# Those in which the model calls the toolkit's own tools by name.
FUNCTIONS = {
    "anthropic": Anthropic.drive,
    "anthropic runner": Anthropic.drive_runner,
    "anthropic async runner": Anthropic.drive_async_runner,
    "openai": Responses.drive,
    "openai chat": Chat.drive,
    "openai agents": frameworks.openai_agents,
    "gemini": Gemini.drive,
    "pydantic ai": frameworks.pydantic_ai,
    "langchain": frameworks.langchain,
    "langchain async": partial(frameworks.langchain, asynchronous=True),
    "langgraph": frameworks.langgraph,
    "langgraph async": partial(frameworks.langgraph, asynchronous=True),
    "mcp": frameworks.mcp,
}
ALL = {
    **FUNCTIONS,
    "anthropic native": partial(Anthropic.drive, native=True),
    "anthropic runner native": partial(Anthropic.drive_runner, native=True),
    "openai native": partial(Responses.drive, native=True),
    "openai agents native": partial(frameworks.openai_agents, native=True),
    "deepagents": frameworks.deepagents,
    "deepagents async": partial(frameworks.deepagents, asynchronous=True),
    "mcp process": partial(frameworks.mcp, process=True),
}


# The extra that a driver needs, by how its name starts. The first that fits counts.
_EXTRAS = {
    "anthropic": "anthropic",
    "openai agents": "openai-agents",
    "openai": "openai",
    "gemini": "gemini",
    "pydantic ai": "pydantic-ai",
    "lang": "langchain",
    "deepagents": "deepagents",
    "mcp": "mcp",
}


def each(names):
    """Runs a test for each `name` of a driver, marked with the extra that it needs."""

    def case(name):
        extra = next(extra for start, extra in _EXTRAS.items() if name.startswith(start))
        marks = [pytest.mark.extra(name=extra)]
        if "runner" in name:
            marks.append(NEEDS_RUNNER)
        if name == "openai agents native":
            marks.append(NEEDS_AGENTS_NATIVE)
        return pytest.param(name, marks=marks)

    return pytest.mark.parametrize("name", list(map(case, names)))
