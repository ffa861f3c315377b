"""The work of `generate`: from a task and its tests to a verified module, through the loop of `fix`."""

import ast
import contextlib
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import real_path
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import open_trace
from faultlens.engine.edits import write_source
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import Progress, RunOptions, command_for
from faultlens.execution.runners import PYTEST, Runner
from faultlens.execution.runs import Run
from faultlens.execution.sandbox.advice import how_to_get_a_better_one
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.llm.code import MaskedCode
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.project.root import Project, StrPath, find_project
from faultlens.project.settings import Settings
from faultlens.project.snapshot import Snapshot
from faultlens.repair.coverage import lines_run
from faultlens.repair.for_tests import FailingTestsGoal
from faultlens.repair.loop import RepairState, run_loop
from faultlens.repair.model.coder import Coder
from faultlens.repair.model.examples import Retriever
from faultlens.repair.sandboxed_tests import SandboxedTests, refuse_if_broken_off
from faultlens.repair.scope import RepairScope
from faultlens.repair.task_tests import TaskTests, check_output, copy_neighbours, place_module, read_tests, runnable
from faultlens.repair.verifier import Verifier
from faultlens.results.localizations import Localization
from faultlens.results.repairs import Generation
from faultlens.rules.linter import linter_for

MOST_ATTEMPTS = 5

# What tests say when the sandbox is in their way. The sockets of database servers lie in /run.
_DENIED_BY_THE_SYSTEM = re.compile(
    "Network is unreachable|name resolution|Connection refused|server (on|through) socket|Read-only|PermissionError"
)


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
    permissions: Permissions
    trace: StrPath | None

    def __post_init__(self) -> None:
        if not self.task.strip():
            raise FaultlensError("The task is empty.", "Say in it what the code must do.")
        if not 1 <= self.max_attempts <= MOST_ATTEMPTS:
            raise FaultlensError(f"--max-attempts is {self.max_attempts}.", f"Give one from 1 to {MOST_ATTEMPTS}.")


def write_module(options: GenerateOptions, show: Progress) -> Generation:
    if (connection := connect(options.model)) is None:
        raise FaultlensError("generate needs a model.", "Name one with --model BACKEND:NAME.")
    retriever = Retriever(connection.options)
    output = None if options.output is None else Path(options.output)
    given, held = read_tests(Path(options.tests)), check_output(output) if output else None
    with open_trace(options.trace) as trace, contextlib.ExitStack() as cleanup:
        trace.note("loop", "start", max_rounds=options.max_attempts, budget=0)
        project, tests_path = _project_of(real_path(options.tests), cleanup)
        python = find_interpreter(find_project(options.tests).root, options.python)
        command = command_for(project, project.root, RunOptions((), python.path, options.test_timeout, PYTEST))
        command = replace(command, runner=Runner(PYTEST, [f"./{tests_path}"]))
        tests = cleanup.enter_context(SandboxedTests(command, options.permissions, trace, show))
        if connection.options.needs_sandbox and (why := tests.lack_of_a_sandbox):
            raise FaultlensError(
                f"There is no sandbox here in which to run a model's code ({why}).",
                f"Add --no-sandbox, and it runs with your own rights. {how_to_get_a_better_one(tests.sandbox)}",
            )
        path, unimported = place_module(project, given, output, tests.sandbox.installation.import_path)
        start = Snapshot(project).with_edits({tests_path: runnable(given, path, unimported), path: b""})
        coder = Coder(
            client=connection.client(trace),
            retriever=retriever,
            code=MaskedCode(Snapshot(project)),
            task=options.task,
            tests=given.source.text,
            path=path,
            max_attempts=options.max_attempts,
            show=show,
        )
        scope = RepairScope(start, [path], linter_for(project, [path], sorted({*Snapshot(project).files(), path})))
        verifier = Verifier(scope, python, tests, trace)
        state = RepairState(verifier, start, _run_without_code(tests, start, path), show, model=coder.propose)
        reason = run_loop(
            state, FailingTestsGoal(tests, lambda snapshot, **evidence: Localization()), options.max_attempts
        )
        result = _result(state, coder, given, tests_path, tests)
        if output and result.code is not None:
            result = _written(result, output, held)
        trace.note("loop", "stop", status=result.status, stop_reason=reason, attempts=result.candidates)
        return result


def _project_of(file: Path, cleanup: contextlib.ExitStack) -> tuple[Project, str]:
    """The tests' project, and their path in it. Tests that are in no project get a temporary one."""
    project = find_project(file)
    if project.marker is not None and file.suffix == ".py":
        return project, file.relative_to(project.root).as_posix()
    root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="faultlens-"))).resolve()
    (root / "pytest.ini").touch()
    copy_neighbours(file, root)
    return Project(root, Settings(), None), "test_task.py"


def _run_without_code(tests: SandboxedTests, start: Snapshot, path: str) -> Run:
    run = tests.record(start)
    refuse_if_broken_off(run)
    if not run.failing:
        raise FaultlensError(
            f"The tests pass or are skipped while {path} is empty, so they cannot verify it.",
            "Add a test that calls the code, or name the module that they call with --output.",
        )
    for test in run.failing:
        if test.failure and test.failure.raised[0].error == "ModuleNotFoundError":
            raise FaultlensError(
                f"The tests need a module other than {path}: {test.failure.summary}.",
                "Install it, name the interpreter that has it with --python, or name the new module with --output.",
            )
    return run


def _written(result: Generation, output: Path, held: bytes | None) -> Generation:
    """If it cannot be saved, the code is still returned: it has been paid for."""
    assert result.code is not None
    try:
        write_source(output.parent, output.name, old=held, new=result.code.encode())
    except FaultlensError as error:
        return replace(result, warnings=(*result.warnings, f"The code was not saved. {error.cause} {error.next_step}"))
    return replace(result, written=True)


def _result(state: RepairState, coder: Coder, given: TaskTests, tests_path: str, tests: SandboxedTests) -> Generation:
    run, snapshot = state.run, state.snapshot
    assert run is not None
    warnings = [*state.warnings, *coder.retriever.warnings, *coder.client.warnings, *run.warnings]
    passed, skipped = state.tests("passed"), state.tests("skipped")
    dodged = [test for test in skipped if coder.path in lines_run(run, test.blocks)]
    failing = [test.id for test in run.tests if test.outcome in ("failed", "flaky") or test in dodged]
    is_verified = bool(passed) and not failing
    if is_verified and given.is_plain and not _an_assert_ran(run, tests_path, snapshot.read_bytes(tests_path)):
        is_verified = False
        warnings.append(f"No assert statement of {given.source.path} ran. Call the function that holds them.")
    if skipped:
        warnings.append(f"A skipped test verifies nothing: {len(skipped):,} of {len(run.tests):,} were skipped.")
    if not is_verified and coder.rejection:
        warnings.append(f"The last draft was rejected: {coder.rejection.objection}.")
        said = " ".join(test.failure.summary for test in coder.rejection.failures if test.failure)
        if _DENIED_BY_THE_SYSTEM.search(said) or any(name in said + coder.tests for name in tests.sandbox.withheld):
            warnings.append(tests.sandbox.what_is_withheld())
    if any(mask_secrets(text) != text for text in (coder.task, coder.tests)):
        warnings.append("The task or the tests hold what looks like a secret. The model did not see it.")
    is_kept = bool(passed and state.changes)
    best = snapshot.source(coder.path) if is_kept else coder.latest and coder.latest.patched()
    judged = state.changes[-1] if is_kept else coder.latest
    shown = tests_path if (snapshot.root / tests_path).exists() else given.source.path
    return Generation(
        status="verified" if is_verified else "unverified",
        path=coder.path,
        code=best.text if best and is_verified else None,
        draft=best.text if best and not is_verified else None,
        written=False,
        attempts=coder.attempts,
        candidates=state.attempts,
        passed=len(passed),
        failing=tuple(name.replace(tests_path, shown, 1) for name in failing),
        uncertainty=judged.uncertainty if judged else None,
        uncertain=judged.uncertain if judged else False,
        sandbox=tests.sandbox.kind,
        usage=coder.client.usage(),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _an_assert_ran(run: Run, path: str, content: bytes) -> bool:
    ran = lines_run(run, (block for test in run.tests for block in test.blocks))
    return any(
        isinstance(node, ast.Assert) and node.lineno in ran.get(path, ()) for node in ast.walk(ast.parse(content))
    )
