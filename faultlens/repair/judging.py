"""Chooses among the edits that pass the tests, and says how sure that choice is.

An edit's score is its weight, less for each concern. Its share is that score against those of its rivals, and that of a
right fix which the search does not know. The factors are chosen on training bugs: see docs/benchmarks/fix.md.
"""

import ast
import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from faultlens.engine.edits import UnfaithfulEdit
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import UnusableSource
from faultlens.repair.behaviour import Behaviour, behaviours, function_of
from faultlens.repair.proposals import Proposal, Symptoms
from faultlens.repair.screening import ScreenedProposal, Screener
from faultlens.repair.simplifying import simplified
from faultlens.results.repairs import Alternative, Change, Confidence

_MAX_COMPARED, _MAX_FUNCTIONS, _MAX_ALTERNATIVES = 8, 2, 5
_FOR_A_CONCERN = {"changes passing": 0.5, "new error": 0.4, "steps round": 0.5, "dead code": 0.15}
_FOR_THE_SAME_SUBJECT = 0.1  # a rival that handles the same value's special case mostly agrees with the edit
_NEAR_LINES = 20  # further apart, one name may stand for two values
_FOR_AN_INCOMPLETE_FIX = 0.6
# The more code the failing tests run, the more edits pass by luck. Few pass many different tests by luck.
_UNKNOWN_FIX_FOR_EACH_SUSPECT, _MOST_TESTS_THAT_COUNT = 0.0004, 9
_HIGH_SHARE, _LEAST_SHARE, _PART_WORTH_A_MENTION = 0.8, 0.3, 0.6
# A bug that has lasted in well-tested code is seldom a slip. There, an edit must be a likely one or clearly the best.
_TESTS_OF_WELL_TESTED_CODE, _FOR_WELL_TESTED_CODE, _CLEAR_SHARE, _LIKELY_SCORE = 30, 1.75, 0.5, 0.3


@dataclass(frozen=True)
class JudgedProposal:
    """One that has passed its quick trials, with the others that fix the same tests."""

    screened: ScreenedProposal
    confidence: Confidence | None = None  # None where it is no guess of the search
    concerns: tuple[str, ...] = ()
    alternatives: tuple[Alternative, ...] = ()

    def as_change(self, round_number: int) -> Change:
        change = self.screened.proposal.as_change(round_number)
        return replace(change, confidence=self.confidence, concerns=self.concerns, alternatives=self.alternatives)


def distinct(survivors: Sequence[ScreenedProposal]) -> list[ScreenedProposal]:
    """The first ones that differ in more than their spelling."""
    if len(survivors) == 1:
        return list(survivors)
    by_tree: dict[tuple[str, str], ScreenedProposal] = {}
    for one in survivors:
        with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit):
            if len(by_tree) < _MAX_COMPARED:
                by_tree.setdefault((one.proposal.source.path, _tree_as_text(one.proposal)), one)
    return list(by_tree.values())


def _tree_as_text(proposal: Proposal) -> str:
    try:
        return ast.dump(parse(proposal.patched()))
    except RecursionError:  # the file nests too deeply, so spelling has to count
        return proposal.patched().text


def in_given_order(survivors: Sequence[ScreenedProposal]) -> list[JudgedProposal]:
    """For proposers that have a reason for each proposal."""
    different = distinct(survivors)
    return [
        JudgedProposal(
            one, alternatives=_alternatives([(other, Behaviour()) for other in different[position + 1 :]], Behaviour())
        )
        for position, one in enumerate(different)
    ]


def best_first(survivors: Sequence[ScreenedProposal], symptoms: Symptoms, screener: Screener) -> list[JudgedProposal]:
    """For guesses that all fix the same tests."""
    edits = [set(one.proposal.edits) for one in survivors]
    needed = [one for one, own in zip(survivors, edits, strict=True) if not any(other < own for other in edits)]
    different = distinct([_simplest(one, symptoms, screener) for one in distinct(needed)])
    seen = _behaviours([one.proposal for one in different], symptoms, screener)
    scores = [
        one.proposal.weight * math.prod(_FOR_A_CONCERN[kind] for kind in own.concerns())
        for one, own in zip(different, seen, strict=True)
    ]
    order = sorted(range(len(different)), key=lambda position: -scores[position])
    unknown = _score_of_an_unknown_fix(symptoms, survivors[0].fixed)
    judged = []
    for position in order:
        own, rivals = different[position].proposal, list[int]()
        for other in order:  # of those that behave alike, only the best counts
            if other != position and not any(seen[other].is_same_as(seen[one]) for one in (position, *rivals)):
                rivals.append(other)
        against = sum(scores[other] * _rivalry(own, different[other].proposal) for other in rivals)
        score = scores[position] * (1 if different[position].is_complete else _FOR_AN_INCOMPLETE_FIX)
        share = score / (score + against + unknown)
        confidence = _confidence(score, share, symptoms)
        others = _alternatives(
            [(different[other], seen[other]) for other in order if other != position], seen[position]
        )
        judged.append(
            JudgedProposal(different[position], confidence, tuple(seen[position].concerns().values()), others)
        )
        proposal = different[position].proposal
        screener.trace.note(
            "verify",
            "judge",
            title=proposal.title,
            path=proposal.source.path,
            line=proposal.line,
            code=proposal.excerpt(),
            weight=proposal.weight,
            concerns=list(seen[position].concerns()),
            share=round(share, 3),
            calls=len(seen[position].calls),
            suspects=len(symptoms.suspects),
        )
    return judged


def least_weight_to_try(symptoms: Symptoms) -> float:
    """An edit with less would not be offered even if it fixed every test, and is hardly worth a mention."""
    share = _CLEAR_SHARE if _is_well_tested(symptoms) else _LEAST_SHARE
    unknown = _score_of_an_unknown_fix(symptoms, [test.id for test in symptoms.failures])
    return _PART_WORTH_A_MENTION * unknown * share / (1 - share)


def _score_of_an_unknown_fix(symptoms: Symptoms, fixed: Iterable[str]) -> float:
    functions = min(len({name.partition("[")[0] for name in fixed}), _MOST_TESTS_THAT_COUNT)
    score = _UNKNOWN_FIX_FOR_EACH_SUSPECT * len(symptoms.suspects) / math.sqrt(functions or 1)
    return score * (_FOR_WELL_TESTED_CODE if _is_well_tested(symptoms) else 1)


def _rivalry(own: Proposal, other: Proposal) -> float:
    is_near = own.source.path == other.source.path and abs(own.line - other.line) <= _NEAR_LINES
    return _FOR_THE_SAME_SUBJECT if is_near and own.subject and own.subject == other.subject else 1.0


def _is_well_tested(symptoms: Symptoms) -> bool:
    passing = sum(test.outcome == "passed" for test in symptoms.run.tests) if symptoms.run else 0
    return passing >= _TESTS_OF_WELL_TESTED_CODE


def _confidence(score: float, share: float, symptoms: Symptoms) -> Confidence:
    must_be_clear = _is_well_tested(symptoms) and score < _LIKELY_SCORE
    if share < (_CLEAR_SHARE if must_be_clear else _LEAST_SHARE):
        return "low"
    return "high" if share >= _HIGH_SHARE and not must_be_clear else "medium"


def _simplest(survivor: ScreenedProposal, symptoms: Symptoms, screener: Screener) -> ScreenedProposal:
    text = symptoms.parsed(survivor.proposal.source.path)
    with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit, RecursionError):
        if text and (simpler := simplified(survivor.proposal, text)):
            result = screener.try_one(simpler)
            return result if result.objection is None and result.fixed >= survivor.fixed else survivor
    return survivor


def _behaviours(proposals: list[Proposal], symptoms: Symptoms, screener: Screener) -> list[Behaviour]:
    by_function: dict[object, list[int]] = {}
    for position, proposal in enumerate(proposals):
        text = symptoms.parsed(proposal.source.path)
        if text and (function := function_of(proposal, text)):
            by_function.setdefault(function, []).append(position)
    found = [Behaviour() for _ in proposals]
    for positions in list(by_function.values())[:_MAX_FUNCTIONS]:
        some = [proposals[position] for position in positions]
        text = symptoms.parsed(some[0].source.path)
        assert text is not None
        for position, behaviour in zip(positions, behaviours(some, text, screener.targets, screener), strict=True):
            found[position] = behaviour
    return found


def _alternatives(others: Sequence[tuple[ScreenedProposal, Behaviour]], chosen: Behaviour) -> tuple[Alternative, ...]:
    return tuple(
        replace(one.proposal.as_alternative(), difference=behaviour.difference_from(chosen))
        for one, behaviour in others[:_MAX_ALTERNATIVES]
    )
