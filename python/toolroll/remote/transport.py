"""The process that carries the pipe, such as `ssh` or `docker exec`."""

import io
import os
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import cast

from toolroll.concurrency import threads
from toolroll.concurrency.forking import NO_FORK, disown_in_children

_STDERR_BYTES = 1000
# How long the process gets after TERM, and its stderr to arrive once it has ended.
_TERM_SECONDS = 1.0
_STDERR_SECONDS = 0.2


class Transport:
    """A running command with pipes to it. Of its stderr only the end is kept. Raises OSError."""

    def __init__(self, argv: Sequence[str]) -> None:
        self._stderr_end = b""
        started: Future[None] = Future()
        self._thread = threads.start_daemon(
            partial(self._run, argv, started), name="toolroll-remote-transport"
        )
        try:
            started.result()
        except BaseException:
            if started.exception() is None:  # It was Ctrl-C, and the process has started.
                self.stdin.close()
                self.stop(0)
                self.stdout.close()
            raise

    def stop(self, patience_seconds: float) -> int:
        """Waits for the process to exit, ends it if it does not, and returns its exit code."""
        for seconds, number in (
            (patience_seconds, signal.SIGTERM),
            (_TERM_SECONDS, signal.SIGKILL),
        ):
            with suppress(subprocess.TimeoutExpired):
                return self._process.wait(seconds)
            with suppress(OSError):
                os.killpg(self._process.pid, number)
        return self._process.wait()

    def stderr_note(self) -> str:
        """A sentence with the end of its stderr, or nothing if that is empty."""
        from toolroll.shell.streams import clean, decode

        self._thread.join(_STDERR_SECONDS)
        # Python, which is started as for a person, prompts there.
        text = clean(decode(self._stderr_end)).replace(">>> ", "").strip()
        return f" Its stderr ends: {text}" if text else ""

    def disown(self) -> None:
        """Lets go of the process in a forked child, which must not keep its pipes open."""
        for file in (self.stdin, self.stdout, self._stderr):
            file.close()
        self._process.returncode = 0

    def _run(self, argv: Sequence[str], started: Future[None]) -> None:
        """Starts the process, reads its stderr, and lasts as long as it does.

        A process that dies with its parent, as `bwrap --die-with-parent` does, in fact dies with
        the thread that started it. The caller's thread may end with its call.
        """
        try:
            self._start(argv)
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result(None)
        with self._stderr:
            while data := self._stderr.read(65536):
                self._stderr_end = (self._stderr_end + data)[-_STDERR_BYTES:]
        self._process.wait()

    def _start(self, argv: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        with NO_FORK:
            # In a session of its own, so that Ctrl-C cancels one call and not the connection.
            self._process = subprocess.Popen(
                argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
            self.stdin = cast(io.FileIO, self._process.stdin)
            self.stdout = cast(io.FileIO, self._process.stdout)
            self._stderr = cast(io.FileIO, self._process.stderr)
            disown_in_children(self)
