"""The process that answers `faultlens inspect` in one folder, and keeps its tests collected between questions."""

import contextlib
import importlib
import json
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.execution.options import RunOptions
from faultlens.inspection.questions import RunQuestion
from faultlens.inspection.warm import WarmInspector

_IDLE_SECONDS = 300
_SECONDS_BETWEEN_LOOKS = 2


def answer_once(testing: list[Any], request: dict[str, Any]) -> str:
    with contextlib.closing(WarmInspector(".", RunOptions(*testing))) as inspector:
        return _answer(inspector, request)


def serve(address: str) -> None:
    """Until it has been idle for long, its folder is gone, or a client has other options or hangs up too early."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    first = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    setting, inspector = None, None
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        for connection in _connections(first, address, cleanup):
            with connection, connection.makefile("rb") as requests, contextlib.suppress(OSError, ValueError):
                request = json.loads(requests.readline())
                if request["setting"] != (setting := setting or request["setting"]):
                    cleanup.close()  # before the client hears of it, and starts another
                    return
                try:
                    if inspector is None:
                        inspector = WarmInspector(".", RunOptions(*request["testing"]))
                        cleanup.callback(inspector.close)
                    with _interrupted_by_hang_up(connection):
                        reply: dict[str, Any] = {"answer": _answer(inspector, request)}
                except FaultlensError as error:
                    reply = {"error": [mask_secrets(error.cause), mask_secrets(error.next_step)]}
                connection.sendall(json.dumps(reply).encode() + b"\n")


def _answer(inspector: WarmInspector, request: dict[str, Any]) -> str:
    found = inspector.ask(RunQuestion(**request["question"]))
    return str(importlib.import_module(f"faultlens.reports.inspection.{request['format']}").render(found))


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
