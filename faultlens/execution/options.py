"""What every function that runs tests needs: the project, the interpreter and the runner."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.runners import PYTEST, Runner, choose_runner
from faultlens.execution.supervisor import Supervisor
from faultlens.execution.watching import Progress
from faultlens.project.root import Project, StrPath, is_test_name

_OPTIONS_WITH_TEXT = ("-k", "-m", "-p", "-o", "-n", "-W")


def quietly(_message: str) -> None:
    """Progress that goes nowhere."""


@dataclass(frozen=True)
class RunOptions:
    """How the caller wants the tests run."""

    arguments: Sequence[str] = ()
    python: StrPath | None = None
    timeout: float | None = None
    runner: StrPath | None = None

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str):
            raise FaultlensError("pytest_args is one string.", 'Give a list, such as ["-k", "slow"].')
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise FaultlensError(f"The test timeout is {self.timeout}.", "Give a number of seconds above 0.")

    def refuse_if_set(self) -> None:
        if self.arguments or self.runner:
            given = "the arguments for pytest" if self.runner is None else "--runner"
            raise FaultlensError(f"No tests will run, so {given} would do nothing.", "Leave that out.")

    def seen_from(self, root: Path) -> "RunOptions":
        """Tests run in the root, while paths are typed relative to the working folder."""
        runner = None if self.runner is None else os.fspath(self.runner)
        if runner and runner.endswith(".py") and os.path.isfile(runner):
            runner = Path(os.path.relpath(Path(runner).resolve(), root)).as_posix()
        python = os.path.abspath(self.python) if self.python and os.path.exists(self.python) else self.python
        arguments = _seen_from_root(root, [os.fspath(argument) for argument in self.arguments])
        return replace(self, arguments=arguments, python=python, runner=runner)


def make_supervisor(project: Project, path: StrPath, testing: RunOptions, progress: Progress) -> Supervisor:
    python, runner = find_interpreter(project.root, testing.python), runner_for(project, testing)
    if runner.name == PYTEST:
        runner = replace(runner, arguments=[*_selection(project, path), *runner.arguments])
    return Supervisor(project, python, runner, testing.timeout or project.settings.test_timeout, progress)


def runner_for(project: Project, testing: RunOptions) -> Runner:
    python, seen = find_interpreter(project.root, testing.python), testing.seen_from(project.root)
    return choose_runner(project, python, os.fspath(seen.runner) if seen.runner else None, seen.arguments)


def _selection(project: Project, path: StrPath) -> list[str]:
    """A path inside the project that holds tests narrows the run to them. The working folder never does."""
    target = Path(path).resolve()
    if target in (project.root, Path.cwd().resolve()):
        return []
    if target.is_dir():
        holds_tests = any(is_test_name(file.name) and file.name != "conftest.py" for file in target.rglob("*test*.py"))
    else:
        holds_tests = is_test_name(target.name) and target.name != "conftest.py"
    return [os.path.join(".", target.relative_to(project.root))] if holds_tests else []


def _seen_from_root(root: Path, arguments: list[str]) -> list[str]:
    working = Path.cwd().resolve()
    if working == root:
        return arguments
    moved = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        option = "--ignore=" if argument.startswith("--ignore=") else ""
        file, separator, test = argument.removeprefix(option).partition("::")
        is_path = file and not file.startswith("-") and previous not in _OPTIONS_WITH_TEXT
        if is_path and os.path.exists(working / file) and (working.is_relative_to(root) or not (root / file).exists()):
            argument = option + os.path.relpath(working / file, root) + separator + test
        moved.append(argument)
    return moved
