"""Each provider's real SDK on a loopback server that plays a script, under the examples' loops.

The answers are read from the requests' bodies, so they are what the provider would get.
"""

import asyncio
import base64
import runpy
from collections import ChainMap

from tests.adapters.loopback import serving
from tests.adapters.scripts import Answer, as_json, in_order, numbered
from tests.support import PROJECT
from toolroll.adapters import anthropic as anthropic_adapter


def example(name, run_name=None):
    return runpy.run_path(str(PROJECT / "examples" / name), run_name=run_name)


def from_url(url):
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return kind, base64.b64decode(data)


class Provider:
    def __init__(self, script):
        self.script, self.requests = script, []
        self._turns = iter(numbered(script))

    def serving(self):
        def answer(request):
            self.requests.append(request)
            return self.reply(next(self._turns, []))

        return serving(answer)

    def answers(self):
        sent = (dict(self.sent(body)) for body in self.requests)
        return in_order(self.script, dict(ChainMap(*sent)))

    @classmethod
    def drive(cls, kit, script, **options):
        provider = cls(script)
        with provider.serving() as url, cls.client(url) as client:
            assert (
                example(cls.EXAMPLE)["run"](client, kit, model="m", task="go", **options) == "done"
            )
        return provider.answers()


class Anthropic(Provider):
    EXAMPLE, CLIENT = "anthropic_agent.py", "anthropic.Anthropic"

    @staticmethod
    def client(url):
        import anthropic

        return anthropic.Client(api_key="test", base_url=url)

    def reply(self, calls):
        uses = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
        return {
            "id": "msg",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": uses or [{"type": "text", "text": "done"}],
            "stop_reason": "tool_use" if uses else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def sent(self, body):
        for message in body["messages"]:
            if message["role"] != "user" or isinstance(message["content"], str):
                continue
            for block in message["content"]:
                text, images = block["content"], []
                if not isinstance(text, str):
                    text, images = text[0]["text"], [part["source"] for part in text[1:]]
                shown = tuple((i["media_type"], base64.b64decode(i["data"])) for i in images)
                yield block["tool_use_id"], Answer(text, block.get("is_error", False), shown)

    @classmethod
    def drive_runner(cls, kit, script, **options):
        provider = cls(script)
        with provider.serving() as url, cls.client(url) as client:
            tools = anthropic_adapter.runner_tools(kit, **options)
            client.beta.messages.tool_runner(tools=tools, **_RUN).until_done()
        return provider.answers()

    @classmethod
    def drive_async_runner(cls, kit, script, **options):
        import anthropic

        async def main(url):
            async with anthropic.AsyncClient(api_key="test", base_url=url) as client:
                tools = anthropic_adapter.async_runner_tools(kit, **options)
                await client.beta.messages.tool_runner(tools=tools, **_RUN).until_done()

        provider = cls(script)
        with provider.serving() as url:
            asyncio.run(main(url))
        return provider.answers()


_RUN = {"model": "m", "max_tokens": 100, "messages": [{"role": "user", "content": "go"}]}


class Responses(Provider):
    EXAMPLE, CLIENT = "openai_agent.py", "openai.OpenAI"

    @staticmethod
    def client(url):
        import openai

        return openai.Client(api_key="test", base_url=url)

    def reply(self, calls):
        text = [{"type": "output_text", "text": "done", "annotations": []}]
        last = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
        output = [response_item(*call) for call in calls] or [{**last, "content": text}]
        return {"id": "r", "object": "response", "model": "m", "created_at": 0, "output": output}

    def sent(self, body):
        return response_answers(body["input"])


def response_item(call_id, name, args):
    """The names `shell_call` and `apply_patch_call` stand for those kinds of item."""
    item = {"id": f"item_{call_id}", "call_id": call_id, "status": "completed"}
    if name in ("shell_call", "apply_patch_call"):
        return {**item, "type": name, "action" if name == "shell_call" else "operation": args}
    return {**item, "type": "function_call", "name": name, "arguments": as_json(args)}


def response_answers(items):
    for item in items:
        kind, output = item.get("type"), item.get("output")
        if kind == "apply_patch_call_output":
            yield item["call_id"], Answer(output, item["status"] == "failed")
        elif kind == "shell_call_output":
            yield item["call_id"], Answer("".join(o["stdout"] + o["stderr"] for o in output))
        elif kind == "function_call_output" and isinstance(output, str):
            yield item["call_id"], Answer(output)
        elif kind == "function_call_output":
            images = tuple(from_url(part["image_url"]) for part in output[1:])
            yield item["call_id"], Answer(output[0]["text"], None, images)


class Chat(Responses):
    EXAMPLE = "openai_chat_agent.py"

    def reply(self, calls):
        wanted = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": as_json(a)}}
            for i, n, a in calls
        ]
        message = {
            "role": "assistant",
            **({"tool_calls": wanted} if calls else {"content": "done"}),
        }
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if calls else "stop",
        }
        return {"id": "c", "object": "chat.completion", "created": 0, "choices": [choice]}

    def sent(self, body):
        answers, owed = {}, []
        for message in body["messages"][1:]:
            if message["role"] == "tool":
                owed.remove(message["tool_call_id"])
                answers[message["tool_call_id"]] = Answer(message["content"])
                continue
            assert not owed, "nothing may come between calls and their answers"
            owed = [call["id"] for call in message.get("tool_calls", ())]
            parts = message["content"] if message["role"] == "user" else []
            for label, image in zip(parts[::2], parts[1::2], strict=True):
                call_id = label["text"].split()[-1].rstrip(":")
                shown = (from_url(image["image_url"]["url"]),)
                answers[call_id] = answers[call_id]._replace(images=shown)
        return answers


class Gemini(Provider):
    EXAMPLE, CLIENT = "gemini_agent.py", "google.genai.Client"

    @staticmethod
    def client(url):
        from google.genai.client import Client

        return Client(api_key="test", vertexai=False, http_options={"base_url": url})

    def reply(self, calls):
        parts = [{"functionCall": {"id": i, "name": n, "args": a}} for i, n, a in calls]
        content = {"role": "model", "parts": parts or [{"text": "done"}]}
        return {"candidates": [{"content": content, "finishReason": "STOP"}]}

    def sent(self, body):
        for content in body["contents"][2::2]:
            for part in content["parts"]:
                answer = part["functionResponse"]
                ((key, text),) = answer["response"].items()
                # Proto JSON takes either spelling of a field.
                blobs = [next(iter(part.values())) for part in answer.get("parts", ())]
                images = tuple(
                    (b.get("mimeType") or b["mime_type"], base64.urlsafe_b64decode(b["data"]))
                    for b in blobs
                )
                yield answer["id"], Answer(text, key == "error", images)
