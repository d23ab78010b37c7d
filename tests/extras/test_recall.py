import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import body, ok, plant, refused
from toolroll import Limits, ToolError, Workspace
from toolroll.cli import main
from toolroll.recall.passages import PASSAGE_CHARS, split
from toolroll.results.extras import Passage

NOTES = ".toolroll/memory"
NOTHING = "[no matches in project memory]"
GUIDE = """# Project

## Testing

Run the suite with:

```sh
# not a heading

make check
```

- Fixtures live in tests/data
  and are never generated.
- Mock the clock with freezeTime.

## Releases
We deploy on Tuesdays, after the authentication review.
"""


@pytest.fixture
def kit(make_kit):
    return make_kit(tools=["recall"], approve=lambda request: False)


def recall(kit, query, **args):
    return kit.call_tool("recall", {"query": query, **args})


def places(kit, query):
    return [f"{found.path}:{found.line}" for found in kit.workspace.recall(query).passages]


def test_a_passage_comes_with_its_place_and_heading(kit, root):
    plant(root, {"AGENTS.md": GUIDE})
    assert body(recall(kit, "fixtures")) == [
        "AGENTS.md:13: (Project > Testing) - Fixtures live in tests/data",
        "    and are never generated.",
    ]
    (found,) = kit.workspace.recall("make check").passages
    assert found == Passage("\n".join(GUIDE.split("\n")[4:11]), "AGENTS.md", 5, "Project > Testing")


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("When do we deploy?", 18),
        ("deploying", 18),
        ("auth", 18),
        ("release", 18),
        ("freeze_time", 15),
        ("FREEZETIME", 15),
        ("mockClock", None),
        ("neverGenerated", 13),
    ],
)
def test_words_match_in_their_other_forms(kit, root, query, line):
    plant(root, {"AGENTS.md": GUIDE})
    assert places(kit, query) == ([f"AGENTS.md:{line}"] if line else [])


@pytest.mark.parametrize(
    ("query", "line"), [("CAFE", 1), ("数据库", 3), ("сборка", 5), ("배포", 7), ("परीक्षण", 9)]
)
def test_any_script_is_searched(kit, root, query, line):
    notes = ["Cafe\u0301 rules", "我们的数据库很大", "Сборка идёт", "배포는 화요일", "परीक्षण चलाएँ"]
    plant(root, {"CLAUDE.md": "\n\n".join(notes)})
    assert places(kit, query) == [f"CLAUDE.md:{line}"]


def test_more_and_rarer_words_rank_higher(kit, root):
    filler = "".join(f"- cache note {number}\n" for number in range(20))
    plant(root, {"AGENTS.md": f"{filler}- redis setup here\n- redis cache eviction\n"})
    assert places(kit, "redis cache eviction")[:2] == ["AGENTS.md:22", "AGENTS.md:21"]
    result = recall(kit, "redis cache eviction")
    scores = [passage.score for passage in result.data.passages]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] < scores[0] == 1
    assert result.text.endswith("[best 6 shown, more match: raise limit]")
    assert recall(kit, "redis", limit=2).metadata["truncated"] is False


def test_only_memory_is_searched_even_where_git_ignores_it(kit, root):
    memory = ["AGENTS.md", "CLAUDE.md", f"{NOTES}/a.md", f"{NOTES}/team/b.markdown"]
    files = [*memory, "README.md", f"{NOTES}/c.txt"]
    plant(root, {name: f"walrus {number}" for number, name in enumerate(files)})
    plant(root, {".gitignore": ".toolroll/\n*.md\n"})
    assert places(kit, "walrus") == [f"{name}:1" for name in memory]


def test_recall_is_always_current_and_writes_nothing(kit, root):
    assert ok(recall(kit, "alpha")) == NOTHING
    assert list(root.iterdir()) == []
    plant(root, {f"{NOTES}/a.md": "alpha"})
    assert places(kit, "alpha") == [f"{NOTES}/a.md:1"]
    before = (note := root / NOTES / "a.md").stat()
    note.write_text("gamma")
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (places(kit, "alpha"), places(kit, "gamma")) == ([], [f"{NOTES}/a.md:1"])
    note.unlink()
    assert places(kit, "gamma") == []


OPERATORS = st.sampled_from([*"\"'*^-+:(){},;\\\0\u0301 ", "AND", "OR ", "NOT ", "NEAR(", "text:"])


@given(st.lists(OPERATORS | st.text(max_size=5)).map("".join))
def test_any_query_is_plain_words(kit, root, noise):
    plant(root, {"AGENTS.md": "walrus"})
    assert places(kit, f"{noise} walrus {noise}") == ["AGENTS.md:1"]
    ok(recall(kit, noise))


def test_a_huge_query_is_answered(kit, root):
    plant(root, {"AGENTS.md": "walrus"})
    for tail in (" ".join(map(str, range(200_000))), "aB" * 500_000, "字" * 99_000, "\ud800"):
        assert places(kit, f"walrus {tail}") == ["AGENTS.md:1"]


LINES = ["", "word", "# Title", "### Sub", "- item", "  more", "```", "~~~", "x y " * 400, "\f z"]


@given(st.lists(st.sampled_from(LINES), max_size=30), st.sampled_from(["\n", "\r\n"]))
def test_passages_are_bounded_start_at_their_line_and_lose_no_text(lines, ending):
    found = list(split("a.md", ending.join(lines)))
    for passage in found:
        assert len(passage.text) <= PASSAGE_CHARS
        assert passage.text.split("\n")[0] in lines[passage.line - 1]

    def prose(text):
        return [word for word in text.split() if word not in ("#", "###", "Title", "Sub")]

    assert prose(" ".join(passage.text for passage in found)) == prose(" ".join(lines))


def test_notes_may_be_in_any_encoding_that_read_takes(kit, root):
    wide = "a\r\n\r\nseñal".encode("utf-16")
    plant(root, {f"{NOTES}/a.md": wide, f"{NOTES}/b.md": b"se\xf1al"})
    assert body(recall(kit, "señal")) == [f"{NOTES}/a.md:3: señal", f"{NOTES}/b.md:1: señal"]


def test_a_linked_guide_counts_once(kit, root):
    plant(root, {"AGENTS.md": "walrus"})
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    assert places(kit, "walrus") == ["AGENTS.md:1"]


def test_links_out_of_the_root_are_not_followed(kit, root):
    plant(root.parent, {"out/memory/a.md": "walrus"})
    (root / "AGENTS.md").symlink_to("../out/memory/a.md")
    (root / ".toolroll").symlink_to("../out")
    assert body(recall(kit, "walrus")) == []
    with pytest.raises(ToolError) as raised:
        kit.workspace.remember("leak")
    assert raised.value.code == "path_escape"
    assert os.listdir(root.parent / "out/memory") == ["a.md"]


@pytest.mark.parametrize("pattern", ["private.md", ".toolroll/"])
def test_denied_files_are_neither_searched_nor_named(make_kit, root, pattern):
    plant(root, {f"{NOTES}/private.md": "walrus"})
    (root / "AGENTS.md").symlink_to(f"{NOTES}/private.md")
    assert ok(recall(make_kit(tools=["recall"], deny=[pattern]), "walrus")) == NOTHING


def test_what_cannot_be_searched_is_told(kit, root):
    plant(root, {f"{NOTES}/a.md": "walrus", f"{NOTES}/b.md": b"\0", f"{NOTES}/c.md": "x" * 2**21})
    os.mkfifo(root / "AGENTS.md")
    result = recall(kit, "walrus")
    assert body(result) == [f"{NOTES}/a.md:1: walrus"]
    assert result.text.endswith("[incomplete: not searched: AGENTS.md (not_a_file) and 2 more]")
    assert result.metadata["truncated"]


@pytest.mark.parametrize("filler", ["- x\n" * 60_000, "\t" * 1_000_000], ids=["passages", "bytes"])
def test_memory_beyond_its_limits_is_left_out_with_a_notice(kit, root, filler):
    plant(root, {f"{NOTES}/{number}.md": f"walrus {number}\n{filler}" for number in range(10)})
    result = recall(kit, "walrus", limit=10)
    assert 2 <= result.metadata["count"] < 10
    assert result.text.endswith("in all)]")


def test_a_forked_child_recalls_and_leaves_the_parent_working(kit, root):
    plant(root, {"AGENTS.md": "walrus"})
    assert places(kit, "walrus") == ["AGENTS.md:1"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Forking beside threads is the point.
        if (child := os.fork()) == 0:
            os._exit(recall(kit, "walrus").metadata.get("count", 0))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert places(kit, "walrus") == ["AGENTS.md:1"]


def test_whole_passages_fill_the_budget(make_kit, root):
    plant(root, {"AGENTS.md": "- walrus and more words\n" * 50})
    kit = make_kit(tools=["recall"], limits=Limits(max_output_bytes=200))
    result = recall(kit, "walrus", limit=10**30)
    assert body(result) == [f"AGENTS.md:{line}: - walrus and more words" for line in (1, 2, 3, 4)]
    assert result.metadata["notices"] == ["[best 4 shown, more match: narrow the query]"]


def test_a_recalled_file_does_not_count_as_read(make_kit, root):
    plant(root, {"AGENTS.md": "walrus"})
    kit = make_kit(tools=["recall", "write"], require_read_before_write=True)
    assert body(recall(kit, "walrus"))
    refused(kit.call_tool("write", {"path": "AGENTS.md", "content": ""}), "not_read")


def test_a_note_is_one_plain_markdown_file(kit, root):
    note = kit.workspace.remember("\nUse ../pnpm, not npm.\r\nAlways.\n\n")
    assert note.path == f"{NOTES}/use-pnpm-not-npm-always-5cf1976fc5c4.md"
    assert (root / note.path).read_bytes() == b"Use ../pnpm, not npm.\nAlways.\n"
    assert kit.workspace.recall("pnpm").passages == (note,)


def test_a_note_is_kept_once_and_an_edit_to_it_is_never_overwritten(kit, root):
    first = kit.workspace.remember("日本")
    assert kit.workspace.remember("日本") == first
    (root / first.path).write_text("edited")
    second = kit.workspace.remember("日本")
    assert [(root / note.path).read_text() for note in (first, second)] == ["edited", "日本\n"]


@pytest.mark.parametrize("text", ["", " \n", "a\0", "\ud800", "x" * 2**20], ids=len)
def test_a_note_that_could_not_be_recalled_is_refused(kit, root, text):
    with pytest.raises(ToolError, match="A note must be"):
        kit.workspace.remember(text)
    assert list(root.iterdir()) == []


def test_notes_added_at_once_are_all_kept(kit, root):
    def add(number):
        with Workspace(root) as workspace:
            workspace.remember(f"walrus n{number % 12}x")
        return len(places(kit, f"n{number % 12}x"))

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(add, sorted(range(24), key=lambda number: number % 12))) == {1}
    assert len(os.listdir(root / NOTES)) == 12


def test_processes_may_add_the_same_note_at_once(root):
    script = "import sys, toolroll\nfor n in sys.stdin: print(toolroll.Workspace('.').remember(n))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": root}
    with ExitStack() as stack:
        command = [sys.executable, "-u", "-c", script]
        writers = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        for number in range(100):
            for writer in writers:
                writer.stdin.write(b"note %d\n" % number)
            assert len({writer.stdout.readline() for writer in writers}) == 1
    assert len(os.listdir(root / NOTES)) == 100


def test_the_command_line_adds_a_note(kit, root, capsys):
    assert main(["remember", "--root", str(root), "Feed", "the walrus"]) == 0
    path = capsys.readouterr().out.strip()
    assert body(recall(kit, "walrus")) == [f"{path}:1: Feed the walrus"]
    assert main(["remember", "--root", str(root), " "]) == 2


class Store:
    def __init__(self, *notes):
        self.notes = list(notes)

    async def recall(self, query, limit):
        return [note for note in self.notes if query in str(note)]

    def remember(self, text):
        self.notes.append(text)


def test_a_hosts_store_takes_the_place_of_the_files(make_kit, root):
    plant(root, {"AGENTS.md": "walrus"})
    store = Store({"text": "walrus 1", "path": "wiki", "line": 3}, Passage("walrus 2", "db"))
    kit = make_kit(tools=["recall"], memory=store)
    kit.workspace.remember("walrus 3")
    assert ok(recall(kit, "walrus")) == "wiki:3: walrus 1\ndb: walrus 2\n- walrus 3"
    assert recall(kit, "walrus", limit=2).metadata["truncated"]
    assert os.listdir(root) == ["AGENTS.md"]


def test_another_workspace_can_be_the_store(kit, make_kit, tmp_path_factory):
    other = make_kit(tmp_path_factory.mktemp("other"), tools=["recall"], memory=kit.workspace)
    note = other.workspace.remember("walrus")
    assert places(kit, "walrus") == places(other, "walrus") == [f"{note.path}:1"]


def test_a_faulty_store_is_a_clear_error(make_kit):
    with pytest.raises(TypeError, match=r"recall\(query, limit\)"):
        make_kit(memory="notes/")
    kit = make_kit(tools=["recall"], memory=Store(12))
    assert "must give text" in refused(recall(kit, "12"), "internal")
