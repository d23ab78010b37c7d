"""The built-in tools: the registry and its sets here, and one module for each tool.

A tool's module is named after it and defines `TOOL`. To add a tool, write that module and put its
name in the sets below.
"""

from importlib import import_module
from typing import Any

from toolroll.tools.definition import Tool

_READ_ONLY = ("read", "list", "glob", "grep")
_DEFAULT = (*_READ_ONLY, "edit", "write", "apply_patch", "bash", "job")

SETS = {
    "read_only": _READ_ONLY,
    "coding": ("read", "edit", "write", "bash", "job"),
    "default": _DEFAULT,
    "all": (*_DEFAULT, "webfetch", "question", "todowrite", "recall"),
}


def load(name: str) -> Tool[Any]:
    """The built-in tool called `name`. A tool that no toolkit offers is never imported."""
    tool: Tool[Any] = import_module(f"{__name__}.{name}").TOOL
    return tool
