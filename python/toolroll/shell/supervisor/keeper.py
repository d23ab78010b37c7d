"""A keeper: it runs one command at a time, and takes the next once nothing of the last is left."""

import os
import socket
import subprocess
from contextlib import suppress
from typing import Any

from . import wire
from .events import Events
from .tree import Group, Tree, become_subreaper


class Keeper:
    """Serves `channel` until it closes, or `lifeline` does: only the supervisor holds that open."""

    def __init__(
        self, channel: socket.socket, lifeline: int, grace_seconds: float, subreap: bool
    ) -> None:
        self._channel = channel
        self._lifeline = lifeline
        self._grace_seconds = grace_seconds
        self._follow = Tree if subreap and become_subreaper() else Group
        self._events = Events(channel.fileno(), lifeline)

    def serve(self) -> bool:
        """False if it had to leave a process behind."""
        while self._lifeline not in (ready := self._events.wait(None)):
            if self._channel.fileno() not in ready:
                continue
            (kind, *request), fds = wire.receive(self._channel)
            if kind == "closed":
                break
            # A "stop" that arrives here was for a command that has ended by itself.
            if kind == "run" and (tree := self._start(fds, *request)):
                if not self._watch(tree):
                    return False
                self._tell("gone", tree.code, tree.last_code)
        return True

    def _start(
        self, fds: list[int], argv: list[bytes], env: dict[bytes, bytes], cwd: bytes
    ) -> Group | None:
        try:
            stdin, stdout, stderr = fds
            shell = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            self._tell("failed", error.errno, error.filename)
            return None
        finally:
            for fd in fds:
                os.close(fd)
        shell.returncode = 0  # The tree reaps it, so Popen must not try.
        self._tell("started")
        return self._follow(shell.pid)

    def _watch(self, tree: Group) -> bool:
        """Waits until the tree is empty. Any word from the host, or the lifeline's end, ends it."""
        told = False
        while True:
            ready = self._events.wait(tree.poll_seconds)
            if not tree.alive():
                return True
            if self._lifeline in ready or self._channel.fileno() in ready:
                return tree.end(self._grace_seconds)
            if tree.code is not None and not told:
                self._tell("exited", tree.code)
                told = True

    def _tell(self, *message: Any) -> None:
        with suppress(OSError):  # The host has gone, which the next wait shows.
            wire.send(self._channel, *message)
