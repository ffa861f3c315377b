"""The one way from evidence to a ranking. `localize`, `fix`, the servers and the fitting scripts all call `locate`.

Each step is imported when it is needed, so that a run in which every test passes loads none of them.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace
from faultlens.engine.data_files import kind_of
from faultlens.engine.syntax.outline import outline_of
from faultlens.engine.tracebacks import Traceback
from faultlens.execution.runs import Run, TestRecord, Visit, Watch
from faultlens.localization.investigation import Investigation
from faultlens.project.changes import Changes, find_changes
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.results.causes import Cause
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.localizations import FailedTest, Group, Localization
from faultlens.results.origins import Origin
from faultlens.results.suspects import Ranking, Suspect, traced

if TYPE_CHECKING:
    from faultlens.localization.failing_tests.ranking import RunRanker
    from faultlens.localization.scorer import Scorer

_LEAST_DEPTH = 100  # rankings are joined and reports look past `top`, so they are made longer than asked
_GROUPS_WITH_OTHER_SUSPECTS = 8
_NEGLIGIBLE_ODDS = 0.1


def locate(
    snapshot: Snapshot,
    *,
    run: Run | None = None,
    report: str | None = None,
    changes: Changes | None = None,
    formula: str | None = None,
    top: int = _LEAST_DEPTH,
    beyond_source: bool = False,
    causes: Sequence[Cause] = (),
    trace_origin: Callable[[TestRecord], Origin] | None = None,
    observe: Callable[[TestRecord, Sequence[Watch]], Iterable[Visit]] | None = None,
    ask_model: Callable[[Investigation], Iterable[Diagnosis]] | None = None,
    scorer: "Scorer | None" = None,
    trace: Trace | None = None,
) -> Investigation:
    """Rank the code of `snapshot` by a run of its tests, by the text of a bug report, or by both.

    `changes` are by default the uncommitted ones. `causes` are what experiments have shown; no test has two.
    With `beyond_source`, templates, SQL, data files and the failing tests themselves are ranked too.
    `trace_origin` follows a test's wrong value back, and `observe` runs a test again for values at the top suspects.
    `ask_model` is shown the ranking, and its diagnoses are the last evidence. `scorer` replaces the tests' weights.
    """
    result = Localization() if run is None else _outcomes(run, {name for cause in causes for name in cause.tests})
    found = Investigation(
        result=result,
        top=top,
        root=snapshot.root,
        run=run,
        ran_tests=run is not None,
        ran_program=run is not None and run.ran_program,
        failed_at={test.id: test.failed_at for test in (run.failing if run else ()) if test.failed_at},
    )
    depth = max(top, _LEAST_DEPTH)
    if run is not None and run.failing:
        from faultlens.localization.failing_tests.origins import trace_origins
        from faultlens.localization.failing_tests.ranking import RunRanker

        changes = changes or find_changes(snapshot.root, None)
        ranker = RunRanker(snapshot, run, changes, scorer, [cause.tests for cause in causes])
        if trace_origin is not None:
            found = replace(found, origins=trace_origins(ranker.grouping, trace_origin))
        if observe is not None:
            ranker.watch_values(observe)
        found = _with_tests(found, ranker, depth, formula)
        if beyond_source and formula is None:
            found = replace(found, result=_with_other_suspects(found.result, snapshot, ranker))
    if report is not None:
        found = replace(found, result=_with_report(found.result, snapshot, report, depth))
    if causes:
        found = replace(found, result=_with_causes(found.result, snapshot, causes, leads=formula is None))
    if trace is not None:
        trace.note("localize", "rank", suspects=traced(found.result.lines))
    if ask_model is not None:
        for diagnosis in list(ask_model(_without_data_files(found))):
            found = replace(found, result=_with_diagnosis(found.result, snapshot, diagnosis))
    return found


def _outcomes(run: Run, explained: Container[str]) -> Localization:
    counts = Counter(test.outcome for test in run.tests)
    flaky = tuple(test.id for test in run.tests if test.outcome == "flaky")
    runner_failure = run.runner_failure.reason if run.runner_failure else None
    return Localization(
        failed=tuple(
            FailedTest(id=test.id, message=_whole_message(test), polluters=test.polluters) for test in run.failing
        ),
        flaky=flaky,
        runner_failure=runner_failure,
        passed=counts["passed"],
        skipped=counts["skipped"],
        reused=len(run.execution.reused),
        warnings=tuple(map(mask_secrets, run.all_warnings(explained))),
    )


def _whole_message(test: TestRecord) -> str:
    """What to do about an error often comes last, or in the exception that caused it."""
    raised = test.raised
    return mask_secrets("\nwith ".join(dict.fromkeys(map(_as_printed, raised))))


def _as_printed(raised: Traceback) -> str:
    message = raised.message.strip()
    if raised.error == "AssertionError" and message.startswith("assert "):
        message = message.partition("\n")[0]  # nobody wrote the rest: it is pytest's comparison of the two sides
    return f"{raised.error}: {message}" if message else raised.error


def _with_tests(found: Investigation, ranker: "RunRanker", depth: int, formula: str | None) -> Investigation:
    grouping = ranker.grouping
    rankings = [ranker.rank_group(group, depth, formula) for group in grouping.groups]
    result = replace(
        found.result,
        **vars(rankings[0] if len(rankings) == 1 else ranker.rank_all(depth, formula)),
        groups=tuple(
            _group(tuple(test.id for test in group.tests), ranking, found.origins)
            for group, ranking in zip(grouping.groups, rankings, strict=True)
        ),
        warnings=tuple(dict.fromkeys([*found.result.warnings, *ranker.warnings()])),
        calibrated=ranker.why_uncalibrated is None and formula is None,
    )
    return replace(
        found,
        result=result,
        uncollected=sum(test.is_collector for test in grouping.whole.tests),
        why_no_chances=ranker.why_uncalibrated if formula is None else None,
        has_a_favourite=ranker.has_a_favourite,
        tallies=ranker.tallies(),
        visits=tuple(ranker.visits),
        value_reasons=frozenset(ranker.value_reasons),
        table=grouping.whole.table,
        places=[(statement.path, statement.line) for statement in grouping.whole.statements],
        units=ranker.spectrum.unit_of.tolist(),
    )


def _group(tests: tuple[str, ...], ranking: Ranking, origins: dict[str, Origin]) -> Group:
    group = Group(tests=tests, functions=ranking.functions, lines=ranking.lines)
    origin = next((one for one in origins.values() if one.test in tests), None)
    return replace(group, origin=origin.steps, origin_test=origin.test, origin_limit=origin.limit) if origin else group


def _with_other_suspects(result: Localization, snapshot: Snapshot, ranker: "RunRanker") -> Localization:
    from faultlens.localization.other_suspects.ranking import other_suspects, with_other_suspects

    grouping, groups, everywhere = ranker.grouping, list(result.groups), []
    for number, scored in enumerate(grouping.groups[:_GROUPS_WITH_OTHER_SUSPECTS]):
        others, warnings = ([], []) if grouping.is_proven(scored) else other_suspects(snapshot, scored)
        result = replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *warnings])))
        if others:
            group = groups[number]
            ranking = with_other_suspects(Ranking(functions=group.functions, lines=group.lines), others)
            groups[number] = replace(group, functions=ranking.functions, lines=ranking.lines)
            everywhere += others
    if not everywhere:
        return result
    # The chances were measured among the source's functions alone.
    calibrated = result.calibrated and sum(one.line.score for one in everywhere) < _NEGLIGIBLE_ODDS
    return replace(result, **vars(with_other_suspects(result, everywhere)), groups=tuple(groups), calibrated=calibrated)


def _without_data_files(found: Investigation) -> Investigation:
    """A model debugs Python, and is sent none of the project's data."""

    def in_python(suspects: tuple[Suspect, ...]) -> tuple[Suspect, ...]:
        return tuple(one for one in suspects if kind_of(one.path) is None)

    groups = (
        replace(one, functions=in_python(one.functions), lines=in_python(one.lines)) for one in found.result.groups
    )
    return replace(found, result=replace(found.result, groups=tuple(groups)))


def _with_causes(result: Localization, snapshot: Snapshot, causes: Sequence[Cause], *, leads: bool) -> Localization:
    """A formula ranks by coverage alone, so there the causes stand beside the ranking and do not lead it."""
    from faultlens.localization.causes.leading import CausePlaces

    result, places = replace(result, causes=tuple(causes)), CausePlaces(snapshot)
    if not leads:
        return result

    def of_group(group: Group) -> Group:
        own = [cause for cause in causes if group.tests[0] in cause.tests]
        ranking = places.leading(Ranking(functions=group.functions, lines=group.lines), own)
        return replace(group, functions=ranking.functions, lines=ranking.lines)

    return replace(result, **vars(places.leading(result, causes)), groups=tuple(map(of_group, result.groups)))


def _with_report(result: Localization, snapshot: Snapshot, text: str, depth: int) -> Localization:
    from faultlens.localization.bug_report.ranking import rank_report
    from faultlens.localization.joining import with_report

    from_report, warnings = rank_report(snapshot, text, depth)
    result = replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *warnings])))
    if not from_report.files:
        return result
    return _reranked(result, lambda ranking: with_report(ranking, from_report), result.groups)


def _with_diagnosis(result: Localization, snapshot: Snapshot, diagnosis: Diagnosis) -> Localization:
    from faultlens.localization.joining import with_diagnosis

    result = replace(result, diagnoses=(*result.diagnoses, diagnosis))
    listed = snapshot.discovery
    if diagnosis.path not in snapshot.project.source_files({*listed.files, *listed.foreign, diagnosis.path}):
        return result  # to blame the test is an opinion worth showing, but no reason to rank test code
    try:
        statement = outline_of(snapshot.source(diagnosis.path)).at_line[diagnosis.line]
    except (UnusableSource, SyntaxError, KeyError):
        return result
    groups = [group for group in result.groups if group.tests == diagnosis.tests]
    return _reranked(result, lambda ranking: with_diagnosis(ranking, diagnosis, statement), groups)


def _reranked(result: Localization, rerank: Callable[[Ranking], Ranking], groups: Sequence[Group]) -> Localization:
    """Applies later evidence to the overall ranking and to those of `groups`."""

    def of_group(group: Group) -> Group:
        ranking = rerank(Ranking(files=result.files, functions=group.functions, lines=group.lines))
        return replace(group, functions=ranking.functions, lines=ranking.lines)

    return replace(
        result,
        **vars(rerank(Ranking(files=result.files, functions=result.functions, lines=result.lines))),
        groups=tuple(of_group(group) if group in groups else group for group in result.groups),
        calibrated=False,
    )
