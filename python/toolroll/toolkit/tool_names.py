"""Finding the tool that a model means, when it uses another agent's name for it."""

from collections.abc import Mapping
from typing import Any

from toolroll.tools.arguments import spelling_key
from toolroll.tools.definition import Operation, Tool

# Other agents' names for each operation, after `spelling_key`. A name as general as `search` or
# `run` is left out, since a host may have a tool of its own by that name.
_NAMES: dict[Operation, tuple[str, ...]] = {
    "read": ("read", "readfile", "fileread", "view", "viewfile", "readtextfile"),
    "list": ("list", "ls", "listdir", "listdirectory", "listfiles"),
    "glob": ("glob", "findfiles", "globfilesearch", "globsearch"),
    "grep": ("grep", "rg", "ripgrep", "grepsearch", "grepfiles", "searchfilecontent", "codesearch"),
    "edit": ("edit", "editfile", "fileedit", "multiedit", "strreplace", "replace", "searchreplace"),
    "write": ("write", "writefile", "filewrite", "writetofile", "createfile"),
    "apply_patch": ("applypatch", "patch"),
    "bash": (
        *("bash", "shell", "shellcommand", "execcommand", "executebash", "executecommand"),
        *("runcommand", "runshellcommand", "runterminalcmd", "runterminalcommand", "runinterminal"),
    ),
}
_OPERATIONS = {name: operation for operation, names in _NAMES.items() for name in names}


def find(tools: Mapping[str, Tool[Any]], name: object) -> Tool[Any] | None:
    """The one of `tools` that `name` stands for, if any.

    An offered name comes first, then one in another case or style, and only then another agent's
    name. So a custom tool is never passed over for a built-in one.
    """
    if not isinstance(name, str):
        return None
    if name in tools:
        return tools[name]
    # These are the namespaces in which OpenAI's and Google's models see every function.
    key = spelling_key(name.removeprefix("functions.").removeprefix("default_api."))
    if alike := [tool for tool in tools.values() if spelling_key(tool.name) == key]:
        return alike[0] if len(alike) == 1 else None
    operation = _OPERATIONS.get(key)
    return next(
        (tool for tool in tools.values() if operation and tool.operation == operation), None
    )
