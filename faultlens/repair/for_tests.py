"""A round whose target is the failing tests: localize, screen proposals, and verify the best."""

import ast
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.engine.syntax.parsing import parse
from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Proposer, Rejection, Symptoms
from faultlens.repair.proposers.catalog import proposers_for
from faultlens.repair.risks import missing_dependency
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.screening import ScreenedProposal, Screener
from faultlens.results.suspects import Suspect, traced

# After one proposal has passed, how many more are tried: few, unless a test that runs it still fails.
_RIVALS, _RIVALS_OF_A_PARTIAL_FIX = 40, 400
_LEAST_WEIGHT_OF_A_RIVAL = 1 / 5
_MAX_REJECTED = 5  # by the verifier, in one round
_MAX_ALTERNATIVES = 5
_MAX_FIRST_TESTS = 20  # for a model's patch
_LEAST_SECONDS, _SLOW_FACTOR = 10.0, 10


@dataclass
class FailingTestsGoal:
    """The goal that no test fails."""

    tests: SandboxedTests
    localize: Callable[[Snapshot, Run], Sequence[Suspect]]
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
            excused = state.excused
            run = replace(state.run, tests=tuple(test for test in state.run.tests if test.id not in excused))
            found = self._suspects[state.snapshot] = self.localize(state.snapshot, run)
            state.trace.note("localize", "rank", suspects=traced(found))
        return self._suspects[state.snapshot]

    def improve(self, state: RepairState) -> None:
        if not _targets(state):
            return
        symptoms = Symptoms(state.scope, state.snapshot, state.run, suspects=self._ranked(state))
        if state.has_time:
            findings = state.scope.findings(state.snapshot)
            state.trace.note("detect", "check", findings=len(findings))
            symptoms = replace(symptoms, findings=findings)
        if state.has_time:
            with Screener(self.tests.copy, state, _targets(state)) as screener:
                if obstacle := screener.calibrate():
                    state.warnings.append(f"No edit was tried, as the tests would not start again: {obstacle}")
                else:
                    _search(state, screener, replace(symptoms, failures=screener.targets, deadline=state.deadline))
        if state.model and state.snapshot is symptoms.snapshot and (targets := _targets(state)):
            self._consult(state, state.model, replace(symptoms, failures=targets))

    def _consult(self, state: RepairState, model: Proposer, symptoms: Symptoms) -> None:
        """Try a model's proposals, and hand each failure back to it."""
        failed_before = set(state.failing())
        for proposal in model(symptoms):
            snapshot = state.snapshot.with_edits(proposal.files())
            rejection = self._still_failing(snapshot, symptoms.failures[:_MAX_FIRST_TESTS])
            if rejection is None:
                verdict = state.keep_if_verified(snapshot, [proposal.as_change(state.trace.round)], must_fix=True)
                if verdict.objection is None:
                    state.note_attempt(proposal, None, verdict.fixed)
                    self._keep_added_tests(state, proposal)
                    return
                failing = verdict.run.failing if verdict.run else []
                rejection = Rejection(verdict.objection, sorted(failing, key=lambda test: test.id in failed_before))
            state.note_attempt(proposal, rejection.objection)
            symptoms.rejections.append(rejection)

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


def _search(state: RepairState, screener: Screener, symptoms: Symptoms) -> None:
    rejected = 0
    for proposer in proposers_for(state.scope):
        if not screener.targets or not state.has_time:
            return
        with contextlib.closing(screener.in_order(_sparing_support(state, proposer(symptoms)))) as results:
            while screener.targets and (survivors := _survivors(state, results)):
                for position, survivor in enumerate(survivors):
                    objection = _adopt(state, screener, survivor, survivors[position + 1 :])
                    if objection is None:
                        return
                    rejected += 1
                    state.last_objection = objection
                    if rejected == _MAX_REJECTED or not state.has_time:
                        return


def _sparing_support(state: RepairState, proposals: Iterator[Proposal]) -> Iterator[Proposal]:
    """The verifier would refuse the others, but only after they had crowded out the real repairs."""
    for proposal in proposals:
        path = proposal.source.path
        if name := state.scope.support.name_at(path, proposal.line):
            state.left_alone.add(f"{name} in {path}")
        else:
            yield proposal


def _survivors(state: RepairState, results: Iterator[ScreenedProposal]) -> list[ScreenedProposal]:
    """The next proposals that pass their trials: those that fix the most first, and then the likeliest."""
    found: list[ScreenedProposal] = []
    allowance, least_weight = -1, 0.0
    while allowance and state.has_time and (result := next(results, None)):
        state.note_attempt(result.proposal, result.objection, sorted(result.fixed))
        state.show(f"Trying patches: {state.attempts} so far" + (f", {len(found)} promising" if found else ""))
        allowance -= 1
        if result.objection is None:
            if not least_weight and result.is_complete:
                allowance, least_weight = _RIVALS, result.proposal.weight * _LEAST_WEIGHT_OF_A_RIVAL
            elif not found:
                allowance = _RIVALS_OF_A_PARTIAL_FIX
            found.append(result)
        if result.proposal.weight < least_weight:
            break
    return sorted(found, key=lambda one: -len(one.fixed))


def _adopt(
    state: RepairState, screener: Screener, survivor: ScreenedProposal, rivals: list[ScreenedProposal]
) -> str | None:
    """Returns the objection, if it is not kept."""
    proposal = survivor.proposal
    try:
        snapshot = state.snapshot.with_edits(proposal.files())
        objection = None if screener.is_repeatable(survivor) else "its tests pass only by chance"
    except UnfaithfulEdit as reason:
        objection = str(reason)
    state.trace.note("verify", "repeat", error=objection, paths=[proposal.source.path])
    if objection:
        return objection
    others = _distinct(proposal, [rival.proposal for rival in rivals if rival.fixed == survivor.fixed])
    started = time.monotonic()
    verdict = state.keep_if_verified(snapshot, [proposal.as_change(state.trace.round, others)], must_fix=True)
    if verdict.run:  # a slow suite must not use up the time for candidates
        state.deadline += min(verdict.run.seconds, time.monotonic() - started)
    return verdict.objection


def _distinct(chosen: Proposal, rivals: list[Proposal]) -> list[Proposal]:
    """The first rivals that differ, from it and from each other, in more than their spelling."""
    by_tree: dict[tuple[str, str], Proposal] = {}
    for proposal in [chosen, *rivals]:
        with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit, RecursionError):
            if rivals and len(by_tree) <= _MAX_ALTERNATIVES:
                by_tree.setdefault((proposal.source.path, ast.dump(parse(proposal.patched()))), proposal)
    return list(by_tree.values())[1:]
