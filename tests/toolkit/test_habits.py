"""Other agents' names for our tools and their arguments."""

import json
import re

import pytest

from tests.support import ok, plant, refused
from toolroll import tool
from toolroll.adapters import call_tools
from toolroll.profiles import NAMES


@pytest.fixture(autouse=True)
def files(root):
    plant(root, {"a.py": "".join(f"line {number}\n" for number in range(1, 101))})


def numbers(result):
    return [int(row.split("\t")[0]) for row in ok(result).splitlines() if "\t" in row]


@pytest.mark.parametrize(
    ("name", "own", "args"),
    [
        ("Read", "read", {"file_path": "a.py"}),
        ("read_file", "read", {"absolute_path": "a.py"}),
        ("functions.read", "read", {"path": "a.py"}),
        ("LS", "list", {}),
        ("list_dir", "list", {"relative_workspace_path": "."}),
        ("Glob", "glob", {"pattern": "*.py"}),
        ("grep_search", "grep", {"query": "line 7"}),
        ("run_terminal_cmd", "bash", {"command": "echo a", "is_background": False}),
        ("shell", "bash", {"command": ["bash", "-lc", "echo a"], "workdir": "."}),
        ("TodoWrite", "todowrite", {"todos": [{"content": "Go", "activeForm": "Going"}]}),
    ],
)
def test_another_agents_name_gives_the_same_result(make_kit, name, own, args):
    kit = make_kit(tools="all")
    assert ok(kit.call_tool(name, args)) == ok(kit.call_tool(own, args))
    assert name not in kit.tools


def test_approve_and_the_transcript_see_the_offered_name(make_kit, root):
    asked = []
    kit = make_kit(approve=lambda request: asked.append((request.tool, request.args)))
    given = {"command": "touch b", "description": "Make b", "timeout_ms": 1500}
    refused(kit.call_tool("Bash", given), "denied")
    refused(kit.call_tool("write_file", {"path": "b", "content": ""}), "denied")
    assert asked[0] == ("bash", {"command": "touch b", "timeout": 1.5})
    assert asked[1][0] == "write" and kit.transcript().startswith("bash ")
    assert not (root / "b").exists()


def test_another_name_reaches_no_tool_that_is_left_out_or_replaced(make_kit):
    @tool
    def bash(command: str) -> str:
        return "the host's bash"

    @tool
    def read_file(path: str) -> str:
        return "the host's reader"

    kit = make_kit(tools=["default", bash, read_file], exclude="write")
    assert ok(kit.call_tool("Bash", {"command": "true"})) == "the host's bash"
    for name in ("read_file", "ReadFile"):
        assert ok(kit.call_tool(name, {"path": "a.py"})) == "the host's reader"
    for name in ("shell", "Write", "write_file"):
        refused(kit.call_tool(name, {}), "unknown_tool")


def test_calls_under_other_names_keep_their_order(kit, root):
    slow, quick = {"command": "sleep 0.1; echo 1 >> log"}, {"command": "echo 2 >> log"}
    call_tools(kit, [("Bash", slow), ("Bash", quick)])
    assert (root / "log").read_text() == "1\n2\n"


def test_a_head_limit_of_zero_leaves_the_default(kit):
    found = kit.call_tool("Grep", {"pattern": "line", "head_limit": 0})
    assert ok(found) == ok(kit.call_tool("grep", {"pattern": "line"}))


@pytest.mark.parametrize("profile", [None, *NAMES])
def test_the_habits_hold_in_every_profile(make_kit, profile):
    kit = make_kit(profile=profile)
    for args in ({"path": "a.py", "start_line": 42, "end_line": 43}, {"path": "a.py:42-43"}):
        text = ok(kit.call_tool("Read", args))
        assert "line 42" in text and "line 43" in text and text.count("line 4") == 2
    slow = {
        "command": "sleep 30",
        "description": "Wait",
        "timeout_ms": "50",
        "is_background": False,
    }
    assert re.search(
        r'"error": "timeout"|timed out|"timed_out": ?true', kit.call_tool("Bash", slow).text
    )


def test_is_background_starts_a_job(kit):
    assert kit.call_tool("bash", {"command": "true", "is_background": True}).metadata["job"]


@pytest.mark.parametrize(
    "extra",
    [{"explanation": "Why"}, {"mode": ""}, {"tags": []}, {"env": {}}, {"append": False}],
    ids=json.dumps,
)
def test_an_empty_or_descriptive_argument_stops_nothing(kit, root, extra):
    ok(kit.call_tool("write", {"path": "b", "content": "1", **extra}))
    edits = [{"old_string": "1", "new_string": "2", **extra}]
    assert "ignored" not in ok(kit.call_tool("edit", {"path": "b", "edits": edits, **extra}))
    assert ok(kit.call_tool("bash", {"command": "cat b", **extra})) == "2"


@pytest.mark.parametrize("extra", [{"overwrite": False}, {"dry_run": True}, {"line": 0}])
def test_an_argument_that_asks_for_something_still_stops_a_change(kit, root, extra):
    refused(kit.call_tool("write", {"path": "b", "content": "", **extra}), "invalid_input")
    assert not (root / "b").exists()


def test_a_custom_tool_keeps_its_own_description_and_names_one_that_it_ignores(make_kit):
    @tool
    def report(description: str) -> str:
        return description

    result = make_kit(tools=[report]).call_tool("report", {"description": "a", "title": "b"})
    assert ok(result) == "a\n[ignored unknown arguments: title]"


@pytest.mark.parametrize(
    ("args", "lines"),
    [
        ({"start_line": 42, "end_line": 44}, [42, 43, 44]),
        ({"endLine": "44", "startLine": 43.0}, [43, 44]),
        ({"end_line": 2, "start_line": None}, [1, 2]),
        ({"start_line": 0, "end_line": 1}, [1]),
        ({"offset": 99, "end_line": 500}, [99, 100]),
        ({"start_line": 99, "end_line": -1}, [99, 100]),
        ({"start_line": -3, "end_line": -2}, [98, 99]),
        ({"start_line": 1, "end_line": 50, "limit": 1}, [1]),
        ({"start_line_one_indexed": 5, "end_line_one_indexed_inclusive": 5}, [5]),
        ({"view_range": [7, 8]}, [7, 8]),
        ({"view_range": "[7, 8]"}, [7, 8]),
        ({"lines": "7-8"}, [7, 8]),
        ({"path": "a.py:42-44"}, [42, 43, 44]),
        ({"path": "a.py#L42-L43"}, [42, 43]),
        ({"path": "a.py:99"}, [99, 100]),
        ({"path": "a.py:42:7:", "limit": 1}, [42]),
        ({"path": "a.py:42-44", "offset": 100}, [100]),
    ],
    ids=str,
)
def test_a_range_of_lines(kit, args, lines):
    assert numbers(kit.call_tool("read", {"path": "a.py", **args})) == lines


@pytest.mark.parametrize("last", [41, "x", 1.5, True, -2])
def test_a_bad_last_line_is_refused(kit, last):
    args = {"path": "a.py", "start_line": 42, "end_line": last}
    refused(kit.call_tool("read", args), "invalid_input")


def test_a_file_that_is_really_so_named_wins_and_deny_holds(make_kit, root):
    plant(root, {"a.py:42-44": "itself\n", ".env": "secret\n"})
    kit = make_kit(deny=[".env"])
    assert ok(kit.call_tool("read", {"path": "a.py:42-44"})) == "1\titself"
    refused(kit.call_tool("read", {"path": ".env:1-2"}), "denied")
    refused(kit.call_tool("read", {"path": "b.py:1-2"}), "not_found")
