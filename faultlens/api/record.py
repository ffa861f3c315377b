"""`faultlens.record`: running the tests and saving the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultlens.execution.options import Progress, RunOptions, command_for, quietly
from faultlens.execution.recording import record_run, refuse_broken_run
from faultlens.execution.run_files import save_run
from faultlens.execution.session import Session
from faultlens.project.root import StrPath, find_project
from faultlens.project.sources import check_destination


@dataclass(frozen=True, kw_only=True)
class Recording:
    """What `record` has saved."""

    ran: int  # the tests that were not skipped
    failing: tuple[str, ...]
    warnings: tuple[str, ...]
    flaky: tuple[str, ...] = ()
    runner_failure: str | None = None  # why the runner fails, apart from failing tests


def record(
    path: StrPath = ".",
    *,
    output: StrPath,
    pytest_args: Sequence[str] = (),
    python: StrPath | None = None,
    test_timeout: float | None = None,
    runner: StrPath | None = None,
) -> Recording:
    """Run the tests of the project at `path`, and save a run file for `localize(runs=...)`."""
    return record_to(Path(output), path, RunOptions(pytest_args, python, test_timeout, runner), quietly)


def record_to(output: Path, path: StrPath, testing: RunOptions, progress: Progress) -> Recording:
    check_destination(output)
    with Session(command_for(find_project(path), path, testing), progress) as session:
        run = record_run(session)
    save_run(run, output)
    refuse_broken_run(run)
    runner_failure = run.runner_failure.reason if run.runner_failure else None
    return Recording(
        ran=sum(test.outcome != "skipped" for test in run.tests),
        failing=tuple(test.id for test in run.failing),
        warnings=run.all_warnings(),
        flaky=tuple(test.id for test in run.tests if test.outcome == "flaky"),
        runner_failure=runner_failure,
    )
