"""Short ways to run a command and judge its result."""

import shlex
import shutil
import subprocess
import sys

import pytest

GIT = "git -c user.name=Test -c user.email=test@example.com"
NOBODY = 65534


def only(*names):
    """Runs a test with these of conftest's `MECHANISMS`, and not with all."""
    return pytest.mark.parametrize("using", names, indirect=True)


def helper_of(kit):
    """The connection to a sandboxed toolkit's helpers, to let them go or to find the warden."""
    return kit.workspace._operations._shell()._supervisor._client


def unshare(*options):
    """The start of a command that runs in new namespaces. Skips the test if they are refused."""
    prefix = ["unshare", *options]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("needs unshare and user namespaces")
    return prefix


def as_a_user():
    """The start of a command that runs as an ordinary user who owns the test's files."""
    return unshare(f"--map-user={NOBODY}", f"--map-group={NOBODY}")


def python(code):
    return f"{shlex.quote(sys.executable)} -S -c {shlex.quote(code)}"


def works(kit, command):
    """The output of a command that must succeed."""
    result = kit.workspace.bash(command)
    assert result.exit_code == 0, (command, result.output)
    return result.output.strip()


def fails(kit, command):
    """The result of a command that must fail."""
    result = kit.workspace.bash(command)
    assert result.exit_code, (command, result.output)
    return result


def guarded(inside, plain, command):
    """Checks that a command fails in the sandbox and works without. Returns the first's notices."""
    result = fails(inside, command)
    works(plain, command)
    return " ".join(result.notices)
