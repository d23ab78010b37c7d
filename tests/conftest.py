import os

import pytest
from hypothesis import HealthCheck, settings

from toolroll import Toolkit

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# No folder can be made below it, so fixtures of a wider scope than `own_home` save no snapshot.
os.environ["XDG_CACHE_HOME"] = os.devnull

pytest_plugins = ["tests.remote.over_pipe"]


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the developer's git configuration, global ignore file or cache."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "GIT_CONFIG_GLOBAL", "RIPGREP_CONFIG_PATH"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def root(tmp_path):
    """An empty workspace, with room beside it for what must stay out of reach."""
    folder = tmp_path / "ws"
    folder.mkdir()
    return folder


@pytest.fixture
def usual_options():
    """What `make_kit` gives every toolkit on the local disk."""
    return {}


@pytest.fixture
def make_kit(root, usual_options):
    """Makes toolkits on `root`, and closes them after the test."""
    kits = []

    def make(at=root, **options):
        usual = usual_options if options.get("backend") is None else {}
        kits.append(Toolkit(at, **{**usual, **options}))
        return kits[-1]

    yield make
    for kit in kits:
        kit.close()


@pytest.fixture
def kit(make_kit):
    return make_kit()
