"""Looks for the change or the commit to blame, among the failures that a copy of the project shows too."""

from collections.abc import Sequence

from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.session import Session
from faultlens.localization.causes.changes import ChangeSearch
from faultlens.localization.causes.commits import CommitSearch
from faultlens.localization.causes.describing import some_of
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.causes.suspicion import LineSuspicion
from faultlens.localization.causes.trials import OutOfTime, Trials
from faultlens.project import git
from faultlens.project.diffs import Diff
from faultlens.results.causes import Cause, ExperimentLog

_QUICK = 0.1  # seconds
_SHARE_OF_ONE_RUN = 1 / 5  # of the budget, for running all the chosen tests once


def blame(
    session: Session, run: Run, diff: Diff, since: str | None, options: ExperimentOptions
) -> tuple[list[Cause], ExperimentLog]:
    if run.execution.imports_copy:
        note = "No change was tried: the tests import an installed copy of the project, which no edit would reach."
        return [], ExperimentLog(notes=(note,))
    notes = [f"{some_of(diff.unread)} could not be read, so no change there was tried."] if diff.unread else []
    suspicion = LineSuspicion(run)
    is_test_file = session.snapshot.project.test_file_check(run.test_files, run.test_patterns)
    with Trials(session, run, options) as trials:
        changes = ChangeSearch(trials, diff, since, suspicion, is_test_file)
        commits = CommitSearch(trials, suspicion, is_test_file)
        waiting = list(run.failing)
        try:
            chosen = _affordable(trials, run.failing, _SHARE_OF_ONE_RUN * options.seconds)
            tests, lost = _failing_in_copy(trials, chosen, notes)
            waiting = [test for test in waiting if test.id not in lost]
            if diff.hunks:
                changes.run(tests)
            if options.bisect and (head := git.head(session.snapshot.root)):
                older = changes.with_an_older_bug()
                edited = {hunk.path for hunk in diff.hunks}
                commits.run([test for test in tests if not diff.hunks or test.id in older], head, edited)
        except OutOfTime:
            pass
    settled = commits.settled | changes.settled.difference(changes.cleared if options.bisect else ())
    notes += [*changes.notes(), *commits.notes()]
    by_commits = {name for cause in commits.causes for name in cause.tests}
    if left := [test.id for test in waiting if test.id not in settled]:
        notes.append(
            f"The {options.seconds:g} s for experiments were not enough for {some_of(left)}. "
            "--experiment-budget gives them more."
        )
    log = ExperimentLog(
        count=trials.count,
        seconds=trials.seconds,
        sandbox=trials.sandbox.kind,
        cleared=tuple(changes.cleared),
        notes=tuple(notes),
        not_cured=tuple(changes.not_cured),
    )
    return [*changes.causes(without=by_commits), *commits.causes], log


def _affordable(trials: Trials, failing: Sequence[TestRecord], seconds: float) -> list[TestRecord]:
    """Quick tests come first, since a search runs the first one many times. There is always at least one."""
    chosen: list[TestRecord] = []
    for test in sorted(most_varied_first(failing), key=lambda test: test.seconds > _QUICK):
        seconds -= trials.timeout_for(test) if test.hung else test.seconds
        if chosen and seconds < 0:
            break
        chosen.append(test)
    return chosen


def _failing_in_copy(trials: Trials, tests: list[TestRecord], notes: list[str]) -> tuple[list[TestRecord], list[str]]:
    """A result from the copy counts only if the unchanged test fails there as it did outside. The rest are named."""
    results = trials.run(tests, trials.today)

    def is_alike(test: TestRecord) -> bool:
        again = results[test.id].record
        if results[test.id].ending != "fails alike" or not (again and again.failure and test.failure):
            return results[test.id].ending == "broken" and test.is_collector
        stops_anywhere = test.failure.killed or results[test.id].error == "RecursionError"
        return stops_anywhere or again.failure.signature == test.failure.signature

    if lost := [test.id for test in tests if not is_alike(test)]:
        notes.append(
            f"{some_of(lost)} ended differently in a copy of the project, so no change was tried there. "
            + trials.sandbox.what_is_withheld()
        )
    return [test for test in tests if test.id not in lost], lost
