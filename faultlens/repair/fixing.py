"""The work of `fix`: from failing tests or findings to a verified patch."""

import contextlib
import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultlens.base.errors import FaultlensError
from faultlens.base.files import signals_deferred
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace, open_trace
from faultlens.engine.edits import write_source
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import Progress, RunOptions, command_for
from faultlens.execution.sandbox.advice import how_to_get_a_better_one
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.localization.pipeline import locate
from faultlens.project import git
from faultlens.project.changes import Changes, find_changes
from faultlens.project.root import StrPath
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.repair.for_findings import FindingsGoal, ListedFinding, all_findings, listed_findings, read_findings
from faultlens.repair.for_tests import FailingTestsGoal
from faultlens.repair.loop import RepairState, run_loop
from faultlens.repair.proposals import RANKED_STATEMENTS
from faultlens.repair.risks import missing_dependency
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import RepairScope, find_scope
from faultlens.repair.verifier import Verifier
from faultlens.results.findings import LOGIC_BUG, Finding
from faultlens.results.localizations import Localization
from faultlens.results.repairs import FixResult, Status, StopReason

if TYPE_CHECKING:
    from faultlens.repair.model.assistant import ModelAssistant

_SHOWN_SUSPECTS = 5


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    """The arguments of `fix`, checked."""

    path: StrPath
    testing: RunOptions
    apply: bool = False
    max_rounds: int = 3
    budget: float = 120.0
    run_tests: bool = True
    findings: StrPath | None = None
    report: str | None = None
    since: str | None = None
    permissions: Permissions = field(default_factory=Permissions)
    trace: StrPath | None = None
    model: AnyModel | None = None
    allow_doubtful: bool = False

    def __post_init__(self) -> None:
        if self.max_rounds < 1:
            raise FaultlensError(f"--max-rounds is {self.max_rounds}.", "Give a number from 1.")
        if not (0 < self.budget < math.inf or (self.budget == 0 and self.model is not None)):
            raise FaultlensError(f"--budget is {self.budget}.", "Give a number of seconds above 0.")
        if not self.run_tests:
            self.testing.refuse_if_set()


def repair(options: FixOptions, progress: Progress) -> FixResult:
    connection = connect(options.model)
    scope = find_scope(options.path, options.testing, run_tests=options.run_tests)
    listed = None if options.findings is None else read_findings(Path(options.findings))
    with open_trace(options.trace) as trace, contextlib.ExitStack() as cleanup:
        trace.note("loop", "start", max_rounds=options.max_rounds, budget=options.budget)

        def show(message: str) -> None:
            progress(f"Round {trace.round} of {options.max_rounds}: {message}" if trace.round else message)

        model = None
        if connection is not None:
            from faultlens.repair.model.assistant import ModelAssistant

            model = ModelAssistant(connection, scope, options.report, options.testing.python, trace, show)
        state = _start(options, scope, model, trace, show, cleanup)
        goal = _choose_goal(options, state, model, listed)
        found = goal.remaining(scope.start) if isinstance(goal, FindingsGoal) else []
        reason = run_loop(state, goal, options.max_rounds)
        result = _result(state, goal, reason, found)
        if model is not None:
            result = model.added_to(result, goal.settled if isinstance(goal, FindingsGoal) else ())
        if mask_secrets(patch := result.diff().decode("utf-8", "replace")) != patch:
            result = _warned(
                result, "The patch shows a line that may hold a secret. It is not masked, or the patch would not apply."
            )
        if options.apply and result.changes and not result._lacks_tests:
            result = apply_patch(result, trace)
        trace.note("loop", "stop", status=result.status, stop_reason=reason, attempts=result.attempts)
        return result


def _start(
    options: FixOptions,
    scope: RepairScope,
    model: "ModelAssistant | None",
    trace: Trace,
    show: Progress,
    cleanup: contextlib.ExitStack,
) -> RepairState:
    """Run the tests, if there are any. Where none fails, a model may write one from the bug report."""
    project, snapshot = scope.start.project, scope.start
    tests, run = None, None
    may_reproduce = model is not None and options.report is not None and options.run_tests and not options.findings
    if scope.may_have_tests or may_reproduce:
        command = command_for(project, options.path, options.testing)
        tests = cleanup.enter_context(SandboxedTests(command, options.permissions, trace, show))
        run = tests.baseline(scope) if scope.may_have_tests else None
        if model and may_reproduce and not (run and any(test.id not in tests.set_aside for test in run.failing)):
            snapshot, run = model.reproduce(tests, run) or (snapshot, run)
        if tests.runner_failure and not (run and run.failing) and not options.findings and not scope.is_one_file:
            raise FaultlensError(
                tests.runner_failure, "No test fails, so fix has nothing to aim at. Mend that by hand."
            )
    tests = tests if run else None
    verifier = Verifier(scope, find_interpreter(project.root, options.testing.python), tests, trace)
    proposer = model.proposer(tests) if model else None
    return RepairState(
        verifier, snapshot, run, show, time.monotonic() + options.budget, proposer, options.allow_doubtful
    )


def _choose_goal(
    options: FixOptions, state: RepairState, model: "ModelAssistant | None", listed: list[ListedFinding] | None
) -> FailingTestsGoal | FindingsGoal:
    """Where there are tests, findings are the target only if the caller names them or their file."""
    scope, tests = state.scope, state.verifier.tests
    if tests and listed is None and (state.failing() or not scope.is_one_file):
        changes = find_changes(scope.start.root, options.since)

        def localize(snapshot: Snapshot, **evidence: Any) -> Localization:
            return locate(snapshot, report=options.report, changes=changes, top=RANKED_STATEMENTS, **evidence).result

        return FailingTestsGoal(tests, localize, _before_the_changes(scope, changes))
    goal = all_findings(scope) if listed is None else listed_findings(scope, listed)
    of_a_review = [one for one in listed or () if one.rule == LOGIC_BUG]
    if model and of_a_review:
        goal.opinions = model.opinions_of_a_review(of_a_review)
    elif of_a_review:
        scope.warnings.append(f"{len(of_a_review)} of the findings are a model's, and only --model can mend them.")
    elif model and tests is None and listed is None:
        goal = model.with_opinions(goal)
    found = [{"rule": one.rule, "path": one.path, "line": one.line} for one in goal.remaining(scope.start)]
    state.trace.note("detect", "check", findings=len(found), targets=found)
    return goal


def _before_the_changes(scope: RepairScope, changes: Changes) -> dict[str, str]:
    changed = scope.originals.keys() & {*changes.lines, *changes.removals}
    if not changed:
        return {}
    root, texts = scope.start.root, {}
    earlier = scope.start.at_revision(git.branch_point(root, changes.since) if changes.since else "HEAD")
    for path in sorted(changed):
        with contextlib.suppress(UnusableSource):
            texts[path] = earlier.source(path).text
    return texts


def _result(
    state: RepairState, goal: FailingTestsGoal | FindingsGoal, reason: StopReason, found: list[Finding]
) -> FixResult:
    scope, tests = state.scope, state.verifier.tests
    flaky = sorted(state.flaky.union(test.id for test in state.tests("flaky")))
    status: Status = "partial" if state.changes else "unfixed"
    if reason == "clean":
        status = "fixed" if state.changes else "nothing-to-fix"
    shown = [path for path in sorted(scope.originals) if scope.is_one_file or path in state.snapshot.edits]
    files = {path: (scope.originals[path], scope.content(state.snapshot, path)) for path in shown}
    ran = [test for test in (*state.tests("passed"), *state.tests("failed")) if not test.is_collector]
    lacks_tests = tests is not None and not ran and status != "nothing-to-fix"
    warnings = [*scope.warnings, *state.warnings]
    warnings += [f"{name} is flaky: it failed, then passed with no change. It is set aside." for name in flaky]
    if tests and state.run:
        warnings += [*_about_the_tests(state, tests), *state.run.warnings]
    if lacks_tests:
        warnings.append("Not one test could run, so no patch is checked or applied.")
    return FixResult(
        root=scope.start.root,
        status=status,
        stop_reason=reason,
        applied=False,
        changes=tuple(state.changes),
        rounds=tuple(state.rounds),
        sandbox=tests.sandbox.kind if tests else None,
        passed=len(state.tests("passed")),
        added_tests=tuple(state.added_tests),
        failing=tuple(state.failing()),
        flaky=tuple(flaky),
        set_aside=tuple(state.set_aside),
        findings=tuple(goal.remaining(state.snapshot)) if isinstance(goal, FindingsGoal) else (),
        suspects=tuple(goal.last_suspects(state)[:_SHOWN_SUSPECTS]) if isinstance(goal, FailingTestsGoal) else (),
        warnings=tuple(dict.fromkeys(warnings)),
        withheld=tuple(state.withheld) if state.failing() else (),
        _lacks_tests=lacks_tests,
        _found=tuple(found),
        _files={**files, **state.added_tests},
    )


def _about_the_tests(state: RepairState, tests: SandboxedTests) -> list[str]:
    said = list(tests.warnings)
    if tests.runner_failure:
        said.append(tests.runner_failure)
    if why := tests.lack_of_a_sandbox:
        said.append(
            f"There is no sandbox here ({why}), so patches ran on a copy with only a guard against accidents. "
            f"{how_to_get_a_better_one(tests.sandbox)}"
        )
    missing = filter(None, (missing_dependency(test, state.snapshot) for test in state.tests("failed")))
    python = state.verifier.python.path
    said += [
        f"The dependency {name} is missing. Install it for {python}, or give another --python." for name in missing
    ]
    if state.last_objection:
        said.append(f"A patch passed its first trials, and was rejected: {state.last_objection}.")
    if state.left_alone and state.failing():
        said.append(
            f"The tests rely on {', '.join(sorted(state.left_alone)[:3])} to judge the code, so no patch edits it."
        )
    return said


def _warned(result: FixResult, warning: str) -> FixResult:
    return replace(result, warnings=(*result.warnings, warning))


def apply_patch(result: FixResult, trace: Trace) -> FixResult:
    """All files or none: half of a patch has passed no test."""
    written: list[str] = []
    with signals_deferred():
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
            return _warned(result, f"The patch was not applied. {error.cause} {error.next_step}")
    trace.note("apply", "write", paths=written)
    return replace(result, applied=True)
