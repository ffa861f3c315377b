"""Turns a report's features into chances, in stages that each have a table and a set of weights.

`units` ranks the units within each file. `files` ranks files, knowing how their units did. `joined` multiplies the
two and lets suspicion travel along calls. Last, `statements` ranks the statements within each of the best units.

Calls matter because a report names what its author called, and the fault often lies below.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faultlens.engine.cache.building import collector_paused
from faultlens.engine.calls.linking import solve
from faultlens.engine.flow.reading import FLOW
from faultlens.engine.index.resolution import Index
from faultlens.localization.bug_report.search import Corpus
from faultlens.localization.features import Feature, FeatureTable, Indices, Vector
from faultlens.localization.scorer import Scorer, fitted_scorer

STAGES = ("units", "files", "joined", "statements")
_SPEAKS_FOR_ITS_FILE = ("frames", "imports", "inheritance", "names", "paths", "quotes", "words")
_FULL_HISTORY = 200  # commits; a shorter history counts in proportion
_LINKED_FILES = 20  # linking a whole large project would take longer than all other evidence together
_GUESSED = 0.5
_FLOOR = 1 / 300  # suspicion below this is noise, as is an even share of it in a small project


@dataclass(frozen=True)
class Calls:
    """Calls between units, by their rows."""

    caller: Indices
    callee: Indices
    certainty: Vector


def find_calls(features: list[Feature], corpus: Corpus, index: Index) -> Calls:
    """The calls among the files with the most evidence, unweighted, so that no fitted weight decides what is seen."""
    evidence = np.zeros(len(corpus.paths))
    for feature in features:
        if feature.reason:
            evidence += feature.values if feature.per_file else np.maximum.reduceat(feature.values, corpus.starts[:-1])
    paths = sorted(corpus.paths[file] for file in np.argsort(-evidence, kind="stable")[:_LINKED_FILES])
    paths = [path for path in paths if path in index.modules]
    definitions = {symbol.name: symbol for path in paths for symbol in index.modules[path].symbols}
    with collector_paused():
        edges = solve(index, index.analyse_some(paths, FLOW))
    found: dict[tuple[int, int], float] = {}
    for (module, _, line), function, is_guessed in edges:
        if symbol := definitions.get(function.name):
            caller, callee = corpus.unit_at(module.path, line), corpus.unit_at(symbol.path, symbol.line)
            if caller is not None and callee is not None and caller != callee:
                found[caller, callee] = max(found.get((caller, callee), 0.0), _GUESSED if is_guessed else 1.0)
    pairs = sorted(found)
    callers, callees = np.array(pairs, np.int64).reshape(-1, 2).T
    return Calls(callers, callees, np.array([found[pair] for pair in pairs]))


def _call_features(calls: Calls, suspicion: Vector, names: list[str]) -> list[Feature]:
    """`suspicion` is each unit's probability from all other evidence."""

    def handed_on(name: str, source: Indices, target: Indices, held: Vector, *verbs: str) -> tuple[Feature, Vector]:
        flow = held[source] * calls.certainty / np.sqrt(np.bincount(source, calls.certainty)[source])
        received = np.bincount(target, flow, len(held)).astype(float)

        def reason(unit: int) -> str:
            call = np.argmax(np.where(target == unit, flow, 0))
            verb = verbs[0] if calls.certainty[call] == 1 else verbs[1]
            return f"{verb} {names[source[call]]}, and so shares its suspicion"

        return Feature(name, np.log1p(received / max(_FLOOR, 3 / len(held))) / 3, reason), received

    called = ("called by", "may be called by")
    callees, received = handed_on("calls.callee", calls.caller, calls.callee, suspicion, *called)
    further, _ = handed_on("calls.second_callee", calls.caller, calls.callee, received, *called)
    callers, _ = handed_on("calls.caller", calls.callee, calls.caller, suspicion, "calls", "may call")
    return [callees, further, callers]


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
        of_files = [feature for feature in self.features if feature.per_file]
        of_units = [
            Feature(f"{feature.name}.best_unit", self.best_in_file(feature.values), per_file=True)
            for feature in self.features
            if feature.kind in _SPEAKS_FOR_ITS_FILE and not feature.per_file
        ]
        return FeatureTable([*of_files, *of_units, best, together])

    def joined_table(self, scorers: Mapping[str, Scorer]) -> tuple[FeatureTable, Vector]:
        """With the chance of each file."""
        units = scorers["units"].totals(self.unit_table())
        files = scorers["files"].log_chances(self.file_table(units))
        within = units - self._log_sum_in_file(units)[self.file]
        earlier = [Feature("model.within_file", within), Feature("model.file", files[self.file])]
        along_calls = _call_features(self.calls, np.exp(within + files[self.file]), self.names)
        return FeatureTable(earlier + along_calls), np.exp(files)

    def best_in_file(self, values: Vector) -> Vector:
        return np.maximum.reduceat(values, self._first_units)

    @cached_property
    def _first_units(self) -> Indices:
        return np.flatnonzero(np.diff(self.file, prepend=-1))

    def _log_sum_in_file(self, totals: Vector) -> Vector:
        best = self.best_in_file(totals)
        sums: Vector = best + np.log(np.bincount(self.file, np.exp(totals - best[self.file])))
        return sums
