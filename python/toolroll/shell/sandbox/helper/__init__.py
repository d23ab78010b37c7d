"""The program that makes a sandbox, and runs a supervisor inside it.

    host -> warden -> supervisor -> keepers -> commands

The warden makes the namespaces and stays unrestricted, to add mounts later and to clean up. Its
child restricts itself once and becomes the supervisor, so every command inherits the same sandbox.

Like the supervisor, this package imports only the standard library and, relatively, those two.
"""
