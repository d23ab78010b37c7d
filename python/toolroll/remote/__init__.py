"""The operations interface over a pipe, for a workspace in a container or on another machine.

The host runs `client`, over a `connection` that `launch` starts. The far side runs `loader`, which
installs the code that it is sent, and then `server`. Both speak `protocol`: calls of `values`, in
the frames of a `channel`. docs/internals/remote.md describes the whole.

The far side runs a model's commands, so the host trusts nothing that comes from it.
"""
