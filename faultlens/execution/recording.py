"""Records a whole run, however often its tests hang or crash, and takes the runner's verdict on it."""

import functools
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.execution.file_table import ProjectPaths
from faultlens.execution.hash_seeds import try_other_seeds
from faultlens.execution.programs import examine_programs
from faultlens.execution.requests import Selection
from faultlens.execution.reruns import examine_failures
from faultlens.execution.runners import PYTEST
from faultlens.execution.runs import Failure, Run, RunnerFailure, TestRecord, block_keys, make_block
from faultlens.execution.session import Session
from faultlens.execution.workspace import file_stamps
from faultlens.project.snapshot import Snapshot

START_UP = "pytest start-up"  # the id of a failure that came before any test file was read

_RunTests = Callable[[Selection | None], Run]

_MAX_UNCOLLECTABLE = 3
_HANGS_BEFORE_IMPATIENCE = 2
_NOTHING_WRONG, _NO_TESTS = 0, 5  # pytest's exit statuses


class NoTestsFound(FaultlensError):
    """The runner has collected no test, and has left none out because it was told to."""


class RunnerMissing(FaultlensError):
    """pytest is not installed in the project's Python."""


def record_run(session: Session, snapshot: Snapshot | None = None, *, hash_seed: int | None = None) -> Run:
    """All tests with their lines, and each failure examined. Under a `hash_seed` of the caller's, no other is tried."""
    run = examined(session, lambda: record_lines(session, snapshot, hash_seed=hash_seed), snapshot, hash_seed)
    run = with_data_use(session, run, snapshot, hash_seed)
    if session.sandbox is not None:
        session.end_server()  # the next run there is of other code, and may need its ports
    return run


def record_lines(session: Session, snapshot: Snapshot | None = None, *, hash_seed: int | None = None) -> Run:
    """All tests with their lines. No test runs twice."""
    if session.command.runner.programs:
        session.progress("Running the program")
    return _whole_run(session, functools.partial(session.run, snapshot=snapshot, hash_seed=hash_seed))


def examined(
    session: Session, first_run: Callable[[], Run], snapshot: Snapshot | None = None, hash_seed: int | None = None
) -> Run:
    """What `first_run` returns, with what second runs show of it."""
    started, snapshot = time.monotonic(), snapshot or session.snapshot
    files_before = file_stamps(snapshot.root) if session.sandbox is None else None
    run = first_run()
    if programs := session.command.runner.programs:
        run = examine_programs(programs, run)
    else:
        run = examine_failures(session, snapshot, hash_seed, run, files_before)
    if hash_seed is None:
        run = try_other_seeds(session, snapshot, run)
    return tidied(run, time.monotonic() - started)


def with_data_use(session: Session, run: Run, snapshot: Snapshot | None = None, hash_seed: int | None = None) -> Run:
    """The run with what some more runs show of the data files that its failing tests use."""
    if not any(test.opened or run.opened_on_import for test in run.failing):
        return run
    from faultlens.execution.data_use import observe_data_use

    return observe_data_use(session, snapshot or session.snapshot, hash_seed, run)


def record_outcomes(session: Session, snapshot: Snapshot | None = None, *, hash_seed: int | None = None) -> Run:
    """How each test ends, at the least cost: no line is recorded, and no test runs twice."""
    started = time.monotonic()
    run = _whole_run(session, functools.partial(session.run, snapshot=snapshot, observers=(), hash_seed=hash_seed))
    session.end_server()
    return tidied(run, time.monotonic() - started)


def refuse_broken_run(run: Run) -> None:
    """A run that broke off before any test failed says nothing about the project."""
    if run.runner_failure is not None and run.runner_failure.broke_off and not run.failing:
        raise FaultlensError(
            run.runner_failure.reason, "Run the tests without faultlens to see it in full, and mend that."
        )


def tidied(run: Run, seconds: float) -> Run:
    """With its tests in the runner's order, and each line of import time once."""
    order = {name: position for position, name in enumerate(run.execution.collected or ())}
    return replace(
        run,
        tests=tuple(sorted(run.tests, key=lambda test: (order.get(test.id, -1), test.id))),
        import_time=(make_block(sorted(set(block_keys(b"".join(run.import_time))))),),
        seconds=round(seconds, 2),
    )


def _whole_run(session: Session, run_tests: _RunTests) -> Run:
    parts = _run_until_collected(session, run_tests)
    if not any(part.tests or part.execution.found for part in parts):
        parts = [replace(parts[-1], tests=(startup_failure(session, parts[-1]),))]
    run = _resumed(session, run_tests, parts)
    if not run.tests and run.execution.collected and run.runner_failure is None:
        raise FaultlensError(
            f"{session.command.runner.name} collected tests but ran none.", "Leave out options such as --collect-only."
        )
    return run


def _run_until_collected(session: Session, run_tests: _RunTests) -> list[Run]:
    """Start again without each file whose import hangs or crashes."""
    parts: list[Run] = []
    session.skipped_files = []
    while True:
        parts.append(run_tests(None))
        died = {test.id for test in parts[-1].tests if test.is_collector and test.failure and test.failure.killed}
        if died <= set(session.skipped_files) or "conftest.py" in died:
            return parts
        session.skipped_files += sorted(died)
        if len(parts) == _MAX_UNCOLLECTABLE:
            warning = f"No test ran, since {len(parts)} test files in a row hung or crashed on import."
            return [*parts[:-1], replace(parts[-1], warnings=(*parts[-1].warnings, warning))]


def _resumed(session: Session, run_tests: _RunTests, parts: list[Run]) -> Run:
    """The parts as one run, after going on with the next test wherever a hang or a crash ended one."""
    main = latest = parts[-1]
    done = {test.id: test for part in parts for test in part.tests}
    ids = main.execution.collected or ()
    while (remaining := [name for name in ids if name not in done]) and not latest.execution.stopped:
        if not any(test.failure and not test.is_collector for test in latest.tests):
            break
        session.progress(f"Resuming after a hang or crash: {len(remaining)} tests to go")
        timeout = _patience(session.command.timeout, list(done.values()))
        latest = run_tests(Selection(remaining, timeout))
        parts = [*parts, latest]
        done |= latest.by_id
        if latest.by_id.keys().isdisjoint(remaining):
            break
    has_failures = any(test.failure for test in done.values())
    runner_failure = _runner_failure(session, latest, len(remaining), len(ids), has_failures=has_failures)
    warnings = main.warnings
    if remaining and done and runner_failure is None:
        warnings += (f"{len(remaining)} of {len(ids)} tests did not run.",)
    sequences = sum((part.execution.sequences for part in parts), ())
    reads = {name: own for part in (*parts, main) for name, own in part.execution.reads.items()}
    return replace(
        main,
        tests=tuple(done.values()),
        import_time=tuple(block for part in parts for block in part.import_time),
        warnings=warnings,
        runner_failure=runner_failure,
        execution=replace(main.execution, sequences=sequences, reads=reads),
    )


def _runner_failure(
    session: Session, last: Run, not_run: int, total: int, *, has_failures: bool
) -> RunnerFailure | None:
    """The verdict is the runner's: whatever it objects to beyond failing tests is kept, in its own words."""
    name, execution = session.command.runner.name, last.execution
    said = execution.stopped or last_lines(execution.output, 8) or "It printed nothing."
    if execution.stopped or (not_run and (has_failures or execution.status != _NOTHING_WRONG)):
        missed = f", and {not_run} of {total} tests did not run" if not_run else ""
        return RunnerFailure(f"{name} broke off{missed}:\n{said}", broke_off=True)
    if has_failures or execution.status == _NOTHING_WRONG:
        return None
    if execution.status is None:
        return RunnerFailure(f"{name} did not end after its tests, and was killed:\n{said}", broke_off=True)
    return RunnerFailure(f"No test failed, but {name} exits with status {execution.status}:\n{said}", broke_off=False)


def _patience(timeout: float, tests: Sequence[TestRecord]) -> float:
    """One endless loop can hang hundreds of tests. Once that is plain, wait only as long as any test has needed."""
    hangs = Counter(test.failure.signature[:2] for test in tests if test.failure and test.hung)
    if not hangs or max(hangs.values()) < _HANGS_BEFORE_IMPATIENCE:
        return timeout
    slowest = max((test.seconds for test in tests if test.outcome == "passed"), default=0.0)
    return min(timeout, round(max(5.0, 5 * slowest)))


def startup_failure(session: Session, run: Run) -> TestRecord:
    """No test ran. That is evidence if project code raised, and otherwise an error."""
    execution, python, runner = run.execution, session.command.python.path, session.command.runner
    root, output = session.command.project.root, execution.output
    if re.search(r"No module named '?pytest'?$", output, re.MULTILINE):
        raise RunnerMissing(
            f"pytest is not installed in {python}.",
            f"Install it with `{python} -m pip install pytest`, or name the project's interpreter with --python. "
            "Tests that need only unittest run with --runner unittest.",
        )
    if raised := ProjectPaths(session.root, run.table).tracebacks(output.replace("INTERNALERROR> ", "")):
        return TestRecord(START_UP, "failed", failure=Failure("collect", tuple(raised)))
    if execution.collected is not None and execution.status in (_NOTHING_WRONG, _NO_TESTS):
        raise (FaultlensError if execution.deselected else NoTestsFound)(
            f"{runner.name} found no tests to run in {root}.",
            "Check the path, and any selection after `--`. Tests can be named there too: -- tests/",
        )
    if not run.python and "faultlens_probe" in output:
        raise FaultlensError(
            f"{python} cannot load the probe:\n{last_lines(output, 3)}",
            "Name an interpreter of Python 3.9 or newer with --python.",
        )
    said = last_lines(output, 12) or f"(no output, exit status {execution.status})"
    if "EOFError" in said and "_create_test_db" in said:
        raise FaultlensError(
            f"{runner.name} asks whether to delete a test database that already exists.",
            "After `--`, give it --keepdb to use that database, or --noinput to replace it.",
        )
    next_step = f"Get `{python} {runner.spelled}` to run in {root} with the same arguments."
    if runner.name != PYTEST and not runner.programs:
        next_step += " It must run unittest's suites in its own process."
    raise FaultlensError(f"{runner.name} stopped before it ran a test:\n{said}", next_step)


def last_lines(output: str, count: int) -> str:
    """The end of a runner's output, without colours, blank lines or secrets."""
    lines = [line for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines() if line.strip()]
    return mask_secrets("\n".join(lines[-count:]))
