"""`faultlens.localize`: where the bug may be."""

import os
from collections.abc import Sequence

from faultlens.execution.options import RunOptions
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.llm.options import AnyModel
from faultlens.localization.causes.options import experiment_options
from faultlens.localization.explaining import IncrementalOptions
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
    run: str | None = None,
    expect: str | None = None,
    passing: Sequence[str] = (),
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
    experiments: bool = True,
    bisect: bool = False,
    experiment_budget: float | None = None,
    allow_network: bool = False,
    allow_env: Sequence[str] = (),
    allow_ports: Sequence[int] = (),
    allow_sockets: Sequence[StrPath] = (),
    incremental: bool = False,
) -> Localization:
    """Rank the files, functions and statements of the project at `path` that may be at fault.

    It runs the tests, unless it is given saved `runs`, or `coverage` and `junit` files, or `run_tests` is false.
    `run` is a command line such as "bill.py 0" to run in place of tests. It fails if it exits non-zero or does not
    print `expect`. `passing` are command lines with which the program works.
    `report` is the text of a bug report or a traceback. A `model` debugs the top suspects, and reranks them.
    `experiments` find the change to blame, with `bisect` also the commit, and the origin of the wrong value.
    With `incremental`, only the tests that edits since the last such call may have changed are run again.
    Raises FaultlensError if it cannot do its job.
    """
    return investigate(
        path=path,
        testing=RunOptions(pytest_args, python, test_timeout, runner, run, expect, passing),
        top=top,
        formula=formula,
        since=since,
        runs=[runs] if isinstance(runs, str | os.PathLike) else runs,
        coverage=coverage,
        junit=junit,
        report=report,
        run_tests=run_tests,
        experiments=experiment_options(
            wanted=experiments,
            bisect=bisect,
            budget=experiment_budget,
            permissions=Permissions(allow_network, allow_env, allow_ports, allow_sockets),
        ),
        incremental=IncrementalOptions() if incremental else None,
        model=model,
        trace=trace,
    ).shortened()
