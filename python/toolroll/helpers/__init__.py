"""Codebuff's ToolHelpers as plain functions. docs/helpers.md describes them.

Any thread may call them. A failure is a value, `errorMessage` or a marker. Only a path or pattern
of the wrong type raises.
"""

from toolroll.helpers._change_file import change_file, run_file_change_hooks
from toolroll.helpers._code_search import code_search
from toolroll.helpers._get_files import get_files
from toolroll.helpers._listing import glob, list_directory
from toolroll.helpers._terminal import job, run_terminal_command
from toolroll.helpers.workspaces import close

__all__ = [
    "change_file",
    "close",
    "code_search",
    "get_files",
    "glob",
    "job",
    "list_directory",
    "run_file_change_hooks",
    "run_terminal_command",
]
