"""An image reaches a model only if it decodes, and only at a size that providers take."""

import random
import struct
import subprocess
import sys
import zlib
from base64 import b64decode

import pytest

from tests.support import ok, plant, refused
from toolroll import Limits
from toolroll.adapters import _batch, _images
from toolroll.adapters._tool_calls import ToolCall
from toolroll.adapters._turns import Turn

# A 16x8 gradient in each format. The GIF has three frames.
JPEG = b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDABALDA4MChAODQ4SERATGCgaGBYWGDEjJR0oOjM9PDkzODdASFxOQERXRTc4"
    "UG1RV19iZ2hnPk1xeXBkeFxlZ2P/2wBDARESEhgVGC8aGi9jQjhCY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2NjY2Nj"
    "Y2NjY2NjY2NjY2NjY2NjY2NjY2P/wAARCAAIABADASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAX/xAAYEAAC"
    "AwAAAAAAAAAAAAAAAAAABAUiMf/EABUBAQEAAAAAAAAAAAAAAAAAAAIG/8QAGREAAgMBAAAAAAAAAAAAAAAAAAMEBSFR"
    "/9oADAMBAAIRAxEAPwCQvBZQprwWUAJ1slnQV8tuaf/Z"
)
GIF = b64decode(
    "R0lGODdhEAAIAIEAAHjAAHhwALAgADAgACwAAAAAEAAIAAAILQAHCBw4QIDBgwcJDkTIUOGAABAZGiQIsWJFhAItarQo"
    "AIDHjyBDihxJsuTHgAAh+QQBAAAEACwAAAAAEAAIAIF4wAB4cACwIAAwIAAIMQABCBxIsKDBgwgTDhQQoCGBhxAfNhww"
    "QIBFAREjUqR4sWPDABs3dhwZUuTIiyUpBgQAIfkEAQAABAAsAAAAABAACACBeMAAeHAAsCAAMCAACDIABQgcOHCAwYMD"
    "CCpEeFChwAAQGQ4gMJCAxYsWDV6EGAAjRogWAYgcSbKkyZMoU44MCAA7"
)
WEBP = b64decode(
    "UklGRloAAABXRUJQVlA4IE4AAACQAgCdASoQAAgAAUAmJbACdLoB+AH4gAMx2FB8AAD+/iweXn9Gz6brdz3QMCf/87lP"
    "5cWaP8uN07P/iz3+qcfyZNvJnP8mTche5yUwAAA="
)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, pixels=bytes, rows=None):
    """A grey image, each row of which is `pixels(width)`. `rows` cuts its data short."""
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + pixels(width) for _ in range(rows or height)), 1)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


def with_exif(jpeg, data):
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(data) + 8) + b"Exif\0\0" + data + jpeg[2:]


def read(kit, path):
    return kit.call_tool("read", {"path": path})


WHOLE = {
    "png": png(16, 8),
    "jpeg": JPEG,
    "jpeg with a thumbnail": with_exif(JPEG, JPEG),
    "gif": GIF,
    "webp": WEBP,
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_small_image_is_typed_by_its_bytes_and_sent_as_it_is(root, kit, kind):
    plant(root, {"a.dat": WHOLE[kind]})
    (image,) = read(kit, "a.dat").images
    expected = (f"image/{kind.split()[0]}", 16, 8, WHOLE[kind])
    assert (image.media_type, image.width, image.height, image.data) == expected


def test_text_is_no_image_whatever_its_name_or_start(root, kit):
    plant(root, {"a.png": "not found", "b.gif": "GIF89a is a format"})
    assert ok(read(kit, "a.png")) == "1\tnot found"
    assert ok(read(kit, "b.gif")) == "1\tGIF89a is a format"


@pytest.mark.parametrize("kind", WHOLE)
def test_an_image_that_is_cut_anywhere_is_only_described(root, kit, kind):
    for length in range(16, len(WHOLE[kind])):
        plant(root, {"a": WHOLE[kind][:length]})
        assert f"broken image (image/{kind.split()[0]}" in refused(read(kit, "a"), "is_binary")


def test_data_after_the_end_of_a_jpeg_does_no_harm(root, kit):
    plant(root, {"a": JPEG + b"\xff\xda a motion photo's video"})
    assert read(kit, "a").images


@pytest.mark.parametrize("kind", WHOLE)
def test_damage_gives_an_image_or_a_refusal(root, kit, kind):
    chance = random.Random(5)
    for _ in range(100):
        data = bytearray(WHOLE[kind])
        data[chance.randrange(12, len(data))] = chance.randrange(256)
        plant(root, {"a": bytes(data)})
        assert read(kit, "a").error in (None, "is_binary")


def test_a_screenshot_is_shrunk_by_the_tool_only(root, kit):
    data = png(2880, 1800)
    plant(root, {"a.png": data})
    result = read(kit, "a.png")
    assert ok(result) == (
        f"a.png: image/png, 2880x1800, {len(data)} bytes\n[shown as a smaller copy, 2000x1250]"
    )
    assert result.images[0].data[16:24] == struct.pack(">II", 2000, 1250)
    assert kit.workspace.read("a.png").image.data == data


def test_a_heavy_image_is_shrunk_to_about_a_megabyte(root, kit):
    plant(root, {"a.png": png(1500, 1500, random.Random(1).randbytes)})
    (image,) = read(kit, "a.png").images
    assert 500_000 < len(image.data) <= 1_000_000
    plant(root, {"copy": image.data})
    assert read(kit, "copy").images == (image,)


def test_a_copy_keeps_to_the_hosts_limits_and_is_the_right_way_up(root, make_kit):
    turned = b"MM\0*\0\0\0\x08\0\x01" + struct.pack(">HHIHH", 0x112, 3, 1, 6, 0) + bytes(4)
    plant(root, {"a": with_exif(JPEG, turned)})
    kit = make_kit(limits=Limits(image_side_pixels=8))
    assert [(image.width, image.height) for image in read(kit, "a").images] == [(4, 8)]
    assert kit.workspace.read("a").image.data == b""
    assert "not shown" in ok(read(make_kit(limits=Limits(image_base64_bytes=8)), "a"))


def test_too_many_pixels_are_not_decoded(root, kit):
    plant(root, {"a.png": png(60_000, 60_000, rows=1)})
    result = read(kit, "a.png")
    assert result.images == () and "60000x60000" in ok(result) and "not shown" in result.text


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_short_memory_does_not_abort_the_host(root):
    plant(root, {"a.png": png(7000, 7000)})
    script = """
import resource, sys, toolroll
kit = toolroll.Toolkit(sys.argv[1])
kit.call_tool("read", {"path": "missing"})
room = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 40_000_000
resource.setrlimit(resource.RLIMIT_AS, (room, room))
print(kit.call_tool("read", {"path": "a.png"}).text)
"""
    done = subprocess.run([sys.executable, "-c", script, root], capture_output=True, check=True)
    assert b"not shown" in done.stdout


def test_a_turns_images_have_a_total(root, kit, monkeypatch):
    monkeypatch.setattr(_images, "MAX_TURN_BYTES", 2 * len(JPEG))
    plant(root, {"a": JPEG})
    calls = [ToolCall("read", {"path": "a"})] * 3
    turn = Turn()
    one_by_one = [turn.run(kit, key, call) for key, call in enumerate(calls)]
    for results in (_batch.run(kit, calls), one_by_one):
        assert [len(result.images) for result in results] == [1, 1, 0]
        assert "next turn" in results[2].text
