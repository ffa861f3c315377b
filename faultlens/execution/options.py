"""From the caller's options to the command that runs a project's tests."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import real_path, relative_where_possible
from faultlens.execution.interpreter import Interpreter, find_interpreter
from faultlens.execution.programs import read_programs
from faultlens.execution.runners import PROGRAM, Runner, choose_runner
from faultlens.project.root import Project, StrPath

Progress = Callable[[str], None]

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
    program: str | None = None  # a command line to run in place of tests
    expect: str | None = None  # text that it must print
    passing: Sequence[str] = ()  # command lines with which the program works

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str):
            raise FaultlensError("pytest_args is one string.", 'Give a list, such as ["-k", "slow"].')
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise FaultlensError(f"The test timeout is {self.timeout}.", "Give a number of seconds above 0.")
        if isinstance(self.passing, str) or not all(
            isinstance(one, str) for one in (self.program or "", *self.passing)
        ):
            raise FaultlensError(
                "run takes one command line, and passing a list of them.",
                'Give run="bill.py 0", passing=["bill.py 2"].',
            )
        if self.program is None and (self.expect is not None or self.passing):
            given = "--passing" if self.passing else "--expect"
            raise FaultlensError(f"{given} needs a program to run.", "Add --run 'SCRIPT ARGS'.")
        if self.program is not None and (self.arguments or self.runner):
            raise FaultlensError(
                "--run takes the place of tests, so --runner and arguments after `--` would do nothing.",
                "Put the program's arguments inside the quotes, as in --run 'bill.py 12'.",
            )
        if self.expect == "":
            raise FaultlensError("--expect is empty.", "Give text that the program should print.")

    def refuse_if_set(self) -> None:
        if self.program is not None:
            raise FaultlensError(
                "--run runs a program, and --from, --coverage and --no-tests run nothing.", "Leave one out."
            )
        if self.arguments or self.runner:
            given = "the arguments for pytest" if self.runner is None else "--runner"
            raise FaultlensError(f"No tests will run, so {given} would do nothing.", "Leave that out.")

    def seen_from(self, root: Path) -> "RunOptions":
        """Tests run in the root, while paths are typed relative to the working folder."""
        runner = None if self.runner is None else os.fspath(self.runner)
        if runner and runner.endswith(".py") and os.path.isfile(runner):
            runner = relative_where_possible(real_path(runner), root)
        python = os.path.abspath(self.python) if self.python and os.path.exists(self.python) else self.python
        arguments = _seen_from_root(root, [os.fspath(argument) for argument in self.arguments])
        return replace(self, arguments=arguments, python=python, runner=runner)


@dataclass(frozen=True)
class TestCommand:
    """What runs a project's tests."""

    project: Project
    python: Interpreter
    runner: Runner
    timeout: float  # for each test
    focus: str | None = None  # a path in the project: if pytest finds test files there, only those run


def command_for(project: Project, path: StrPath, options: RunOptions) -> TestCommand:
    """A `path` that holds tests narrows the run to them. The working folder never does."""
    python, seen = find_interpreter(project.root, options.python), options.seen_from(project.root)
    if options.program is None:
        runner = choose_runner(project, python, os.fspath(seen.runner) if seen.runner else None, seen.arguments)
    else:
        programs = read_programs(project.root, python.path, options.program, options.expect, options.passing)
        runner = Runner(PROGRAM, programs=programs)
    target = real_path(path)
    focus = None if target in (project.root, Path.cwd().resolve()) else os.path.relpath(target, project.root)
    return TestCommand(project, python, runner, options.timeout or project.settings.test_timeout, focus)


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
            argument = option + relative_where_possible(working / file, root) + separator + test
        moved.append(argument)
    return moved
