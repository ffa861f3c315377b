"""`faultlens.fix`: from failing tests or findings to a verified patch."""

import contextlib
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.api.fix_result import applied, result_of
from faultlens.api.fix_targets import RANKED_STATEMENTS, Scope, choose_findings, find_scope, read_findings
from faultlens.api.models import connect
from faultlens.api.testing import RunOptions, make_supervisor, quietly
from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace, open_trace
from faultlens.execution.confinement import Confinement
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.runs import Run
from faultlens.execution.sandbox import SIGNS_OF_A_WALL
from faultlens.execution.watching import Progress
from faultlens.llm.options import AnyModel
from faultlens.project.changes import find_changes
from faultlens.project.root import StrPath
from faultlens.repair.for_findings import Findings
from faultlens.repair.for_tests import FailingTests
from faultlens.repair.linting import Linter
from faultlens.repair.loop import Work, run_loop
from faultlens.repair.proposals import Proposer
from faultlens.repair.proposers.names import Names
from faultlens.repair.proposers.rewrites import Rewrites
from faultlens.repair.proposers.search import SmallEdits
from faultlens.repair.proposers.syntax import SyntaxRepairs
from faultlens.repair.verifier import Verifier
from faultlens.repair.versions import first_version
from faultlens.results.findings import LOGIC_BUG
from faultlens.results.repairs import FixResult
from faultlens.results.suspects import Suspect

if TYPE_CHECKING:
    from faultlens.api.fix_with_model import ModelHelp


@dataclass(frozen=True, kw_only=True)
class Request:
    path: StrPath
    testing: RunOptions
    apply: bool
    max_rounds: int
    budget: float
    run_tests: bool
    findings: StrPath | None
    report: str | None
    since: str | None
    allow_network: bool
    trace: StrPath | None
    model: AnyModel | None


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
    trace: StrPath | None = None,
    model: AnyModel | None = None,
) -> FixResult:
    """Find a patch that makes the failing tests pass or, where none fails, one that removes findings.

    Only `apply` writes to the project. `budget` is the seconds to spend on candidates, `findings` a file from
    `check` or `review`, and `report` the text of a bug report. A `model` is asked for what remains.
    Raises FaultlensError if it cannot do its job.
    """
    request = Request(
        path=path,
        testing=RunOptions(pytest_args, python, test_timeout, runner),
        apply=apply,
        max_rounds=max_rounds,
        budget=budget,
        run_tests=run_tests,
        findings=findings,
        report=report,
        since=since,
        allow_network=allow_network,
        trace=trace,
        model=model,
    )
    return repair(request, quietly)


def repair(request: Request, progress: Progress) -> FixResult:
    _validate(request)
    connection = connect(request.model)
    scope = find_scope(Path(request.path), request.testing, run_tests=request.run_tests)
    with contextlib.ExitStack() as cleanup:
        trace = cleanup.enter_context(open_trace(request.trace))
        trace.note("loop", "start", max_rounds=request.max_rounds, budget=request.budget)

        def show(message: str) -> None:
            progress(f"Round {trace.round} of {request.max_rounds}: {message}" if trace.round else message)

        helper = None
        if connection is not None:
            from faultlens.api.fix_with_model import ModelHelp

            helper = ModelHelp(connection, scope, request.report, trace, show)
        work, goal = _prepare(request, scope, helper, trace, show, cleanup)
        first = work.version
        reason = run_loop(work, goal, request.max_rounds)
        result = result_of(work, scope, first, goal, reason)
        result = helper.added_to(result) if helper else result
        if mask_secrets(patch := result.diff().decode("utf-8", "replace")) != patch:
            caution = "The patch shows a line that may hold a secret. It is not masked, or the patch would not apply."
            result = replace(result, warnings=(*result.warnings, caution))
        if request.apply and work.changes:
            result = applied(result, trace)
            result = helper.tell_the_panel(result, work) if helper else result
        trace.note("loop", "stop", status=result.status, stop_reason=reason, attempts=result.attempts)
        return result


def _prepare(
    request: Request,
    scope: Scope,
    helper: "ModelHelp | None",
    trace: Trace,
    show: Progress,
    cleanup: contextlib.ExitStack,
) -> tuple[Work, FailingTests | Findings]:
    linter, version = Linter(scope.plan), first_version(scope.project.root, scope.editable)
    entries = [] if request.findings is None else read_findings(Path(request.findings))
    of_findings = Findings(choose_findings(scope, linter, version, request.findings, entries))
    may_reproduce = helper is not None and request.report is not None and request.run_tests and not request.findings
    of_tests = _failing_tests(request, scope, cleanup) if scope.has_tests or may_reproduce else None
    run = _baseline(of_tests.confinement, trace, show) if of_tests and scope.has_tests else None
    if helper and of_tests and may_reproduce and not (run and run.failing):
        run = helper.reproduce(of_tests.confinement, run) or run
    confinement = of_tests.confinement if of_tests and run else None
    python = confinement.python if confinement else find_interpreter(scope.project.root, request.testing.python)
    work = Work(
        version=version.without(run.test_files) if run else version,
        run=run,
        proposers=_proposers(linter),
        verifier=Verifier(python, linter, confinement, trace, show),
        trace=trace,
        show=show,
        seconds_left=request.budget,
        model=helper.proposer(confinement) if helper else None,
    )
    # Failing tests are the only target, unless the caller has named findings.
    if of_tests and run and request.findings is None and (run.failing or not scope.is_one_file):
        return work, of_tests
    if helper and run is None and request.findings is None:
        of_findings = helper.with_opinions(of_findings, work)
    if listed := [one for one in entries if one.rule == LOGIC_BUG]:
        if helper:
            of_findings = helper.with_the_panels(of_findings, listed)
        else:
            scope.warnings.append(f"{len(listed)} of the findings are a model's, and only --model can mend them.")
    found = [{"rule": one.rule, "path": one.path, "line": one.line} for one in of_findings.remaining(work)]
    trace.note("detect", "check", findings=len(found), targets=found)
    return work, of_findings


def _validate(request: Request) -> None:
    if request.max_rounds < 1:
        raise FaultlensError(f"--max-rounds is {request.max_rounds}.", "Give a number from 1.")
    if not (0 < request.budget < math.inf or (request.budget == 0 and request.model is not None)):
        raise FaultlensError(f"--budget is {request.budget}.", "Give a number of seconds above 0.")
    if not request.run_tests:
        request.testing.refuse_if_set()


def _proposers(linter: Linter) -> list[Proposer]:
    """The search is dear, so it is last. A file must parse before a rule can read it, and a misspelt use must be
    put right before the import that it meant is taken for unused."""
    rewrites = [Rewrites(linter, rule.name) for rule in linter.plan.rules]
    return [SyntaxRepairs(), Names(linter), *rewrites, SmallEdits()]


def _failing_tests(request: Request, scope: Scope, cleanup: contextlib.ExitStack) -> FailingTests:
    project = scope.project
    plain = make_supervisor(project, request.path, request.testing, quietly)
    changes = find_changes(project.root, request.since)
    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True))
    confinement = Confinement(plain, Path(scratch).resolve(), allow_network=request.allow_network)

    def localize(run: Run) -> Sequence[Suspect]:
        from faultlens.localization.from_run import RunAnalysis

        copy = replace(project, root=confinement.workspace.root)
        ranking = RunAnalysis(copy, run, changes).overall(RANKED_STATEMENTS, None)
        if request.report is not None:
            from faultlens.localization.bug_report import combine, rank_report

            ranking = combine(ranking, rank_report(copy, request.report, top=RANKED_STATEMENTS)[0])
        return ranking.lines

    return FailingTests(confinement, localize)


def _baseline(confinement: Confinement, trace: Trace, show: Callable[[str], None]) -> Run:
    trace.note("detect", "sandbox", kind=confinement.sandbox.kind, refusals=confinement.refusals)
    try:
        run = confinement.record({}, show)
    except FaultlensError as error:
        if confinement.sandbox.allow_network or not SIGNS_OF_A_WALL.search(error.cause):
            raise
        raise FaultlensError(
            error.cause,
            "The tests run without network and cannot write outside the project. "
            "If they need a server, such as a database, add --allow-network.",
        ) from None
    passed = sum(test.outcome == "passed" for test in run.tests)
    trace.note("detect", "run-tests", passed=passed, failing=[test.id for test in run.failing])
    return run
