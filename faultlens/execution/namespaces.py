"""Furnishes the namespaces that `unshare` has made, then runs a command in them.

It is run as a script, with a plan in JSON and the command as arguments, and is the first process of its namespace.
"""

import ctypes
import fcntl
import json
import os
import socket
import struct
import sys
from pathlib import Path
from typing import Any

_MS_BIND, _MS_REC = 0x1000, 0x4000
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000  # from Linux 5.12
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 24, 38
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {"fd": "/proc/self/fd", "ptmx": "pts/ptmx", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}


def _call(function: str, *arguments: Any) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    if not os.path.exists(target):
        is_file = not kind and not os.path.isdir(source)
        os.makedirs(os.path.dirname(target) if is_file else target, exist_ok=True)
        if is_file:
            Path(target).touch()
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def _set_writable(target: str, writable: bool) -> None:
    change = struct.pack("4Q", not writable, writable, 0, 0)
    scope = 0 if writable else _AT_RECURSIVE
    _call("syscall", _SYS_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(target), scope, change, ctypes.c_size_t(len(change)))


def _furnish(mounts: list[list[str]]) -> None:
    devices = [["device", f"/dev/{name}", f"/dev/{name}"] for name in _DEVICES if os.path.exists(f"/dev/{name}")]
    mounts = [["hide", "", "/dev"], ["hide", "", "/dev/shm"], *devices, *mounts]
    # Opened first, since a mount may cover the source of a later one.
    handles = {source: os.open(source, os.O_PATH) for _, source, _ in mounts if source}
    _set_writable("/", False)
    _mount("proc", "/proc", "proc")
    for how, source, target in mounts:
        if how == "hide":
            _mount("tmpfs", target, "tmpfs", options="mode=755")  # in a sticky /dev, only root could write to null
        else:
            _mount(f"/proc/self/fd/{handles[source]}", target, flags=_MS_BIND | _MS_REC)
            if how == "write":
                _set_writable(target, True)
    for handle in handles.values():
        os.close(handle)
    for settings in filter(os.path.exists, ("/proc/sys", "/proc/sysrq-trigger")):
        _mount(settings, settings, flags=_MS_BIND | _MS_REC)
        _set_writable(settings, False)
    _mount("devpts", "/dev/pts", "devpts", options="newinstance,ptmxmode=0666")
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"/dev/{name}")


def _give_up_privileges(user: int, group: int) -> None:
    """In a further user namespace the mounts are locked, and the user has their own id again."""
    _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    for name, content in (("setgroups", "deny"), ("uid_map", f"{user} 0 1"), ("gid_map", f"{group} 0 1")):
        Path("/proc/self", name).write_text(content)
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        _call("prctl", _PR_CAPBSET_DROP, *map(ctypes.c_ulong, (capability, 0, 0, 0)))
    _call("prctl", _PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _run(plan: dict[str, Any], command: list[str]) -> int:
    if not plan["net"]:
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    _furnish(plan["mounts"])
    _give_up_privileges(*plan["ids"])
    os.chdir(plan["folder"])
    child = os.posix_spawn(command[0], command, os.environ)
    while (ended := os.wait())[0] != child:  # the first process also inherits the orphans
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_run(json.loads(sys.argv[1]), sys.argv[2:]))
