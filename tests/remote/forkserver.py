"""Starts far sides by forking one Python that has imported their code, which saves most of a start.

`python forkserver.py serve SOCKET BUNDLE` is that Python. It runs until its standard input closes.
`python forkserver.py connect SOCKET ...` is a `remote` prefix. It hands its pipes, variables and
working folder to a fork, which runs the host's first line as `python -i` would.
"""

import _socket
import marshal
import os
import sys

# The far side's modules, with those that it imports on first use.
PRELOADED = ("remote.server", "changes.service", "shell.runner", "recall.notes")


def connect(address):
    link = _socket.socket(_socket.AF_UNIX)
    link.connect(address)
    descriptors = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    link.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    link.sendall(marshal.dumps((dict(os.environ), os.getcwd(), os.umask(0))))
    link.recv(1)  # It ends when the fork does.


def serve(address, bundle):
    import gc
    import select
    import signal
    import socket

    sys.path.insert(0, bundle)
    for name in PRELOADED:
        __import__(f"toolroll.{name}")
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(address, family=socket.AF_UNIX)
    os.write(1, b"listening\n")
    while select.select([0, listener], [], [])[0] == [listener]:
        with listener.accept()[0] as link:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                become_far_side(link, socket.recv_fds(link, 1, 3)[1])


def become_far_side(link, descriptors):
    os.setsid()
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with link.makefile("rb") as stream:
        variables, folder, umask = marshal.load(stream)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    os.umask(umask)
    exec(sys.stdin.readline(), {})
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    else:
        connect(sys.argv[2])
