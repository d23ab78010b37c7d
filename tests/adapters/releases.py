"""Which release of an SDK is installed, for the few tests of what older ones do differently."""

from importlib import metadata

import pytest

from toolroll.adapters import _sdk

# The features that toolroll refuses on an older release. check_floors.py tests each on this one.
NEEDS_RUNNER = pytest.mark.since("anthropic", 1, 1)
NEEDS_AGENTS_NATIVE = pytest.mark.since("openai-agents", 0, 22)


def is_before(package, major, minor=0):
    return _sdk.is_before(metadata.version(package), major, minor)
