"""Runs each extra's tests with its packages at the oldest releases that pyproject.toml allows.

usage: check_floors.py [--python PYTHON] [NAME ...]

A NAME is an extra, `pydantic` for the package with no extra, or a feature with a floor of its own.
Each gets a new environment. What its packages depend on is installed as it was on the day of their
release, so a run can be repeated.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib

PROJECT = Path(__file__).resolve().parent.parent
UV = os.environ.get("UV", PROJECT / ".venv/bin/uv")
# Installed last, so each is at its newest unless it is there already.
TEST_TOOLS = [
    "fsspec",
    "httpx",
    "hypothesis",
    "jsonschema",
    "pytest",
    "pytest-timeout",
    "turbohtml",
]
# Some SDKs bring pytest plugins, whose old releases do not load in a new pytest.
PYTEST = ["-m", "pytest", "-q", "-rfEs", "--disable-plugin-autoload", "-p", "pytest_timeout"]


def adapter_tests(extra, *own):
    """The arguments for pytest that pick one adapter's tests from the shared files and its own."""
    files = [
        f"tests/adapters/test_{n}.py" for n in (*own, "every_adapter", "scenario", "unfinished")
    ]
    return ["-m", f"extra(name='{extra}')", *files]


TESTS = {
    "pydantic": ["tests/toolkit", "tests/profiles", "tests/adapters/test_batch.py"],
    "anthropic": adapter_tests("anthropic", "anthropic"),
    "anthropic-runner": adapter_tests("anthropic", "anthropic"),
    "deepagents": adapter_tests("deepagents", "deepagents"),
    "fsspec": ["tests/backends"],
    "gemini": adapter_tests("gemini", "gemini"),
    "langchain": adapter_tests("langchain", "langchain"),
    "mcp": adapter_tests("mcp", "mcp"),
    "openai": adapter_tests("openai", "openai"),
    "openai-agents": adapter_tests("openai-agents", "openai"),
    "openai-agents-native": adapter_tests("openai-agents", "openai"),
    "pydantic-ai": adapter_tests("pydantic-ai"),
    "web": ["tests/extras/test_webfetch_content.py", "tests/extras/test_webfetch_network.py"],
}
# What an adapter refuses at its extra's floor, and the release that it asks for.
FEATURES = {
    "anthropic-runner": ["anthropic>=1.1"],
    "openai-agents-native": ["openai-agents>=0.22"],
}
# The providers' integrations that a framework's tests drive, which must be of the same day.
COMPANIONS = {
    "langchain": ["langchain-anthropic", "langchain-google-genai"],
    "pydantic-ai": ["pydantic-ai-slim[anthropic]"],
}


def floors():
    """Each name's requirements, pinned to their lower bounds."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    groups = {"pydantic": project["dependencies"], **project["optional-dependencies"], **FEATURES}
    return {name: [pinned(each) for each in group] for name, group in groups.items()}


def pinned(requirement):
    if not (found := re.match(r"([\w-]+)>=([\d.]+)", requirement)):
        sys.exit(f"{requirement} has no floor")
    return f"{found[1]}=={found[2]}"


def uv(*arguments, **options):
    subprocess.run([UV, "--quiet", *arguments], check=True, text=True, **options)


def release_day(pins, python):
    """The day on which the latest of `pins` was published."""
    lock = python.with_name("pylock.toml")
    uv("pip", "compile", "-", "--no-deps", "--python", python, "-o", lock, input="\n".join(pins))
    packages = tomllib.loads(lock.read_text())["packages"]
    return max(wheel["upload-time"] for each in packages for wheel in each["wheels"]).date()


def passes(name, pins, base_python):
    """Installs `pins` in a new environment, and runs the tests of `name` there."""
    with tempfile.TemporaryDirectory() as folder:
        uv("venv", "--python", base_python, folder)
        python = Path(folder, "bin/python")
        day = release_day(pins, python)
        print(f"\n{name}: {' '.join(pins)}, as of {day}", flush=True)
        install = ("pip", "install", "--python", python)
        uv(
            *install,
            f"--exclude-newer={day}T23:59:59Z",
            "pydantic",
            *pins,
            *COMPANIONS.get(name, []),
        )
        uv(*install, *TEST_TOOLS)
        (packages,) = Path(folder).glob("lib/*/site-packages")
        (packages / "toolroll.pth").write_text(str(PROJECT / "python"))
        return subprocess.run([python, *PYTEST, *TESTS[name]], cwd=PROJECT).returncode == 0


def main():
    pins = floors()
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(pins))
    parser.add_argument("--python", default=sys.executable, help="the interpreter to test on")
    args = parser.parse_args()
    if unknown := set(args.names) - set(pins):
        parser.error(f"no such extra: {', '.join(sorted(unknown))}")
    failed = [name for name in args.names or pins if not passes(name, pins[name], args.python)]
    if failed:
        sys.exit(f"\nFailed at the floor: {', '.join(failed)}")
    print("\nEvery floor that was tested holds.")


if __name__ == "__main__":
    main()
