"""Hosts that exit, die, fork or have odd settings: each is a real interpreter of its own."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.shell.processes import ESCAPES, PATIENCE, descendants, eventually, exists, finished
from tests.support import linux_only

pytestmark = linux_only


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "os._exit(0)",
        "os.killpg(0, signal.SIGKILL)",
        "os.execvp('cat', ['cat'])",
        "os.fork() or sys.stdin.read(); os.kill(os.getpid(), signal.SIGKILL)",
    ],
)
def test_nothing_survives_a_host_that_never_closed(host, sleeper, ending):
    command = f"seq 5000; {ESCAPES['daemon']} {ESCAPES['ignores TERM']}".format(sleeper)
    process = host(f"""
        kit = make()
        print(kit.tools["bash"](command={command!r}).metadata["output_path"], flush=True)
        input()
        {ending}
    """)
    path = process.stdout.readline().strip()
    assert os.path.exists(path)
    sleeper.started(2)
    started = descendants(process.pid)
    print(file=process.stdin, flush=True)
    eventually(lambda: not any(map(exists, started)))
    assert not os.path.exists(os.path.dirname(path))
    assert process.communicate(timeout=PATIENCE) == ("", "")


def test_exit_does_not_wait_out_the_grace(host, sleeper):
    process = host(f"""
        kit = make(grace=600)
        kit.workspace.bash("trap '' TERM; {sleeper} &")
    """)
    assert finished(process) == ""
    sleeper.started()


def test_ctrl_c_ends_the_tree_and_propagates_and_spares_jobs(host, sleeper):
    process = host(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kit = make()
        job = kit.workspace.bash("sleep 60", background=True).job
        try:
            kit.tools["bash"](command="setsid {sleeper} & {sleeper}")
        except KeyboardInterrupt:
            print(kit.workspace.job("output", job).running, flush=True)
        input()
        print(kit.tools["bash"](command="echo next").text, end="")
    """)
    sleeper.started(2)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "True\n"
    assert sleeper.pids() == []
    print(file=process.stdin, flush=True)
    assert finished(process) == "next\n"


def test_an_interrupt_at_any_moment_leaks_nothing(host, sleeper):
    """The errors are kept, as a REPL keeps them, so that the garbage collector tidies nothing."""
    process = host(f"""
        import gc, random, time
        gc.disable()  # An interrupt that lands in a finalizer is swallowed.
        def interrupt(*_):
            raise KeyboardInterrupt
        def held():
            return len(os.listdir("/proc/self/fd"))
        signal.signal(signal.SIGALRM, interrupt)
        with make() as kit:
            kit.tools["bash"](command="seq 5000")
        before, errors, chance = held(), [], random.Random(1)
        kit = make()
        kit.workspace.bash("true")
        for turn in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 1e-3 * (1 + turn % 3)))
                kit.workspace.bash("echo a; {sleeper}" if turn % 2 else "true", on_output=len)
                while True:
                    time.sleep(0.001)
            except KeyboardInterrupt as error:
                errors.append(error)
        print(kit.workspace.job("list"), kit.workspace.bash("echo next").output, end="", flush=True)
        input()
        kit.close()
        print(held() - before)
    """)
    assert process.stdout.readline() == "() next\n"
    assert sleeper.pids() == []
    print(file=process.stdin, flush=True)
    assert int(finished(process)) <= 0


def test_a_fork_on_another_thread_does_not_hold_up_the_first_command(host):
    """The fork is made just as `subprocess` has opened its pipe, and lives until the host ends."""
    process = host("""
        import threading
        kit, pipe, (alive, held) = make(), os.pipe, os.pipe()
        def fork():
            if os.fork() == 0:
                os.close(held)
                os.read(alive, 1)
                os._exit(0)
        def pipe_then_fork():
            os.pipe, ends = pipe, pipe()
            forker.start()
            forker.join(0.2)
            return ends
        forker, os.pipe = threading.Thread(target=fork), pipe_then_fork
        print(kit.workspace.bash("echo done").output, end="")
        forker.join()
    """)
    assert finished(process) == "done\n"


def test_a_command_runs_while_the_interpreter_exits(host):
    process = host("""
        import atexit
        kit = make()
        kit.workspace.bash("true")
        atexit.register(lambda: print(kit.workspace.bash("echo late").output, end=""))
    """)
    assert finished(process) == "late\n"


def test_without_a_subreaper_process_groups_are_followed(host, sleeper):
    """The host stands in for an init that reaps at once, since a zombie keeps its group alive."""
    process = host(f"""
        import ctypes
        from toolroll.shell import supervisor_client
        supervisor_client._FOLLOW = "group"
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with make() as kit:
            bash = kit.workspace.bash
            late = bash("trap '' TERM; {sleeper} & wait", timeout=0.2)
            print(bash("exit 3").exit_code, late.timed_out, bash("{sleeper} &").running, flush=True)
            input()
    """)
    assert process.stdout.readline() == "3 True True\n"
    sleeper.started()
    print(file=process.stdin, flush=True)
    finished(process)
    assert sleeper.pids() == []


@pytest.mark.parametrize("leaving", ["kit.close(); os._exit(0)", "sys.exit()"])
def test_a_forked_child_has_its_own_commands_and_leaves_the_parents(host, sleeper, leaving):
    process = host(f"""
        kit = make()
        path = kit.tools["bash"](command="seq 5000; {sleeper} &").metadata["output_path"]
        kit.workspace.bash("true")
        if os.fork() == 0:
            print(kit.workspace.job("list"), kit.workspace.bash("echo child").output, flush=True)
            {leaving}
        os.wait()
        print(kit.workspace.job("wait", "j1", timeout=0.2).running, os.path.exists(path))
        print(kit.workspace.bash("echo parent").output)
    """)
    assert finished(process).split() == ["()", "child", "True", "True", "parent"]


def test_close_is_not_held_up_by_a_forked_child(host, sleeper):
    process = host(f"""
        kit = make(grace=600)
        kit.workspace.bash("{sleeper} &")
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        kit.close()
        print("closed", flush=True)
    """)
    assert process.stdout.readline() == "closed\n"
    assert sleeper.pids() == []
    finished(process)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pool_workers_run_commands_and_leave_nothing(host, sleeper, method):
    process = host(f"""
        import multiprocessing
        kit = make()
        def work(number):
            return kit.workspace.bash(f"{sleeper} & echo {{number}}").output.strip()
        if __name__ == "__main__":
            work(0)
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                print(*pool.map(work, range(4)), flush=True)
            input()
    """)
    assert process.stdout.readline() == "0 1 2 3\n"
    sleeper.started(1)
    print(file=process.stdin, flush=True)
    finished(process)


def test_the_hosts_signal_and_socket_settings_reach_no_command(host):
    process = host("""
        import ctypes, socket
        socket.setdefaulttimeout(0.001)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGCHLD])
        with make() as kit:
            result = kit.workspace.bash("sleep 0.05; grep -E 'Sig(Ign|Blk)' /proc/self/status")
            reaper = ctypes.c_int(-1)
            ctypes.CDLL(None).prctl(37, ctypes.byref(reaper), 0, 0, 0)  # PR_GET_CHILD_SUBREAPER
        masks = [int(mask, 16) & 0x7FFFFFFF for mask in result.stdout.split()[1::2]]
        print(masks, result.exit_code, reaper.value)
    """)
    assert finished(process) == "[0, 0] 0 0\n"


def test_a_command_cannot_reach_the_hosts_terminal(host):
    process = host("""
        import fcntl, termios
        _, terminal = os.openpty()
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        os.dup2(terminal, 0)
        open("/dev/tty").close()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        print(make().workspace.bash("tty; read x </dev/tty", timeout=20).output)
    """)
    assert finished(process).startswith("not a tty\nbash: line 1: /dev/tty: No such device")


def test_running_out_of_descriptors_or_disk_is_survived(host):
    process = host("""
        import resource
        kit = make()
        bash = kit.tools["bash"]
        bash(command="seq 5000")
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        held = len(os.listdir("/proc/self/fd"))
        answers = set()
        for limit in range(held - 2, held + 8):
            unused = make()
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            answers.add(unused.tools["bash"](command="true").error)
            answers.add(bash(command="seq 5000").error)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
            unused.close()
        del unused
        print(answers == {"io_error", None}, len(os.listdir("/proc/self/fd")) == held)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        print(bash(command="seq 500000").metadata["notices"][0])
    """)
    first, notice = finished(process).splitlines()
    assert first == "True True"
    assert "; first 1000 bytes: " in notice


def test_a_full_temp_disk_is_said_and_saving_resumes(host, root):
    within = ["unshare", "--map-root-user", "--mount"]
    (disk := root.parent / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", str(disk)]
    if (
        not shutil.which("unshare")
        or subprocess.run(within + mount, capture_output=True).returncode
    ):
        pytest.skip("this system gives no mount namespace")
    script = f"""
        import subprocess, tempfile
        subprocess.run({mount!r}, check=True)
        tempfile.tempdir = {str(disk)!r}
        bash = make().tools["bash"]
        for command in ("seq 500000", "seq 500000", "rm {disk}/*/*; seq 5000"):
            result = bash(command=command)
            print(result.data.output.split()[-1], *result.metadata["notices"])
    """
    part, none, whole = finished(host(script, within)).splitlines()
    assert (part.split()[0], "; first 262144 bytes: " in part) == ("500000", True)
    assert (none.split()[0], "could not be saved" in none) == ("500000", True)
    assert "; full output: " in whole


def test_importing_and_making_a_toolkit_start_nothing(host):
    process = host("""
        make().list_tools()
        print("toolroll.shell.runner" in sys.modules, flush=True)
        input()
    """)
    assert process.stdout.readline() == "False\n"
    assert descendants(process.pid) == {}


def test_a_fork_during_another_threads_first_calls_can_make_them_too(host):
    """A fork is made as each module that the calls need starts to load."""
    process = host("""
        import queue, threading, time
        kit = make()
        def work(name):
            for tool, args in [
                ("write", {"path": name, "content": "a = 1\\n"}),
                ("edit", {"path": name, "old_string": "1", "new_string": "2"}),
                ("bash", {"command": "true"}),
            ]:
                assert not kit.call_tool(tool, args).is_error
            assert kit.call_tool("read", {"path": name + "x"}).is_error and kit.tools
        loading, parent = queue.SimpleQueue(), os.getpid()
        def pause(event, args):
            if event == "exec" and os.getpid() == parent and loading.empty():
                loading.put(True)
                time.sleep(0.02)
        sys.addaudithook(pause)
        threading.Thread(target=lambda: (work("first"), loading.put(False))).start()
        codes = set()
        while loading.get():
            if (pid := os.fork()) == 0:
                signal.alarm(60)
                work(str(os.getpid()))
                os._exit(0)
            codes.add(os.waitpid(pid, 0)[1])
        print(codes)
    """)
    assert process.stdout.readline() == "{0}\n"
