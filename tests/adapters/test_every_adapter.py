"""What holds in every integration that offers the toolkit's own tools."""

import threading
import time
from dataclasses import replace

import pytest
from pydantic import BaseModel

from tests.adapters.drivers import ALL, FUNCTIONS, each
from tests.adapters.releases import is_before
from tests.adapters.scripts import PNG
from tests.support import plant
from toolroll import DEFAULT_LIMITS, tool
from toolroll.adapters import _images
from toolroll.profiles import NAMES


@each(FUNCTIONS)
def test_no_failure_ends_the_run(name, make_kit, root):
    @tool
    def broken():
        raise KeyError("oops")

    plant(root, {"a.txt": "one\n", "k.key": "secret\n"})
    failures = [
        ("invalid_input", "read", {}),
        ("invalid_input", "read", {"path": "a.txt", "limit": "many"}),
        ("invalid_input", "write", {"path": "b", "content": {"on": True}}),
        ("invalid_input", "write", {"path": "b", "content": "", "self": 1, "config": 2}),
        ("path_escape", "read", {"path": "../outside"}),
        ("denied", "read", {"path": "k.key"}),
        ("timeout", "bash", {"command": "sleep 30", "timeout": 0.05}),
        ("internal", "broken", {}),
    ]
    script = [*([call[1:]] for call in failures), [("read", {"file_path": "a.txt", "limit": "1"})]]
    *failed, last = ALL[name](make_kit(tools=["default", broken], deny=["*.key"]), script)
    assert [answer.error for answer in failed] == [call[0] for call in failures]
    assert last.text == "1\tone" and not last.failed


@each(["openai", "openai chat", "openai agents", "pydantic ai"])
def test_arguments_that_are_not_a_json_object_are_an_ordinary_error(name, kit):
    script = [[("read", sent)] for sent in ('{"path": "a', "[1]", "nonsense", "7")]
    assert [answer.error for answer in ALL[name](kit, script)] == ["invalid_input"] * 4


@each(["anthropic", "openai", "openai chat", "gemini", "mcp"])
def test_a_tool_that_the_toolkit_lacks_is_an_ordinary_error(name, make_kit):
    (answer,) = ALL[name](make_kit(tools="read_only"), [[("bash", {"command": "true"})]])
    assert answer.error == "unknown_tool"


@each(FUNCTIONS)
def test_approval_caps_images_and_silence_reach_the_model(name, make_kit, root):
    plant(root, {"long.txt": "line\n" * 1000, "dot.png": PNG})
    kit = make_kit(
        approve=lambda request: request.tool == "bash",
        limits=replace(DEFAULT_LIMITS, max_output_bytes=300),
    )
    turn = [
        ("read", {"path": "dot.png"}),
        ("write", {"path": "new.txt", "content": "x"}),
        ("read", {"path": "long.txt"}),
        ("bash", {"command": "true"}),
    ]
    image, refused, page, silent = ALL[name](kit, [turn])
    assert image.images == (("image/png", PNG),) and "1x1" in image.text
    assert refused.error == "denied" and not (root / "new.txt").exists()
    assert len(page.text) <= 300 and "offset=" in page.text
    assert silent.text == "[no output]"


@each(["pydantic ai"])
def test_each_turn_has_its_own_total_of_images(name, kit, root, monkeypatch):
    monkeypatch.setattr(_images, "MAX_TURN_BYTES", 2 * len(PNG))
    plant(root, {"dot.png": PNG})
    answers = ALL[name](kit, [[("read", {"path": "dot.png"})] * 3] * 2)
    assert [bool(answer.images) for answer in answers[:3]].count(True) == 2
    assert [bool(answer.images) for answer in answers[3:]].count(True) == 2


class Box(BaseModel):
    width: int
    unit: str = "px"


@each(FUNCTIONS)
def test_custom_tools_take_arguments_of_any_name_and_shape(name, make_kit):
    @tool
    async def draw(box: Box, config: dict, runtime: str, self: int = 1):
        return f"{box.width}{box.unit} {config} {runtime} {self}"

    args = {"box": {"width": 3}, "config": {"a": None}, "runtime": "v8", "self": 2}
    (answer,) = ALL[name](make_kit(tools=[draw]), [[("draw", args)]])
    assert answer.text == "3px {'a': None} v8 2"


# A failure is flagged in one of these, and only worded in the other.
@each(["anthropic", "openai agents"])
@pytest.mark.parametrize("profile", NAMES)
def test_a_profile_speaks_as_it_does_without_an_adapter(name, profile, make_kit, root):
    plant(root, {"a.txt": "one\ntwo\n"})
    kit = make_kit(profile=profile)
    read = "read_file" if profile == "clarvis" else "read"
    turn = [(read, {"path": "a.txt"}), (read, {"path": "b.txt"}), ("grep", {"pattern": "two"})]
    for answer, call in zip(ALL[name](kit, [turn]), turn, strict=True):
        direct = kit.call_tool(*call)
        assert answer.text == direct.text and answer.failed in (None, direct.is_error)


# The SDK's runner makes its calls one by one, and MCP leaves that choice to the client.
@each(name for name in FUNCTIONS if "runner" not in name and name != "mcp")
def test_reads_of_one_turn_run_together_and_changes_keep_their_place(name, make_kit):
    # Pydantic AI 1 runs a whole turn one by one if any of its calls must run alone.
    together = 1 if name == "pydantic ai" and is_before("pydantic-ai-slim", 2) else 2
    pair, log = threading.Barrier(together, timeout=20), []

    @tool(read_only=True)
    def look():
        pair.wait()
        time.sleep(0.02)
        log.append("look")

    @tool
    def change(label: str, seconds: float):
        time.sleep(seconds)
        log.append(label)

    looks = [("look", {})] * 2
    changes = [("change", {"label": "a", "seconds": 0.1}), ("change", {"label": "b", "seconds": 0})]
    ALL[name](make_kit(tools=[look, change]), [[*looks, *changes, *looks, changes[1]]])
    assert log == ["look", "look", "a", "b", "look", "look", "b"]
