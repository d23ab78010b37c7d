import os
import threading

import pytest

from tests.support import body, ok, plant, refused
from toolroll import ToolError, Toolkit


@pytest.fixture(autouse=True)
def layout(root, tmp_path):
    plant(tmp_path, {"out/f": "secret", "ws-old/f": "secret", "ws/in/f": "public"})
    links = {"l": "../out", "f": "../out/f", "dangling": "../out/new", "abs": tmp_path / "out"}
    links |= {"inner": "in", "round": "../ws/in/f", "absin": root / "in", "loop": "loop"}
    for name, target in links.items():
        os.symlink(target, root / name)


def each_tool(kit, path):
    yield kit.call_tool("read", {"path": path})
    yield kit.call_tool("list", {"path": path})
    yield kit.call_tool("grep", {"pattern": "secret", "path": path})
    yield kit.call_tool("grep", {"pattern": "secret", "path": f"{path}/*"})
    yield kit.call_tool("glob", {"pattern": "*", "path": path})
    yield kit.call_tool("glob", {"pattern": f"{path}/*"})


@pytest.mark.parametrize(
    "path",
    [
        *("..", "../out/f", "../out/none", "in/../../out", "none/../../out", "../ws-old/f", "~"),
        *("l", "l/f", "l/new/x", "f", "f/x", "dangling", "abs", "none/../l", "~/x", "{tmp}/out"),
    ],
)
def test_no_way_out(kit, tmp_path, path):
    for result in each_tool(kit, path.format(tmp=tmp_path)):
        refused(result, "path_escape")


@pytest.mark.parametrize(
    "path", ["inner/f", "round", "absin/f", "in/../in//./f", "../ws/in/f", "{root}/in/f"]
)
def test_paths_and_links_that_stay_inside_work(kit, root, path):
    assert ok(kit.call_tool("read", {"path": path.format(root=root)})) == "1\tpublic"


def test_walks_follow_no_link_but_enter_a_named_one(kit):
    assert body(kit.call_tool("grep", {"pattern": "c"})) == ["in/f:1:public"]
    assert kit.workspace.glob("inner/*").paths == ("inner/f",)
    refused(kit.call_tool("read", {"path": "loop"}), "io_error")


def test_a_root_reached_through_a_link_works(make_kit, root, tmp_path):
    os.symlink(root, tmp_path / "door")
    kit = make_kit(tmp_path / "door")
    assert kit.workspace.grep("public", path=tmp_path / "door/in").paths == ("in/f",)


def test_a_tilde_expands(make_kit, own_home):
    plant(own_home, {"a": "home"})
    assert make_kit("~").workspace.read("~/a").path == "a"


def test_extra_roots_and_no_confinement_give_absolute_paths(make_kit, tmp_path):
    wider = make_kit(extra_roots=[tmp_path / "out"])
    assert wider.workspace.grep("secret", path="../out").paths == (f"{tmp_path}/out/f",)
    assert wider.workspace.read("f").lines == ("secret",)
    refused(wider.call_tool("read", {"path": "../ws-old/f"}), "path_escape")
    assert make_kit(confine=False).workspace.glob("../ws-old/*").paths == (f"{tmp_path}/ws-old/f",)


@pytest.mark.parametrize("index", ["scan", "watch"])
def test_deny_holds_by_either_name_in_every_tool(root, make_kit, index):
    plant(root, {"a.key": "secret", "vault/x": "secret", "ok.key": "fine"})
    for name, target in {"alias": "a.key", "way": "vault", "b.key": "in/f"}.items():
        os.symlink(target, root / name)
    kit = make_kit(deny=["*.key", "!ok.key", "/vault/", "inner/f"], index=index)
    kit.workspace.warm()
    for path in [
        "a.key",
        "alias",
        "b.key",
        "vault",
        "way/x",
        "vault/none",
        "in/../a.key",
        "inner/f",
    ]:
        for result in each_tool(kit, path):
            refused(result, "denied")
    assert body(kit.call_tool("grep", {"pattern": "secret", "include_ignored": True})) == []
    assert kit.workspace.glob("*").paths == ("ok.key",)  # Two denied names lead to in/f.
    assert kit.workspace.glob("inner/*").paths == ()
    assert not {"a.key", "vault/"} & set(body(kit.call_tool("list")))
    assert "a.key" not in refused(kit.call_tool("read", {"path": "a.kez"}), "not_found")


def test_deny_holds_on_a_walk_from_above_the_root(make_kit):
    kit = make_kit(deny=["./in/f"], confine=False)
    assert kit.workspace.grep("public", path="..").paths == ()


def test_swapping_a_link_in_gains_nothing(root, kit, tmp_path):
    stop = threading.Event()

    def swap():
        while not stop.is_set():
            for a, b in [("in", "aside"), ("l", "in"), ("in", "l"), ("aside", "in")]:
                os.rename(root / a, root / b)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        calls = [
            ("read", {"path": "in/f"}),
            ("grep", {"pattern": ".", "path": "in"}),
            ("grep", {"pattern": "."}),
            ("edit", {"path": "in/f", "old_string": "secret", "new_string": "changed"}),
            ("edit", {"path": "in/f", "old_string": "public", "new_string": "public!"}),
        ]
        results = [kit.call_tool(*call) for call in calls * 400]
    finally:
        stop.set()
        swapper.join()
    assert not any("secret" in result.text or result.error == "internal" for result in results)
    assert any("public" in result.text for result in results)
    assert [(path.name, path.read_text()) for path in (tmp_path / "out").iterdir()] == [
        ("f", "secret")
    ]


def test_a_root_swapped_for_a_link_is_not_followed(root, kit, tmp_path):
    root.rename(tmp_path / "moved")
    os.symlink("out", root)
    assert kit.call_tool("read", {"path": "f"}).is_error
    assert kit.call_tool("grep", {"pattern": "secret"}).is_error


def test_the_root_must_be_a_folder(root):
    for path, code in [("none", "not_found"), ("in/f", "not_a_directory")]:
        with pytest.raises(ToolError) as raised:
            Toolkit(root / path)
        assert raised.value.code == code


@pytest.mark.parametrize(
    "pattern", ["~/keys", "~/k*/", "{home}", "{tmp}/door/keys", "{tmp}/**/keys/*", "keys/"]
)
def test_deny_may_be_spelled_as_a_path(make_kit, own_home, tmp_path, pattern):
    plant(own_home, {"keys/id": "secret"})
    os.symlink(own_home, tmp_path / "door")
    pattern = pattern.replace("{tmp}/**", f"{tmp_path.parent}/**").format(
        home=own_home, tmp=tmp_path
    )
    for options in ({"extra_roots": ["~"]}, {"confine": False}):
        kit = make_kit(deny=[pattern], **options)
        refused(kit.call_tool("read", {"path": "~/keys/id"}), "denied")
        assert "id" not in kit.call_tool("glob", {"pattern": "i?", "path": "~"}).text.split("/")
        assert ok(kit.call_tool("read", {"path": "in/f"})) == "1\tpublic"


def test_an_anchored_pattern_does_not_deny_a_root_that_lies_in_such_a_folder(make_kit, root):
    top = root.parts[1]
    plant(root, {f"{top}/x": ""})
    assert make_kit(deny=[f"/{top}/", f"/{top}/**"]).workspace.glob("*").paths == ("in/f",)


def test_climbing_neither_dodges_deny_nor_tells_what_exists(make_kit):
    kit = make_kit(deny=["round", "inner/f"])
    for path in ["in/../round", "in/../inner/f"]:
        refused(kit.call_tool("read", {"path": path}), "denied")
    present, absent = (kit.call_tool("read", {"path": f"../out/{x}/../../ws/in/f"}) for x in "fg")
    assert present == absent


def test_a_file_named_tilde_can_be_read(root, kit):
    plant(root, {"~/a": "odd"})
    assert ok(kit.call_tool("read", {"path": "~/a"})) == "1\todd"
