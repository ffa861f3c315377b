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
from faultlens.repair.loop import Work
from faultlens.repair.proposals import Proposal, Situation
from faultlens.repair.screening import Screen, Screened
from faultlens.repair.versions import Version
from faultlens.results.suspects import Suspect, traced

# After one proposal has passed, how many more are tried: few, unless a test that runs it still fails.
_RIVALS, _RIVALS_OF_A_PARTIAL_FIX = 40, 400
_LEAST_WEIGHT_OF_A_RIVAL = 1 / 5
_MAX_REJECTED = 5  # by the verifier, in one round
_MAX_ALTERNATIVES = 5


@dataclass
class FailingTests:
    confinement: Confinement
    localize: Callable[[Run], Sequence[Suspect]]  # for the run that was recorded last
    _suspects: dict[Version, Sequence[Suspect]] = field(default_factory=dict)

    def failing(self, work: Work) -> list[TestRecord]:
        return [test for test in work.run.failing if test.id not in work.flaky] if work.run else []

    def problems(self, work: Work) -> int:
        return len(self.failing(work))

    def suspects(self, work: Work) -> Sequence[Suspect]:
        if work.version not in self._suspects and work.run and self.failing(work):
            work.show("Ranking")
            self.confinement.workspace.reset(work.version.patched)
            found = self._suspects[work.version] = self.localize(work.run)
            work.trace.note("localize", "rank", suspects=traced(found))
        return self._suspects.get(work.version, ()) if self.failing(work) else ()

    def improve(self, work: Work) -> None:
        assert work.run is not None
        suspects, findings = self.suspects(work), work.verifier.linter.findings(work.version)
        work.trace.note("detect", "check", findings=len(findings))
        situation = Situation(version=work.version, findings=findings, suspects=suspects, run=work.run)
        if work.seconds_left > 0:
            with Screen(self.confinement, work.version, work.run, work.flaky) as screen:
                try:
                    if obstacle := screen.calibrate():
                        work.warnings.append(f"No edit was tried, as the tests would not start again: {obstacle}")
                    else:
                        _search(work, screen, replace(situation, failures=screen.targets))
                finally:
                    work.flaky |= screen.flaky
        if work.model and work.version is situation.version and (failing := self.failing(work)):
            consult(work, work.model, self.confinement, replace(situation, failures=most_varied_first(failing)))


def _search(work: Work, screen: Screen, situation: Situation) -> None:
    rejected = 0
    for proposer in work.proposers if screen.targets else ():
        with contextlib.closing(screen.in_order(proposer.propose(situation))) as results:
            while screen.targets and (survivors := _survivors(work, results)):
                for position, survivor in enumerate(survivors):
                    objection = _adopt(work, screen, survivor, survivors[position + 1 :])
                    if objection is None:
                        return
                    rejected += 1
                    if rejected == _MAX_REJECTED:
                        work.warnings.append(f"{rejected} patches passed their trials, then failed: {objection}.")
                        return


def _survivors(work: Work, results: Iterator[Screened]) -> list[Screened]:
    """The next proposals that pass their trials: those that fix the most first, and then the likeliest."""
    found: list[Screened] = []
    allowance, least_weight, clock = -1, 0.0, time.monotonic()
    while allowance and work.seconds_left > 0 and (result := next(results, None)):
        work.seconds_left, clock = work.seconds_left - (time.monotonic() - clock), time.monotonic()
        work.note_attempt(result.proposal, result.objection, sorted(result.fixed))
        work.show(f"Trying patches: {work.attempts} so far" + (f", {len(found)} promising" if found else ""))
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


def _adopt(work: Work, screen: Screen, survivor: Screened, rivals: list[Screened]) -> str | None:
    """Returns the objection, if it is not kept."""
    proposal = survivor.proposal
    try:
        version = work.version.changed(proposal.files())
        objection = None if screen.is_repeatable(survivor) else "its tests pass only by chance"
    except UnfaithfulEdit as reason:
        objection = str(reason)
    work.trace.note("verify", "repeat", error=objection, paths=[proposal.source.path])
    if objection:
        return objection
    verdict = work.verifier.verify(work.version, version, work.run, work.flaky | screen.flaky, must_fix=True)
    if verdict.objection is None:
        others = _distinct([proposal, *(rival.proposal for rival in rivals if rival.fixed == survivor.fixed)])[1:]
        work.keep(version, verdict.run, [proposal.as_change(work.trace.round, verdict.fixed, others)])
    return verdict.objection


def _distinct(proposals: list[Proposal]) -> list[Proposal]:
    by_tree: dict[tuple[str, str], Proposal] = {}
    for proposal in proposals:
        with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit, RecursionError):
            if len(proposals) > 1 and len(by_tree) <= _MAX_ALTERNATIVES:
                by_tree.setdefault((proposal.source.path, ast.dump(parse(proposal.patched()))), proposal)
    return list(by_tree.values())
