"""The warden: it makes the sandbox, forks the supervisor into it, and cleans up after it."""

import os
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from ...supervisor import main as supervisor
from ...supervisor import wire
from ...supervisor.events import Poller, reset_signals
from ...supervisor.tree import open_pidfd
from . import linux, restrictions
from .cleanup import remove_folder
from .messages import ABI_RENAME, Mechanisms, Plan, SetupError, step
from .view import View

# Without a pidfd, how often to check that the host is still our parent.
_HOST_POLL_SECONDS = 0.1


class Warden:
    """The supervisor's parent. `channel` is its socket to the host, and stdin the supervisor's."""

    def __init__(self, channel: socket.socket, plan: Plan, using: Mechanisms) -> None:
        self._channel = channel
        self._plan = plan
        self._view: View | None = None
        self._host = int(sys.argv[1])
        with step("basics"):
            self._native = restrictions.load(plan.library)
            # Opened outside the namespaces, where it stays writable.
            self._outside = linux.open_path(os.path.dirname(plan.folder))
            for path in plan.writable:
                if os.path.realpath(path) != path:
                    raise OSError(f"{path} has become a link")
        abi = min(using.landlock, self._native.landlock_abi())
        if using.mounts and abi < ABI_RENAME:
            abi = 0  # It would only break renames.
        elif not using.mounts and not abi:
            raise SetupError("landlock", "the kernel has none, or refuses it")
        self._using = using._replace(landlock=abi)

    def start_supervisor(self) -> int:
        """Makes the namespaces, and forks the supervisor. It tells the host when it is ready."""
        if self._using.mounts:
            with step("mounts"):
                linux.enter_user_namespace()
                linux.unshare(linux.NEW_MOUNTS | linux.NEW_IPC)
                self._view = View(self._plan)
        if self._using.network:
            with step("network"):
                linux.unshare(linux.NEW_NETWORK)
                linux.raise_loopback()
        if self._using.pids:
            with step("pids"):
                linux.unshare(linux.NEW_PIDS)
        with step("basics"):
            linux.forbid_tracing()
            pid = os.fork()
        return pid or self._become_supervisor()

    def serve(self, supervisor_pid: int) -> None:
        """Serves the host until the supervisor ends, then removes the sandbox's folder.

        The folder stays if the supervisor was killed and the host lives, since it starts another.
        """
        reset_signals()
        host_pidfd = open_pidfd(self._host)
        poller = Poller(self._channel.fileno(), *([] if host_pidfd is None else [host_pidfd]))
        while not (ended := os.waitpid(supervisor_pid, os.WNOHANG))[0]:
            ready = poller.wait(_HOST_POLL_SECONDS if host_pidfd is None else None)
            gone = host_pidfd in ready or os.getppid() != self._host
            if gone or (self._channel.fileno() in ready and not self._answer()):
                # The supervisor takes the end of its socket as the order to end every command.
                with suppress(OSError), socket.socket(fileno=0) as control:
                    control.shutdown(socket.SHUT_RDWR)
                ended = os.waitpid(supervisor_pid, 0)
                break
        if ended[1] == 0 or os.getppid() != self._host:
            if self._view:
                with suppress(OSError):
                    self._view.release_folder()
            os.fchdir(self._outside)
            remove_folder(os.path.basename(self._plan.folder))

    def _answer(self) -> bool:
        """Carries out the host's next request. False if it has hung up."""
        (kind, *details), _ = wire.receive(self._channel)
        if kind == "closed":
            return False
        try:
            with step("mounts"):
                if self._view:
                    self._view.cover(*details)
        except SetupError as error:
            _report(self._channel, error)
        else:
            with suppress(OSError):
                wire.send(self._channel, "covered")
        return True

    def _become_supervisor(self) -> NoReturn:
        """Restricts the forked child, and runs the supervisor in it."""
        try:
            os.chdir("/")
            os.close(self._outside)
            if self._using.pids:
                with step("pids"):
                    flags = linux.READ_ONLY | linux.NO_SETUID | linux.NO_DEVICES | linux.NO_EXEC
                    linux.mount("proc", "/proc", flags)
            restrictions.restrict(self._native, self._plan, self._using)
            linux.die_with_parent()
            sys.argv[1] = str(os.getppid())  # The supervisor takes the warden for its host.
            wire.send(self._channel, "ready", self._using.landlock)
            self._channel.close()
            supervisor.main()
        except SetupError as error:
            _report(self._channel, error)
        finally:
            os._exit(1)


def main() -> None:
    """The entry point. The arguments and stdin are the supervisor's. Stdout is our own socket."""
    channel = socket.socket(fileno=os.dup(1))
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), 1)
        os.dup2(nothing.fileno(), 2)
    (_, plan, using), _ = wire.receive(channel)
    try:
        warden = Warden(channel, Plan(*plan), Mechanisms(*using))
        supervisor_pid = warden.start_supervisor()
    except SetupError as error:
        _report(channel, error)
    else:
        warden.serve(supervisor_pid)
    os._exit(0)


def _report(channel: socket.socket, error: SetupError) -> None:
    with suppress(OSError):
        wire.send(channel, "failed", error.step, str(error))
