"""The process that answers `faultlens inspect` in one folder, and keeps its tests collected between questions."""

import contextlib
import marshal
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator

import click

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.cli.commands.inspect import Answerer, command

_IDLE_SECONDS = 300
_SECONDS_BETWEEN_LOOKS = 2


def serve(address: str) -> None:
    """Until it has been idle for long, its folder is gone, or a client has other variables or hangs up too early."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    first = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    first_setting, answerer = None, Answerer()
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        cleanup.callback(answerer.close)
        for connection in _connections(first, address, cleanup):
            with connection, connection.makefile("rb") as requests, contextlib.suppress(OSError, EOFError, ValueError):
                setting, arguments = marshal.load(requests)
                if setting != (first_setting := first_setting or setting):
                    cleanup.close()  # before the client hears of it, and starts another
                    return
                with _interrupted_by_hang_up(connection):
                    reply = _reply(answerer, arguments)
                connection.sendall(marshal.dumps(reply))


def _reply(answerer: Answerer, arguments: list[str]) -> dict[str, str]:
    try:
        return {"answer": answerer.answer(command.make_context("inspect", arguments).params)}
    except click.UsageError as error:
        return {"misuse": error.message}
    except FaultlensError as error:
        return {"cause": mask_secrets(error.cause), "next_step": mask_secrets(error.next_step)}


def _connections(first: socket.socket, address: str, cleanup: contextlib.ExitStack) -> Iterator[socket.socket]:
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    draft = f"{address}.{os.getpid() % 1000}"
    with contextlib.suppress(FileNotFoundError):
        os.unlink(draft)
    listener.bind(draft)
    listener.listen()
    listener.settimeout(_SECONDS_BETWEEN_LOOKS)
    folder, inode = os.getcwd(), os.stat(draft).st_ino
    os.replace(draft, address)  # over what a dead process has left

    def is_ours() -> bool:
        return os.path.exists(address) and os.stat(address).st_ino == inode

    @cleanup.callback
    def remove_socket() -> None:
        if is_ours():
            os.unlink(address)

    yield first
    idle_since = time.monotonic()
    while time.monotonic() - idle_since < _IDLE_SECONDS and os.path.isdir(folder) and is_ours():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        yield connection
        idle_since = time.monotonic()


@contextlib.contextmanager
def _interrupted_by_hang_up(connection: socket.socket) -> Iterator[None]:
    """Ctrl-C reaches only the client, which then closes the connection."""
    is_answered = threading.Event()

    def wait(watched: socket.socket) -> None:
        with watched, contextlib.suppress(OSError):
            watched.recv(1)
        if not is_answered.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait, args=(connection.dup(),), daemon=True).start()
    try:
        yield
    finally:
        is_answered.set()
