import socket
import sys

import pytest

from tests.adapters.releases import is_before

if sys.version_info < (3, 11):
    collect_ignore = ["test_deepagents.py"]


def pytest_runtest_setup(item):
    if sys.version_info < (3, 11) and any(
        mark.kwargs["name"] == "deepagents" for mark in item.iter_markers("extra")
    ):
        pytest.skip("deepagents needs Python 3.11")
    for mark in item.iter_markers("since"):
        if is_before(*mark.args):
            pytest.skip("refused before {} {}.{}".format(*mark.args))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No framework reports home, and one that tried to leave loopback would fail its test."""
    for name in ("PYDANTIC_AI_NO_VERSION_CHECK", "PYDANTIC_AI_NO_BANNER"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for family in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{family}_TRACING", "false")
        monkeypatch.setenv(f"{family}_TRACING_V2", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    tried = []

    def only_loopback(function, host_of):
        def guarded(*args, **options):
            if host_of(*args) not in ("127.0.0.1", b"127.0.0.1"):
                tried.append(args)
                raise OSError("the tests are offline")
            return function(*args, **options)

        return guarded

    look_up = only_loopback(socket.getaddrinfo, lambda host, *_: host)
    connect = only_loopback(socket.socket.connect, lambda _, address: address[0])
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", connect)
    yield
    assert not tried
