"""Starting the far side: finding a Python there, and giving it the loader and the bundle.

Some prefixes run their arguments and others join them for a shell. So only plain words go on the
command line, and everything else over standard input. `python -i` runs each line as it comes, which
leaves the pipe open for what follows, and needs no shell on the far side.
"""

import os
import re
import select
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

from toolroll.concurrency import cancellation
from toolroll.config import WorkspaceConfig, strings
from toolroll.errors import ToolError
from toolroll.remote import bundle, loader
from toolroll.remote.channel import ChannelError, wait_for
from toolroll.remote.transport import Transport

_PLAIN_WORD = r"[A-Za-z0-9_/.][A-Za-z0-9_/.+-]*"
# Isolated from the working folder, PYTHONPATH and site-packages, and without a banner.
_FLAGS = ("-I", "-S", "-q")
# For a shell to expand: where Pythons are looked for when `python3` is missing or too old.
_NAMES = ("python", *(f"python3.{minor}" for minor in range(20, 9, -1)))
_FOLDERS = ("/usr/local/bin", "/usr/bin", "/opt/*/bin", "/opt/python/*/bin", '"$HOME"/*conda*/bin')
_CANDIDATES = (*_NAMES, *(f"{folder}/python3 {folder}/python3.??" for folder in _FOLDERS))
# Only these Pythons have the stable ABI that the extension is built for. Another may crash on it.
_IS_UNSUITABLE = (
    'sys.version_info < (3, 10) or sys.implementation.name != "cpython" or "t" in sys.abiflags'
)
# This runs before the version is known, so it is valid in every Python 3.
_PREAMBLE = """\
import os, sys
try:
    if {is_unsuitable}:
        kind = "free-threaded" if "t" in sys.abiflags else sys.implementation.name
        found = "%s %d.%d" % ((kind,) + sys.version_info[:2])
        os.write(1, ("\\n{mark} unsuitable %s\\n" % found).encode())
    else:
        scope = {{"__name__": "loader"}}
        exec({loader!r}, scope)
        scope["main"](*{arguments!r})
except BaseException:
    sys.excepthook(*sys.exc_info())
    os._exit(1)
os._exit(0)
"""
# The program goes in hex, as one line. If this comes back, a terminal is echoing it.
_LINE_START = "exec(bytes.fromhex"
_MAX_BANNER_BYTES = 1024 * 1024
_MAX_REASON_CHARS = 1000
_POLL_SECONDS = 0.05
# How long a command that has closed its output gets to exit by itself.
_EXIT_SECONDS = 1.0
# ssh's code for a failure of its own, after which another Python would fare no better.
_SSH_FAILED = 255
_NEEDS_INPUT = "The prefix must pass standard input on: docker, podman and kubectl need -i."


class _NoPythonError(Exception):
    """One way of starting Python did not work, but another may. The text says what happened."""


def launch(config: WorkspaceConfig) -> tuple[Transport, bytes]:
    """A transport whose far end is a server, and what has been read of that server's output."""
    mark = os.urandom(16).hex()
    failures = []
    for words, first_line in _ways_to_start(config.remote_python, partial(_program, config, mark)):
        try:
            transport = Transport([*config.remote, *words])
        except OSError as error:
            raise _failure(f"{config.remote[0]}: {error.strerror}.") from None
        try:
            handshake = _Handshake(transport, mark, config.limits.remote_seconds)
            return transport, handshake.run(first_line)
        except _NoPythonError as error:
            failures.append(f"{config.remote_python or words[0]} {error}")
    raise _failure(
        "It must be running and have CPython 3.10 or later, not free-threaded; remote_python names "
        f"one that is not on its PATH. {failures[0]}"
    )


def _program(config: WorkspaceConfig, mark: str) -> str:
    """One line of Python that runs the loader."""
    roots = [config.root, *config.extra_roots]
    if config.sandbox:  # The code must not be kept where a sandboxed command could change it.
        for path in strings(config.sandbox.writable):
            roots.append(path if path.startswith("~") else os.path.join(config.root, path))
    program = _PREAMBLE.format(
        is_unsuitable=_IS_UNSUITABLE,
        mark=mark,
        loader=bundle.loader_source(),
        arguments=(mark, bundle.digest(), bundle.built_for(), roots, config.limits.remote_seconds),
    )
    return f'{_LINE_START}("{program.encode().hex()}"))'


def _ways_to_start(
    python: str | None, program: Callable[[], str]
) -> Iterator[tuple[list[str], Callable[[], str]]]:
    """For each attempt, the words to put after the prefix, and what makes the line to send first.

    That line holds the bundle's hash, which is worked out while the far side starts.
    """

    def run() -> str:
        return f"{' '.join(_FLAGS)} -c {shlex.quote(program())}"

    if python is None:
        yield ["python3", *_FLAGS, "-i"], program
        test = shlex.quote(f"import sys; sys.exit({_IS_UNSUITABLE})")
        each = f'for p in {" ".join(_CANDIDATES)}; do "$p" -I -S -c {test}'
        yield ["sh"], lambda: f'{each} </dev/null >/dev/null 2>&1 && exec "$p" {run()}; done; exit'
        yield ["python", *_FLAGS, "-i"], program
    elif re.fullmatch(_PLAIN_WORD, python):
        yield [python, *_FLAGS, "-i"], program
    else:
        home, rest = ("~/", python[2:]) if python.startswith("~/") else ("", python)
        yield ["sh"], lambda: f"exec {home}{shlex.quote(rest)} {run()}"


def _with_length(data: bytes) -> bytes:
    return len(data).to_bytes(loader.LENGTH_BYTES, "big") + data


def _failure(reason: str) -> ToolError:
    return ToolError("io_error", f"Cannot start the remote workspace. {reason}")


class _Handshake:
    """The exchange with the loader. It fails if the far side makes no progress for `seconds`."""

    def __init__(self, transport: Transport, mark: str, seconds: float) -> None:
        self._transport = transport
        self._answer = re.compile(f"{mark} ([^\r\n]*)\r?\n".encode())
        self._seconds = seconds
        self._received = b""
        os.set_blocking(transport.stdin.fileno(), False)

    def run(self, first_line: Callable[[], str]) -> bytes:
        """Returns what came after the loader's last line. On failure the transport is ended."""
        try:
            verb, detail = self._exchange([f"{first_line()}\n".encode()])
            if verb == "send":
                verb, detail = self._exchange(map(_with_length, chain(bundle.pieces(), [b""])))
            if verb == "version":
                verb, detail = self._exchange([_with_length(bundle.version().encode())])
        except EOFError:
            code = self._end(_EXIT_SECONDS)
            reason = f"exited with code {code}.{self._transport.stderr_note()}"
            if code == _SSH_FAILED:
                raise _failure(f"The command {reason}") from None
            if code == 0:  # What Python does at the end of its input.
                reason = f"{reason} {_NEEDS_INPUT}"
            raise _NoPythonError(reason) from None
        except ChannelError as error:
            self._end(0)
            raise _failure(f"{str(error).capitalize()}.{self._transport.stderr_note()}") from None
        except BaseException:
            self._end(0)
            raise
        if verb == "ready":
            return self._received
        self._end(_EXIT_SECONDS)
        if verb == "unsuitable":
            raise _NoPythonError(f"is {detail}.")
        raise _failure(detail)

    def _exchange(self, pieces: Iterable[bytes]) -> tuple[str, str]:
        """Sends `pieces`, and returns the first word of the loader's next line, and its rest."""
        stdin, stdout = self._transport.stdin, self._transport.stdout
        waiting = iter(pieces)
        unsent = memoryview(next(waiting))
        deadline = time.monotonic() + self._seconds
        while not (found := self._answer.search(self._received)):
            cancellation.check()
            if time.monotonic() > deadline:
                raise ChannelError(f"it did not answer within {self._seconds:g} s")
            if _LINE_START.encode() in self._received:
                raise ChannelError("the command gives it a terminal: take away -t")
            if len(self._received) > _MAX_BANNER_BYTES:
                raise ChannelError(f"it printed over {_MAX_BANNER_BYTES} bytes of something else")
            if unsent and wait_for(stdin, select.POLLOUT, _POLL_SECONDS):
                try:
                    unsent = unsent[stdin.write(unsent) or 0 :]
                except BrokenPipeError:
                    unsent, waiting = unsent[:0], iter(())
                unsent = unsent or memoryview(next(waiting, b""))
                deadline = time.monotonic() + self._seconds
            if wait_for(stdout, select.POLLIN, 0 if unsent else _POLL_SECONDS):
                if not (received := stdout.read(65536)):
                    raise EOFError
                self._received += received
        self._received = self._received[found.end() :]
        verb, _, detail = found[1].decode("ascii", "replace").partition(" ")
        return verb, detail[:_MAX_REASON_CHARS]

    def _end(self, patience_seconds: float) -> int:
        with suppress(OSError):
            self._transport.stdin.close()
        code = self._transport.stop(patience_seconds)
        self._transport.stdout.close()
        return code
