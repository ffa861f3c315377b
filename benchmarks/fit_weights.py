#!/usr/bin/env python3
"""Fit the weights that join the evidence of a test run, and score each project with weights from the others."""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Container

import numpy as np
from feature_tables import Table, load_tables
from locations import top_k
from ranking_fit import Model, fit_trees, fit_weights, linear_model, with_change_weight

from faultlens.localization.scorer import WEIGHTS_FILE

REAL = ("real", "mined", "large")
FOLDS = 5  # for comparisons, which need many fits; the main figures leave out one project at a time
RESAMPLES = 2000

Fit = Callable[[list[Table]], Model]


def left_out(tables: list[Table], fit: Fit, folds: int | None = None) -> list[np.ndarray]:
    """The scores of each table's rows, from a fit that has not seen its project."""
    projects = [name for name, _ in Counter(table.project for table in tables).most_common()]
    fold_of = {name: number % (folds or len(projects)) for number, name in enumerate(projects)}
    models = {fold: fit([one for one in tables if fold_of[one.project] != fold]) for fold in set(fold_of.values())}
    return [models[fold_of[table.project]](table) for table in tables]


def outcome(table: Table, scores: np.ndarray) -> tuple[float, float, float]:
    """The ranks of the first faulty function and statement, and the chance that is given to the first function."""
    chances = np.exp(scores - scores.max())
    of_functions = np.bincount(table.function, chances / chances.sum())
    is_faulty = np.bincount(table.function, table.in_faulty_function) > 0
    return _rank(of_functions, is_faulty), _rank(scores, table.faulty), of_functions.max()


def _rank(scores: np.ndarray, is_faulty: np.ndarray) -> float:
    return 1 + is_faulty[np.argsort(-scores, kind="stable")].argmax() if is_faulty.any() else np.inf


def outcomes(tables: list[Table], scores: list[np.ndarray]) -> np.ndarray:
    return np.array([outcome(table, one) for table, one in zip(tables, scores, strict=True)])


def by_ochiai(table: Table) -> tuple[float, float, float]:
    """With ties in the order of the source. A function ranks by its best statement."""
    scores = table.values[:, table.names.index("coverage.ochiai")].astype(float)
    best = np.zeros(table.function.max() + 1)
    np.maximum.at(best, table.function, scores)
    return _rank(best, np.bincount(table.function, table.in_faulty_function) > 0), _rank(scores, table.faulty), 0


def report(title: str, results: np.ndarray) -> None:
    if len(results):
        print(f"{title} (n={len(results)}) | function {top_k(results[:, 0])} | statement {top_k(results[:, 1])}")


def report_calibration(title: str, results: np.ndarray) -> None:
    print(f"{title}: the first function")
    for low, high in ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.01)):
        if len(within := results[(low <= results[:, 2]) & (results[:, 2] < high)]):
            share, said, right = len(within) / len(results), within[:, 2].mean(), (within[:, 0] == 1).mean()
            print(f"  {low:.0%} to {min(high, 1):.0%}: n={len(within)} ({share:.0%}) mean={said:.0%} right={right:.0%}")


def main_figures(tables: list[Table]) -> None:
    results = outcomes(tables, left_out(tables, lambda some: linear_model(with_change_weight(some))))

    def where(condition: Callable[[Table], bool], kinds: Container[str] = REAL) -> np.ndarray:
        return results[[table.kind in kinds and condition(table) for table in tables]]

    report("real bugs", where(bool))
    report("  by Ochiai alone", np.array([by_ochiai(table) for table in tables if table.kind in REAL]))
    report("  wrong values", where(lambda table: table.is_wrong_value))
    report("  exceptions", where(lambda table: not table.is_wrong_value))
    for kind in (*REAL, "seeded"):
        report(kind, where(bool, [kind]))
    report("large, by Ochiai alone", np.array([by_ochiai(table) for table in tables if table.kind == "large"]))
    for project in sorted({table.project for table in tables if table.kind == "large"}):
        report(f"  {project}", where(lambda table, project=project: table.project == project, ["large"]))
    for situation in sorted({table.situation for table in tables} - {""}):
        report(situation, where(lambda table, situation=situation: table.situation == situation, ["edited"]))
    report_calibration("real bugs", where(bool))
    report_calibration("with fewer than 50 passing tests", where(lambda table: table.passing < 50))
    report_calibration("seeded faults", where(bool, ["seeded"]))


def compare(tables: list[Table], variants: dict[str, Fit]) -> None:
    """What each variant gains over the whole linear model on real bugs, with 95% intervals from resampled projects."""
    is_real = np.array([table.kind in REAL for table in tables])
    projects = np.unique([table.project for table in tables], return_inverse=True)[1][is_real]
    draws = np.random.default_rng(0).integers(projects.max() + 1, size=(RESAMPLES, projects.max() + 1))

    def hits(fit: Fit) -> np.ndarray:
        ranks = outcomes(tables, left_out(tables, fit, FOLDS))[is_real]
        return 100.0 * np.array([ranks[:, level] <= k for level in (0, 1) for k in (1, 5)])

    whole = hits(lambda some: linear_model(fit_weights(some)))
    print("function top-1, top-5; statement top-1, top-5:", *whole.mean(axis=1).round(1))
    for title, fit in variants.items():
        cells = []
        for gain in hits(fit) - whole:
            means = np.bincount(projects, gain)[draws].sum(axis=1) / np.bincount(projects)[draws].sum(axis=1)
            cells.append("{:+.1f} ({:+.1f} to {:+.1f})".format(gain.mean(), *np.percentile(means, [2.5, 97.5])))
        print(title, *cells, sep=" | ", flush=True)


def ablations(tables: list[Table]) -> dict[str, Fit]:
    kinds = sorted({name.partition(".")[0] for name in fit_weights(tables)})
    variants: dict[str, Fit] = {
        f"without {kind}": lambda some, kind=kind: linear_model(fit_weights(some, without=kind)) for kind in kinds
    }
    variants["no seeded faults"] = lambda some: linear_model(fit_weights([one for one in some if one.kind in REAL]))
    return variants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help="instead, save the weights that are fitted on all projects")
    mode.add_argument("--ablation", action="store_true", help="instead, leave out each kind of evidence in turn")
    mode.add_argument("--trees", action="store_true", help="instead, compare with gradient-boosted trees (LightGBM)")
    args = parser.parse_args()
    tables = load_tables()
    unedited = [table for table in tables if table.kind != "edited"]
    if args.write:
        sets = json.loads(WEIGHTS_FILE.read_text()) | {"tests": with_change_weight(tables)}
        WEIGHTS_FILE.write_text(json.dumps(sets, indent=2) + "\n")
        print(f"Wrote {WEIGHTS_FILE}")
    elif args.ablation:
        compare(unedited, ablations(unedited))
    elif args.trees:
        compare(unedited, {"gradient-boosted trees": fit_trees})
    else:
        main_figures(tables)


if __name__ == "__main__":
    main()
