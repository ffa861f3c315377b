"""Turns signals into probabilities, with three softmax models whose weights are fitted by benchmarks/.

The first ranks the units within each file. The second ranks files, knowing how their units did. The third joins the
two and lets suspicion travel along calls.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import resources

import numpy as np

from faultlens.localization.bug_report.corpus import Floats, Ints
from faultlens.localization.bug_report.evidence.calls import Calls, call_signals
from faultlens.localization.bug_report.signals import Signal

STAGES = ("units", "files", "joined", "statements")
FULL_HISTORY = 200  # commits; a shorter history counts in proportion

Weights = Mapping[str, Mapping[str, float]]  # by stage, then by signal


def load_weights(commits: int) -> Weights:
    """Other signals take over the work of history where there is none, so each case has its own weights."""
    fitted = json.loads(resources.files(__package__).joinpath("weights.json").read_text("utf-8"))
    share = min(1.0, commits / FULL_HISTORY)
    full, bare = fitted["with_history"], fitted["without_history"]
    return {
        stage: {
            name: share * full[stage].get(name, 0.0) + (1 - share) * bare[stage].get(name, 0.0)
            for name in full[stage] | bare[stage]
        }
        for stage in STAGES
    }


def weigh(signals: Iterable[Signal], weights: Mapping[str, float], size: int) -> Floats:
    total = np.zeros(size)
    for signal in signals:
        total += np.multiply(signal.values, weights.get(signal.name, 0.0), dtype=float)
    return total


def log_softmax(scores: Floats) -> Floats:
    shifted: Floats = scores - scores.max()
    return shifted - float(np.log(np.exp(shifted).sum()))


@dataclass(frozen=True)
class Layout:
    """Which units belong to which file."""

    file: Ints  # of each unit
    starts: Ints  # each file's first unit

    def best(self, scores: Floats) -> Floats:
        return np.maximum.reduceat(scores, self.starts)

    def log_sum(self, scores: Floats) -> Floats:
        best = self.best(scores)
        total: Floats = best + np.log(np.add.reduceat(np.exp(scores - best[self.file]), self.starts))
        return total


def file_inputs(signals: list[Signal], unit_scores: Floats, layout: Layout) -> list[Signal]:
    return [
        *(signal for signal in signals if signal.per_file),
        Signal("model.best_unit", layout.best(unit_scores), per_file=True),
        Signal("model.all_units", layout.log_sum(unit_scores), per_file=True),
    ]


@dataclass(frozen=True)
class Assessment:
    units: Floats  # probabilities
    files: Floats
    joined: list[Signal]  # what the last model saw


def assess(signals: list[Signal], calls: Calls, weights: Weights, layout: Layout, names: list[str]) -> Assessment:
    units = weigh((signal for signal in signals if not signal.per_file), weights["units"], len(layout.file))
    files = log_softmax(weigh(file_inputs(signals, units, layout), weights["files"], len(layout.starts)))
    within = units - layout.log_sum(units)[layout.file]
    joined = [
        Signal("model.within_file", within),
        Signal("model.file", files[layout.file]),
        *call_signals(calls, np.exp(within + files[layout.file]), names),
    ]
    return Assessment(np.exp(log_softmax(weigh(joined, weights["joined"], len(units)))), np.exp(files), joined)
