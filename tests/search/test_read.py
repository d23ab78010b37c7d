import difflib
import hashlib
import io
import os
import random
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import body, ok, plant, refused
from toolroll import Limits

GUESS = "[that is a guess: if the text looks wrong, read again with the right encoding]"


def read(kit, path, **args):
    return kit.call_tool("read", {"path": path, **args})


def test_lines_are_numbered_and_end_only_at_newlines(root, kit):
    plant(root, {"a": "a\r\n\x0c\nb\rc\u2028d\n"})
    result = read(kit, "a")
    assert ok(result) == "1\ta\n2\t\x0c\n3\tb\rc\u2028d"
    assert not result.metadata["truncated"]


@pytest.mark.parametrize(
    ("args", "text"),
    [
        ({"offset": 2, "limit": 1}, "2\tb\n[lines 2-2 of 3: offset=3]"),
        ({"offset": 0, "limit": 3}, "1\ta\n2\tb\n3\tc"),
        ({"offset": -1}, "3\tc"),
        ({"offset": -(10**30)}, "1\ta\n2\tb\n3\tc"),
        ({"offset": 10**30}, "[offset is past the end: the file has 3 lines]"),
    ],
)
def test_offsets(root, kit, args, text):
    plant(root, {"a": "a\nb\nc"})
    assert ok(read(kit, "a", **args)) == text


def test_an_empty_file_is_said_to_be_empty(root, kit):
    plant(root, {"a": ""})
    assert ok(read(kit, "a")) == "[empty file]"


def test_a_long_line_is_cut_with_the_column_to_go_on_from(root, kit):
    plant(root, {"a": "a\n" + "z" * 9000 + "\nb\nc\n"})
    first = read(kit, "a", limit=2)
    assert body(first) == ["1\ta", "2\t" + "z" * 2000]
    assert "[line 2 cut, 9000 characters long: offset=2 column=2001]" in first.text
    assert body(read(kit, "a", offset=first.metadata["next_offset"])) == ["3\tb", "4\tc"]
    assert body(read(kit, "a", offset=2, column=2001)) == ["2\t" + "z" * 7000, "3\tb", "4\tc"]
    assert "9000" in refused(read(kit, "a", offset=2, column=9002), "invalid_input")


@given(
    lines=st.lists(st.tuples(st.text("aé😀\r\t", max_size=9), st.integers(1, 60)), max_size=12),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_following_the_notices_yields_every_character_once(root, make_kit, lines, encoding, ending):
    lines = [(piece * times).rstrip("\r") for piece, times in lines]
    plant(root, {"a": "".join(line + ending for line in lines).encode(encoding)})
    kit = make_kit(limits=Limits(max_output_bytes=300, read_line_chars=50))
    got, place = {}, (1, 1)
    while place:
        page = read(kit, "a", offset=place[0], column=place[1])
        assert len(page.text.encode()) <= 300
        cut = min(page.data.cut, default=None)
        for number, _, text in (row.partition("\t") for row in body(page)):
            if cut is None or int(number) <= cut:
                got[number] = got.get(number, "") + text
        following = page.metadata.get("next_offset")
        place = (cut, page.metadata["next_column"]) if cut else following and (following, 1)
    assert list(got.values()) == lines


def test_lines_spanning_read_buffers_come_out_whole(root, kit):
    chance = random.Random(1)
    lines = ["é😀x"[chance.randrange(3)] * chance.choice([0, 5, 21_845, 65_535]) for _ in range(60)]
    plant(root, {"a": "\r\n".join(lines)})
    assert list(kit.workspace.read("a").lines) == lines
    assert list(kit.workspace.read("a", offset=-7, limit=3).lines) == lines[-7:-4]


@pytest.mark.parametrize("whole_bytes", [1, 10**6])
@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"\xef\xbb\xbfk=1\n", "1\tk=1"),
        ("\ufeffök\r\n".encode("utf-16-be"), "1\tök\n[encoding: utf-16-be]"),
        ("\ufeffök\r\n".encode("utf-32-le"), "1\tök\n[encoding: utf-32-le]"),
        (b"se\xf1al \x80\n", "1\tseñal €\n[encoding: windows-1252]\n" + GUESS),
        ("ééé".encode() + b" \xe2\x82 \xff\n", "1\tééé \ufffd\ufffd \ufffd"),
    ],
)
def test_encodings(root, make_kit, data, text, whole_bytes):
    plant(root, {"a": data})
    assert ok(read(make_kit(limits=Limits(edit_file_bytes=whole_bytes)), "a")) == text


def test_a_page_of_a_huge_line_costs_a_page_of_memory(root):
    with open(root / "big", "wb") as file:
        file.writelines([b"x" * 1_000_000] * 100 + [b"\nend\n"])
    script = """if True:
        import resource, sys, toolroll
        kit = toolroll.Toolkit(sys.argv[1])
        kit.call_tool("read", {"path": "none"})
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = peak()
        assert "100000000 characters" in kit.call_tool("read", {"path": "big"}).text
        assert kit.call_tool("read", {"path": "big", "offset": -1}).text == "2\\tend"
        assert peak() < before * 1.3
    """
    subprocess.run([sys.executable, "-c", script, root], check=True)


def test_a_binary_is_refused_with_its_type_and_size(root, kit):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("a", "b")
    plant(root, {"t.ods": archive.getvalue()})
    message = refused(read(kit, "t.ods"), "is_binary")
    assert f"application/zip, {len(archive.getvalue())} bytes" in message


def test_only_regular_files_are_read(root, kit):
    os.mkfifo(root / "pipe")
    plant(root, {"d/a": ""})
    refused(read(kit, "pipe"), "not_a_file")
    refused(read(kit, "d"), "not_a_file")
    refused(read(kit, "d/a/b"), "not_a_directory")
    refused(read(kit, "a\0"), "invalid_input")
    refused(read(kit, "a" * 300), "invalid_input")


@pytest.mark.parametrize("path", ["src/confg.py", "SRC/Config.py", "scr/config.py", "config.py"])
def test_a_missing_path_suggests_near_names(root, kit, path):
    plant(root, {"src/config.py": "", "src/other.py": ""})
    if not (root / path).exists():
        assert "src/config.py" in refused(read(kit, path), "not_found")


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems normalise names themselves")
def test_a_look_alike_name_is_read_and_said_so(root, kit):
    plant(root, {"re\u0301/it\u2019s 9\u202fPM.txt": "hi"})
    result = read(kit, "ré/it's 9 PM.txt")
    assert body(result) == ["1\thi"] and "look-alike" in result.text


def test_among_thousands_of_hashes_few_are_compared_closely(root, kit, monkeypatch):
    names = [hashlib.sha256(b"%d" % number).hexdigest() for number in range(2000)]
    plant(root, dict.fromkeys(names, ""))
    compared = []
    ratio = difflib.SequenceMatcher.ratio
    monkeypatch.setattr(difflib.SequenceMatcher, "ratio", lambda m: compared.append(m) or ratio(m))
    wrong = f"{names[7][:30]}x{names[7][32:]}"
    assert f"Did you mean {names[7]}?" in refused(
        kit.call_tool("read", {"path": wrong}), "not_found"
    )
    assert 0 < len(compared) <= 50
