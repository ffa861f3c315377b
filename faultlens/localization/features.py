"""The one form that all evidence takes: a table of candidates and named features, each with its reason in words."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Feature:
    """One number for each statement, function or file, and the sentence that says what the number means.

    `name` is `kind.detail`. `reason` is a sentence, or a function from a row to a sentence or None. It is shown only
    where the value is above 0, and must be true of that very row. `weight` counts until the fitted weights have `name`.
    """

    def __init__(
        self,
        name: str,
        values: ArrayLike,
        reason: str | Callable[[int], str | None] | None = None,
        *,
        weight: float = 0.0,
        per_file: bool = False,
    ) -> None:
        array = np.asarray(values)
        self.name = name
        self.values: Vector = array if array.dtype.kind == "f" else array.astype(float)
        self.reason = reason
        self.weight = weight
        self.per_file = per_file  # its rows are files, where a bug report's other features have functions

    @property
    def kind(self) -> str:
        return self.name.partition(".")[0]

    def explain(self, row: int) -> str | None:
        if self.values[row] <= 0:
            return None
        return self.reason(row) if callable(self.reason) else self.reason


class SparseFeature(Feature):
    """A feature that is filled in one observation at a time. Each row keeps its strongest, with that one's reason."""

    def __init__(self, name: str, size: int, *, weight: float = 0.0, per_file: bool = False) -> None:
        self._reasons: dict[int, str] = {}
        super().__init__(name, np.zeros(size), self._reasons.get, weight=weight, per_file=per_file)

    def add(self, row: int, value: float, reason: str) -> None:
        if value > self.values[row]:
            self.values[row] = value
            self._reasons[row] = reason


class FeatureTable:
    """Candidates that compete for the blame, and their features. `rows` picks them; by default all rows compete."""

    def __init__(self, features: Iterable[Feature], rows: Indices | None = None) -> None:
        self.features = list(features)
        self.rows = np.arange(len(self.features[0].values)) if rows is None else rows

    def column(self, feature: Feature) -> Vector:
        return feature.values[self.rows]

    def reasons(self, row: int) -> list[str]:
        """The first sentence of each kind of evidence."""
        sentences: dict[str, str] = {}
        for feature in self.features:
            if feature.reason and feature.kind not in sentences and (sentence := feature.explain(row)):
                sentences[feature.kind] = sentence
        return list(sentences.values())


@cache
def evidence_in(package: str) -> list[Callable[[Any], Iterable[Feature]]]:
    """The function `features` of each module in a package. Modules with an `ORDER` give their reasons first."""
    names = sorted(module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__))
    modules = [importlib.import_module(f"{package}.{name}") for name in names]
    return [module.features for module in sorted(modules, key=lambda module: getattr(module, "ORDER", np.inf))]
