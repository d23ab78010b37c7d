"""The native core neither aborts when memory is short nor prints when it panics."""

import logging
import subprocess
import sys

import pytest

from tests.support import linux_only
from toolroll import ToolError, _native

SHORT_OF_MEMORY = """
import resource, sys, toolroll
workspace = toolroll.Workspace(sys.argv[1], index="scan")
workspace.grep("small", path="small")
with open("/proc/self/statm") as statm:
    used = int(statm.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (24 << 20), -1))
try:
    eval(sys.argv[2])
except toolroll.ToolError as error:
    print(error.code)
except MemoryError:
    print("too_large")
print(*workspace.grep("small", path="small").paths)
"""


@pytest.fixture(scope="module")
def large_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    (folder / "small").write_text("small\n")
    (folder / "one-line").write_bytes(b"ab " * 10_000_000)
    (folder / "many").mkdir()
    for name in ("a", "b"):
        (folder / "many" / name).write_bytes(b"some text on a line\n" * 1_500_000)
    return folder


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        r"workspace.grep(r'line\nnone', path='many/a', multiline=True)",
        r"workspace.grep(r'line\nnone', path='many', multiline=True)",
        "workspace.grep('none', path='one-line')",
        "workspace.grep('text', path='many')",
        "workspace.read('many/a')",
        "workspace.read('one-line')",
        "toolroll._native.decode(b'\\xe9' * 10_000_000, 'windows-1252')",
        "toolroll._native.encode('a' * 10_000_000, 'utf-32-le')",
        "toolroll._native.diff_lines(['a'] * 1_000_000, ['b'] * 1_000_000, 1)",
    ],
)
def test_too_little_memory_is_too_large_and_the_process_goes_on(large_files, call):
    command = [sys.executable, "-c", SHORT_OF_MEMORY, large_files, call]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "too_large\nsmall\n", "")


def test_a_panic_is_an_internal_error_that_is_logged_and_not_printed(caplog, capfd):
    with caplog.at_level(logging.ERROR, "toolroll"), pytest.raises(ToolError) as raised:
        _native.provoke_panic("index 7 is out of range")
    assert raised.value.code == "internal" and "index 7 is out of range" in raised.value.message
    assert "index 7 is out of range, at " in caplog.text and "call.rs:" in caplog.text
    assert capfd.readouterr() == ("", "")
