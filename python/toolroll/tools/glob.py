"""The glob tool."""

from typing import Literal

from pydantic import Field

from toolroll.output import Output, pages
from toolroll.tools.arguments import from_limits
from toolroll.tools.definition import Call, Tool
from toolroll.tools.search_arguments import OneOrMore, SearchArguments, explain_miss


class GlobArguments(SearchArguments):
    spellings = {
        "pattern": ("glob", "globs", "patterns", "filepattern", "filemask", "include", "name"),
        "path": ("paths", "folder", "cwd", "root", "searchpath", "targetdirectory"),
        "sort": ("sortby",),
        "include_ignored": ("noignore", "includeignoredfiles"),
    }

    pattern: OneOrMore
    path: OneOrMore | None = Field(None, description="Folder that the pattern is relative to")
    limit: int | None = from_limits("glob_paths")
    offset: int = Field(0, ge=0)
    sort: Literal["path", "mtime"] = Field("path", description="mtime: newest first")
    include_hidden: bool = True
    include_ignored: bool = False


DESCRIPTION = (
    "Find files by glob: * ** ? [a-z] {a,b}, a leading ! excludes. "
    "A pattern without / matches names at any depth. Skips gitignored paths."
)


def run(call: Call, args: GlobArguments) -> Output:
    found = call.workspace.glob(
        args.pattern,
        path=args.path,
        limit=pages.row_limit(call, args.limit, call.limits.glob_paths),
        offset=args.offset,
        sort=args.sort,
        include_hidden=args.include_hidden,
        include_ignored=args.include_ignored,
    )
    output = pages.search_page(
        call,
        found.paths,
        noun="files",
        offset=args.offset,
        truncated=found.truncated,
        coverage=found.coverage,
        hint=None if found.paths else explain_miss(found, args),
    )
    output.data = found
    return output


TOOL = Tool(
    name="glob",
    description=DESCRIPTION,
    arguments=GlobArguments,
    run=run,
    effect="read",
    operation="glob",
)
