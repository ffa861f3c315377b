"""The work of `generate`: from a task and its tests to a verified module, through the loop of `fix`."""

import ast
import contextlib
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from faultlens.base.credentials import masked_source
from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace, open_trace
from faultlens.engine.edits import write_source
from faultlens.execution.confinement import Confinement
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import RunOptions, make_supervisor, quietly
from faultlens.execution.runners import PYTEST, Runner
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.execution.watching import Progress
from faultlens.llm.code import MaskedCode
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.project.root import Project, StrPath, find_project
from faultlens.project.settings import Settings
from faultlens.project.snapshot import Snapshot
from faultlens.repair.for_tests import FailingTestsGoal
from faultlens.repair.linting import VersionLinter
from faultlens.repair.loop import RepairState, run_loop
from faultlens.repair.model.retrieval.retriever import Retriever
from faultlens.repair.proposers.coder import Coder
from faultlens.repair.task_tests import TaskTests, check_output, copy_neighbours, place_module, read_tests, runnable
from faultlens.repair.verifier import Verifier
from faultlens.repair.versions import Version
from faultlens.results.repairs import Generation
from faultlens.rules.linter import linter_for

MOST_ATTEMPTS = 5


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    """The arguments of `generate`."""

    task: str
    tests: StrPath
    model: AnyModel
    output: StrPath | None
    python: StrPath | None
    test_timeout: float | None
    max_attempts: int
    allow_network: bool
    trace: StrPath | None


def write_module(options: GenerateOptions, show: Progress) -> Generation:
    if not options.task.strip():
        raise FaultlensError("The task is empty.", "Say in it what the code must do.")
    if not 1 <= options.max_attempts <= MOST_ATTEMPTS:
        raise FaultlensError(f"--max-attempts is {options.max_attempts}.", f"Give one from 1 to {MOST_ATTEMPTS}.")
    if (connection := connect(options.model)) is None:
        raise FaultlensError("generate needs a model.", "Name one with --model BACKEND:NAME.")
    retriever = Retriever(connection.options)
    output = None if options.output is None else Path(options.output)
    tests, held = read_tests(Path(options.tests)), check_output(output) if output else None
    with contextlib.ExitStack() as cleanup:
        trace = cleanup.enter_context(open_trace(options.trace))
        trace.note("loop", "start", max_rounds=options.max_attempts, budget=0)
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True))
        confinement, tests_path, path = _confine(options, tests, Path(scratch).resolve())
        if confinement.sandbox.kind == "guard" and connection.options.needs_sandbox:
            raise FaultlensError(
                f"There is no sandbox here in which to run a model's code ({'; '.join(confinement.refusals)}).",
                "On Linux, install bubblewrap. Or add --no-sandbox, and it runs with your own rights.",
            )
        coder = Coder(
            client=connection.client(trace),
            retriever=retriever,
            code=MaskedCode(confinement.project),
            task=options.task,
            tests=tests.source.text,
            path=path,
            max_attempts=options.max_attempts,
            show=show,
        )
        state = _work(confinement, coder, trace, show)
        reason = run_loop(state, FailingTestsGoal(confinement, lambda _run: ()), options.max_attempts)
        result = _result(state, coder, tests, tests_path, confinement)
        if output and result.code is not None:
            result = _written(result, output, held)
        trace.note("loop", "stop", status=result.status, stop_reason=reason, attempts=result.candidates)
        return result


def _confine(options: GenerateOptions, tests: TaskTests, scratch: Path) -> tuple[Confinement, str, str]:
    """With the paths of the tests and the module. Tests in a project run in a copy of it, and others by themselves."""
    file, project = Path(options.tests).resolve(), find_project(options.tests)
    python = find_interpreter(project.root, options.python).path
    if project.marker is None or file.suffix != ".py":
        project = Project(scratch / "task", Settings(), None)
        project.root.mkdir()
        (project.root / "pytest.ini").touch()
        copy_neighbours(file, project.root)
        file = project.root / "test_task.py"
    plain = make_supervisor(project, project.root, RunOptions((), python, options.test_timeout, PYTEST), quietly)
    tests_path = file.relative_to(project.root).as_posix()
    plain.runner = Runner(PYTEST, [f"./{tests_path}"])
    confinement = Confinement(plain, scratch / "copies", allow_network=options.allow_network)
    output = None if options.output is None else Path(options.output)
    path, unimported = place_module(project, tests, output, confinement.installation.import_path)
    confinement.inventory.add(tests_path, runnable(tests, path, unimported))
    confinement.inventory.add(path, b"")
    return confinement, tests_path, path


def _work(confinement: Confinement, coder: Coder, trace: Trace, show: Progress) -> RepairState:
    project = confinement.project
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
    snapshot = Snapshot(project)
    linter = linter_for(project, [coder.path], sorted({*snapshot.files(), coder.path}))
    return RepairState(
        version=Version(project.root, {coder.path: b""}, {coder.path: b""}),
        run=run,
        proposers=(),
        verifier=Verifier(confinement.python, VersionLinter(linter, snapshot), confinement, trace, show),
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


def _result(
    state: RepairState, coder: Coder, tests: TaskTests, tests_path: str, confinement: Confinement
) -> Generation:
    run = state.run
    assert run is not None
    warnings = [*state.warnings, *coder.retriever.warnings, *coder.client.warnings, *run.warnings]
    passed = sum(test.outcome == "passed" for test in run.tests)
    skipped = [test for test in run.tests if test.outcome == "skipped"]
    dodged = [test for test in skipped if _lines_run(run, [test], coder.path)]
    failing = [test.id for test in run.tests if test.outcome in ("failed", "flaky") or test in dodged]
    is_verified = passed > 0 and not failing
    if is_verified and tests.is_plain and not _an_assert_ran(run, tests_path, confinement.inventory.added[tests_path]):
        is_verified = False
        warnings.append(f"No assert statement of {tests.source.path} ran. Call the function that holds them.")
    if skipped:
        warnings.append(f"A skipped test verifies nothing: {len(skipped):,} of {len(run.tests):,} were skipped.")
    if not is_verified and coder.objection:
        warnings.append(f"The last draft was rejected: {coder.objection}.")
    if any(masked_source(text) != text for text in (coder.task, coder.tests)):
        warnings.append("The task or the tests hold what looks like a secret. The model did not see it.")
    is_kept = bool(passed and state.changes)
    best = state.version.source(coder.path) if is_kept else coder.latest and coder.latest.patched()
    judged = state.changes[-1] if is_kept else coder.latest
    shown = tests_path if (confinement.project.root / tests_path).exists() else tests.source.path
    return Generation(
        status="verified" if is_verified else "unverified",
        path=coder.path,
        code=best.text if best and is_verified else None,
        draft=best.text if best and not is_verified else None,
        written=False,
        attempts=coder.attempts,
        candidates=state.attempts,
        passed=passed,
        failing=tuple(name.replace(tests_path, shown, 1) for name in failing),
        uncertainty=judged.uncertainty if judged else None,
        uncertain=judged.uncertain if judged else False,
        sandbox=confinement.sandbox.kind,
        usage=coder.client.usage(),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _an_assert_ran(run: Run, path: str, content: bytes) -> bool:
    ran = _lines_run(run, run.tests, path)
    asserts = (node for node in ast.walk(ast.parse(content)) if isinstance(node, ast.Assert))
    return any(node.lineno in ran for node in asserts)


def _lines_run(run: Run, tests: Iterable[TestRecord], path: str) -> set[int]:
    keys = {key for test in tests for block in test.blocks for key in block_keys(block) if key}
    return {line for file, line in map(run.table.place, keys) if file == path}
