"""The host's side of a sandbox: its temporary folder, and the warden that enforces it."""

import errno
import os
import socket
import tempfile
from contextlib import suppress
from typing import Any

from toolroll import _native
from toolroll.concurrency import interpreter
from toolroll.results.shell import Protection
from toolroll.shell.outcome import CommandOutcome
from toolroll.shell.sandbox import protections
from toolroll.shell.sandbox.denied import DeniedPaths
from toolroll.shell.sandbox.environment import Environment
from toolroll.shell.sandbox.helper.cleanup import remove_folder
from toolroll.shell.sandbox.helper.messages import Plan, SetupError, is_within
from toolroll.shell.sandbox.policy import Policy, outermost, unavailable
from toolroll.shell.sandbox.symptoms import Explainer
from toolroll.shell.supervisor import wire

_WARDEN = "shell.sandbox.helper.warden"
_ANSWER_SECONDS = 30.0
_REDIRECT_REMOVED = "sandbox: removed a commondir file from .git, since git's config is read-only"


class SandboxEnclosure:
    """One process's sandbox for a workspace: the `Enclosure` of its supervisor.

    `folder` is private and lasts until `close`. Commands can read it, and write to `temporary` and
    the caches inside it. The supervisor's client calls `start` and `refresh` under its lock.

    The warden runs unconfined, so it must never run code that a command could have changed. If
    that goes for toolroll's files, it runs a sealed copy. If it goes for Python's own, it is not
    `restartable`: it starts once, before any command.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.restartable = True
        self._has_started = False
        self.folder = _make_folder(policy.writable, policy.real_hidden())
        self.temporary = os.path.join(self.folder, "tmp")
        self._caches = caches = os.path.join(self.folder, "cache")
        self._writable = outermost([*policy.writable, self.temporary, caches])
        self._read_only = policy.read_only()
        self._denied = DeniedPaths(policy.config) if policy.config.deny else None
        self._explainer = Explainer(policy)
        self._channel: socket.socket | None = None
        self.environment = Environment(
            policy.options.keep_env, self.temporary, caches, policy.writable
        )
        variables = map(os.fsdecode, self.environment.inherited().values())
        self._kept_in_tmp = policy.needed_in_tmp(self.folder, variables)

    @property
    def replaces_tmp(self) -> bool:
        """Whether commands see the temporary folder as /tmp."""
        return self.policy.using.mounts and self._kept_in_tmp is not None

    def start(self, arguments: list[str], stdin: int) -> int:
        """Starts the warden and its supervisor, and returns the warden's pid.

        The first start is also the probe: it is tried again without each mechanism that fails.
        """
        policy = self.policy
        if not self._has_started:
            self.restartable = not policy.exposes_python()
            if self.restartable and policy.exposes_toolroll():
                interpreter.seal_code(_native.__file__)
        elif not self.restartable:
            reason = "the sandbox has ended, and commands may have changed the Python that makes it"
            raise OSError(errno.EPERM, f"{reason}; tell the user")
        self._make_folders()
        while True:
            try:
                pid = self._start_warden(arguments, stdin)
            except SetupError as error:
                if policy.settled:
                    raise OSError(errno.EIO, f"the sandbox could not be made: {error}") from None
                policy.do_without(error.step, str(error))
            else:
                if policy.using.mounts and not policy.settled:
                    policy.git.make_missing()
                policy.settled = self._has_started = True
                return pid

    def refresh(self) -> None:
        """Hides what has appeared or been replaced since the last command."""
        if self.policy.using.mounts:
            self._remove_redirects()
            unreadable = self.policy.real_hidden(only_existing=True)
            unreadable += self._denied.find() if self._denied else []
            replaced = self.policy.git.exclude_files(unreadable)
            read_only = self._read_only + self._unseen_worktrees(unreadable)
            try:
                self._ask("cover", unreadable, read_only, replaced)
            except SetupError as error:
                raise OSError(errno.EIO, f"the sandbox could not be updated: {error}") from None

    def protections(self) -> dict[str, Protection]:
        """Each protection by name, once a first start has shown what can be had."""
        deny_is_complete = self._denied is None or self._denied.complete
        return protections.report(self.policy, deny_is_complete, self.replaces_tmp)

    def check_required(self) -> None:
        """Raises if a protection that the host requires is not in force."""
        report = self.protections()
        for name in self.policy.options.require:
            if not report[name].enforced:
                raise unavailable(f"{name} is required, but {report[name].reason}")

    def explain(self, outcome: CommandOutcome) -> tuple[str, ...]:
        """Notices of the rules that a command may have run into, and of what was undone."""
        undone = (_REDIRECT_REMOVED,) if self._remove_redirects() else ()
        own_tmp = self.temporary if self.replaces_tmp else None
        return undone + self._explainer.explain(outcome, own_tmp)

    def host_path(self, path: str) -> str:
        """Where the host finds the file that a command knows as `path`, if that is in its /tmp."""
        moved = self._in_own_tmp(path)
        return moved if moved and os.path.lexists(moved) else path

    def is_folder(self, path: bytes) -> bool:
        """Whether commands find a folder at `path`."""
        name = os.fsdecode(path)
        return os.path.isdir(self._in_own_tmp(name) or name)

    def close(self) -> None:
        """Lets the warden go, and removes the folder."""
        self._hang_up()
        self._remove_redirects()
        remove_folder(self.folder)

    def _in_own_tmp(self, path: str) -> str | None:
        """The place in `temporary` that commands see at `path`. None if they see the host's own."""
        if not self.replaces_tmp or not is_within(path, ["/tmp"]):
            return None
        below = path.removeprefix("/tmp")
        is_kept = below.lstrip("/").partition("/")[0] in (self._kept_in_tmp or ())
        return None if is_kept else self.temporary + below

    def _unseen_worktrees(self, unreadable: list[str]) -> list[str]:
        """The git folders of worktrees that commands cannot see, which git would prune."""
        return [
            folder
            for repository in self.policy.git.repositories
            for folder, dot_git in repository.worktrees().items()
            if (self._in_own_tmp(dot_git) or is_within(dot_git, unreadable))
            and os.path.exists(dot_git)
            and os.path.realpath(folder) == folder
        ]

    def _remove_redirects(self) -> bool:
        return self._has_started and self.policy.using.mounts and self.policy.git.remove_redirects()

    def _make_folders(self) -> None:
        """Makes what is missing of the folder, which a cleaner of /tmp may have removed."""
        for path in (self.folder, self.temporary, self._caches):
            with suppress(FileExistsError):
                os.mkdir(path, 0o700)
            if os.lstat(path).st_uid != os.geteuid():
                raise OSError(errno.EEXIST, "another user has taken the sandbox's folder", path)

    def _start_warden(self, arguments: list[str], stdin: int) -> int:
        policy = self.policy
        plan = Plan(
            library=interpreter.path_for_child(_native.__file__),
            folder=self.folder,
            temporary=self.temporary,
            writable=self._writable,
            hidden=() if policy.using.mounts else self._hidden_by_landlock(),
            kept_in_tmp=self._kept_in_tmp,
            open_network=policy.options.network,
        )
        self._hang_up()
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_ANSWER_SECONDS)
        with theirs:
            theirs.settimeout(None)
            warden = interpreter.start_python(
                interpreter.PACKAGE, _WARDEN, arguments, stdin=stdin, output=theirs.fileno()
            )
        try:
            (abi,) = self._ask("plan", tuple(plan), tuple(policy.using))
            if policy.settled and abi != policy.using.landlock:
                raise SetupError("landlock", "Landlock is no longer to be had")
        except BaseException:
            warden.kill()
            warden.wait()
            raise
        policy.using = policy.using._replace(landlock=abi)
        warden.returncode = 0  # The supervisor's client reaps it by its pid.
        return warden.pid

    def _hidden_by_landlock(self) -> tuple[str, ...]:
        """The hidden paths outside the writable folders.

        The first start raises if one exists inside them. A later one does not, since a command may
        have made it.
        """
        hidden = self.policy.real_hidden()
        inside = [path for path in hidden if is_within(path, self._writable)]
        exposed = sorted({path for path in inside if os.path.exists(path)})
        if exposed and not self.policy.settled:
            is_cache = exposed == [self.policy.config.cache_dir]
            remedy = "pass cache_dir=None" if is_cache else "leave that out of hidden"
            raise unavailable(
                f"hiding {', '.join(exposed)} inside a writable folder takes user namespaces. "
                f"Use a narrower root or writable, or {remedy} to let commands read it"
            )
        return tuple(path for path in hidden if path not in inside)

    def _ask(self, *request: Any) -> list[Any]:
        """Sends the warden a request, and returns the details of its answer."""
        kind = "closed"
        details: list[Any] = []
        try:
            if self._channel:
                with suppress(OSError):
                    wire.send(self._channel, *request)
                (kind, *details), _ = wire.receive(self._channel)
        finally:
            if kind == "closed":  # A late answer must not be taken for the next request's.
                self._hang_up()
        if kind == "closed":
            raise SetupError("basics", "its helper process did not answer")
        if kind == "failed":
            raise SetupError(*details)
        return details

    def _hang_up(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            with suppress(OSError):
                channel.shutdown(socket.SHUT_RDWR)
            channel.close()


def _make_folder(writable: tuple[str, ...], hidden: list[str]) -> str:
    """Makes the sandbox's own folder, where commands cannot move it if there is such a place.

    The host's TMPDIR comes last, since a long one leaves no room for the name of a Unix socket.
    """
    places = map(os.path.realpath, ("/tmp", "/var/tmp", os.environ.get("TMPDIR", "/dev/shm")))
    visible = (place for place in places if not is_within(place, hidden))
    for place in sorted(visible, key=lambda place: is_within(place, writable)):
        with suppress(OSError):
            return tempfile.mkdtemp(prefix="toolroll-", dir=place)
    raise unavailable("there is no writable temporary folder")
