"""The far side: it carries out the host's calls on a `LocalOperations`, each on its own thread."""

import io
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn, cast

from toolroll import config
from toolroll.changes.facts import Fact
from toolroll.concurrency import cancellation, threads
from toolroll.errors import ToolError, as_tool_error
from toolroll.operations import Operations
from toolroll.operations.local import LocalOperations
from toolroll.remote import protocol
from toolroll.remote.channel import NO_CALL, ChannelError, Kind, Receiver, Sender

# At the end, how long running calls get to stop or roll back, and their replies to be sent.
_STOP_SECONDS = 5.0
_IDLE_THREADS = 4


class _RunningCall:
    """A call in progress: the means to cancel it, and its right to send events."""

    def __init__(self) -> None:
        self.token = cancellation.Token()
        self.credit = threading.Semaphore(protocol.EVENT_WINDOW)

    def cancel(self) -> None:
        self.token.cancel()
        self.credit.release()


class _Workers:
    """Threads for calls. One that is done waits for more, since starting one slows a short call."""

    def __init__(self) -> None:
        # The inboxes of the idle threads.
        self._idle: list[SimpleQueue[Callable[[], None]]] = []

    def start(self, work: Callable[[], None]) -> None:
        """Begins `work` at once. Only one thread may call it. Raises RuntimeError."""
        if self._idle:
            inbox = self._idle.pop()
        else:
            inbox = SimpleQueue()
            threads.start_daemon(partial(self._work, inbox), name="toolroll-call")
        inbox.put(work)

    def _work(self, inbox: SimpleQueue[Callable[[], None]]) -> None:
        while True:
            inbox.get()()
            if len(self._idle) >= _IDLE_THREADS:
                return
            self._idle.append(inbox)


class Server:
    """Serves one host until that closes, dies or falls silent, and then ends every command.

    `restore_code` puts this package's files back if they have been removed.
    """

    def __init__(
        self,
        reads: io.FileIO,
        writes: io.FileIO,
        silence_seconds: float,
        restore_code: Callable[[], None],
    ) -> None:
        self._restore_code = restore_code
        self._receiver = Receiver(reads, silence_seconds)
        self._sender = Sender(writes, silence_seconds)
        self._calls: dict[int, _RunningCall] = {}
        self._workers = _Workers()

    def serve(self) -> None:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _stop)
        operations = None
        try:
            with suppress(ChannelError):
                operations = self._open()
                if operations is not None:
                    self._take_calls(operations)
        finally:
            self._shut_down(operations)

    def _open(self) -> Operations | None:
        """Makes the workspace that the first call asks for, and tells it the facts before that."""
        facts = []
        while (message := self._receiver.receive()).kind is Kind.FACT:
            facts.append(message.body)
        try:
            options = protocol.decode_options(protocol.loads(message.body)[1])
            root = options.pop("root")
            resolved = config.resolve(root, cast(config.WorkspaceOptions, options))
            operations = LocalOperations(resolved, root, self._report)
            for fact in facts:
                operations.learn(protocol.FACT.decode(protocol.loads(fact)))
        except Exception as error:
            self._sender.send(Kind.ERROR, message.call, protocol.encode_error(error))
            return None
        roots = protocol.ROOTS.encode((resolved.root, resolved.extra_roots))
        self._sender.send(Kind.REPLY, message.call, protocol.dumps(roots))
        return operations

    def _report(self, fact: Fact) -> None:
        """Sends a fact. It reaches the host before the answer of the call that learned it."""
        self._sender.send(Kind.FACT, NO_CALL, protocol.dumps(protocol.FACT.encode(fact)))

    def _take_calls(self, operations: Operations) -> None:
        while (message := self._receiver.receive()).kind is not Kind.CLOSE:
            self._restore_code()
            if message.kind is Kind.CALL:
                self._start(operations, message.call, message.body)
            elif message.kind is Kind.NOTE:
                self._calls[message.call] = _RunningCall()
                self._run(operations, message.call, message.body)
            elif call := self._calls.get(message.call):
                if message.kind is Kind.CANCEL:
                    call.cancel()
                else:
                    call.credit.release(protocol.EVENT_BATCH)

    def _start(self, operations: Operations, call_id: int, body: bytes) -> None:
        self._calls[call_id] = _RunningCall()
        try:
            self._workers.start(partial(self._run, operations, call_id, body))
        except RuntimeError as error:
            del self._calls[call_id]
            failed = ToolError("io_error", f"Cannot run the call: {error}. Try again.")
            self._sender.send(Kind.ERROR, call_id, protocol.encode_error(failed))

    def _run(self, operations: Operations, call_id: int, body: bytes) -> None:
        """Carries out one call, and sends its one answer."""
        cancellation.set_current(self._calls[call_id].token)
        try:
            kind, answer = Kind.REPLY, self._result(operations, call_id, body)
        except Exception as raised:
            error = as_tool_error(raised)
            if error.code == "internal":
                traceback.print_exc()
            kind, answer = Kind.ERROR, protocol.encode_error(error)
        self._sender.send(kind, call_id, answer)
        del self._calls[call_id]

    def _result(self, operations: Operations, call_id: int, body: bytes) -> bytes:
        name, encoded = protocol.loads(body)
        method = protocol.method_named(name)
        try:
            arguments = method.decode_arguments(encoded)
        except ValueError as error:
            raise ToolError("invalid_input", f"{error}.") from None
        if method.callback in arguments:
            emit = partial(self._emit, method, call_id)
            arguments[method.callback] = emit if arguments[method.callback] else None
        result = protocol.dumps(method.result.encode(getattr(operations, name)(**arguments)))
        if protocol.is_too_large(result):
            message = "It was done, but its result is too large to send."
            raise ToolError("too_large", f"{message} Ask for less at a time.")
        return result

    def _emit(self, method: protocol.Method, call_id: int, *arguments: Any) -> None:
        """Sends a callback's arguments, once the host has room for them."""
        cancellation.check()
        self._calls[call_id].credit.acquire()
        cancellation.check()
        self._sender.send(Kind.EVENT, call_id, protocol.dumps(method.event.encode(arguments)))

    def _shut_down(self, operations: Operations | None) -> None:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        for call in list(self._calls.values()):
            call.cancel()
        if operations is not None:
            operations.close()
        deadline = time.monotonic() + _STOP_SECONDS
        while self._calls and time.monotonic() < deadline:
            time.sleep(0.005)
        self._sender.finish(max(deadline - time.monotonic(), 0))


def _stop(number: int, frame: object) -> NoReturn:
    raise ChannelError(f"signal {number}")
