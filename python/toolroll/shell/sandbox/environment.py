"""The host's variables as a sandboxed command gets them: no secrets, and caches it can write."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from toolroll.shell.sandbox.helper.messages import is_within

# A word of a name, or the end of one as in PGPASSWORD. TOKENIZERS and KEYBOARD do not match.
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|SECRET|PRIVATE)KEY)"
    r"(?![A-Z])|(?<![A-Z])(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|COOKIE|JWT|DSN|WEBHOOK)(?![A-Z])"
    r"|_PWD$|CONNECTION_?STRING|^(?:BW|OP)_SESSION",
    re.IGNORECASE,
)
# A URL with a password in it, or a private key.
_SECRET_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----")
# git refuses to run if one of a numbered set is missing.
_ALWAYS_KEPT = ("GIT_CONFIG_KEY_*", "GIT_CONFIG_VALUE_*")

# Where tools keep caches: the variable, the usual place, and a name in the sandbox's cache folder.
_CACHES = (
    ("XDG_CACHE_HOME", "~/.cache", ""),
    ("npm_config_cache", "~/.npm", "npm"),
    ("NPM_CONFIG_CACHE", None, "npm"),
    ("UV_CACHE_DIR", None, "uv"),
    ("PIP_CACHE_DIR", None, "pip"),
    ("GOCACHE", None, "go-build"),
    ("CCACHE_DIR", None, "ccache"),
    ("YARN_CACHE_FOLDER", None, "yarn"),
)


class Environment:
    """Filters the host's variables. `keep` has names, which may have wildcards."""

    def __init__(
        self, keep: Iterable[str], temporary: str, caches: str, writable: tuple[str, ...]
    ) -> None:
        self._keep = (*_ALWAYS_KEPT, *keep)
        changed = {"TMPDIR": temporary}
        changed.update({name: temporary for name in ("TMP", "TEMP") if name in os.environ})
        for name, usual, folder in _CACHES:
            place = os.environ.get(name) or usual
            if place and not is_within(os.path.realpath(os.path.expanduser(place)), writable):
                changed[name] = os.path.join(caches, folder).rstrip("/")
        if os.geteuid() == 0:  # tar would restore owners, which takes a capability.
            changed["TAR_OPTIONS"] = f"--no-same-owner {os.environ.get('TAR_OPTIONS', '')}".strip()
        self._changed = {os.fsencode(name): os.fsencode(value) for name, value in changed.items()}
        self._last: tuple[dict[bytes, bytes], dict[bytes, bytes]] = ({}, self._changed)

    def inherited(self) -> dict[bytes, bytes]:
        """The variables that a command starts from. The caller must not change them."""
        host = dict(os.environb)
        last_host, result = self._last
        if host != last_host:
            result = {name: value for name, value in host.items() if self._passes(name, value)}
            result.update(self._changed)
            self._last = (host, result)
        return result

    def _passes(self, raw_name: bytes, value: bytes) -> bool:
        name = os.fsdecode(raw_name)
        is_secret = _SECRET_NAME.search(name) or _SECRET_VALUE.search(os.fsdecode(value))
        return not is_secret or any(fnmatchcase(name, kept) for kept in self._keep)
