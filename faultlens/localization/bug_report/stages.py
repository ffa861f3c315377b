"""Turns a report's features into chances, in stages that each have a table and a set of weights.

`units` ranks the units within each file. `files` ranks files, knowing how their units did. `joined` multiplies the
two and lets suspicion travel along calls. Last, `statements` ranks the statements within each of the best units.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from faultlens.localization.bug_report.calls import Calls, call_features
from faultlens.localization.features import Feature, FeatureTable, Indices, Vector
from faultlens.localization.scorer import Scorer, fitted_scorer

STAGES = ("units", "files", "joined", "statements")
_FULL_HISTORY = 200  # commits; a shorter history counts in proportion


def fitted_scorers(commits: int) -> dict[str, Scorer]:
    """By stage. Other features take over the work of history where there is none, so that case has its own weights."""
    share, scorers = min(1.0, commits / _FULL_HISTORY), {}
    for stage in STAGES:
        full, bare = (fitted_scorer(f"report.{stage}{case}").weights for case in ("", ".without_history"))
        scorers[stage] = Scorer({name: share * full[name] + (1 - share) * bare.get(name, 0.0) for name in full})
    return scorers


@dataclass(frozen=True)
class ReportFeatures:
    """All that the first three stages read."""

    features: list[Feature]
    calls: Calls
    file: Indices  # of each unit
    names: list[str]  # of the units

    def unit_table(self, rows: Indices | None = None) -> FeatureTable:
        return FeatureTable((feature for feature in self.features if not feature.per_file), rows)

    def file_table(self, unit_totals: Vector) -> FeatureTable:
        best = Feature("model.best_unit", self.best_in_file(unit_totals), per_file=True)
        together = Feature("model.all_units", self._log_sum_in_file(unit_totals), per_file=True)
        return FeatureTable([*(feature for feature in self.features if feature.per_file), best, together])

    def joined_table(self, scorers: Mapping[str, Scorer]) -> tuple[FeatureTable, Vector]:
        """With the chance of each file."""
        units = scorers["units"].totals(self.unit_table())
        files = scorers["files"].log_chances(self.file_table(units))
        within = units - self._log_sum_in_file(units)[self.file]
        earlier = [Feature("model.within_file", within), Feature("model.file", files[self.file])]
        along_calls = call_features(self.calls, np.exp(within + files[self.file]), self.names)
        return FeatureTable(earlier + along_calls), np.exp(files)

    def best_in_file(self, values: Vector) -> Vector:
        return np.maximum.reduceat(values, np.flatnonzero(np.diff(self.file, prepend=-1)))

    def _log_sum_in_file(self, totals: Vector) -> Vector:
        best = self.best_in_file(totals)
        sums: Vector = best + np.log(np.bincount(self.file, np.exp(totals - best[self.file])))
        return sums
