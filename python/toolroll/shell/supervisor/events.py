"""Waiting for descriptors and for children at once."""

import os
import select
import signal
from contextlib import suppress


class Poller:
    """Waits until a descriptor is readable or a signal arrives.

    A process can have only one, since it takes over the signal wakeup descriptor.
    """

    def __init__(self, *fds: int) -> None:
        self._signals, self._wakeup = os.pipe()
        os.set_blocking(self._wakeup, False)
        signal.set_wakeup_fd(self._wakeup, warn_on_full_buffer=False)
        self._poll = select.poll()
        for fd in (self._signals, *fds):
            self._poll.register(fd, select.POLLIN)

    def wait(self, seconds: float | None) -> list[int]:
        """The descriptors that are ready. A signal, such as a child's end, also ends the wait."""
        milliseconds = None if seconds is None else seconds * 1000
        ready = [fd for fd, _ in self._poll.poll(milliseconds)]
        if self._signals in ready:
            os.read(self._signals, 4096)
        return ready

    def replace(self, old: int, new: int | None) -> None:
        """Stops watching `old`, and watches `new` if there is one."""
        self._poll.unregister(old)
        if new is not None:
            self._poll.register(new, select.POLLIN)

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._signals)
        os.close(self._wakeup)


def reset_signals() -> None:
    """Gives commands default signal handling, whatever the host ignored or blocked.

    The supervisor must end only with the host, so the common signals are caught and dropped. They
    are not ignored, because an ignored signal would stay ignored in a command, through exec.
    """
    for number in signal.valid_signals():
        with suppress(OSError):
            signal.signal(number, signal.SIG_DFL)
    for name in ("CHLD", "HUP", "INT", "PIPE", "QUIT", "TERM", "USR1", "USR2"):
        signal.signal(signal.Signals[f"SIG{name}"], lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
