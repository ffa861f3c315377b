"""Answers the system calls that seccomp holds: connecting, and changing a file's mode.

A held call is never let through, since its process could change the address or the path once it has been checked.
The supervisor makes the call itself, with its own copy of the arguments.
"""

import contextlib
import ctypes
import errno
import fcntl
import glob
import os
import socket
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

from faultlens.execution.sandbox.landlock.call_filter import call_numbers
from faultlens.execution.sandbox.plan import Plan

_RECEIVE, _REPLY, _REPLACE_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_HELD_CALL = struct.Struct("QI4xi12x6Q")  # its id, thread, number and arguments
_AT_THIS_NUMBER = 1
_AT_FDCWD = -100
_LONGEST_PATH, _LONGEST_ADDRESS = 4096, 128
_LOCALHOST = ("127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::")
_LISTENING = "0A"  # a state in /proc/net/tcp


def answer_calls(listener: int, plan: Plan) -> None:
    """For as long as the process lives."""
    names = {number: name for name, number in call_numbers().items()}
    while True:
        message = bytearray(_HELD_CALL.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, message)
        except FileNotFoundError:  # a signal has ended the call
            continue
        call_id, thread, number, *arguments = _HELD_CALL.unpack(message)
        # A server may keep a connection waiting until it has made a held call of its own.
        call = _HeldCall(listener, plan, call_id, thread)
        threading.Thread(target=call.answer, args=(names[number], arguments), daemon=True).start()


def descendants() -> list[int]:
    import psutil

    return [process.pid for process in psutil.Process().children(recursive=True)]


class _HeldCall:
    """One call of one thread in the sandbox."""

    def __init__(self, listener: int, plan: Plan, call_id: int, thread: int) -> None:
        self._listener, self._plan, self._id = listener, plan, call_id
        self._proc = f"/proc/{thread}"

    def answer(self, name: str, arguments: list[int]) -> None:
        first, second, third = arguments[:3]
        descriptor, error = ctypes.c_int(first).value, errno.EINVAL
        try:
            if name == "connect":
                self._connect(descriptor, self._memory(second, min(third, _LONGEST_ADDRESS)))
            elif name == "chmod":
                self._change_mode(self._path(_AT_FDCWD, self._memory(first, _LONGEST_PATH)), second)
            elif name == "fchmod":
                self._change_mode(f"{self._proc}/fd/{descriptor}", second)
            else:
                self._change_mode(self._path(descriptor, self._memory(second, _LONGEST_PATH)), third)
            error = 0
        except OSError as failure:
            error = failure.errno or errno.EIO
        finally:
            with contextlib.suppress(OSError):  # the caller is gone
                fcntl.ioctl(self._listener, _REPLY, struct.pack("QqiI", self._id, 0, -error, 0))

    def _memory(self, address: int, size: int) -> bytes:
        with open(f"{self._proc}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    def _path(self, folder: int, memory: bytes) -> str:
        """A path of the caller's, as one that leads us to the same file."""
        path = os.fsdecode(memory.partition(b"\0")[0])
        if path.startswith("/proc/self/"):
            return self._proc + path.removeprefix("/proc/self")
        return os.path.join(f"{self._proc}/cwd" if folder == _AT_FDCWD else f"{self._proc}/fd/{folder}", path)

    @contextlib.contextmanager
    def _if_allowed(self, path: str, also_allowed: list[str]) -> Iterator[str]:
        """A path that stays with the file which was checked, whatever becomes of the links on the way to it."""
        handle = os.open(path, os.O_PATH)
        try:
            real = Path(os.readlink(f"/proc/self/fd/{handle}"))
            if not any(map(real.is_relative_to, (*self._plan.paths("write"), *also_allowed))):
                raise PermissionError(errno.EACCES, path)
            yield f"/proc/self/fd/{handle}"
        finally:
            os.close(handle)

    def _change_mode(self, path: str, mode: int) -> None:
        with self._if_allowed(path, []) as file:
            os.chmod(file, mode & 0o7777)

    def _connect(self, descriptor: int, address: bytes) -> None:
        """A new socket takes the place of the caller's. Of its settings, only the flags of its descriptor are kept."""
        family = struct.unpack_from("H", address)[0]
        if family not in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6):
            raise OSError(errno.EAFNOSUPPORT, "")
        flags = int(Path(f"{self._proc}/fdinfo/{descriptor}").read_bytes().partition(b"flags:")[2].split()[0], 8)
        with socket.socket(family) as connection:
            if family == socket.AF_UNIX:
                with self._if_allowed(self._path(_AT_FDCWD, address[2:]), self._plan.sockets) as file:
                    connection.connect(file)
            else:
                connection.connect(self._allowed_server(family, address))
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # most clients had set it
            connection.setblocking(not flags & os.O_NONBLOCK)
            fields = (self._id, _AT_THIS_NUMBER, connection.fileno(), descriptor, flags & os.O_CLOEXEC)
            fcntl.ioctl(self._listener, _REPLACE_DESCRIPTOR, struct.pack("Q4I", *fields))

    def _allowed_server(self, family: int, address: bytes) -> tuple[str, int]:
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        port = int.from_bytes(address[2:4], "big")
        if host not in _LOCALHOST:
            raise OSError(errno.ENETUNREACH, host)
        if port not in self._plan.ports and not _is_served_from_inside(port):
            raise ConnectionRefusedError(errno.ECONNREFUSED, host)
        return host, port


def _is_served_from_inside(port: int) -> bool:
    """Whether something listens on the port, and all that does so belongs to the sandbox."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    listeners = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}") and row[3] == _LISTENING}
    inside = set()
    for link in (link for pid in descendants() for link in glob.glob(f"/proc/{pid}/fd/*")):
        with contextlib.suppress(OSError):
            inside.add(os.readlink(link))
    return bool(listeners) and listeners <= inside
