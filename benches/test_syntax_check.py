"""What the syntax check adds to an edit of a file of 1,000 lines."""

import statistics
import time

import pytest

from toolroll import Toolkit

# Five lines of each language, with `N` for a number.
BLOCKS = {
    "py": "def step_N(value, scale=2):\n    if value > N:\n        return f(value, [N, 'a'])\n"
    "    return {'key': value * scale}\n\n",
    "ts": "function step_N(value: number): Map<string, number> {\n  if (value > N)\n"
    "    return f(value, [N, 'a']);\n  return new Map([['key', value * 2]]);\n}\n",
    "toml": "[step_N]\nname = 'a'\nvalues = [N, 2, 3]\nmore = { key = true }\n\n",
    "go": 'func step_N(value int) int {\n\tif value > N {\n\t\treturn f(value, "a")\n\t}\n}\n',
}


def edit_milliseconds(kit, path, text, new):
    path.write_text(text)
    arguments = {"path": path.name, "old_string": "step_100", "new_string": new}
    started = time.perf_counter()
    result = kit.call_tool("edit", arguments)
    elapsed = time.perf_counter() - started
    assert bool(result.metadata["syntax_errors"]) == ("(" in new and path.suffix != ".txt")
    return elapsed * 1000


@pytest.mark.parametrize("new", ["renamed", "(broken"])
@pytest.mark.parametrize("extension", BLOCKS)
def test_what_the_check_adds(benchmark, note, tmp_path, extension, new):
    text = "".join(BLOCKS[extension].replace("N", str(n)) for n in range(200))
    kit = Toolkit(tmp_path)
    added = []

    def edit_both():
        checked = edit_milliseconds(kit, tmp_path / f"a.{extension}", text, new)
        added.append(checked - edit_milliseconds(kit, tmp_path / "a.txt", text, new))

    benchmark.pedantic(edit_both, rounds=51)
    note(added_ms=statistics.median(added))
