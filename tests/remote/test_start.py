"""Reaching a far side through real and awkward prefixes, and installing the code there."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.remote import sshd
from tests.support import ok, plant
from toolroll import Limits, ToolError, Toolkit
from toolroll.remote import bundle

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


def test_another_python_is_found_and_commands_keep_their_path(make_kit, tmp_path, pipe):
    old = "import sys; sys.version_info = (3, 6, 15); exec(sys.stdin.readline())"
    script(tmp_path / "bin/python3", f"exec {PYTHON} -c '{old}'")
    script(tmp_path / "bin/python3.19", f'touch {tmp_path}/used; exec {PYTHON} "$@"')
    script(tmp_path / "bin/python", "exit 1")
    path = f"{tmp_path}/bin:/usr/bin:/bin"
    kit = make_kit(remote=[*pipe, f"PATH={path}"])
    assert ok(kit.call_tool("bash", {"command": "echo $PATH"})) == f"{path}\n"
    assert (tmp_path / "used").exists()
    with pytest.raises(ToolError, match=r"3\.10 or later.*python3 is 3\.6"):
        make_kit(remote=[*pipe, f"PATH={path}"], remote_python="python3")


@pytest.mark.parametrize("prefix", [[], JOINING], ids=["runs", "joins"])
def test_remote_python_may_hold_spaces(make_kit, tmp_path, pipe, prefix):
    script(tmp_path / "it's here/python", f'exec {PYTHON} "$@"')
    assert works(make_kit(remote=[*pipe, *prefix], remote_python=f"{tmp_path}/it's here/python"))


@pytest.mark.parametrize(
    ("prefix", "message"),
    [
        (["env", "PATH=/nowhere"], r"Python 3\.10 or later.*exited with code 127"),
        (["no-such-program"], "no-such-program: No such file"),
        (["sh", "-c", "echo Permission denied >&2; exit 255"], "code 255.*Permission denied"),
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
    [{"remote": "ssh host"}, {"remote": []}, {"remote_python": "python3"}],
    ids=str,
)
def test_a_wrong_option_raises(root, options):
    with pytest.raises(ValueError, match="remote"):
        Toolkit(root, **options)


def test_a_missing_far_root_raises_as_it_does_locally(root, pipe):
    with pytest.raises(ToolError) as near:
        Toolkit(root / "absent")
    with pytest.raises(ToolError) as far:
        Toolkit(root / "absent", remote=pipe)
    assert (far.value.code, far.value.message) == (near.value.code, near.value.message)


def test_the_code_is_kept_privately_sent_once_and_mended(make_kit, own_home, monkeypatch):
    sent = []
    archive = bundle.archive
    monkeypatch.setattr(bundle, "archive", lambda: sent.append(1) or archive())
    prefix = ["env", "-u", "XDG_CACHE_HOME", "TMPDIR=/nowhere"]
    make_kit(remote=prefix)
    (folder,) = (own_home / ".cache").glob("toolroll-remote-*")
    assert (folder.stat().st_mode & 0o777, os.listdir(folder)) == (0o700, [bundle.digest()])
    assert works(make_kit(remote=prefix)) and len(sent) == 1
    (folder / bundle.digest() / "toolroll/errors.py").unlink()
    assert works(make_kit(remote=prefix)) and len(sent) == 2


def test_an_extension_that_does_not_load_says_what_to_install(root, tmp_path, monkeypatch):
    files = {**bundle._files(), "toolroll/_native.abi3.so": b"for another CPU"}
    monkeypatch.setattr(bundle, "_files", lambda: files)
    monkeypatch.setattr(bundle, "archive", bundle.archive.__wrapped__)
    monkeypatch.setattr(bundle, "digest", lambda: "foreign")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    options = {"remote": ["env"], "remote_python": f"{venv}/bin/python"}
    with pytest.raises(ToolError, match=f"Install toolroll {bundle.version()} for {venv}"):
        Toolkit(root, **options)
    (packages,) = venv.glob("lib/*/site-packages")
    installed = {
        "toolroll/_native.abi3.so": Path(bundle._native.__file__).read_bytes(),
        "toolroll-0.dist-info/METADATA": f"Name: toolroll\nVersion: {bundle.version()}\n",
    }
    plant(packages, installed)
    with Toolkit(root, **options) as kit:
        assert works(kit)


def test_a_read_only_system_runs_it_from_memory(make_kit, root, bubblewrap):
    system = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--bind", root, root]
    kit = make_kit(remote=[*bubblewrap, *system])
    assert works(kit) and runs_commands(kit)
    assert os.listdir(root) == ["a b.txt"]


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
