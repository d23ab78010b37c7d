"""Which tools a toolkit offers."""

from collections.abc import Iterable
from typing import Any

from toolroll import web
from toolroll.config import WorkspaceConfig, strings
from toolroll.profiles import Profile
from toolroll.tools.custom import CustomTool
from toolroll.tools.definition import Tool

Choice = str | CustomTool[..., Any]


def select(
    profile: Profile,
    config: WorkspaceConfig,
    tools: str | Iterable[Choice],
    exclude: str | Iterable[str],
) -> dict[str, Tool[Any]]:
    """The chosen tools by name, in order.

    A set leaves out what cannot be served here; naming such a tool is an error. A custom tool
    takes the place of a built-in one of its name.
    """
    known = profile.sets["all"]
    chosen: dict[str, Tool[Any]] = {}
    for choice in [tools] if isinstance(tools, str) else tools:
        if isinstance(choice, CustomTool):
            name = choice.definition.name
            if name in chosen and chosen[name].source == "custom":
                raise ValueError(f"two custom tools are named {name!r}")
            chosen[name] = choice.definition
        elif not isinstance(choice, str):
            raise TypeError(f"{choice!r} is not a tool: decorate it with @tool")
        elif choice in profile.sets:
            for tool in map(profile.load, profile.sets[choice]):
                if not _obstacle(tool, config):
                    chosen.setdefault(tool.name, tool)
        elif choice not in known:
            raise ValueError(f"no tool or set {choice!r}; choose from {[*profile.sets, *known]}")
        else:
            tool = profile.load(choice)
            if obstacle := _obstacle(tool, config):
                raise ValueError(f"{choice} {obstacle}")
            chosen.setdefault(choice, tool)
    for name in strings(exclude):
        if name not in known and name not in chosen:
            raise ValueError(f"cannot exclude {name!r}: no such tool")
        chosen.pop(name, None)
    return chosen


def _obstacle(tool: Tool[Any], config: WorkspaceConfig) -> str | None:
    """Why `tool` cannot be offered here, if it cannot."""
    if tool.requires == "shell" and config.backend is not None:
        return "needs the local backend"
    if tool.requires == "web" and not web.is_installed():
        return "needs an extra: install toolroll[web]"
    return None
