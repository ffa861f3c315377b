"""One round's search with no model: asks each proposer in turn, screens its proposals, and keeps the best."""

import ast
import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.engine.syntax.nodes import BLOCK_FIELDS
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import UnusableSource
from faultlens.repair.judging import JudgedProposal, best_first, in_given_order, least_weight_to_try
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Symptoms, edited_lines
from faultlens.repair.proposers.catalog import proposers_with_reasons
from faultlens.repair.proposers.search import EditSearch
from faultlens.repair.proposers.undoing import Piece, changes_to_undo, smallest_part, undoing
from faultlens.repair.screening import ScreenedProposal, Screener

# After one proposal has passed, how many more are tried: few, unless a test that runs it still fails.
_RIVALS, _RIVALS_OF_A_PARTIAL_FIX = 40, 400
_LEAST_WEIGHT_OF_A_RIVAL = 1 / 5
_LIKELY_WEIGHT = 0.12
_MAX_REJECTED = 5  # by the verifier, in one round
_MAX_DOUBTFUL = 3  # times that only doubtful edits have passed; later ones are even less likely
_MAX_HALF_FIXES = 4
_LEAVING = (ast.Return, ast.Raise, ast.Break, ast.Continue)


class PatchSearch:
    """Each of its steps returns whether a patch was kept."""

    def __init__(self, state: RepairState, screener: Screener, symptoms: Symptoms) -> None:
        self._state, self._screener, self._symptoms = state, screener, symptoms
        self._search = EditSearch(symptoms, 0.0 if state.allows_doubtful else least_weight_to_try(symptoms))
        self._rejected = 0
        self._times_in_doubt = 0
        self._doubtful: dict[frozenset[str], list[JudgedProposal]] = {}  # by the tests that they fix, the best first
        self._half_fixes: list[ScreenedProposal] = []  # with these, a test gets further and still fails

    def run(self, *, searches_source: bool) -> bool:
        reasoned = proposers_with_reasons(self._state.scope)
        if any(self._ask(proposer(self._symptoms), are_guesses=False) for proposer in reasoned) or self._undo():
            return True
        if searches_source and self._guess():
            return True
        best = [judged[0] for judged in self._doubtful.values()]
        if self._state.allows_doubtful:
            return any(map(self._keep, best))
        self._state.withheld = [one.screened.proposal.as_alternative() for one in best]
        return False

    @property
    def _goes_on(self) -> bool:
        has_chances = self._rejected < _MAX_REJECTED and self._times_in_doubt < _MAX_DOUBTFUL
        return has_chances and bool(self._screener.targets) and self._state.has_time

    def _undo(self) -> bool:
        """A change that is to blame is corrected, so that the rest of it stays. Taking it out is the last resort."""
        if not self._goes_on or (found := self._blamed_change()) is None:
            return False
        pieces, blamed = found
        unreachable = max(self._unreachable_added(blamed.proposal), 0)

        def is_enough(some: list[Piece]) -> bool:
            part = self._undoing(some) if self._state.has_time else None
            if part is None or self._unreachable_added(part) > unreachable:
                return False
            result = self._screener.try_one(part)
            return result.objection is None and result.fixed >= blamed.fixed and not self._adds_an_error(part)

        least = smallest_part(self._symptoms, pieces, is_enough)
        lines = edited_lines(least.source.text, least.edits)
        if least.removes_code and self._ask(self._search.corrections(least.source.path, lines)):
            return True
        return self._keep(JudgedProposal(replace(blamed, proposal=least), None if least.removes_code else "high"))

    def _blamed_change(self) -> tuple[list[Piece], ScreenedProposal] | None:
        best: tuple[list[Piece], ScreenedProposal] | None = None
        for pieces in changes_to_undo(self._symptoms):
            if not self._state.has_time or (best and len(best[1].fixed) >= len(self._screener.targets)):
                break
            for proposal in self._editable(filter(None, [self._undoing(pieces)])):
                result = self._noted(self._screener.try_one(proposal))
                is_better = result.objection is None and (best is None or len(result.fixed) > len(best[1].fixed))
                if is_better and not self._adds_an_error(proposal):
                    best = pieces, result
        return best

    def _undoing(self, pieces: list[Piece]) -> Proposal | None:
        """None if the files would not parse."""
        try:
            proposal = undoing(self._symptoms, pieces)
            for source in (proposal.patched(), *proposal.elsewhere):
                parse(source)
        except (SyntaxError, UnusableSource, UnfaithfulEdit):
            return None
        return proposal

    def _unreachable_added(self, proposal: Proposal) -> int:
        new = (proposal.patched(), *proposal.elsewhere)
        old = filter(None, (self._symptoms.parsed(source.path) for source in new))
        return sum(_count_unreachable(parse(source)) for source in new) - sum(
            _count_unreachable(one.tree) for one in old
        )

    def _adds_an_error(self, proposal: Proposal) -> bool:
        """Half of a change may use a name that the other half defines, on a line that no test runs."""
        before, files = self._state.snapshot, proposal.files()
        return self._state.verifier.new_error(before, before.with_edits(files), sorted(files)) is not None

    def _guess(self) -> bool:
        """An edit that passes among the first, and is not a likely one, waits for what the values suggest."""
        with self._screened(self._search.first_edits()) as results:
            waiting = self._survivors(results)
            if waiting and waiting[0].is_complete and waiting[0].proposal.weight >= _LIKELY_WEIGHT:
                if self._keep_the_best(waiting):
                    return True
                waiting = []
            waiting += [one for one in results if one.objection is None]
        return self._ask(self._search.later_edits(), waiting) or self._ask(self._second_edits())

    def _second_edits(self) -> Iterator[Proposal]:
        """For a bug in two places."""
        ranked = sorted(self._half_fixes, key=lambda one: (one.progress, one.proposal.weight), reverse=True)
        best = [one.proposal for one in ranked[:_MAX_HALF_FIXES] if not one.proposal.elsewhere]
        return chain(self._search.at_like_places(best), self._search.second_edits(best))

    def _ask(
        self, proposals: Iterator[Proposal], waiting: Sequence[ScreenedProposal] = (), *, are_guesses: bool = True
    ) -> bool:
        """Those that are `waiting` have passed their trials already."""
        with self._screened(proposals) as screened:
            while survivors := self._survivors(screened, waiting):
                waiting = ()
                if self._keep_the_best(survivors, are_guesses=are_guesses):
                    return True
        return False

    @contextlib.contextmanager
    def _screened(self, proposals: Iterator[Proposal]) -> Iterator[Iterator[ScreenedProposal]]:
        """The results of their trials, for as long as the search goes on."""

        def while_it_goes_on(results: Iterator[ScreenedProposal]) -> Iterator[ScreenedProposal]:
            while self._goes_on and (result := next(results, None)):
                yield self._noted(result)

        with contextlib.closing(self._screener.in_order(self._editable(proposals))) as results:
            yield while_it_goes_on(results)

    def _keep_the_best(self, survivors: list[ScreenedProposal], *, are_guesses: bool = True) -> bool:
        if are_guesses:
            survivors = [*self._completed(survivors), *survivors]
        for fixed in dict.fromkeys(one.fixed for one in survivors):
            alike = [one for one in survivors if one.fixed == fixed]
            judged = self._among_all_rivals(alike) if are_guesses else in_given_order(alike)
            if any(self._keep(one) for one in judged if one.confidence != "low"):
                return True
            if judged and judged[0].confidence == "low":  # what fixes fewer tests would be no better
                self._doubtful[fixed] = judged
                self._times_in_doubt += 1
                break
        return False

    def _among_all_rivals(self, alike: list[ScreenedProposal]) -> list[JudgedProposal]:
        """Edits that were doubted before still count, or a less likely one would win by coming late and alone."""
        earlier = [one.screened for one in self._doubtful.get(alike[0].fixed, ())]
        rivals = sorted([*earlier, *alike], key=lambda one: -one.proposal.weight)
        return best_first(rivals, self._symptoms, self._screener)

    def _completed(self, survivors: list[ScreenedProposal]) -> list[ScreenedProposal]:
        """The best one, repeated at like places, if that fixes more tests."""
        best = survivors[0]
        if len(best.fixed) >= len(self._screener.targets) or not self._state.has_time:
            return []
        results = (self._noted(self._screener.try_one(one)) for one in self._search.at_like_places([best.proposal]))
        return [one for one in results if one.objection is None and one.fixed > best.fixed]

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

    def _survivors(
        self, results: Iterator[ScreenedProposal], waiting: Sequence[ScreenedProposal] = ()
    ) -> list[ScreenedProposal]:
        """The next proposals that pass their trials: those that fix the most first, and then the likeliest."""
        state, found = self._state, list(waiting)
        allowance, least_weight = _RIVALS_OF_A_PARTIAL_FIX if waiting else -1, 0.0
        self._screener.already_fixed = frozenset()
        if complete := [one.proposal.weight for one in waiting if one.is_complete]:
            allowance, least_weight = _RIVALS, max(complete) * _LEAST_WEIGHT_OF_A_RIVAL
        while allowance and (result := next(results, None)):
            allowance -= 1
            if result.objection is None:
                if not least_weight and result.is_complete:
                    allowance, least_weight = _RIVALS, result.proposal.weight * _LEAST_WEIGHT_OF_A_RIVAL
                    self._screener.already_fixed = result.fixed
                elif not found:
                    allowance = _RIVALS_OF_A_PARTIAL_FIX
                found.append(result)
            state.show(
                f"Trying patches: {state.attempts} so far" + (f"; {_place(found[0])} is promising" if found else "")
            )
            if result.proposal.weight < least_weight:
                break
        return sorted(found, key=lambda one: (-len(one.fixed), -one.proposal.weight))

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
        changes = [judged.as_change(state.trace.round)]
        verdict = state.keep_if_verified(snapshot, changes, must_fix=True, expected=judged.screened.fixed)
        if verdict.run:  # a slow suite must not use up the time for candidates
            state.deadline += min(verdict.run.seconds, time.monotonic() - started)
        return verdict.objection


def _count_unreachable(tree: ast.AST) -> int:
    """The blocks that go on after a `return` or the like, as when an old line is put back above a new one."""
    blocks = (getattr(node, name, None) for node in ast.walk(tree) for name in BLOCK_FIELDS)
    return sum(isinstance(one, _LEAVING) for block in blocks if isinstance(block, list) for one in block[:-1])


def _place(result: ScreenedProposal) -> str:
    return f"{result.proposal.source.path}:{result.proposal.line} `{result.proposal.excerpt()}`"
