"""`faultlens.localize`: where the bug may be."""

import os
from collections.abc import Sequence

from faultlens.execution.options import RunOptions
from faultlens.llm.options import AnyModel
from faultlens.localization.localizing import investigate
from faultlens.project.root import StrPath
from faultlens.results.localizations import Localization


def localize(
    path: StrPath = ".",
    *,
    pytest_args: Sequence[str] = (),
    python: StrPath | None = None,
    test_timeout: float | None = None,
    runner: StrPath | None = None,
    top: int = 20,
    formula: str | None = None,
    since: str | None = None,
    runs: Sequence[StrPath] = (),
    coverage: StrPath | None = None,
    junit: StrPath | None = None,
    report: str | None = None,
    run_tests: bool = True,
    model: AnyModel | None = None,
    trace: StrPath | None = None,
) -> Localization:
    """Rank the files, functions and statements of the project at `path` that may be at fault.

    It runs the tests, unless it is given saved `runs`, or `coverage` and `junit` files, or `run_tests` is false.
    `report` is the text of a bug report or a traceback. A `model` debugs the top suspects, and reranks them.
    Raises FaultlensError if it cannot do its job.
    """
    return investigate(
        path=path,
        testing=RunOptions(pytest_args, python, test_timeout, runner),
        top=top,
        formula=formula,
        since=since,
        runs=[runs] if isinstance(runs, str | os.PathLike) else runs,
        coverage=coverage,
        junit=junit,
        report=report,
        run_tests=run_tests,
        model=model,
        trace=trace,
    ).shortened()
