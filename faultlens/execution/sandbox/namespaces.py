"""Sets up the namespaces that `unshare` has made, then runs a command in them, as their first process."""

import fcntl
import os
import socket
import struct
from pathlib import Path

from faultlens.execution.sandbox import libc
from faultlens.execution.sandbox.plan import Layer, Plan, shell_status

_MS_BIND, _MS_REC = 0x1000, 0x4000
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000  # from Linux 5.12
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_CAPBSET_DROP = 24
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {"fd": "/proc/self/fd", "ptmx": "pts/ptmx", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    if not os.path.exists(target):
        is_file = not kind and not os.path.isdir(source)
        os.makedirs(os.path.dirname(target) if is_file else target, exist_ok=True)
        if is_file:
            Path(target).touch()
    libc.call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def _set_writable(target: str, writable: bool) -> None:
    change = struct.pack("4Q", not writable, writable, 0, 0)
    scope = 0 if writable else _AT_RECURSIVE
    libc.call("syscall", _SYS_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(target), scope, change, len(change))


def _lay_out(layers: list[Layer]) -> None:
    devices = [Layer("read", f"/dev/{name}", f"/dev/{name}") for name in _DEVICES if os.path.exists(f"/dev/{name}")]
    layers = [Layer("hide", "/dev", ""), Layer("hide", "/dev/shm", ""), *devices, *layers]
    # Opened first, since a mount may cover the source of a later one.
    handles = {source: os.open(source, os.O_PATH) for _, _, source in layers if source}
    _set_writable("/", False)
    _mount("proc", "/proc", "proc")
    for access, target, source in layers:
        if access == "hide":
            _mount("tmpfs", target, "tmpfs", options="mode=755")  # in a sticky /dev, only root could write to null
        else:
            _mount(f"/proc/self/fd/{handles[source]}", target, flags=_MS_BIND | _MS_REC)
            if access == "write":
                _set_writable(target, True)
    for handle in handles.values():
        os.close(handle)
    for settings in filter(os.path.exists, ("/proc/sys", "/proc/sysrq-trigger")):
        _mount(settings, settings, flags=_MS_BIND | _MS_REC)
        _set_writable(settings, False)
    _mount("devpts", "/dev/pts", "devpts", options="newinstance,ptmxmode=0666")
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"/dev/{name}")


def _give_up_privileges() -> None:
    """In a further user namespace the mounts are locked, and the user has their own id again."""
    user, group = (Path("/proc/self", name).read_text().split()[1] for name in ("uid_map", "gid_map"))
    libc.call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    for name, content in (("setgroups", "deny"), ("uid_map", f"{user} 0 1"), ("gid_map", f"{group} 0 1")):
        Path("/proc/self", name).write_text(content)
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        libc.call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
    libc.forbid_new_privileges()


def run(plan: Plan, command: list[str]) -> int:
    if not plan.network:
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    _lay_out(plan.layers)
    _give_up_privileges()
    os.chdir(plan.folder)
    child = os.posix_spawn(command[0], command, os.environ)
    while (ended := os.wait())[0] != child:  # the first process also inherits the orphans
        pass
    return shell_status(os.waitstatus_to_exitcode(ended[1]))
