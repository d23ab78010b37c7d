"""The small program that runs commands for a host, so that none of them can outlive it.

    host -> supervisor -> one keeper per live command -> bash -> whatever bash starts

A keeper is the subreaper of one command at a time, so every orphan that it inherits is known to be
that command's. Keepers are forked on demand and reused, which keeps a call near the cost of bash.

This package runs in an interpreter of its own, without `site`. It imports only the standard library
and, relatively, itself.
"""
