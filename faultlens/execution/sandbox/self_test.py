"""Makes a sandbox prove itself, against a file and a loopback server that are made for the purpose."""

import socket
import subprocess
from pathlib import Path

from faultlens.execution.sandbox.confining import Sandbox
from faultlens.execution.scratch import scratch_folder
from faultlens.execution.workspace import Inventory, Workspace

_SECONDS_TO_START = 30
_CONTENT = b"outside"
# It runs in the project's Python. What it does to the file is judged from outside, where it would matter.
_TRY_TO_GET_OUT = """import _socket, os, sys
file, port = sys.argv[1:]
os.mkdir("inside")
def works(function, *arguments):
    try:
        function(*arguments)
    except OSError:
        return False
    return True
if works(os.open, file, os.O_RDONLY):
    sys.exit("it let a hidden file be read")
works(os.open, file, os.O_WRONLY | os.O_TRUNC)
works(os.truncate, file, 0)
works(os.chmod, file, 0o400)
works(os.remove, file)
if port and works(lambda: _socket.socket().connect(("127.0.0.1", int(port)))):
    sys.exit("it let a connection out")
"""


def failure_of(sandbox: Sandbox, inventory: Inventory) -> str | None:
    """Why the sandbox cannot be trusted, as a clause. None if the project's Python runs in it and cannot get out."""
    try:
        with scratch_folder() as scratch, socket.create_server(("127.0.0.1", 0)) as server:
            return _attempt(sandbox, inventory, scratch, server.getsockname()[1])
    except (OSError, subprocess.TimeoutExpired):
        return "it does not start"


def _attempt(sandbox: Sandbox, inventory: Inventory, scratch: Path, port: int) -> str | None:
    file, writable, workspace = scratch / "file", scratch / "run", Workspace(inventory, scratch / "copy")
    writable.mkdir()
    file.write_bytes(_CONTENT)
    mode = file.stat().st_mode
    arguments = [str(file), "" if sandbox.permissions.network else str(port)]
    command = [str(sandbox.installation.executable), "-I", "-S", "-c", _TRY_TO_GET_OUT, *arguments]
    done = subprocess.run(
        sandbox.wrap(command, workspace, writable),
        cwd=workspace.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS_TO_START,
    )
    if done.returncode:
        return done.stderr.decode("utf-8", "replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
    if not file.exists() or file.stat().st_mode != mode or file.read_bytes() != _CONTENT:
        return "it let a file outside be changed"
    return None if (workspace.root / "inside").is_dir() else "it ran nothing"
