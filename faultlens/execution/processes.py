"""Starting a process so that it and its descendants can always be ended."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_SECONDS_TO_CLEAN_UP = 3.0


class ProcessGroup:
    def __init__(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path, pass_fds: Sequence[int] = ()
    ) -> None:
        self._lifeline = os.pipe() if sys.platform == "linux" else ()
        try:
            with log.open("ab") as output:
                self._leader = subprocess.Popen(
                    command,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                    pass_fds=(*pass_fds, *self._lifeline[:1]),
                )
        except BaseException:
            self._drop_lifeline()
            raise
        if self._lifeline:
            _end_group_when_closed(self._lifeline[0], self._leader.pid)

    def status(self) -> int | None:
        return self._leader.poll()

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._leader.wait(seconds)

    def interrupt(self) -> None:
        """As Ctrl-C would, so that fixtures can clean up."""
        if sys.platform != "win32" and self.status() is None:
            with contextlib.suppress(OSError):
                os.killpg(self._leader.pid, signal.SIGINT)
            self.wait(_SECONDS_TO_CLEAN_UP)

    def kill(self) -> None:
        if sys.platform == "win32":
            if self.status() is None:
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._leader.pid)], capture_output=True)
        else:
            with contextlib.suppress(OSError):
                os.killpg(self._leader.pid, signal.SIGKILL)
        self._leader.wait()
        self._drop_lifeline()

    def _drop_lifeline(self) -> None:
        for descriptor in self._lifeline:
            os.close(descriptor)
        self._lifeline = ()


def _end_group_when_closed(read_end: int, group: int) -> None:
    """Have the kernel signal the group when the pipe's writer goes, which it does even if we are killed."""
    import fcntl

    with contextlib.suppress(OSError):
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)


def abort(pid: int, *, at_once: bool) -> bool:
    """End one process, which leaves its stack unless `at_once`. False if it was gone already."""
    try:
        os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM) if at_once else signal.SIGABRT)
    except OSError:
        return False
    return True


def kill_strays(variable: str, value_prefix: str) -> None:
    """End the processes that left their group but still carry our variable. Only Linux shows them."""
    mark = b"\0" + os.fsencode(f"{variable}={value_prefix}")
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark in b"\0" + environment.read_bytes():
                abort(int(environment.parent.name), at_once=True)
