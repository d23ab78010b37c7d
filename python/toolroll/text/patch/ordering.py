"""Finding the parts of a unified diff whose files must be set aside before any part is applied.

A Begin/End Patch is a series of steps. git's diff is one step from an old tree to a new one, listed
by name. So a file may be copied or moved after a part that has changed it or taken its place.
"""

from collections.abc import Iterator, Sequence

from toolroll.text.patch.model import FilePatch

_MAX_PATH_CHARS = 4096


def early_sources(parts: Sequence[FilePatch]) -> list[int]:
    """The indexes of the parts that must copy or remove their files first, copies before others.

    A file that is changed in place and then moved or deleted is left to its turn: that is a series
    of commits.
    """
    written: set[str] = set()
    # The folders above the written paths, and the files that were changed, moved or deleted.
    folders: set[str] = set()
    used: set[str] = set()
    copies, removals = [], []
    for index, part in enumerate(parts):
        path = part.path
        in_the_way = path in written or path in folders or not written.isdisjoint(_folders(path))
        if part.kind == "copy":
            copies.append((index, in_the_way or path in used))
        elif part.kind != "add":
            if (part.kind == "delete" or part.target) and in_the_way and path not in used:
                removals.append(index)
            used.add(path)
        if target := part.target or (part.kind == "add" and path):
            written.add(target)
            folders.update(_folders(target))
    removed = {parts[index].path for index in removals}
    early = [index for index, is_late in copies if is_late or parts[index].path in removed]
    return [index for index in (*early, *removals) if parts[index].from_unified]


def _folders(path: str) -> Iterator[str]:
    """The folders above `path`. One too long for any file system has none worth listing."""
    if len(path) <= _MAX_PATH_CHARS:
        while path := path.rpartition("/")[0]:
            yield path
