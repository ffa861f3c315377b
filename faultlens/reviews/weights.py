"""How much each reviewer counts, and how that follows from the outcomes of its findings."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from statistics import fmean

FLOOR = 0.05
REMEMBERED = 100
_STEEPNESS, _RATE = 2.0, 0.1
_NEUTRAL = 0.5
_CORRECTNESS, _UNIQUENESS, _AGREEMENT = 0.6, 0.2, 0.2


@dataclass
class ReviewerScores:
    """How well a reviewer has done, and how far its weight has moved for that."""

    scores: list[float] = field(default_factory=list)  # the latest last
    moved: float = 0.0

    @property
    def performance(self) -> float:
        return fmean(self.scores) if self.scores else _NEUTRAL

    def add(self, score: float) -> None:
        self.scores = [*self.scores, round(score, 4)][-REMEMBERED:]


def weights_of(records: Mapping[str, ReviewerScores]) -> dict[str, float]:
    """They sum to 1, and none is under the floor."""
    mean = fmean(record.performance for record in records.values())
    raw = {
        name: max(1 / (1 + math.exp(-_STEEPNESS * (record.performance - mean))) + record.moved, 1e-9)
        for name, record in records.items()
    }
    floored: set[str] = set()
    while True:
        scale = (1 - FLOOR * len(floored)) / sum(value for name, value in raw.items() if name not in floored)
        low = {name for name, value in raw.items() if value * scale < FLOOR} - floored
        if not low:
            return {name: FLOOR if name in floored else value * scale for name, value in raw.items()}
        floored |= low


def learn(records: Mapping[str, ReviewerScores], reporters: Collection[str], *, is_true: bool) -> dict[str, float]:
    """Scores one finding's outcome for all who were asked about its code, and returns the scores."""
    weights, scores = weights_of(records), {}
    for name in records:
        has_reported = name in reporters
        others = {other: weight for other, weight in weights.items() if other != name}
        allied = sum(weight for other, weight in others.items() if (other in reporters) == has_reported)
        uniqueness = float(is_true) if has_reported and len(reporters) == 1 else _NEUTRAL
        agreement = allied / sum(others.values()) if others else _NEUTRAL
        correctness = float(has_reported == is_true)
        scores[name] = _CORRECTNESS * correctness + _UNIQUENESS * uniqueness + _AGREEMENT * agreement
    for name, record in records.items():
        record.add(scores[name])
        # Bounded, so that a reviewer can recover from a long bad run.
        record.moved = round(min(max(record.moved + _RATE * (scores[name] - fmean(scores.values())), -1), 1), 4)
    return scores
