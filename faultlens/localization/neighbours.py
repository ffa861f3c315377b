"""The passing tests that are most like each failing one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.localization.formulas import Indices
from faultlens.localization.spectrum import Spectrum

NEAREST = 8


@dataclass(frozen=True)
class Neighbour:
    id: str
    likeness: float  # the share of their statements that the two tests have in common
    row: Indices


def nearest_passing(spectrum: Spectrum, tests: Sequence[TestRecord]) -> dict[str, list[Neighbour]]:
    """One pass over the passing tests serves all of `tests`."""
    runs = np.zeros((spectrum.size, len(tests)), np.float32)
    for column, test in enumerate(tests):
        runs[spectrum.rows[test.id], column] = 1
    runs[~spectrum.is_source] = 0
    sizes = runs.sum(axis=0)
    likeness = np.zeros((len(spectrum.passing), len(tests)), np.float32)
    for number, (_, blocks) in enumerate(spectrum.passing):
        row = spectrum.row(blocks)
        common = runs[row].sum(axis=0)
        likeness[number] = common / np.maximum(sizes + len(row) + spectrum.lines_elsewhere(blocks) - common, 1)
    nearest = {}
    for column, test in enumerate(tests):
        best = np.argsort(-likeness[:, column], kind="stable")[:NEAREST].tolist()
        nearest[test.id] = [
            Neighbour(spectrum.passing[n][0], float(likeness[n, column]), spectrum.row(spectrum.passing[n][1]))
            for n in best
            if likeness[n, column] > 0
        ]
    return nearest
