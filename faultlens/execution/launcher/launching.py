"""Where and how the processes of a session start."""

import contextlib
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.execution.launcher.memory_meter import MemoryMeter
from faultlens.execution.launcher.process_group import ProcessGroup, can_fork
from faultlens.execution.probe.faultlens_probe.protocol import OUT_OF_CPU_TIME
from faultlens.execution.sandbox.confining import Sandbox
from faultlens.execution.workspace import Workspace


@dataclass(frozen=True)
class Launcher:
    """Starts processes in the project's root or, given a workspace and a sandbox, in that copy of it."""

    root: Path
    confinement: tuple[Workspace, Sandbox] | None = None

    def start(
        self,
        command: list[str],
        env: dict[str, str],
        folder: Path,
        descriptors: Sequence[int] = (),
        *,
        takes_input: bool = False,
    ) -> ProcessGroup:
        """Its output goes to `log` in `folder`. Beside the copy, that folder is all that confined code may write to."""
        cwd, program = self.root, command[0]
        if self.confinement is not None:
            workspace, sandbox = self.confinement
            cwd, env = workspace.root, sandbox.environment(env, workspace, folder)
            command = sandbox.wrap(command, workspace, folder)
        try:
            return ProcessGroup(
                command, cwd=cwd, env=env, log=folder / "log", pass_fds=descriptors, takes_input=takes_input
            )
        except OSError as error:
            raise FaultlensError(
                f"Cannot start {program}: {error.strerror}.", "Name a working interpreter with --python."
            ) from None

    def meter_for(self, group: ProcessGroup) -> MemoryMeter | None:
        """Only changed code has a limit, and on Linux the kernel holds it to that."""
        return None if self.confinement is None or can_fork() else MemoryMeter(group)

    def abort(self, group: ProcessGroup, events: Path, *, at_once: bool) -> bool:
        """End the process that writes `events`, which leaves its stack unless `at_once`. False if it was gone."""
        is_in_namespace = self.confinement is not None and self.confinement[1].can_mount
        pid = _first_holder(group, events) if is_in_namespace else int(events.stem)
        # Windows soon gives the id of a dead process to another.
        if pid is None or (sys.platform == "win32" and pid not in [process.pid for process in group.processes()]):
            return False
        try:
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM) if at_once else signal.SIGABRT)
        except OSError:
            return False
        return True


def ran_out_of_cpu_time(status: int | None) -> bool:
    return status == OUT_OF_CPU_TIME or (sys.platform != "win32" and status == -signal.SIGPROF)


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
    for process in group.processes():
        with contextlib.suppress(psutil.Error, OSError):
            if any(opened.path == str(file) for opened in process.open_files()):
                holders.append((process.create_time(), process.pid))  # the later ones are its forks
    return min(holders)[1] if holders else None
