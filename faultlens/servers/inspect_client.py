"""The way from `faultlens inspect` to the process that stays warm for its folder.

Every question pays for this module's imports, so they are few. A request and its reply are one line of JSON each.
"""

import contextlib
import json
import os
import socket
import stat
import sys
import zlib
from typing import Any

from faultlens.base.errors import FaultlensError

_VARIES_WITH_THE_SHELL = ("_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES")
_LONGEST_ADDRESS = 100  # bytes; systems allow little more for a socket's path
_START = "import sys; sys.path[:] = sys.argv[2:]; import faultlens.servers.inspect_server as s; s.serve(sys.argv[1])"


def can_stay_warm() -> bool:
    return _address() is not None


def ask_warm_process(testing: list[Any], request: dict[str, Any]) -> str:
    """The rendered answer. A process that was started with other options or variables ends, and a new one answers."""
    variables = {name: value for name, value in os.environ.items() if name not in _VARIES_WITH_THE_SHELL}
    setting = [os.getcwd(), testing, variables, sys.executable, os.stat(__file__).st_mtime_ns]
    message = {"setting": setting, "testing": testing, **request}
    reply = _exchange(_connect(), message) or _exchange(_start(), message)
    if reply is None:
        raise FaultlensError("The process that answers questions has ended.", "Ask again with --no-warm.")
    if "error" in reply:
        raise FaultlensError(*reply["error"])
    return str(reply["answer"])


def end_warm_process() -> None:
    _exchange(_connect(), {"setting": None})


def _address() -> str | None:
    """In a folder that only the user can enter, and that no sandbox sees. None where there can be no such socket."""
    if sys.platform == "win32":
        return None
    folder = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"faultlens-sockets-{os.getuid()}")
    address = os.path.join(folder, f"{zlib.crc32(os.fsencode(os.getcwd())):08x}")
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        status = os.lstat(folder)
    except OSError:
        return None
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return address if is_private and len(os.fsencode(address)) < _LONGEST_ADDRESS else None


def _connect() -> socket.socket | None:
    if (address := _address()) is None:
        return None
    connection = socket.socket(socket.AF_UNIX)
    if connection.connect_ex(address) == 0:
        return connection
    connection.close()
    return None


def _start() -> socket.socket:
    """The first connection is the new process's standard input, so there is no waiting for it to listen."""
    import subprocess
    import warnings

    ours, theirs = socket.socketpair()
    with theirs, warnings.catch_warnings(action="ignore", category=ResourceWarning):  # it is meant to outlive us
        command = [sys.executable, "-c", _START, str(_address()), *sys.path]
        quiet = subprocess.DEVNULL
        subprocess.Popen(command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True)
    return ours


def _exchange(connection: socket.socket | None, message: dict[str, Any]) -> dict[str, Any] | None:
    """None if nobody listens, or the process hangs up."""
    if connection is not None:
        with connection, connection.makefile("rb") as replies, contextlib.suppress(OSError, ValueError):
            connection.sendall(json.dumps(message).encode() + b"\n")
            return dict(json.loads(replies.readline()))
    return None
