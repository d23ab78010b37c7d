"""Real work goes on in the sandbox."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import pytest

from tests.sandbox.commands import as_a_user, fails, guarded, only, python, unshare, works
from tests.shell.processes import Sleeper, eventually
from tests.support import ok, plant
from toolroll import Sandbox

PYTHON = """
import asyncio, multiprocessing, os, socket, sys
assert asyncio.run(asyncio.to_thread(abs, -1)) == 1
context = multiprocessing.get_context("fork")
with context.Pool(1) as pool:
    assert pool.map(abs, [-2]) == [2]
if sys.argv[1] == "True":
    with context.Manager() as manager:
        assert manager.list([3])[0] == 3
main, terminal = os.openpty()
os.write(terminal, b"x")
assert os.read(main, 1) == b"x"
os.mkdir("a"), os.mkdir("b"), open("a/f", "w").close()
os.rename("a/f", "b/f")
"""


def test_python_and_the_shell(sandboxed, using):
    inside = sandboxed()
    works(inside, f"{python(PYTHON)} {using.landlock >= 9}")
    command = (
        "echo a >/dev/null && echo b >/dev/stderr && cat <(echo p) && head -c1 /dev/urandom >r"
    )
    assert works(inside, f"exec 2>&1; {command}") == "b\np"


def test_the_temporary_folder(sandboxed, using, outside, monkeypatch):
    (long := outside / ("t" * 110)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    inside = sandboxed()
    folder = works(inside, "echo hi > $TMPDIR/n && mkdir $XDG_CACHE_HOME/tool && echo $TMPDIR")
    assert len(folder) < 40 and works(inside, "cat $TMPDIR/n; ls $XDG_CACHE_HOME") == "hi\ntool"
    assert "hi" in ok(inside.call_tool("read", {"path": f"{folder}/n"}))
    name = f"/tmp/toolroll-test-{os.getpid()}"
    if using.mounts:
        works(inside, f"echo there > {name}")
        assert works(inside, f"cat {name}") == "there"
        assert "there" in ok(inside.call_tool("read", {"path": name}))
        assert "there" in ok(inside.call_tool("grep", {"pattern": "there", "path": name}))
        works(inside, f"echo 'def f(): pass' > {name}.py")
        for how in ({"outline": True}, {"symbol": "f"}):
            assert "def f" in ok(inside.call_tool("read", {"path": f"{name}.py", **how}))
        search = {"pattern": "f", "mode": "definitions", "path": "/tmp"}
        assert "def f" in ok(inside.call_tool("grep", search))
        assert inside.workspace.bash(f"cat .{name[4:]}", cwd="/tmp").output == "there\n"
    else:
        assert "$TMPDIR" in fails(inside, f"echo there > {name}").notices[0]
    assert not os.path.exists(name)
    saved = inside.call_tool("bash", {"command": "seq 100000"}).data.output_path
    assert works(inside, f"wc -l < {saved}") == "100000"
    fails(inside, f"rm {saved}")


@only("both", "landlock")
def test_a_hidden_tmp_does_not_hide_the_temporary_folder(sandboxed, kit):
    with TemporaryDirectory(dir="/var/tmp") as root, NamedTemporaryFile(dir="/tmp") as other:
        inside = sandboxed(root, sandbox=Sandbox(hidden=["/tmp"]))
        assert works(inside, "echo hi > $TMPDIR/n && cat $TMPDIR/n") == "hi"
        assert "$TMPDIR (not /tmp)" in guarded(inside, kit, f"cat {other.name}")


@only("both", "namespaces")
def test_what_the_options_name_in_tmp_stays_in_sight(sandboxed, own_home):
    plant(own_home, {".netrc": "key", "notes": "hi"})
    with NamedTemporaryFile(dir="/tmp") as log, NamedTemporaryFile(dir="/tmp") as settings:
        link = Path(f"{log.name}-link")
        link.symlink_to(own_home)
        try:
            env = {"SETTINGS": settings.name, "LINK": str(link)}
            inside = sandboxed(sandbox=Sandbox(writable=[log.name]), env=env)
            assert works(inside, f"echo x > {log.name} && cat $SETTINGS $LINK/notes") == "hi"
            assert log.read() == b"x\n"
            fails(inside, "echo x > $SETTINGS")
            fails(inside, "cat $LINK/.netrc")
        finally:
            link.unlink()


@only("both", "landlock")
def test_closing_survives_what_is_left_in_the_temporary_folder(sandboxed):
    inside = sandboxed()
    folder = works(inside, "cd $TMPDIR && mkdir -p $(printf 'a/%.0s' {1..1200}) && dirname $PWD")
    try:
        inside.close()
    finally:
        subprocess.run(["rm", "-rf", folder], check=True)


@only("both", "namespaces")
def test_a_server_is_reached_by_the_next_command(sandboxed, root):
    inside = sandboxed()
    code = (
        "import socket; s = socket.create_server(('127.0.0.1', 8000)); open('up', 'w')\n"
        "while True: s.accept()[0].sendall(b'hello')"
    )
    pid = works(inside, f"{python(code)} >/dev/null 2>&1 & echo $!")
    eventually((root / "up").exists)
    assert works(inside, "cat < /dev/tcp/127.0.0.1/8000") == "hello"
    fails(sandboxed(), "cat < /dev/tcp/127.0.0.1/8000")
    works(inside, f"kill {pid}")
    eventually(lambda: inside.workspace.bash("cat < /dev/tcp/127.0.0.1/8000").exit_code)


def test_a_job_with_a_terminal(sandboxed):
    workspace = sandboxed().workspace
    prompt = python("import getpass; print(len(getpass.getpass()), 'letters')")
    job = workspace.bash(f"echo hi >/dev/stderr && {prompt}", interactive=True).job
    assert "Password" in workspace.job("wait", job, until="Password").output
    assert "4 letters" in workspace.job("input", job, text="word\n", until="letters").output


def test_commands_end_as_before(sandboxed, root):
    inside, sleeper = sandboxed(persistent_shell=True, launcher=["env", "BY=launcher"]), Sleeper()
    works(inside, "mkdir a && cd a && export KEPT=1")
    assert works(inside, "echo $PWD $KEPT $BY") == f"{root}/a 1 launcher"
    assert inside.workspace.bash(f"setsid {sleeper} & {sleeper}", timeout=0.2).timed_out
    assert not sleeper.pids()
    pid = works(inside, f"{sleeper} >/dev/null 2>&1 & echo $!")
    sleeper.started()
    works(inside, f"kill {pid}")
    eventually(lambda: not sleeper.pids())
    works(inside, f"setsid {sleeper} >/dev/null 2>&1 &")
    sleeper.started()
    inside.close()
    assert not sleeper.pids()


@only("both", "namespaces")
def test_a_persistent_shell_stays_in_the_sandboxs_tmp(sandboxed, root):
    inside = sandboxed(persistent_shell=True)
    works(inside, "mkdir /tmp/work && cd /tmp/work")
    assert works(inside, "pwd && rmdir /tmp/work") == "/tmp/work"
    result = inside.workspace.bash("pwd")
    assert result.output == f"{root}\n" and "is gone" in result.notices[0]


def test_a_job_is_killed(sandboxed):
    workspace, sleeper = sandboxed().workspace, Sleeper()
    job = workspace.bash(f"trap '' TERM; setsid {sleeper} & wait", background=True).job
    sleeper.started()
    workspace.job("kill", job)
    assert not sleeper.pids()


@only("both", "landlock")
def test_a_launcher_runs_inside(sandboxed, make_kit, outside):
    (script := outside / "wrap").write_text(
        f'#!/bin/sh\ntouch {outside}/mark 2>/dev/null || echo "wrap: $FAILURE" >&2\n"$@"'
    )
    script.chmod(0o755)
    inside = sandboxed(launcher=[script], env={"FAILURE": "Permission denied"})
    assert works(inside, "echo ran").endswith("ran") and not (outside / "mark").exists()
    assert "the launcher wrap" in fails(inside, "false").notices[0]
    assert works(make_kit(launcher=[script]), "echo ran") == "ran" and (outside / "mark").exists()


@only("both", "landlock")
def test_an_archive_of_another_owner_is_unpacked(sandboxed, kit, root):
    works(kit, "echo hi > a && tar cf a.tar --owner=12345 --group=12345 a && rm a")
    assert works(sandboxed(), "tar xf a.tar && tar cf b.tar a && cat a") == "hi"
    assert (root / "a").stat().st_uid == os.geteuid()


@only("both", "landlock")
def test_a_debugger_stops_at_a_breakpoint(sandboxed, root):
    if not (shutil.which("gdb") and shutil.which("cc")):
        pytest.skip("needs gdb and cc")
    plant(root, {"a.c": "int n = 7;\nint main(void) { return n; }"})
    steps = "-ex 'break main' -ex run -ex 'set var n = 5' -ex continue"
    result = sandboxed().workspace.bash(f"cc -g a.c && gdb -batch {steps} a.out")
    assert "exited with code 05" in result.output and result.notices == ()


# Run in namespaces of the test's own. The loader's cache is kept, since Python may need it.
LINK_THE_RESOLVER = """
mount -t tmpfs new /run && echo '# linked' > /run/resolv.conf && cp -a /etc/ld.so.* /run
mount -t tmpfs new /etc && ln -s /run/* /etc && exec "$@"
"""
READ_THE_RESOLVER = """
import toolroll
from toolroll.shell.sandbox import policy
policy.EVERY_MECHANISM = policy.{using!r}
with toolroll.Workspace(".", sandbox=toolroll.Sandbox(network=True)) as workspace:
    print(workspace.bash("cat /etc/resolv.conf").output, end="")
"""


@only("both", "landlock")
@pytest.mark.local_only("it starts a host of its own")
def test_a_resolver_that_is_a_link_into_run_can_be_read(sandboxed, root, using):
    sandboxed()
    host = [sys.executable, "-c", READ_THE_RESOLVER.format(using=using)]
    command = [*unshare("-Urm"), "sh", "-c", LINK_THE_RESOLVER, "sh", *host]
    assert subprocess.check_output(command, cwd=root) == b"# linked\n"


SPAWN = "require('child_process').execFileSync('echo', ['ran']).toString()"
CARGO = '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
# pip runs from the wheel that comes with Python, since installing it takes far longer.
PIP = (
    f"{sys.executable} -m venv --without-pip v && "
    "v/bin/python $WHEEL_OF_PIP/pip install -q --no-index a-1-py3-none-any.whl"
)
UV = f"uv venv -q -p {sys.executable} && uv pip install -q --offline a-1-py3-none-any.whl"
TOOLS = {
    "cc": "cc a.c && ./a.out",
    "node": f'node -p "{SPAWN}"',
    "cargo": "cargo run -q --offline",
    "pytest": f"{sys.executable} -m pytest -qs test_a.py",
    "pip": f"{PIP} && v/bin/python -m a",
    "uv": f"{UV} && uv run --offline python -m a",
}
# The real one, which holds the toolchains, before a fixture replaces it.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
WHEEL_OF_PIP = next(Path(os.__file__).parent.glob("ensurepip/_bundled/pip-*.whl"), None)


@pytest.fixture
def project(root):
    """Plants something for each of `TOOLS` to build, and returns the variables that they need."""
    sources = {
        "a.c": '#include <stdio.h>\nint main(void) { puts("ran"); }',
        "Cargo.toml": CARGO,
        "src/main.rs": 'fn main() { println!("ran"); }',
        "test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n    print('ran')",
    }
    plant(root, sources)
    with zipfile.ZipFile(root / "a-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("a.py", "print('ran')")
        wheel.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
        wheel.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("a-1.dist-info/RECORD", "")
    return {
        "RUSTUP_HOME": RUSTUP_HOME,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "VIRTUAL_ENV": str(root / ".venv"),
        "WHEEL_OF_PIP": str(WHEEL_OF_PIP),
    }


def is_installed(tool):
    return WHEEL_OF_PIP if tool == "pip" else tool == "pytest" or shutil.which(tool)


@only("both", "namespaces", "abi2", "abi4", "abi6")
@pytest.mark.parametrize("tool", TOOLS)
def test_build_tools(sandboxed, project, tool):
    if not is_installed(tool):
        pytest.skip(f"{tool} is not installed")
    assert "ran" in works(sandboxed(env=project), TOOLS[tool]).split()


AS_A_USER = """
import os, sys, toolroll
from toolroll.shell.sandbox import policy
policy.EVERY_MECHANISM = policy.{using!r}
assert os.geteuid() != 0
with toolroll.Workspace(".", sandbox=True) as workspace:
    print(workspace.bash(sys.argv[1]).output)
"""


@only("both", "namespaces", "abi4")
@pytest.mark.local_only("it starts a host of its own")
def test_build_tools_without_privileges(sandboxed, project, root, using):
    sandboxed()
    commands = [command for tool, command in TOOLS.items() if is_installed(tool)]
    commands.append(f"{python(PYTHON)} {using.landlock >= 9} && echo ran")
    host = [sys.executable, "-c", AS_A_USER.format(using=using), " && ".join(commands)]
    env = {**os.environ, **project}
    output = subprocess.check_output([*as_a_user(), *host], cwd=root, env=env, text=True)
    assert output.split().count("ran") == len(commands), output
