"""What every function that runs tests needs: the project, the interpreter and pytest's arguments."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from faultlens.engine.errors import FaultlensError
from faultlens.engine.project import Project, is_test_name
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.supervisor import Supervisor
from faultlens.execution.watching import Progress

StrPath = str | os.PathLike[str]

_OPTIONS_WITH_TEXT = ("-k", "-m", "-p", "-o", "-n", "-W")


def quietly(_message: str) -> None:
    """Progress that goes nowhere."""


def make_supervisor(
    project: Project,
    path: StrPath,
    pytest_args: Sequence[str],
    python: StrPath | None,
    test_timeout: float | None,
    progress: Progress,
) -> Supervisor:
    if isinstance(pytest_args, str):
        raise FaultlensError("pytest_args is one string.", 'Give a list, such as ["-k", "slow"].')
    if test_timeout is not None and not 0 < test_timeout < math.inf:
        raise FaultlensError(f"The test timeout is {test_timeout}.", "Give a number of seconds above 0.")
    arguments = [*_selection(project, path), *_seen_from_root(project.root, [os.fspath(arg) for arg in pytest_args])]
    timeout = test_timeout or project.settings.test_timeout
    return Supervisor(project, find_interpreter(project.root, python), arguments, timeout, progress)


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
    """pytest runs in the root, while paths are typed relative to the working folder."""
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
