"""One connection to a far side: it sends calls, and hands each answer to the thread that waits."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue

from toolroll.concurrency import cancellation, threads
from toolroll.config import WorkspaceConfig
from toolroll.remote import protocol
from toolroll.remote.channel import NO_CALL, ChannelError, Kind, Message, Receiver, Sender
from toolroll.remote.launch import launch
from toolroll.remote.record import Record

_LONGEST_WAIT_SECONDS = 86_400.0
# How long a far side that has closed its output gets to exit by itself.
_EXIT_SECONDS = 0.5

# What a waiting call is handed: a message, or the news that it is cancelled or the connection lost.
_Inbox = SimpleQueue[Message | Kind]
# An id is never used twice, since an unanswered note keeps its own on the next connection.
_call_ids = count(1)


class Connection:
    """A live far side. Any thread may call it. Once lost, it stays lost.

    `lost` is None, or else why it was lost, as a clause. The far side is told what is in `record`,
    and what it learns is added there.
    """

    def __init__(self, config: WorkspaceConfig, record: Record) -> None:
        self._record = record
        limits = config.limits
        self._silence_seconds = limits.remote_seconds
        # Ending a command takes up to its grace after TERM, and then a little after KILL.
        self._stop_seconds = limits.kill_grace_seconds + limits.remote_seconds
        self._transport, unread = launch(config)
        self._sender = Sender(self._transport.stdin, self._silence_seconds)
        self._receiver = Receiver(self._transport.stdout, self._silence_seconds, unread)
        self._inboxes: dict[int, _Inbox] = {}
        self.lost: str | None = None
        for fact in record.facts():
            self._sender.send(Kind.FACT, NO_CALL, fact)
        threads.start_daemon(self._deliver, name="toolroll-remote-receive")

    def call(
        self, body: bytes, seconds: float | None, on_event: Callable[[bytes], object] | None = None
    ) -> Message:
        """Sends a call, and returns its reply or error. Raises `ChannelError`.

        The far side has `seconds` for the work, None being no limit. Cancellation, Ctrl-C and an
        exception from `on_event` stop the work there before they take effect here.
        """
        cancellation.check()
        call_id = next(_call_ids)
        inbox = self._inboxes[call_id] = _Inbox()
        try:
            if self.lost is not None:
                raise ChannelError(self.lost)
            with cancellation.on_cancel(partial(inbox.put, Kind.CANCEL)):
                try:
                    self._sender.send(Kind.CALL, call_id, body)
                    answer = self._wait(call_id, inbox, seconds, on_event)
                except ChannelError:
                    raise
                except BaseException:
                    with suppress(ChannelError):
                        self._cancel(call_id, inbox)
                    raise
            return answer or self._cancel(call_id, inbox)
        finally:
            self._inboxes.pop(call_id, None)

    def notify(self, body: bytes) -> None:
        """Sends a quick call whose answer is of no interest."""
        self._sender.send(Kind.NOTE, next(_call_ids), body)

    def amend_record(self, body: bytes) -> None:
        """Like `notify`, for a call that the next far side must get if this one never answers."""
        call_id = next(_call_ids)
        self._record.unanswered[call_id] = body
        self._sender.send(Kind.NOTE, call_id, body)

    def repeat_amendments(self) -> None:
        """Sends those that an earlier far side left unanswered. A repeat changes nothing."""
        for call_id, body in list(self._record.unanswered.items()):
            self._sender.send(Kind.NOTE, call_id, body)

    def abandon(self, reason: str) -> ChannelError:
        """Gives the far side up, and returns the error to raise. Every waiting call fails."""
        self._end(reason, 0)
        return ChannelError(self.lost)

    def close(self, patience_seconds: float | None = None) -> None:
        """Tells the far side to end its commands and exit, and waits for that."""
        self._sender.send(Kind.CLOSE)
        patience = self._stop_seconds if patience_seconds is None else patience_seconds
        self._end("the toolkit was closed", patience)

    def stderr_note(self) -> str:
        """A sentence with the end of the far side's stderr, or nothing."""
        return self._transport.stderr_note()

    def _wait(
        self,
        call_id: int,
        inbox: _Inbox,
        seconds: float | None,
        on_event: Callable[[bytes], object] | None,
    ) -> Message | None:
        """The call's answer, or None if it is cancelled first."""
        allowed = float("inf") if seconds is None else seconds + self._stop_seconds
        waited = 0.0
        events = 0
        while waited < allowed:
            # Time spent in `on_event` does not count, since the far side waits for it.
            began = time.monotonic()
            try:
                item = inbox.get(timeout=min(allowed - waited, _LONGEST_WAIT_SECONDS))
            except Empty:
                continue
            finally:
                waited += time.monotonic() - began
            if item is Kind.CANCEL:
                return None
            if not isinstance(item, Message):
                raise ChannelError(self.lost)
            if item.kind is not Kind.EVENT:
                return item
            if on_event is None:
                raise self.abandon("it sent output that was not asked for")
            on_event(item.body)
            events += 1
            if events % protocol.EVENT_BATCH == 0:
                self._sender.send(Kind.CREDIT, call_id)
        raise self.abandon(f"it did not answer within {allowed:g} s")

    def _cancel(self, call_id: int, inbox: _Inbox) -> Message:
        """Stops a call, and returns its answer: an error, unless it had finished already."""
        self._sender.send(Kind.CANCEL, call_id)
        answer = None
        while answer is None:
            answer = self._wait(call_id, inbox, 0, lambda body: None)
        return answer

    def _deliver(self) -> None:
        """Puts each message in its call's inbox, until the connection is lost."""
        try:
            while True:
                message = self._receiver.receive()
                # Once this far side is given up, the record belongs to its successor.
                owns_record = self.lost is None
                if message.kind is Kind.FACT:
                    if owns_record:
                        self._keep_fact(message.body)
                    continue
                if message.kind not in (Kind.REPLY, Kind.ERROR, Kind.EVENT):
                    raise ChannelError("it sent something that only a host sends")
                inbox = self._inboxes.get(message.call)
                if inbox is None:
                    if owns_record:
                        self._record.unanswered.pop(message.call, None)
                    continue  # Nobody waits for this answer.
                is_long = (
                    message.kind is Kind.EVENT and len(message.body) > protocol.MAX_EVENT_BYTES
                )
                # Besides its events, a call may hold its cancellation.
                if is_long or inbox.qsize() > protocol.EVENT_WINDOW + 1:
                    raise ChannelError("it sent more than it may")
                inbox.put(message)
                if message.kind is not Kind.EVENT:  # So that further answers cannot pile up.
                    self._inboxes.pop(message.call, None)
        except ChannelError as error:
            self._end(str(error), _EXIT_SECONDS, unless_ending=True)
        except MemoryError:
            self._end("its reply did not fit in memory", 0)
        finally:
            self._transport.stdout.close()

    def _keep_fact(self, body: bytes) -> None:
        try:
            self._record.add(body)
        except ValueError:
            raise ChannelError("its record of a file is not valid") from None

    def _end(self, reason: str, patience_seconds: float, *, unless_ending: bool = False) -> None:
        """Marks the connection as lost, ends the transport, and wakes every waiting call."""
        if self.lost is None:
            self.lost = reason
        elif unless_ending:
            return
        try:
            self._sender.finish(min(patience_seconds, _EXIT_SECONDS))
            self._transport.stop(patience_seconds)
        finally:
            for inbox in list(self._inboxes.values()):
                inbox.put(Kind.CLOSE)
