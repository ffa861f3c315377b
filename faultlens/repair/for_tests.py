"""A round whose target is the failing tests: localize, screen proposals, and verify the best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import Run, TestRecord
from faultlens.inspection.origins import origin_of
from faultlens.project.snapshot import Snapshot
from faultlens.repair.behaviour import behaviours, function_of
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Proposer, Rejection, Symptoms
from faultlens.repair.risks import missing_dependency
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.screening import Screener
from faultlens.repair.searching import PatchSearch
from faultlens.results.localizations import Localization
from faultlens.results.suspects import Suspect, traced

_FOR_LYING_ON_THE_WAY = 2.0  # of the wrong value
_CLEARLY_FIRST = 0.5
_MAX_FIRST_TESTS = 20  # for a model's patch
_LEAST_SECONDS, _SLOW_FACTOR = 10.0, 10


@dataclass
class FailingTestsGoal:
    """The goal that no test fails."""

    tests: SandboxedTests
    localize: Callable[..., Localization]  # `locate`, for a snapshot and further arguments
    before_the_changes: Mapping[str, str] = field(default_factory=dict)
    _suspects: dict[Snapshot, Sequence[Suspect]] = field(default_factory=dict)

    def problems(self, state: RepairState) -> int:
        return len(state.failing())

    def last_suspects(self, state: RepairState) -> Sequence[Suspect]:
        """For the report. Once the time is up, no new ranking is begun."""
        is_affordable = state.has_time or state.model is not None or state.snapshot in self._suspects
        return self._ranked(state) if is_affordable else ()

    def _ranked(self, state: RepairState) -> Sequence[Suspect]:
        if state.run is None or not _targets(state):
            return ()
        if state.snapshot not in self._suspects:
            state.show("Ranking")
            found = self._suspects[state.snapshot] = self.localize(
                state.snapshot, run=_judged_run(state), beyond_source=True
            ).lines
            state.trace.note("localize", "rank", suspects=traced(found))
        return self._suspects[state.snapshot]

    def _closer_look(self, state: RepairState) -> Sequence[Suspect]:
        """With the values at the top suspects, and more weight for the statements that a wrong value came through."""
        state.show("Following the wrong value")
        observe = partial(self.tests.values_at, state.snapshot)
        trace_origin = None if state.snapshot.edits else partial(origin_of, self.tests.copy)
        result = self.localize(state.snapshot, run=_judged_run(state), observe=observe, trace_origin=trace_origin)
        on_the_way = {(step.path, step.line) for group in result.groups for step in group.origin}
        weighed = (
            replace(one, score=one.score * _FOR_LYING_ON_THE_WAY) if (one.path, one.line) in on_the_way else one
            for one in result.lines
        )
        return sorted(weighed, key=lambda one: -one.score)

    def improve(self, state: RepairState) -> None:
        if not _targets(state):
            return
        symptoms = Symptoms(
            state.scope,
            state.snapshot,
            state.run,
            suspects=self._ranked(state),
            before_the_changes=self.before_the_changes,
        )
        state.withheld = []
        if state.has_time:
            findings = state.scope.findings(state.snapshot)
            state.trace.note("detect", "check", findings=len(findings))
            symptoms = replace(symptoms, findings=findings)
        if state.has_time:
            with Screener(self.tests.copy, state, _targets(state)) as screener:
                if obstacle := screener.calibrate():
                    state.warnings.append(f"No edit was tried, as the tests would not start again: {obstacle}")
                else:
                    known = replace(symptoms, failures=screener.targets, deadline=state.deadline, values=screener)
                    known = replace(known, closer_look=partial(self._closer_look, state))
                    PatchSearch(state, screener, known).run(searches_source=_may_be_in_the_source(state, symptoms))
        if state.model and state.snapshot is symptoms.snapshot and (targets := _targets(state)):
            self._consult(state, state.model, replace(symptoms, failures=targets, withheld=state.withheld))

    def _consult(self, state: RepairState, model: Proposer, symptoms: Symptoms) -> None:
        """Try a model's proposals, and hand each failure back to it."""
        failed_before = set(state.failing())
        for proposal in model(symptoms):
            snapshot = state.snapshot.with_edits(proposal.files())
            rejection = self._still_failing(snapshot, symptoms.failures[:_MAX_FIRST_TESTS])
            concerns = () if rejection else self._concerns(state, proposal, symptoms)
            if len(concerns) > 1 and not state.allows_doubtful:
                rejection = Rejection(f"the failing tests pass, but {', and '.join(concerns)}")
            if rejection is None:
                change = replace(proposal.as_change(state.trace.round), concerns=concerns)
                verdict = state.keep_if_verified(snapshot, [change], must_fix=True)
                if verdict.objection is None:
                    state.note_attempt(proposal, None, verdict.fixed)
                    self._keep_added_tests(state, proposal)
                    return
                failing = verdict.run.failing if verdict.run else []
                rejection = Rejection(verdict.objection, sorted(failing, key=lambda test: test.id in failed_before))
            state.note_attempt(proposal, rejection.objection)
            symptoms.rejections.append(rejection)

    def _concerns(self, state: RepairState, proposal: Proposal, symptoms: Symptoms) -> tuple[str, ...]:
        text = symptoms.parsed(proposal.source.path)
        if text is None or proposal.elsewhere or function_of(proposal, text) is None:
            return ()
        with Screener(self.tests.copy, state, list(symptoms.failures)) as screener:
            (behaviour,) = behaviours([proposal], text, symptoms.failures, screener)
        return tuple(behaviour.concerns().values())

    def _keep_added_tests(self, state: RepairState, proposal: Proposal) -> None:
        """The patch was verified without them. They are kept apart, and only if all is well with them too."""
        passing = {test.id for test in state.tests("passed")}
        for old, new in proposal.added_tests:
            snapshot = state.snapshot.with_edits({new.path: new.data})
            now = self.tests.rerun(snapshot, [new.path], self.tests.copy.command.timeout, None)
            added = now.keys() - (state.run.by_id if state.run else {}).keys()
            needed = added | {name for name in passing if name.startswith(f"{new.path}::")}
            if added and all(name in now and now[name].outcome == "passed" for name in needed):
                state.added_tests.setdefault(new.path, (old.data, new.data))
            else:
                state.warnings.append(f"The test that the model added to {new.path} does not pass, and is left out.")

    def _still_failing(self, snapshot: Snapshot, tests: Sequence[TestRecord]) -> Rejection | None:
        """The failing tests alone, which spares most wrong patches a whole run and an endless loop most timeouts."""
        if any(test.is_collector for test in tests):
            return None
        names = list(dict.fromkeys(name for test in tests for name in (*test.polluters, test.id)))
        most = self.tests.copy.command.timeout
        timeout = max(_LEAST_SECONDS, _SLOW_FACTOR * max(test.seconds for test in tests))
        now = self.tests.rerun(snapshot, names, min(timeout, most), tests[0].hash_seed)
        stopped = next((test for test in now.values() if test.failure and test.failure.killed), None)
        if stopped and timeout < most:  # a test that failed early may be slow once it gets further
            now |= self.tests.rerun(snapshot, [stopped.id], most, tests[0].hash_seed)
        if any(test.id in now and now[test.id].outcome == "passed" for test in tests):
            return None
        return Rejection("the failing tests still fail", [test for test in now.values() if test.failure])


def _targets(state: RepairState) -> list[TestRecord]:
    return most_varied_first([test for test in state.tests("failed") if not missing_dependency(test, state.snapshot)])


def _judged_run(state: RepairState) -> Run:
    assert state.run is not None
    excused = state.excused
    return replace(state.run, tests=tuple(test for test in state.run.tests if test.id not in excused))


def _may_be_in_the_source(state: RepairState, symptoms: Symptoms) -> bool:
    """A test or a data file comes first in the ranking only on a decisive clue. No edit of the source is right then."""
    first = next(iter(symptoms.suspects), None)
    if first is None or first.path in state.scope.linter.files or first.score < _CLEARLY_FIRST:
        return True
    because = "".join(f": {reason}" for reason in first.reasons[:1])
    state.warnings.append(
        f"The source was not searched, since the evidence points at {first.path}:{first.line}{because}."
    )
    return False
