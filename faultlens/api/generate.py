"""`faultlens.generate`: from a task and its tests to a verified module, through the loop of `fix`."""

import contextlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from faultlens.api.generate_result import conclude
from faultlens.api.generate_setup import Tests, check_output, copy_neighbours, place_module, read_tests, runnable
from faultlens.api.models import connect
from faultlens.api.rule_choice import chosen_rules
from faultlens.api.testing import RunOptions, make_supervisor, quietly
from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace, open_trace
from faultlens.engine.edits import write_source
from faultlens.execution.confinement import Confinement
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.runners import PYTEST, Runner
from faultlens.execution.watching import Progress
from faultlens.llm.code import Code
from faultlens.llm.options import AnyModel
from faultlens.project.discovery import discover
from faultlens.project.root import Project, StrPath, find_project
from faultlens.project.settings import Settings
from faultlens.repair.for_tests import FailingTests
from faultlens.repair.linting import Linter
from faultlens.repair.loop import Work, run_loop
from faultlens.repair.proposers.coder import Coder
from faultlens.repair.verifier import Verifier
from faultlens.repair.versions import Version
from faultlens.results.repairs import Generation
from faultlens.rules.registry import installed_rules
from faultlens.rules.survey import Plan

_MOST_ATTEMPTS = 5


@dataclass(frozen=True, kw_only=True)
class Request:
    task: str
    tests: StrPath
    model: AnyModel
    output: StrPath | None
    python: StrPath | None
    test_timeout: float | None
    max_attempts: int
    allow_network: bool
    trace: StrPath | None


def generate(
    task: str,
    tests: StrPath,
    *,
    model: AnyModel,
    output: StrPath | None = None,
    python: StrPath | None = None,
    test_timeout: float | None = None,
    max_attempts: int = _MOST_ATTEMPTS,
    allow_network: bool = False,
    trace: StrPath | None = None,
) -> Generation:
    """Have `model` write a module that does `task`, which is text, and passes the tests in the file `tests`.

    It is saved as `output`, a new file, only if they all pass. Raises FaultlensError if it cannot do its job.
    """
    return write_module(Request(**locals()), quietly)


def write_module(request: Request, show: Progress) -> Generation:
    if not request.task.strip():
        raise FaultlensError("The task is empty.", "Say in it what the code must do.")
    if not 1 <= request.max_attempts <= _MOST_ATTEMPTS:
        raise FaultlensError(f"--max-attempts is {request.max_attempts}.", f"Give one from 1 to {_MOST_ATTEMPTS}.")
    if (connection := connect(request.model)) is None:
        raise FaultlensError("generate needs a model.", "Name one with --model BACKEND:NAME.")
    output = None if request.output is None else Path(request.output)
    tests, held = read_tests(Path(request.tests)), check_output(output) if output else None
    with contextlib.ExitStack() as cleanup:
        trace = cleanup.enter_context(open_trace(request.trace))
        trace.note("loop", "start", max_rounds=request.max_attempts, budget=0)
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True))
        confinement, tests_path, path = _confine(request, tests, Path(scratch).resolve())
        if confinement.sandbox.kind == "guard" and connection.options.needs_sandbox:
            raise FaultlensError(
                f"There is no sandbox here in which to run a model's code ({'; '.join(confinement.refusals)}).",
                "On Linux, install bubblewrap. Or add --no-sandbox, and it runs with your own rights.",
            )
        coder = Coder(
            client=connection.client(trace),
            retriever=connection.retriever,
            code=Code(confinement.project),
            task=request.task,
            tests=tests.source.text,
            path=path,
            max_attempts=request.max_attempts,
            show=show,
        )
        work = _work(confinement, coder, trace, show)
        reason = run_loop(work, FailingTests(confinement, lambda _run: ()), request.max_attempts)
        result = conclude(work, coder, tests, tests_path, confinement)
        if output and result.code is not None:
            result = _written(result, output, held)
        trace.note("loop", "stop", status=result.status, stop_reason=reason, attempts=result.candidates)
        return result


def _confine(request: Request, tests: Tests, scratch: Path) -> tuple[Confinement, str, str]:
    """With the paths of the tests and the module. Tests in a project run in a copy of it, and others by themselves."""
    file, project = Path(request.tests).resolve(), find_project(request.tests)
    python = find_interpreter(project.root, request.python).path
    if project.marker is None or file.suffix != ".py":
        project = Project(scratch / "task", Settings(), None)
        project.root.mkdir()
        (project.root / "pytest.ini").touch()
        copy_neighbours(file, project.root)
        file = project.root / "test_task.py"
    plain = make_supervisor(project, project.root, RunOptions((), python, request.test_timeout, PYTEST), quietly)
    tests_path = file.relative_to(project.root).as_posix()
    plain.runner = Runner(PYTEST, [f"./{tests_path}"])
    confinement = Confinement(plain, scratch / "copies", allow_network=request.allow_network)
    output = None if request.output is None else Path(request.output)
    path, unimported = place_module(project, tests, output, confinement.installation.import_path)
    confinement.inventory.add(tests_path, runnable(tests, path, unimported))
    confinement.inventory.add(path, b"")
    return confinement, tests_path, path


def _work(confinement: Confinement, coder: Coder, trace: Trace, show: Progress) -> Work:
    project, registry = confinement.project, installed_rules()
    trace.note("detect", "sandbox", kind=confinement.sandbox.kind, refusals=confinement.refusals)
    run = confinement.record({}, show)
    if not run.failing:
        raise FaultlensError(
            f"The tests pass or are skipped while {coder.path} is empty, so they cannot verify it.",
            "Add a test that calls the code, or name the module that they call with --output.",
        )
    for test in run.failing:
        if test.failure and test.failure.raised[0].error == "ModuleNotFoundError":
            raise FaultlensError(
                f"The tests need a module other than {coder.path}: {test.failure.summary}.",
                "Install it, name the interpreter that has it with --python, or name the new module with --output.",
            )
    plan = Plan(
        project=project,
        registry=registry,
        rules=chosen_rules(registry, project, None, ()),
        targets=[coder.path],
        context=sorted({*discover(project).files, coder.path}),
    )
    return Work(
        version=Version(project.root, {coder.path: b""}, {coder.path: b""}),
        run=run,
        proposers=(),
        verifier=Verifier(confinement.python, Linter(plan), confinement, trace, show),
        trace=trace,
        show=show,
        seconds_left=0,
        model=coder,
    )


def _written(result: Generation, output: Path, held: bytes | None) -> Generation:
    """If it cannot be saved, the code is still returned: it has been paid for."""
    assert result.code is not None
    try:
        write_source(output.parent, output.name, old=held, new=result.code.encode())
    except FaultlensError as error:
        return replace(result, warnings=(*result.warnings, f"The code was not saved. {error.cause} {error.next_step}"))
    return replace(result, written=True)
