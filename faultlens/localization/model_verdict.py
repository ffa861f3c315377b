"""A model's diagnosis as one more kind of evidence. It multiplies the odds of a place, and clears none."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from faultlens.engine.syntax.outline import Statement
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.suspects import Ranking, Suspect, SuspectFile

# Chosen, not fitted. An unchecked verdict at full confidence gets a factor of 21.
_STRENGTH, _MOST_TRUST = 20.0, 0.9
_PRIOR = 0.002  # added to the statement's score first, so that a place which the other evidence missed can rise


def with_verdict(ranking: Ranking, diagnosis: Diagnosis, statement: Statement) -> Ranking:
    """The rest of the statement's function gains too, since a model often finds the function and misses the line."""
    trust, unit = min(diagnosis.trust, _MOST_TRUST), statement.unit
    if trust <= 0:
        return ranking
    factor = 1 + _STRENGTH * trust / (1 - trust)
    named = Suspect(
        path=unit.path, line=statement.line, end_line=statement.end_line, name=unit.name, score=0, reasons=()
    )
    lines, own = _including(ranking.lines, named)
    functions, around = _including(ranking.functions, replace(named, line=unit.line, end_line=unit.end_line))
    own_gain = (factor - 1) * (own.score + _PRIOR)
    gain = own_gain + (factor**0.5 - 1) * max(around.score - own.score, 0.0)
    reason = f"the model's diagnosis names line {diagnosis.line}"

    def reranked(
        suspects: Sequence[Suspect], chosen: Suspect, score: Callable[[Suspect], float]
    ) -> tuple[Suspect, ...]:
        scored = [
            replace(one, score=_rounded(score(one) / (1 + gain)), reasons=one.reasons + (reason,) * (one is chosen))
            for one in suspects
        ]
        return tuple(sorted(scored, key=lambda one: -one.score))

    def line_score(one: Suspect) -> float:
        is_beside = one.path == unit.path and unit.line <= one.line <= unit.end_line
        return one.score + own_gain if one is own else one.score * (factor**0.5 if is_beside else 1.0)

    files = {one.path: one.score for one in ranking.files}
    files[unit.path] = files.get(unit.path, 0.0) + gain
    by_score = sorted(files.items(), key=lambda item: -item[1])
    return Ranking(
        files=tuple(SuspectFile(path=path, score=_rounded(score / (1 + gain))) for path, score in by_score),
        functions=reranked(functions, around, lambda one: one.score + gain * (one is around)),
        lines=reranked(lines, own, line_score),
    )


def _including(suspects: Sequence[Suspect], wanted: Suspect) -> tuple[Sequence[Suspect], Suspect]:
    found = next((one for one in suspects if (one.path, one.line) == (wanted.path, wanted.line)), None)
    return (suspects, found) if found else ((*suspects, wanted), wanted)


def _rounded(score: float) -> float:
    return float(f"{score:.5g}")
