"""The tool layer of a coding agent: `Toolkit` for models, `Workspace` for programs."""

from toolroll.config import Config, Sandbox
from toolroll.errors import ErrorCode, ToolError
from toolroll.limits import DEFAULT_LIMITS, Limits
from toolroll.results import ApprovalRequest, ToolResult, ToolSpec
from toolroll.toolkit import Toolkit
from toolroll.toolkit.bound_tool import BoundTool
from toolroll.tools.custom import tool
from toolroll.workspace import Workspace

__all__ = [
    "DEFAULT_LIMITS",
    "ApprovalRequest",
    "BoundTool",
    "Config",
    "ErrorCode",
    "Limits",
    "Sandbox",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Toolkit",
    "Workspace",
    "tool",
]
