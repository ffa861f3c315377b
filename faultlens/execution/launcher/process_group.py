"""A process with its descendants, which end together, and which end when faultlens does, even if it is killed."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultlens.base.errors import FaultlensError

if TYPE_CHECKING:
    import psutil

LAUNCHER_VARIABLE = "FAULTLENS_LAUNCHER"

_SECONDS_TO_CLEAN_UP = 3.0


def can_fork() -> bool:
    """Windows has no fork, and macOS's system libraries are not safe after one. Linux can be told to do without."""
    chosen = os.environ.get(LAUNCHER_VARIABLE) or "fork"
    if chosen not in ("fork", "spawn"):
        raise FaultlensError(f"{LAUNCHER_VARIABLE} names no launcher.", "Use fork or spawn.")
    return sys.platform == "linux" and chosen == "fork"


if sys.platform == "win32":
    from faultlens.execution.launcher.windows_job import WindowsJob as _SystemGroup
else:
    from faultlens.execution.launcher.posix_group import PosixGroup as _SystemGroup


class ProcessGroup:
    """Starts a command. With `takes_input`, its standard input is a pipe that `send` writes to."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        log: Path,
        pass_fds: Sequence[int] = (),
        takes_input: bool = False,
    ) -> None:
        stdin = subprocess.PIPE if takes_input else subprocess.DEVNULL
        with log.open("ab") as output:
            options: dict[str, Any] = {"cwd": cwd, "env": env, "stdin": stdin, "stdout": output, "stderr": output}
            self._group = _SystemGroup(command, options, pass_fds, uses_sigio=can_fork())
        self._leader = self._group.leader
        self.pid = self._leader.pid

    def send(self, message: bytes) -> None:
        assert self._leader.stdin is not None
        with contextlib.suppress(OSError):  # it has ended, which its status will show
            self._leader.stdin.write(message)
            self._leader.stdin.flush()

    def end_input(self) -> None:
        if self._leader.stdin is not None:
            with contextlib.suppress(OSError):
                self._leader.stdin.close()

    def wait(self, seconds: float) -> int | None:
        """The exit status, or None if it is still running after that long."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._leader.wait(seconds)
        return self._leader.returncode

    def status_after(self, seconds: float) -> int | None:
        """Like `wait`, but it sleeps the whole time, which costs less."""
        time.sleep(seconds)
        return self._leader.poll()

    def processes(self) -> "list[psutil.Process]":
        import psutil

        try:
            leader = psutil.Process(self.pid)
            return [leader, *leader.children(recursive=True)]
        except psutil.Error:
            return []

    def interrupt(self) -> None:
        """As Ctrl-C would, so that fixtures can clean up."""
        if self._leader.poll() is None:
            with contextlib.suppress(OSError):
                self._group.interrupt()
                self.wait(_SECONDS_TO_CLEAN_UP)

    def kill(self) -> None:
        self._group.kill()
        self._leader.wait()

    def close(self) -> None:
        self.kill()
        self.end_input()
        self._group.close()
