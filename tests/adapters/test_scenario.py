"""One piece of work through every integration: a rename in a repository of CRLF and LF files."""

import shlex
import sys

import pytest

from tests.adapters.drivers import ALL, each
from tests.adapters.providers import Anthropic, Chat, Gemini, Responses, example
from tests.support import git, plant

FILES = {
    "shop/prices.py": b"# Prices.\r\n\r\n\r\ndef total_of(prices):\r\n    return sum(prices)\r\n",
    "shop/cart.py": b"from shop.prices import total_of\n\nDUE = total_of([1, 2])\n",
    "test_shop.py": (
        b"import unittest\r\n\nfrom shop import cart, prices\r\n\n\n"
        b"class Shop(unittest.TestCase):\n    def test_due(self):\n"
        b"        self.assertEqual(cart.DUE, prices.sum_of([3]))\n"
    ),
    ".gitignore": b"build/\n",
    "build/old.py": b"total_of = None\n",
}
TESTS = f"{shlex.quote(sys.executable)} -B -m unittest"


class Functions:
    def search(self, text):
        return "grep", {"pattern": text}

    def read(self, path, first, count):
        return "read", {"path": path, "offset": first, "limit": count}

    def rename(self, path):
        change = {"old_string": "total_of", "new_string": "sum_of", "replace_all": True}
        return [("edit", {"path": path, **change})]

    def run(self, command):
        return "bash", {"command": command}


class AnthropicNative(Functions):
    def read(self, path, first, count):
        return self.editor("view", path, view_range=[first, first + count - 1])

    def rename(self, path):
        lines = [line for line in FILES[path].decode().splitlines() if "total_of" in line]
        return [
            self.editor("str_replace", path, old_str=old, new_str=old.replace("total_of", "sum_of"))
            for old in lines
        ]

    def editor(self, command, path, **args):
        return "str_replace_based_edit_tool", {"command": command, "path": path, **args}


class OpenAINative(Functions):
    def rename(self, path):
        lines = [line for line in FILES[path].decode().splitlines() if "total_of" in line]
        diff = "".join(f"@@\n-{old}\n+{old.replace('total_of', 'sum_of')}\n" for old in lines)
        return [("apply_patch_call", {"type": "update_file", "path": path, "diff": diff})]

    def run(self, command):
        return "shell_call", {"commands": [command]}


class DeepAgents:
    def search(self, text):
        return "grep", {"pattern": text, "output_mode": "content"}

    def read(self, path, first, count):
        return "read_file", {"file_path": f"/{path}", "offset": first - 1, "limit": count}

    def rename(self, path):
        change = {"old_string": "total_of", "new_string": "sum_of", "replace_all": True}
        return [("edit_file", {"file_path": f"/{path}", **change})]

    def run(self, command):
        return "execute", {"command": command}


def dialect(name):
    if name.endswith("native"):
        return AnthropicNative() if name.startswith("anthropic") else OpenAINative()
    return DeepAgents() if name.startswith("deepagents") else Functions()


@each(ALL)
def test_a_symbol_is_found_renamed_and_tested(name, kit, root):
    plant(root, FILES)
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start")
    say = dialect(name)
    script = [
        [say.search("total_of")],
        [say.read("shop/price.py", 4, 2)],
        [say.read("shop/prices.py", 4, 2)],
        [*say.rename("shop/prices.py"), *say.rename("shop/cart.py")],
        [say.run(TESTS)],
        [say.search("total_of"), say.search("sum_of")],
    ]

    found, mistaken, around, *edits, tested, old, new = ALL[name](kit, script)

    assert found.text.count("total_of") == 3
    assert "shop/prices.py" in found.text and "build" not in found.text
    assert mistaken.failed is not False
    assert "not_found" in mistaken.text and "shop/prices.py" in mistaken.text
    assert "def total_of(prices):\n" in around.text and "return sum(prices)" in around.text
    assert "Prices." not in around.text
    assert not any(edit.failed or '"error"' in edit.text for edit in edits)
    assert "Ran 1 test" in tested.text and "\nOK" in tested.text
    assert "no matches" in old.text.lower()
    assert new.text.count("sum_of") == 4
    changed = ["shop/cart.py", "shop/prices.py"]
    assert git(root, "status", "--short").decode().splitlines() == [f" M {p}" for p in changed]
    for path in changed:
        assert (root / path).read_bytes() == FILES[path].replace(b"total_of", b"sum_of")


@each(["anthropic", "openai", "openai chat", "gemini"])
@pytest.mark.parametrize(("reply", "written"), [("y", True), ("", False)])
def test_an_example_runs_as_a_program_and_asks_first(
    name, reply, written, root, monkeypatch, capsys
):
    kind = {"anthropic": Anthropic, "openai": Responses, "openai chat": Chat, "gemini": Gemini}[
        name
    ]
    provider = kind([[("write", {"path": "a.txt", "content": "hi\n"})]])
    monkeypatch.setattr("builtins.input", lambda prompt: reply)
    monkeypatch.setattr(sys, "argv", [kind.EXAMPLE, "some-model", "Write a file"])
    monkeypatch.chdir(root)
    with provider.serving() as url:
        monkeypatch.setattr(kind.CLIENT, lambda: kind.client(url))
        example(kind.EXAMPLE, "__main__")
    assert capsys.readouterr().out == "done\n"
    assert (root / "a.txt").exists() == written
