"""`faultlens.fix`: from failing tests or findings to a verified patch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from faultlens.base.errors import FaultlensError
from faultlens.execution.options import RunOptions, quietly
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.llm.options import AnyModel
from faultlens.project.root import StrPath
from faultlens.repair.fixing import FixOptions, repair
from faultlens.results.repairs import FixResult


def fix(
    path: StrPath = ".",
    *,
    pytest_args: Sequence[str] = (),
    python: StrPath | None = None,
    test_timeout: float | None = None,
    runner: StrPath | None = None,
    apply: bool = False,
    max_rounds: int = 3,
    budget: float = 120.0,
    run_tests: bool = True,
    findings: StrPath | None = None,
    report: str | None = None,
    since: str | None = None,
    allow_network: bool = False,
    allow_env: Sequence[str] = (),
    allow_ports: Sequence[int] = (),
    allow_sockets: Sequence[StrPath] = (),
    trace: StrPath | None = None,
    model: AnyModel | None = None,
    allow_doubtful: bool = False,
) -> FixResult:
    """Find a patch that makes the failing tests pass or, where none fails, one that removes findings.

    Only `apply` writes to the project. `budget` is the seconds to spend on candidates, `findings` a file from
    `check` or `review`, and `report` the text of a bug report. A `model` is asked for what remains.
    `allow_doubtful` offers a patch that passes the tests even if it is likely to be wrong.
    Raises FaultlensError if it cannot do its job.
    """
    options = FixOptions(
        path=path,
        testing=RunOptions(pytest_args, python, test_timeout, runner),
        apply=apply,
        max_rounds=max_rounds,
        budget=budget,
        run_tests=run_tests,
        findings=findings,
        report=report,
        since=since,
        permissions=Permissions(allow_network, allow_env, allow_ports, allow_sockets),
        trace=trace,
        model=model,
        allow_doubtful=allow_doubtful,
    )
    return run_fix(options, quietly)


def run_fix(options: FixOptions, progress: Callable[[str], None]) -> FixResult:
    """A review's finding counts as real once its patch has passed the tests and the user has applied it."""
    result = repair(options, progress)
    if not (result._mended_opinions and result.applied and result.passed):
        return result
    from faultlens.api.review import review_outcome

    try:
        said = review_outcome(result.root, accept=result._mended_opinions)
    except FaultlensError as error:
        said = (f"The panel has not learnt of this fix. {error.cause}",)
    return replace(result, warnings=(*result.warnings, *said))
