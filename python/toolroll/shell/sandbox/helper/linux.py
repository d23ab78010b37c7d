"""The Linux calls that the sandbox needs and `os` lacks. Each raises OSError."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
from contextlib import suppress

NEW_MOUNTS, NEW_IPC, NEW_USERS = 0x20000, 0x8000000, 0x10000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000

READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXEC = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x20, 0x1000, 0x4000, 0x40000
_DETACH = 2

_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _DROP_BOUNDING, _SET_NO_NEW_PRIVILEGES = 1, 4, 24, 38
_CAPABILITY_VERSION, _MAX_CAPABILITIES = 0x20080522, 64
_GET_INTERFACE_FLAGS, _SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8913, 0x8914, 1
_INTERFACE_REQUEST = struct.Struct("16sH22x")

_libc = ctypes.CDLL(None, use_errno=True)


def open_path(path: str) -> int:
    """A descriptor that only refers to `path`, and so needs no right to read it."""
    if sys.platform != "linux":
        raise OSError("O_PATH needs Linux")
    return os.open(path, os.O_PATH)


def unshare(namespaces: int) -> None:
    _check(_libc.unshare(namespaces), "unshare")


def enter_user_namespace() -> None:
    """Enters a user namespace in which this user and group keep their ids."""
    user, group = os.geteuid(), os.getegid()
    unshare(NEW_USERS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        path = f"/proc/self/{name}"
        if os.path.exists(path) or name != "setgroups":  # gVisor has no such file.
            with open(path, "wb", buffering=0) as file:
                file.write(text.encode())


def mount(kind: str, target: str, flags: int, options: str = "") -> None:
    """Mounts a new file system."""
    _mount(kind, target, kind, flags, options)


def bind(source: str, target: str) -> None:
    """Shows `source`, with the mounts below it, at `target`."""
    _mount(source, target, "", _BIND | _RECURSIVE)


def add_mount_flags(target: str, flags: int) -> None:
    """Restricts one mount further. It keeps the flags it has, which the kernel may insist on."""
    kept = os.statvfs(target).f_flag & (READ_ONLY | NO_SETUID | NO_DEVICES | NO_EXEC)
    _mount("", target, "", _REMOUNT | _BIND | kept | flags)


def make_mounts_private() -> None:
    """Stops mounts from passing between this namespace and any other."""
    _mount("", "/", "", _RECURSIVE | _PRIVATE)


def detach(target: str) -> None:
    _check(_libc.umount2(os.fsencode(target), _DETACH), f"unmounting {target}")


def raise_loopback() -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        answer = fcntl.ioctl(handle, _GET_INTERFACE_FLAGS, _INTERFACE_REQUEST.pack(b"lo", 0))
        name, flags = _INTERFACE_REQUEST.unpack(answer)
        if not flags & _INTERFACE_UP:
            request = _INTERFACE_REQUEST.pack(name, flags | _INTERFACE_UP)
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, request)


def drop_capabilities() -> None:
    """Gives up every capability. No program that is run later gets one back, even as root."""
    _prctl(_SET_NO_NEW_PRIVILEGES, 1)
    # An ordinary user may not shrink the bounding set, and has no need to after the line above.
    with suppress(OSError):
        for capability in range(_MAX_CAPABILITIES):
            _prctl(_DROP_BOUNDING, capability)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)()), "capset")


def forbid_tracing() -> None:
    """Keeps commands out of the memory, variables and descriptors of this process and its forks."""
    _prctl(_SET_DUMPABLE, 0)


def die_with_parent() -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    names = (os.fsencode(text) or None for text in (source, target, kind))
    result = _libc.mount(*names, ctypes.c_ulong(flags), options.encode() or None)
    _check(result, f"mounting {target}")


def _prctl(option: int, value: int) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))), "prctl")


def _check(result: int, what: str) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")
