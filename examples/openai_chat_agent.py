"""A coding agent on OpenAI's Chat Completions API, working in the current folder.

pip install ".[openai]"
OPENAI_API_KEY=... python openai_chat_agent.py MODEL "Rename total_of to sum_of"
"""

import sys

from openai import OpenAI

from toolroll import Toolkit
from toolroll.adapters.openai_chat import call_tools, tools

MAX_TURNS = 50


def run(client, kit, *, model, task):
    messages = [{"role": "user", "content": task}]
    for _ in range(MAX_TURNS):
        response = client.chat.completions.create(model=model, tools=tools(kit), messages=messages)
        results = call_tools(kit, response)
        if not results:
            return response.choices[0].message.content
        messages += [response.choices[0].message, *results]
    raise RuntimeError(f"no answer after {MAX_TURNS} turns")


def ask(request):
    return input(f"{request.diff or request.args}\nAllow {request.tool}? [y/N] ") == "y"


if __name__ == "__main__":
    with OpenAI() as client, Toolkit(".", approve=ask, compact=True) as kit:
        print(run(client, kit, model=sys.argv[1], task=sys.argv[2]))
