"""A pytest plugin that runs the contract tests a second time, with every workspace a remote one.

A test is repeated if it uses the fixture `root`, as all do that use `make_kit`. The repeat has
`pipe` in its id and the mark `over_pipe`. It skips, and says why, at the moment that it does
something which cannot reach a far side, such as patching the code there. For any other reason, a
test has the mark `local_only("reason")` or is in `LOCAL_ONLY`.
"""

import inspect
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from toolroll import Workspace
from toolroll.remote import bundle, loader
from toolroll.remote.client import RemoteOperations

# By reason, patterns for the start of `folder/file.py::function`.
LOCAL_ONLY = {
    "it chooses its own far side": ["remote/", "test_docs"],
    "its work is done on the host": [
        "extras/test_addresses",
        "extras/test_transcript",
        "extras/test_webfetch",
        "toolkit/test_pipeline.py::test_no_result_exceeds_the_cap",
    ],
    "a backend cannot be remote": ["backends/test_fsspec", "backends/test_links"],
    "it watches the threads, watches, helpers or memory of the process that does the work": [
        "abuse/test_explosions",
        "abuse/test_faults",
        "abuse/test_native_failures",
        "helpers/test_workspaces.py::test_the_index_is_kept",
        "index/",
        "shell/test_fleet",
        "shell/test_hosts",
    ],
    "it breaks the system calls of this process": [
        "changes/test_confinement.py::test_a_folder_swapped_for_a_link_midway",
        "changes/test_disk_faults",
        "changes/test_other_programs",
        "changes/test_transactions.py::test_a_fault_at_any_step",
        "changes/test_transactions.py::test_what_another_program_writes_meanwhile",
    ],
    "it changes the host's variables, which stay on the host": [
        "helpers/test_commands.py::test_nothing_carries_over",
        "sandbox/test_guards.py::test_secret_variables",
        "shell/test_bash.py::test_env_is_merged_over_the_hosts",
        "shell/test_ending.py::test_a_supervisor_that_cannot_start",
    ],
    "it needs this process's locks, but each remote toolkit has a process of its own": [
        "changes/test_transactions.py::test_a_call_that_waits_for_a_lock",
        "changes/test_transactions.py::test_fifty_parallel_changes",
    ],
    "it would send gigabytes": ["abuse/test_bad_input.py::test_a_string_of_100_mb"],
}
# The modules that a far side has its own copy of. A patch of the host's copy does nothing there.
FAR_MODULES = (
    *("difflib", "os", "sys.executable", "sys.platform", "tempfile"),
    *(f"toolroll.{name}" for name in ("changes", "recall", "shell", "storage", "text")),
)
COMMANDS = ("call", "glob", "grep", "serve", "tools")


def pytest_configure(config):
    config.addinivalue_line("markers", "over_pipe: a contract test, repeated with `remote`")
    config.addinivalue_line("markers", "local_only(reason): a test that cannot run with `remote`")


def pytest_generate_tests(metafunc):
    if "root" in metafunc.fixturenames and not _is_local_only(metafunc.definition):
        near = pytest.param(False, id=pytest.HIDDEN_PARAM)
        far = pytest.param(True, id="pipe", marks=pytest.mark.over_pipe)
        metafunc.parametrize("over_pipe", [near, far], indirect=True)


def _is_local_only(test):
    name = test.nodeid.removeprefix("tests/")
    patterns = (pattern for listed in LOCAL_ONLY.values() for pattern in listed)
    return test.get_closest_marker("local_only") or any(
        fnmatchcase(name, f"{pattern}*") for pattern in patterns
    )


@pytest.fixture(autouse=True)
def over_pipe(request, monkeypatch):
    """Whether this is the repeat, in which toolkits, helpers and adapters all get a far side."""
    if not getattr(request, "param", False):
        return False
    if request.node.callspec.params.get("using", "both") != "both":
        pytest.skip("a far side's sandbox uses every mechanism that it has")
    prefix = request.getfixturevalue("forking_pipe")
    make, start, patch = Workspace.__init__, subprocess.Popen.__init__, monkeypatch.setattr
    roots = []

    def make_remote(self, root, **options):
        if options.get("backend") is not None:
            pytest.skip("a backend cannot be remote")
        roots.append(root)
        if not options.get("remote"):
            # The prefix moves the far side's cache, but snapshots belong in the test's own home.
            options = {"cache_dir": "~/.cache/toolroll", **options, "remote": prefix}
        make(self, root, **options)

    def start_remote(self, args, *more, **options):
        words = list(args) if isinstance(args, list | tuple) else []
        if words[1:3] == ["-m", "toolroll"]:
            at = next((n + 1 for n, word in enumerate(words) if word in COMMANDS), len(words))
            args = [*words[:at], "--remote", shlex.join(prefix), *words[at:]]
        elif sys.executable in words and not roots:
            pytest.skip("its toolkit is in a Python of its own")
        start(self, args, *more, **options)

    def look_inside(self, name):
        pytest.skip(f"it looks at {name}, which is on the far side")

    patch(Workspace, "__init__", make_remote)
    patch(subprocess.Popen, "__init__", start_remote)
    patch(RemoteOperations, "__getattr__", look_inside, raising=False)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    """Watches the test's own patches. One fixture's must not make a whole folder skip."""
    if not item.get_closest_marker("over_pipe"):
        return
    patch = pytest.MonkeyPatch.setattr

    def patch_if_near(self, target, *more, **options):
        if _changes_far_code(target, *more):
            pytest.skip("it patches code that runs on the far side")
        patch(self, target, *more, **options)

    item.funcargs["monkeypatch"].setattr(pytest.MonkeyPatch, "setattr", patch_if_near)


def _changes_far_code(target, *more):
    """Whether `monkeypatch.setattr(target, *more)` patches something in `FAR_MODULES`."""
    if isinstance(target, str):
        owner, _, name = target.rpartition(".")
        return _changes_far_code(pkgutil.resolve_name(owner), name, *more)
    module = target.__name__ if inspect.ismodule(target) else getattr(target, "__module__", "")
    return any(f"{module}.{more[0]}.".startswith(f"{far}.") for far in FAR_MODULES)


@pytest.fixture(scope="session")
def far_bundle(tmp_path_factory):
    """The bundle, installed. A far side would not do that if the user's own cache had it."""
    folder = tmp_path_factory.mktemp("far-cache") / f"toolroll-remote-{os.geteuid()}"
    sources, *extension = map(zlib.decompress, list(bundle.pieces()))
    return Path(loader._install(sources, extension, [str(folder)], bundle.digest()))


@pytest.fixture(scope="session")
def pipe(far_bundle):
    """A `remote` prefix for this machine. Its far sides share one installation of the bundle."""
    return ["env", f"XDG_CACHE_HOME={far_bundle.parent.parent}"]


@pytest.fixture(scope="session")
def forking_pipe(pipe, far_bundle):
    """Like `pipe`, but several times quicker to start. See `forkserver.py`."""
    script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("forkserver.py"))]
    # Not under pytest's own folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        command = [*script, "serve", f"{folder}/socket", far_bundle]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"listening\n"
            yield [*pipe, *script, "connect", f"{folder}/socket"]
