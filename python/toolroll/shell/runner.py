"""The shell of one workspace: it runs commands, and keeps their jobs and saved output."""

import _thread
import errno
import math
import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.config import WorkspaceConfig
from toolroll.errors import ToolError
from toolroll.requests import CommandRequest
from toolroll.results.shell import Job
from toolroll.shell.capture import Recorder
from toolroll.shell.conversation import converse
from toolroll.shell.fleet import SupervisorLease
from toolroll.shell.interrupts import run_uninterrupted
from toolroll.shell.invocation import InvocationBuilder
from toolroll.shell.jobs import JobTable
from toolroll.shell.outcome import CommandOutcome, Listener, Saved
from toolroll.shell.process import Process, exit_status
from toolroll.shell.saved_output import OutputFolder, OutputSaver
from toolroll.shell.session import SessionState
from toolroll.shell.streams import clean

if TYPE_CHECKING:
    from toolroll.shell.sandbox.enclosure import SandboxEnclosure

# How long processes that outlive the shell get to finish, such as the tee of `> >(tee log)`.
_LINGER_SECONDS = 0.1
# How long a shell that was never closed holds up exit. The supervisor finishes the work alone.
_UNCLOSED_SECONDS = 0.2
_LOST_OUTPUT_BYTES = 4000


class Shell:
    """Runs commands. It starts nothing until the first, and any thread may call it.

    `allow_reading` is given each folder of saved output. A method's `cwd` is absolute and already
    confined; None is the root, or the session's folder. Commands run in `sandbox` if there is one.
    """

    def __init__(
        self,
        config: WorkspaceConfig,
        allow_reading: Callable[[str], None],
        sandbox: "SandboxEnclosure | None" = None,
    ) -> None:
        self.sandbox = sandbox
        limits = config.limits
        self._root = os.fsencode(config.root)
        self._persistent = config.persistent_shell
        self._capture_bytes = limits.bash_capture_bytes
        self._has_launcher = bool(config.launcher)
        inherited = sandbox.environment.inherited if sandbox else lambda: os.environb
        self._invocations = InvocationBuilder(config, inherited)
        self._session = SessionState(self._root, sandbox.is_folder if sandbox else os.path.isdir)
        self._jobs = JobTable(limits.max_jobs)
        self._supervisor = SupervisorLease(limits.kill_grace_seconds, sandbox)
        register = partial(_register_folder, self._supervisor, allow_reading)
        parent = sandbox.folder if sandbox else None
        self._folder = OutputFolder(config.root, limits.bash_spill_bytes, register, parent)
        weakref.finalize(self, _close_forgotten, weakref.ref(self), self._supervisor)

    def connect(self) -> None:
        """Starts the supervisor now, and not at the first command, to see that it can be."""
        with self._explaining_start_errors():
            run_uninterrupted(lambda _: self._supervisor.connect(), None, lambda: None)

    def run(
        self, request: CommandRequest, cwd: bytes | None, listener: Listener | None
    ) -> CommandOutcome:
        """Returns when the shell exits or is ended. What it left running becomes a job."""
        process, notices = self._prepare(request, cwd)
        work = partial(self._run, request, process, notices)
        return self._explained(run_uninterrupted(work, listener, process.stop))

    def start(self, request: CommandRequest, cwd: bytes | None) -> CommandOutcome:
        """Starts a job."""
        process, notices = self._prepare(request, cwd)
        job = run_uninterrupted(lambda _: self._start(request, process), None, process.stop)
        return CommandOutcome(job=job, notices=notices)

    def read_job(self, job: str, wait_seconds: float | None) -> CommandOutcome:
        """A job's output since it was last read, once the job or the wait has ended."""
        return self._explained(self._jobs.find(job).read(wait_seconds))

    def talk(
        self, job: str, text: str | None, until: str | None, timeout: float | None
    ) -> CommandOutcome:
        """Types any `text` into a job, and reads it once it has matched `until`, or settled."""
        return self._explained(converse(self._jobs.find(job), text, until, timeout))

    def kill(self, job: str) -> CommandOutcome:
        """Ends a job, and then reads it."""
        found = self._jobs.find(job)
        found.process.stop()
        return found.read(None)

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
        saver = OutputSaver(self._folder, hold_bytes=0)
        saver.add(outcome.output.head)
        saver.finish()
        return saver.save()

    def restart(self) -> None:
        """Forgets the session's folder and exports. Jobs go on."""
        self._session.forget()

    def close(self) -> None:
        """Ends every command and removes every saved file."""
        self._supervisor.close(self._supervisor.stop_seconds)
        self._jobs.close()

    def _prepare(
        self, request: CommandRequest, cwd: bytes | None
    ) -> tuple[Process, tuple[str, ...]]:
        """A process, not yet started, and a notice if it cannot have the session's folder."""
        self._check_open()
        persistent = self._persistent if request.persistent is None else request.persistent
        if persistent:
            start_in, exports, notices = self._session.for_command(cwd)
        else:
            start_in, exports, notices = cwd or self._root, {}, ()
        reports = persistent and not request.background
        invocation = self._invocations.build(request, start_in, exports, reports)
        keep_bytes = min(request.keep_bytes or self._capture_bytes, self._capture_bytes)
        recorder = Recorder(keep_bytes, OutputSaver(self._folder, keep_bytes))
        return Process(self._supervisor, invocation, recorder), notices

    def _run(
        self,
        request: CommandRequest,
        process: Process,
        notices: tuple[str, ...],
        listener: Listener | None,
    ) -> CommandOutcome:
        """Starts a command, follows it, and makes a job of whatever it leaves running."""
        with _ended_on_error(process):
            with self._explaining_start_errors():
                process.start()
            outcome = self._follow(process, request.timeout, listener)
            if process.invocation.reports:
                moved = bool(request.cwd) or bool(notices)
                notices += self._session.update(process.invocation, process.report, moved=moved)
            job = None if process.done else self._keep_as_job(request, process)
            if job is None and not process.done:
                notices += (f"what it left running was killed: {self._job_limit_reason()}",)
                process.stop()
                process.pump(math.inf)
        return replace(outcome, job=job, notices=outcome.notices + notices + process.notices)

    def _follow(
        self, process: Process, timeout: float | None, listener: Listener | None
    ) -> CommandOutcome:
        """Records output until bash exits. At the timeout, it ends every process first."""
        process.recorder.listener = listener
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        process.pump(deadline, until=lambda: process.shell_code is not None)
        if process.stopped:
            raise ToolError("cancelled", "The call was cancelled.")
        timed_out = process.shell_code is None and not process.done
        if timed_out:
            process.stop()
        process.pump(time.monotonic() + _LINGER_SECONDS)
        process.drain()
        self._check_open()
        process.recorder.listener = None
        outcome = process.recorder.take()
        if process.shell_code is None and not timed_out:
            raise _keeper_died_error(outcome)
        code, signal = exit_status(process.shell_code)
        return replace(outcome, exit_code=code, signal=signal, timed_out=timed_out)

    def _start(self, request: CommandRequest, process: Process) -> Job:
        with _ended_on_error(process), self._explaining_start_errors():
            job = self._jobs.add(request.command, process, lambda: process.shell_code)
        if job is None:
            raise ToolError("too_large", f"Not started: {self._job_limit_reason()}.")
        return job

    def _keep_as_job(self, request: CommandRequest, process: Process) -> Job | None:
        """Makes a job of what a command left running. None if there are too many jobs.

        bash's exit code has been reported already, so the job's is that of its last process. Under
        a launcher that would be the launcher's own, so it is unknown.
        """
        # The job's thread holds `exit_code`, so that must not refer to `self`: a shell that is
        # dropped has to be collected for its jobs to end.
        has_launcher = self._has_launcher

        def exit_code() -> int | None:
            return None if has_launcher else process.last_code

        return self._jobs.add(request.command, process, exit_code)

    def _explained(self, outcome: CommandOutcome) -> CommandOutcome:
        """`outcome`, with a notice if it looks as if the sandbox made the command fail."""
        if self.sandbox is None:
            return outcome
        return replace(outcome, notices=outcome.notices + self.sandbox.explain(outcome))

    def _job_limit_reason(self) -> str:
        return f"{self._jobs.limit} jobs are running, the limit; kill one first"

    def _check_open(self) -> None:
        cancellation.check()
        if self._supervisor.closed:
            raise ToolError("cancelled", "The toolkit was closed, which ended the command.")

    @contextmanager
    def _explaining_start_errors(self) -> Iterator[None]:
        """Turns an OSError from starting a command into the ToolError that explains it."""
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
    """Ends every process of the command if the block is cancelled or raises."""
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


def _close_forgotten(shell: "weakref.ref[Shell]", supervisor: SupervisorLease) -> None:
    """Ends the commands of a shell that was never closed, once it is collected or the host exits.

    The garbage collector may interrupt a thread that is using the same supervisor for another
    workspace, and holds its locks. So it leaves the work to a new thread, started in the one way
    that takes no lock.
    """
    if supervisor.closed:
        return
    if shell() is None:
        with suppress(RuntimeError):  # There can be no more threads.
            _thread.start_new_thread(supervisor.close, (_UNCLOSED_SECONDS,))
            return
    supervisor.close(_UNCLOSED_SECONDS)


def _register_folder(
    supervisor: SupervisorLease, allow_reading: Callable[[str], None], folder: str
) -> None:
    """Has a new folder of saved output removed at exit, and lets the file tools read it."""
    supervisor.remove_at_exit(folder)
    try:
        allow_reading(folder)
    except ToolError as error:
        raise OSError(error.message) from None


def _keeper_died_error(outcome: CommandOutcome) -> ToolError:
    output = clean(outcome.output.ends(_LOST_OUTPUT_BYTES // 2).text())
    message = "The shell's parent process died, which ended the command. Later calls will work."
    return ToolError("io_error", message, output=output)
