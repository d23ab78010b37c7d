"""A coding agent on OpenAI's Responses API, working in the current folder.

pip install ".[openai]"
OPENAI_API_KEY=... python openai_agent.py MODEL "Rename total_of to sum_of"
"""

import sys

from openai import OpenAI

from toolroll import Toolkit
from toolroll.adapters.openai import call_tools, tools

MAX_TURNS = 50


def run(client, kit, *, model, task, native=False):
    items = [{"role": "user", "content": task}]
    for _ in range(MAX_TURNS):
        response = client.responses.create(
            model=model, tools=tools(kit, native=native), input=items
        )
        results = call_tools(kit, response, native=native)
        if not results:
            return response.output_text
        items += [*response.output, *results]
    raise RuntimeError(f"no answer after {MAX_TURNS} turns")


def ask(request):
    return input(f"{request.diff or request.args}\nAllow {request.tool}? [y/N] ") == "y"


if __name__ == "__main__":
    with OpenAI() as client, Toolkit(".", approve=ask, compact=True) as kit:
        print(run(client, kit, model=sys.argv[1], task=sys.argv[2]))
