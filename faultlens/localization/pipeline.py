"""The one way from evidence to a ranking. `localize`, `fix`, the servers and the fitting scripts all call `locate`."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from faultlens.base.trace import Trace
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.second_look import Visit, Watch
from faultlens.localization.investigation import Investigation
from faultlens.project.changes import Changes, find_changes
from faultlens.project.snapshot import Snapshot
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.localizations import FailedTest, Group, Localization
from faultlens.results.suspects import Ranking, traced

_LEAST_DEPTH = 100  # rankings are joined and reports look past `top`, so they are made longer than asked


def locate(
    snapshot: Snapshot,
    *,
    run: Run | None = None,
    report: str | None = None,
    changes: Changes | None = None,
    formula: str | None = None,
    top: int = _LEAST_DEPTH,
    observe: Callable[[TestRecord, Sequence[Watch]], Iterable[Visit]] | None = None,
    ask_model: Callable[[Investigation], Iterable[Diagnosis]] | None = None,
    trace: Trace | None = None,
) -> Investigation:
    """Rank the code of `snapshot` by a run of its tests, by the text of a bug report, or by both.

    `changes` are by default the uncommitted ones. `observe` runs a test again to see values at the top suspects.
    `ask_model` is shown the ranking, and its diagnoses are the last evidence.
    """
    project, depth = snapshot.project, max(top, _LEAST_DEPTH)
    found = Investigation(
        result=_outcomes(run) if run else Localization(), top=top, root=snapshot.root, ran_tests=bool(run)
    )
    if run is not None and run.failing:
        from faultlens.localization.from_run import RunAnalysis
        from faultlens.rules.linter import bug_findings

        analysis = RunAnalysis(project, run, changes or find_changes(project.root, None))
        linted = bug_findings(snapshot, analysis.likeliest_files(3))
        analysis.add_findings({(one.path, one.line): f"{one.rule}: {one.message}" for one in linted})
        if observe is not None:
            for test, watches in analysis.looks():
                analysis.visits += observe(test, watches)
        by_group = analysis.by_group(depth, formula)
        overall = by_group[0][1] if len(by_group) == 1 else analysis.overall(depth, formula)
        result = replace(
            found.result,
            **vars(overall),
            groups=tuple(
                Group(tests=tuple(test.id for test in tests), functions=ranking.functions, lines=ranking.lines)
                for tests, ranking in by_group
            ),
            warnings=tuple(dict.fromkeys([*found.result.warnings, *analysis.warnings()])),
            calibrated=analysis.is_calibrated and formula is None,
        )
        found = replace(found, result=result, tallies=analysis.tallies(), visits=tuple(analysis.visits))
    if report is not None:
        found = replace(found, result=_with_report(found.result, snapshot, report, depth))
    if trace is not None:
        trace.note("localize", "rank", suspects=traced(found.result.lines))
    if ask_model is not None:
        for diagnosis in list(ask_model(found)):
            found = replace(found, result=_with_diagnosis(found.result, snapshot, diagnosis))
    return found


def _with_diagnosis(result: Localization, snapshot: Snapshot, diagnosis: Diagnosis) -> Localization:
    from faultlens.engine.syntax.outline import outline_of
    from faultlens.localization.model_verdict import with_verdict
    from faultlens.project.sources import UnusableSource

    result = replace(result, diagnoses=(*result.diagnoses, diagnosis))
    listed = snapshot.discovery
    if diagnosis.path not in snapshot.project.source_files({*listed.files, *listed.foreign, diagnosis.path}):
        return result
    try:
        statement = outline_of(snapshot.source(diagnosis.path)).at_line[diagnosis.line]
    except (UnusableSource, SyntaxError, KeyError):
        return result

    def weighed(group: Group) -> Group:
        ranking = with_verdict(Ranking(functions=group.functions, lines=group.lines), diagnosis, statement)
        return replace(group, functions=ranking.functions, lines=ranking.lines)

    overall = Ranking(files=result.files, functions=result.functions, lines=result.lines)
    return replace(
        result,
        **vars(with_verdict(overall, diagnosis, statement)),
        groups=tuple(weighed(group) if group.tests == diagnosis.tests else group for group in result.groups),
        calibrated=False,
    )


def _outcomes(run: Run) -> Localization:
    counts = Counter(test.outcome for test in run.tests)
    flaky = tuple(test.id for test in run.tests if test.outcome == "flaky")
    warnings = [
        *run.warnings,
        *(f"{name} is flaky: it failed, then passed with no change. It is set aside." for name in flaky),
        *(
            f"{test.id} passes alone and fails after {' and '.join(test.polluters)}: state leaks between them."
            for test in run.failing
            if test.polluters
        ),
    ]
    return Localization(
        failed=tuple(
            FailedTest(id=test.id, message=test.failure.summary if test.failure else "", polluters=test.polluters)
            for test in run.failing
        ),
        flaky=flaky,
        passed=counts["passed"],
        skipped=counts["skipped"],
        warnings=tuple(warnings),
    )


def _with_report(result: Localization, snapshot: Snapshot, text: str, depth: int) -> Localization:
    from faultlens.localization.bug_report import combine, rank_report

    from_report, warnings = rank_report(snapshot.project, text, top=depth)

    def joined(group: Group) -> Group:
        both = combine(Ranking(files=result.files, functions=group.functions, lines=group.lines), from_report)
        return replace(group, functions=both.functions, lines=both.lines)

    overall = combine(Ranking(files=result.files, functions=result.functions, lines=result.lines), from_report)
    return replace(
        result,
        **vars(overall),
        groups=tuple(map(joined, result.groups)),
        warnings=tuple(dict.fromkeys([*result.warnings, *warnings])),
        calibrated=result.calibrated and not from_report.files,
    )
