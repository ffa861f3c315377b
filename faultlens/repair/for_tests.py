"""A round whose target is the failing tests: localize, screen proposals, and verify the best."""

import ast
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.engine.syntax.parsing import parse
from faultlens.execution.confinement import Confinement
from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.sources import UnusableSource
from faultlens.repair.consulting import consult
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Symptoms
from faultlens.repair.screening import ScreenedProposal, Screener
from faultlens.repair.versions import Version
from faultlens.results.suspects import Suspect, traced

# After one proposal has passed, how many more are tried: few, unless a test that runs it still fails.
_RIVALS, _RIVALS_OF_A_PARTIAL_FIX = 40, 400
_LEAST_WEIGHT_OF_A_RIVAL = 1 / 5
_MAX_REJECTED = 5  # by the verifier, in one round
_MAX_ALTERNATIVES = 5


@dataclass
class FailingTestsGoal:
    confinement: Confinement
    localize: Callable[[Run], Sequence[Suspect]]  # for the run that was recorded last
    _suspects: dict[Version, Sequence[Suspect]] = field(default_factory=dict)

    def failing(self, state: RepairState) -> list[TestRecord]:
        return [test for test in state.run.failing if test.id not in state.flaky] if state.run else []

    def problems(self, state: RepairState) -> int:
        return len(self.failing(state))

    def suspects(self, state: RepairState) -> Sequence[Suspect]:
        if state.version not in self._suspects and state.run and self.failing(state):
            state.show("Ranking")
            self.confinement.workspace.reset(state.version.patched)
            found = self._suspects[state.version] = self.localize(state.run)
            state.trace.note("localize", "rank", suspects=traced(found))
        return self._suspects.get(state.version, ()) if self.failing(state) else ()

    def improve(self, state: RepairState) -> None:
        assert state.run is not None
        suspects, findings = self.suspects(state), state.verifier.linter.findings(state.version)
        state.trace.note("detect", "check", findings=len(findings))
        symptoms = Symptoms(version=state.version, findings=findings, suspects=suspects, run=state.run)
        if state.seconds_left > 0:
            with Screener(self.confinement, state.version, state.run, state.flaky) as screen:
                try:
                    if obstacle := screen.calibrate():
                        state.warnings.append(f"No edit was tried, as the tests would not start again: {obstacle}")
                    else:
                        _search(state, screen, replace(symptoms, failures=screen.targets))
                finally:
                    state.flaky |= screen.flaky
        if state.model and state.version is symptoms.version and (failing := self.failing(state)):
            consult(state, state.model, self.confinement, replace(symptoms, failures=most_varied_first(failing)))


def _search(state: RepairState, screen: Screener, symptoms: Symptoms) -> None:
    rejected = 0
    for proposer in state.proposers if screen.targets else ():
        with contextlib.closing(screen.in_order(proposer.propose(symptoms))) as results:
            while screen.targets and (survivors := _survivors(state, results)):
                for position, survivor in enumerate(survivors):
                    objection = _adopt(state, screen, survivor, survivors[position + 1 :])
                    if objection is None:
                        return
                    rejected += 1
                    if rejected == _MAX_REJECTED:
                        state.warnings.append(f"{rejected} patches passed their trials, then failed: {objection}.")
                        return


def _survivors(state: RepairState, results: Iterator[ScreenedProposal]) -> list[ScreenedProposal]:
    """The next proposals that pass their trials: those that fix the most first, and then the likeliest."""
    found: list[ScreenedProposal] = []
    allowance, least_weight, clock = -1, 0.0, time.monotonic()
    while allowance and state.seconds_left > 0 and (result := next(results, None)):
        state.seconds_left, clock = state.seconds_left - (time.monotonic() - clock), time.monotonic()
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
    state: RepairState, screen: Screener, survivor: ScreenedProposal, rivals: list[ScreenedProposal]
) -> str | None:
    """Returns the objection, if it is not kept."""
    proposal = survivor.proposal
    try:
        version = state.version.changed(proposal.files())
        objection = None if screen.is_repeatable(survivor) else "its tests pass only by chance"
    except UnfaithfulEdit as reason:
        objection = str(reason)
    state.trace.note("verify", "repeat", error=objection, paths=[proposal.source.path])
    if objection:
        return objection
    verdict = state.verifier.verify(state.version, version, state.run, state.flaky | screen.flaky, must_fix=True)
    if verdict.objection is None:
        others = _distinct([proposal, *(rival.proposal for rival in rivals if rival.fixed == survivor.fixed)])[1:]
        state.keep(version, verdict.run, [proposal.as_change(state.trace.round, verdict.fixed, others)])
    return verdict.objection


def _distinct(proposals: list[Proposal]) -> list[Proposal]:
    by_tree: dict[tuple[str, str], Proposal] = {}
    for proposal in proposals:
        with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit, RecursionError):
            if len(proposals) > 1 and len(by_tree) <= _MAX_ALTERNATIVES:
                by_tree.setdefault((proposal.source.path, ast.dump(parse(proposal.patched()))), proposal)
    return list(by_tree.values())
