"""Fits a scorer to feature tables: it makes the faulty statement and function likely, under a softmax for each bug."""

from collections.abc import Callable
from functools import cache

import numpy as np
from feature_tables import Table
from scipy.optimize import minimize

# The bugs hold too few hangs, leaks and findings to fit these, so they keep the weights that their files give them.
NOT_FITTED = ("stack.stopped_here", "leaks.lasting_state", "findings.flagged")
CHANGED = "changes.changed"
# A feature may only push the way that it is meant to. That keeps its reason true, and the fit from learning noise.
# These lower suspicion, and so does a new feature whose own weight is negative. Others of shape may do either.
LOWERING = (
    "aftermath.",
    "coverage.passing_tests",
    "coverage.failing_tests_elsewhere",
    "coverage.ties",
    "coverage.untested_statements",
    "shape.function_length",
)
EITHER_WAY = ("shape.", "tables.")
PENALTY = 1.0  # on the squared distance of each weight from the feature's own
SEEDED_SHARE = 2.0  # of a real bug. They are few, and stand for the everyday slip that breaks tests written long before
# The fit sees the rows of a bug that these features favour most, and a sample that stands for the rest.
FAVOURING = ("words.", "stack.", "origin.", "changes.", "coverage.ochiai")
RIVALS, SAMPLED = 150, 150

Weights = dict[str, float]
Model = Callable[[Table], np.ndarray]  # gives the score of each row


def linear_model(weights: Weights) -> Model:
    def scores(table: Table) -> np.ndarray:
        own = [weights.get(name, weight) for name, weight in zip(table.names, table.own_weights, strict=True)]
        return (table.values.astype(np.float32) @ np.array(own, np.float32)).astype(float)

    return scores


class Choices:
    """The rows of many tables as one matrix, and the loss of a score for each."""

    def __init__(self, tables: list[Table]) -> None:
        tables = [table for table in tables if table.in_faulty_function.any()]
        self.names = tables[0].names
        self.own_weights = tables[0].own_weights
        rows, offsets = zip(*map(_rows_that_matter, tables), strict=True)
        picked = list(zip(tables, rows, strict=True))
        self.values = np.vstack([table.values[some] for table, some in picked]).astype(np.float32)
        self.offsets = np.concatenate(offsets)
        self.bug = np.repeat(np.arange(len(tables)), list(map(len, rows)))
        self._starts = np.flatnonzero(np.diff(self.bug, prepend=-1))
        self.shares = np.array([SEEDED_SHARE if table.kind == "seeded" else 1.0 for table in tables])
        self._targets = [
            np.concatenate([(t.faulty if t.faulty.any() else t.in_faulty_function)[some] for t, some in picked]),
            np.concatenate([table.in_faulty_function[some] for table, some in picked]),
        ]

    def chances(self, scores: np.ndarray) -> np.ndarray:
        scores = scores + self.offsets
        odds = np.exp(np.maximum(scores - np.maximum.reduceat(scores, self._starts)[self.bug], -60))
        return odds / np.bincount(self.bug, odds)[self.bug]

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """With its slope for each score."""
        chances = self.chances(scores)
        value, slope = 0.0, chances.copy()
        for target in self._targets:
            found = np.bincount(self.bug, chances * target)
            value -= self.shares @ np.log(found) / 2
            slope -= chances * target / found[self.bug] / 2
        return value, slope * self.shares[self.bug]


@cache
def _rows_that_matter(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """With the logarithm of the number of rows that each stands for."""
    favouring = [name.startswith(FAVOURING) for name in table.names]
    favour = table.values[:, favouring].astype(np.float32).sum(axis=1)
    is_kept = table.in_faulty_function.copy()
    is_kept[np.argsort(-favour, kind="stable")[:RIVALS]] = True
    rest = np.flatnonzero(~is_kept)
    sampled = np.random.default_rng(0).permutation(rest)[:SAMPLED]
    offsets = np.full(len(sampled), np.log(max(len(rest), 1) / max(len(sampled), 1)))
    return np.append(np.flatnonzero(is_kept), sampled), np.append(np.zeros(is_kept.sum()), offsets)


def _fit(choices: Choices, free: list[str], fixed: Weights) -> Weights:
    columns = [choices.names.index(name) for name in free]
    others = [
        0 if name in free else fixed.get(name, own)
        for name, own in zip(choices.names, choices.own_weights, strict=True)
    ]
    base, values, start = choices.values @ np.array(others), choices.values[:, columns], choices.own_weights[columns]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = choices.loss(base + values @ weights.astype(np.float32))
        moved = weights - start
        return value + PENALTY * moved @ moved / 2, slope.astype(np.float32) @ values + PENALTY * moved

    bounds = [_bounds(name, own) for name, own in zip(free, start, strict=True)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return {name: round(float(weight), 2) + 0.0 for name, weight in zip(free, best, strict=True)}


def _bounds(name: str, own_weight: float) -> tuple[float | None, float | None]:
    if own_weight < 0 or name.startswith(LOWERING):
        return None, 0
    return None if name.startswith(EITHER_WAY) else 0, None


def fit_weights(tables: list[Table], without: str = "") -> Weights:
    """For trees with no uncommitted change. `without` is a kind of evidence that gets no weight."""
    choices = Choices([table for table in tables if table.kind != "edited"])
    dropped = {name: 0.0 for name in choices.names if name.partition(".")[0] == without}
    return (
        _fit(choices, [name for name in choices.names if name not in (*NOT_FITTED, CHANGED, *dropped)], dropped)
        | dropped
    )


def with_change_weight(tables: list[Table]) -> Weights:
    """Changes are fitted second, so that they cannot disturb the ranking of a tree that has none."""
    weights, edited = fit_weights(tables), [table for table in tables if table.kind == "edited"]
    return weights | (_fit(Choices(edited), [CHANGED], weights) if edited else {})


def fit_trees(tables: list[Table]) -> Model:
    """Gradient-boosted trees on the same loss."""
    import lightgbm

    choices = Choices(tables)

    def objective(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        chances = choices.chances(scores)
        return choices.loss(scores)[1], np.maximum(chances * (1 - chances), 1e-4) * choices.shares[choices.bug]

    settings = {"objective": objective, "learning_rate": 0.06, "num_leaves": 8, "max_bin": 31, "extra_trees": True}
    settings |= {"min_sum_hessian_in_leaf": 3, "lambda_l2": 10, "feature_fraction": 0.25, "verbose": -1}
    trees = lightgbm.train(settings, lightgbm.Dataset(choices.values), num_boost_round=450)
    return lambda table: trees.predict(table.values.astype(np.float32))
