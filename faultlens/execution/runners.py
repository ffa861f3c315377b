"""What runs the tests: pytest, a module or script that is built on unittest, or the probe for a plain program."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.execution.interpreter import Interpreter, describe_installation
from faultlens.execution.probe.faultlens_probe.protocol import CommandLine
from faultlens.project.discovery import discover
from faultlens.project.root import Project, is_test_name
from faultlens.project.sources import UnusableSource, read_bytes

PYTEST, PROGRAM = "pytest", "the program"
PROBE_PLUG_IN = "faultlens_probe.plugin"

# The working folder leaves the path first, so that no file of the project stands in for a module that the probe needs.
_START_PROGRAM = """import sys
sys.path = sys.path[sys.path[0] == "":]
modules_at_start = set(sys.modules)
from faultlens_probe.program_main import main
main(modules_at_start)
"""

_DJANGO_SCRIPTS = ("runtests.py", "tests/runtests.py", "manage.py")  # where its manual puts them
_IMPORTS_PYTEST = re.compile(rb"^[ \t]*(?:import|from) pytest\b", re.MULTILINE)


@dataclass(frozen=True)
class Runner:
    """A test runner with its arguments."""

    name: str = PYTEST  # a module, or the path of a script from the project's root
    arguments: Sequence[str] = ()
    programs: Sequence[CommandLine] = ()  # the commands that stand in for tests, where the name is PROGRAM

    @property
    def spelled(self) -> str:
        """As it is typed after `python`."""
        if self.programs:
            return self.programs[0].id
        return self.name if self.name.endswith(".py") else f"-m {self.name}"

    def for_later_runs(self) -> "Runner":
        """Once it has started, a test database in its way is one that a killed run of ours has left behind."""
        if Path(self.name).name != "manage.py" or "--noinput" in self.arguments:
            return self
        return replace(self, arguments=(*self.arguments, "--noinput"))

    def moved(self, old_root: Path, new_root: Path) -> "Runner":
        """For a copy of the project that lies elsewhere."""
        old, new = f"{old_root}{os.sep}", f"{new_root}{os.sep}"

        def in_copy(arguments: Sequence[str]) -> list[str]:
            return [argument.replace(old, new) for argument in arguments]

        programs = [program._replace(arguments=in_copy(program.arguments)) for program in self.programs]
        return replace(self, arguments=in_copy(self.arguments), programs=programs)

    def command(self, python: Path, *, explains_failures: bool) -> list[str]:
        if self.programs:
            return [str(python), "-c", _START_PROGRAM]
        if self.name != PYTEST:
            return [str(python), "-m", "faultlens_probe.unittest_main", self.name, *self.arguments]
        # The probe takes exceptions as objects, so pytest's slow rendering of them would be wasted.
        options = ["-p", PROBE_PLUG_IN, "--tb=native"]
        if not explains_failures:
            options.append("--assert=plain")
        return [str(python), "-m", PYTEST, *options, *self.arguments]


def choose_runner(project: Project, python: Interpreter, name: str | None, arguments: Sequence[str]) -> Runner:
    """With no name it is pytest, unless that is not installed and the tests have no need of it."""
    root = project.root
    if name is None:
        name = PYTEST if _wants_pytest(project, python) else _unittest_runner(root)
    if name.endswith(".py"):
        if not (root / name).is_file():
            raise FaultlensError(f"There is no runner {name} in {root}.", "Give the path of the script.")
    elif not all(part.isidentifier() for part in name.split(".")):
        raise FaultlensError(
            f"--runner {name!r} is neither a module nor a .py file.",
            "Its arguments go after `--`, as in: --runner manage.py -- test shop",
        )
    if name != PYTEST and re.search(r"--parallel\b(?![= ]1\b)", " ".join(arguments)):
        raise FaultlensError(f"Tests that {name} runs with --parallel cannot be recorded.", "Leave that option out.")
    if Path(name).name == "manage.py" and "test" not in arguments:
        arguments = ["test", *arguments]
    if name == "unittest" and not arguments:  # its discovery enters only packages
        for folder in ("test", "tests"):
            if (root / folder).is_dir() and not (root / folder / "__init__.py").exists():
                arguments = ["discover", "-s", folder]
    return Runner(name, tuple(arguments))


def _unittest_runner(root: Path) -> str:
    return next((script for script in _DJANGO_SCRIPTS if b"django" in _content(root, script)), "unittest")


def _wants_pytest(project: Project, python: Interpreter) -> bool:
    """The cheapest signs come first."""
    if any(python.path.with_name(name).exists() for name in ("pytest", "pytest.exe")):
        return True
    tests = [path for path in discover(project).files if is_test_name(path)]
    if any(path.endswith("conftest.py") for path in tests):
        return True
    texts = [_content(project.root, path) for path in tests]
    if any(map(_IMPORTS_PYTEST.search, texts)) or not any(b"TestCase" in text for text in texts):
        return True
    with contextlib.suppress(FaultlensError):  # running the tests will say what is wrong with it
        return PYTEST in describe_installation(python, project.root, PYTEST).packages
    return True


def _content(root: Path, path: str) -> bytes:
    try:
        return read_bytes(root, path)
    except UnusableSource:
        return b""
