"""What faultlens detects about a project, and what stands in the way of running its tests."""

from collections import Counter
from dataclasses import dataclass

from faultlens.base.errors import FaultlensError
from faultlens.base.text import counted
from faultlens.execution.interpreter import Installation, Interpreter, describe_installation, find_interpreter
from faultlens.execution.runners import PYTEST, choose_runner
from faultlens.execution.sandbox.advice import how_to_get_a_better_one, what_gets_through
from faultlens.execution.sandbox.choosing import choose_sandbox
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.workspace import Inventory
from faultlens.project import git
from faultlens.project.discovery import discover
from faultlens.project.root import Project, StrPath

_OLDEST_PYTHON = (3, 9)
_PLUGINS = ("pytest-xdist", "pytest-cov")


@dataclass(frozen=True)
class Checkup:
    """What `doctor` has found."""

    facts: dict[str, str]
    problems: list[str]


def check_up(project: Project, python: StrPath | None) -> Checkup:
    found = discover(project)
    source = project.source_files(found.files)
    tests = sorted(set(found.files).difference(source))
    interpreter = find_interpreter(project.root, python)
    has_history = git.head(project.root) is not None
    facts = {
        "root": f"{project.root} ({f'has {project.marker}' if project.marker else 'nothing marks a root'})",
        "source": _summary(source),
        "tests": _summary(tests),
        "git": "recent changes count as evidence" if has_history else "no history to read, so no evidence from changes",
        "timeout": f"{project.settings.test_timeout:g} s for each test",
    }
    problems = list(found.skipped)
    if not source:
        problems.append('No source file was found. Name its folders in [tool.faultlens]: source = ["src"]')
    about_python = _about_python(project, interpreter)
    return Checkup(facts | about_python.facts, problems + about_python.problems)


def _summary(paths: list[str]) -> str:
    places = Counter("/".join(path.split("/")[: 2 if path.startswith("src/") else 1]) for path in paths)
    listed = ", ".join(place for place, _ in places.most_common(6))
    if len(places) > 6:
        listed += ", …"
    return f"{counted(len(paths), 'file')}: {listed}" if paths else "none"


def _about_python(project: Project, interpreter: Interpreter) -> Checkup:
    python, runner = interpreter.path, choose_runner(project, interpreter, None, ())
    try:
        installation = describe_installation(interpreter, project.root, PYTEST, "coverage", *_PLUGINS)
    except FaultlensError:
        return Checkup({"python": str(python)}, [f"{python} does not run as Python. Name another with --python."])
    version, packages = installation.version, installation.packages
    plugins = [f"{name} {packages[name]}" for name in _PLUGINS if name in packages]
    older_tracer = "coverage.py's C tracer" if "coverage" in packages else "sys.settrace (coverage.py's is faster)"
    origin = "--python" if interpreter.origin.startswith("at ") else interpreter.origin
    facts = {
        "python": f"{'.'.join(map(str, version))} at {python} ({origin})",
        "pytest": ", with ".join([packages.get(PYTEST, "not installed"), *plugins]),
        "tracer": "sys.monitoring" if version >= (3, 12) else older_tracer,
    }
    problems = []
    if version < _OLDEST_PYTHON:
        problems.append("The tests need Python 3.9 or newer. Name such an interpreter with --python.")
    if runner.name != PYTEST:
        facts["runner"] = " ".join(["python", runner.spelled, *runner.arguments])
    elif PYTEST not in packages:
        problems.append(f"pytest is missing. Run `{python} -m pip install pytest`, or name another with --python.")
    return Checkup(facts | _about_the_sandbox(project, installation), problems)


def _about_the_sandbox(project: Project, installation: Installation) -> dict[str, str]:
    try:
        inventory = Inventory(project.root)
    except FaultlensError as error:
        return {"sandbox": f"not tried: {error.cause}"}
    sandbox = choose_sandbox(installation, inventory, Permissions())
    name = f"landlock, level {sandbox.landlock_level}" if sandbox.kind == "landlock" else sandbox.kind
    facts = {
        "sandbox": "none, only a guard against accidents" if sandbox.kind == "guard" else f"{name} (self-test passed)",
        "gaps": f"it does not stop {'; '.join(what_gets_through(sandbox))}",
    }
    if advice := how_to_get_a_better_one(sandbox):
        facts |= {"why": "; ".join(sandbox.refusals), "better": advice}
    return facts
