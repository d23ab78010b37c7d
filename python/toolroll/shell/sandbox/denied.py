"""Finding the paths that `deny` matches, so that they can be hidden from commands.

The core is the only judge of a pattern: a path is denied if the core leaves it out of a listing and
refuses to locate it.
"""

import os
import re
import time
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from toolroll import _native
from toolroll.concurrency import cancellation
from toolroll.config import WorkspaceConfig
from toolroll.errors import ToolError
from toolroll.requests import ListRequest
from toolroll.shell.sandbox.helper.messages import is_within

MAX_FOLDERS = 5_000
MAX_ENTRIES = 100_000
MAX_MATCHES = 1_000
# A folder that changed this lately may change again without its time moving.
_SETTLE_NANOSECONDS = 2_000_000_000
_FROM_FIRST_WILDCARD = re.compile(r"[^/]*[*?].*")


class _Listing(NamedTuple):
    """What a folder held when it had `stamp`. `size` counts its entries."""

    stamp: tuple[int, int] | None
    size: int
    folders: list[str]
    denied: list[str]


class DeniedPaths:
    """The matches of a workspace's `deny`: literal paths, and those that a bounded walk finds.

    A folder is listed again only if it has changed. `complete` says that no limit was met.
    """

    def __init__(self, config: WorkspaceConfig) -> None:
        self.complete = True
        self._roots = (config.root, *config.extra_roots)
        self._skipped = frozenset(config.skip_dirs)
        self._engine = _native.Engine(replace(config, confine=False, index="scan", cache_dir=None))
        self._named = [path for pattern in config.deny for path in self._paths_in(pattern.strip())]
        self._listings: dict[str, _Listing] = {}

    def find(self) -> list[str]:
        """The real paths that are denied now, the literal ones and then the shallowest first."""
        named = [path for path in self._named if os.path.lexists(path)]
        found = [path for path in named if self._is_denied(path)]
        starts = [os.path.realpath(path) for path in named if path not in found]
        pending = deque([*self._roots, *starts])
        listings: dict[str, _Listing] = {}
        entries = 0
        while pending and len(listings) < MAX_FOLDERS and entries < MAX_ENTRIES:
            if (folder := pending.popleft()) not in listings:
                listings[folder] = listing = self._list(folder)
                entries += listing.size
                pending += listing.folders
                found += listing.denied
        self._listings = listings
        # A denied link to a root, or to a folder above one, denies only itself.
        real = dict.fromkeys(map(os.path.realpath, found[: MAX_MATCHES + 1]))
        self.complete = not pending and len(found) <= MAX_MATCHES
        return [path for path in real if not any(is_within(root, [path]) for root in self._roots)]

    def _paths_in(self, pattern: str) -> list[str]:
        """The paths that a pattern spells out before its first wildcard."""
        literal = _FROM_FIRST_WILDCARD.sub("", pattern)
        if pattern.startswith("!") or not literal.strip("/"):
            return []
        paths = [os.path.join(root, literal.lstrip("/")) for root in self._roots]
        # `/lib` means the root's own `lib`, and must not take the system's from commands.
        is_outside = "/" in literal.strip("/") and not os.path.lexists(paths[0])
        if literal.startswith("~/") or (literal.startswith("/") and is_outside):
            paths.append(os.path.expanduser(literal))
        return [os.path.normpath(path) for path in paths]

    def _list(self, folder: str) -> _Listing:
        try:
            found = os.stat(folder)
            stamp = (found.st_ino, found.st_ctime_ns)
            if (known := self._listings.get(folder)) and known.stamp == stamp:
                return known
            is_settled = time.time_ns() - found.st_ctime_ns > _SETTLE_NANOSECONDS
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError:
            return _Listing(None, 0, [], [])
        allowed = self._allowed_names(folder, len(entries))
        folders, denied = [], []
        for entry in entries:
            if entry.name not in allowed and self._is_denied(entry.path):
                denied.append(entry.path)
            elif entry.name not in self._skipped and entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
        return _Listing(stamp if is_settled else None, len(entries), folders, denied)

    def _allowed_names(self, folder: str, count: int) -> set[str]:
        request = ListRequest(path=_shown(folder), limit=count + 1, include_ignored=True)
        try:
            return {entry.name for entry in self._engine.list(request, cancellation.flag()).entries}
        except ToolError:
            cancellation.check()
            return set()

    def _is_denied(self, path: str) -> bool:
        try:
            self._engine.locate(_shown(path))
        except ToolError as error:
            return error.code == "denied"
        return False


def _shown(path: str) -> str:
    return _native.show_name(os.fsencode(path))
