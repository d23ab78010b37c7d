"""Fetching a page: the address rule, the download, decoding and conversion."""

from importlib.util import find_spec


def is_installed() -> bool:
    """Whether the packages of the `web` extra are there."""
    return all(find_spec(module) for module in ("httpx", "turbohtml"))
