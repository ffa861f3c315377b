"""`faultlens.record`: running the tests and saving the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultlens.execution.options import RunOptions, make_supervisor, quietly
from faultlens.execution.recording import record_run
from faultlens.execution.run_files import save_run
from faultlens.execution.watching import Progress
from faultlens.project.destinations import check_destination
from faultlens.project.root import StrPath, find_project


@dataclass(frozen=True, kw_only=True)
class Recording:
    ran: int  # the tests that were not skipped
    failing: tuple[str, ...]
    warnings: tuple[str, ...]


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
    with make_supervisor(find_project(path), path, testing, progress) as supervisor:
        run = record_run(supervisor)
    save_run(run, output)
    ran = sum(test.outcome != "skipped" for test in run.tests)
    return Recording(ran=ran, failing=tuple(test.id for test in run.failing), warnings=run.warnings)
