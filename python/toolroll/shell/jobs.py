"""Commands that go on after their call: a thread drains each, so that none blocks on its pipe."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue

from toolroll.concurrency import cancellation, threads
from toolroll.errors import ToolError
from toolroll.results.shell import Job
from toolroll.shell.outcome import CommandOutcome
from toolroll.shell.process import Process, exit_status

_ID_CHARS = 40
_LONGEST_WAIT_SECONDS = threading.TIMEOUT_MAX / 2


class TrackedJob:
    """One job, running or ended: its process, and the calls that wait for it.

    `code` gives the exit code to report, once `process` is done.
    """

    def __init__(
        self, id: str, command: str, process: Process, code: Callable[[], int | None]
    ) -> None:
        self.id = id
        self.process = process
        self.started_at = time.monotonic()
        self.ended_at: float | None = None
        self._command = command
        self._code = code
        # Not a Condition, which Ctrl-C can leave locked.
        self._waiters: list[SimpleQueue[None]] = []

    def state(self) -> Job:
        """The job's state now, as plain data."""
        ended_at = self.ended_at
        code, signal = exit_status(None if ended_at is None else self._code())
        seconds = (ended_at or time.monotonic()) - self.process.created_at
        running = ended_at is None
        killed = self.process.stopped
        return Job(self.id, self._command, running, killed, code, signal, seconds)

    def read(self, wait_seconds: float | None) -> CommandOutcome:
        """The output since the last read, once the job has ended or `wait_seconds` have passed.

        None waits without limit. A cancelled wait leaves the job running and its output unread.
        """
        self._wait(math.inf if wait_seconds is None else wait_seconds)
        cancellation.check()
        # The state comes first: a job that is said to have ended has no output still to come.
        job = self.state()
        outcome = self.process.recorder.take()
        notices = outcome.notices + self.process.notices
        return replace(
            outcome, job=job, exit_code=job.exit_code, signal=job.signal, notices=notices
        )

    def drain(self, when_done: Callable[[], None]) -> None:
        """Records output until the job ends, then wakes its waiters. The job's thread runs this."""
        try:
            self.process.pump(math.inf)
        finally:
            self.process.abandon()
            when_done()
            self.ended_at = time.monotonic()
            for waiter in tuple(self._waiters):
                waiter.put(None)
            self.process.recorder.wake_taps()

    def _wait(self, seconds: float) -> None:
        waiter: SimpleQueue[None] = SimpleQueue()
        self._waiters.append(waiter)
        try:
            with cancellation.on_cancel(partial(waiter.put, None)), suppress(Empty):
                if self.ended_at is None:
                    waiter.get(timeout=min(seconds, _LONGEST_WAIT_SECONDS))
        finally:
            self._waiters.remove(waiter)


class JobTable:
    """A shell's jobs by id: at most `limit` that are running, and as many that have ended."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._free_slots = threading.Semaphore(limit)
        self._numbers = count(1)
        self._jobs: dict[str, tuple[TrackedJob, threading.Thread]] = {}
        self._lock = threading.Lock()

    def add(self, command: str, process: Process, code: Callable[[], int | None]) -> Job | None:
        """Makes a job of `process`, starting it if need be. None if there is no room."""
        if not self._free_slots.acquire(blocking=False):
            return None
        try:
            if not process.started:
                process.start()
            with self._lock:
                job = TrackedJob(f"j{next(self._numbers)}", command, process, code)
                state = job.state()
                self._forget_oldest_ended()
                self._jobs[job.id] = (job, self._start_draining(job))
        except BaseException:
            self._free_slots.release()
            raise
        return state

    def find(self, id: str) -> TrackedJob:
        """The job with this id, whose `j` may be left out. Raises `not_found`."""
        with self._lock:
            if found := self._jobs.get(id) or self._jobs.get(f"j{id}"):
                return found[0]
            known = ", ".join(self._jobs) or "none"
        raise ToolError("not_found", f"No job {id[:_ID_CHARS]!r}. Jobs: {known}.")

    def states(self) -> tuple[Job, ...]:
        """The state of each job, oldest first."""
        with self._lock:
            return tuple(job.state() for job, _ in self._jobs.values())

    def close(self) -> None:
        """Stops every job and waits for its thread."""
        with self._lock:
            jobs, self._jobs = list(self._jobs.values()), {}
        for job, _ in jobs:
            job.process.stop()
        for _, thread in jobs:
            thread.join()

    def _start_draining(self, job: TrackedJob) -> threading.Thread:
        drain = partial(job.drain, when_done=self._free_slots.release)
        try:
            return threads.start_daemon(drain, name="toolroll-job")
        except RuntimeError:
            message = "No thread is left for a job, so the command was killed. Kill a job first."
            raise ToolError("io_error", message) from None

    def _forget_oldest_ended(self) -> None:
        ended = sorted((job.ended_at, id) for id, (job, _) in self._jobs.items() if job.ended_at)
        for _, id in ended[: -self.limit]:
            del self._jobs[id]
