import pytest

from toolroll.helpers import change_file, run_file_change_hooks


@pytest.fixture
def change(site, value):
    return lambda **given: value(change_file(parameters=given, cwd=site.root, fs=site.backend))


def test_content_creates_a_file_and_then_replaces_it(site, change):
    made = change(path="src/new.ts", content='let a = "b"')
    assert made.keys() == {"file", "message", "unifiedDiff"}
    assert (made["file"], made["message"]) == ("src/new.ts", "Created new file")
    assert site.tree() == {"src/new.ts": b'let a = "b"'}
    assert change(path="src/new.ts", content='let a = "b"')["message"].startswith("No change")
    assert change(path="src/new.ts", content="")["message"] == "Updated file"
    assert site.tree() == {"src/new.ts": b""}


def test_a_write_does_not_depend_on_an_earlier_one(site, change):
    change(path="a", content="1")
    site.put({"a": "2"})
    assert change(path="a", content="3")["message"] == "Updated file"
    assert site.tree() == {"a": b"3"}


@pytest.mark.parametrize(
    "given",
    [
        {"oldStr": "port: 80", "newStr": "port: $&"},
        {"old_str": "port: 80", "new_str": "port: $&", "content": None},
        {"oldStr": "port: 80", "newStr": "port: $&", "content": "", "replacements": []},
        {"replacements": [{"old": "80", "new": "81"}, {"old": "81", "new": "$&"}]},
        {"type": "file", "content": "host: a\nport: $&\n", "instructions": "Change the port"},
        {"type": "patch", "content": "@@ -1,2 +1,2 @@\n host: a\n-port: 80\n+port: $&\n"},
        {"type": "patch", "content": "--- a/x\n+++ b/y\n@@ -2 +2 @@\n-port: 80\n+port: $&\n"},
    ],
)
def test_every_spelling_changes_only_its_bytes(site, change, given):
    site.put({"c.yml": "host: a\r\nport: 80\r\n"})
    done = change(path="c.yml", **given)
    assert done["message"].split("\n")[0] == "Updated file"
    assert "-port: 80\r\n+port: $&\r\n" in done["unifiedDiff"]
    assert site.tree() == {"c.yml": b"host: a\r\nport: $&\r\n"}


def test_several_matches_need_allow_multiple_and_an_empty_string_deletes(site, change):
    site.put({"a": "x1\nx2\n"})
    assert "errorMessage" in change(path="a", oldStr="x", newStr="")
    change(path="a", replacements=[{"old": "x", "new": "", "allowMultiple": True}])
    assert site.tree() == {"a": b"1\n2\n"}


def test_a_loose_match_says_so(site, change):
    site.put({"a": "size   = 1\n"})
    assert "loosely" in change(path="a", oldStr="size = 1", newStr="size = 2")["message"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "exactly one of"),
        ({"content": "2", "oldStr": "1", "newStr": "2"}, "exactly one of"),
        ({"oldStr": "1"}, "new_str must be a string"),
        ({"oldStr": "1", "old_str": "2", "newStr": "3"}, "given twice"),
        ({"oldStr": "1", "newStr": "2", "allowMultiple": "no"}, "true or false"),
        ({"content": {"on": True}}, "content must be a string"),
        ({"content": "2", "append": True}, "'append'"),
        ({"content": "2", "type": "diff"}, "file or patch"),
        ({"replacements": "1"}, "must be a mapping"),
        ({"replacements": [{"old": "1", "new": "2"}, {"old": "9", "new": "3"}]}, "Edit 2 of 2"),
        ({"type": "patch", "content": "@@ -1 +1 @@\n-9\n+2\n"}, "Nothing was changed"),
        ({"type": "patch", "content": "--- a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n"}, "just one"),
        ({"path": "../a", "content": "2"}, "outside"),
        ({"path": ".git/config", "content": "2"}, "version control"),
        ({"path": "b", "oldStr": "1", "newStr": "2"}, "does not exist"),
        ({"path": None, "content": "2"}, "path is required"),
    ],
)
def test_a_bad_change_is_an_error_message_and_changes_nothing(site, change, given, words):
    site.put({"a": "1\n"})
    failed = change(**{"path": "a", **given})
    assert failed.keys() == {"file", "errorMessage"}
    assert words in failed["errorMessage"]
    assert site.tree() == {"a": b"1\n"}


def test_there_are_no_hooks_to_run():
    assert run_file_change_hooks() is None


def test_content_that_looks_like_a_slip_is_named(change):
    assert "literal \\n" in change(path="a", content=r"a\nb\nc")["message"]
