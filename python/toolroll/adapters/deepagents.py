"""deepagents: a backend, on which its own file tools and `execute` run."""

import mimetypes
from collections.abc import Callable, Coroutine
from datetime import datetime, timezone
from functools import partial, wraps
from typing import Any, TypeVar

from toolroll.adapters import _deepagents_tools as tools
from toolroll.adapters import _langchain_replies, _sdk
from toolroll.adapters._tool_calls import ToolCall, offered, vendor_call
from toolroll.concurrency import threads
from toolroll.errors import ToolError
from toolroll.output.matches import marked_text
from toolroll.results import ToolResult
from toolroll.results.search import Entry, ReadResult
from toolroll.toolkit import Toolkit
from toolroll.tools import write
from toolroll.tools.definition import Operation, Tool
from toolroll.workspace import operations_of

with _sdk.needs("deepagents", python="3.11"):
    from deepagents.backends import protocol
    from deepagents.backends.utils import _get_file_type
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import ensure_config
    from langgraph._internal._constants import CONFIG_KEY_READ

__all__ = ["backend"]

R = TypeVar("R")

_TIMED_OUT = 124
_TRANSFER_ERRORS: dict[str | None, str] = {
    "not_found": "file_not_found",
    "not_a_file": "is_directory",
    "denied": "permission_denied",
    "path_escape": "invalid_path",
}


def backend(kit: Toolkit) -> protocol.BackendProtocol:
    """An agent's `backend`, in which `/` is the toolkit's root.

    The agent gets `execute` if the toolkit has bash, and `delete` if it has apply_patch. Any other
    operation whose tool the toolkit lacks is an error.
    """
    # deepagents tells what a backend can do by its class.
    abilities: dict[Operation, type] = {"bash": _Executing, "apply_patch": _Deleting}
    bases = [base for operation, base in abilities.items() if offered(kit, operation)]
    made: protocol.BackendProtocol = type("ToolrollBackend", (*bases, _Files), {})(kit)
    return made


def _off_loop(method: Callable[..., R]) -> Callable[..., Coroutine[Any, Any, R]]:
    """The async twin of a method. Unlike the protocol's own, cancelling it stops the work."""

    @wraps(method)
    async def twin(*args: Any, **kwargs: Any) -> R:
        return await threads.in_thread(partial(method, *args, **kwargs))

    return twin


class _Files(protocol.BackendProtocol):
    """The file operations, which every backend has."""

    def __init__(self, kit: Toolkit) -> None:
        self._kit = kit

    def ls(self, path: str) -> protocol.LsResult:
        result = self._call("list", tools.LIST, path=self._workspace_path(path))
        if result.is_error:
            return protocol.LsResult(error=result.text)
        return protocol.LsResult(entries=[_info(entry) for entry in result.data.entries])

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
        if limit <= 0:
            nothing = protocol.FileData(content="", encoding="utf-8")
            return protocol.ReadResult(file_data=nothing, no_lines_requested=True)
        window = {"offset": max(offset, 0) + 1, "limit": limit}
        result = self._call("read", tools.READ, path=self._workspace_path(file_path), **window)
        return protocol.ReadResult(result.text) if result.is_error else _page(result.data)

    def glob(self, pattern: str, path: str | None = None) -> protocol.GlobResult:
        where = self._workspace_path(path or "/")
        result = self._call("glob", tools.GLOB, pattern=_anchored(pattern), path=where)
        if result.is_error:
            return protocol.GlobResult(error=result.text)
        found = result.data
        matches = [protocol.FileInfo(path=_agent_path(path), is_dir=False) for path in found.paths]
        if found.truncated:
            return protocol.GlobResult(None, matches, True, "budget")
        if found.coverage.skipped:
            return protocol.GlobResult(None, matches, True, "unreadable")
        return protocol.GlobResult(None, matches)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> protocol.GrepResult:
        among = {
            "path": self._workspace_path(path or "/"),
            "glob": _anchored(glob) if glob else glob,
        }
        result = self._call("grep", tools.GREP, pattern=pattern, limit=max_count, **among)
        if result.is_error:
            return protocol.GrepResult(error=result.text)
        matches = [
            protocol.GrepMatch(path=_agent_path(line.path), line=line.line, text=marked_text(line))
            for line in result.data.matches
        ]
        return protocol.GrepResult(matches=matches, truncated=result.data.truncated)

    def write(self, file_path: str, content: str) -> protocol.WriteResult:
        result = self._call(
            "write", write.TOOL, path=self._workspace_path(file_path), content=content
        )
        if result.is_error:
            return protocol.WriteResult(error=result.text)
        return protocol.WriteResult(path=file_path)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> protocol.EditResult:
        change = {"old_string": old_string, "new_string": new_string, "replace_all": replace_all}
        result = self._call("edit", tools.EDIT, path=self._workspace_path(file_path), **change)
        if result.is_error:
            return protocol.EditResult(error=result.text)
        return protocol.EditResult(path=file_path, occurrences=result.data.replacements)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[protocol.FileUploadResponse]:
        responses = []
        for path, content in files:
            result = self._call(
                "write", tools.UPLOAD, path=self._workspace_path(path), content=content
            )
            responses.append(protocol.FileUploadResponse(path, _transfer_error(result)))
        return responses

    def download_files(self, paths: list[str]) -> list[protocol.FileDownloadResponse]:
        results = (self._call("read", tools.DOWNLOAD, path=self._workspace_path(p)) for p in paths)
        return [
            protocol.FileDownloadResponse(path, result.data, _transfer_error(result))
            for path, result in zip(paths, results, strict=True)
        ]

    als, aread, aglob, agrep = _off_loop(ls), _off_loop(read), _off_loop(glob), _off_loop(grep)
    awrite, aedit = _off_loop(write), _off_loop(edit)
    aupload_files, adownload_files = _off_loop(upload_files), _off_loop(download_files)

    def _call(self, operation: Operation, tool: Tool[Any], **args: Any) -> ToolResult:
        return (_refusal() or vendor_call(self._kit, operation, tool, args)).run(self._kit)

    def _workspace_path(self, path: str) -> str:
        """The workspace's path for one of the agent's, to which `/` is the root."""
        inside = path.lstrip("/") or "."
        return f"./{inside}" if inside.startswith("~") else inside


class _Deleting(_Files):
    """Adds `delete`, for a toolkit that has apply_patch."""

    def delete(self, file_path: str) -> protocol.DeleteResult:
        result = self._call("apply_patch", tools.DELETE, path=self._workspace_path(file_path))
        if result.is_error:
            return protocol.DeleteResult(error=result.text)
        return protocol.DeleteResult(path=file_path)

    adelete = _off_loop(delete)


class _Executing(_Files, protocol.SandboxBackendProtocol):
    """Adds `execute`, for a toolkit that has bash."""

    def __init__(self, kit: Toolkit) -> None:
        super().__init__(kit)
        self._saved: set[str] = set()

    @property
    def id(self) -> str:
        return f"toolroll:{self._kit.config.root}"

    def execute(self, command: str, *, timeout: int | None = None) -> protocol.ExecuteResponse:
        # To deepagents 0 means no timeout, which here is the longest allowed.
        seconds = self._kit.config.limits.bash_max_seconds if timeout == 0 else timeout
        result = self._call("bash", tools.EXECUTE, command=command, timeout=seconds)
        if result.is_error:
            return protocol.ExecuteResponse(result.text, 1)
        if saved := result.data.output_path:
            self._saved.add(saved)
        code = _TIMED_OUT if result.data.timed_out else result.data.exit_code
        return protocol.ExecuteResponse(_sdk.text(result), code, result.metadata["truncated"])

    aexecute = _off_loop(execute)

    def _workspace_path(self, path: str) -> str:
        """The workspace's path for one of the agent's, or for a real one that a command showed.

        Those are the paths of saved output, and paths in the root. A root such as /app that holds a
        folder app makes the latter ambiguous; then `/` wins.
        """
        root = str(self._kit.config.root)
        in_root = f"{path}/".startswith(f"{root}/") and not self._is_folder(root + root)
        return path if in_root or path in self._saved else super()._workspace_path(path)

    def _is_folder(self, path: str) -> bool:
        try:
            return operations_of(self._kit.workspace).locate(path).kind == "dir"
        except ToolError:
            return False


def _refusal() -> ToolCall | None:
    """The refusal for the running tool call, if the model did not finish the reply that made it.

    A backend is told nothing of the call, so this reads the graph's state, as deepagents' own
    `StateBackend` does. What middleware does outside the tools node is not the model's call.
    """
    config = ensure_config()
    read_state = config["configurable"].get(CONFIG_KEY_READ)
    if read_state is None or config["metadata"].get("langgraph_node") != "tools":
        return None
    for message in reversed(read_state(["messages"], False).get("messages") or ()):
        if isinstance(message, AIMessage):
            return _langchain_replies.refusal(message)
    return None


def _agent_path(path: str) -> str:
    return "/" + path.lstrip("/")


def _anchored(pattern: str) -> str:
    """`pattern` with `./` for a leading slash, which in deepagents ties it to the folder."""
    return f".{pattern}" if pattern.startswith("/") else pattern


def _info(entry: Entry) -> protocol.FileInfo:
    is_dir = entry.kind == "dir"
    path = _agent_path(entry.path)
    info = protocol.FileInfo(path=f"{path}/" if is_dir else path, is_dir=is_dir)
    if entry.size is not None:
        info["size"] = entry.size
    if entry.mtime is not None:
        info["modified_at"] = datetime.fromtimestamp(entry.mtime, timezone.utc).isoformat()
    return info


def _page(page: ReadResult) -> protocol.ReadResult:
    """A page or an image as deepagents' result, or an error if its name belies its type.

    The middleware types content by its file name, and a wrong type ends the conversation.
    """
    if image := page.image:
        if not image.data:
            return protocol.ReadResult("The image is too large. Shrink a copy and read that.")
        if mimetypes.guess_type(page.path)[0] != image.media_type:
            return protocol.ReadResult(f"This is {image.media_type}. Read a copy named as such.")
        return protocol.ReadResult(None, {"content": image.base64, "encoding": "base64"})
    if page.size and _get_file_type(page.path) != "text":
        return protocol.ReadResult("This is text, despite its name. Use grep, or read a .txt copy.")
    text = protocol.FileData(content=page.text, encoding="utf-8")
    if page.total_lines == 0:
        return protocol.ReadResult(None, text)
    if not page.lines:
        return protocol.ReadResult(
            f"offset is past the end: the file has {page.total_lines} lines."
        )
    end = page.offset + len(page.lines) - 1
    return protocol.ReadResult(
        None, text, page.total_lines, page.offset, end, end if page.next_offset else None
    )


def _transfer_error(result: ToolResult) -> str | None:
    return _TRANSFER_ERRORS.get(result.error, result.text) if result.is_error else None
