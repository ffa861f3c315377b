"""The way from `faultlens inspect` to the process that stays warm for its folder.

Every question pays for this module's imports. So the other side reads the arguments, a message is in `marshal`'s
format, which is built in, and the socket is the plain one of `_socket`.
"""

import _socket
import marshal
import os
import stat
import sys
import zlib

from faultlens.base.errors import FaultlensError

_VARIES_WITH_THE_SHELL = ("_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES")
_NEED_NO_WARM_PROCESS = {"--no-warm", "--help", "-h"}
_LONGEST_ADDRESS = 100  # bytes; systems allow little more for a socket's path
_START = "import sys; sys.path[:] = sys.argv[2:]; import faultlens.cli.warm_server as s; s.serve(sys.argv[1])"


def warm_answer(arguments: list[str]) -> str | None:
    """None where the command is to run by itself, as it does to explain a mistake in its arguments.

    A process that was started with other variables ends, and a new one answers.
    """
    if os.environ.get("CI") or _NEED_NO_WARM_PROCESS.intersection(arguments) or _address() is None:
        return None
    variables = {name: value for name, value in os.environ.items() if name not in _VARIES_WITH_THE_SHELL}
    request = ([os.getcwd(), variables, sys.executable, os.stat(__file__).st_mtime_ns], arguments)
    reply = _exchange(_connect(), request) or _exchange(_start(), request)
    if reply is None:
        raise FaultlensError("The process that answers questions has ended.", "Ask again with --no-warm.")
    if "cause" in reply:
        raise FaultlensError(reply["cause"], reply["next_step"])
    return reply.get("answer")


def end_warm_process() -> None:
    _exchange(_connect(), (None, []))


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


def _connect() -> _socket.socket | None:
    if (address := _address()) is None:
        return None
    connection = _socket.socket(_socket.AF_UNIX)
    if connection.connect_ex(address) == 0:
        return connection
    connection.close()
    return None


def _start() -> _socket.socket:
    """The first connection is the new process's standard input, so there is no waiting for it to listen."""
    import contextlib
    import subprocess
    import warnings

    ours, theirs = _socket.socketpair()
    with contextlib.closing(theirs), warnings.catch_warnings(action="ignore", category=ResourceWarning):
        command = [sys.executable, "-c", _START, str(_address()), *sys.path]
        quiet = subprocess.DEVNULL
        # It is meant to outlive us.
        subprocess.Popen(command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True)
    return ours


def _exchange(connection: _socket.socket | None, request: tuple[object, list[str]]) -> dict[str, str] | None:
    """None if nobody listens, or the process hangs up."""
    if connection is None:
        return None
    try:
        connection.sendall(marshal.dumps(request))  # type: ignore[arg-type]
        with open(connection.fileno(), "rb", closefd=False) as replies:
            return dict(marshal.load(replies))
    except (OSError, EOFError, ValueError):
        return None
    finally:
        connection.close()
