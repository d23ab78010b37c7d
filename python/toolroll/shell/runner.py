"""The shell of one workspace: it runs commands, and keeps their jobs and saved output."""

import errno
import math
import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.config import WorkspaceConfig
from toolroll.errors import ToolError
from toolroll.requests import CommandRequest
from toolroll.results.shell import Job
from toolroll.shell.capture import Recorder
from toolroll.shell.interrupts import sheltered
from toolroll.shell.invocation import Invoker
from toolroll.shell.jobs import MAY_SURVIVE, Jobs
from toolroll.shell.outcome import CommandOutcome, Listener, Saved
from toolroll.shell.process import Process, ending
from toolroll.shell.saved_output import Folder, Spill
from toolroll.shell.session import Carried
from toolroll.shell.streams import clean
from toolroll.shell.supervisor_client import Link

# How long processes that outlive the shell get to finish, such as the tee of `> >(tee log)`.
_LINGER_SECONDS = 0.1
# How long a shell that was never closed holds up exit. The supervisor finishes the work alone.
_UNCLOSED_SECONDS = 0.2
_LOST_OUTPUT_BYTES = 4000


class Shell:
    """Runs commands. It starts nothing until the first, and any thread may call it.

    `allow_reading` is given each folder of saved output. A method's `cwd` is absolute and already
    confined; None is the root, or the session's folder.
    """

    def __init__(self, config: WorkspaceConfig, allow_reading: Callable[[str], None]) -> None:
        limits = config.limits
        self._root = os.fsencode(config.root)
        self._persistent = config.persistent_shell
        self._capture_bytes = limits.bash_capture_bytes
        self._launched = bool(config.launcher)
        self._invoke = Invoker(config)
        self._carried = Carried(self._root)
        self._jobs = Jobs(limits.max_jobs)
        self._link = Link(limits.kill_grace_seconds)
        adopt = partial(_adopt, self._link, allow_reading)
        self._folder = Folder(config.root, limits.bash_spill_bytes, adopt)
        weakref.finalize(self, self._link.close, _UNCLOSED_SECONDS)

    def run(
        self, request: CommandRequest, cwd: bytes | None, listener: Listener | None
    ) -> CommandOutcome:
        """Returns when the shell exits or is ended. What it left running becomes a job."""
        process, notices = self._prepare(request, cwd)
        work = partial(self._run, request, process, notices)
        return sheltered(work, listener, process.stop)

    def start(self, request: CommandRequest, cwd: bytes | None) -> CommandOutcome:
        """Starts a job."""
        process, notices = self._prepare(request, cwd)
        job = sheltered(lambda _: self._start(request, process), None, process.stop)
        return CommandOutcome(job=job, notices=notices)

    def read_job(self, job: str, wait_seconds: float | None) -> CommandOutcome:
        """A job's output since it was last read, once the job or the wait has ended."""
        return self._jobs.find(job).look(wait_seconds)

    def kill(self, job: str) -> CommandOutcome:
        """Ends a job, and then reads it."""
        found = self._jobs.find(job)
        found.process.stop()
        return found.look(None)

    def jobs(self) -> tuple[Job, ...]:
        """The jobs that are running or ended lately, oldest first."""
        return self._jobs.states()

    def save_output(self, outcome: CommandOutcome) -> Saved | None:
        """A file of all that the command has printed, or None if it cannot be made."""
        if outcome.output.omitted:
            return outcome.saved
        if outcome.job is not None:
            try:
                return self._jobs.find(outcome.job.id).process.recorder.save()
            except ToolError:
                return None
        spill = Spill(self._folder, hold_bytes=0)
        spill.add(outcome.output.head)
        spill.finish()
        return spill.save()

    def restart(self) -> None:
        """Forgets the session's folder and exports. Jobs go on."""
        self._carried.forget()

    def close(self) -> None:
        """Ends every command and removes every saved file."""
        self._link.close(self._link.stop_seconds)
        self._jobs.join()

    def _prepare(
        self, request: CommandRequest, cwd: bytes | None
    ) -> tuple[Process, tuple[str, ...]]:
        """A process, not yet started, and a notice if it cannot have the session's folder."""
        self._check_open()
        persistent = self._persistent if request.persistent is None else request.persistent
        start_in, exports, notices = (
            self._carried.start(cwd) if persistent else (cwd or self._root, {}, ())
        )
        reports = persistent and not request.background
        invocation = self._invoke(request, start_in, exports, reports)
        keep_bytes = min(request.keep_bytes or self._capture_bytes, self._capture_bytes)
        recorder = Recorder(keep_bytes, Spill(self._folder, keep_bytes))
        return Process(self._link, invocation, recorder), notices

    def _run(
        self,
        request: CommandRequest,
        process: Process,
        notices: tuple[str, ...],
        listener: Listener | None,
    ) -> CommandOutcome:
        with _ended_on_error(process):
            with self._starting():
                process.start()
            outcome = self._follow(process, request.timeout, listener)
            if process.invocation.reports:
                moved = bool(request.cwd) or bool(notices)
                notices += self._carried.update(process.invocation, process.report, moved=moved)
            job = None if process.done else self._keep(request, process)
            if job is None and not process.done:
                notices += (f"what it left running was killed: {self._no_room()}",)
                process.stop()
                process.pump(math.inf)
        if process.lost:
            notices += (MAY_SURVIVE,)
        return replace(outcome, job=job, notices=notices)

    def _follow(
        self, process: Process, timeout: float | None, listener: Listener | None
    ) -> CommandOutcome:
        """Takes output until the shell exits, or until the time is up and all has been ended."""
        process.recorder.listener = listener
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        process.pump(deadline, until=lambda: process.code is not None)
        if process.stopped:
            raise ToolError("cancelled", "The call was cancelled.")
        if timed_out := process.code is None and not process.done:
            process.stop()
        process.pump(time.monotonic() + _LINGER_SECONDS)
        process.drain()
        self._check_open()
        process.recorder.listener = None
        outcome = process.recorder.take()
        if process.code is None and not timed_out:
            raise _lost(outcome)
        code, signal = ending(process.code)
        return replace(outcome, exit_code=code, signal=signal, timed_out=timed_out)

    def _start(self, request: CommandRequest, process: Process) -> Job:
        with _ended_on_error(process), self._starting():
            job = self._jobs.add(request.command, process, lambda: process.code)
        if job is None:
            raise ToolError("too_large", f"Not started: {self._no_room()}.")
        return job

    def _keep(self, request: CommandRequest, process: Process) -> Job | None:
        """The shell's code is reported already, so the job's is that of its last process, unless
        that one is the launcher's."""
        known = not self._launched
        return self._jobs.add(
            request.command, process, lambda: process.last_code if known else None
        )

    def _no_room(self) -> str:
        return f"{self._jobs.limit} jobs are running, the limit; kill one first"

    def _check_open(self) -> None:
        cancellation.check()
        if self._link.closed:
            raise ToolError("cancelled", "The toolkit was closed, which ended the command.")

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._check_open()
            if error.errno == errno.E2BIG:
                message = "The command and its variables are too large to start. Use a file."
                raise ToolError("too_large", message) from None
            if not os.path.isdir(self._root):
                message = f"The root {_native.show_name(self._root)} is gone. Tell the user."
                raise ToolError("io_error", message) from None
            where = f" ({_native.show_name(os.fsencode(error.filename))})" if error.filename else ""
            message = f"Cannot start the command: {error.strerror or error}{where}."
            raise ToolError("io_error", message) from None


@contextmanager
def _ended_on_error(process: Process) -> Iterator[None]:
    """Cancellation or any exception ends the whole tree first."""
    try:
        with cancellation.on_cancel(process.stop):
            yield
    except BaseException:
        process.recorder.listener = None
        try:
            process.stop()
            process.pump(math.inf)
        finally:
            process.abandon()
        raise


def _adopt(link: Link, allow_reading: Callable[[str], None], folder: str) -> None:
    link.remove_at_exit(folder)
    try:
        allow_reading(folder)
    except ToolError as error:
        raise OSError(error.message) from None


def _lost(outcome: CommandOutcome) -> ToolError:
    output = clean(outcome.output.ends(_LOST_OUTPUT_BYTES // 2).text())
    message = "The shell's parent process died, which ended the command. Later calls will work."
    return ToolError("io_error", message, output=output)
