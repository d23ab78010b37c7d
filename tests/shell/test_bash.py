"""The bash tool and `Workspace.bash`: what a command is given, and what comes back."""

import os
import shutil
import subprocess
import threading

import pytest

from tests.support import git, ok, plant, refused
from toolroll import ToolError, Workspace


@pytest.mark.parametrize(
    "command",
    [
        "echo a; echo b >&2; echo c; echo d >/dev/stderr; echo e >/dev/stdout",
        "cat <<'END'\n$HOME `x` \\n\nEND",
        'a=(x y); [[ ${a[1]} == y ]] && echo "$0" $# {1..3} *.none',
        "echo one\nno-such-program\necho $LINENO",
        "yes | head -2; echo ${PIPESTATUS[@]}",
        "--version",
        "echo 'héllo ✓' # comment",
        "wc -l",
        "exit 3",
        "ls /proc/self/fd",
    ],
)
def test_a_command_does_what_bash_does(shared_kit, root, command):
    if shared_kit.config.persistent_shell and "/fd" in command:
        command += " | grep -vx 97"
    real = subprocess.run(
        ["bash", "-c", "--", command],
        cwd=root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    result = shared_kit.call_tool("bash", {"command": command})
    assert ok(result) == real.stdout + (f"[exit code {real.returncode}]" if real.returncode else "")
    assert result.metadata["exit_code"] == real.returncode
    assert result.metadata["truncated"] is False


def test_a_signal_is_reported_with_its_code(bash):
    result = bash("echo before; kill -SEGV $$")
    assert ok(result) == "before\n[ended by SIGSEGV]\n[exit code 139]"
    assert (result.data.exit_code, result.metadata["signal"]) == (139, "SIGSEGV")


def test_the_shell_is_bash_whatever_shell_says(make_kit, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/false")
    assert make_kit().workspace.bash("echo ${BASH_VERSION:+bash}").stdout == "bash\n"


def test_bashrc_is_not_read_over_ssh(make_kit, own_home):
    plant(own_home, {".bashrc": "echo noise"})
    kit = make_kit(env={"SSH_CLIENT": "x", "SHLVL": None})
    assert kit.workspace.bash("echo quiet").output == "quiet\n"


def test_nothing_carries_over_by_default_and_the_description_says_so(kit, bash, root):
    ok(bash("mkdir sub; cd sub; export K=7"))
    assert ok(bash('pwd; echo "<$K>"')) == f"{root}\n<>\n"
    assert "do not carry over" in kit.tools["bash"].spec.description


def test_cwd_is_confined(make_kit, root):
    plant(root, {"sub/f": "", "secret/f": ""})
    (root / "out").symlink_to(root.parent)
    bash = make_kit(deny=["secret"]).tools["bash"]
    assert ok(bash(command="pwd", cwd="sub")) == f"{root}/sub\n"
    for cwd, code in [
        ("..", "path_escape"),
        ("out", "path_escape"),
        ("sub/f", "not_a_directory"),
        ("subb", "not_found"),
        ("secret", "denied"),
    ]:
        refused(bash(command=f"touch {root}/ran", cwd=cwd), code)
    assert not (root / "ran").exists()


def test_a_deleted_root_is_named_and_the_next_call_works(bash, root):
    root.rmdir()
    assert refused(bash("true"), "io_error") == f"The root {root} is gone. Tell the user."
    root.mkdir()
    assert ok(bash("echo back")) == "back\n"


def test_env_is_merged_over_the_hosts_at_each_call(make_kit, monkeypatch):
    for name in "ABC":
        monkeypatch.setenv(name, "host")
    ws = make_kit(env={"B": "kit", "C": None, "D": "kit", "PAGER": "mine"}).workspace
    show = "echo $A $B ${C-unset} ${D-unset} $PAGER"
    assert ws.bash(show).stdout == "host kit unset kit mine\n"
    monkeypatch.setenv("A", "later")
    assert ws.bash(show, env={"B": "$(x)", "D": None}).stdout == "later $(x) unset unset mine\n"


def test_a_path_without_bash_still_runs_it(make_kit):
    assert make_kit(env={"PATH": "/nowhere"}).workspace.bash("echo $PATH").stdout == "/nowhere\n"


def test_git_waits_for_no_editor_pager_or_password(bash, root, monkeypatch):
    for name in ("EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_PAGER", "GIT_ASKPASS"):
        monkeypatch.setenv(name, str(root / "waits"))
    plant(root, {"waits": "#!/bin/sh\nsleep 60\n"})
    (root / "waits").chmod(0o755)
    git(root, "init")
    git(root, "commit", "--allow-empty", "-m", "first")
    git(root, "config", "maintenance.auto", "false")  # It could outlive the command, as a job.
    amend = "git -c user.name=T -c user.email=t@example.com commit -q --amend --allow-empty"
    assert (
        ok(bash(f"{amend} && git log --format=%s | $(git var GIT_PAGER)", timeout=20)) == "first\n"
    )
    asked = bash("printf 'protocol=https\\nhost=localhost\\n\\n' | git credential fill", timeout=20)
    assert "terminal prompts disabled" in ok(asked)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_command_longer_than_one_argument_runs_whole(make_kit, root, persistent):
    text = "".join(f"é $1 {number} \"'\\\n" for number in range(30_000))
    ws = make_kit(persistent_shell=persistent).workspace
    result = ws.bash(f"cat > big <<'END'\n{text}END\necho $#; exit 4")
    assert (result.output, result.exit_code) == ("0\n", 4)
    assert (root / "big").read_text() == text


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ({"command": " \n"}, "invalid_input"),
        ({"command": "echo \0"}, "invalid_input"),
        ({"command": "echo \ud800"}, "invalid_input"),
        ({"command": "true", "timeout": -1}, "invalid_input"),
        ({"command": "true", "shell": "zsh"}, "invalid_input"),
        ({"command": "#" * 2_000_000}, "too_large"),
    ],
)
def test_bad_arguments_are_refused(kit, args, code):
    refused(kit.call_tool("bash", args), code)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"env": {"A=B": "x"}}, "invalid_input"),
        ({"env": {"A": 1}}, "invalid_input"),
        ({"env": {"A": "x" * 3_000_000}}, "too_large"),
        ({"timeout": float("nan")}, "invalid_input"),
        ({"timeout": 0}, "invalid_input"),
        ({"background": True, "on_output": print}, "invalid_input"),
    ],
)
def test_bad_options_raise(kit, options, code):
    with pytest.raises(ToolError) as raised:
        kit.workspace.bash("true", **options)
    assert raised.value.code == code
    assert kit.workspace.bash("true", timeout=None).exit_code == 0


@pytest.mark.parametrize("timeout", [10**400, 1e300, float("inf")], ids=["int", "float", "inf"])
def test_a_huge_timeout_is_no_limit(kit, timeout):
    assert kit.workspace.bash("true", timeout=timeout).exit_code == 0
    job = kit.workspace.bash("sleep 0.02", background=True).job
    assert kit.workspace.job("wait", job, timeout=timeout).exit_code == 0


def test_approve_gates_bash_but_not_job(make_kit, root):
    asked = []
    kit = make_kit(approve=lambda request: asked.append((request.tool, request.args)))
    refused(kit.call_tool("bash", {"command": "touch ran"}), "denied")
    assert ok(kit.call_tool("job", {"action": "list"})) == "[no jobs]"
    assert asked == [("bash", {"command": "touch ran"})]
    assert not (root / "ran").exists()


@pytest.mark.parametrize("index", ["auto", "watch", "sweep", "scan"])
def test_what_a_command_wrote_is_in_the_very_next_grep(make_kit, index):
    kit = make_kit(index=index)
    kit.workspace.warm()
    for turn in range(20):
        ok(kit.call_tool("bash", {"command": f"mkdir d{turn}; echo needle{turn}x > d{turn}/f"}))
        found = kit.call_tool("grep", {"pattern": f"needle{turn}x"})
        assert ok(found) == f"d{turn}/f:1:needle{turn}x"


def test_streams_come_apart_and_verbatim_and_merged_and_clean(kit):
    result = kit.workspace.bash(r"printf 'a\r\n\0'; printf '\033[1mb\033[0m\n' >&2; exit 2")
    assert (result.stdout, result.stderr) == ("a\r\n\0", "\033[1mb\033[0m\n")
    assert result.output == "a\n\ufffdb\n"
    assert (result.exit_code, result.timed_out, result.job) == (2, False, None)


def test_one_pipe_gives_a_program_the_exact_order(kit):
    assert kit.workspace.bash("exec 2>&1; echo a; echo b >&2; echo c").output == "a\nb\nc\n"


def test_the_listener_runs_on_the_callers_thread_and_may_run_commands(kit):
    seen = []

    def listen(text):
        seen.append((threading.get_ident(), kit.workspace.bash(f"echo got {text}").output))

    kit.workspace.bash("echo a", on_output=listen)
    assert seen == [(threading.get_ident(), "got a\n")]


def test_output_streams_while_the_command_runs(kit, root):
    """Each write waits for the listener, so the character is surely split across reads."""
    seen = []

    def listen(text):
        seen.append(text)
        (root / f"seen{len(seen)}").touch()

    wait = "until [ -e seen{} ]; do sleep 0.01; done".format
    command = rf"printf 'a\342\234'; {wait(1)}; printf b >&2; {wait(2)}; printf '\223\342'"
    result = kit.workspace.bash(command, on_output=listen, timeout=20)
    assert seen == ["a", "b", "✓", "\ufffd"]
    assert (result.output, result.stdout, result.stderr) == ("ab✓\ufffd", "a✓\ufffd", "b")


def test_a_failing_listener_ends_a_programs_command_but_not_a_models(kit, sleeper):
    with pytest.raises(ZeroDivisionError):
        kit.workspace.bash(f"{sleeper} & echo a; wait", on_output=lambda text: 1 / 0)
    assert sleeper.pids() == []
    args = {"command": "echo a; sleep 0.05; echo b"}
    assert ok(kit.call_tool("bash", args, on_output=lambda text: 1 / 0)) == "a\nb\n"


def test_a_closed_workspace_runs_nothing(root):
    ws = Workspace(root)
    ws.close()
    with pytest.raises(ToolError, match="closed"):
        ws.bash("touch ran")
    assert os.listdir(root) == []


def test_another_backend_has_no_shell(make_kit):
    from fsspec.implementations.memory import MemoryFileSystem

    kit = make_kit("/", backend=MemoryFileSystem())
    assert not {"bash", "job"} & set(kit.config.tools)
    with pytest.raises(ToolError, match="cannot run commands"):
        kit.workspace.bash("true")


def test_a_missing_launcher_is_named_and_nothing_runs(make_kit, root):
    result = make_kit(launcher=["no-such-launcher"]).call_tool("bash", {"command": "touch ran"})
    assert "no-such-launcher" in refused(result, "io_error")
    assert not (root / "ran").exists()


def test_what_a_command_exports_never_reaches_the_launcher(make_kit, root):
    plant(root.parent, {"launch": '#!/bin/sh\necho "launcher <$K$J>"\nexec "$@"\n'})
    launcher = [shutil.which("sh"), str(root.parent / "launch")]
    ws = make_kit(launcher=launcher, persistent_shell=True, env={"GONE": "x"}).workspace
    ws.bash("export K='7 $(x)'; unset GONE")
    result = ws.bash('echo "$K $J ${GONE-unset}"', env={"J": "8"})
    assert result.output == "launcher <>\n7 $(x) 8 unset\n"


@pytest.mark.skipif(not shutil.which("pgrep"), reason="needs pgrep")
@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", 'env -i PATH="$PATH" "$@"; exit $?', "sh"]])
def test_pgrep_does_not_find_the_command_in_its_own_shell(make_kit, persistent, launcher):
    ws = make_kit(launcher=launcher, persistent_shell=persistent).workspace
    pgrep = f"pgrep -f no-such-{os.getpid()}-server"
    for command, output in [
        (f"{pgrep}; echo $?", "1\n"),
        (pgrep, ""),
        (f"cd . && {pgrep}", ""),
        (f"cd . && ! {pgrep}", ""),
        (f"{pgrep} 2>&1", ""),
        (f"! {pgrep}", ""),
        (f"exec 2>&-; set -x; {pgrep}; echo $?", "1\n"),
        (f"eval '{pgrep} | cat'", ""),
        (f'echo "<$({pgrep})>"', "<>\n"),
        ("env | grep -c _COMMAND_; echo $# 'é\\x41%s'", "0\n0 é\\x41%s\n"),
        (f"cat <<END | wc -c\n{'é' * 50_000}\nEND\n{pgrep}", "100001\n"),
    ]:
        assert ws.bash(command).output == output


@pytest.mark.parametrize("before", ["", "cd . && "])
def test_the_signal_that_ends_a_lone_program_is_reported(bash, before):
    assert ok(bash(f"{before}sh -c 'kill -SEGV $$'")) == "[ended by SIGSEGV]\n[exit code 139]"


def test_output_that_is_not_utf8_gets_a_notice(kit, bash, root):
    (root / "build.log").write_bytes("编译失败\n".encode("gbk"))
    assert "[output is not UTF-8" in ok(bash("cat build.log"))
    job = bash("cat build.log", background=True).metadata["job"]
    assert "[output is not UTF-8" in ok(kit.call_tool("job", {"action": "wait", "id": job}))
    assert ok(bash("echo 编译 \ufffd")) == "编译 \ufffd\n"
    assert "UTF-8" not in ok(bash("yes 编译 | head -n 900000"))


def test_a_timeout_in_milliseconds_gets_a_notice(kit, bash):
    notice = "[timeout is in seconds, at most 3600]"
    assert ok(bash("echo a", timeout=120_000)) == f"a\n{notice}"
    assert ok(bash("echo a", timeout=3600)) == "a\n"
    job = bash("true", background=True).metadata["job"]
    assert notice in ok(kit.call_tool("job", {"action": "wait", "id": job, "timeout": 120_000}))


@pytest.mark.parametrize(
    "before",
    [
        "true; ",
        "true && A=1 ",
        "false || ",
        "echo 'a; b' >/dev/null # it's\n",
        "cat <<'END' >f\n'\nEND\n",
        'for a in "$(echo 1)"; do :; done; . /dev/null; ',
    ],
)
def test_the_signal_that_ends_a_last_program_is_reported(bash, before):
    result = bash(f"{before}sh -c 'kill -SEGV $$'\n")
    assert result.text == "[ended by SIGSEGV]\n[exit code 139]"
    assert result.metadata["signal"] == "SIGSEGV"


@pytest.mark.parametrize("launcher", [[], ["env"]])
def test_a_compound_command_runs_and_fails_as_under_plain_bash(make_kit, root, launcher):
    ws = make_kit(launcher=launcher).workspace
    for command in [
        "true; sh -c 'exit 139'",
        "trap 'echo bye' EXIT; env echo a",
        "ls() { echo mine; }; ls",
        "true; no-such-program a",
        "false; env echo $?",
        "true; A=1 printenv A;",
        "cat <<ls\na\nls",
        'env echo "$(echo "a; ls b")"',
        "x='a;b'; env echo ${x//;/ ls }",
        "[[ a && ls ]]",
        "echo a |\ncat",
        "if true; then env echo a; fi",
        "set -e; false && ls; env echo a # ; ls",
        "echo a; ls() \n{ :; }",
        "for a in 1; do ls\ndone",
        "shopt -s expand_aliases; alias ls='echo mine'\nls",
        "true; kill -l 9",
        "trap 'echo failed' ERR; env false",
        "set -u; declare -F; trap; compgen -v _COMMAND; ls /proc/self/fd",
        "set -x; echo a; env true",
        "set -e -o xtrace\necho $(echo a)",
        "echo a; if then",
        "echo a >>n\ncat n; rm n\necho ); ls",
        "echo a\necho $(if)\necho b",
        'true; echo "a',
        "echo a\n}\necho b",
        "echo a\ndone\necho b",
        "echo a &&",
        "echo a; echo \\",
        "cat <<END\nnever ended",
        "shopt -s extglob\necho @(a|b)",
        "[[ a b ]]; ls",
    ]:
        plain = subprocess.run(["bash", "-c", command], cwd=root, capture_output=True, text=True)
        ours = ws.bash(command)
        assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr), command
        assert (ours.exit_code, ours.signal) == (plain.returncode, None), command


def test_text_that_closes_the_syntax_check_runs_no_more_than_under_plain_bash(bash, root):
    assert bash("done; }; touch ran\ntouch ran\n{ until :; do :").metadata["exit_code"] == 2
    assert os.listdir(root) == []


@pytest.mark.skipif(not shutil.which("pgrep"), reason="needs pgrep")
def test_a_script_does_not_find_the_shell_that_runs_it(bash, root):
    name = f"no-such-{os.getpid()}-server"
    plant(root, {"status.sh": f"pgrep -f {name}"})
    assert ok(bash(f"sh status.sh; echo {name} $?")) == f"{name} 1\n"
