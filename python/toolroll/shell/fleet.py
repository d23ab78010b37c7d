"""Sharing supervisors among a process's workspaces, and letting idle ones go."""

import errno
import os
import select
import shutil
import socket
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from toolroll.concurrency import threads
from toolroll.concurrency.per_process import PerProcess
from toolroll.shell.supervisor import rights
from toolroll.shell.supervisor_client import Enclosure, SupervisorClient, stop_seconds

# How long idle helpers stay, and how long in a crowd of supervisors, as many sandboxes make.
_IDLE_SECONDS = 20.0
_CROWDED_IDLE_SECONDS = 2.0
_CROWD = 8
_SWEEP_SECONDS = 0.5


class SupervisorLease:
    """One workspace's share in a supervisor: the keepers that it has borrowed, and its folders.

    The supervisor is chosen on first use, by the rights that the host has then. With an
    `enclosure` it is the workspace's own. `grace_seconds` is the time between TERM and KILL. Any
    thread may call it.
    """

    def __init__(self, grace_seconds: float, enclosure: Enclosure | None = None) -> None:
        self.closed = False
        self.stop_seconds = stop_seconds(grace_seconds)
        self._grace_seconds = grace_seconds
        self._enclosure = enclosure
        self._host_pid = os.getpid()
        self._fleet = _fleets.get()
        self._client: SupervisorClient | None = None
        self._guard: SupervisorLease | None = None
        self._borrowed: set[socket.socket] = set()
        self._folders: list[str] = []
        # Reentrant, because the garbage collector may call `close` on a thread that holds it.
        self._lock = threading.RLock()

    @property
    def is_shared(self) -> bool:
        """Whether another workspace has used the same supervisor."""
        return self._client is not None and self._client.shared

    def connect(self) -> None:
        """Starts the supervisor if need be, and brings its sandbox up to date."""
        with self._lock:
            self._joined().connect()
        self._fleet.watch()

    def borrow_keeper(self) -> socket.socket:
        """A channel to a keeper that has no command."""
        with self._lock:
            channel = self._joined().borrow_keeper()
            self._borrowed.add(channel)
            return channel

    def return_keeper(self, channel: socket.socket, *, reusable: bool) -> None:
        """Gives a keeper back. One that is not `reusable` ends any command and exits."""
        with self._lock:
            self._borrowed.discard(channel)
            if self._client:
                self._client.return_keeper(channel, reusable=reusable and not self.closed)
                if not self._client.closed:
                    self._fleet.watch()

    def remove_at_exit(self, folder: str) -> None:
        """Has `folder` removed on `close`, or by the supervisor if the host dies."""
        with self._lock:
            self._joined().remove_at_exit(folder)
            self._folders.append(folder)

    def close(self, wait_seconds: float) -> None:
        """Ends this workspace's commands, and the supervisor if no other workspace uses it.

        After `wait_seconds` they go on ending alone.
        """
        if os.getpid() != self._host_pid:
            # A finaliser in a fork of the host, which must leave the parent's commands.
            if self._client:
                self._client.close(0)
            return
        with self._lock:
            was_closed, self.closed = self.closed, True
            if was_closed:
                return
            if self._client is None:
                if self._enclosure:
                    self._enclosure.close()
                return
            deadline = time.monotonic() + wait_seconds
            if not self._client.leave():
                self._end_commands(deadline)
                for folder in self._folders:
                    shutil.rmtree(folder, ignore_errors=True)
                    self._client.forget_folder(folder)
                self._fleet.watch()
            else:
                self._client.close(wait_seconds)
                self._fleet.remove(self._client)
                self._end_commands(deadline)  # Those that have outlived a killed supervisor.
            if self._guard:
                self._guard.close(max(deadline - time.monotonic(), 0))

    def _joined(self) -> SupervisorClient:
        if self.closed:
            raise OSError(errno.EPIPE, "The toolkit was closed")
        if self._client is None and self._enclosure:
            # While the sandbox has no process, a shared supervisor sees to its folder.
            self._guard = guard = SupervisorLease(self._grace_seconds)
            folder = self._enclosure.folder
            client = SupervisorClient(self._grace_seconds, rights.current(), self._enclosure)
            client.before_rest = lambda: guard._remove_once(folder)
            client.join()
            self._fleet.add(client)
            self._client = client
        elif self._client is None:
            self._client = self._fleet.join(self._grace_seconds)
        return self._client

    def _remove_once(self, folder: str) -> None:
        if folder not in self._folders:
            self.remove_at_exit(folder)

    def _end_commands(self, deadline: float) -> None:
        """Half-closes each borrowed channel, on which its keeper ends the command and exits."""
        channels = list(self._borrowed)
        for channel in channels:
            with suppress(OSError):
                channel.shutdown(socket.SHUT_WR)
        for channel in channels:
            poll = select.poll()
            poll.register(channel, select.POLLHUP)
            poll.poll(max(deadline - time.monotonic(), 0) * 1000)


class _Fleet:
    """A process's supervisors, and the thread that lets their idle helpers go.

    It waits for no lock, since a finaliser may call it from anywhere. The thread runs only while
    there is a helper that it could let go.
    """

    def __init__(self) -> None:
        self._clients: set[SupervisorClient] = set()
        self._shared: dict[tuple[float, rights.Rights], SupervisorClient] = {}
        self._sweeping = threading.Lock()
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def join(self, grace_seconds: float) -> SupervisorClient:
        """The supervisor for the calling thread's rights, with one more user."""
        now = rights.current()
        key = (grace_seconds, now)
        client = self._shared.setdefault(key, SupervisorClient(grace_seconds, now))
        while not client.join():
            client = self._shared[key] = SupervisorClient(grace_seconds, now)
        self.add(client)
        return client

    def add(self, client: SupervisorClient) -> None:
        self._clients.add(client)

    def remove(self, client: SupervisorClient) -> None:
        self._clients.discard(client)
        for key, shared in self._shared.copy().items():
            if shared is client:
                self._shared.pop(key, None)
        if not self._clients:
            self._wakes.put(None)

    def watch(self) -> None:
        """Starts the thread unless it is running. Without a thread, helpers just stay."""
        if self._sweeping.acquire(blocking=False):
            try:
                threads.start_daemon(self._sweep, name="toolroll-idle")
            except RuntimeError:
                self._sweeping.release()

    def _sweep(self) -> None:
        try:
            while self._restless():
                with suppress(Empty):
                    self._wakes.get(timeout=_SWEEP_SECONDS)
                crowded = len(self._clients) > _CROWD
                for client in self._restless():
                    client.rest(_CROWDED_IDLE_SECONDS if crowded else _IDLE_SECONDS)
        finally:
            self._sweeping.release()
        if self._restless():  # One was used just now, and found the thread still running.
            self.watch()

    def _restless(self) -> list[SupervisorClient]:
        return [client for client in self._clients.copy() if not client.rested]


_fleets = PerProcess(_Fleet)
