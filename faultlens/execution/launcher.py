"""The launcher: starts and ends the processes of a test run. It is the only code that knows the operating system."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from faultlens.execution.sandbox import Sandbox
from faultlens.execution.workspace import Workspace

_SECONDS_TO_CLEAN_UP = 3.0


def can_fork() -> bool:
    """Windows has no fork, and macOS's system libraries are not safe after one."""
    return sys.platform == "linux"


def has_namespaces() -> bool:
    return sys.platform == "linux"


class ProcessGroup:
    """A process and its descendants, started so that they can always be ended together."""

    def __init__(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path, pass_fds: Sequence[int]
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
        self.pid = self._leader.pid
        if self._lifeline:
            _end_group_when_closed(self._lifeline[0], self.pid)

    def wait(self, seconds: float) -> int | None:
        """The exit status, or None if it is still running after that long."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._leader.wait(seconds)
        return self._leader.returncode

    def status_after(self, seconds: float) -> int | None:
        """Like `wait`, but it sleeps the whole time, which costs less."""
        time.sleep(seconds)
        return self._leader.poll()

    def interrupt(self) -> None:
        """As Ctrl-C would, so that fixtures can clean up."""
        if sys.platform != "win32" and self._leader.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGINT)
            self.wait(_SECONDS_TO_CLEAN_UP)

    def kill(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        elif self._leader.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.pid)], capture_output=True)
        self._leader.wait()

    def close(self) -> None:
        self.kill()
        self._drop_lifeline()

    def _drop_lifeline(self) -> None:
        for descriptor in self._lifeline:
            os.close(descriptor)
        self._lifeline = ()


class ForkPipes:
    """The two pipes to a fork server: requests go out, and the exit status of each fork comes back."""

    def __init__(self) -> None:
        (their_input, self._requests), (self._statuses, their_output) = os.pipe(), os.pipe()
        self.their_ends = [their_input, their_output]
        self._open = [*self.their_ends, self._requests, self._statuses]

    def handed_over(self) -> None:
        self._close(self.their_ends)

    def send(self, request: bytes) -> None:
        with contextlib.suppress(BrokenPipeError), open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(request)

    def status_after(self, seconds: float) -> int | None:
        """The fork's exit status as soon as it comes. If the server itself has died, it is as if killed."""
        waiting = select.poll()
        waiting.register(self._statuses, select.POLLIN)
        if not waiting.poll(1000 * seconds):
            return None
        try:
            return int(os.read(self._statuses, 100))
        except ValueError:
            return -signal.SIGKILL

    def close(self) -> None:
        """The server ends when it sees that."""
        self._close(list(self._open))

    def _close(self, descriptors: list[int]) -> None:
        for descriptor in descriptors:
            self._open.remove(descriptor)
            os.close(descriptor)


@dataclass(frozen=True)
class Launcher:
    """Starts processes in the project's root or, given a workspace and a sandbox, in that copy of it."""

    root: Path
    confinement: tuple[Workspace, Sandbox] | None = None

    def start(self, command: list[str], env: dict[str, str], folder: Path, descriptors: Sequence[int]) -> ProcessGroup:
        """Its output goes to `log` in `folder`. Beside the copy, that folder is all that confined code may write to."""
        cwd = self.root
        if self.confinement is not None:
            workspace, sandbox = self.confinement
            cwd, env = workspace.root, sandbox.environment(env, workspace, folder)
            command = sandbox.wrap(command, workspace, folder)
        return ProcessGroup(command, cwd=cwd, env=env, log=folder / "log", pass_fds=descriptors)

    def abort(self, group: ProcessGroup, events: Path, *, at_once: bool) -> bool:
        """End the process that writes `events`, which leaves its stack unless `at_once`. False if it was gone."""
        is_in_namespace = self.confinement is not None and self.confinement[1].kind != "guard"
        pid = _first_holder(group, events) if is_in_namespace else int(events.stem)
        if pid is None:
            return False
        try:
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM) if at_once else signal.SIGABRT)
        except OSError:
            return False
        return True


def ran_out_of_cpu_time(status: int | None) -> bool:
    """A sandbox reports a signal as a shell does, by adding 128."""
    return sys.platform != "win32" and status in (-signal.SIGPROF, 128 + signal.SIGPROF)


def kill_strays(variable: str, value_prefix: str) -> None:
    """End the processes that have left their group but still carry our variable."""
    import psutil

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(variable, "").startswith(value_prefix):
                process.kill()


def _first_holder(group: ProcessGroup, file: Path) -> int | None:
    """The file is named for a pid inside the sandbox, which out here would be some other process."""
    import psutil

    holders = []
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(group.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):
                if any(opened.path == str(file) for opened in process.open_files()):
                    holders.append((process.create_time(), process.pid))  # the later ones are its forks
    return min(holders)[1] if holders else None


def _end_group_when_closed(read_end: int, group: int) -> None:
    """Have the kernel signal the group when the pipe's writer goes, which it does even if we are killed."""
    import fcntl

    with contextlib.suppress(OSError):
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
