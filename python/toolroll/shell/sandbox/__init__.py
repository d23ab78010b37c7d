"""The sandbox that a workspace's commands run in. docs/internals/sandbox.md explains it.

`policy` decides what is allowed, `enclosure` starts the process that enforces it, and `helper` is
that process.
"""
