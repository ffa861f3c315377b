"""One round's search with no model: asks each proposer in turn, screens its proposals, and keeps the best."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import UnusableSource
from faultlens.repair.judging import JudgedProposal, best_first, in_given_order
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Proposer, Symptoms, edited_lines
from faultlens.repair.proposers.catalog import proposers_with_reasons
from faultlens.repair.proposers.search import corrections, second_edits, small_edits
from faultlens.repair.proposers.undoing import smallest_part, undone_changes
from faultlens.repair.screening import ScreenedProposal, Screener

# After one proposal has passed, how many more are tried: few, unless a test that runs it still fails.
_RIVALS, _RIVALS_OF_A_PARTIAL_FIX = 40, 400
_LEAST_WEIGHT_OF_A_RIVAL = 1 / 5
_MAX_REJECTED = 5  # by the verifier, in one round
_MAX_DOUBTFUL = 3  # times that only doubtful edits have passed; later ones are even less likely
_MAX_HALF_FIXES = 4


class PatchSearch:
    """Each of its steps returns whether a patch was kept."""

    def __init__(self, state: RepairState, screener: Screener, symptoms: Symptoms) -> None:
        self._state, self._screener, self._symptoms = state, screener, symptoms
        self._rejected = 0
        self._doubtful: list[JudgedProposal] = []
        self._half_fixes: list[ScreenedProposal] = []  # with these, a test gets further and still fails

    def run(self, *, searches_source: bool) -> bool:
        if any(self._ask(proposer, are_guesses=False) for proposer in proposers_with_reasons(self._state.scope)):
            return True
        if self._undo() or (searches_source and (self._ask(small_edits) or self._ask(self._second_edits))):
            return True
        if self._state.allows_doubtful:
            return any(map(self._keep, self._doubtful))
        self._state.withheld = [one.screened.proposal.as_alternative() for one in self._doubtful]
        return False

    @property
    def _goes_on(self) -> bool:
        has_chances = self._rejected < _MAX_REJECTED and len(self._doubtful) < _MAX_DOUBTFUL
        return has_chances and bool(self._screener.targets) and self._state.has_time

    def _undo(self) -> bool:
        """A change that is to blame is corrected, so that the rest of it stays. Taking it out is the last resort."""
        if not self._goes_on or (blamed := self._blamed_change()) is None:
            return False

        def is_enough(part: Proposal) -> bool:
            result = self._screener.try_one(part) if self._state.has_time and _parses(part) else None
            return result is not None and result.objection is None and result.fixed >= blamed.fixed

        least = smallest_part(self._symptoms, blamed.proposal, is_enough)
        lines = edited_lines(least.source.text, least.edits)
        if least.removes_code and self._ask(lambda symptoms: corrections(symptoms, least.source.path, lines)):
            return True
        return self._keep(JudgedProposal(replace(blamed, proposal=least), None if least.removes_code else "high"))

    def _blamed_change(self) -> ScreenedProposal | None:
        best = None
        for proposal in filter(_parses, self._editable(undone_changes(self._symptoms))):
            if not self._state.has_time or (best and len(best.fixed) >= len(self._screener.targets)):
                break
            result = self._noted(self._screener.try_one(proposal))
            if result.objection is None and (best is None or len(result.fixed) > len(best.fixed)):
                best = result
        return best

    def _second_edits(self, symptoms: Symptoms) -> Iterator[Proposal]:
        """For a bug in two places."""
        best = sorted(self._half_fixes, key=lambda one: (one.progress, one.proposal.weight), reverse=True)
        return second_edits(symptoms, [one.proposal for one in best[:_MAX_HALF_FIXES]])

    def _ask(self, proposer: Proposer, *, are_guesses: bool = True) -> bool:
        if not self._goes_on:
            return False
        with contextlib.closing(self._screener.in_order(self._editable(proposer(self._symptoms)))) as results:
            while self._goes_on and (survivors := self._survivors(results)):
                for fixed in dict.fromkeys(one.fixed for one in survivors):
                    alike = [one for one in survivors if one.fixed == fixed]
                    judged = best_first(alike, self._symptoms, self._screener) if are_guesses else in_given_order(alike)
                    if any(self._keep(one) for one in judged if one.confidence != "low"):
                        return True
                    if judged and judged[0].confidence == "low":  # what fixes fewer tests would be no better
                        self._doubtful.append(judged[0])
                        break
        return False

    def _editable(self, proposals: Iterator[Proposal]) -> Iterator[Proposal]:
        """The verifier would refuse the others, but only after they had crowded out the real repairs."""
        for proposal in proposals:
            path = proposal.source.path
            if name := self._state.scope.support.name_at(path, proposal.line):
                self._state.left_alone.add(f"{name} in {path}")
            else:
                yield proposal

    def _noted(self, result: ScreenedProposal) -> ScreenedProposal:
        self._state.note_attempt(result.proposal, result.objection, sorted(result.fixed))
        if result.progress:
            self._half_fixes.append(result)
        return result

    def _survivors(self, results: Iterator[ScreenedProposal]) -> list[ScreenedProposal]:
        """The next proposals that pass their trials: those that fix the most first, and then the likeliest."""
        state, found = self._state, list[ScreenedProposal]()
        allowance, least_weight = -1, 0.0
        while allowance and state.has_time and (result := next(results, None)):
            allowance -= 1
            if self._noted(result).objection is None:
                if not least_weight and result.is_complete:
                    allowance, least_weight = _RIVALS, result.proposal.weight * _LEAST_WEIGHT_OF_A_RIVAL
                elif not found:
                    allowance = _RIVALS_OF_A_PARTIAL_FIX
                found.append(result)
            state.show(
                f"Trying patches: {state.attempts} so far" + (f"; {_place(found[0])} is promising" if found else "")
            )
            if result.proposal.weight < least_weight:
                break
        return sorted(found, key=lambda one: -len(one.fixed))

    def _keep(self, judged: JudgedProposal) -> bool:
        if self._rejected == _MAX_REJECTED:
            return False
        self._state.show(f"Verifying {_place(judged.screened)}")
        if (objection := self._objection_to(judged)) is not None:
            self._rejected += 1
            self._state.last_objection = objection
        return objection is None

    def _objection_to(self, judged: JudgedProposal) -> str | None:
        state, proposal = self._state, judged.screened.proposal
        try:
            snapshot = state.snapshot.with_edits(proposal.files())
            objection = None if self._screener.is_repeatable(judged.screened) else "its tests pass only by chance"
        except UnfaithfulEdit as reason:
            objection = str(reason)
        state.trace.note("verify", "repeat", error=objection, paths=[proposal.source.path])
        if objection:
            return objection
        started = time.monotonic()
        verdict = state.keep_if_verified(snapshot, [judged.as_change(state.trace.round)], must_fix=True)
        if verdict.run:  # a slow suite must not use up the time for candidates
            state.deadline += min(verdict.run.seconds, time.monotonic() - started)
        return verdict.objection


def _parses(proposal: Proposal) -> bool:
    try:
        parse(proposal.patched())
    except (SyntaxError, UnusableSource, UnfaithfulEdit):
        return False
    return True


def _place(result: ScreenedProposal) -> str:
    return f"{result.proposal.source.path}:{result.proposal.line} `{result.proposal.excerpt()}`"
