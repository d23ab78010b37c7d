"""`persistent_shell=True`."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.shell.processes import eventually
from tests.support import ok, refused
from toolroll.requests import CommandRequest
from toolroll.workspace import operations_of


@pytest.fixture
def kit(make_kit, root):
    (root / "sub").mkdir()
    return make_kit(persistent_shell=True, env={"GIVEN": "1"})


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("true", 0),
        ("false", 1),
        ("exit 7", 7),
        ("set -e; false; echo unreachable", 1),
        ("set -eu -o pipefail", 0),
        ("trap : EXIT; false", 1),
        ("exec >/dev/null 2>&1", 0),
        ("set -a; IFS=x; PWD=no; printf() { :; }; pwd() { :; }", 0),
        ("set -- a b; true # comment", 0),
        ("(exit 3) | (cd /; export K=8)", 0),
    ],
)
def test_the_folder_and_exports_carry_over_however_it_ends(kit, bash, root, ending, code):
    result = kit.workspace.bash(f"cd sub; export K=7; plain=1; unset GIVEN; {ending}")
    assert (result.output, result.exit_code, result.notices) == ("", code, ())
    assert ok(bash("false; echo $PWD $K ${plain-no} ${GIVEN-no}")) == f"{root}/sub 7 no no\n"


def test_the_description_says_so(kit):
    assert "exported variables carry over" in kit.tools["bash"].spec.description


def test_tracing_shows_only_the_command(bash):
    lines = ok(bash("set -x; echo hi")).splitlines()
    assert [line.lstrip("+") for line in lines] == [" echo hi", "hi"]


def test_it_survives_a_timeout_a_syntax_error_and_a_killed_shell(bash, root, sleeper):
    bash("cd sub; export K=7")
    refused(bash(str(sleeper), timeout=0.2), "timeout")
    assert bash("if then").metadata["exit_code"] == 2
    assert "not carried over" in ok(bash("cd /; kill -9 $$"))
    assert ok(bash("echo $PWD $K")) == f"{root}/sub 7\n"


def test_a_deleted_folder_falls_back_to_the_root_and_says_so_once(bash, root):
    bash("cd sub; export K=7")
    assert ok(bash("rmdir ../sub")) == ""
    assert ok(bash("echo $PWD $K")) == f"{root} 7\n[{root}/sub is gone; this ran in the root]"
    assert ok(bash("pwd")) == f"{root}\n"


def test_a_refused_call_does_not_use_up_the_notice_of_a_deleted_folder(bash, root):
    bash("cd sub; rmdir ../sub")
    refused(bash(" "), "invalid_input")
    assert "is gone" in ok(bash("mkdir sub"))
    assert ok(bash("pwd")) == f"{root}\n"


def test_shell_options_do_not_carry_over_even_if_exported(bash):
    bash("set -e; shopt -s nullglob; export SHELLOPTS BASHOPTS")
    assert ok(bash("false; echo *.none")) == "*.none\n"


def test_cwd_is_from_the_root_and_carries_over(bash, root):
    bash("mkdir other; cd other")
    assert ok(bash("pwd", cwd="sub")) == ok(bash("pwd")) == f"{root}/sub\n"


def test_odd_folders_links_and_exported_functions_carry_over(bash, root):
    bash(r"mkdir $'a\n\377'; ln -s $'a\n\377' link; cd $'a\n\377'; f() { echo fn; }; export -f f")
    assert ok(bash("f; pwd; cd ../link")).startswith(f"fn\n{root}/a\n\ufffd\n[output is not UTF-8")
    assert ok(bash("pwd; cd - >/dev/null; echo $SHLVL")).startswith(f"{root}/link\n")
    assert ok(bash("echo $SHLVL")) == ok(bash("echo $SHLVL"))


@given(st.binary(max_size=40).filter(lambda value: b"\0" not in value))
@settings(max_examples=30)
def test_any_value_carries_over_exactly(kit, root, value):
    quoted = "".join(f"\\x{byte:02x}" for byte in value)
    kit.workspace.bash(f"export V=$'{quoted}'")
    kit.workspace.bash('printf %s "$V" > value')
    assert (root / "value").read_bytes() == value


def test_an_export_too_large_to_pass_on_is_dropped_with_a_notice(bash):
    bash("export K=7")
    assert "could not be carried" in ok(bash("printf -v BIG %3000000s; export BIG"))
    assert ok(bash("echo $K ${#BIG}")) == "7 0\n"


def test_jobs_and_one_calls_env_see_the_state_but_do_not_change_it(kit, root):
    ws = kit.workspace
    ws.bash("cd sub; export K=7", env={"ONCE": "1"})
    job = ws.bash("echo $PWD $K; cd ..; export K=8", background=True).job
    assert ws.job("wait", job).output == f"{root}/sub 7\n"
    assert ws.bash("echo $PWD $K ${ONCE-no}").output == f"{root}/sub 7 no\n"


def test_overlapping_commands_do_not_undo_each_other(bash, root):
    slow = "touch began; until [ -e go ]; do sleep 0.01; done; export A=1"
    thread = threading.Thread(target=bash, args=(slow,))
    thread.start()
    eventually((root / "began").exists)
    bash("cd sub; export B=2")
    (root / "go").touch()
    thread.join()
    assert ok(bash("echo $PWD $A $B")) == f"{root}/sub 1 2\n"


def test_a_tool_can_have_a_session_on_a_toolkit_without_one_and_restart_it(make_kit, root):
    ws = make_kit().workspace
    show = "echo $PWD ${K-no}"
    operations_of(ws).run(
        CommandRequest(command="mkdir sub; cd sub; export K=7", timeout=60, persistent=True)
    )
    assert (
        operations_of(ws)
        .run(CommandRequest(command=show, timeout=60, persistent=True))
        .result()
        .output
        == f"{root}/sub 7\n"
    )
    assert ws.bash(show).output == f"{root} no\n"
    operations_of(ws).restart_shell()
    assert (
        operations_of(ws)
        .run(CommandRequest(command=show, timeout=60, persistent=True))
        .result()
        .output
        == f"{root} no\n"
    )
