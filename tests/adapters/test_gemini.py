"""Gemini's schema subset and parts."""

import pytest
from google.genai import types

from tests.adapters.providers import Gemini
from tests.adapters.toolkits import CUSTOM, nodes
from tests.support import plant
from toolroll.adapters.gemini import call_tools, tools
from toolroll.profiles import NAMES

pytestmark = pytest.mark.extra(name="gemini")

SUBSET = {"type", "description", "enum", "default", "properties", "required", "items"}


@pytest.mark.parametrize("profile", [None, *NAMES])
def test_built_in_tools_stay_in_the_subset(profile, make_kit):
    kit = make_kit(profile=profile, tools="all")
    (given,) = tools(kit)
    assert types.Tool.model_validate(given).model_dump(mode="json", exclude_none=True) == given
    assert [one["name"] for one in given["function_declarations"]] == list(kit.config.tools)
    for declaration in given["function_declarations"]:
        for node in nodes(declaration["parameters"]):
            assert node.keys() <= SUBSET and node["type"] in types.Type.__members__
            assert node["type"] != "OBJECT" or node["properties"]
            assert "enum" not in node or node["type"] == "STRING"


def test_what_the_subset_cannot_say_goes_as_json_schema(make_kit):
    (given,) = tools(make_kit(tools=CUSTOM))
    forms = {
        one.name: (one.parameters is not None, one.parameters_json_schema is not None)
        for one in types.Tool.model_validate(given).function_declarations
    }
    as_json = dict.fromkeys(["nested", "levels", "free"], (False, True))
    assert forms == {**as_json, "nothing": (False, False)}
    assert tools(make_kit(tools=[])) == []


def test_a_response_its_content_and_its_parts_give_the_same_parts(kit, root):
    plant(root, {"a": "1\n2\n"})
    reply = Gemini([]).reply([(None, "read", {"path": "a", "offset": 2.0})])
    content = types.GenerateContentResponse.model_validate(reply).candidates[0].content
    expected = [{"function_response": {"name": "read", "response": {"output": "2\t2"}}}]
    for given in (reply, content, content.parts):
        assert call_tools(kit, given) == expected


def test_a_blocked_or_empty_response_has_no_calls(kit):
    for candidates in (None, [], [types.Candidate()], [types.Candidate(content=types.Content())]):
        assert call_tools(kit, types.GenerateContentResponse(candidates=candidates)) == []


def test_a_gif_is_described_since_gemini_takes_none(kit, root):
    header = b"GIF89a\1\0\1\0\x80\0\0" + b"\0\0\0\xff\xff\xff"
    plant(root, {"a.gif": header + b",\0\0\0\0\1\0\1\0\0\2\2D\1\0;"})
    (answer,) = Gemini.drive(kit, [[("read", {"path": "a.gif"})]])
    assert not answer.images and "image/gif" in answer.text and "not shown" in answer.text
