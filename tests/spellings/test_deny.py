"""`deny` holds under every name that opens a file, and each rule takes effect or is refused."""

import os

import pytest

from tests.changes.helpers import edit, patch, tree, v4a, write
from tests.support import ok, plant, refused
from toolroll import ToolError


def assert_denied(kit, path):
    """No tool takes `path`, and no search or suggestion gives away the word `secret`."""
    for result in (
        kit.call_tool("read", {"path": path}),
        kit.call_tool("list", {"path": path}),
        edit(kit, "secret", "x", path),
        write(kit, "x", path),
        patch(kit, v4a(f"*** Delete File: {path}")),
    ):
        refused(result, "denied")
    assert "secret" not in kit.call_tool("grep", {"pattern": "sec.et", "path": path}).text
    assert kit.workspace.grep("secret").paths == ()


def assert_hidden(kit, path):
    assert_denied(kit, path)
    name = os.path.basename(path)
    for tool, arguments in [
        ("list", {"depth": 9}),
        ("glob", {"pattern": "*"}),
        ("grep", {"pattern": "SECRET"}),
        ("read", {"path": path[:-1] + "_"}),
        ("read", {"path": f"nowhere/x{name}"}),
    ]:
        text = kit.call_tool(tool, arguments).text
        assert name not in text.replace(f"x{name}", ""), text


@pytest.mark.parametrize(
    ("rule", "stored", "asked"),
    [
        (".env*", ".env", ".ENV"),
        (".env*", ".ENV", ".ENV"),
        (".ENV", ".env", ".env"),
        ("/conf/keys/", "conf/keys/id", "Conf/KEYS/id"),
        ("*.pem", "1/a.pem", "1/A.Pem"),
        ("café", "café", "CAFÉ"),
        ("ключ", "ключ", "КЛЮЧ"),
        ("{root}/private", "private", "PRIVATE"),
    ],
)
def test_another_case_is_denied_where_it_opens_the_file(kit_on, site, rule, stored, asked):
    kit = kit_on({stored: "secret"}, deny=[rule.format(root=site.root)])
    assert_denied(kit, asked)
    assert_hidden(kit, stored)
    assert site.files() == {stored: "secret"}


@pytest.mark.parametrize("files", [{}, {"a": ""}])
def test_a_denied_name_cannot_be_made_in_another_case(kit_on, files):
    kit = kit_on(files, deny=[".env*", "!.env.example"])
    for path in (".ENV", "new/.Env"):
        refused(write(kit, "x", path), "denied")
    ok(write(kit, "x", ".ENV.EXAMPLE"))


@pytest.mark.parametrize("site", ["memory"], indirect=True)
def test_a_name_that_opens_but_is_not_listed_is_denied(kit_on):
    kit = kit_on({".env": "secret", "notes~1": "public"}, deny=[".env"])
    assert_denied(kit, "ENV~1")
    ok(kit.call_tool("read", {"path": "NOTES~1"}))


def test_where_case_matters_another_case_is_another_file(make_kit, root):
    plant(root, {"build/a": "secret", "BUILD": "public", "src/Build/b": "public"})
    (root / "empty").mkdir()
    kit = make_kit(deny=["build"])
    assert kit.workspace.grep(".").paths == ("BUILD", "src/Build/b")
    ok(write(kit, "x", "empty/BUILD"))


@pytest.mark.parametrize("rule", ["café*", "cafe\u0301*"])
@pytest.mark.parametrize("stored", ["café.txt", "cafe\u0301.txt"])
def test_a_rule_holds_in_both_unicode_forms(make_kit, root, rule, stored):
    plant(root, {stored: "secret"})
    assert_hidden(make_kit(deny=[rule]), stored)


@pytest.mark.parametrize("name", [".GIT", ".git.", "GIT~1", ".g\u200cit"])
def test_version_control_is_kept_under_every_name(kit, name):
    refused(write(kit, "x", f"{name}/hooks/pre-commit"), "denied")


@pytest.mark.parametrize(
    "folder", ["proj [old]", "[2024-01]", "{a,b}", "a{", "a*?", "a\\b", "[é] "]
)
@pytest.mark.parametrize(
    "rule", ["{root}/keys/id.pem", "{root}/keys", "{root}/*/*.pem", "~/{name}/keys/"]
)
def test_a_full_path_holds_whatever_its_folders_are_called(make_kit, own_home, folder, rule):
    root = own_home / folder
    plant(root, {"keys/id.pem": "secret", "a": "public"})
    kit = make_kit(root, deny=[rule.format(root=root, name=folder)])
    assert_hidden(kit, "keys/id.pem")
    ok(kit.call_tool("read", {"path": "a"}))


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ("app/[id]/*.key", "app/[id]/a.key"),
        ("{{name}}/key", "{{name}}/key"),
        ("#key#", "#key#"),
        ("key\n", "key"),
        (" key", "key"),
        ("a//key", "a/key"),
        ("././a/./key", "a/key"),
        ("b/../a/key", "a/key"),
        ("../ws/a/*", "a/key"),
        ("{root}/../ws/key", "key"),
        ("{root}/new [x]/key", "new [x]/key"),
    ],
)
def test_a_rule_written_as_a_path_takes_effect(make_kit, root, rule, path):
    kit = make_kit(deny=["", "# a comment {", rule.replace("{root}", str(root))])
    plant(root, {path: "secret"})
    assert_hidden(kit, path)


@pytest.mark.parametrize("rule", ["~", "~/", "~/*", "{home}"])
def test_a_folder_above_the_root_denies_it(make_kit, own_home, rule):
    plant(own_home, {"ws/key": "secret"})
    kit = make_kit(own_home / "ws", deny=[rule.format(home=own_home)])
    refused(kit.call_tool("read", {"path": "key"}), "denied")


@pytest.mark.parametrize(
    "rule",
    [
        *(".", "./", "/", "!", ".env\n*.pem", "a\0", "*/../a", "keys\\id", "a\\", "{a", "caf[éè]"),
        *("$HOME/.ssh", "${HOME}/.ssh", "~root/.ssh", "file:///etc/passwd"),
    ],
)
def test_a_rule_that_would_deny_nothing_is_refused(make_kit, rule):
    with pytest.raises(ToolError, match="Bad deny pattern"):
        make_kit(deny=[rule])


@pytest.mark.parametrize("index", ["scan", "watch"])
@pytest.mark.parametrize(
    ("rule", "link", "target"),
    [
        (".env*", ".env", "config/prod.cfg"),
        (".env*", "apps/web/.env", "../../config/prod.cfg"),
        (".env*", ".env", "hop"),
        ("keys/", "keys", "config"),
        ("keys/", "keys/prod", "../config/prod.cfg"),
        ("keys/*.cfg", "keys", "config"),
        ("~/.aws", "~/.aws/credentials", "{root}/config/prod.cfg"),
    ],
)
def test_what_a_denied_link_leads_to_is_denied(make_kit, root, index, rule, link, target):
    plant(root, {"config/prod.cfg": "secret", "a": "public"})
    (root / "hop").symlink_to("config/prod.cfg")
    link = root / os.path.expanduser(link)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target.format(root=root))
    kit = make_kit(deny=[rule], index=index)
    kit.workspace.warm()
    assert_hidden(kit, "config/prod.cfg")
    refused(kit.call_tool("read", {"path": "hop"}), "denied")
    assert kit.workspace.grep("public").paths == ("a",)


def test_a_link_in_the_root_counts_from_the_next_call_until_it_goes(make_kit, root):
    plant(root, {"prod.cfg": "secret"})
    kit = make_kit(deny=[".env*"])
    ok(kit.call_tool("read", {"path": "prod.cfg"}))
    (root / ".env").symlink_to("prod.cfg")
    assert_hidden(kit, "prod.cfg")
    (root / ".env").unlink()
    ok(kit.call_tool("read", {"path": "prod.cfg"}))


def test_a_hard_link_to_a_denied_file_is_denied(make_kit, root):
    plant(root, {".env": "secret", "a": "public"})
    os.link(root / ".env", root / "twin")
    os.link(root / "a", root / "b")
    kit = make_kit(deny=[".env*"])
    assert_hidden(kit, "twin")
    assert kit.workspace.grep("public").paths == ("a", "b")


def test_links_to_the_root_or_in_skipped_folders_deny_nothing_more(make_kit, root):
    plant(root, {"packages/p/a": "public", "node_modules/x": ""})
    (root / "node_modules/p").symlink_to("../packages/p")
    for name, target in {"up.key": "..", "here.key": ".", "loop.key": "loop.key"}.items():
        (root / name).symlink_to(target)
    kit = make_kit(deny=["node_modules/", "*.key"])
    assert kit.workspace.grep("public").paths == ("packages/p/a",)


def test_the_target_of_a_dangling_denied_link_cannot_be_made(make_kit, root):
    (root / ".env").symlink_to("prod.cfg")
    refused(write(make_kit(deny=[".env"]), "x", "prod.cfg"), "denied")
    assert list(tree(root)) == [".env"]
