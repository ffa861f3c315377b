"""The one scorer: a weighted sum of each candidate's features, and a softmax over the candidates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from faultlens.localization.features import Feature, FeatureTable, Vector

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Scorer:
    """One set of weights, by the names of features."""

    weights: Mapping[str, float]

    def weight(self, feature: Feature) -> float:
        return self.weights.get(feature.name, feature.weight)

    def totals(self, table: FeatureTable) -> Vector:
        totals = np.zeros(len(table.rows))
        for feature in table.features:
            totals += self.weight(feature) * table.column(feature)
        return totals

    def log_chances(self, table: FeatureTable) -> Vector:
        totals = self.totals(table)
        totals -= totals.max()
        return totals - float(np.log(np.exp(totals).sum()))

    def chances(self, table: FeatureTable) -> Vector:
        """For each candidate, the chance that it is the faulty one. They add up to 1."""
        return np.exp(self.log_chances(table))


@cache
def fitted_scorer(name: str) -> Scorer:
    """One of the sets of weights that the scripts in benchmarks/ have fitted."""
    return Scorer(json.loads(WEIGHTS_FILE.read_bytes())[name])
