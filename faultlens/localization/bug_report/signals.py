"""The form that every kind of evidence takes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from faultlens.localization.bug_report.corpus import Floats


@dataclass(frozen=True)
class Signal:
    """One number for each unit, or for each file. Its weight is found under `name`, which is `kind.detail`."""

    name: str
    values: Floats
    explain: Callable[[int], str] | None = None  # None for a prior, which is no reason to give a reader
    per_file: bool = False


class Marks:
    """Builds a signal from single observations, keeping the strongest for each place with its reason."""

    def __init__(self, name: str, size: int, *, per_file: bool = False) -> None:
        self._reasons: dict[int, str] = {}
        self.signal = Signal(name, np.zeros(size), self._reasons.__getitem__, per_file)

    def add(self, place: int, strength: float, reason: str) -> None:
        if strength > self.signal.values[place]:
            self.signal.values[place] = strength
            self._reasons[place] = reason


def relative(scores: Floats, slight: float = 2.0) -> Floats:
    """Scales the best score to nearly 1, so that long and short reports, large and small projects, share one weight.

    `slight` is about what one chance word scores: being the best of bad matches is not strong evidence.
    """
    return scores / (float(scores.max(initial=0.0)) + slight)
