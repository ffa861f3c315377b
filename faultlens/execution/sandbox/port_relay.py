"""Leads the allowed ports of this machine into a sandbox that has a network of its own.

A first step inside the sandbox listens on each port, and hands the listening sockets out. A process outside accepts
their connections, and copies the bytes to and from the real servers.
"""

import contextlib
import os
import signal
import socket
import subprocess
import threading

from faultlens.execution.sandbox.plan import Plan, shell_status, through_module

_CHANNEL_VARIABLE = "FAULTLENS_RELAY"
_LISTEN = f"""import os, socket, sys
listeners = []
for port in map(int, sys.argv[1].split()):
    listeners.append(socket.create_server(("127.0.0.1", port)))
    try:
        listeners.append(socket.create_server(("::1", port), family=socket.AF_INET6))
    except OSError:
        pass
with socket.socket(fileno=int(os.environ.pop("{_CHANNEL_VARIABLE}"))) as channel:
    socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])
os.execv(sys.argv[2], sys.argv[2:])
"""
_CHUNK_BYTES = 1 << 16


def around(sandbox: list[str], plan: Plan, command: list[str]) -> list[str]:
    """`command` starts with the project's Python, the only one that can be seen in the sandbox."""
    if plan.network or not plan.ports:
        return [*sandbox, *command]
    listen = [command[0], "-I", "-S", "-c", _LISTEN, " ".join(map(str, plan.ports))]
    return through_module(__name__, plan, [*sandbox, *listen, *command])


def run(plan: Plan, command: list[str]) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # the tests get it too, and may need their server to clean up
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        variables = {**os.environ, _CHANNEL_VARIABLE: str(theirs.fileno())}
        sandbox = subprocess.Popen(command, env=variables, close_fds=False)
    for descriptor in socket.recv_fds(ours, 1, 2 * len(plan.ports))[1]:
        threading.Thread(target=_accept, args=[socket.socket(fileno=descriptor)], daemon=True).start()
    return shell_status(sandbox.wait())


def _accept(listener: socket.socket) -> None:
    while True:
        with contextlib.suppress(OSError):
            threading.Thread(target=_relay, args=[listener.accept()[0]], daemon=True).start()


def _relay(client: socket.socket) -> None:
    # By name: a client that was accepted on ::1 will not go on to try 127.0.0.1.
    with (
        client,
        contextlib.suppress(OSError),
        socket.create_connection(("localhost", client.getsockname()[1])) as server,
    ):
        replies = threading.Thread(target=_copy, args=[server, client], daemon=True)
        replies.start()
        _copy(client, server)
        replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(_CHUNK_BYTES):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
