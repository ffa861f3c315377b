"""Joins rankings that have different candidates: the tests' with the report's, and both with a model's diagnosis."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from faultlens.engine.syntax.outline import Statement
from faultlens.localization.features import Feature, FeatureTable
from faultlens.localization.scorer import Scorer
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.suspects import Ranking, Suspect, SuspectFile

_Key = TypeVar("_Key", bound=Hashable)

_FROM_TESTS = 0.6  # tests observe the fault, where a report describes it from outside
_AGREEMENT = 0.5  # the most that agreement can take from the two rankings' own shares
_STRENGTH, _MOST_TRUST = 20.0, 0.9  # chosen, not fitted: a trust of one half multiplies the odds by 21
_ODDS_IF_IT_CHECKS_OUT = 1.5  # of the line against all others together, so that it comes first
_LEAST_CHANCE = 0.002  # so that a model can raise a place which the other evidence missed


def with_report(from_tests: Ranking, from_report: Ranking) -> Ranking:
    """Places that both sides suspect come first, and each side's strong suspect keeps a share of its score."""
    if not from_tests.files or not from_report.files:
        return from_tests if from_tests.files else from_report
    files = pool(*({file.path: file.score for file in side.files} for side in (from_tests, from_report)))
    return Ranking(
        files=tuple(SuspectFile(path=path, score=score) for path, score in files.items()),
        functions=_merged(from_tests.functions, from_report.functions, lambda s: (s.path, s.line, s.name)),
        lines=_merged(from_tests.lines, from_report.lines, lambda s: (s.path, s.line, str(s.end_line))),
    )


def pool(from_tests: Mapping[_Key, float], from_report: Mapping[_Key, float]) -> dict[_Key, float]:
    """Probabilities, best first: a mixture of the two sides and of their product.

    The product alone would let either side veto the other, though a report may concern code that no test runs.
    """
    both = {key: score * from_report[key] for key, score in from_tests.items() if key in from_report}
    overlap = sum(both.values())
    # A chance overlap of two long tails must not be blown up into a suspect.
    trust = _AGREEMENT * overlap / (overlap + 0.01)
    pooled = {
        key: (1 - trust) * (_FROM_TESTS * from_tests.get(key, 0.0) + (1 - _FROM_TESTS) * from_report.get(key, 0.0))
        + trust * both.get(key, 0.0) / (overlap or 1.0)
        for key in {**from_tests, **from_report}
    }
    return dict(sorted(pooled.items(), key=lambda item: -item[1]))


def _merged(
    from_tests: Sequence[Suspect], from_report: Sequence[Suspect], identify: Callable[[Suspect], Hashable]
) -> tuple[Suspect, ...]:
    sides = [{identify(suspect): suspect for suspect in reversed(side)} for side in (from_tests, from_report)]
    merged = []
    for key, score in pool(*({key: side[key].score for key in reversed(side)} for side in sides)).items():
        found = [side[key] for side in sides if key in side]
        reasons = dict.fromkeys(reason for suspect in found for reason in suspect.reasons)
        merged.append(replace(found[0], score=score, reasons=tuple(reasons)))
    return tuple(merged)


def with_diagnosis(ranking: Ranking, diagnosis: Diagnosis, statement: Statement) -> Ranking:
    """Scores three candidates anew: the statement that the model names, the rest of its function, and all else.

    The function gains too, since a model often finds the function and misses the line. No place is cleared.
    """
    trust, unit = min(diagnosis.trust, _MOST_TRUST), statement.unit
    if trust <= 0:
        return ranking
    factor = 1 + _STRENGTH * trust / (1 - trust)
    new = Suspect(path=unit.path, line=statement.line, end_line=statement.end_line, name=unit.name, score=0, reasons=())
    lines, named = _including(ranking.lines, new)
    functions, around = _including(ranking.functions, replace(new, line=unit.line, end_line=unit.end_line))
    beside = max(around.score - named.score, 0.0)
    before = np.maximum([named.score + _LEAST_CHANCE * (1 - 1 / factor), beside, 1 - named.score - beside], 1e-12)
    factor_of_line = factor
    if diagnosis.checks_out:
        factor_of_line = max(factor, _ODDS_IF_IT_CHECKS_OUT * (factor**0.5 * before[1] + before[2]) / before[0])
    reason = f"the model's diagnosis names line {diagnosis.line}"
    table = FeatureTable(
        [
            Feature("earlier.chance", np.log(before), weight=1.0),
            Feature("model.statement", np.log([factor_of_line, 1, 1]), reason, weight=1.0),
            Feature("model.function", np.log([1, factor, 1]), weight=0.5),
        ]
    )
    after = Scorer({}).chances(table)
    _, beside_scale, other_scale = after / before
    gain = after[0] + after[1] - (named.score + beside) * other_scale  # of the function and of its file

    def rescored(listed: Sequence[Suspect], chosen: Suspect, score: Callable[[Suspect], float]) -> tuple[Suspect, ...]:
        explained = replace(chosen, reasons=(*chosen.reasons, *table.reasons(0)))
        scored = [replace(explained if one is chosen else one, score=_rounded(score(one))) for one in listed]
        return tuple(sorted(scored, key=lambda one: -one.score))

    def line_score(one: Suspect) -> float:
        is_beside = one.path == unit.path and unit.line <= one.line <= unit.end_line
        return float(after[0] if one is named else one.score * (beside_scale if is_beside else other_scale))

    files = {one.path: one.score * other_scale for one in ranking.files}
    files[unit.path] = files.get(unit.path, 0.0) + gain
    by_score = sorted(files.items(), key=lambda item: -item[1])
    return Ranking(
        files=tuple(SuspectFile(path=path, score=_rounded(score)) for path, score in by_score),
        functions=rescored(functions, around, lambda one: one.score * other_scale + (gain if one is around else 0)),
        lines=rescored(lines, named, line_score),
    )


def _including(suspects: Sequence[Suspect], wanted: Suspect) -> tuple[Sequence[Suspect], Suspect]:
    found = next((one for one in suspects if (one.path, one.line) == (wanted.path, wanted.line)), None)
    return (suspects, found) if found else ((*suspects, wanted), wanted)


def _rounded(score: float) -> float:
    return float(f"{score:.5g}")
