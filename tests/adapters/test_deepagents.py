"""The backend, against deepagents' own backend on the same folder and under its agent."""

import asyncio
from dataclasses import replace

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend

from tests.adapters import frameworks
from tests.adapters.scripts import PNG
from tests.shell.processes import Sleeper
from tests.support import plant
from toolroll import DEFAULT_LIMITS
from toolroll.adapters.deepagents import backend
from toolroll.profiles import NAMES

pytestmark = pytest.mark.extra(name="deepagents")

TREE = {
    "top.py": "a.b\naxb\n\nlast",
    "src/app.py": "x = a.b\n",
    "src/deep/more.txt": "a.b\n",
    "empty.txt": "",
}


@pytest.fixture
def pair(kit, root):
    plant(root, TREE)
    return backend(kit), FilesystemBackend(root, virtual_mode=True)


@pytest.mark.parametrize("path", ["/", "/src", "/src/deep/"])
def test_ls_agrees_with_deepagents(path, pair):
    def rows(one):
        return sorted((e["path"], e["is_dir"] or e["size"]) for e in one.ls(path).entries)

    assert rows(pair[0]) == rows(pair[1])


@pytest.mark.parametrize("window", [(0, 100), (1, 2), (2, 1), (3, 5), (-4, 1), (0, 0)])
def test_read_agrees_with_deepagents(window, pair):
    ours, theirs = (one.read("/top.py", *window) for one in pair)
    assert ours.file_data["content"] == theirs.file_data["content"]
    assert replace(ours, file_data=None) == replace(theirs, file_data=None)


@pytest.mark.parametrize(
    "args", [("*.py",), ("/*.py",), ("src/**/*.txt",), ("*.{py,txt}", "/src"), ("*.rs",)]
)
def test_glob_agrees_with_deepagents(args, pair):
    ours, theirs = (sorted(m["path"] for m in one.glob(*args).matches) for one in pair)
    assert ours == theirs


@pytest.mark.parametrize("args", [(), ("/src",), ("/", "*.py"), ("/src", "deep/*")])
def test_grep_is_literal_and_agrees_with_deepagents(args, pair):
    ours, theirs = (sorted(one.grep("a.b", *args).matches, key=str) for one in pair)
    assert ours == theirs and ours


def test_grep_in_a_file_searches_only_that_file(pair):
    assert pair[0].grep("a.b", "/top.py").matches == [{"path": "/top.py", "line": 1, "text": "a.b"}]


def test_max_count_cuts_only_when_more_exist(pair):
    assert [pair[0].grep("a.b", max_count=n).truncated for n in (2, 3)] == [True, False]


def test_edit_is_exact_and_keeps_line_endings(kit, root):
    plant(root, {"a": b"x  = 1\r\ny\r\ny\r\n"})
    files = backend(kit)
    assert "no_match" in files.edit("/a", "x = 1", "z").error
    assert "ambiguous_match" in files.edit("/a", "y", "z").error
    assert files.edit("/a", "1\ny", "2\ny").occurrences == 1
    assert files.edit("/a", "y\n", "", replace_all=True).occurrences == 2
    assert (root / "a").read_bytes() == b"x  = 2\r\n"


def test_bytes_go_up_and_come_down_unchanged(make_kit, root):
    files, data = backend(make_kit(deny=["*.key"])), bytes(range(256))
    paths = ["/d/blob", "/a.key", "/d", "/../out"]
    errors = [None, "permission_denied", "is_directory", "invalid_path"]
    assert [r.error for r in files.upload_files([(path, data) for path in paths])] == errors
    downloads = asyncio.run(files.adownload_files([*paths, "/none"]))
    assert [r.error for r in downloads] == [*errors, "file_not_found"]
    assert downloads[0].content == (root / "d/blob").read_bytes() == data


@pytest.mark.parametrize("path", ["/~/a", "//b", "c"])
def test_every_path_is_inside_the_root(path, kit, root):
    assert backend(kit).write(path, "x").path == path
    assert (root / path.lstrip("/")).read_text() == "x"


def test_a_real_path_that_a_command_showed_is_that_file(kit, root):
    files = backend(kit)
    shown = files.execute("pwd").output.strip()
    assert files.write(f"{shown}/a", "x").path and [p.name for p in root.iterdir()] == ["a"]
    assert [entry["path"] for entry in files.ls(shown).entries] == ["/a"]
    assert "path_escape" in files.write(f"{shown}/../out", "x").error
    plant(root, {f"{shown[1:]}/a": "inner"})
    assert files.read(f"{shown}/a").file_data["content"] == "inner"


def test_grep_does_not_advise_an_argument_that_it_lacks(kit):
    assert "one line" in backend(kit).grep("a\nb").error


def test_delete_takes_a_file_but_no_folder(pair, root):
    assert pair[0].delete("/top.py").path == "/top.py" and not (root / "top.py").exists()
    assert "one by one" in pair[0].delete("/src").error
    assert "not_found" in pair[0].delete("/none").error
    assert (root / "src/app.py").exists()


def test_the_agent_gets_only_what_the_toolkit_has(make_kit, root):
    def offered(**options):
        model = frameworks.chat_model([])
        frameworks.run_graph(create_deep_agent(model, backend=backend(make_kit(**options))), [])
        return {"execute", "delete"} & set(model.bound)

    assert offered() == {"execute", "delete"}
    assert offered(tools="coding") == {"execute"}
    assert offered(tools="read_only") == set()
    plant(root, {"a": "one"})
    files = backend(make_kit(tools="read_only"))
    for result in (
        files.write("/a", ""),
        files.edit("/a", "one", ""),
        *files.upload_files([("/a", b"")]),
    ):
        assert "unknown_tool" in result.error
    assert (root / "a").read_text() == "one"


@pytest.mark.parametrize("profile", NAMES)
def test_the_backend_is_the_same_in_every_profile(profile, make_kit):
    files = backend(make_kit(profile=profile, tools="all"))
    assert files.write("/a.py", "one\n").path and files.edit("/a.py", "one", "two").path
    assert files.read("/a.py").file_data["content"] == files.execute("cat a.py").output == "two\n"
    assert files.grep("two").matches[0]["path"] == files.glob("*.py").matches[0]["path"] == "/a.py"
    assert bool(files.ls("/").entries) == (profile != "toolnexus")


def test_every_change_is_approved(make_kit, root):
    plant(root, {"a": "one"})
    asked = []
    turns = [
        [("write_file", {"file_path": "/a", "content": "two"})],
        [("edit_file", {"file_path": "/a", "old_string": "one", "new_string": "two"})],
        [("delete", {"file_path": "/a"})],
        [("execute", {"command": "rm a"})],
    ]
    answers = frameworks.deepagents(make_kit(approve=asked.append), turns)
    assert all("denied" in answer.text for answer in answers) and (root / "a").read_text() == "one"
    assert [request.tool for request in asked] == ["write", "edit", "apply_patch", "bash"]
    assert "*** Delete File: a\n" in asked[2].args["patch"] and "-one" in asked[2].diff


def test_only_a_real_image_with_a_true_name_is_sent_as_one(kit, root):
    plant(root, {"a.png": PNG, "b.jpg": PNG, "c.png": "not found", "empty.txt": ""})
    names = ["a.png", "b.jpg", "c.png", "empty.txt"]
    turn = [("read_file", {"file_path": f"/{name}"}) for name in names]
    true, misnamed, text, empty = frameworks.deepagents(kit, [turn])
    assert true.images == (("image/png", PNG),)
    assert misnamed.failed and text.failed and not empty.failed


def test_the_byte_cap_holds_and_each_cut_is_told(make_kit, root):
    many = {f"many/file{n:03}": "hit\n" for n in range(100)}
    plant(root, {"long": "hit é\n" * 500, "wide": "é" * 5000 + "\nnext\n", **many})
    files = backend(make_kit(limits=replace(DEFAULT_LIMITS, max_output_bytes=400)))
    offset, whole = 0, ""
    while offset is not None:
        page = files.read("/long", offset)
        assert len(page.file_data["content"].encode()) <= 401
        offset, whole = page.next_offset, whole + page.file_data["content"]
    assert whole == "hit é\n" * 500
    wide = files.read("/wide")
    assert wide.file_data["content"].endswith(" [line cut, 5000 characters long]\n")
    assert len(wide.file_data["content"].encode()) <= 401 and wide.next_offset == 1
    for found in (files.grep("hit"), files.glob("file*")):
        assert found.truncated and 0 < len(found.matches) <= 40
    assert "too_large" in files.ls("/many").error
    assert "past the end" in files.read("/long", 500).error
    ran = files.execute("seq 5000")
    assert ran.truncated and len(ran.output) <= 400
    saved = ran.output.rpartition(": ")[2].rstrip("]")
    assert files.read(saved, 2499, 1).file_data["content"] == "2500\n"
    assert files.grep("2500", saved).matches[0]["path"] == saved


def test_execute_reports_exit_codes_and_timeouts(kit):
    files = backend(kit)
    failed = files.execute("echo out; echo err >&2; exit 3", timeout=0)
    assert (failed.output, failed.exit_code) == ("out\nerr\n", 3)
    late = files.execute("sleep 30", timeout=0.05)
    assert late.exit_code == 124 and "killed after" in late.output


def test_cancelling_execute_ends_the_command(kit):
    sleeper = Sleeper()

    async def main():
        call = asyncio.ensure_future(backend(kit).aexecute(str(sleeper)))
        await asyncio.to_thread(sleeper.started)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(main())
    assert not sleeper.pids()
