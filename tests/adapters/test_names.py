"""The public names, which stay for good, and what importing them costs."""

import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

import toolroll.adapters

TURN = {"call_tools": "(kit, response)", "acall_tools": "(kit, response)"}
NATIVE = "(kit, *, native=False)"
NATIVE_TURN = dict.fromkeys(TURN, "(kit, response, *, native=False)")
PUBLIC = {
    "": dict.fromkeys(TURN, "(kit, calls)"),
    "anthropic": {
        **dict.fromkeys(["tools", "runner_tools", "async_runner_tools"], NATIVE),
        **NATIVE_TURN,
    },
    "openai": {"tools": NATIVE, **NATIVE_TURN},
    "openai_chat": {"tools": "(kit)", **TURN},
    "gemini": {"tools": "(kit)", **TURN},
    "openai_agents": {"tools": NATIVE},
    "pydantic_ai": {"toolset": "(kit)"},
    "langchain": {"tools": "(kit)"},
    "deepagents": {"backend": "(kit)"},
    "mcp": {"server": "(kit)", "serve": "(kit)"},
}
NEED_AN_EXTRA = ("pydantic_ai", "openai_agents", "langchain", "deepagents", "mcp")
FRAMEWORKS = "anthropic openai google agents pydantic_ai langchain_core langgraph deepagents mcp"


def bare(function):
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_public_modules_are_these():
    found = {module.name for module in pkgutil.iter_modules(toolroll.adapters.__path__)}
    assert {name for name in found if name[0] != "_"} == PUBLIC.keys() - {""}


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if sys.version_info >= (3, 11) or name != "deepagents"]
)
def test_a_module_exports_exactly_these_functions(name):
    module = import_module(f"toolroll.adapters.{name}".rstrip("."))
    assert {export: bare(getattr(module, export)) for export in module.__all__} == PUBLIC[name]


def test_the_providers_modules_work_without_any_sdk(root):
    done = python(f"""
import sys
sys.modules.update(dict.fromkeys({FRAMEWORKS.split()}))
import toolroll
assert "toolroll.adapters" not in sys.modules
from toolroll.adapters import anthropic, gemini, openai, openai_chat
with toolroll.Toolkit({str(root)!r}) as kit:
    for adapter in (anthropic, gemini, openai, openai_chat):
        assert adapter.tools(kit) and adapter.call_tools(kit, []) == []
""")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("code", "extra"),
    [
        *((f"import toolroll.adapters.{n}", n.replace("_", "-")) for n in NEED_AN_EXTRA),
        ("from toolroll.adapters import anthropic; anthropic.runner_tools(None)", "anthropic"),
        ("from toolroll.cli import main; sys.exit(main(['serve']))", "mcp"),
    ],
)
def test_a_missing_framework_names_its_extra(code, extra):
    done = python(f"import sys; sys.modules.update(dict.fromkeys({FRAMEWORKS.split()})); {code}")
    assert done.returncode != 0 and f"install toolroll[{extra}]" in done.stderr.splitlines()[-1]
