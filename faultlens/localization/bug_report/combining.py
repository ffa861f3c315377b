"""One ranking from the tests' evidence and the report's."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from faultlens.results.suspects import Ranking, Suspect, SuspectFile

_Key = TypeVar("_Key", bound=Hashable)

_FROM_TESTS = 0.6  # tests observe the fault, where a report describes it from outside
_AGREEMENT = 0.5  # the most that agreement can take from the two rankings' own shares


def combine(from_tests: Ranking, from_report: Ranking) -> Ranking:
    """Places that both sides suspect come first, and each side's strong suspect keeps a share of its score."""
    if not from_report.files:
        return from_tests
    if not from_tests.files:
        return from_report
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
