"""File systems that ignore case: a real exFAT mount where one can be made, and one in memory."""

import os
import shutil
import subprocess
import unicodedata
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem


class CaseBlindMemory(MemoryFileSystem):
    """Keeps a name as it was made, and opens it in any case and Unicode form, as a Mac does."""

    cachable = False

    def __init__(self):
        super().__init__()
        self.store, self.pseudo_dirs = {}, [""]

    def stored(self, path):
        def fold(name):
            return unicodedata.normalize("NFD", name).casefold()

        found = ""
        path = path.replace("ENV~1", ".env")  # A short name, as FAT has.
        for name in self._strip_protocol(path).split("/")[1:]:
            inside = (
                key for key in [*self.store, *self.pseudo_dirs] if key.startswith(found + "/")
            )
            names = {key[len(found) + 1 :].partition("/")[0] for key in inside}
            found += "/" + next((each for each in names if fold(each) == fold(name)), name)
        return found


for _method in ("info", "ls", "cat_file", "pipe_file", "rm_file", "mkdir", "makedirs", "rmdir"):

    def _by_stored_name(self, path, *args, _method=_method, **options):
        return getattr(MemoryFileSystem, _method)(self, self.stored(path), *args, **options)

    setattr(CaseBlindMemory, _method, _by_stored_name)


@pytest.fixture(scope="session")
def exfat(tmp_path_factory):
    """The folder at which an exFAT image is mounted."""
    if os.geteuid() or not all(map(shutil.which, ("mkfs.exfat", "mount.exfat-fuse", "losetup"))):
        pytest.skip("an exFAT mount needs root, exfatprogs and exfat-fuse")

    def run(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    image, mount = tmp_path_factory.mktemp("image") / "exfat", tmp_path_factory.mktemp("exfat")
    with ExitStack() as stack:
        try:
            run("truncate", "-s", "16M", image)
            run("mkfs.exfat", image)
            device = run("losetup", "--find", "--show", image)
            stack.callback(run, "losetup", "--detach", device)
            run("mount.exfat-fuse", device, mount)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot mount exFAT: {error.stderr}")
        stack.callback(run, "umount", "--lazy", mount)
        yield mount


@dataclass
class Site:
    """A folder that ignores case, as another program sees it."""

    fs: Any
    root: str
    options: dict

    def plant(self, files):
        for name, text in files.items():
            self.fs.makedirs(os.path.dirname(f"{self.root}/{name}"), exist_ok=True)
            self.fs.pipe_file(f"{self.root}/{name}", text.encode())

    def files(self):
        found = self.fs.find(self.root)
        return {path[len(self.root) + 1 :]: self.fs.cat_file(path).decode() for path in found}


@pytest.fixture(params=["memory", "exfat"])
def site(request, tmp_path):
    if request.param == "memory":
        fs = CaseBlindMemory()
        found = Site(fs, "/ws", {"backend": fs})
    else:
        folder = request.getfixturevalue("exfat") / tmp_path.name
        found = Site(fsspec.filesystem("file"), str(folder), {})
    found.fs.mkdir(found.root)
    return found


@pytest.fixture
def kit_on(site, make_kit):
    """Plants files on `site`, and makes a toolkit there."""

    def make(files, **options):
        site.plant(files)
        return make_kit(site.root, **site.options, **options)

    return make
