"""Cleaning, cutting and saving a command's output."""

import json
import os
import re
import stat
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import FUZZ, body, ok, refused
from toolroll import Limits
from toolroll.output.excerpt import excerpt
from toolroll.shell.capture import Capture
from toolroll.shell.streams import Captured, clean

GAP = re.compile(r"\[\.\.\. (\d+) bytes left out \.\.\.\]\n")


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (r"1/3\r2/3\r3/3\nok\r\n", "3/3\nok\n"),
        (r"a\r\r\nlast\r", "a\nlast"),
        (r"\033[31mbad\033[0m\n", "bad\n"),
        (r"\033[38:2:1:2:3mx\033(B\033[m\033[?25l\0337", "x"),
        (r"\033]8;;file:///x\033\\link\033]8;;\a!", "link!"),
        (r"1\033[2K\033[1G2\033[2K\033[Gdone\n", "done\n"),
        (r"at 10\b\b20\a N\bN", "at 20 N"),
        (r"a\1b\177", "a\ufffdb\ufffd"),
        (r"a\0b\001\tc\033", "a\ufffdb\ufffd\tc\ufffd"),
    ],
)
def test_output_is_shown_as_a_terminal_would_leave_it(shared_kit, printed, shown):
    assert ok(shared_kit.tools["bash"](command=f"printf '{printed}'")) == shown


def test_colour_and_redraws_do_not_count_against_the_cap(bash):
    colour = (
        r"for i in {1..1500}; do printf '\033[38;2;100;100;100m\033[1m\033[4m%s\033[0m\n' $i; done"
    )
    result = bash(rf"seq 50000 | tr '\n' '\r'; echo; {colour}")
    assert body(result) == ["50000", *map(str, range(1, 1501)), ""]
    assert not result.metadata["truncated"]


def test_output_at_the_line_cap_is_whole(bash):
    result = bash("seq 2000")
    assert len(ok(result).splitlines()) == 2000
    assert "output_path" not in result.metadata
    assert not result.metadata["truncated"]


@pytest.mark.parametrize("count", [2001, 500_000])
def test_long_output_keeps_both_ends_and_counts_the_rest(kit, bash, root, count):
    whole = "".join(f"{number}\n" for number in range(1, count + 1))
    result = bash(f"seq {count}; exit 1")
    head, omitted, tail = GAP.split("\n".join(body(result)) + "\n")
    assert (whole.startswith(head), whole.endswith("\n" + tail)) == (True, True)
    assert len(head) + int(omitted) + len(tail) == len(whole)
    assert 1990 < len(result.text.splitlines()) <= 2000
    path = result.metadata["output_path"]
    notices = [f"[{omitted} bytes left out; full output: {path}]", "[exit code 1]"]
    assert (result.metadata["notices"], result.metadata["truncated"]) == (notices, True)
    assert Path(path).read_text() == whole
    assert result.data.output_path == path


def test_the_saved_file_is_private_readable_by_tools_and_removed_by_close(kit, bash, root):
    path = Path(bash("seq 5000").metadata["output_path"])
    assert root not in path.parents
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    read = kit.call_tool("read", {"path": str(path), "offset": 2500, "limit": 1})
    assert body(read) == ["2500\t2500"]
    assert ok(kit.call_tool("grep", {"pattern": "^2500$", "path": str(path)})).endswith(
        ":2500:2500"
    )
    assert kit.call_tool("write", {"path": str(path), "content": ""}).error in {
        "denied",
        "path_escape",
    }
    kit.close()
    assert not path.parent.exists()


def test_output_is_saved_outside_a_root_that_holds_the_temp_folder(bash, root, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    assert Path(bash("seq 5000").metadata["output_path"]).is_file()
    assert os.listdir(root) == []


def test_saving_survives_the_removal_of_its_folder(kit, bash):
    first = Path(bash("seq 5000").metadata["output_path"])
    second = Path(bash(f"rm -r {first.parent}; seq 5000").metadata["output_path"])
    assert kit.workspace.read(second, offset=-1).lines == ("5000",)
    kit.close()
    assert not second.parent.exists()


def test_each_saved_file_and_all_of_them_together_are_capped(make_kit):
    bash = make_kit(limits=Limits(bash_spill_bytes=100_000)).tools["bash"]
    for _ in range(12):
        result = bash(command="yes | head -c 3000000")
    path = Path(result.metadata["output_path"])
    assert f"first 100000 bytes: {path}]" in result.text
    assert [each.stat().st_size for each in path.parent.iterdir()] == [100_000] * 8


def test_a_flood_takes_bounded_memory(bash):
    ok(bash("true"))
    tracemalloc.start()
    try:
        result = bash("head -c 200000000 /dev/zero; echo end")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20_000_000
    assert body(result)[-1].endswith("end")
    shown = result.text.count("\ufffd")
    assert int(GAP.search(result.text)[1]) == 200_000_000 - shown


def test_a_program_gets_everything_up_to_the_capture_limit(make_kit):
    ws = make_kit(limits=Limits(bash_capture_bytes=3_000_000)).workspace
    whole = ws.bash("yes | head -c 3000000")
    assert (whole.stdout, whole.truncated, whole.output_path) == ("y\n" * 1_500_000, False, None)
    cut = ws.bash("yes | head -c 3000002; echo bad >&2")
    head, omitted, tail = GAP.split(cut.stdout)
    assert len(head) + int(omitted) + len(tail) == 3_000_002
    assert (cut.stderr, cut.truncated) == ("bad\n", True)
    assert os.path.getsize(cut.output_path) == 3_000_006


@pytest.mark.parametrize("cap", [64, 150, 300, 1001, 20_000])
def test_one_long_line_fits_any_cap_without_a_broken_character(make_kit, cap):
    bash = make_kit(limits=Limits(max_output_bytes=cap)).tools["bash"]
    result = bash(command=r"yes '✓😀é' | head -n 300000 | tr -d '\n'; exit 1")
    assert len(ok(result).encode()) <= cap
    assert "\ufffd" not in result.text
    assert (result.metadata["truncated"], result.metadata["exit_code"]) == (True, 1)
    assert result.text.endswith("[exit code 1]")


def test_a_timeouts_envelope_holds_both_ends_and_stays_json(make_kit, sleeper, hold_timeout):
    bash = make_kit(limits=Limits(max_output_bytes=2000)).tools["bash"]
    hold_timeout(sleeper.started)
    result = bash(
        command=f"""echo first; yes '"\\' | head -n 5000; echo last; {sleeper}""", timeout=0.1
    )
    assert "full output" in refused(result, "timeout")
    output = json.loads(result.text)["output"]
    assert (output[:6], output[-5:], len(GAP.findall(output))) == ("first\n", "last\n", 1)
    assert 1500 < len(result.text) <= 2000
    assert os.path.getsize(result.metadata["output_path"]) == 15_011


def captured(raw, keep, step):
    capture = Capture(keep)
    for at in range(0, len(raw), step):
        capture.add(raw[at : at + step])
    return capture.captured()


PIECES = st.lists(st.sampled_from(["a", "é", "✓", "😀", "\n", "x" * 40]), max_size=300).map("".join)
CAPS = (st.integers(40, 400), st.integers(1, 30), st.booleans())


@given(PIECES, st.integers(1, 600), st.integers(1, 99), *CAPS)
@settings(max_examples=300 * FUZZ)
def test_any_excerpt_is_the_true_ends_within_its_caps(text, keep, step, room, lines, tail_only):
    raw = text.encode()
    shown = excerpt(captured(raw, keep, step), max_bytes=room, max_lines=lines, tail_only=tail_only)
    assert text.startswith(shown.head)
    assert text.endswith(shown.tail)
    assert len((shown.head + shown.tail).encode()) + shown.omitted == len(raw)
    final = shown.tail if tail_only else shown.text
    assert len(final.encode()) <= room
    assert len(final.splitlines()) <= lines
    fits = len(raw) <= min(keep, room) and len(text.splitlines()) <= lines
    assert (shown.omitted == 0) == fits


ESCAPES = [
    b"\033[38;5;196m",
    b"\033[" + b"38;2;255;255;255;" * 4 + b"1m",
    b"\033(B",
    b"\033]0;title\a",
    b"\033]8;;file:///" + b"long/" * 20 + b"\033\\",
]


@given(
    st.lists(st.sampled_from(ESCAPES), min_size=1, max_size=4),
    st.integers(20, 6000),
    st.integers(50, 999),
    st.integers(40, 400),
)
def test_no_cut_leaves_part_of_an_escape(escapes, keep, step, room):
    raw = b"z".join(escapes * 200)
    shown = excerpt(captured(raw, keep, step), max_bytes=room, max_lines=9)
    assert set(shown.head + shown.tail) <= {"z"}


def test_a_long_coloured_line_fills_its_budget():
    shown = excerpt(Captured(b"\033[1;34mz\033[0m" * 5000), max_bytes=1000, max_lines=9)
    assert 990 <= len(shown.text) <= 1000


@pytest.mark.parametrize("back", [b"\r", b"\033[2K\033[1G"])
def test_a_long_line_that_is_cut_shows_nothing_that_was_drawn_over(back):
    raw = (b"50%" + back) * 100 + b"z" * 5000 + b"\r\033[K\r\n"
    shown = excerpt(Captured(raw), max_bytes=1000, max_lines=9)
    assert set(shown.head) == set(shown.tail.strip()) == {"z"}


@given(st.lists(st.sampled_from(list(b"\033[]0;m\a\b\r\n\0\xe2\x9c\xffa")), max_size=400), *CAPS)
@settings(max_examples=200 * FUZZ)
def test_any_bytes_give_bounded_text_without_controls(values, room, lines, tail_only):
    shown = excerpt(Captured(bytes(values)), max_bytes=room, max_lines=lines, tail_only=tail_only)
    text = shown.tail if tail_only else shown.text
    assert len(text.encode()) <= room
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)


@pytest.mark.parametrize("unit", ["\033]", "\033[1;", "\033 ", "\r", "a\b", "\033"])
def test_a_megabyte_of_one_control_is_cleaned(unit):
    """A pattern that backtracks on these would run into the suite's timeout."""
    assert clean(unit * 500_000 + "\nend").endswith("\nend")
