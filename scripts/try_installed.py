"""Uses the toolroll that is installed for this Python, in an empty folder, as a new user would.

It runs the README's Python examples, the command line and a remote workspace. `PATH` holds only
shells, so that nothing can depend on Rust or ripgrep. It needs no package but toolroll.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import toolroll


def check_files() -> None:
    package = Path(toolroll.__file__).parent
    assert package.is_relative_to(sysconfig.get_path("platlib")), f"{package} is not installed"
    assert {"py.typed", "_native.pyi"} <= {path.name for path in package.iterdir()}


def run_readme() -> None:
    """Runs the examples of the README that was packaged, in order, as one program."""
    readme = metadata.metadata("toolroll").json["description"]
    examples = re.findall(r"^```python\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    assert examples, "the README has no Python example"
    subprocess.run([sys.executable, "-I", "-c", "\n".join(examples)], check=True)


def use_tools(**options: object) -> None:
    """Calls what the examples leave out of the extension: the index and each kind of parser."""
    with toolroll.Toolkit(".", **options) as kit:
        kit.call_tool("bash", {"command": "echo 'def hay(): pass' > a.py"})
        assert kit.workspace.warm().ready
        kit.call_tool("edit", {"path": "a.py", "old_string": "hay", "new_string": "needle"})
        found = kit.call_tool("grep", {"pattern": "ne+dle"}).text
        assert found == "a.py:1:def needle(): pass", found
        outline = kit.call_tool("read", {"path": "a.py", "outline": True}).text
        assert outline.startswith("1-1\tdef needle()"), outline
        broken = kit.call_tool("edit", {"path": "a.py", "old_string": "):", "new_string": ":"})
        assert broken.metadata["syntax_errors"], broken.text


def use_command_line() -> None:
    command = [Path(sysconfig.get_path("scripts"), "toolroll"), "glob", "*.py"]
    listed = subprocess.check_output(command, text=True)
    assert listed.split() == ["a.py"], listed


def main() -> None:
    with TemporaryDirectory() as work:
        programs, tree = Path(work, "bin"), Path(work, "tree")
        programs.mkdir()
        tree.mkdir()
        for name in ("bash", "sh", "env"):
            (programs / name).symlink_to(shutil.which(name) or sys.exit(f"{name} is needed"))
        os.environ.update(PATH=str(programs), XDG_CACHE_HOME=f"{work}/cache")
        os.chdir(tree)
        check_files()
        run_readme()
        use_tools()
        # The Python behind the environment has no toolroll, so it must load what is sent.
        use_tools(remote=["env"], remote_python=os.path.realpath(sys.executable))
        use_command_line()
    print(f"toolroll works on Python {platform.python_version()}, {platform.platform()}")


if __name__ == "__main__":
    main()
