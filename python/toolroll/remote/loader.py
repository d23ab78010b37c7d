"""The first code to run on the far side: it installs toolroll there, and starts the server.

Its text is sent over the pipe, so it uses nothing but the standard library. It answers in lines
that start with the host's `mark`, which tells them from a login banner:

- `send`: the host is to send the bundle in compressed pieces, then an empty one. The first is a
  zip file of the sources, and the others are the extension.
- `version`: the host's extension is of no use here, so the host is to send its version.
- `ready`: the server has taken over the pipe.
- `failed REASON`: there will be no server.

Whatever the host sends comes after its length.
"""

import gc
import importlib
import importlib.machinery
import importlib.util
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

EXTENSION = "toolroll/_native.abi3.so"
LENGTH_BYTES = 4
# The systems for which there is a wheel, with the words by which to know its name.
_WHEELS = {
    "Linux x86_64 glibc": "manylinux2014 x86_64",
    "Linux x86_64 musl": "musllinux x86_64",
    "Linux aarch64 glibc": "manylinux2014 aarch64",
}
_OLDEST_GLIBC = (2, 17)
# The list of a bundle's files, by which one that a cleaner has thinned out is noticed.
_MANIFEST = "manifest"
_SOURCES = "sources.zip"
# Older bundles beyond this many are removed, once they have gone unused for this long.
_KEPT_BUNDLES = 4
_UNUSED_SECONDS = 7 * 24 * 3600


class LoadError(Exception):
    """toolroll cannot run here. The text is for the host's user."""


class _Spare:
    """An installed bundle's files, held open so that it can be put back.

    A command may well clear the cache, and the server imports much of its code only on first use.
    """

    def __init__(self, place: str) -> None:
        self._place = place
        self._files = [io.FileIO(f"{place}/{name}") for name in (_SOURCES, EXTENSION)]

    def restore(self) -> None:
        """Installs the bundle again if it has been removed. After one failure it does nothing."""
        if not self._files or os.access(f"{self._place}/{_MANIFEST}", os.F_OK):
            return
        folder, digest = os.path.split(self._place)
        sources, extension = map(_content, self._files)
        if _install(sources, [extension], [folder], digest) is None:
            self._files = []
        importlib.invalidate_caches()


def _content(file: io.FileIO) -> bytes:
    file.seek(0)
    return file.readall()


def main(mark: str, digest: str, built_for: str, roots: list[str], silence_seconds: float) -> None:
    """Runs the bundle whose hash is `digest`. It is kept in no folder under `roots`."""
    # The pipe moves to private descriptors, so that nothing printed by accident can get into it.
    reads, writes = io.FileIO(os.dup(0), "r"), io.FileIO(os.dup(1), "w")
    os.dup2(2, 1)

    def say(text: str) -> None:
        writes.write(f"\n{mark} {ascii(text)[1:-1]}\n".encode())

    def host_version() -> str:
        say("version")
        return _receive(reads).decode()

    gc.disable()  # Imports make little garbage, and looking for it would slow the start.
    try:
        folders = _cache_folders(roots)
        place = _find_bundle(folders, digest)
        if place is None:
            say("send")
            place, extension = _receive_bundle(reads, folders, digest)
        else:
            extension = _executable_copy(place)
        restore_code = _Spare(place).restore if os.path.isdir(place) else lambda: None
        sys.path.insert(0, place)
        _load_extension(extension, built_for, host_version)
        server = importlib.import_module("toolroll.remote.server")
    except LoadError as error:
        say(f"failed {error}")
    except (ImportError, OSError) as error:
        say(f"failed {sys.executable} cannot run toolroll: {error}.")
    else:
        say("ready")
        gc.freeze()
        gc.enable()
        server.Server(reads, writes, silence_seconds, restore_code).serve()


def system() -> str:
    """The operating system, CPU and C library, all of which an extension is built for."""
    found = os.uname()
    cpu = found.machine if sys.maxsize > 2**32 else f"32-bit {found.machine}"
    if found.sysname != "Linux":
        return f"{found.sysname} {cpu}"
    return f"Linux {cpu} {'glibc' if _glibc_version() else 'musl'}"


def _glibc_version() -> tuple[int, ...]:
    """Empty with another C library."""
    with suppress(OSError, ValueError):
        version = (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ")
        return tuple(map(int, version.split(".")[:2]))
    return ()


def _cache_folders(roots: list[str]) -> list[str]:
    """Where bundles may be kept, best first. Never /dev/shm, which sandboxed commands can write."""
    places = [
        os.environ.get("XDG_CACHE_HOME", ""),
        os.path.expanduser("~/.cache"),
        os.environ.get("TMPDIR", ""),
        "/tmp",
        "/var/tmp",
    ]
    inside: tuple[str, ...] = ()
    for root in roots:
        with suppress(ValueError):  # It is no path at all, which the server will report.
            inside += (os.path.realpath(os.path.expanduser(root)).rstrip("/") + "/",)
    name = f"toolroll-remote-{os.geteuid()}"
    folders = [os.path.join(os.path.realpath(p), name) for p in places if os.path.isabs(p)]
    return [folder for folder in folders if not f"{folder}/".startswith(inside)]


def _is_private(folder: str) -> bool:
    """Whether `folder` is a real folder that only this user can open."""
    found = os.lstat(folder)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o77


def _is_whole(place: str) -> bool:
    with suppress(OSError), open(os.path.join(place, _MANIFEST), encoding="utf-8") as manifest:
        names = manifest.read().split()
        return bool(names) and all(os.path.getsize(f"{place}/{name}") for name in names)
    return False


def _find_bundle(folders: list[str], digest: str) -> str | None:
    """The folder of an earlier installation of this bundle."""
    for folder in folders:
        place = os.path.join(folder, digest)
        if os.path.isdir(place) and _is_private(folder) and _is_whole(place):
            with suppress(OSError):
                os.utime(place)
            return place
    return None


def _receive_bundle(file: io.FileIO, folders: list[str], digest: str) -> tuple[str, str]:
    """Takes the bundle in, and returns the paths of its sources and of its extension."""
    import zlib

    sources, *extension = map(zlib.decompress, iter(lambda: _receive(file), b""))
    if place := _install(sources, extension, folders, digest):
        return place, _executable_copy(place)
    return _in_memory([sources]), _in_memory(extension)


def _receive(file: io.FileIO) -> bytes:
    return _read_exactly(file, int.from_bytes(_read_exactly(file, LENGTH_BYTES), "big"))


def _read_exactly(file: io.FileIO, count: int) -> bytes:
    pieces = []
    while count:
        if not (piece := file.read(count)):
            raise LoadError("The pipe closed while toolroll was being sent.")
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)


def _install(sources: bytes, extension: list[bytes], folders: list[str], digest: str) -> str | None:
    """Unpacks the bundle in the first folder that takes it. Others may be doing the same."""
    import shutil
    import tempfile
    import zipfile

    for folder in folders:
        place = os.path.join(folder, digest)
        with suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if not _is_private(folder):
                continue
            staged = tempfile.mkdtemp(dir=folder)
            try:
                with zipfile.ZipFile(io.BytesIO(sources)) as archive:
                    archive.extractall(staged)
                    names = [info.filename for info in archive.infolist() if info.file_size]
                for name, pieces in ((_SOURCES, [sources]), (EXTENSION, extension)):
                    with open(os.path.join(staged, name), "wb") as file:
                        file.writelines(pieces)
                with open(os.path.join(staged, _MANIFEST), "w", encoding="utf-8") as manifest:
                    manifest.write("\n".join([*names, _SOURCES, EXTENSION]))
                if os.path.exists(place) and not _is_whole(place):
                    shutil.rmtree(place, ignore_errors=True)
                with suppress(OSError):  # Another process was quicker.
                    os.rename(staged, place)
            finally:
                shutil.rmtree(staged, ignore_errors=True)
            if _is_whole(place):
                _remove_unused(folder)
                return place
    return None


def _remove_unused(folder: str) -> None:
    import shutil
    import time

    with suppress(OSError), os.scandir(folder) as entries:
        newest_first = sorted(((e.stat().st_mtime, e.path) for e in entries), reverse=True)
        for used_at, path in newest_first[_KEPT_BUNDLES:]:
            if used_at < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(path, ignore_errors=True)


def _in_memory(pieces: Iterable[bytes]) -> str:
    """The path of a file in memory that holds `pieces`, for as long as this process lives."""
    if not hasattr(os, "memfd_create") or not os.path.isdir("/proc/self/fd"):
        raise LoadError("It needs a writable TMPDIR outside the root that allows execution.")
    descriptor = os.memfd_create("toolroll")
    with open(descriptor, "wb", closefd=False) as file:
        file.writelines(pieces)
    return f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"


def _load_extension(path: str, built_for: str, host_version: Callable[[], str]) -> None:
    """Imports the host's extension, or else that of the same toolroll installed here.

    One for another C library is not even tried: musl may well load it, and crash later.
    """
    if system() == built_for:
        try:
            _import_extension(path)
        except ImportError as error:
            # The path of a copy that the user never made would only hide the reason.
            reason = str(error).replace(path, os.path.basename(EXTENSION))[:300]
            problem = f"does not load on {system()} ({reason})"
        else:
            return
    else:
        problem = f"is for {built_for}, and the far side is {system()}"
    version = host_version()
    installed = _installed_extensions()
    if version not in installed:
        others = f" It has {' and '.join(installed)}." if installed else ""
        raise LoadError(
            f"The host's extension {problem}. "
            f"Install toolroll {version} for {sys.executable} there, {_how_to_install()}.{others}"
        )
    _import_extension(installed[version])


def _how_to_install() -> str:
    glibc = _glibc_version()
    if system() in _WHEELS and (not glibc or glibc >= _OLDEST_GLIBC):
        return f"from its {_WHEELS[system()]} wheel"
    return "from source, which needs Rust"


def _executable_copy(place: str) -> str:
    """The extension's own file, unless that is on a mount that forbids execution."""
    path = os.path.join(place, EXTENSION)
    if not os.statvfs(place).f_flag & getattr(os, "ST_NOEXEC", 0):
        return path
    with open(path, "rb") as file:
        return _in_memory([file.read()])


def _installed_extensions() -> dict[str, str]:
    """By version, the extension of each toolroll that is installed for this Python."""
    import site
    from importlib import metadata

    site.main()
    # Where pip installs when it may not write elsewhere. The flag -I keeps it out of sys.path.
    folders = [*sys.path, site.getusersitepackages()]
    found = reversed(list(metadata.distributions(name="toolroll", path=folders)))
    paths = ((each.version, str(each.locate_file(EXTENSION))) for each in found)
    return {version: path for version, path in paths if os.path.exists(path)}


def _import_extension(path: str) -> None:
    name = "toolroll._native"
    package = importlib.import_module("toolroll")
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    module = importlib.util.module_from_spec(
        importlib.machinery.ModuleSpec(name, loader, origin=path)
    )
    module.__file__ = path  # The sandbox's helper loads the same file.
    loader.exec_module(module)
    sys.modules[name] = vars(package)["_native"] = module
