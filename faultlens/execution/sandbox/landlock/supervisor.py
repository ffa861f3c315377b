"""The process around a command in the Landlock sandbox. It stays outside, and ends all that the command leaves."""

import contextlib
import ctypes
import os
import signal
import socket
import struct
import sys
import threading
from typing import NoReturn

from faultlens.execution.sandbox import libc
from faultlens.execution.sandbox.landlock.call_filter import restrict_calls
from faultlens.execution.sandbox.landlock.file_rules import restrict_files
from faultlens.execution.sandbox.landlock.held_calls import answer_calls, descendants
from faultlens.execution.sandbox.plan import Plan, shell_status

_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITIES_VERSION = 0x20080522
_CANNOT_START = 126


def run(plan: Plan, command: list[str]) -> int:
    libc.forbid_new_privileges()
    _drop_capabilities()
    libc.call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay our descendants
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        _start_confined(plan, command, theirs)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the tests get it too, and may need answers to clean up
    theirs.close()
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=answer_calls, args=(listener, plan), daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass
    _end_orphans()
    return shell_status(os.waitstatus_to_exitcode(ended[1]))


def _drop_capabilities() -> None:
    """In a container, the user is often root."""
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0))
    libc.call("capset", header, bytes(24))


def _start_confined(plan: Plan, command: list[str], to_supervisor: socket.socket) -> NoReturn:
    try:
        os.chdir(plan.folder)
        restrict_files(plan)
        socket.send_fds(to_supervisor, [b"."], [restrict_calls(plan)])
        os.execv(command[0], command)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(_CANNOT_START)


def _end_orphans() -> None:
    with contextlib.suppress(ChildProcessError):  # none is left
        os.waitpid(-1, os.WNOHANG)
        while True:
            for pid in descendants():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            os.wait()
