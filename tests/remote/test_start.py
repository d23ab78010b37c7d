"""Reaching a far side through real and awkward prefixes, and installing the code there."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import get_native_id

import pytest

from tests.remote import sshd
from tests.shell.processes import eventually
from tests.support import linux_only, ok, plant
from toolroll import Limits, ToolError, Toolkit
from toolroll.remote import bundle, loader

PYTHON = os.path.realpath(sys.executable)
# Joins its arguments for a shell, as ssh does.
JOINING = ["sh", "-c", 'exec sh -c "$*"', "sh"]


def works(kit):
    ok(kit.call_tool("write", {"path": "a b.txt", "content": "needle\n"}))
    assert ok(kit.call_tool("grep", {"pattern": "needle"})) == "a b.txt:1:needle"
    return True


def runs_commands(kit):
    return ok(kit.call_tool("bash", {"command": "echo \"it's\" '$HOME'"})) == "it's $HOME\n"


def script(path, text):
    plant(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


@pytest.fixture
def bubblewrap():
    probe = ["bwrap", "--ro-bind", "/", "/", "--proc", "/proc", "--unshare-all", "true"]
    if not shutil.which("bwrap") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("bubblewrap cannot make namespaces here")
    return [shutil.which("bwrap"), "--unshare-all", "--die-with-parent"]


@pytest.fixture
def new_bundle(monkeypatch):
    """Gives the bundle a hash that no cache on this machine has."""
    digest = os.urandom(16).hex()
    monkeypatch.setattr(bundle, "digest", lambda: digest)


@pytest.mark.parametrize("prefix", [[], JOINING], ids=["runs", "joins"])
def test_a_root_with_quotes_stays_text_whichever_way_arguments_go(make_kit, root, pipe, prefix):
    odd = root / 'it\'s $(touch x) "here"'
    odd.mkdir()
    kit = make_kit(odd, remote=[*pipe, *prefix])
    assert works(kit) and runs_commands(kit)
    assert os.listdir(odd) == ["a b.txt"]


def test_a_banner_noise_and_modules_in_the_working_folder_do_no_harm(make_kit, root, pipe):
    plant(root, {"json.py": "raise SystemExit(9)", "os.py": "raise SystemExit(9)"})
    noisy = 'printf "hello {"; head -c 100000 /dev/zero >&2; cd "$0"; PYTHONPATH=. exec "$@"'
    assert runs_commands(make_kit(remote=[*pipe, "sh", "-c", noisy, str(root)]))


def posing(path, change, python=PYTHON):
    """Makes a Python that runs `change` first. It takes `-I -S`, and then `-i` or `-c CODE`."""
    code = 'sys.argv[-1] if "-c" in sys.argv[1:] else sys.stdin.readline()'
    script(path, f"exec {python} -I -S -c 'import os, sys; {change}; exec({code})' - \"$@\"")


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("sys.version_info = (3, 6, 15)", r"cpython 3\.6"),
        ('sys.abiflags = "t"', "free-threaded 3"),
        ('sys.implementation.name = "pypy"', "pypy 3"),
    ],
    ids=["old", "free-threaded", "PyPy"],
)
def test_another_python_is_found_and_commands_keep_their_path(
    make_kit, tmp_path, pipe, change, found
):
    for name in ("python3", "python3.20"):
        posing(tmp_path / "bin" / name, change)
    script(tmp_path / "bin/python3.19", f'touch {tmp_path}/used; exec {PYTHON} "$@"')
    script(tmp_path / "bin/python", "exit 1")
    path = f"{tmp_path}/bin:/usr/bin:/bin"
    kit = make_kit(remote=[*pipe, f"PATH={path}"])
    assert ok(kit.call_tool("bash", {"command": "echo $PATH"})) == f"{path}\n"
    assert (tmp_path / "used").exists()
    with pytest.raises(ToolError, match=rf"CPython 3\.10 or later.*python3 is {found}"):
        make_kit(remote=[*pipe, f"PATH={path}"], remote_python="python3")


@pytest.mark.parametrize("prefix", [[], JOINING], ids=["runs", "joins"])
def test_remote_python_may_hold_spaces(make_kit, own_home, pipe, prefix):
    script(own_home / "it's here/python", f'exec {PYTHON} "$@"')
    for python in (own_home / "it's here/python", "~/it's here/python"):
        assert works(make_kit(remote=[*pipe, *prefix], remote_python=python))


@pytest.mark.parametrize(
    ("prefix", "message"),
    [
        (["env", "PATH=/nowhere"], r"Python 3\.10 or later.*exited with code 127"),
        (["no-such-program"], "no-such-program: No such file"),
        (["sh", "-c", "echo Permission denied >&2; exit 255"], "code 255.*Permission denied"),
        (["sh", "-c", 'exec "$@" </dev/null', "sh"], "pass standard input on"),
        (["sh", "-c", "exec sleep 60"], r"did not answer within 0\.5 s"),
        (["sh", "-c", "exec yes"], "printed over|did not answer"),
    ],
)
def test_a_far_side_that_does_not_start_says_why(root, prefix, message):
    seconds = 0.5 if "sleep" in prefix[-1] else 30
    with pytest.raises(ToolError, match=message):
        Toolkit(root, remote=prefix, limits=Limits(remote_seconds=seconds))


@pytest.mark.parametrize(
    "options",
    [
        *({"remote": bad} for bad in ("env", [], True, {"env"}, [""], ["env", 1], ["a\0"])),
        *({"remote": ["env"], "remote_python": bad} for bad in ("", 3, "a\0")),
        {"remote_python": "python3"},
    ],
    ids=str,
)
def test_a_wrong_option_raises(root, options):
    with pytest.raises(ValueError, match="remote"):
        Toolkit(root, **options)


@pytest.mark.parametrize("name", ["absent", "a\0b"])
def test_a_bad_far_root_raises_as_it_does_locally(root, pipe, name):
    with pytest.raises(ToolError) as near:
        Toolkit(root / name)
    with pytest.raises(ToolError) as far:
        Toolkit(root / name, remote=pipe)
    assert (far.value.code, far.value.message) == (near.value.code, near.value.message)


@pytest.mark.usefixtures("new_bundle")
def test_the_code_is_kept_privately_sent_once_and_mended(make_kit, own_home, monkeypatch):
    sent = []
    pieces = bundle.pieces
    monkeypatch.setattr(bundle, "pieces", lambda: sent.append(1) or pieces())
    prefix = ["env", "-u", "XDG_CACHE_HOME", "TMPDIR=/nowhere"]
    make_kit(remote=prefix)
    (folder,) = (own_home / ".cache").glob("toolroll-remote-*")
    assert (folder.stat().st_mode & 0o777, os.listdir(folder)) == (0o700, [bundle.digest()])
    assert works(make_kit(remote=prefix)) and len(sent) == 1
    (folder / bundle.digest() / "toolroll/errors.py").unlink()
    assert works(make_kit(remote=prefix)) and len(sent) == 2


@pytest.mark.usefixtures("new_bundle")
def test_a_command_may_clear_the_cache_that_the_far_side_runs_from(make_kit, own_home, sleeper):
    kit = make_kit(remote=["env"], tools="all")
    job = kit.workspace.bash(str(sleeper), background=True).job
    for _ in range(2):
        assert ok(kit.call_tool("bash", {"command": "rm -r ~/.cache && seq 100000"}))
        assert works(kit) and not kit.call_tool("recall", {"query": "x"}).is_error
    assert kit.workspace.job("output", job).running
    assert loader._is_whole(*map(str, own_home.glob(".cache/toolroll-remote-*/*")))


def test_the_code_is_compressed_for_a_slow_pipe():
    pieces = bundle.pieces()
    sent = [next(pieces), next(pieces)]
    time.sleep(0.1)
    sent += pieces
    extension = Path(bundle._native.__file__).read_bytes()
    assert b"".join(map(zlib.decompress, sent[1:])) == extension
    assert sum(map(len, sent)) < len(extension) / 2


def test_the_code_that_is_sent_imports_nothing_that_is_left_out():
    left_out = "|".join(name.removesuffix(".py") for name in bundle._HOST_ONLY)
    importing = rf"toolroll(?:\.| import (?:\w+, )*)(?:{left_out})\b"
    for name, source in bundle._sources().items():
        assert not re.search(rf"(?m)^ *(?:from|import) {importing}", source.decode()), name


@pytest.fixture
def venv(tmp_path):
    folder = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


def install(packages, version):
    extension = Path(bundle._native.__file__).read_bytes()
    metadata = f"Name: toolroll\nVersion: {version}\n"
    plant(packages, {loader.EXTENSION: extension, "toolroll-0.dist-info/METADATA": metadata})


@pytest.mark.usefixtures("new_bundle")
def test_an_extension_that_does_not_load_gives_way_to_an_installed_one(
    root, venv, own_home, monkeypatch
):
    monkeypatch.setattr(bundle, "_extension", lambda: [b"for a later glibc"])
    monkeypatch.setattr(bundle, "_compressed", {})
    options = {"remote": ["env"], "remote_python": f"{venv}/bin/python"}
    (packages,) = venv.glob("lib/*/site-packages")
    install(packages, "0.0.1")
    wanted = f"does not load.*Install toolroll {bundle.version()} for {venv}.*It has 0.0.1"
    with pytest.raises(ToolError, match=wanted):
        Toolkit(root, **options)
    for folder in (packages, own_home / ".local" / packages.relative_to(venv)):
        install(folder, bundle.version())
        with Toolkit(root, **options) as kit:
            assert works(kit)
        shutil.rmtree(folder)


@linux_only
@pytest.mark.parametrize(
    ("system", "library", "advice"),
    [
        ("Linux x86_64", None, "from its musllinux x86_64 wheel"),
        ("Linux aarch64", "glibc 2.17", "from its manylinux2014 aarch64 wheel"),
        ("Linux aarch64", "glibc 2.12", "from source"),
        ("Linux aarch64", None, "from source"),
        ("Linux riscv64", "glibc 2.39", "from source"),
        ("Darwin arm64", None, "from source"),
    ],
)
def test_another_kind_of_system_is_told_what_to_install(
    make_kit, venv, monkeypatch, system, library, advice
):
    monkeypatch.setattr(bundle, "built_for", lambda: "Linux x86_64 glibc")
    name, cpu = system.split()
    uname = f'os.uname = lambda: os.uname_result(("{name}", "", "", "", "{cpu}"))'
    # Where there is no such value, the real call fails as it does for an unknown name.
    answer = f'"{library}"' if library else "real(-1)"
    confstr = f"os.confstr = lambda name, real=os.confstr: {answer}"
    posing(venv / "posing", f"{uname}; {confstr}", venv / "bin/python")
    wanted = f"far side is {system}.*Install toolroll {re.escape(bundle.version())} .*, {advice}"
    with pytest.raises(ToolError, match=wanted):
        make_kit(remote_python=f"{venv}/posing")
    install(*venv.glob("lib/*/site-packages"), bundle.version())
    assert works(make_kit(remote_python=f"{venv}/posing"))


@pytest.mark.usefixtures("new_bundle")
def test_a_read_only_system_runs_it_from_memory(make_kit, root, bubblewrap):
    system = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--bind", root, root]
    kit = make_kit(remote=[*bubblewrap, *system])
    assert works(kit) and runs_commands(kit)
    assert os.listdir(root) == ["a b.txt"]


def test_a_far_side_outlives_the_thread_that_started_it(make_kit, pipe, bubblewrap):
    prefix = [*bubblewrap, "--dev-bind", "/", "/", "--proc", "/proc", *pipe]
    with ThreadPoolExecutor() as pool:
        kit, thread = pool.submit(lambda: (make_kit(remote=prefix), get_native_id())).result()
    eventually(lambda: not os.path.exists(f"/proc/self/task/{thread}"))
    assert runs_commands(kit)


@pytest.mark.usefixtures("new_bundle")
def test_a_cache_that_forbids_execution_is_used_all_the_same(make_kit, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    mount = 'mount -t tmpfs -o noexec none "$0" && XDG_CACHE_HOME="$0" exec "$@"'
    prefix = ["unshare", "-Urm", "sh", "-c", mount, str(cache)]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("no mount namespace can be made here")
    kit = make_kit(remote=prefix)
    assert works(kit)
    assert bundle.digest() in ok(kit.call_tool("bash", {"command": f"ls {cache}/*"}))


def test_a_root_file_system_with_nothing_but_python(make_kit, root, bubblewrap):
    stdlib = sysconfig.get_path("stdlib", vars={"installed_base": sys.base_prefix})
    binaries = [PYTHON, bundle._native.__file__, *Path(stdlib).glob("lib-dynload/*.so")]
    linked = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    libraries = {word for word in linked.split() if word.startswith("/") and word[-1] != ":"}
    binds = [word for path in {PYTHON, stdlib, *libraries} for word in ("--ro-bind", path, path)]
    system = (
        ["--tmpfs", f"{stdlib}/site-packages"] if Path(stdlib, "site-packages").is_dir() else []
    )
    system += ["--symlink", PYTHON, "/only/python3", "--proc", "/proc", "--tmpfs", "/tmp"]
    prefix = [*bubblewrap, *binds, *system, "--bind", root, "/work", "--clearenv"]
    kit = make_kit("/work", remote=[*prefix, "--setenv", "PATH", "/only"])
    assert works(kit) and kit.workspace.root == "/work"
    assert "bash is not installed" in kit.call_tool("bash", {"command": "true"}).text


@pytest.fixture
def ssh(tmp_path_factory):
    with sshd.serving(tmp_path_factory.mktemp("ssh")) as prefix:
        yield prefix


def test_through_a_real_sshd(make_kit, root, ssh, sleeper):
    odd = root / "it's here"
    odd.mkdir()
    kit = make_kit(odd, remote=ssh, remote_python=PYTHON)
    assert works(kit) and runs_commands(kit)
    ok(kit.call_tool("bash", {"command": str(sleeper), "background": True}))
    sleeper.started()
    kit.close()
    assert sleeper.pids() == []
    with pytest.raises(ToolError, match="-t"):
        make_kit(remote=[ssh[0], "-tt", *ssh[1:]], remote_python=PYTHON)
