"""A coding agent on Anthropic's Messages API, working in the current folder.

pip install ".[anthropic]"
ANTHROPIC_API_KEY=... python anthropic_agent.py MODEL "Rename total_of to sum_of"
"""

import sys

from anthropic import Anthropic

from toolroll import Toolkit
from toolroll.adapters.anthropic import call_tools, tools

MAX_TURNS = 50


def run(client, kit, *, model, task, native=False):
    messages = [{"role": "user", "content": task}]
    for _ in range(MAX_TURNS):
        response = client.messages.create(
            model=model, max_tokens=8192, tools=tools(kit, native=native), messages=messages
        )
        results = call_tools(kit, response, native=native)
        if not results:
            return "".join(block.text for block in response.content if block.type == "text")
        messages.append({"role": "assistant", "content": response.content})
        messages.append({"role": "user", "content": results})
    raise RuntimeError(f"no answer after {MAX_TURNS} turns")


def ask(request):
    return input(f"{request.diff or request.args}\nAllow {request.tool}? [y/N] ") == "y"


if __name__ == "__main__":
    with Anthropic() as client, Toolkit(".", approve=ask, compact=True) as kit:
        print(run(client, kit, model=sys.argv[1], task=sys.argv[2]))
