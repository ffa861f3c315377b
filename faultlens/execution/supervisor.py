"""Starts the runner with the probe, first for all tests and then for any that must run again."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, Self

from faultlens.base.errors import FaultlensError
from faultlens.execution.file_table import survey_files, write_for_probe
from faultlens.execution.interpreter import Interpreter
from faultlens.execution.probe.faultlens_probe import FOLDER_VARIABLE, OWNER_VARIABLE
from faultlens.execution.processes import ProcessGroup, kill_strays
from faultlens.execution.project_paths import ProjectPaths
from faultlens.execution.results import Results, read_results
from faultlens.execution.runners import Runner
from faultlens.execution.runs import FileTable
from faultlens.execution.watching import Execution, Progress
from faultlens.project.root import Project

PROBE_FOLDER = Path(__file__).with_name("probe")
_SECONDS_TO_EXIT = 10.0  # after its summary, pytest may still be held by a thread that a test left running


def probe_environment(folder: Path) -> dict[str, str]:
    env = {"PYTHONHASHSEED": "0", **os.environ}  # or sets would be in another order when a test runs again
    env.pop(OWNER_VARIABLE, None)
    env[FOLDER_VARIABLE] = str(folder)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(PROBE_FOLDER), env.get("PYTHONPATH"))))
    return env


@dataclass(frozen=True)
class _Spare:
    group: ProcessGroup
    requests: BinaryIO


class Supervisor:
    """Use it in a `with`: at the end of that, no process and no file of its own is left."""

    _execution_type = Execution

    def __init__(
        self, project: Project, python: Interpreter, runner: Runner, timeout: float, progress: Progress
    ) -> None:
        self.project = project
        self.python = python
        self.timeout = timeout
        self.progress = progress
        table, self.warnings = self._survey()
        # A runner's script is on every stack, and is no suspect.
        self.table = FileTable(tuple(file for file in table.files if file.path != runner.name))
        self.paths = ProjectPaths(project.root, [file.path for file in self.table.files])
        self.uncollectable: list[str] = []  # files that hang or crash when they are imported
        self.runner = runner
        self._executions = 0
        self._seed: object = None
        self._groups: list[ProcessGroup] = []
        self._spare: _Spare | None = None
        self._may_fork = sys.platform == "linux"

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True)
        write_for_probe(self.table, self.project.root, Path(self._scratch.name, "files"))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._dismiss_spare()
            else:
                for group in self._groups:
                    group.interrupt()
        finally:
            for group in self._groups:
                group.kill()
            if self._spare is not None:
                with contextlib.suppress(OSError):
                    self._spare.requests.close()
            if error is not None:
                kill_strays(FOLDER_VARIABLE, self._scratch.name)
            self._scratch.cleanup()

    @property
    def has_spare(self) -> bool:
        return self._spare is not None

    def run_all(self) -> Results:
        results = self._start_runner(self._plan(self.timeout), with_spare=self._may_fork, progress=self.progress)
        self._seed = results.execution.fact("collected").get("seed")
        return results

    def run_again(self, ids: Sequence[str], timeout: float, *, fresh: bool = False, **extras: Any) -> Results:
        """Run just these tests, in this order, in a process that has run no test before."""
        plan = self._plan(timeout) | {"repeat": True} | extras
        if not fresh and self._may_fork and self._spare is None:
            self._start_runner(plan, with_spare=True)
            self._may_fork = self._spare is not None
        plan["only"] = list(ids)
        if fresh or self._spare is None:
            return self._start_runner(plan, with_spare=False)
        return self._ask_spare(self._spare, plan) or self._start_runner(plan, with_spare=False)

    def stop_forking(self) -> None:
        self._may_fork = False
        self._dismiss_spare()

    def _survey(self) -> tuple[FileTable, list[str]]:
        return survey_files(self.project)

    def _plan(self, timeout: float) -> dict[str, Any]:
        return {"timeout": timeout, "repeat": False, "only": None, "skip": self.uncollectable, "seed": self._seed}

    def _new_execution(self, plan: dict[str, Any]) -> Execution:
        self._executions += 1
        folder = Path(self._scratch.name, str(self._executions))
        folder.mkdir()
        (folder / "plan").write_text(json.dumps(plan), "ascii")
        (folder / "log").touch()
        return self._execution_type(folder, plan["timeout"])

    def _start_runner(self, plan: dict[str, Any], *, with_spare: bool, progress: Progress | None = None) -> Results:
        with contextlib.ExitStack() as pipe:
            receiver = None
            if with_spare:
                receiver, sender = os.pipe()
                pipe.callback(os.close, receiver)
                requests = pipe.enter_context(open(sender, "wb"))
            execution = self._new_execution(plan | {"requests": receiver})
            runner = self.runner.for_later_runs() if plan["repeat"] else self.runner
            group = self._spawn(runner, execution.folder, [] if receiver is None else [receiver])
            execution.watch(group.status, progress)
            if execution.fact("serving") and execution.status is None and not execution.went_silent:
                self._spare = _Spare(group, open(os.dup(requests.fileno()), "wb"))  # noqa: SIM115
        if self._spare is None or self._spare.group is not group:
            self._end(group)
        return self._results(execution)

    def _spawn(self, runner: Runner, folder: Path, descriptors: list[int]) -> ProcessGroup:
        env = probe_environment(folder)
        try:
            group = self._launch(runner.command(self.python.path, "record"), env, folder, descriptors)
        except OSError as error:
            raise FaultlensError(
                f"Cannot start {self.python.path}: {error.strerror}.", "Name a working interpreter with --python."
            ) from None
        self._groups.append(group)
        return group

    def _launch(self, command: list[str], env: dict[str, str], folder: Path, descriptors: list[int]) -> ProcessGroup:
        return ProcessGroup(command, cwd=self.project.root, env=env, log=folder / "log", pass_fds=descriptors)

    def _ask_spare(self, spare: _Spare, plan: dict[str, Any]) -> Results | None:
        execution = self._new_execution(plan)

        def status() -> int | None:
            with contextlib.suppress(FileNotFoundError, ValueError):
                return int((execution.folder / "status").read_text())
            return spare.group.status()

        with contextlib.suppress(BrokenPipeError):
            spare.requests.write(json.dumps(str(execution.folder)).encode() + b"\n")
            spare.requests.flush()
            execution.watch(status)
        if execution.went_silent or not execution.fact("hello"):
            self.stop_forking()
            return None
        return self._results(execution)

    def _results(self, execution: Execution) -> Results:
        if any(worker.running for worker in execution.workers):  # a killed test has stopped none of its children
            kill_strays(OWNER_VARIABLE, f"{execution.folder}{os.sep}")
        return read_results(execution, self.paths)

    def _dismiss_spare(self) -> None:
        if self._spare is not None:
            with contextlib.suppress(OSError):
                self._spare.requests.close()
            self._end(self._spare.group)
            self._spare = None

    def _end(self, group: ProcessGroup) -> None:
        group.wait(_SECONDS_TO_EXIT)
        group.kill()
        self._groups.remove(group)
