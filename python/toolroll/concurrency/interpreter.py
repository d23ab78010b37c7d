"""Starting a child Python, for the shell's supervisor and for converting HTML."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from toolroll.concurrency.forking import NO_FORK

if TYPE_CHECKING:
    from toolroll.concurrency.sealed_code import SealedCode

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

# The first entry of sys.path is the working folder, which is dropped. The module's folder goes
# last, so that it shadows nothing in the standard library.
_BOOTSTRAP = (
    "import sys; sys.path[:] = *sys.path[1:], sys.argv.pop(1); from {module} import main; main()"
)

# What `seal_code` has fixed, for this process and its forks: the interpreter, and the code.
_sealed: "tuple[str, SealedCode] | None" = None


def start_python(
    folder: str, module: str, arguments: Sequence[str] = (), *, stdin: int, output: int
) -> "subprocess.Popen[bytes]":
    """Starts a Python that imports `module` from `folder` and calls its `main()`.

    The child is isolated from the host's project: it imports nothing from the working folder,
    `PYTHONPATH` or site-packages. It has a session of its own, so the terminal's signals do not
    reach it. `stdin` and `output` (for stdout and stderr) are as for `Popen`. Raises OSError.
    """
    flags = "-sSB" if sys.dont_write_bytecode else "-sS"
    bootstrap = _BOOTSTRAP.format(module=module)
    python, code = _sealed or (child_python(), None)
    folder = os.path.abspath(folder)
    # Not the flag -I, which would also drop PYTHONHOME. A relocated Python cannot start without it.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") or name == "PYTHONHOME"
    }
    # Popen waits for the end of a pipe, which a fork made meanwhile would hold open all its life.
    with NO_FORK:
        return subprocess.Popen(
            [python, flags, "-c", bootstrap, code.path_of(folder) if code else folder, *arguments],
            stdin=stdin,
            stdout=output,
            stderr=output,
            cwd="/",
            env=env,
            start_new_session=True,
            pass_fds=code.descriptors if code else (),
        )


def seal_code(extension: str) -> None:
    """Has every later child run toolroll's code as it is now, whatever becomes of its files.

    The interpreter is named by its real path from now on, which leaves out a virtual environment's
    links and settings. Only the first call does anything. Raises OSError.
    """
    from toolroll.concurrency.sealed_code import SealedCode

    global _sealed
    with NO_FORK:
        _sealed = _sealed or (os.path.realpath(child_python()), SealedCode(PACKAGE, extension))


def path_for_child(extension: str) -> str:
    """Where a child is to load the extension from."""
    return _sealed[1].path_of(extension) if _sealed else extension


def child_python() -> str:
    """The interpreter that children run. Raises OSError if there is none."""
    return _sealed[0] if _sealed else own_python() or _other_python()


def own_python() -> str | None:
    """The path of the running interpreter, if it is one that can be started again.

    In a frozen or embedding application, `sys.executable` is that application, so there is none.
    `start_python` then finds another Python, which may not load this one's extension modules.
    """
    path = sys.executable or ""
    is_python = os.path.basename(path).lower().startswith(("python", "pypy"))
    if is_python and not getattr(sys, "frozen", False) and os.path.exists(path):
        return path
    return None


def _other_python() -> str:
    """The interpreter that was installed with the embedded library, or else the one on PATH."""
    installed = os.path.join(sys.base_exec_prefix, "bin", f"python3.{sys.version_info.minor}")
    if found := shutil.which(installed) or shutil.which("python3"):
        return os.path.abspath(found)
    raise OSError(errno.ENOENT, "Running commands needs python3 on PATH")
