"""On seeded trees, every search gives ripgrep's answer, by scan and from the index."""

import random
import re

import pytest

from tests.search import trees
from tests.support import body, git, plant, rg
from toolroll import Limits

ROOMY = Limits(max_output_bytes=10_000_000, grep_matches=100_000, glob_paths=100_000)
PATTERNS = [
    *("alpha", "ALPHA", "straße", "σίσυφος", "kelvin", "task", "--force", "->", "beta_gamma"),
    *(r"^alpha", r"alpha$", r"^$", r"\balpha\b", r"a\w+t", r"\s$", r"\p{Greek}+", r"\d\d", "."),
    *(r"(?i)ALPHA\w*", r"get(All|One)", r"f\(\d, \d\);$", r"[^a-z ]$", r"x*", r"^.{6}$", r"\B42"),
    *(r"beta(?:_delta|_omega)", r"(?:alpha|task)(?:_no|_never)", r"(?:alpha|kelvin)"),
]


@pytest.fixture(params=range(24))
def seeded(request, root, make_kit):
    chance = random.Random(request.param)
    trees.grow(root, chance)
    kit = make_kit(limits=ROOMY, index=["scan", "watch", "sweep"][request.param % 3])
    kit.workspace.warm()
    return kit, chance


def oracle(root, *args):
    return [line.decode().removeprefix("./") for line in rg(root, *args)]


def test_the_walk_sees_ripgreps_files(seeded, root):
    kit, _ = seeded
    assert list(kit.workspace.glob("*").paths) == oracle(root, "--files")
    assert list(kit.workspace.glob("*", include_hidden=False).paths) == [
        path for path in oracle(root, "--files") if "/." not in f"/{path}"
    ]


def test_grep_prints_ripgreps_lines(seeded, root):
    kit, chance = seeded
    for pattern in chance.sample(PATTERNS, 10):
        args, flags = {"pattern": pattern}, ["-e", pattern]
        for name, value, flag in [
            ("ignore_case", True, "-i"),
            ("context", 2, "-C2"),
            *([("mode", "count", "-c")] if chance.random() < 0.5 else [("mode", "files", "-l")]),
            ("literal", True, "-F"),
        ]:
            if chance.random() < 0.3:
                args[name] = value
                flags.append(flag)
        assert body(kit.call_tool("grep", args)) == oracle(root, *flags), args


def test_workspace_options_mean_what_ripgreps_flags_mean(seeded, root):
    kit, chance = seeded
    for options, flags in [
        ({"word": True}, ["-w"]),
        ({"invert": True}, ["-v"]),
        ({"max_per_file": 2}, ["-m2"]),
        ({"before": 2}, ["-B2"]),
        ({"before": 1, "after": 3}, ["-B1", "-A3"]),
        ({"invert": True, "context": 1}, ["-v", "-C1"]),
        ({"glob": ["!*.py", "!src/"]}, ["-g!*.py", "-g!src/"]),
    ]:
        pattern = chance.choice(PATTERNS[:11])
        lines = kit.workspace.grep(pattern, **options).lines
        marks = [":" if line.is_match else "-" for line in lines]
        ours = [f"{x.path}{m}{x.line}{m}{x.text}" for x, m in zip(lines, marks, strict=True)]
        assert ours == [x for x in oracle(root, *flags, "-e", pattern) if x != "--"], (
            pattern,
            flags,
        )


@pytest.mark.parametrize(
    "pattern", [r"alpha\s+beta", r"try:\r?\n", r"42\n.*\n", r"\Aalpha", "^task$"]
)
def test_multiline_matches_as_in_ripgrep(seeded, root, pattern):
    kit, _ = seeded
    for mode, flags in [("content", []), ("files", ["-l"]), ("count", ["-c"])]:
        ours = body(kit.call_tool("grep", {"pattern": pattern, "multiline": True, "mode": mode}))
        assert ours == oracle(root, "-U", *flags, "-e", pattern), mode


@pytest.mark.parametrize("context", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_paging_by_next_offset_yields_every_result_once(root, make_kit, seed, context):
    trees.grow(root, random.Random(seed + 100))
    whole, small = make_kit(limits=ROOMY), make_kit(limits=Limits(max_output_bytes=700))
    for name, args in [
        ("grep", {"pattern": "alpha", "context": context}),
        ("grep", {"pattern": "a", "mode": "count"}),
        ("grep", {"pattern": "a", "mode": "files", "path": "{src,a,a/a,lib}/**"}),
        ("glob", {"pattern": "*"}),
        ("glob", {"pattern": "*", "sort": "mtime"}),
        ("list", {"depth": 9}),
    ]:
        expected = whole.call_tool(name, {**args, "limit": 100_000})
        if expected.error == "not_found":
            continue
        rows, offset = [], 0
        while offset is not None:
            page = small.call_tool(name, {**args, "limit": 7 + seed * 20, "offset": offset})
            assert len(page.text.encode()) <= 700
            rows += body(page)
            offset = page.metadata.get("next_offset")
            assert page.metadata["truncated"] == (offset is not None)

        # Context between two pages' matches is on both.
        is_result = re.compile(r":\d+:" if args.get("context") else "").search
        assert [*filter(is_result, rows)] == [*filter(is_result, body(expected))], (name, args)
        assert set(rows) <= set(body(expected))


def test_file_types_are_ripgreps(root, kit):
    plant(root, dict.fromkeys(["a.py", "b.pyi", "c.rs", "Makefile", "d.txt"], "hit\n"))
    found = kit.workspace.grep("hit", types=["py", "make"]).paths
    assert (
        list(found) == oracle(root, "-l", "-tpy", "-tmake", "hit") == ["Makefile", "a.py", "b.pyi"]
    )


@pytest.mark.parametrize("where", ["default", "configured"])
def test_the_global_ignore_file_counts(root, make_kit, own_home, where):
    git(root, "init")
    plant(root, {"a.swp": "", "b.txt": ""})
    if where == "default":
        plant(own_home, {".config/git/ignore": "*.swp\n"})
    else:
        plant(own_home, {".gitconfig": "[core]\n\texcludesFile = ~/mine\n", "mine": "*.swp\n"})
    assert list(make_kit().workspace.glob("*").paths) == oracle(root, "--files") == ["b.txt"]


def test_rules_above_the_root_count_up_to_the_repository(root, make_kit):
    plant(root, {".gitignore": "*.py\n", "repo/.git/HEAD": "", "repo/.gitignore": "/sub/gen\n"})
    plant(root / "repo/sub", {"a.py": "", "gen/b.py": ""})
    found = make_kit(root / "repo/sub").workspace.glob("*").paths
    assert list(found) == oracle(root / "repo/sub", "--files") == ["a.py"]


def test_a_worktree_uses_its_repositorys_exclude_file(root, make_kit):
    git(root, "init", "main")
    git(root / "main", "commit", "--allow-empty", "-m", "start")
    git(root / "main", "worktree", "add", "../side")
    plant(root, {"main/.git/info/exclude": "*.log\n", "side/a.log": "", "side/b.txt": ""})
    found = make_kit(root / "side").workspace.glob("*.*").paths
    assert list(found) == oracle(root / "side", "--files") == [".git", "b.txt"]


@pytest.mark.parametrize("index", ["scan", "watch"])
def test_large_files_match_across_every_buffer_and_block_edge(root, make_kit, index):
    chance = random.Random(7)
    big = "".join(f"{'x' * chance.randrange(200)} n{i} needle{i % 997}_\n" for i in range(9000))
    plant(root, {"a.txt": big, "b.txt": big.encode("utf-16"), "c.txt": "y" * 300_000 + "\n" + big})
    kit = make_kit(limits=ROOMY, index=index)
    kit.workspace.warm()
    for args, flags in [
        ({"pattern": "needle13_"}, []),
        ({"pattern": "n8999 needle"}, []),
        ({"pattern": "needle13_", "context": 3}, ["-C3"]),
        ({"pattern": r"n\d+ needle", "mode": "count"}, ["-c"]),
        ({"pattern": r"needle\d+_\nx* n\d+ needle", "multiline": True, "mode": "count"}, ["-Uc"]),
    ]:
        assert body(kit.call_tool("grep", args)) == oracle(root, *flags, "-e", args["pattern"])


def some_regex(chance, depth=3):
    if depth == 0:
        return chance.choice(
            ["a", "b", "ab", "A", "=", ".", r"\s", r"\w", "[ab]", r"\b", "^", "$", ""]
        )
    parts = [some_regex(chance, chance.randrange(depth)) for _ in range(chance.randint(1, 3))]
    group = (
        chance.choice(["(", "(?:", "(?:", "(?i:"]) + chance.choice(["", "", "|"]).join(parts) + ")"
    )
    return group + chance.choice(["", "?", "?", "+", "*", "{2}", "{1,2}", "+?"])


@pytest.mark.parametrize("seed", range(3))
def test_random_regexes_match_ripgreps_lines_on_both_engines(root, kit, seed):
    chance = random.Random(seed)
    lines = {"".join(chance.choices("abA= ", k=chance.randrange(7))) for _ in range(300)}
    plant(root, {"a": "\n".join(sorted(lines)) + "\n"})
    for _ in range(100):
        pattern = f"^a{some_regex(chance)}{some_regex(chance, 2)}b"
        expected = [int(line.split(":")[1]) for line in oracle(root, "-e", pattern)]
        assert [m.line for m in kit.workspace.grep(pattern).matches] == expected, pattern
        backtracking = kit.call_tool("grep", {"pattern": pattern + "(?!z)", "limit": 1000})
        # That engine refuses to repeat what is empty.
        if "Target of repeat" not in backtracking.text:
            assert [m.line for m in backtracking.data.matches] == expected, pattern


@pytest.mark.parametrize("seed", range(3))
def test_context_reaches_into_blocks_that_the_index_ruled_out(root, make_kit, seed):
    chance = random.Random(seed)
    # Some lines are longer than a block, so context crosses many, and the last has no ending.
    widths = chance.choices([20, 300, 9000, 40_000], [300, 100, 20, 4], k=1500)
    lines = [f"{'.' * width} mark{chance.randrange(400)}Here" for width in widths]
    plant(root, {"a.txt": "\n".join(["markFirst", *lines, "markLast"])})
    kit, scan = (make_kit(limits=ROOMY, index=index) for index in ["watch", "scan"])
    kit.workspace.warm()
    for _ in range(40):
        args = {
            "pattern": chance.choice(["mark{}Here", "mark{}Here|markFirst|markLast", "k{}.?Her"]),
            "before": chance.choice([0, 1, 7, 200]),
            "after": chance.choice([0, 1, 7, 200]),
            "offset": chance.choice([0, 0, 1, 3]),
            "limit": chance.choice([1, 2, 100]),
        }
        args["pattern"] = args["pattern"].format(chance.randrange(400))
        assert body(kit.call_tool("grep", args)) == body(scan.call_tool("grep", args)), args
