"""A coding agent on the Gemini API, working in the current folder.

pip install ".[gemini]"
GEMINI_API_KEY=... python gemini_agent.py MODEL "Rename total_of to sum_of"
"""

import sys

from google import genai

from toolroll import Toolkit
from toolroll.adapters.gemini import call_tools, tools

MAX_TURNS = 50


def run(client, kit, *, model, task):
    contents = [{"role": "user", "parts": [{"text": task}]}]
    for _ in range(MAX_TURNS):
        response = client.models.generate_content(
            model=model, contents=contents, config={"tools": tools(kit)}
        )
        results = call_tools(kit, response)
        if not results:
            return response.text
        contents += [response.candidates[0].content, {"role": "user", "parts": results}]
    raise RuntimeError(f"no answer after {MAX_TURNS} turns")


def ask(request):
    return input(f"{request.diff or request.args}\nAllow {request.tool}? [y/N] ") == "y"


if __name__ == "__main__":
    with genai.Client() as client, Toolkit(".", approve=ask, compact=True) as kit:
        print(run(client, kit, model=sys.argv[1], task=sys.argv[2]))
