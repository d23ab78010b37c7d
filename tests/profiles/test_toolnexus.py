import json

import pytest

from tests.profiles.checks import PARENT, child_of_parent, failed, gone, numbered, surface
from tests.support import body, ok, plant

PROFILE = "toolnexus"


def test_ten_built_in_tools_in_a_fixed_order(kit):
    assert surface(kit) == [
        "bash(command* workdir timeout description)",
        "read(path* offset limit)",
        "write(path* content*)",
        "edit(path* oldString* newString* replaceAll)",
        "grep(pattern* path include limit)",
        "glob(pattern* path limit)",
        "webfetch(url* format timeout)",
        "question(questions*)",
        "apply_patch(patchText*)",
        "todowrite(todos*)",
    ]
    assert {spec.source for spec in kit.list_tools()} == {"builtin"}


def test_each_listing_is_a_fresh_one(kit):
    kit.list_tools().pop().input_schema.clear()
    assert kit.list_tools()[9].input_schema["required"] == ["todos"]


def test_write_read_and_edit_a_real_file_by_its_absolute_path(kit, root):
    file = root / "deep/list.txt"
    wrote = kit.tools["write"](path=str(file), content="één\ntwo\n")
    assert (ok(wrote), wrote.metadata["bytes"]) == (f"Wrote 10 bytes to {file}", 10)
    assert ok(kit.tools["read"](path=str(file), offset=2, limit=1)) == "two"
    edited = kit.tools["edit"](path=str(file), oldString="two", newString="2")
    assert (ok(edited), edited.metadata["replacements"]) == (f"Edited {file} (1 replacement)", 1)
    assert file.read_text() == "één\n2\n"


@pytest.mark.parametrize("text", ["a\n\nb\n", "a\n\nb", "a\n\n", "\n", ""])
@pytest.mark.parametrize("offset", [1, 2])
@pytest.mark.parametrize("limit", [None, 1, 2, 3, 9])
def test_a_window_is_a_slice_of_the_text_split_at_newlines(call, root, text, offset, limit):
    plant(root, {"f": text})
    result = call("read", path="f", offset=offset, limit=limit)
    if text == "\n" and offset == 2:
        assert ok(result) == "[offset is past the end: the file has 1 lines]"
    else:
        assert ok(result) == "\n".join(text.split("\n")[offset - 1 :][:limit])


def test_only_metadata_says_that_the_file_goes_on_after_a_window(call, root):
    plant(root, {"f": numbered(5)})
    result = call("read", path="f", offset=2, limit=2)
    assert (ok(result), result.metadata["next_offset"]) == ("line 2\nline 3", 4)


def test_read_has_no_line_or_width_limit_but_says_when_the_byte_cap_cuts(call, root):
    whole = numbered(3000) + "x" * 9000 + "\n"
    plant(root, {"fits": whole, "large": numbered(30_000)})
    assert ok(call("read", path="fits")) == whole
    result = call("read", path="large", limit=20_000)
    assert result.text.endswith(f": offset={len(body(result)) + 1}]")


@pytest.mark.parametrize(
    ("name", "args", "code"),
    [
        ("read", {"path": "absent.txt"}, "not_found"),
        ("read", {}, "invalid_input"),
        ("grep", {"pattern": "(open"}, "invalid_input"),
        ("glob", {"pattern": "*", "path": ".."}, "path_escape"),
        ("apply_patch", {"patchText": "prose"}, "patch_failed"),
    ],
)
def test_a_failure_is_plain_text_after_the_name_of_the_tool(kit, name, args, code):
    assert failed(kit.call_tool(name, args), code).startswith(f"{name}: ")


def test_bash_gives_both_streams_exactly(call, root):
    (root / "sub").mkdir()
    assert ok(call("bash", command="printf no-newline")) == "no-newline"
    result = call("bash", command="pwd; echo e >&2; echo o", workdir="sub", description="why")
    assert (ok(result), result.metadata["exitCode"]) == (f"{root}/sub\ne\no\n", 0)
    assert ok(call("bash", command="seq 3000")) == numbered(3000, "{}")


def test_a_non_zero_exit_is_an_error_that_keeps_the_output(call):
    result = call("bash", command="echo partial; exit 3")
    assert failed(result, "io_error") == "partial\n[exited with code 3]"
    assert result.metadata["exitCode"] == 3
    assert "ended by SIGKILL" in failed(call("bash", command="kill -9 $$"), "io_error")


def test_the_timeout_is_in_milliseconds_and_ends_every_child(kit, call, root):
    assert "60000 ms" in kit.tools["bash"].spec.description
    text = failed(call("bash", command=PARENT, timeout=1500), "timeout")
    assert text == "begun\n[timed out after 1500 ms: raise the timeout]"
    assert gone(child_of_parent(root))


def test_seconds_are_never_taken_for_milliseconds(call):
    assert "timeoutSeconds" in failed(call("bash", command=":", timeoutSeconds=5), "invalid_input")


def test_edit_is_exact_and_unique_unless_told_to_replace_all(call, root):
    plant(root, {"f": "x  = 1\nx  = 1\ny  = 2\n"})
    failed(call("edit", path="f", oldString="y = 2", newString="z"), "no_match")
    failed(call("edit", path="f", oldString="x", newString="z"), "ambiguous_match")
    result = call("edit", path="f", oldString="x", newString="z", replaceAll=True)
    assert ok(result) == "Edited f (2 replacements)"
    assert (root / "f").read_text() == "z  = 1\nz  = 1\ny  = 2\n"


def test_grep_counts_matches_below_a_folder(call, root):
    plant(root, {"a.txt": "pin 1\nhay\n", "d/b.md": "pin 2\n", "node_modules/c": "pin\n"})
    result = call("grep", pattern=r"pin \d", path=str(root))
    assert (ok(result), result.metadata["count"]) == ("a.txt:1:pin 1\nd/b.md:1:pin 2", 2)
    assert ok(call("grep", pattern="pin", include="*.md")) == "d/b.md:1:pin 2"
    none = call("grep", pattern="thread", path="d")
    assert (ok(none), none.metadata["count"]) == ("", 0)


def test_glob_is_relative_to_path_and_matches_bare_names_at_any_depth(call, root):
    plant(root, dict.fromkeys(["top.txt", "d/a.txt", "d/b.md", "d/e/c.txt"], ""))
    for path in ("d", "./d/", str(root / "d")):
        assert ok(call("glob", pattern="*.txt", path=path)) == "a.txt\ne/c.txt"
    assert ok(call("glob", pattern="../t?p.txt", path="d")) == "../top.txt"
    assert ok(call("glob", pattern="**/*.md", path=str(root))) == "d/b.md"
    assert ok(call("glob", pattern="*.rs")) == ""


@pytest.mark.parametrize(("name", "pattern", "end"), [("glob", "*", ""), ("grep", "x", ":1:x")])
def test_the_cap_of_100_comes_after_sorting_and_is_not_silent(call, root, name, pattern, end):
    names = [f"{number:03}" for number in range(101)]
    plant(root, dict.fromkeys(reversed(names), "x"))
    result = call(name, pattern=pattern)
    assert body(result) == [each + end for each in names[:100]]
    assert result.text.endswith("more exist: raise limit or narrow the search]")
    assert (result.metadata["count"], result.metadata["truncated"]) == (100, True)
    assert not call(name, pattern=pattern, limit=101).metadata["truncated"]


def test_question_suspends_and_then_gives_the_answer_verbatim(kit):
    args = {"questions": [{"question": "Tabs?", "options": ["yes", "no"]}, {"question": "Why?"}]}
    pending = kit.call_tool("question", args).metadata["pending"]
    assert (pending["kind"], pending["prompt"]) == ("question", "Tabs? (options: yes, no)\nWhy?")
    answer = {"id": pending["id"], "ok": True, "data": {"answers": ["no", "habit"]}}
    assert json.loads(ok(kit.call_tool("question", args, answer=answer))) == answer["data"]


def test_webfetch_gives_each_format_and_names_a_bad_status(make_kit, site):
    fetch = make_kit(allow_hosts=[site.host]).tools["webfetch"]
    url = site.page("<h1>Title</h1>", type="text/html")
    result = fetch(url=url, timeout=20)
    assert ok(result).strip() == "# Title"
    assert (result.metadata["status"], result.metadata["format"]) == (200, "markdown")
    assert ok(fetch(url=url, format="text")).strip() == "Title"
    assert ok(fetch(url=url, format="html")) == "<h1>Title</h1>"
    assert failed(fetch(url=site.page(status=404)), "http_error").startswith("HTTP 404")
    assert failed(make_kit().tools["webfetch"](url=url), "denied").startswith("webfetch: ")


def test_a_long_page_goes_on_at_the_offset_in_its_notice(make_kit, site):
    fetch = make_kit(allow_hosts=[site.host]).tools["webfetch"]
    url = site.page("x" * 60_000)
    first = fetch(url=url)
    assert body(first)[0] + ok(fetch(url=url, offset=first.metadata["next_offset"])) == "x" * 60_000


def test_a_patch_adds_updates_and_deletes_all_or_nothing(call, root):
    plant(root, {"kept": "a\nb\n", "old": "x\n"})
    head = "*** Begin Patch\n*** Add File: new\n+n\n*** Delete File: old\n*** Update File: kept\n"
    failed(call("apply_patch", patchText=f"{head}@@\n-q\n+c\n*** End Patch"), "patch_failed")
    assert sorted(file.name for file in root.iterdir()) == ["kept", "old"]
    result = call("apply_patch", patchText=f"{head}@@\n-b\n+c\n*** End Patch")
    assert ok(result) == "Applied patch: 3 file operations\n[kept: changed at line 2]"
    assert [result.metadata[key] for key in ("added", "updated", "deleted")] == [1, 1, 1]
    assert {f.name: f.read_text() for f in root.iterdir()} == {"kept": "a\nc\n", "new": "n\n"}


def test_todowrite_replaces_and_renders_the_list(kit, call):
    todos = [
        {"id": "1", "text": "plan", "completed": True},
        {"id": 2, "text": "do", "completed": 0},
    ]
    assert ok(call("todowrite", todos=todos)) == "[x] plan\n[ ] do"
    assert [todo.status for todo in kit.todos] == ["completed", "pending"]
    assert (ok(call("todowrite", todos=[])), kit.todos) == ("(no todos)", ())
