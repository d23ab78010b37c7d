"""An sshd of this user's own, on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.shell.processes import eventually


@contextmanager
def serving(folder):
    """Gives the `ssh` prefix that logs in. Keys and the far side's cache are kept in `folder`."""
    sshd = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
    if not sshd or (os.geteuid() == 0 and not os.path.isdir("/run/sshd")):
        pytest.skip("needs sshd, and for root its folder /run/sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = [
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {folder}/host",
        f"AuthorizedKeysFile {folder}/user.pub",
        f"PidFile {folder}/pid",
        f"Banner {folder}/host.pub",
        f"SetEnv XDG_CACHE_HOME={folder}",
        "StrictModes no",
    ]
    (folder / "config").write_text("\n".join(settings))
    with subprocess.Popen([sshd, "-D", "-f", folder / "config", "-E", folder / "log"]) as server:
        try:
            eventually((folder / "pid").exists)
            trust = ["-oStrictHostKeyChecking=no", f"-oUserKnownHostsFile={folder}/known"]
            login = ["-i", f"{folder}/user", f"-p{port}", f"{getpass.getuser()}@127.0.0.1"]
            yield ["ssh", "-F", os.devnull, "-oBatchMode=yes", *trust, *login]
        finally:
            server.terminate()
