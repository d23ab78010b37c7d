"""What the model is told when a command runs into the sandbox."""

import shutil
import socket
from tempfile import NamedTemporaryFile

import pytest

from tests.sandbox.commands import fails, guarded, only, python
from toolroll import Sandbox


@only("both", "landlock")
def test_an_ordinary_failure_gets_no_notice(sandboxed):
    inside = sandboxed()
    for command in ("false", "cat absent", "cat /tmp/absent-everywhere", "touch a && ./a"):
        assert fails(inside, command).notices == ()
    assert inside.workspace.bash("echo 'raise Error(\"Permission denied\")'").notices == ()


@only("both", "landlock")
def test_a_failure_that_the_exit_code_hides_is_explained_once(sandboxed, outside):
    inside = sandboxed()
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"(echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]})"
        for command, rule in ((f"touch {outside}/a", "writes only in"), (connect, "no network")):
            first, second = (inside.workspace.bash(f"{command} 2>&1 | tail") for _ in range(2))
            assert first.exit_code == 0 and rule in first.notices[0]
            assert second.notices == ()
            assert rule in fails(inside, command).notices[0]


@only("both", "landlock")
def test_a_curl_that_prints_nothing(sandboxed):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"curl -s --noproxy '*' http://127.0.0.1:{server.getsockname()[1]}"
        assert "no network" in fails(sandboxed(), command).notices[0]
    assert fails(sandboxed(sandbox=Sandbox(network=True)), "exit 7").notices == ()


@only("both")
def test_a_file_in_the_real_tmp(sandboxed, kit):
    with NamedTemporaryFile(dir="/tmp") as file:
        assert "/tmp is private" in guarded(sandboxed(), kit, f"cat {file.name}")


@only("both", "landlock")
def test_a_change_of_owner(sandboxed):
    assert "no root privileges" in fails(sandboxed(), "touch a && chown 12345 a").notices[0]


@only("abi6")
def test_multiprocessing_without_unix_sockets(sandboxed, kit):
    inside = sandboxed()
    pool = "import multiprocessing as m; m.get_context({!r}).Pool(1).map(abs, [1])"
    assert "fork or spawn" in guarded(inside, kit, python(pool.format("forkserver")))
    assert inside.workspace.bash(python(pool.format("spawn"))).exit_code == 0
