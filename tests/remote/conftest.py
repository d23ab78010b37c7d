import json
import sys
from pathlib import Path

import pytest

from tests.shell.processes import Sleeper


@pytest.fixture
def usual_options(pipe):
    return {"remote": pipe}


@pytest.fixture
def sleeper():
    return Sleeper()


class Relay:
    """The controls of `relay.py`."""

    def __init__(self, folder, pipe):
        self.folder = folder
        script = Path(__file__).with_name("relay.py")
        self.prefix = [sys.executable, "-S", str(script), str(folder), *pipe]

    def on_next_reply(self, fault):
        (self.folder / "fault").write_text(json.dumps(fault))

    @property
    def far_pid(self):
        return int((self.folder / "pid").read_text())

    def calls(self):
        return (self.folder / "calls").read_text().split()


@pytest.fixture
def relay(tmp_path_factory, pipe):
    return Relay(tmp_path_factory.mktemp("relay"), pipe)
