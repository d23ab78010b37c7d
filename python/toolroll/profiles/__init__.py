"""Profiles: another system's tool names, arguments and output forms, on toolroll's operations.

Each profile's module defines `PROFILE`. The private modules hold what several of them share.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from toolroll import tools
from toolroll.config import WorkspaceOptions
from toolroll.errors import ErrorCode, ToolError
from toolroll.limits import DEFAULT_LIMITS, Limits
from toolroll.tools.definition import Tool

NAMES = ("toolnexus", "edge-pi", "clarvis", "nah")

# For a limit that a system does not have. `max_output_bytes` still holds.
UNLIMITED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Which tools exist, and how they speak.

    `sets` holds at least "default" and "all". `load` gives a tool of "all" by its name. `options`
    and `require_read_before_write` are defaults for the host's. `codes` renames error codes.
    `error_text` replaces the JSON envelope; it gets the tool's name.
    """

    sets: Mapping[str, Sequence[str]]
    load: Callable[[str], Tool[Any]]
    # Tools that need no optional install, and so can be offered before they are loaded.
    without_extras: Sequence[str] = ()
    options: WorkspaceOptions = field(default_factory=WorkspaceOptions)
    require_read_before_write: bool = False
    codes: Mapping[ErrorCode, ErrorCode] = field(default_factory=dict)
    error_text: Callable[[str, ToolError], str] | None = None

    def merged_options(self, given: WorkspaceOptions) -> WorkspaceOptions:
        """The host's options over the profile's: `env` by variable and `limits` by field."""
        own = self.options
        merged: WorkspaceOptions = {**own, **given}
        if own_env := own.get("env"):
            merged["env"] = {**own_env, **(given.get("env") or {})}
        if "limits" in own and isinstance(limits := given.get("limits"), Limits):
            merged["limits"] = _merged_limits(limits, onto=own["limits"])
        return merged

    def with_own_code(self, error: ToolError) -> ToolError:
        """`error` with the code that this system has for it."""
        code = self.codes.get(error.code)
        return ToolError(code, error.message, **error.details) if code else error


def _merged_limits(limits: Limits, *, onto: Limits) -> Limits:
    """The profile's limits `onto`, with each field that the host moved from its default.

    `max_output_bytes` is always the host's, since a profile's may be larger.
    """
    changed = {k: v for k, v in vars(limits).items() if v != getattr(DEFAULT_LIMITS, k)}
    return replace(onto, **{**changed, "max_output_bytes": limits.max_output_bytes})


_OWN = Profile(sets=tools.SETS, load=tools.load, without_extras=tools.SETS["default"])


def named(name: str | None) -> Profile:
    """The profile called `name`, or toolroll's own."""
    if name is None:
        return _OWN
    if name not in NAMES:
        raise ValueError(f"profile must be one of {NAMES}, not {name!r}")
    profile: Profile = import_module(f"toolroll.profiles.{name.replace('-', '_')}").PROFILE
    return profile
