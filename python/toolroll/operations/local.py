"""The operations, carried out in this process.

Reads and searches go straight to the native engine. The subsystems behind the other operations are
imported on first use, so that a program which only searches does not pay for them.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from toolroll import _native
from toolroll.changes.facts import Fact
from toolroll.changes.seen import SeenFiles
from toolroll.concurrency import cancellation
from toolroll.concurrency.per_process import PerProcess
from toolroll.config import StrPath, WorkspaceConfig
from toolroll.errors import ToolError, closed_error
from toolroll.operations import (
    AnnotatedMatches,
    DefinitionPage,
    PathInfo,
    Proposal,
    annotating,
    symbols,
)
from toolroll.requests import (
    Annotations,
    ChangeRequest,
    CommandRequest,
    GlobRequest,
    GrepRequest,
    JobRequest,
    ListRequest,
    ReadRequest,
)
from toolroll.results.changes import ChangeResult
from toolroll.results.search import (
    DefinitionResult,
    GlobResult,
    GrepResult,
    IndexStatus,
    ListResult,
    ReadResult,
)
from toolroll.results.shell import Job
from toolroll.storage import suggestions
from toolroll.storage.decoding import read_text

if TYPE_CHECKING:
    from toolroll.changes.service import ChangeService
    from toolroll.recall.notes import Notes
    from toolroll.results.extras import Passage, RecallResult
    from toolroll.shell.outcome import CommandOutcome, Saved
    from toolroll.shell.runner import Shell
    from toolroll.shell.sandbox.enclosure import SandboxEnclosure
    from toolroll.shell.sandbox.policy import Policy
    from toolroll.storage.fsspec.volume import Volume


class LocalOperations:
    """`Operations` on the local disk, or on the fsspec file system given as `backend`.

    `given_root` is the root as the host wrote it, which on a backend may be a URL. `report` is
    told what the workspace learns about its files, so that a later one can `learn` it too.
    """

    def __init__(
        self,
        config: WorkspaceConfig,
        given_root: StrPath,
        report: Callable[[Fact], None] | None = None,
    ) -> None:
        self.config = config
        volume = source = None
        if config.backend is not None:
            from toolroll.storage.fsspec.fsspec_source import FsspecSource
            from toolroll.storage.fsspec.volume import Volume

            volume = Volume(config.backend, os.fspath(given_root), config.root)
            source = FsspecSource(volume)
        policy = None
        if config.sandbox is not None:
            from toolroll.shell.sandbox.policy import Policy

            policy = Policy(config, config.sandbox)
        self._engine = engine = _native.Engine(
            policy.for_file_tools() if policy else config, source
        )
        self._seen = SeenFiles(engine, report)
        # None of these refers back to `self`, so that dropping it frees the index at once.
        self._own_changes = PerProcess(partial(_new_changes, config, engine, volume, self._seen))
        self._own_shell = PerProcess(partial(_new_shell, config, engine, policy))
        self._own_notes = PerProcess(partial(_new_notes, engine))
        self._closed = False
        if policy:
            self._open_sandbox()

    def learn(self, fact: Fact) -> None:
        """Takes in what an earlier workspace reported. An unknown encoding is passed over."""
        with suppress(ToolError):
            self._seen.learn(fact)

    def locate(self, path: StrPath) -> PathInfo:
        location = self._engine.locate(self._host_path(path))
        return PathInfo(location.path, location.resolved, location.kind)

    def read(self, request: ReadRequest) -> ReadResult:
        if self.config.sandbox:
            request = replace(request, path=self._host_path(request.path))
        try:
            found = self._engine.read(request, cancellation.flag())
            page = found.page
        except ToolError as error:
            missing = error.code == "not_found"
            respelled = suggestions.look_alike(self._engine, request.path) if missing else None
            if respelled is None:
                raise suggestions.explain(self._engine, request.path, error) from None
            found = self._engine.read(replace(request, path=respelled), cancellation.flag())
            page = replace(found.page, respelled=True)
        self._seen.note_read(found.location, found.digest, page)
        if request.encoding and found.form and found.form.stated:
            for real in {found.location.real, self._engine.as_stored(found.location).real}:
                self._seen.keep_encoding(real, found.form)
        return page

    def trim_read(self, path: StrPath, offset: int, end: int) -> None:
        with suppress(ToolError):
            self._seen.trim_read(self._engine.locate(path), offset, end)

    def read_definition(self, request: ReadRequest, symbol: str) -> DefinitionPage:
        outline = self.outline(request.path)
        spans = symbols.spans_of(symbols.choose(outline.definitions, symbol), request.offset)
        if not spans:
            return DefinitionPage(outline, None)
        first, last = spans[0]
        limit = min(last - first + 1, request.limit or last)
        return DefinitionPage(outline, self.read(replace(request, offset=first, limit=limit)))

    def read_bytes(self, path: StrPath, max_bytes: int) -> bytes:
        return self._engine.read_bytes(self._engine.locate(self._host_path(path)), max_bytes)

    def read_text(self, path: StrPath, max_bytes: int) -> str:
        location = self._engine.locate(self._host_path(path))
        return read_text(self._engine, location, max_bytes).text

    def list(self, request: ListRequest) -> ListResult:
        if self.config.sandbox:
            request = replace(request, path=self._host_path(request.path))
        try:
            return self._engine.list(request, cancellation.flag())
        except ToolError as error:
            raise suggestions.explain(self._engine, request.path, error) from None

    def glob(self, request: GlobRequest) -> GlobResult:
        if self.config.sandbox:
            request = replace(request, paths=[*map(self._host_path, request.paths)])
        try:
            return self._engine.glob(request, cancellation.flag())
        except ToolError as error:
            raise suggestions.explain(self._engine, request.paths[0], error) from None

    def grep(self, request: GrepRequest) -> GrepResult:
        if self.config.sandbox:
            request = replace(request, paths=[*map(self._host_path, request.paths)])
        try:
            return self._engine.grep(request, cancellation.flag())
        except ToolError as error:
            raise suggestions.explain(self._engine, request.paths[0], error) from None

    def definitions(self, request: GrepRequest) -> DefinitionResult:
        if self.config.sandbox:
            request = replace(request, paths=[*map(self._host_path, request.paths)])
        try:
            return self._engine.definitions(request, cancellation.flag())
        except ToolError as error:
            raise suggestions.explain(self._engine, request.paths[0], error) from None

    def outline(self, path: StrPath) -> DefinitionResult:
        path = self._host_path(path)
        try:
            return self._engine.outline(path, cancellation.flag())
        except ToolError as error:
            raise suggestions.explain(self._engine, path, error) from None

    def grep_annotated(self, request: GrepRequest, wanted: Annotations) -> AnnotatedMatches:
        return annotating.annotate(self._engine, self.grep(request), wanted)

    def warm(self, progress: Callable[[int, int], object] | None) -> IndexStatus:
        self._engine.warm(progress, cancellation.flag())
        return self.status()

    def status(self) -> IndexStatus:
        status, sandbox = self._engine.status(), self._sandbox()
        return replace(status, sandbox=sandbox.protections()) if sandbox else status

    def change(
        self, request: ChangeRequest, *, require_read: bool = False, dry_run: bool = False
    ) -> ChangeResult:
        return self._changes().change(request, require_read=require_read, dry_run=dry_run)

    def propose(self, request: ChangeRequest, *, require_read: bool = False) -> Proposal:
        proposal_id, diff = self._changes().propose(request, require_read=require_read)
        return Proposal(proposal_id, diff)

    def commit(self, proposal_id: int) -> ChangeResult:
        return self._changes().commit(proposal_id)

    def discard(self, proposal_id: int) -> None:
        self._own_changes.get().discard(proposal_id)

    def run(
        self, request: CommandRequest, on_output: Callable[[str], object] | None = None
    ) -> "CommandOutcome":
        shell = self._shell()
        cwd = self._folder(request.cwd) if request.cwd else None
        if request.background:
            return shell.start(request, cwd)
        return shell.run(request, cwd, on_output)

    def job(self, request: JobRequest) -> "CommandOutcome":
        if request.id is None:
            message = f"{request.action} needs an id; action=list shows them."
            raise ToolError("invalid_input", message)
        if request.text and request.action != "input":
            raise ToolError("invalid_input", "text needs action=input.")
        if request.action == "input":
            return self._shell().talk(
                request.id, request.text or "", request.until, request.timeout
            )
        if request.until:
            if request.action != "wait":
                raise ToolError("invalid_input", "until needs action=wait or input.")
            return self._shell().talk(request.id, None, request.until, request.timeout)
        if request.action == "kill":
            return self._shell().kill(request.id)
        return self._shell().read_job(
            request.id, request.timeout if request.action == "wait" else 0
        )

    def jobs(self) -> tuple[Job, ...]:
        return self._shell().jobs()

    def save_output(self, outcome: "CommandOutcome") -> "Saved | None":
        return None if self._closed else self._shell().save_output(outcome)

    def restart_shell(self) -> None:
        self._shell().restart()

    def recall(self, query: str, limit: int | None) -> "RecallResult":
        return self._notes().recall(query, limit)

    def remember(self, text: str) -> "Passage":
        return self._notes().remember(text, self._changes())

    def take_notices(self) -> tuple[str, ...]:
        return ()

    def close(self) -> None:
        self._closed = True
        self._engine.close()
        # The shell stays in place, so that a second `close` also waits for its commands to end.
        if shell := self._own_shell.peek():
            shell.close()
        if notes := self._own_notes.take():
            notes.close()

    def _sandbox(self) -> "SandboxEnclosure | None":
        return self._own_shell.get().sandbox if self.config.sandbox else None

    def _open_sandbox(self) -> None:
        """Makes the sandbox at once, so that a machine which cannot give it raises to the host."""
        try:
            self._shell().connect()
            if sandbox := self._sandbox():
                sandbox.check_required()
        except BaseException:
            self.close()
            raise

    def _host_path(self, path: StrPath) -> StrPath:
        """`path`, or its place on the host if it names a file in the sandbox's own /tmp."""
        shell = self._own_shell.peek()
        return shell.sandbox.host_path(os.fspath(path)) if shell and shell.sandbox else path

    def _changes(self) -> "ChangeService":
        self._require_open()
        return self._own_changes.get()

    def _shell(self) -> "Shell":
        if self.config.backend is not None:
            raise ToolError("invalid_input", "This workspace's backend cannot run commands.")
        self._require_open()
        shell = self._own_shell.get()
        self._require_open()  # A `close` that came meanwhile may have found no shell to close.
        return shell

    def _notes(self) -> "Notes":
        self._require_open()
        return self._own_notes.get()

    def _require_open(self) -> None:
        if self._closed:
            raise closed_error()

    def _folder(self, cwd: StrPath) -> bytes:
        """The real path of a command's working folder."""
        location = self._engine.locate(self._host_path(cwd))
        if location.kind is None:
            missing = ToolError("not_found", f"{location.path} does not exist.")
            raise suggestions.explain(self._engine, cwd, missing)
        if location.kind != "dir":
            raise ToolError("not_a_directory", f"cwd {location.path} is not a folder. Name one.")
        return location.real


def _new_changes(
    config: WorkspaceConfig,
    engine: _native.Engine,
    volume: "Volume | None",
    seen: SeenFiles,
) -> "ChangeService":
    from toolroll.changes.service import ChangeService

    return ChangeService(config, engine, volume, seen)


def _new_shell(config: WorkspaceConfig, engine: _native.Engine, policy: "Policy | None") -> "Shell":
    from toolroll.shell.runner import Shell

    if policy is None:
        return Shell(config, engine.allow_reading)
    from toolroll.shell.sandbox.enclosure import SandboxEnclosure

    sandbox = SandboxEnclosure(policy)
    try:
        engine.allow_reading(sandbox.folder)
        return Shell(config, engine.allow_reading, sandbox)
    except BaseException:
        sandbox.close()
        raise


def _new_notes(engine: _native.Engine) -> "Notes":
    from toolroll.recall.notes import Notes

    return Notes(engine)
