"""Which tools a toolkit offers."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from toolroll import web
from toolroll.config import WorkspaceConfig, strings
from toolroll.profiles import Profile
from toolroll.tools.custom import CustomTool
from toolroll.tools.definition import Tool

Choice = str | CustomTool[..., Any]


class _LazyTools(Mapping[str, Tool[Any]]):
    """Tools by name. One that `chosen` has as None is loaded when it is first asked for."""

    def __init__(self, profile: Profile, chosen: dict[str, Tool[Any] | None]) -> None:
        self._load = profile.load
        self._tools = chosen

    def __getitem__(self, name: str) -> Tool[Any]:
        tool = self._tools[name]
        if tool is None:
            tool = self._tools[name] = self._load(name)
        return tool

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)


def select(
    profile: Profile,
    config: WorkspaceConfig,
    tools: str | Iterable[Choice],
    exclude: str | Iterable[str],
) -> Mapping[str, Tool[Any]]:
    """The chosen tools by name, in order.

    A set leaves out what cannot be served here; naming such a tool is an error. A custom tool
    takes the place of a built-in one of its name.
    """
    known = profile.sets["all"]
    chosen: dict[str, Tool[Any] | None] = {}
    for choice in [tools] if isinstance(tools, str) else tools:
        if isinstance(choice, CustomTool):
            name = choice.definition.name
            if chosen.get(name) is not None:
                raise ValueError(f"two custom tools are named {name!r}")
            chosen[name] = choice.definition
        elif not isinstance(choice, str):
            raise TypeError(f"{choice!r} is not a tool: decorate it with @tool")
        elif choice in profile.sets:
            for name in profile.sets[choice]:
                if not _obstacle(profile, name, config):
                    chosen.setdefault(name, None)
        elif choice not in known:
            raise ValueError(f"no tool or set {choice!r}; choose from {[*profile.sets, *known]}")
        elif obstacle := _obstacle(profile, choice, config):
            raise ValueError(f"{choice} {obstacle}")
        else:
            chosen.setdefault(choice, None)
    for name in strings(exclude):
        if name not in known and name not in chosen:
            raise ValueError(f"cannot exclude {name!r}: no such tool")
        chosen.pop(name, None)
    return _LazyTools(profile, chosen)


def _obstacle(profile: Profile, name: str, config: WorkspaceConfig) -> str | None:
    """Why a tool cannot be offered here, if it cannot."""
    if config.backend is None and name in profile.without_extras:
        return None
    tool = profile.load(name)
    if tool.requires == "shell" and config.backend is not None:
        return "needs the local backend"
    if tool.requires == "web" and not web.is_installed():
        return "needs an extra: install toolroll[web]"
    return None
