"""Each guard, beside the same command without the sandbox. All targets are the test's own."""

import os
import socket
import subprocess

import pytest

from tests.sandbox.commands import fails, guarded, only, python, works
from tests.support import plant, refused
from toolroll import Sandbox, ToolError


def test_writes_stay_inside(sandboxed, kit, outside, root, using):
    plant(outside, dict.fromkeys("abcdefg", "old"))
    (root / "link").symlink_to(outside)
    inside = sandboxed()
    commands = [
        f"echo new > {outside}/new",
        "echo new >> link/a",
        f"mkdir {outside}/folder",
        f"rm {outside}/b",
        python(f"import os; os.rename('{outside}/c', 'c')"),
        python(f"import os; os.truncate('{outside}/d', 0)"),
        python(f"import os; os.open('{outside}/e', os.O_RDONLY | os.O_TRUNC)"),
        f"ln {outside}/f hard",
        f"ln -s a {outside}/soft",
        *([f"chmod 600 {outside}/g", f"touch -d 2001-01-01 {outside}/g"] if using.mounts else []),
    ]
    for command in commands:
        fails(inside, command)
    assert {path.name: path.read_text() for path in outside.iterdir()} == dict.fromkeys(
        "abcdefg", "old"
    )
    assert works(inside, f"cat {outside}/a") == "old"
    assert "writes only in the root" in fails(inside, commands[0]).notices[0]
    for command in commands:
        works(kit, command)
    assert ("modes" in inside.workspace.status().sandbox["writes"].reason) != using.mounts


def test_named_places_are_writable(sandboxed, kit, outside):
    plant(outside, {"extra/a": "", "also/a": "", "file": "", "other": ""})
    options = Sandbox(writable=[outside / "also", "../outside/file"])
    inside = sandboxed(sandbox=options, extra_roots=[outside / "extra"])
    works(inside, f"cd {outside} && touch extra/b also/b && echo x > file")
    works(inside, "f=$(mktemp -p /dev/shm) && rm $f")
    guarded(inside, kit, f"echo x > {outside}/other")


def test_no_capabilities_or_devices(sandboxed, kit):
    inside = sandboxed()
    status = dict(
        line.split(":\t")
        for line in works(inside, "grep : /proc/self/status").split("\n")
        if ":\t" in line
    )
    assert [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapAmb")] == [0, 0, 0]
    assert status["NoNewPrivs"] == "1"
    if kit.workspace.bash("mknod plain c 1 3").exit_code == 0:
        guarded(inside, kit, "mknod null c 1 3")


def test_a_named_pipe_outside_is_closed_or_reported(sandboxed, kit, outside):
    os.mkfifo(outside / "pipe")
    inside, command = sandboxed(), f"echo x 1<>{outside}/pipe"
    is_reported = "named pipe" in inside.workspace.status().sandbox["writes"].reason
    assert is_reported or inside.workspace.bash(command).exit_code
    works(kit, command)


@only("both", "landlock")
def test_a_root_of_another_user(sandboxed, kit, root):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    os.chown(root, 12345, 12345)
    root.chmod(0o755)
    inside = sandboxed()
    assert "another user's" in inside.workspace.status().sandbox["writes"].reason
    assert "another user's" in guarded(inside, kit, "touch a")


def test_no_network(sandboxed, kit, using):
    inside, opened = sandboxed(), sandboxed(sandbox=Sandbox(network=True))
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"echo hi > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert "no network" in guarded(inside, kit, command)
        works(opened, command)
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        send = f"> /dev/udp/127.0.0.1/{server.getsockname()[1]}"
        inside.workspace.bash(f"echo inside {send}")
        works(kit, f"echo plain {send}")
        assert server.recv(99) == b"plain\n"
    assert inside.workspace.status().sandbox["loopback"].enforced == using.network
    assert not opened.workspace.status().sandbox["network"].enforced
    assert ("not even localhost" in inside.tools["bash"].spec.description) != using.network


@pytest.mark.parametrize("network", [False, True])
def test_no_unix_socket_of_an_outside_server(sandboxed, kit, root, monkeypatch, network):
    inside = sandboxed(sandbox=Sandbox(network=network))
    monkeypatch.chdir(root)
    for address in ("stream", f"\0toolroll-test-{os.getpid()}"):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(address)
            server.listen()
            code = f"from socket import *; socket(AF_UNIX).connect({address!r})"
            guarded(inside, kit, python(code))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind("datagram")
        code = "from socket import *; socketpair(type=SOCK_DGRAM)[0].sendto(b'x', 'datagram')"
        guarded(inside, kit, python(code))


def test_credentials_are_hidden(sandboxed, kit, own_home, outside):
    plant(own_home, {".ssh/id": "key", ".netrc": "key", ".cache/toolroll/a": "key", "notes": "hi"})
    plant(outside, {"aws/credentials": "key"})
    (own_home / ".aws").symlink_to(outside / "aws")
    before = sorted(os.listdir(own_home))
    inside = sandboxed(confine=False)
    names = ("~/.ssh/id", "~/.netrc", "~/.aws/credentials", "~/.cache/toolroll/a")
    for path in (*names, f"{outside}/aws/credentials"):
        assert "credentials cannot be read" in guarded(inside, kit, f"cat {path}")
        refused(inside.call_tool("read", {"path": path}), "denied")
    assert works(inside, "cat ~/notes") == "hi"
    assert works(inside, "ls -A ~").split() == sorted(os.listdir(own_home)) == before
    plant(own_home, {".kube/config": "key"})
    guarded(inside, kit, "cat ~/.kube/config")
    own_list = sandboxed(sandbox=Sandbox(hidden=["~/notes"]))
    guarded(own_list, kit, "cat ~/notes")
    works(own_list, "cat ~/.netrc")


@only("both", "landlock")
def test_a_writable_cache_folder(sandboxed, kit, own_home, using):
    (own_home / ".cache").mkdir()
    options = Sandbox(writable=["~/.cache"])
    works(sandboxed(sandbox=options), "touch ~/.cache/a")
    assert os.listdir(own_home / ".cache") == ["a"]
    plant(own_home, {".cache/toolroll/snapshot": "names"})
    if using.mounts:
        guarded(sandboxed(sandbox=options), kit, "cat ~/.cache/toolroll/snapshot")
    else:
        with pytest.raises(ToolError, match="pass cache_dir=None"):
            sandboxed(sandbox=options)
        sandboxed(sandbox=options, cache_dir=None)


@only("both", "landlock")
def test_the_home_folder_as_the_root(sandboxed, kit, own_home, using):
    works(sandboxed(own_home), "echo x > a && cat a")
    plant(own_home, {".ssh/id": "key", ".netrc": "key"})
    if using.mounts:
        guarded(sandboxed(own_home), kit, "cat ~/.ssh/id")
    else:
        with pytest.raises(ToolError, match=r"\.netrc, .*\.ssh inside .* out of hidden"):
            sandboxed(own_home)


@only("both", "landlock")
def test_a_hidden_path_inside_the_root(sandboxed, kit, root, using):
    plant(root, {"a/k*y": "key", "a/kay": "plain"})
    options = Sandbox(hidden=["a/k*y"])
    if not using.mounts:
        with pytest.raises(ToolError, match="takes user namespaces"):
            sandboxed(sandbox=options)
        return
    inside = sandboxed(sandbox=options, deny=["!*"])
    guarded(inside, kit, "cat 'a/k*y'")
    assert inside.workspace.glob("**").paths == ("a/kay",)
    guarded(inside, kit, "mv a b")


@only("both", "namespaces", "abi2")
def test_secret_variables(sandboxed, kit, monkeypatch):
    secrets = ["GITHUB_TOKEN", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "db_pass"]
    kept = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "a.b",
        "GIT_CONFIG_VALUE_0": "c",
        **dict.fromkeys(["TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "KEYBOARD", "MY_TOKEN"], "x"),
    }
    inside = sandboxed(sandbox=Sandbox(keep_env=["MY_*"]), env={"GIVEN_SECRET": "x"})
    hidden = {**dict.fromkeys(secrets, "hush"), "DATABASE_URL": "postgres://me:hush@db/app"}
    for name, value in {**kept, **hidden}.items():
        monkeypatch.setenv(name, value)
    seen = works(inside, "env").split("\n")
    assert {"GIVEN_SECRET=x", *(f"{name}={value}" for name, value in kept.items())} <= set(seen)
    assert "hush" not in str(seen) and works(kit, "env | grep -c hush") == str(len(hidden))
    # The helpers of a later sandbox start with the secrets among their own variables.
    guarded(sandboxed(), kit, "grep -qa hush /proc/$PPID/environ")


# PTRACE_SEIZE, which does not stop the process, and ends with the tracer.
TRACE = "import ctypes; assert ctypes.CDLL(None).ptrace(0x4206, {}, 0, 0) == 0"


def test_outside_processes(sandboxed, kit, using):
    inside = sandboxed()
    with subprocess.Popen(["sleep", "90"], env={"MARK": "hush"}) as other:
        try:
            guarded(inside, kit, f"grep -qa hush /proc/{other.pid}/environ")
            guarded(inside, kit, f"head -c1 /proc/{os.getpid()}/environ")
            if kit.workspace.bash(trace := python(TRACE.format(other.pid))).exit_code == 0:
                fails(inside, trace)  # Yama may refuse it without the sandbox too.
            limit = f"import resource as r; r.prlimit({other.pid}, r.RLIMIT_CORE, (0, 0))"
            guarded(inside, kit, python(limit))
            enforced = inside.workspace.status().sandbox["processes"].enforced
            assert enforced == (using.pids or using.landlock >= 6)
            assert bool(inside.workspace.bash(f"kill -CONT {other.pid}").exit_code) == enforced
            works(kit, f"kill -CONT {other.pid}")
        finally:
            other.kill()


@only("both", "namespaces")
def test_deny_binds_commands(sandboxed, kit, root, outside):
    files = [".env", "a/b/x.pem", "keys/id", "node_modules/p/token", "real.cfg", "lib/a"]
    plant(root, {**dict.fromkeys(files, "key"), ".env.example": "", "a/plain": ""})
    plant(outside, {"a.key": "key"})
    (root / ".env.prod").symlink_to("real.cfg")
    deny = [".env*", "!.env.example", "*.pem", "keys/", "node_modules/p/token", "/lib"]
    inside = sandboxed(deny=[*deny, f"{outside}/*.key"])
    for path in [*files, ".env.prod", outside / "a.key"]:
        guarded(inside, kit, f"cat {path}")
    works(inside, "cat .env.example && " + python("import os; os.rename('a/plain', 'a/b/plain')"))
    changes = ("echo x > .env", "ln .env b", "mv .env c", "rm keys/id", "mv a/b a/c", "mv a d")
    for command in changes:
        fails(inside, command)
    assert (root / ".env").read_text() == "key"
    works(kit, " && ".join(changes))

    plant(root, {"later/y.pem": "key", "new": "key"})
    (root / "new").replace(root / ".env")
    guarded(inside, kit, "cat later/y.pem")
    guarded(inside, kit, "cat .env")


@only("both")
def test_a_walk_that_meets_its_limit_is_reported(sandboxed, kit, root, monkeypatch):
    monkeypatch.setattr("toolroll.shell.sandbox.denied.MAX_FOLDERS", 2)
    plant(root, {"a/b/c/d/named": "key"})
    inside = sandboxed(deny=["*.pem", "a/b/c/d/named"])
    assert "limit" in inside.workspace.status().sandbox["deny"].reason
    guarded(inside, kit, "cat a/b/c/d/named")


def test_the_host_and_other_toolkits_are_not_restricted(sandboxed, kit, outside):
    first, second = sandboxed(), sandboxed()
    folder = works(first, "echo $TMPDIR")
    guarded(second, kit, f"touch {folder}/a")
    first.close()
    assert not os.path.exists(os.path.dirname(folder))
    works(second, "touch a")
    works(kit, f"touch {outside}/a")
    (outside / "b").touch()
