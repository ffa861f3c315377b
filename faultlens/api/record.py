"""Running the tests and saving the evidence."""

from collections.abc import Sequence
from pathlib import Path

from faultlens.api.testing import StrPath, make_supervisor
from faultlens.engine.project import find_project
from faultlens.execution.recording import record_run
from faultlens.execution.run_files import save_run
from faultlens.execution.runs import Run
from faultlens.execution.watching import Progress


def record(
    path: StrPath,
    output: Path,
    pytest_args: Sequence[str],
    python: StrPath | None,
    test_timeout: float | None,
    progress: Progress,
) -> Run:
    with make_supervisor(find_project(path), path, pytest_args, python, test_timeout, progress) as supervisor:
        run = record_run(supervisor)
    save_run(run, output)
    return run
