"""Every tool sees one text in a file, whatever its encoding and line endings.

Python's codecs are the oracle for the bytes.
"""

import random

import pytest

from tests.support import body, ok, plant, refused
from toolroll import Limits

SAMPLES = {
    "gbk": ("gbk", "// 计算订单的总价", "总价", "// 新的注释"),
    "big5": ("big5", "// 計算訂單的總價，並且顯示在畫面上", "總價", "// 新的註解"),
    "shift_jis": ("cp932", "// 注文の合計を表示する", "表示", "// 新しい注釈"),
    "euc-jp": ("euc_jp", "// 注文の合計を表示する", "表示", "// 新しい注釈"),
    "euc-kr": ("cp949", "// 주문의 합계를 화면에 표시합니다", "합계", "// 새 주석"),
    "windows-1251": ("cp1251", "// Вычисляет общую стоимость заказа", "общую", "// Новый"),
    "windows-1252": ("cp1252", "// Größe der Bestellung", "Größe", "// Maß €"),
}


def call(kit, tool, **args):
    return kit.call_tool(tool, args)


def patch(kit, *lines):
    return call(kit, "apply_patch", patch="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


@pytest.fixture(params=["scan", "indexed"])
def searcher(request, make_kit):
    """Makes a toolkit that scans, or one with a complete index."""

    def make():
        kit = make_kit(index="scan" if request.param == "scan" else "auto")
        if request.param == "indexed":
            kit.workspace.warm()
        return kit

    return make


@pytest.mark.parametrize("name", SAMPLES)
def test_every_tool_sees_the_guessed_text(root, searcher, name):
    codec, comment, word, added = SAMPLES[name]
    text = f"{comment}\nint total = 1;\n"
    plant(root, {"src/a.c": text.encode(codec)})
    kit = searcher()
    page = call(kit, "read", path="src/a.c")
    assert body(page) == [f"1\t{comment}", "2\tint total = 1;"]
    assert f"[encoding: {name}]" in page.text and "with the right encoding" in page.text
    for pattern in (word, f"{word[0]}.", r"^// \w"):
        assert body(call(kit, "grep", pattern=pattern)) == [f"src/a.c:1:{comment}"]

    edited = call(kit, "edit", path="src/a.c", old_string="int", new_string=f"{added}\nint")
    assert f"guessed encoding, {name}" in ok(edited)
    text = text.replace("int", f"{added}\nint")
    assert (root / "src/a.c").read_bytes() == text.encode(codec)
    ok(patch(kit, "*** Update File: src/a.c", "@@", f" {comment}", f"+// {word}"))
    text = text.replace("\n", f"\n// {word}\n", 1)
    assert (root / "src/a.c").read_bytes() == text.encode(codec)
    ok(call(kit, "write", path="src/a.c", content=text + added))
    assert (root / "src/a.c").read_bytes() == (text + added).encode(codec)
    refusal = call(kit, "edit", path="src/a.c", old_string="total", new_string="😀")
    assert f"{name}, which cannot hold 😀" in refused(refusal, "invalid_input")


@pytest.mark.parametrize("text", ["£5", "café", "© 2020 Müller", "25°C", "año", "½ cup", "it’s"])
def test_short_western_text_stays_windows_1252(root, kit, text):
    plant(root, {"a": f"{text}\n".encode("cp1252")})
    page = kit.workspace.read("a")
    assert (page.lines, page.encoding, page.encoding_guessed) == ((text,), "windows-1252", True)


def test_only_whole_characters_match(root, kit):
    text = "// 注文の合計を表示する\n" * 8 + 'p = "a\\\\b";\n'
    plant(root, {"a.c": text.encode("shift_jis")})
    assert len(kit.workspace.grep("\\", literal=True).matches) == 1
    kit.workspace.edit("a.c", "\\", "/", replace_all=True)
    assert (root / "a.c").read_bytes() == text.replace("\\", "/").encode("shift_jis")
    refused(call(kit, "edit", path="a.c", old_string="a//b", new_string="¥n"), "invalid_input")


def test_a_stray_byte_needs_more_valid_sequences_around_it(root, kit):
    plant(root, {"utf8": "é è ".encode() + b"\xff x\n", "tie": "é".encode() + b" caf\xe9\n"})
    assert kit.workspace.read("utf8").lines == ("é è \ufffd x",)
    assert kit.workspace.read("tie").encoding_guessed
    assert body(call(kit, "grep", pattern="è \ufffd x")) == ["utf8:1:é è \ufffd x"]


@pytest.mark.parametrize("ascii_lines", [0, 3000, 13_107, 40_000])
def test_legacy_text_is_found_however_late_it_starts(root, searcher, make_kit, ascii_lines):
    plant(root, {"a": ("int total\n" * ascii_lines + "// 计算订单的总价\n").encode("gbk")})
    found = searcher().workspace.grep("总价").matches
    assert [(m.line, m.text) for m in found] == [(ascii_lines + 1, "// 计算订单的总价")]
    streaming = make_kit(limits=Limits(edit_file_bytes=10)).workspace
    assert streaming.read("a", offset=-1).lines == ("// 计算订单的总价",)


@pytest.mark.parametrize("filler", [0, 40_000])
def test_a_utf8_bom_is_not_part_of_the_first_line(root, searcher, filler):
    plant(root, {"a": ("é first\n" + "filler\n" * filler + "é last\n").encode("utf-8-sig")})
    found = searcher().workspace.grep("^é").matches
    assert [(m.line, m.text) for m in found] == [(1, "é first"), (filler + 2, "é last")]


@pytest.mark.parametrize("name", ["a b (2).txt", "-n", "莉é.TXT", "it's [1]*.c", "caf\udce9"])
def test_a_stated_encoding_is_kept_under_an_odd_name(root, searcher, name):
    try:
        plant(root, {name: "5 zł\n".encode("cp1250")})
    except OSError:
        pytest.skip("the file system refuses this name")
    kit = searcher()
    (path,) = kit.workspace.glob("*").paths
    kit.workspace.edit(path, "5 zł", "6 zł", encoding="cp1250")
    assert [(m.path, m.text) for m in kit.workspace.grep("6 zł").matches] == [(path, "6 zł")]


def test_a_search_that_stops_early_sees_what_read_shows(root, kit):
    plant(root, {"a": "é first\n".encode() + b"filler\n" * 40_000 + b"caf\xe9 cr\xe8me\n" * 9})
    (found,) = kit.workspace.grep("first", limit=1, max_per_file=1).matches
    assert found.text == kit.workspace.read("a").lines[0] == "Ã© first"


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("shift_jis", b"\x81\xe0 \x87\x90 \xed\x40 \xfa\x5c \xf0\x40"),  # Two spellings of each.
        ("big5", b"\x88\x62 \x87\x40 \xa2\xcc \xa4\x51"),  # These can be read but not written.
        ("euc-jp", b"\x8f\xb0\xa1 \x8f\xa1"),
        ("gbk", b"\x81\x30\x81\x30 \x80 \xa2\xe3 \xff \x81"),
        ("windows-1253", b"\xaa \xd2 \xe1"),
    ],
)
def test_bytes_that_would_not_round_trip_are_kept(root, kit, encoding, data):
    plant(root, {"a": b"one " + data + b" two\n" + data + b"\nthree\n"})
    text = kit.workspace.read("a", encoding=encoding).text
    kit.workspace.edit("a", "one", "1")
    kit.workspace.write("a", text.replace("one", "1").replace("three", "3"))
    line = kit.workspace.read("a").lines[0]
    kit.workspace.edit("a", line, line.replace("two", "2"))
    assert (root / "a").read_bytes() == b"1 " + data + b" 2\n" + data + b"\n3\n"


@pytest.mark.parametrize(
    "encoding", [None, "gbk", "big5", "shift_jis", "euc-jp", "euc-kr", "utf-8"]
)
def test_untouched_bytes_stay_under_any_encoding(root, kit, encoding):
    chance = random.Random(12)
    for number in range(40):
        alphabet = [*range(0x80, 0x100), *b"\\0123456789az"]
        head, tail = (bytes(chance.choices(alphabet, k=chance.randrange(30))) for _ in range(2))
        plant(root, {f"{number}": b"x" + head + b"\nMARK\n" + tail})
        kit.workspace.edit(f"{number}", "MARK", "changed\nlines", encoding=encoding)
        assert (root / f"{number}").read_bytes() == b"x" + head + b"\nchanged\nlines\n" + tail


def test_a_stated_encoding_is_kept_by_later_calls_of_that_toolkit(root, searcher):
    plant(root, {"deep/er/a.txt": "cena 5 zł\n".encode("iso8859_2"), "deep/b.txt": "other\n"})
    kit, other = searcher(), searcher()
    assert not kit.workspace.grep("5 zł").matches
    page = call(kit, "read", path="deep/er/a.txt", encoding="ISO-8859-2")
    assert ok(page) == "1\tcena 5 zł\n[encoding: iso-8859-2]"
    assert body(call(kit, "grep", pattern="cena 5 zł")) == ["deep/er/a.txt:1:cena 5 zł"]
    assert not other.workspace.grep("5 zł").matches

    ok(patch(kit, "*** Update File: deep/er/a.txt", "*** Move to: c", "-cena 5 zł", "+5 żł"))
    assert (root / "c").read_bytes() == "5 żł\n".encode("iso8859_2")
    assert kit.workspace.read("c").text == "5 żł\n"
    kit.workspace.write("deep/er/a.txt", "zł")
    assert (root / "deep/er/a.txt").read_bytes() == "zł".encode()


def test_only_a_call_that_took_effect_states_an_encoding(root, kit):
    plant(root, {"a": b"caf\xe9\n"})
    kit.workspace.edit("a", "caf", "x", encoding="koi8-r", dry_run=True)
    assert call(kit, "edit", path="a", old_string="no", new_string="x", encoding="koi8-r").is_error
    assert "Unknown encoding" in refused(call(kit, "read", path="a", encoding="x"), "invalid_input")
    assert kit.workspace.read("a").encoding == "windows-1252"


def test_a_kept_encoding_lapses_when_the_file_is_converted(root, kit):
    kit.workspace.write("a", "总价\n", encoding="gbk")
    assert kit.workspace.read("a").encoding == "gbk"
    plant(root, {"a": "总价\n".encode()})
    kit.workspace.edit("a", "总价", "订单")
    assert (root / "a").read_bytes() == "订单\n".encode()
    kit.workspace.write("b", "总价", encoding="gbk")
    # These are valid UTF-8 too, but the toolkit wrote them itself.
    kit.workspace.write("b", "茅茅")
    assert kit.workspace.read("b").text == "茅茅"


def test_an_edit_that_upsets_the_guess_does_not_change_the_text(root, kit):
    plant(root, {"a": "// 计算订单的总价\n// 总\n".encode("gbk")})
    kit.workspace.edit("a", "// 计算订单的总价\n", "")
    assert kit.workspace.read("a").text == "// 总\n"


@pytest.mark.parametrize(
    "name",
    [
        "utf-8",
        "utf-8-sig",
        "utf-16",
        "utf-16-le",
        "UTF_16_BE",
        "utf-32",
        "utf-32-be",
        "latin-1",
        "latin_1",
        "cp1252",
        "iso8859_15",
        "mac_roman",
        "gb18030",
    ],
)
def test_write_creates_or_converts_by_pythons_names(root, kit, name):
    plant(root, {"old": "x\r\n"})
    for path, text in [("new", "café\n"), ("old", "café\r\n")]:
        ok(call(kit, "write", path=path, content="café\n", encoding=name))
        assert (root / path).read_bytes() == text.encode(name)
        assert kit.workspace.read(path).text == "café\n"


def test_write_converts_a_legacy_file_to_utf8(root, kit):
    plant(root, {"a": "Größe\r\n".encode("cp1252")})
    assert "-Größe" in kit.workspace.write("a", "Größe →\n", encoding="utf-8").diff
    assert (root / "a").read_bytes() == "Größe →\r\n".encode()


def test_a_bom_outranks_a_stated_encoding(root, kit):
    plant(root, {"a": "é\n".encode("utf-16")})
    page = kit.workspace.read("a", encoding="utf-8")
    assert (page.text, page.encoding) == ("é\n", "utf-16-le")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16-le", "let é = 1;\n"),
        ("utf-16-be", "let é = 1;\n"),
        ("utf-8", "let é = '\0';\n"),
        ("utf-8-sig", "let é = '\0';\n"),
    ],
)
def test_encoding_opens_a_file_with_a_nul(root, searcher, encoding, text):
    plant(root, {"src/a.ts": text.encode(encoding)})
    kit = searcher()
    edit = {"old_string": "let", "new_string": "const"}
    for tool, args in [("read", {}), ("grep", {"pattern": "let"}), ("edit", edit)]:
        message = refused(call(kit, tool, path="src/a.ts", **args), "is_binary")
        assert "NUL" in message and "encoding" in message
    assert kit.workspace.read("src/a.ts", encoding=encoding).text == text
    assert [m.path for m in kit.workspace.grep("let é").matches] == ["src/a.ts"]
    assert not kit.workspace.grep("absent", path="src/a.ts").matches
    ok(call(kit, "edit", path="src/a.ts", **edit))
    assert (root / "src/a.ts").read_bytes() == text.replace("let", "const").encode(encoding)


def test_iso_2022_jp_can_be_stated(root, kit):
    plant(root, {"a": "注文の合計\nx\n".encode("iso2022_jp")})
    kit.workspace.edit("a", "の", "と", encoding="iso-2022-jp")
    assert (root / "a").read_bytes() == "注文と合計\nx\n".encode("iso2022_jp")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("last", ["\r", ""])
def test_a_file_with_cr_endings_has_lines(root, searcher, encoding, last):
    def has(text):
        return (root / "a").read_bytes() == (text + last).encode(encoding)

    plant(root, {"a": f"alpha\rbeta\rcafé{last}".encode(encoding)})
    kit = searcher()
    page = call(kit, "read", path="a")
    assert body(page) == ["1\talpha", "2\tbeta", "3\tcafé"] and "line endings: CR" in page.text
    assert body(call(kit, "grep", pattern="^beta$")) == ["a:2:beta"]
    kit.workspace.edit("a", "alpha\nbeta", "alpha\nnew\nbeta")
    assert has("alpha\rnew\rbeta\rcafé")
    kit.workspace.edit("a", "new", "one\ntwo")
    ok(patch(kit, "*** Update File: a", "@@", " one", "-two", "+2", "+3"))
    assert has("alpha\rone\r2\r3\rbeta\rcafé")
    kit.workspace.edit("a", "2\r3", "4\r5")
    assert has("alpha\rone\r4\r5\rbeta\rcafé")
    kit.workspace.write("a", "x\ncafé" + last.replace("\r", "\n"))
    assert has("x\rcafé")
    kit.workspace.edit("a", "\r", "\n", replace_all=True)
    assert (root / "a").read_bytes() == f"x\rcafé{last}".replace("\r", "\n").encode(encoding)


def test_an_edit_of_a_file_with_cr_endings_answers_in_the_lines_of_read(root, make_kit):
    plant(root, {"a": "one\rtwo\rthree\r"})
    result = call(make_kit(), "edit", path="a", old_string="two", new_string="2\nII")
    assert result.text.endswith("@@ -1,3 +1,4 @@\n one\n-two\n+2\n+II\n three")
    assert "-one\rtwo\rthree\r\n" in result.metadata["diff"]
    assert (result.data.files[0].added, result.data.files[0].removed) == (2, 1)
    result = call(make_kit(compact=True), "edit", path="a", old_string="three", new_string="3")
    assert result.text == "Edited a: 1 replacement, line 4\n4\t3"


def test_one_lf_anywhere_means_that_crs_are_not_endings(root, kit):
    plant(root, {"a": "10%\r" * 50_000 + "done\n"})
    assert kit.workspace.read("a").total_lines == 1
    assert [m.line for m in kit.workspace.grep("done").matches] == [1]
