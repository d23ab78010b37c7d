"""Searches written as models write them for other tools."""

import pytest

from tests.support import body, ok, plant, refused, rg

TEXT = "".join(f"{'hit' if n in (4, 6, 15) else 'line'} {n}\n" for n in range(1, 20))
FILES = ["a.py", "lib/b.go", "lib/b_test.go", "pkg/a.py", "src/c.ts", "src/d.tsx", "src/x/e.ts"]


@pytest.fixture(autouse=True)
def tree(root):
    plant(root, dict.fromkeys(FILES, TEXT))


@pytest.mark.parametrize(
    ("args", "flags"),
    [
        ({"before": 2, "after": 1}, ["-B2", "-A1"]),
        ({"-A": 3, "-n": True, "output_mode": "content"}, ["-A3"]),
        ({"-B": "2", "-C": 1}, ["-B2", "-C1"]),
        ({"context": 2, "before": 0, "after": 0}, ["-C2"]),
        ({"context": 2, "before": 0, "after": 1}, ["-A1"]),
        ({"after_context": 1, "contextLinesBefore": 2}, ["-A1", "-B2"]),
        ({"type": "go"}, ["-tgo"]),
        ({"type": ["golang", "Python"]}, ["-tgo", "-tpy"]),
        ({"file_type": "tsx"}, ["-g*.tsx"]),
        ({"type": ".py, ts"}, ["-tpy", "-tts"]),
        ({"pattern": "HIT", "case_sensitive": False}, []),
        ({"pattern": "hit", "isRegexp": False, "-n": False}, []),
        ({"-c": True}, ["-c"]),
        ({"-l": True}, ["-l"]),
        ({"path": ["src", "lib"]}, ["lib", "src"]),
        ({"paths": '["src", "src/x", "a.py"]'}, ["a.py", "src"]),
        ({"glob": ["*.py", "src/*.ts"]}, ["-g*.py", "-gsrc/*.ts"]),
        ({"glob": ["*.go", "!*_test.go"]}, ["-g*.go", "-g!*_test.go"]),
        ({"include": "*.go", "exclude": "*_test.go"}, ["-g*.go", "-g!*_test.go"]),
        ({"glob": "*.{ts, tsx}"}, ["-g*.{ts,tsx}"]),
    ],
)
def test_grep_means_what_ripgrep_does(root, kit, args, flags):
    result = kit.call_tool("grep", {"pattern": "hit", **args})
    assert ok(result).split("\n") == [line.decode() for line in rg(root, "-e", "hit", *flags)]


@pytest.mark.parametrize(
    ("args", "paths"),
    [
        ({"pattern": ["*.py", "src/*.ts"]}, ["a.py", "pkg/a.py", "src/c.ts"]),
        ({"pattern": ["lib/*", "!*_test.go"]}, ["lib/b.go"]),
        ({"glob_pattern": "*.ts", "exclude": ["x"]}, ["src/c.ts"]),
        ({"pattern": "a.py", "path": ["pkg", "."]}, ["a.py", "pkg/a.py"]),
        ({"pattern": "{ lib , pkg }/?.*"}, ["lib/b.go", "pkg/a.py"]),
        ({"pattern": "*.go", "target_directory": "lib"}, ["lib/b.go", "lib/b_test.go"]),
    ],
)
def test_glob_takes_lists(kit, args, paths):
    assert ok(kit.call_tool("glob", args)).split("\n") == paths


def test_one_missing_path_does_not_stop_the_others(kit):
    result = kit.call_tool("grep", {"pattern": "hit", "path": ["gone", "pkg"], "mode": "files"})
    assert body(result) == ["pkg/a.py"]
    assert result.metadata["notices"] == ["[incomplete: 1 not searched, gone does not exist]"]
    assert "pkg" in refused(kit.tools["grep"](pattern="x", path=["pkgs", "gone"]), "not_found")
    refused(kit.tools["grep"](pattern="x", path=["pkg", ".."]), "path_escape")


@pytest.mark.parametrize("args", [{"path": [1]}, {"type": "nonsense"}, {"path": ["."] * 1001}])
def test_bad_lists_and_types_are_refused(kit, args):
    refused(kit.call_tool("grep", {"pattern": "hit", **args}), "invalid_input")
