"""The shell of the local backend."""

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
from toolroll.results.shell import Job
from toolroll.shell import Command, Listener, Outcome
from toolroll.shell.capture import Recorder
from toolroll.shell.interrupts import sheltered
from toolroll.shell.invocation import Invoker
from toolroll.shell.jobs import MAY_SURVIVE, Jobs
from toolroll.shell.process import Process, ending
from toolroll.shell.saved_output import Folder, Spill
from toolroll.shell.session import Carried
from toolroll.shell.supervisor_client import Link
from toolroll.shell.text import excerpt

# How long processes that outlive the shell get to finish, such as the tee of `> >(tee log)`.
_LINGER_SECONDS = 0.1
# How long a shell that was never closed holds up exit. The supervisor finishes the work alone.
_UNCLOSED_SECONDS = 0.2
_LOST_OUTPUT_BYTES = 4000


class LocalShell:
    """A `Shell` that starts nothing until its first command. `allow_reading` is given each folder
    of saved output."""

    def __init__(self, config: WorkspaceConfig, allow_reading: Callable[[str], None]) -> None:
        limits = config.limits
        self._root = os.fsencode(config.root)
        self._launched = bool(config.launcher)
        self._invoke = Invoker(config)
        self._carried = Carried(self._root)
        self._jobs = Jobs(limits.max_jobs)
        self._link = Link(limits.kill_grace_seconds)
        adopt = partial(_adopt, self._link, allow_reading)
        self._folder = Folder(config.root, limits.bash_spill_bytes, adopt)
        weakref.finalize(self, self._link.close, _UNCLOSED_SECONDS)

    def run(self, command: Command, timeout: float | None, listener: Listener | None) -> Outcome:
        process, notices = self._prepare(command, reports=command.persistent)
        work = partial(self._run, command, process, notices, timeout)
        return sheltered(work, listener, process.stop)

    def start(self, command: Command) -> Outcome:
        process, notices = self._prepare(command, reports=False)
        job = sheltered(lambda _: self._start(command, process), None, process.stop)
        return Outcome(job=job, notices=notices)

    def look(self, job: str, wait_seconds: float | None) -> Outcome:
        return self._jobs.find(job).look(wait_seconds)

    def kill(self, job: str) -> Outcome:
        found = self._jobs.find(job)
        found.process.stop()
        return found.look(None)

    def jobs(self) -> tuple[Job, ...]:
        return self._jobs.states()

    def restart(self) -> None:
        self._carried.forget()

    def close(self) -> None:
        self._link.close(self._link.stop_seconds)
        self._jobs.join()

    def _prepare(self, command: Command, *, reports: bool) -> tuple[Process, tuple[str, ...]]:
        """A process that holds nothing yet, and a notice if it cannot have the carried folder."""
        self._check_open()
        cwd, exports, notices = (
            self._carried.start(command.cwd)
            if command.persistent
            else (command.cwd or self._root, {}, ())
        )
        invocation = self._invoke(command, cwd, exports, reports)
        recorder = Recorder(command.keep_bytes, Spill(self._folder, command.keep_bytes))
        return Process(self._link, invocation, recorder), notices

    def _run(
        self,
        command: Command,
        process: Process,
        notices: tuple[str, ...],
        timeout: float | None,
        listener: Listener | None,
    ) -> Outcome:
        with _ended_on_error(process):
            with self._starting():
                process.start()
            outcome = self._follow(process, timeout, listener)
            if command.persistent:
                moved = command.cwd is not None or bool(notices)
                notices += self._carried.update(process.invocation, process.report, moved=moved)
            job = None if process.done else self._keep(command, process)
            if job is None and not process.done:
                notices += (f"what it left running was killed: {self._no_room()}",)
                process.stop()
                process.pump(math.inf)
        if process.lost:
            notices += (MAY_SURVIVE,)
        return replace(outcome, job=job, notices=notices)

    def _follow(
        self, process: Process, timeout: float | None, listener: Listener | None
    ) -> Outcome:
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

    def _start(self, command: Command, process: Process) -> Job:
        with _ended_on_error(process), self._starting():
            job = self._jobs.add(command.text, process, lambda: process.code)
        if job is None:
            raise ToolError("too_large", f"Not started: {self._no_room()}.")
        return job

    def _keep(self, command: Command, process: Process) -> Job | None:
        """The shell's code is reported already, so the job's is that of its last process, unless
        that one is the launcher's."""
        known = not self._launched
        return self._jobs.add(command.text, process, lambda: process.last_code if known else None)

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


def _lost(outcome: Outcome) -> ToolError:
    output = excerpt(outcome.output, max_bytes=_LOST_OUTPUT_BYTES, max_lines=_LOST_OUTPUT_BYTES)
    message = "The shell's parent process died, which ended the command. Later calls will work."
    return ToolError("io_error", message, output=output.text)
