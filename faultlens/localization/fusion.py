"""Joins the kinds of evidence: a weighted sum for each statement, and a softmax over the statements."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from faultlens.localization.case import Case
from faultlens.localization.evidence.changes import recent_changes
from faultlens.localization.evidence.coverage import coverage
from faultlens.localization.evidence.findings import bug_findings
from faultlens.localization.evidence.leaks import leaked_state
from faultlens.localization.evidence.nearest import nearest
from faultlens.localization.evidence.order import execution_order
from faultlens.localization.evidence.shape import shape
from faultlens.localization.evidence.stack import stack
from faultlens.localization.evidence.words import shared_words
from faultlens.localization.formulas import Vector

KINDS = (stack, coverage, leaked_state, recent_changes, bug_findings, nearest, shared_words, execution_order, shape)
WEIGHTS_FILE = Path(__file__).with_name("weights.json")

Weights = Mapping[str, float]


@cache
def shipped_weights() -> Weights:
    document = json.loads(WEIGHTS_FILE.read_bytes())
    return {**document["fitted"], **document["chosen"]}


@dataclass(frozen=True)
class Verdict:
    case: Case
    explainers: list[Callable[[int], str | None]]
    features: set[str]  # those that tell any candidate from 0
    chances: Vector  # that each site is the faulty one; they add up to 1, unless there is no candidate

    def reasons(self, site: int) -> tuple[str, ...]:
        return tuple(filter(None, (explain(site) for explain in self.explainers)))


def weigh(case: Case, weights: Weights) -> Verdict:
    verdict = Verdict(case, [], set(), np.zeros(case.spectrum.size))
    if not case.candidates.any():
        return verdict
    total = np.zeros(np.count_nonzero(case.candidates))
    for kind in KINDS:
        evidence = kind(case)
        verdict.explainers.append(evidence.reason)
        for name, values in evidence.features.items():
            if (own := values[case.candidates]).any():
                total += weights[name] * own
                verdict.features.add(name)
    odds = np.exp(total - total.max())
    verdict.chances[case.candidates] = odds / odds.sum()
    return verdict
