"""Processes of pytest that are started ahead of time, so that a run does not wait for pytest and libraries to load."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from faultlens.engine.cache.workers import usable_cores
from faultlens.execution.launcher.fork_pipes import ForkPipes
from faultlens.execution.launcher.process_group import ProcessGroup, can_fork
from faultlens.execution.options import TestCommand
from faultlens.execution.probe.faultlens_probe import STANDBY_VARIABLE
from faultlens.execution.runners import PROBE_PLUG_IN, PYTEST

_LARGEST_POOL = 3


@dataclass(frozen=True)
class WaitingRunner:
    """A pytest that has run no code of the project, and goes on when it is released."""

    command: list[str]  # that it stands for
    group: ProcessGroup
    pipes: ForkPipes | None = None

    def release(self, folder: Path, *, takes_requests: bool) -> ProcessGroup:
        """Let it run, with its records in `folder`."""
        self.group.send(json.dumps([self.command, str(folder / "first"), str(folder / "log")]).encode() + b"\n")
        if not takes_requests:
            self.group.end_input()
        return self.group

    def close(self) -> None:
        self.group.close()
        if self.pipes is not None:
            self.pipes.close()


def as_waiting(
    command: list[str], env: Mapping[str, str], libraries: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The command and the variables with which such a process starts."""
    position, own = command.index(PROBE_PLUG_IN), env.get("PYTEST_PLUGINS")
    variables = {
        **env,
        "PYTEST_PLUGINS": ",".join(filter(None, ("faultlens_probe.standby", own))),
        STANDBY_VARIABLE: json.dumps([list(libraries), own]),
    }
    return command[: position - 1] + command[position + 1 :], variables


class Standby:
    """Holds at most one, for the next session in the project itself. Call `close` at the end."""

    def __init__(self) -> None:
        self._waiting: WaitingRunner | None = None
        self._libraries: dict[str, None] = {}

    def prepare(self, command: TestCommand, env: Mapping[str, str], libraries: Collection[str]) -> None:
        """`libraries` are to be imported, as are those that were named before."""
        self.close()
        if command.runner.name != PYTEST:
            return
        self._libraries |= dict.fromkeys(libraries)
        whole = command.runner.command(command.python.path, explains_failures=True)
        words, variables = as_waiting(whole, env, self._libraries)
        pipes = ForkPipes() if can_fork() else None
        descriptors, root = pipes.their_ends if pipes else (), command.project.root
        try:
            group = ProcessGroup(
                words, cwd=root, env=variables, log=Path(os.devnull), pass_fds=descriptors, takes_input=True
            )
        except OSError:  # the next run will say why
            if pipes is not None:
                pipes.close()
            return
        self._waiting = WaitingRunner(whole, group, pipes)

    def take(self, command: list[str]) -> WaitingRunner | None:
        """The process, if it is for this command and still waits. It is then the caller's to release and to end."""
        if self._waiting is None or self._waiting.command != command or self._waiting.group.wait(0) is not None:
            return None
        taken, self._waiting = self._waiting, None
        return taken

    def close(self) -> None:
        if self._waiting is not None:
            self._waiting.close()
            self._waiting = None


@dataclass
class WarmPool:
    """Where there is no fork: those that wait for the next runs of one session, each with its folder.

    The next run is taken to be like the last one. The pool grows by one with each run that bears this out.
    """

    _waiting: list[tuple[WaitingRunner, Path]] = field(default_factory=list)
    _kind: object = None
    _runs_of_that_kind: int = 0

    def take(self, kind: object) -> tuple[WaitingRunner, Path] | None:
        """`kind` is all that a process has read by the time that it waits. Those of another kind are ended."""
        if kind != self._kind:
            self.close()
            self._kind, self._runs_of_that_kind = kind, 0
        self._runs_of_that_kind += 1
        if self._waiting and self._waiting[0][0].group.wait(0) is not None:  # it could not start
            self.close()
        return self._waiting.pop(0) if self._waiting else None

    @property
    def room(self) -> int:
        return min(self._runs_of_that_kind, usable_cores() - 1, _LARGEST_POOL) - len(self._waiting)

    def add(self, runner: WaitingRunner, folder: Path) -> None:
        self._waiting.append((runner, folder))

    def close(self) -> None:
        while self._waiting:
            self._waiting.pop()[0].close()
