"""Anthropic's definitions, blocks and native tools."""

import json
from dataclasses import replace

import pytest
from anthropic.types import Message, ToolResultBlockParam, ToolUnionParam
from pydantic import TypeAdapter

from tests.adapters.providers import Anthropic
from tests.adapters.scripts import PNG
from tests.adapters.toolkits import CUSTOM
from tests.support import plant
from toolroll import DEFAULT_LIMITS, tool
from toolroll.adapters.anthropic import call_tools, tools
from toolroll.profiles import NAMES

pytestmark = pytest.mark.extra(name="anthropic")

EDITOR = "str_replace_based_edit_tool"


def native(kit, name, **args):
    use = {"type": "tool_use", "id": "1", "name": name, "input": args}
    (block,) = call_tools(kit, [use], native=True)
    return json.loads(block["content"])["error"] if block["is_error"] else block["content"]


def editor(kit, command, path="a", **args):
    return native(kit, EDITOR, command=command, path=path, **args)


def names(kit):
    return [definition["name"] for definition in tools(kit, native=True)]


@pytest.mark.parametrize("profile", [None, *NAMES])
def test_definitions_are_the_sdks_types_with_a_plain_object_at_the_root(profile, make_kit):
    kit = make_kit(profile=profile, tools=["all", *CUSTOM])
    for given in (tools(kit), tools(kit, native=True)):
        assert TypeAdapter(list[ToolUnionParam]).validate_python(given) == given
    for definition in tools(kit):
        assert definition["input_schema"]["type"] == "object"
        assert definition["input_schema"].keys() <= {"type", "properties", "required"}


def test_a_message_its_json_and_its_blocks_give_the_same_results(kit, root):
    plant(root, {"a.png": PNG})
    reply = Anthropic([]).reply([("1", "read", {"path": "a.png"}), ("2", "read", {})])
    reply["content"].insert(0, {"type": "text", "text": "Looking."})
    message = Message.model_validate(reply)
    blocks = call_tools(kit, message)
    assert blocks == call_tools(kit, reply) == call_tools(kit, message.content)
    assert [(b["tool_use_id"], b["is_error"]) for b in blocks] == [("1", False), ("2", True)]
    checker = TypeAdapter(ToolResultBlockParam)
    assert list(checker.validate_python(blocks[0])["content"]) == blocks[0]["content"]


def test_a_call_cut_off_by_the_token_limit_is_not_run(kit, root):
    calls = [(name, "write", {"path": name, "content": "half"}) for name in "ab"]
    whole, cut = call_tools(kit, {**Anthropic([]).reply(calls), "stop_reason": "max_tokens"})
    assert not whole["is_error"] and cut["is_error"] and "cut off" in cut["content"]
    assert [path.name for path in root.iterdir()] == ["a"]


def test_calls_that_belong_to_others_are_left_alone(kit):
    use = {"id": "1", "name": "read", "input": {}}
    blocks = [{**use, "type": "server_tool_use"}, {**use, "type": "tool_use", "toolset_name": "x"}]
    assert call_tools(kit, blocks) == []


def test_native_tools_replace_only_what_the_toolkit_has(make_kit):
    assert names(make_kit()) == [EDITOR, "list", "glob", "grep", "apply_patch", "bash", "job"]
    assert names(make_kit(tools="read_only")) == ["read", "list", "glob", "grep"]
    assert names(make_kit(tools=["read", "edit"])) == ["read", "edit"]


@pytest.mark.parametrize("profile", NAMES)
def test_native_tools_work_in_every_profile(profile, make_kit, root):
    kit = make_kit(profile=profile, tools="all")
    assert not {"read", "read_file", "edit", "edit_file", "write", "write_file"} & {*names(kit)}
    editor(kit, "create", file_text="one\n")
    editor(kit, "str_replace", old_str="one", new_str="two")
    assert editor(kit, "view") == "1\ttwo" and native(kit, "bash", command="cat a") == "two\n"


def test_a_toolkit_gains_nothing_by_a_native_call(make_kit, root):
    @tool(name="bash")
    def sandboxed(command: str):
        return "in the sandbox"

    kit = make_kit(tools="read_only")
    assert editor(kit, "create", file_text="x") == "unknown_tool"
    assert native(kit, "bash", command="touch a") == "unknown_tool"
    assert native(make_kit(tools=[sandboxed]), "bash", command="touch a") == "in the sandbox"
    assert editor(make_kit(tools="coding"), "view", path=".") == "not_a_file"
    assert not any(root.iterdir())


def test_view_shows_ranges_folders_and_images(kit, root):
    plant(root, {"a": "1\n2\n3\n", "d/e/f": "", "d/g.png": PNG})
    assert editor(kit, "view", path=str(root / "a")) == "1\t1\n2\t2\n3\t3"
    assert editor(kit, "view", view_range=[2, -1]) == "2\t2\n3\t3"
    assert editor(kit, "view", view_range="[2, 9]") == "2\t2\n3\t3"
    assert editor(kit, "view", view_range=[2, 2]) == "2\t2\n[lines 2-2 of 3: view_range=[3, -1]]"
    assert editor(kit, "view", view_range=[9, -1]) == "[past the end: the file has 3 lines]"
    assert editor(kit, "view", path=".") == "a\nd/\n  e/\n  g.png"
    assert editor(kit, "view", path="d/g.png")[1]["source"]["media_type"] == "image/png"
    for bad in ([3, 2], [-2, -1], [1], [1, 2, 3], [1, -2]):
        assert editor(kit, "view", view_range=bad) == "invalid_input"
    for command in ("undo_edit", None, ["view"]):
        assert editor(kit, command) == "invalid_input"


def test_what_view_cuts_is_told_in_the_editors_own_arguments(make_kit, root):
    plant(root, {"a": "x" * 150 + "\n" + "line\n" * 500, **{f"d/{n}": "" for n in range(200)}})
    kit = make_kit(limits=replace(DEFAULT_LIMITS, max_output_bytes=400, read_line_chars=50))
    page, tree = editor(kit, "view"), editor(kit, "view", path="d")
    assert "view_range=[1, 1] shows more" in page and page.endswith(", -1]]")
    assert "x" * 150 in editor(kit, "view", view_range=[1, 1])
    assert tree.endswith("more exist: view a folder inside]")
    for text in (page, tree):
        assert len(text) <= 400 and "offset" not in text and "output cut" not in text


def test_view_remarks_on_what_read_would_and_names_no_argument_of_lists(kit, root):
    plant(root, {"empty": "", "old": b"caf\xe9", "d/x": "", ".gitignore": "d/x"})
    assert editor(kit, "view", path="empty") == kit.call_tool("read", {"path": "empty"}).text
    # The editor has no `encoding` argument to advise.
    assert editor(kit, "view", path="old") == "1\tcafé\n[encoding: windows-1252]\n[that is a guess]"
    assert editor(kit, "view", path="d").startswith("x\n[ignore rules from above hide everything")
    plant(root, {"e/x": "", "e/.gitignore": "*"})
    assert editor(kit, "view", path="e") == "[only ignored entries]"


def test_the_editor_changes_only_the_bytes_asked_for(kit, root):
    plant(root, {"a": b"\tone\r\ntwo\r\ntwo\r\n"})
    assert editor(kit, "str_replace", old_str="two", new_str="2") == "ambiguous_match"
    editor(kit, "insert", insert_line=0, insert_text="top\n")
    assert "+mid" in editor(kit, "insert", insert_line=2, new_str="mid")
    assert editor(kit, "insert", insert_line=9, insert_text="far") == "invalid_input"
    editor(kit, "str_replace", old_str="two\ntwo\n")
    assert (root / "a").read_bytes() == b"top\r\n\tone\r\nmid\r\n"
    editor(kit, "create", file_text="new\n")
    assert (root / "a").read_bytes() == b"new\r\n"


def test_a_misspelt_new_str_does_not_delete(kit, root):
    plant(root, {"a": "keep\n"})
    assert editor(kit, "str_replace", old_str="keep", replacement="x") == "invalid_input"
    assert (root / "a").read_text() == "keep\n"


def test_the_hosts_rules_see_native_calls_as_the_toolkits_own(make_kit, root):
    plant(root, {"a": "one\n", "k.key": "x"})
    asked = []
    kit = make_kit(
        approve=lambda request: asked.append(request) or request.tool == "edit",
        require_read_before_write=True,
        on_change=lambda paths: f"checked {paths}",
        deny=["*.key"],
    )
    assert editor(kit, "view", path="k.key") == "denied"
    assert editor(kit, "view", path="..") == "path_escape"
    assert editor(kit, "insert", insert_line=1, insert_text="two") == "not_read"
    editor(kit, "view")
    assert editor(kit, "insert", insert_line=1, insert_text="two").endswith("checked ['a']")
    assert editor(kit, "create", file_text="") == native(kit, "bash", command="rm a") == "denied"
    assert [request.tool for request in asked] == ["edit", "write", "bash"]
    assert "+two" in asked[0].diff and asked[2].args == {"command": "rm a"}


def test_native_bash_is_a_session_until_it_is_restarted(kit, root):
    (root / "sub").mkdir()
    where = 'echo "${PWD##*/} $K"'
    assert native(kit, "bash", command="cd sub; export K=7; false") == "[exit code 1]"
    assert native(kit, "bash", command=where, restart=False) == "sub 7\n"
    assert kit.call_tool("bash", {"command": where}).text == "ws \n"
    assert native(kit, "bash", restart="false") == native(kit, "bash") == "invalid_input"
    assert native(kit, "bash", restart=True).startswith("Restarted")
    assert native(kit, "bash", command=f"{where}; cd sub") == "ws \n"
    assert native(kit, "bash", command=where, restart=True) == "ws \n"


def test_native_bash_needs_no_restart_after_a_timeout(make_kit):
    kit = make_kit(limits=replace(DEFAULT_LIMITS, bash_seconds=0.05))
    assert native(kit, "bash", command="sleep 30") == "timeout"
    assert native(kit, "bash", command="echo on", timeout=20) == "on\n"
