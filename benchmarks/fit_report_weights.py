#!/usr/bin/env python3
"""Fit the weights of localization from a report, and score them with each repository left out of the fit."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from locations import top_k
from report_evidence import Case, load_cases
from scipy.optimize import minimize

from faultlens.localization.bug_report.stages import STAGES, Calls
from faultlens.localization.features import FeatureTable
from faultlens.localization.scorer import WEIGHTS_FILE, Scorer

# The order in which the ablation adds them.
KINDS = ("words", "names", "paths", "frames", "quotes", "imports", "inheritance", "history", "calls")
PENALTY = 2.0
RIVALS = 200  # of a choice among thousands, only the best-scoring ones affect the fit
# Evidence can only count in favour of a place. That keeps the reasons true, and the fit from learning noise.
MAY_BE_NEGATIVE = ("priors.", "model.", "history.changes", "history.file_changes")

Choice = tuple[FeatureTable, list[int], float]  # the candidates, the right ones among their rows, importance
Scorers = dict[str, Scorer]  # by stage


def fit_softmax(choices: list[Choice], start: Scorer) -> Scorer:
    features = {feature.name: feature for table, *_ in choices for feature in table.features}
    names = list(features)
    sizes = np.array([len(table.rows) for table, *_ in choices])
    starts = np.cumsum(sizes) - sizes
    inputs, wanted = np.zeros((sizes.sum(), len(names)), np.float32, order="F"), np.zeros(sizes.sum())
    for at, (table, right, _) in zip(starts, choices, strict=True):
        for feature in table.features:
            inputs[at : at + len(table.rows), names.index(feature.name)] = table.column(feature)
        wanted[at + np.searchsorted(table.rows, right)] = 1 / len(right)
    importance = np.repeat([choice[2] for choice in choices], sizes)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (inputs @ weights.astype(np.float32)).astype(float)
        scores -= np.repeat(np.maximum.reduceat(scores, starts), sizes)
        scores -= np.repeat(np.log(np.add.reduceat(np.exp(scores), starts)), sizes)
        slope = (importance * (np.exp(scores) - wanted)).astype(np.float32) @ inputs
        return PENALTY / 2 * weights @ weights - (importance * wanted) @ scores, slope + PENALTY * weights

    bounds = [(None if name.startswith(MAY_BE_NEGATIVE) or features[name].weight < 0 else 0, None) for name in names]
    first = [start.weights.get(name, 0.0) for name in names]
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return Scorer({name: round(float(weight), 3) for name, weight in zip(names, best, strict=True)})


def _unit_choices(case: Case) -> Iterator[Choice]:
    file_of = case.found.file
    for file in np.unique(file_of[case.units]):
        right = [unit for unit in case.units if file_of[unit] == file]
        yield case.found.unit_table(np.flatnonzero(file_of == file)), right, len(right) / len(case.units)


def _among_rivals(table: FeatureTable, scores: np.ndarray, right: list[int]) -> Choice:
    best = np.argpartition(-scores, RIVALS)[:RIVALS] if len(scores) > RIVALS else np.arange(len(scores))
    return FeatureTable(table.features, np.union1d(best, right)), right, 1.0


def fit(cases: list[Case], start: Scorers | None = None) -> Scorers:
    """`start` only saves time: each loss is convex."""
    start = start or dict.fromkeys(STAGES, Scorer({}))
    located = [case for case in cases if case.units]
    scorers = {"units": fit_softmax([choice for case in located for choice in _unit_choices(case)], start["units"])}
    choices = []
    for case in cases:
        table = case.found.file_table(scorers["units"].totals(case.found.unit_table()))
        choices.append(_among_rivals(table, sum(feature.values for feature in table.features), case.files))
    scorers["files"] = fit_softmax(choices, start["files"])
    without_calls = Scorer({"model.within_file": 1.0, "model.file": 1.0})
    choices = []
    for case in located:
        table, _ = case.found.joined_table(scorers)
        choices.append(_among_rivals(table, without_calls.totals(table), case.units))
    scorers["joined"] = fit_softmax(choices, start["joined"])
    choices = [(table, right, 1 / len(case.statements)) for case in cases for table, right in case.statements]
    scorers["statements"] = fit_softmax(choices, start["statements"])
    return scorers


def chances(case: Case, scorers: Scorers) -> tuple[np.ndarray, np.ndarray]:
    """Of each unit and of each file."""
    table, files = case.found.joined_table(scorers)
    return scorers["joined"].chances(table), files


def ranks(scores: np.ndarray, places: list[int]) -> list[int]:
    return [int((scores > scores[place]).sum() + (scores[: place + 1] == scores[place]).sum()) for place in places]


def score(case: Case, weights: Scorers) -> dict[str, int | None]:
    """As bug_reports.py counts: the first changed file, and the last changed function."""
    units, files = chances(case, weights)
    result = {"file": min(ranks(files, case.files)) if case.is_related else None}
    if case.functions:
        reachable = case.is_related and None not in case.functions
        result["function"] = max(ranks(units, case.functions)) if reachable else None
    return result


def left_out(cases: list[Case], start: Scorers) -> dict[str, Scorers]:
    repositories = sorted({case.repository for case in cases})
    return {name: fit([case for case in cases if case.repository != name], start) for name in repositories}


def summary(label: str, results: list[dict[str, int | None]]) -> None:
    functions = [result["function"] for result in results if "function" in result]
    files = top_k([result["file"] for result in results])
    print(f"{label:28} n={len(results)} | file {files} | function (n={len(functions)}) {top_k(functions)}", flush=True)


def without(cases: list[Case], kinds: tuple[str, ...]) -> list[Case]:
    no_calls = Calls(np.zeros(0, int), np.zeros(0, int), np.zeros(0))

    def reduced(found):
        features = [feature for feature in found.features if feature.kind not in kinds]
        return replace(found, features=features, calls=no_calls if "calls" in kinds else found.calls)

    return [replace(case, found=reduced(case.found)) for case in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path, help="the folder that report_evidence.py wrote")
    parser.add_argument("--write", action="store_true", help="save the weights that are fitted on all reports")
    parser.add_argument("--left-out", action="store_true", help="score each repository with a fit on the others")
    parser.add_argument("--ablation", action="store_true", help="the same, adding one kind of evidence at a time")
    args = parser.parse_args()
    cases = load_cases(args.evidence)
    weights = fit(cases)
    summary("fitted on all", [score(case, weights) for case in cases])
    if args.write:
        bare, sets = fit(without(cases, ("history",)), weights), json.loads(WEIGHTS_FILE.read_text())
        for stage in STAGES:
            sets[f"report.{stage}"], sets[f"report.{stage}.without_history"] = (
                weights[stage].weights,
                bare[stage].weights,
            )
        WEIGHTS_FILE.write_text(json.dumps(sets, indent=2) + "\n")
    if args.left_out:
        fitted = left_out(cases, weights)
        results = [score(case, fitted[case.repository]) for case in cases]
        for name in fitted:
            summary(name, [result for case, result in zip(cases, results, strict=True) if case.repository == name])
        summary("each left out", results)
    if args.ablation:
        for number, kind in enumerate(KINDS[:-1], 1):
            kept = without(cases, KINDS[number:])
            fitted = left_out(kept, weights)
            summary(f"up to {kind}", [score(case, fitted[case.repository]) for case in kept])


if __name__ == "__main__":
    main()
