"""Strict schemas, and OpenAI's native calls both bare and through the Agents SDK."""

import asyncio
import copy
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types.chat import ChatCompletion, ChatCompletionToolParam
from openai.types.responses import ToolParam, response_input_item_param
from pydantic import TypeAdapter

from tests.adapters import frameworks
from tests.adapters.drivers import ALL, each
from tests.adapters.providers import Chat, Responses, response_item
from tests.adapters.releases import NEEDS_AGENTS_NATIVE, is_before
from tests.adapters.toolkits import CUSTOM, nodes
from tests.shell.processes import Sleeper
from tests.support import plant
from toolroll import DEFAULT_LIMITS
from toolroll.adapters import openai, openai_chat
from toolroll.profiles import NAMES

OPENAI = pytest.mark.extra(name="openai")
AGENTS = pytest.mark.extra(name="openai-agents")


@OPENAI
@pytest.mark.parametrize("profile", [None, *NAMES])
def test_every_schema_is_already_what_the_sdk_calls_strict(profile, make_kit):
    kit = make_kit(profile=profile, tools=["all", *CUSTOM])
    functions, chat = openai.tools(kit), openai_chat.tools(kit)
    natives = openai.tools(kit, native=True)
    if is_before(
        "openai", 2, 19
    ):  # Its types lack the shell's `environment`, which it still sends.
        natives = [{k: v for k, v in one.items() if k != "environment"} for one in natives]
    for given in (functions, natives):
        assert TypeAdapter(list[ToolParam]).validate_python(given) == given
    assert TypeAdapter(list[ChatCompletionToolParam]).validate_python(chat) == chat
    assert [{"type": "function", **one["function"]} for one in chat] == functions
    assert [function["name"] for function in functions if not function["strict"]] == ["free"]
    for schema in (function["parameters"] for function in functions if function["strict"]):
        jsonschema.Draft202012Validator.check_schema(schema)
        same = copy.deepcopy(schema)
        assert _ensure_strict_json_schema(same, path=(), root=same) == schema
        for node in nodes(schema):
            assert "default" not in node and ("type" in node or "anyOf" in node)


@AGENTS
@pytest.mark.parametrize("profile", [None, *NAMES])
def test_the_agents_sdk_leaves_every_schema_as_it_is(profile, make_kit):
    from toolroll.adapters import openai_agents

    kit = make_kit(profile=profile, tools=["all", *CUSTOM])
    schemas = [tool.params_json_schema for tool in openai_agents.tools(kit)]
    assert schemas == [function["parameters"] for function in openai.tools(kit)]


@OPENAI
def test_null_is_valid_for_exactly_the_optional_arguments(make_kit):
    kit = make_kit(tools=["all", *CUSTOM[:-1]])
    for spec, function in zip(kit.list_tools(), openai.tools(kit), strict=True):
        for name, schema in function["parameters"]["properties"].items():
            optional = name not in spec.input_schema.get("required", ())
            assert jsonschema.Draft202012Validator(schema).is_valid(None) == optional
    limit = openai.tools(kit)[0]["parameters"]["properties"]["limit"]
    assert "default 2000" in limit["description"]


@each(["openai", "openai chat", "openai agents"])
def test_the_nulls_that_strict_mode_forces_mean_unset(name, make_kit, root):
    plant(root, {"a": "one\n"})
    kit = make_kit(tools=["default", *CUSTOM])
    schemas = {function["name"]: function["parameters"] for function in openai.tools(kit)}
    edits = [{"old_string": "one", "new_string": "two", "replace_all": None}]
    shapes = {"points": [{"x": 1, "label": None}], "shape": {"radius": 2, "filled": None}}
    turn = []
    for tool, args in {
        "edit": {"path": "a", "edits": edits},
        "grep": {"pattern": "two"},
        "nested": shapes,
    }.items():
        turn.append((tool, {**dict.fromkeys(schemas[tool]["properties"]), **args}))
        jsonschema.validate(turn[-1][1], schemas[tool])
    _, found, custom = ALL[name](kit, [turn])
    assert found.text == "a:1:two"
    assert custom.text == "['none'] Circle(radius=2.0, filled=False) a"


@OPENAI
def test_a_completion_its_message_and_its_calls_give_the_same_messages(kit):
    reply = {**Chat([]).reply([("1", "list", "")]), "model": "m"}
    message = ChatCompletion.model_validate(reply).choices[0].message
    expected = [{"role": "tool", "tool_call_id": "1", "content": "[no entries]"}]
    for given in (reply, message, message.tool_calls):
        assert openai_chat.call_tools(kit, given) == expected


def bare(kit, name, args):
    (item,) = openai.call_tools(kit, [response_item("1", name, args)], native=True)
    kinds = response_input_item_param
    checker = TypeAdapter(
        kinds.ShellCallOutput if name == "shell_call" else kinds.ApplyPatchCallOutput
    )
    assert json.loads(checker.dump_json(checker.validate_python(item))) == item
    return item


def through_agents(kit, name, args):
    return frameworks.openai_agents_input(kit, [[(name, args)]], native=True)[-1]


ROUTES = [
    pytest.param(bare, marks=OPENAI),
    pytest.param(through_agents, marks=[AGENTS, NEEDS_AGENTS_NATIVE]),
]


@pytest.fixture(params=ROUTES)
def patch(request):
    def call(kit, kind, path, **more):
        item = request.param(kit, "apply_patch_call", {"type": kind, "path": path, **more})
        return json.loads(item["output"])["error"] if item["status"] == "failed" else item["output"]

    return call


@pytest.fixture(params=ROUTES)
def shell(request):
    def call(kit, *commands, **more):
        item = request.param(kit, "shell_call", {"commands": commands, **more})
        return [
            (one["stdout"], one["stderr"], one["outcome"].get("exit_code", one["outcome"]["type"]))
            for one in item["output"]
        ]

    return call


@AGENTS
@NEEDS_AGENTS_NATIVE
def test_native_tools_replace_only_what_the_toolkit_has(make_kit):
    from toolroll.adapters import openai_agents

    def kinds(**options):
        kit = make_kit(**options)
        plain = [one["type"] for one in openai.tools(kit, native=True)]
        sdk = [getattr(one, "type", "function") for one in openai_agents.tools(kit, native=True)]
        assert plain == sdk and len(plain) == len(kit.list_tools())
        return [kind for kind in plain if kind != "function"]

    assert kinds() == kinds(profile="clarvis") == ["apply_patch", "shell"]
    assert kinds(tools="coding") == ["shell"]
    assert kinds(tools="read_only") == []


@OPENAI
def test_a_toolkit_gains_nothing_by_a_native_call(kit, make_kit, root):
    plant(root, {"a": "keep"})
    calls = [
        response_item("1", "apply_patch_call", {"type": "delete_file", "path": "a"}),
        response_item("2", "shell_call", {"commands": ["rm a"]}),
    ]
    lacking = make_kit(exclude=["bash", "apply_patch"])
    for items in (openai.call_tools(lacking, calls, native=True), openai.call_tools(kit, calls)):
        assert items[0]["status"] == "failed" and "unknown_tool" in items[1]["output"][0]["stderr"]
    assert (root / "a").exists()


@OPENAI
def test_hosted_and_unfinished_calls_do_not_run_here(kit, root):
    call = partial(response_item, name="shell_call", args={"commands": ["touch a"]})
    items = [
        {**call("1"), "environment": {"type": "container_reference", "container_id": "c"}},
        call("2"),
        {"type": "shell_call_output", "call_id": "2", "output": []},
        {**call("3"), "status": "incomplete"},
    ]
    (answer,) = openai.call_tools(kit, {"output": items}, native=True)
    assert answer["call_id"] == "3" and "cut off" in answer["output"][0]["stderr"]
    assert not any(root.iterdir())


@OPENAI
@pytest.mark.parametrize("status", ["incomplete", "failed", "in_progress"])
def test_an_unfinished_response_has_only_its_finished_calls_run(status, kit, root):
    whole, half = (
        response_item(name, "apply_patch_call", {"type": "create_file", "path": name, "diff": "+x"})
        for name in "ab"
    )
    response = {"status": status, "output": [whole, {**half, "status": "in_progress"}]}
    assert "cut off" in openai.call_tools(kit, response, native=True)[1]["output"]
    assert [path.name for path in root.iterdir()] == ["a"]
    openai.call_tools(kit, {**response, "status": "completed"}, native=True)
    assert (root / "b").exists()


@OPENAI
def test_a_completion_that_met_the_token_limit_has_its_last_call_refused(kit):
    reply = Chat([]).reply([("1", "list", ""), ("2", "list", "")])
    reply["choices"][0]["finish_reason"] = "length"
    whole, cut = openai_chat.call_tools(kit, reply)
    assert whole["content"] == "[no entries]" and "cut off" in cut["content"]


@OPENAI
def test_an_answer_names_the_program_that_made_the_call(kit):
    from openai.types.responses import ResponseFunctionToolCall

    caller = {"type": "program", "caller_id": "p"}
    call = ResponseFunctionToolCall(**response_item("1", "list", {}), caller=caller)
    assert openai.call_tools(kit, [call])[0]["caller"] == caller


def test_patch_operations_create_update_and_delete(patch, kit, root):
    plant(root, {"old": b"a\r\nb\r\n"})
    assert patch(kit, "create_file", "d/new", diff="+one\n+two\n") == "A d/new"
    assert (root / "d/new").read_bytes() == b"one\ntwo\n"
    assert patch(kit, "create_file", "old", diff="+x\n") == "patch_failed"
    assert patch(kit, "update_file", "old", diff="@@\n-z\n+y\n") == "patch_failed"
    assert patch(kit, "update_file", "old", diff="@@\n a\n+m\n b\n") == "M old\n[changed at line 2]"
    assert (root / "old").read_bytes() == b"a\r\nm\r\nb\r\n"
    assert patch(kit, "delete_file", "old") == "D old"
    assert patch(kit, "create_file", "../out", diff="+x\n") == "path_escape"
    assert [path.name for path in root.iterdir()] == ["d"]


@pytest.mark.parametrize("route", ROUTES)
def test_an_update_can_move_the_file(route, kit, root):
    plant(root, {"old": "a\nb\n"})
    operation = {"type": "update_file", "path": "old", "diff": "@@\n-b\n", "move_to": "moved"}
    assert route(kit, "apply_patch_call", operation)["output"].startswith("M moved")
    assert [(path.name, path.read_text()) for path in root.iterdir()] == [("moved", "a\n")]


def test_a_diff_cannot_name_another_file(patch, kit, root):
    plant(root, {"other": "keep"})
    assert patch(kit, "create_file", "a", diff="+x\n*** Delete File: other\n") != "A a"
    assert [path.name for path in root.iterdir()] == ["other"]


def test_approve_is_shown_a_patch_that_does_the_same(patch, make_kit, kit, root):
    plant(root, {"a": "one\n"})
    asked = []
    assert patch(make_kit(approve=asked.append), "update_file", "a", diff="-one\n+two") == "denied"
    assert asked[0].tool == "apply_patch" and (root / "a").read_text() == "one\n"
    assert kit.workspace.apply_patch(asked[0].args["patch"]).diff == asked[0].diff


def test_shell_keeps_streams_and_exit_codes_apart(shell, kit):
    outputs = shell(kit, "echo out; echo err >&2; exit 3", "echo only >&2", "echo next")
    assert outputs == [("out\n", "err\n", 3), ("", "only\n", 0), ("next\n", "", 0)]


def test_a_timeout_ends_the_command_and_the_call(shell, kit, root):
    sleeper = Sleeper()
    ((_, stderr, outcome),) = shell(kit, str(sleeper), "touch late", timeout_ms=50)
    assert outcome == "timeout" and stderr.endswith("[1 later command not run]")
    assert not sleeper.pids() and not (root / "late").exists()


def test_each_command_is_approved_and_none_runs_after_a_refusal(shell, make_kit, root):
    asked = []
    kit = make_kit(
        approve=lambda r: asked.append((r.tool, r.args)) or "rm" not in r.args["command"]
    )
    allowed, refused = shell(kit, "touch a", "rm a", "touch b")
    assert allowed == ("", "", 0) and "denied" in refused[1] and refused[2] == 1
    assert asked == [("bash", {"command": "touch a"}), ("bash", {"command": "rm a"})]
    assert [path.name for path in root.iterdir()] == ["a"]


@pytest.mark.parametrize(("cap", "asked"), [(2000, None), (2000, 10**6)])
def test_the_commands_of_a_call_share_one_cap_and_keep_both_ends(cap, asked, shell, make_kit):
    kit = make_kit(limits=replace(DEFAULT_LIMITS, max_output_bytes=cap))
    outputs = shell(kit, "seq 9000", "seq 9000; seq 5000 >&2", max_output_length=asked)
    assert 1500 < sum(len(out + err) for out, err, _ in outputs) <= 2000
    for out, err, _ in outputs:
        assert out.startswith("1\n") and out.endswith("9000\n")
        assert "\n4500\n" in Path(err.rpartition("saved in ")[2].rstrip("]")).read_text()
    assert "5000\n" in outputs[1][1]


@AGENTS
@NEEDS_AGENTS_NATIVE
def test_max_output_length_is_for_each_command_but_for_all_in_the_agents_sdk(kit):
    action = {"commands": ["seq 9000"] * 2, "max_output_length": 1000}
    for run, most in ((bare, 1000), (through_agents, 510)):
        item = run(kit, "shell_call", action)
        assert item["max_output_length"] == 1000
        for one in item["output"]:
            assert most - 100 < len(one["stdout"] + one["stderr"]) <= most
            assert one["stdout"].endswith("9000\n")


@OPENAI
@pytest.mark.parametrize("cap", [64, 100, 300, 900])
@pytest.mark.parametrize("refuse", [False, True])
def test_even_a_tiny_cap_holds_for_a_whole_shell_call(cap, refuse, make_kit):
    limits = replace(DEFAULT_LIMITS, max_output_bytes=cap)
    kit = make_kit(limits=limits, approve=lambda r: not refuse or r.args["command"] != "true")
    commands = ["seq 999", "yes é | head -999 >&2", "kill $$", "true", "seq 999", "seq 999"]
    outputs = bare(kit, "shell_call", {"commands": commands})["output"]
    assert [one["outcome"]["exit_code"] for one in outputs][:4] == [0, 0, 143, int(refuse)]
    assert sum(len((one["stdout"] + one["stderr"]).encode()) for one in outputs) <= cap


@OPENAI
@pytest.mark.parametrize("action", [None, {}, {"commands": []}, {"commands": ["true"] * 51}])
def test_a_malformed_action_is_a_failed_command(action, kit):
    assert "invalid_input" in bare(kit, "shell_call", action)["output"][0]["stderr"]


@AGENTS
def test_runs_that_share_tools_do_not_wait_for_each_other_and_can_be_cancelled(kit):
    from toolroll.adapters import openai_agents

    tools = {one.name: one.on_invoke_tool for one in openai_agents.tools(kit)}
    busy, other, sleeper = SimpleNamespace(usage=[]), SimpleNamespace(usage=[]), Sleeper()

    async def main():
        slow = asyncio.ensure_future(tools["bash"](busy, json.dumps({"command": str(sleeper)})))
        queued = asyncio.ensure_future(tools["list"](busy, "{}"))
        await asyncio.to_thread(sleeper.started)
        assert await tools["list"](other, "{}") == "[no entries]" and not queued.done()
        for task in (queued, slow):
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())
    assert not sleeper.pids()


@OPENAI
def test_the_sdk_sends_the_definitions_unchanged(kit):
    provider = Responses([])
    with provider.serving() as url, provider.client(url) as client:
        client.responses.create(model="m", input="go", tools=openai.tools(kit, native=True))
    assert provider.requests[0]["tools"] == openai.tools(kit, native=True)
