"""Some failing tests whose cause is sought, and what a kind of evidence says about it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import TestRecord
from faultlens.localization.formulas import Mask, Vector, ochiai
from faultlens.localization.neighbours import nearest_passing
from faultlens.localization.spectrum import Spectrum
from faultlens.project.changes import Changes

_MAX_WITNESSES = 16

_T = TypeVar("_T")


class Scene:
    """All that is known of a run, whichever of its failures are asked about."""

    def __init__(self, spectrum: Spectrum, changes: Changes) -> None:
        self.spectrum = spectrum
        self.changes = changes
        self.findings: dict[tuple[str, int], str] = {}  # what the bug rules say, by path and line
        self.witnesses = most_varied_first(spectrum.failing)[:_MAX_WITNESSES]  # for evidence that is costly per test
        self.neighbours = nearest_passing(spectrum, self.witnesses)
        self._known: dict[tuple[object, ...], Any] = {}

    def once(self, work: Callable[..., _T], *arguments: Hashable) -> _T:
        """`work(scene, *arguments)`, which the cases of one run would otherwise repeat."""
        if (work, *arguments) not in self._known:
            self._known[work, *arguments] = work(self, *arguments)
        result: _T = self._known[work, *arguments]
        return result


class Case:
    def __init__(self, scene: Scene, tests: Sequence[TestRecord]) -> None:
        self.scene = scene
        self.spectrum = spectrum = scene.spectrum
        self.tests = list(tests)
        ids = {test.id for test in tests}
        self.witnesses = [test for test in scene.witnesses if test.id in ids] or self.tests[:1]
        self.failed: Vector = np.zeros(spectrum.size)
        for test in self.tests:
            self.failed[spectrum.rows[test.id]] += 1

    @cached_property
    def candidates(self) -> Mask:
        """The project's own statements; the tests' only where the failing tests reach no others."""
        reached = self.failed > 0
        own: Mask = reached & self.spectrum.is_source
        return own if own.any() else reached

    @property
    def reaches_source(self) -> bool:
        return bool((self.candidates & self.spectrum.is_source).any())

    def average(self, features_of: Callable[[Scene, str], dict[str, Vector]]) -> dict[str, Vector]:
        """Features that are worked out for one failing test, given its id, averaged over the witnesses."""
        each = [self.scene.once(_on_own_row, features_of, test.id) for test in self.witnesses]
        sums = {name: np.zeros(self.spectrum.size) for name in each[0]}
        for test, features in zip(self.witnesses, each, strict=True):
            for name, values in features.items():
                sums[name][self.spectrum.rows[test.id]] += values / len(each)
        return sums

    @cached_property
    def ochiai(self) -> Vector:
        scores = ochiai(self.failed, self.spectrum.passed, len(self.tests), len(self.spectrum.passing))
        return scores * self.candidates


def _on_own_row(scene: Scene, features_of: Callable[[Scene, str], dict[str, Vector]], test: str) -> dict[str, Vector]:
    """A test speaks only for the sites that it ran, which also keeps what is remembered small."""
    return {name: values[scene.spectrum.rows[test]] for name, values in features_of(scene, test).items()}


def _no_reason(_site: int) -> None:
    return None


@dataclass(frozen=True)
class Evidence:
    features: dict[str, Vector]  # for each site; the fusion holds a weight for each name
    reason: Callable[[int], str | None] = _no_reason


def short_name(test_id: str) -> str:
    name = test_id.partition("::")[2] or test_id
    function, bracket, parameters = name.partition("[")
    return function.rpartition("::")[2] + bracket + (parameters if len(parameters) <= 30 else f"{parameters[:28]}…]")
