"""Options as given, resolved once into frozen, checked values."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Literal, TypedDict, get_args

from toolroll.errors import ToolError
from toolroll.limits import DEFAULT_LIMITS, Limits
from toolroll.results import ApprovalRequest

StrPath = str | os.PathLike[str]
IndexMode = Literal["auto", "watch", "sweep", "scan"]
Approver = Callable[[ApprovalRequest], Any]
ChangeHook = Callable[[list[str]], Any]

DEFAULT_SKIP_DIRS = (".git", ".hg", ".svn", ".jj", "node_modules", ".venv", "__pycache__")
DEFAULT_HIDDEN = tuple(
    f"~/{name}"
    for name in (
        *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".netrc", ".pgpass"),
        *(".aws", ".azure", ".config/gcloud", ".oci", ".kube", ".docker", ".vault-token"),
        *(".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli"),
        *(".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
        *(".terraform.d/credentials.tfrc.json", ".cache/huggingface/token"),
    )
)
PROTECTIONS = ("writes", "network", "hidden", "processes", "deny", "git", "loopback")
_FSSPEC_METHODS = ("_strip_protocol", "ls", "info", "cat_file")


@dataclass(frozen=True)
class Sandbox:
    """The options of the sandbox that commands run in. Relative paths start at the root.

    network   opens the network, though not the Unix sockets of servers outside
    writable  more paths that commands may write to
    hidden    paths that neither commands nor file tools may read; it replaces the default list
    keep_env  variables to pass on although they look like secrets; `*` is a wildcard
    require   protections without which making the workspace raises
    """

    network: bool = False
    writable: Sequence[StrPath] = ()
    hidden: Sequence[StrPath] = DEFAULT_HIDDEN
    keep_env: Sequence[str] = ()
    require: Sequence[str] = ()

    def __post_init__(self) -> None:
        _flag("network", self.network)
        for name in ("writable", "hidden", "keep_env", "require"):
            given = getattr(self, name)
            try:
                items = strings(given)
            except TypeError:
                raise TypeError(f"{name} must be a list of text, not {given!r}") from None
            if not all(isinstance(item, str) and item and "\0" not in item for item in items):
                raise ValueError(f"{name} must hold text that is not empty and has no NUL")
            object.__setattr__(self, name, items)
        if unknown := [name for name in self.require if name not in PROTECTIONS]:
            raise ValueError(f"require takes {', '.join(PROTECTIONS)}, not {unknown[0]!r}")
        if self.network and "network" in self.require:
            raise ValueError("network=True turns off the protection that require names")


class WorkspaceOptions(TypedDict, total=False):
    """The keyword options that `Workspace` and `Toolkit` share."""

    limits: Limits
    deny: Iterable[str]
    extra_roots: Iterable[StrPath]
    confine: bool
    skip_dirs: Iterable[str]
    index: IndexMode
    cache_dir: StrPath | None
    env: Mapping[str, str | None] | None
    persistent_shell: bool
    launcher: Sequence[str]
    sandbox: bool | Sandbox | None
    allow_hosts: Iterable[str]
    memory: Any
    backend: Any
    remote: Sequence[str] | None
    remote_python: StrPath | None


@dataclass(frozen=True, kw_only=True)
class WorkspaceConfig:
    """A workspace's resolved options. `root` and `extra_roots` are absolute, without links."""

    root: str
    limits: Limits
    deny: tuple[str, ...]
    extra_roots: tuple[str, ...]
    confine: bool
    skip_dirs: tuple[str, ...]
    index: IndexMode
    env: Mapping[str, str | None]
    persistent_shell: bool
    launcher: tuple[str, ...]
    allow_hosts: tuple[str, ...]
    memory: Any
    backend: Any
    remote: tuple[str, ...] = ()
    remote_python: str | None = None
    cache_dir: str | None = None
    sandbox: Sandbox | None = None


@dataclass(frozen=True, kw_only=True)
class Config(WorkspaceConfig):
    """A toolkit's resolved options. `tools` are the names on offer, in order.

    `protections` names those that the sandbox has in force.
    """

    tools: tuple[str, ...]
    profile: str | None
    approve: Approver | None
    require_read_before_write: bool
    on_change: ChangeHook | None
    compact: bool = False
    protections: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("approve", "on_change"):
            if (hook := getattr(self, name)) is not None and not callable(hook):
                raise TypeError(f"{name} must be callable, not {hook!r}")
        _flag("require_read_before_write", self.require_read_before_write)
        _flag("compact", self.compact)


def resolve(root: StrPath, options: WorkspaceOptions) -> WorkspaceConfig:
    """Checks the options and fills in defaults. A mistake here is the host's, so it raises."""
    if unknown := sorted(options.keys() - WorkspaceOptions.__annotations__.keys()):
        raise TypeError(f"unknown option {unknown[0]!r}")
    index = options.get("index", "auto")
    if index not in get_args(IndexMode):
        raise ValueError(f"index must be one of {get_args(IndexMode)}, not {index!r}")
    limits = options.get("limits", DEFAULT_LIMITS)
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a Limits, not {limits!r}")
    extra_roots = strings(options.get("extra_roots", ()))
    backend = options.get("backend")
    if backend is not None:
        _check_backend(backend)
    memory = options.get("memory")
    if memory is not None and not callable(getattr(memory, "recall", None)):
        raise TypeError(f"memory must have a method recall(query, limit), unlike {memory!r}")
    remote = _remote_prefix(options)
    # A remote root is resolved where it is, and replaces this one once the far side has answered.
    resolved = os.fspath if remote else partial(absolute, backend=backend)
    roots = [resolved(each) for each in (root, *extra_roots)]
    return WorkspaceConfig(
        root=roots[0],
        limits=_within_maximums(limits),
        deny=strings(options.get("deny", ())),
        extra_roots=tuple(roots[1:]),
        confine=_flag("confine", options.get("confine", True)),
        skip_dirs=strings(options.get("skip_dirs", DEFAULT_SKIP_DIRS)),
        index=index,
        env=_environment(options.get("env") or {}),
        persistent_shell=_flag("persistent_shell", options.get("persistent_shell", False)),
        launcher=strings(options.get("launcher", ())),
        allow_hosts=strings(options.get("allow_hosts", ())),
        memory=memory,
        backend=backend,
        remote=remote,
        remote_python=_remote_python(options),
        cache_dir=None if backend is not None else _cache_dir(options, roots),
        sandbox=_sandbox(options),
    )


def _sandbox(options: WorkspaceOptions) -> Sandbox | None:
    given = options.get("sandbox")
    if given is None or given is False:
        return None
    if given is not True and not isinstance(given, Sandbox):
        raise TypeError(f"sandbox must be True, False or a Sandbox, not {given!r}")
    if options.get("backend") is not None:
        raise ValueError("sandbox and backend cannot be used together: a backend runs no commands")
    return Sandbox() if given is True else given


def _remote_prefix(options: WorkspaceOptions) -> tuple[str, ...]:
    """The words of `remote`, or none for a workspace on this machine."""
    prefix = options.get("remote")
    if prefix is None:
        return ()
    is_list = isinstance(prefix, Sequence) and not isinstance(prefix, str)
    if not (is_list and prefix and prefix[0] and all(map(_is_word, prefix))):
        raise ValueError(f'remote must be a list of words, such as ["ssh", "host"], not {prefix!r}')
    if options.get("backend") is not None:
        raise ValueError("remote and backend cannot be used together")
    return strings(prefix)


def _remote_python(options: WorkspaceOptions) -> str | None:
    python = options.get("remote_python")
    if python is None:
        return None
    if options.get("remote") is None:
        raise ValueError("remote_python needs remote")
    if not (python and _is_word(python)):
        raise ValueError(f"remote_python must be a name or a path, not {python!r}")
    return os.fspath(python)


def _is_word(value: object) -> bool:
    """Whether `value` can be an argument of a command."""
    word = os.fspath(value) if isinstance(value, os.PathLike) else value
    return isinstance(word, str) and "\0" not in word


def _cache_dir(options: WorkspaceOptions, roots: Sequence[str]) -> str | None:
    """The folder for index snapshots. There is none if it would be inside one of `roots`."""
    # A remote workspace's folder is chosen and resolved where its root is.
    is_remote = options.get("remote") is not None
    given = options.get("cache_dir", None if is_remote else _default_cache_dir())
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"cache_dir must be a path or None, not {given!r}")
    if not os.fspath(given):
        raise ValueError("cache_dir must not be empty; None turns the cache off")
    if is_remote:
        return os.fspath(given)
    folder = absolute(given, None)
    is_inside = any(f"{folder}/".startswith(os.path.join(root, "")) for root in roots)
    return None if is_inside else folder


def _default_cache_dir() -> str | None:
    """`toolroll` in the user's cache folder. As XDG says, a relative path counts as not set."""
    if os.path.isabs(base := os.environ.get("XDG_CACHE_HOME", "")):
        return os.path.join(base, "toolroll")
    home = os.environ.get("HOME", "")
    has_home = os.path.isabs(home) and os.path.isdir(home)
    return os.path.join(home, ".cache", "toolroll") if has_home else None


def _within_maximums(limits: Limits) -> Limits:
    """`limits` with each default timeout lowered to its maximum, if it is over."""
    bash = min(limits.bash_seconds, limits.bash_max_seconds)
    fetch = min(limits.fetch_seconds, limits.fetch_max_seconds)
    same = (bash, fetch) == (limits.bash_seconds, limits.fetch_seconds)
    return limits if same else replace(limits, bash_seconds=bash, fetch_seconds=fetch)


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return value


def _environment(given: Mapping[str, str | None]) -> Mapping[str, str | None]:
    env = dict(given)
    for name, value in env.items():
        if not isinstance(name, str) or not isinstance(value, str | None):
            raise TypeError(f"env must map text to text or None, which {name!r} does not")
    return MappingProxyType(env)


def absolute(root: StrPath, backend: Any) -> str:
    """A root as the core knows it. On a backend it may be given as a URL."""
    path: str = os.fspath(root)
    if "\0" in path:
        raise ToolError("invalid_input", "A path cannot hold a NUL byte.")
    if backend is None:
        return os.path.realpath(os.path.expanduser(path))
    path = strip_protocol(backend, path)
    if "file" in strings(backend.protocol):
        return os.path.realpath(path)
    return os.path.normpath("/" + path.lstrip("/"))


def strip_protocol(backend: Any, url: str) -> str:
    """The path in `url`, as an fsspec file system reads it. fsspec has no public name for this."""
    return str(backend._strip_protocol(url))  # noqa: SLF001


def is_fsspec(value: object) -> bool:
    """Whether `value` has the methods of an fsspec file system."""
    return all(hasattr(value, name) for name in _FSSPEC_METHODS)


def _check_backend(backend: Any) -> None:
    if isinstance(backend, type) or not is_fsspec(backend):
        raise TypeError(f"backend must be an fsspec file system, not {backend!r}")
    if getattr(backend, "asynchronous", False):
        raise ValueError("backend must be made with asynchronous=False; acall_tool still works")


def strings(value: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    """`value` as a tuple of strings. A lone string is one item, never its characters."""
    items = [value] if isinstance(value, str | os.PathLike) else value
    return tuple(os.fspath(item) for item in items)
