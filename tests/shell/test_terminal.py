"""Jobs that can be talked to."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.shell.processes import PATIENCE, descendants, each, eventually
from tests.support import linux_only, ok
from toolroll import Limits, ToolError, Toolkit
from toolroll.shell import conversation, terminal
from toolroll.shell.streams import Captured
from toolroll.shell.until import Window

PYTHON = shlex.quote(sys.executable)
SHELL = "HISTFILE= PS1='ready> ' bash --norc"
GATE = "until [ -e go ]; do sleep 0.01; done"


class Session:
    def __init__(self, kit, command, prompt=None):
        self.ws = kit.workspace
        self.id = self.ws.bash(command, background=True, interactive=True).job
        self.greeting = self.expect(prompt) if prompt else ""

    def expect(self, until, text=None):
        action = "input" if text else "wait"
        result = self.ws.job(action, self.id, text=text, until=until, timeout=PATIENCE)
        assert result.matched, result
        return result.output


@pytest.fixture(scope="module", params=["local", "remote", "sandbox"])
def anywhere(request, pipe, tmp_path_factory):
    if request.param == "sandbox" and sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    remote = {"remote": pipe, "remote_python": sys.executable}
    options = {"local": {}, "remote": remote, "sandbox": {"sandbox": True}}
    with Toolkit(tmp_path_factory.mktemp("ws"), **options[request.param]) as kit:
        yield kit


def test_python_and_pdb(anywhere):
    python = Session(anywhere, f"{PYTHON} -q", ">>> $")
    assert python.expect(">>> $", "6 * 7\n") == "42\n>>> "
    assert "5000" in python.expect(r"\d\n", f"len('{'x' * 5000}')\n")
    python.expect(r"\(Pdb\) $", "import pdb; pdb.run('x = 1')\n")
    assert "ab" in python.expect(r"\(Pdb\) $", "p 'a' + 'b'\n")
    python.expect(">>> $", "c\n")
    python.ws.job("input", python.id, text="\x04")
    assert python.ws.job("wait", python.id).exit_code == 0


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb(anywhere):
    gdb = Session(anywhere, "gdb -q -nx", r"\(gdb\) $")
    assert "$1 = 42" in gdb.expect(r"\(gdb\) $", "print 6 * 7\n")


def test_git_add_by_hunks(anywhere):
    setup = "git init -q . && echo a >f && git add f && echo b >f"
    git = Session(anywhere, f"{setup} && git add -p && git show :f", r"Stage this hunk.*\? $")
    git.expect("^b$", "y\n")


def test_a_password_prompt(anywhere):
    script = "import getpass; print(len(getpass.getpass()))"
    job = Session(anywhere, f"{PYTHON} -c '{script}'", "Password: $")
    assert job.expect(r"\d", "sesame\n").strip() == "6"


@pytest.mark.parametrize("before", ["", "stty echo; "])
def test_the_echo_of_the_input_is_no_match(kit, root, before):
    shell = Session(kit, before + SHELL, "ready> $" if before else None)
    shell.expect("done", "sleep 0.5; touch slept; echo done\n")
    assert (root / "slept").exists()


def test_what_a_program_prints_back_is_a_match(kit):
    assert Session(kit, "cat").expect("world\n", "hello world\n") == "hello world\n"


def test_an_answer_that_quotes_the_input_is_a_match(kit):
    shell = Session(kit, SHELL, "ready> $")
    shell.expect("number\\? $", "read -p 'number? ' a; echo got $a\n")
    assert shell.expect(r"got \d\nready> $", "5\n") == "got 5\nready> "


@pytest.mark.parametrize(
    ("unread", "typed", "printed", "searched"),
    [
        ("", ["n"], "running\n", "running\n"),
        ("", ["n"], "n\nrunning\nn\n", "\nrunning\nn\n"),
        ("", ["5"], "x = 5\n15\ngot 5\n5 of 6\n", "x = 5\n15\ngot 5\n5 of 6\n"),
        ("", ["a", "b"], ">>> a\n1\n... b \n2\n", ">>> \n1\n... \n2\n"),
        ("old\nyour name ", ["bob"], "bob\nHello, bob\n", "old\nyour name \nHello, bob\n"),
        ("$ ", ["echo done"], "echo do", "$ "),
        ("$ ", ["echo done"], "echo done", "$ "),
    ],
)
def test_only_an_echo_is_left_out_of_the_search(unread, typed, printed, searched):
    window = Window(Captured(unread.encode()))
    window.add(Captured(printed.encode()))
    assert window.text(typed, settled=False) == searched


def test_until_sees_cleaned_text_across_reads_and_says_when_nothing_matched(kit, bash):
    command = r"printf 'port \033[1'; sleep 0.1; printf 'm80\033[0m'; sleep 60"
    wait = {"action": "wait", "id": bash(command, background=True).metadata["job"]}
    result = kit.call_tool("job", {**wait, "until": "port 80$"})
    assert result.text == "port 80\n[job j1 running]" and result.metadata["matched"]
    result = kit.call_tool("job", {**wait, "until": "port", "timeout": 0.1})
    assert result.text == "[nothing matched until]\n[job j1 running]"
    ended = kit.workspace.job("wait", bash("echo a", background=True).metadata["job"], until="b")
    assert (ended.matched, ended.output, ended.exit_code) == (False, "a\n", 0)


def test_a_match_in_a_flood_is_seen(kit):
    job = kit.workspace.bash("seq 300000; sleep 60", background=True).job
    assert kit.workspace.job("wait", job, until="^150000$", timeout=PATIENCE).matched


def test_a_pattern_that_never_ends_is_given_up(kit):
    job = kit.workspace.bash(f"echo {'a' * 80}!; sleep 60", background=True).job
    result = kit.workspace.job("wait", job, until="(a+)+$")
    assert result.matched is False and "too slow" in result.notices[0] and result.running


@pytest.mark.parametrize("pieces", [[5000], [3000, 3000], [4000], [100_000]])
def test_a_long_line_is_not_cut(kit, pieces):
    job = Session(kit, "echo go; head -1 | wc -c", "go\n")
    for count in pieces[:-1]:
        job.ws.job("input", job.id, text="x" * count, timeout=0.1)
    assert int(job.expect(r"\d\n", "x" * pieces[-1] + "\n")) == sum(pieces) + 1


def test_enter_is_a_carriage_return_in_raw_mode(kit):
    job = Session(kit, "stty raw; echo go; head -c1 | od -An -tx1", "go")
    job.expect("0d", "\n")


def test_erase_removes_a_whole_character(kit):
    assert Session(kit, "cat").expect("\n", "aé\x7fb\n") == "ab\n"


def test_lines_for_a_command_can_follow_it_in_one_input(kit, root, monkeypatch):
    """The program is slow to read its first line, and then leaves raw mode as a shell does."""
    monkeypatch.setattr(terminal, "_PACING_SECONDS", PATIENCE)
    script = """
import os, termios, time, tty
usual = termios.tcgetattr(0)
tty.setraw(0)
print("go", flush=True)
time.sleep(0.2)
termios.tcsetattr(0, termios.TCSANOW, usual)
os.read(0, 1)
"""
    job = Session(kit, f"{PYTHON} -c '{script}'; cat >f", "go")
    job.ws.job("input", job.id, text="\none\ntwo\n\x04", until="never", timeout=2 * PATIENCE)
    assert (root / "f").read_bytes() == b"one\ntwo\n"


def test_ctrl_c_ends_only_the_foreground_program(make_kit, sleeper):
    kit = make_kit(limits=Limits(kill_grace_seconds=PATIENCE))
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        shell = Session(kit, SHELL, "ready> $")
    finally:
        signal.signal(signal.SIGINT, previous)
    shell.ws.job("input", shell.id, text=f"{sleeper}\n", timeout=0.1)
    sleeper.started()
    shell.expect("ready> $", "\x03")
    assert not sleeper.pids()
    assert shell.ws.job("kill", shell.id).signal != "SIGKILL"


@pytest.mark.parametrize("mode", ["raw isig", "icanon"])
def test_a_program_that_does_not_read_cannot_block_the_call(kit, mode):
    job = Session(kit, f"stty {mode}; echo go; sleep 60", "go")
    result = job.ws.job("input", job.id, text="x" * 1_000_000, timeout=0.3)
    assert "of 1000000 characters were typed" in result.notices[0]
    job.ws.job("input", job.id, text="\x03")
    assert job.ws.job("wait", job.id, timeout=PATIENCE).signal == "SIGINT"


def test_queries_are_answered(kit):
    ask = r"""printf '\033[6n'; read -rd R a; printf '\033[18t'; read -rd t b"""
    job = Session(kit, f'{ask}; echo "${{a:2}} ${{b:2}} $(stty size)."', r"\.$")
    assert job.greeting.strip() == "1;1 8;50;200 50 200."


def test_input_is_approved_as_a_command(make_kit, root):
    asked = []

    def approve(request):
        asked.append((request.tool, request.args))
        return "touch" not in request.args["command"]

    kit = make_kit(approve=approve)
    kit.call_tool("bash", {"command": SHELL, "interactive": True})
    kit.call_tool("job", {"action": "wait", "id": "j1", "until": "ready> $"})
    assert kit.call_tool("job", {"action": "input", "id": 1, "text": "touch f\n"}).is_error
    assert asked[1:] == [("bash", {"command": "touch f\n", "job": "j1"})]
    typed = {"action": "input", "id": "j1", "text": "echo *\n", "until": "ready> $"}
    assert kit.call_tool("job", typed).text == "*\nready> \n[job j1 running]"


def test_mistakes_are_refused_before_anything_is_typed(kit):
    ws = kit.workspace
    cat, plain = Session(kit, "cat"), ws.bash("sleep 60", background=True).job
    for action, job, more in [
        ("input", plain, {"text": "a"}),
        ("input", cat.id, {}),
        ("input", cat.id, {"text": "a\n", "until": "("}),
        ("input", cat.id, {"text": "a\n\ud800"}),
        ("wait", cat.id, {"text": "a\n"}),
        ("kill", cat.id, {"until": "a"}),
    ]:
        with pytest.raises(ToolError) as raised:
            ws.job(action, job, **more)
        assert raised.value.code == "invalid_input"
    assert cat.expect("b\n", "b\n") == "b\n"


def test_input_returns_once_its_answer_has_settled(kit, monkeypatch):
    for name in ("_FIRST_ANSWER_SECONDS", "_SETTLE_SECONDS"):
        monkeypatch.setattr(conversation, name, 600)
    job = Session(kit, "read a; sleep 0.5; echo got $a; sleep 600")
    assert job.ws.job("input", job.id, text="b\n", timeout=600).output == "got b\n"


def test_an_unread_prompt_does_not_stand_for_the_answer(kit, monkeypatch):
    job = Session(kit, "while printf '> '; read a; do sleep 0.2; echo got $a; done")
    monkeypatch.setattr(conversation, "_STARTING_SECONDS", PATIENCE)
    monkeypatch.setattr(conversation, "_NEWER_MATCH_SECONDS", PATIENCE)
    assert job.expect("> $", "b\n") == "> got b\n> "


def test_input_says_when_only_older_output_matched(kit, monkeypatch):
    job = Session(kit, "echo ready; sleep 60")
    monkeypatch.setattr(conversation, "_STARTING_SECONDS", PATIENCE)
    monkeypatch.setattr(conversation, "_NEWER_MATCH_SECONDS", 0.1)
    result = job.ws.job("input", job.id, text="a\n", until="ready")
    assert result.matched and result.notices == ("until matched only output from before the input",)


def test_the_echo_of_a_line_wider_than_the_terminal_is_no_match(kit, root):
    shell = Session(kit, f"stty echo; {SHELL}", "ready> $")
    shell.expect("done", f"sleep 0.5; touch slept; : {'x' * 250}; echo done\n")
    assert (root / "slept").exists()


def test_a_short_timeout_still_types_the_whole_line(kit):
    job = Session(kit, "cat")
    typed = job.ws.job("input", job.id, text="a\nb\n", timeout=1e-9)
    assert typed.notices == ()
    assert typed.output + job.expect("c\n", "c\n") == "a\nb\nc\n"


def test_a_models_slips_are_taken_or_explained(kit):
    ok(kit.call_tool("bash", {"command": "echo '(gdb) '; cat", "tty": True}))
    job = kit.tools["job"]
    recorder = kit.workspace._operations._shell()._jobs.find("j1").process.recorder
    eventually(lambda: recorder.has_output)
    unescaped = job(action="wait", id="j1", until="(gdb) $", timeout=0.1)
    assert "escape its punctuation" in ok(unescaped)
    ok(job(action="input", id="j1", chars="a\n", pattern="^a\n"))
    assert "no Enter was typed" in ok(job(action="input", id="j1", text=42, timeout=0.1))
    assert ok(job(action="input", id="j1", input="\n", until="\n")) == "42\n[job j1 running]"
    assert ok(job(action="input", id="j1", text="8080\n", until=8080)).startswith("8080")


@pytest.mark.parametrize("text", [r"ls\n", "ls<Enter>", r"\u0003", r"\x04", "^C", "Ctrl-C", "C-d"])
def test_a_key_that_is_spelled_out_is_typed_as_it_is_and_explained(kit, text):
    job = Session(kit, "echo go; cat", "go\n")
    (notice,) = job.ws.job("input", job.id, text=text, timeout=0.01).notices
    assert f"{text.removeprefix('ls')} was typed as plain text" in notice
    assert job.expect("\n", "\n") == f"{text}\n"
    job.ws.job("input", job.id, text=text, timeout=0.01)
    assert job.expect("\n", "\x15a\n") == "a\n"


def matchers():
    ours = descendants()
    return [pid for pid, line in each("cmdline") if pid in ours and b"supervisor.matcher" in line]


@linux_only
def test_a_cancelled_input_leaves_the_job_and_its_output(kit, root):
    job = Session(kit, "read a; echo got $a; touch read; cat")

    async def main():
        typed = {"action": "input", "id": job.id, "text": "b\n", "until": "never"}
        task = asyncio.create_task(kit.acall_tool("job", typed))
        await asyncio.to_thread(eventually, (root / "read").exists)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    eventually(lambda: not matchers())
    assert job.expect("c\n", "c\n") == "got b\nc\n"


@linux_only
def test_a_search_that_is_killed_is_not_called_slow(kit, root):
    job = Session(kit, f"read a; touch read; {GATE}; echo more; sleep 60")

    def kill_matcher():
        eventually((root / "read").exists)
        os.kill(*matchers(), signal.SIGKILL)
        (root / "go").touch()

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_matcher)
        result = job.ws.job("input", job.id, text="a\n", until="never")
        killed.result()
    assert result.notices == ("the search for until was killed; wait again",)
