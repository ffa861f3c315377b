"""The work of `fix`: from failing tests or findings to a verified patch."""

import contextlib
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace, open_trace
from faultlens.engine.edits import write_source
from faultlens.execution.confinement import Confinement
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import RunOptions, make_supervisor, quietly
from faultlens.execution.runs import Run
from faultlens.execution.sandbox import SIGNS_OF_A_WALL
from faultlens.execution.watching import Progress
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.localization.pipeline import locate
from faultlens.project.changes import find_changes
from faultlens.project.root import StrPath
from faultlens.project.snapshot import Snapshot
from faultlens.repair.for_findings import FindingsGoal
from faultlens.repair.for_tests import FailingTestsGoal
from faultlens.repair.linting import VersionLinter
from faultlens.repair.loop import RepairState, run_loop
from faultlens.repair.proposals import Proposer
from faultlens.repair.proposers.names import Names
from faultlens.repair.proposers.rewrites import Rewrites
from faultlens.repair.proposers.search import SmallEdits
from faultlens.repair.proposers.syntax import SyntaxRepairs
from faultlens.repair.scope import RANKED_STATEMENTS, RepairScope, choose_findings, find_scope, read_findings
from faultlens.repair.verifier import Verifier
from faultlens.repair.versions import Version, first_version
from faultlens.results.findings import LOGIC_BUG
from faultlens.results.repairs import FixResult, Status, StopReason
from faultlens.results.suspects import Suspect

if TYPE_CHECKING:
    from faultlens.repair.with_model import ModelAssistant


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    """The arguments of `fix`, checked."""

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

    def __post_init__(self) -> None:
        if self.max_rounds < 1:
            raise FaultlensError(f"--max-rounds is {self.max_rounds}.", "Give a number from 1.")
        if not (0 < self.budget < math.inf or (self.budget == 0 and self.model is not None)):
            raise FaultlensError(f"--budget is {self.budget}.", "Give a number of seconds above 0.")
        if not self.run_tests:
            self.testing.refuse_if_set()


def repair(options: FixOptions, progress: Progress) -> FixResult:
    connection = connect(options.model)
    scope = find_scope(Path(options.path), options.testing, run_tests=options.run_tests)
    with contextlib.ExitStack() as cleanup:
        trace = cleanup.enter_context(open_trace(options.trace))
        trace.note("loop", "start", max_rounds=options.max_rounds, budget=options.budget)

        def show(message: str) -> None:
            progress(f"Round {trace.round} of {options.max_rounds}: {message}" if trace.round else message)

        helper = None
        if connection is not None:
            from faultlens.repair.with_model import ModelAssistant

            helper = ModelAssistant(connection, scope, options.report, trace, show)
        state, goal = _prepare(options, scope, helper, trace, show, cleanup)
        first = state.version
        reason = run_loop(state, goal, options.max_rounds)
        result = _result(state, scope, first, goal, reason)
        result = helper.added_to(result) if helper else result
        if mask_secrets(patch := result.diff().decode("utf-8", "replace")) != patch:
            caution = "The patch shows a line that may hold a secret. It is not masked, or the patch would not apply."
            result = replace(result, warnings=(*result.warnings, caution))
        if options.apply and state.changes:
            result = _applied(result, trace)
            result = helper.tell_the_panel(result, state) if helper else result
        trace.note("loop", "stop", status=result.status, stop_reason=reason, attempts=result.attempts)
        return result


def _prepare(
    options: FixOptions,
    scope: RepairScope,
    helper: "ModelAssistant | None",
    trace: Trace,
    show: Progress,
    cleanup: contextlib.ExitStack,
) -> tuple[RepairState, FailingTestsGoal | FindingsGoal]:
    linter, version = (
        VersionLinter(scope.linter, Snapshot(scope.project)),
        first_version(scope.project.root, scope.editable),
    )
    entries = [] if options.findings is None else read_findings(Path(options.findings))
    of_findings = FindingsGoal(choose_findings(scope, linter, version, options.findings, entries))
    may_reproduce = helper is not None and options.report is not None and options.run_tests and not options.findings
    of_tests = _failing_tests(options, scope, cleanup) if scope.has_tests or may_reproduce else None
    run = _baseline(of_tests.confinement, trace, show) if of_tests and scope.has_tests else None
    if helper and of_tests and may_reproduce and not (run and run.failing):
        run = helper.reproduce(of_tests.confinement, run) or run
    confinement = of_tests.confinement if of_tests and run else None
    python = confinement.python if confinement else find_interpreter(scope.project.root, options.testing.python)
    state = RepairState(
        version=version.without(run.test_files) if run else version,
        run=run,
        proposers=_proposers(linter),
        verifier=Verifier(python, linter, confinement, trace, show),
        trace=trace,
        show=show,
        seconds_left=options.budget,
        model=helper.proposer(confinement) if helper else None,
    )
    # Failing tests are the only target, unless the caller has named findings.
    if of_tests and run and options.findings is None and (run.failing or not scope.is_one_file):
        return state, of_tests
    if helper and run is None and options.findings is None:
        of_findings = helper.with_opinions(of_findings, state)
    if listed := [one for one in entries if one.rule == LOGIC_BUG]:
        if helper:
            of_findings = helper.with_the_panels(of_findings, listed)
        else:
            scope.warnings.append(f"{len(listed)} of the findings are a model's, and only --model can mend them.")
    found = [{"rule": one.rule, "path": one.path, "line": one.line} for one in of_findings.remaining(state)]
    trace.note("detect", "check", findings=len(found), targets=found)
    return state, of_findings


def _proposers(linter: VersionLinter) -> list[Proposer]:
    """The search is dear, so it is last. A file must parse before a rule can read it, and a misspelt use must be
    put right before the import that it meant is taken for unused."""
    rewrites = [Rewrites(linter, rule.name) for rule in linter.linter.rules]
    return [SyntaxRepairs(), Names(linter), *rewrites, SmallEdits()]


def _failing_tests(options: FixOptions, scope: RepairScope, cleanup: contextlib.ExitStack) -> FailingTestsGoal:
    project = scope.project
    plain = make_supervisor(project, options.path, options.testing, quietly)
    changes = find_changes(project.root, options.since)
    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True))
    confinement = Confinement(plain, Path(scratch).resolve(), allow_network=options.allow_network)

    def localize(run: Run) -> Sequence[Suspect]:
        copy = Snapshot(replace(project, root=confinement.workspace.root))
        return locate(copy, run=run, report=options.report, changes=changes, top=RANKED_STATEMENTS).result.lines

    return FailingTestsGoal(confinement, localize)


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


_SHOWN_SUSPECTS = 5


def _result(
    state: RepairState, scope: RepairScope, first: Version, goal: FailingTestsGoal | FindingsGoal, reason: StopReason
) -> FixResult:
    tests = state.run.tests if state.run else ()
    flaky = sorted(state.flaky.union(test.id for test in tests if test.outcome == "flaky"))
    statuses: tuple[Status, Status] = ("nothing-to-fix", "fixed") if reason == "clean" else ("unfixed", "partial")
    shown = {*state.version.patched, *(first.originals if scope.is_one_file else ())}
    confinement = state.verifier.confinement
    return FixResult(
        root=first.root,
        status=statuses[bool(state.changes)],
        stop_reason=reason,
        applied=False,
        changes=tuple(state.changes),
        rounds=tuple(state.rounds),
        sandbox=confinement.sandbox.kind if confinement else None,
        passed=sum(test.outcome == "passed" for test in tests),
        failing=tuple(test.id for test in tests if test.outcome == "failed" and test.id not in flaky),
        flaky=tuple(flaky),
        findings=tuple(goal.remaining(state)) if isinstance(goal, FindingsGoal) else (),
        suspects=tuple(goal.suspects(state)[:_SHOWN_SUSPECTS]) if isinstance(goal, FailingTestsGoal) else (),
        warnings=tuple(dict.fromkeys([*scope.warnings, *_warnings(state, flaky)])),
        _found=tuple(goal.remaining(state, first)) if isinstance(goal, FindingsGoal) else (),
        _files={path: (first.content(path), state.version.content(path)) for path in sorted(shown)},
    )


def _warnings(state: RepairState, flaky: list[str]) -> list[str]:
    said, confinement = [*state.warnings, *state.verifier.linter.warnings], state.verifier.confinement
    said += [f"{name} is flaky: it failed, then passed with no change. It is set aside." for name in flaky]
    if confinement is None or state.run is None:
        return said
    if confinement.sandbox.kind == "guard":
        said.append(
            f"There is no sandbox here ({'; '.join(confinement.refusals)}), so patches ran on a copy with only a "
            "guard against accidents. On Linux, install bubblewrap."
        )
    walled = [test.id for test in state.run.failing if test.failure and SIGNS_OF_A_WALL.search(test.failure.summary)]
    if walled:
        said.append(
            f"{walled[0]} may fail only because tests run without network and cannot write outside the project. "
            "Add --allow-network, or leave such tests out after `--`."
        )
    return [*said, *state.run.warnings]


def _applied(result: FixResult, trace: Trace) -> FixResult:
    """All files or none: half of a patch has passed no test."""
    written: list[str] = []
    try:
        for path, (old, new) in result._files.items():
            if old != new:
                write_source(result.root, path, old=old, new=new)
                written.append(path)
    except FaultlensError as error:
        for path in written:
            old, new = result._files[path]
            assert old is not None  # a new file comes last
            write_source(result.root, path, old=new, new=old)
        trace.note("apply", "write", error=error.cause, paths=[])
        return replace(
            result, warnings=(*result.warnings, f"The patch was not applied. {error.cause} {error.next_step}")
        )
    trace.note("apply", "write", paths=written)
    return replace(result, applied=True)
