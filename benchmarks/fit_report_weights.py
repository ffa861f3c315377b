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

from faultlens.localization.bug_report import model
from faultlens.localization.bug_report.evidence.calls import Calls
from faultlens.localization.bug_report.signals import Signal

KINDS = ("words", "names", "paths", "frames", "quotes", "imports", "inheritance", "history", "calls")
PENALTY = 2.0
RIVALS = 200  # of a choice among thousands, only the best-scoring ones affect the fit
# Evidence can only count in favour of a place. That keeps the reasons true, and the fit from learning noise.
MAY_BE_NEGATIVE = ("priors.", "model.", "history.changes", "history.file_changes")

Choice = tuple[list[Signal], np.ndarray, list[int], float]  # signals, candidates, the right ones, importance


def fit_softmax(choices: list[Choice], start: dict[str, float]) -> dict[str, float]:
    names = list(dict.fromkeys(signal.name for signals, *_ in choices for signal in signals))
    sizes = np.array([len(rows) for _, rows, *_ in choices])
    starts = np.cumsum(sizes) - sizes
    inputs, wanted = np.zeros((sizes.sum(), len(names)), np.float32, order="F"), np.zeros(sizes.sum())
    column = {name: number for number, name in enumerate(names)}
    for at, (signals, rows, right, _) in zip(starts, choices, strict=True):
        for signal in signals:
            inputs[at : at + len(rows), column[signal.name]] = signal.values[rows]
        wanted[at + np.searchsorted(rows, right)] = 1 / len(right)
    importance = np.repeat([choice[3] for choice in choices], sizes)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (inputs @ weights.astype(np.float32)).astype(float)
        scores -= np.repeat(np.maximum.reduceat(scores, starts), sizes)
        scores -= np.repeat(np.log(np.add.reduceat(np.exp(scores), starts)), sizes)
        slope = (importance * (np.exp(scores) - wanted)).astype(np.float32) @ inputs
        return PENALTY / 2 * weights @ weights - (importance * wanted) @ scores, slope + PENALTY * weights

    bounds = [(None if name.startswith(MAY_BE_NEGATIVE) else 0, None) for name in names]
    first = [start.get(name, 0.0) for name in names]
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return {name: round(float(weight), 3) for name, weight in zip(names, best, strict=True)}


def _unit_choices(case: Case) -> Iterator[Choice]:
    signals = [signal for signal in case.signals if not signal.per_file]
    for file in np.unique(case.layout.file[case.units]):
        right = [unit for unit in case.units if case.layout.file[unit] == file]
        yield signals, np.flatnonzero(case.layout.file == file), right, len(right) / len(case.units)


def _rivals(scores: np.ndarray, right: list[int]) -> np.ndarray:
    best = np.argpartition(-scores, RIVALS)[:RIVALS] if len(scores) > RIVALS else np.arange(len(scores))
    return np.union1d(best, right)


def fit(cases: list[Case], start: model.Weights | None = None) -> model.Weights:
    """`start` only saves time: each loss is convex."""
    start = start or {stage: {} for stage in model.STAGES}
    located = [case for case in cases if case.units]
    weights = {"units": fit_softmax([choice for case in located for choice in _unit_choices(case)], start["units"])}
    choices = []
    for case in cases:
        own = (signal for signal in case.signals if not signal.per_file)
        inputs = model.file_inputs(case.signals, model.weigh(own, weights["units"], len(case.layout.file)), case.layout)
        choices.append((inputs, _rivals(sum(signal.values for signal in inputs), case.files), case.files, 1.0))
    weights["files"] = fit_softmax(choices, start["files"])
    weights["joined"] = {"model.within_file": 1.0, "model.file": 1.0}
    choices = []
    for case in located:
        first = assess(case, weights)
        choices.append((first.joined, _rivals(first.units, case.units), case.units, 1.0))
    weights["joined"] = fit_softmax(choices, start["joined"])
    choices = [
        (signals, np.arange(len(signals[0].values)), right, 1 / len(case.statements))
        for case in cases
        for signals, right in case.statements
    ]
    weights["statements"] = fit_softmax(choices, start["statements"])
    return weights


def assess(case: Case, weights: model.Weights) -> model.Assessment:
    return model.assess(case.signals, case.calls, weights, case.layout, names=[])


def ranks(scores: np.ndarray, places: list[int]) -> list[int]:
    return [int((scores > scores[place]).sum() + (scores[: place + 1] == scores[place]).sum()) for place in places]


def score(case: Case, weights: model.Weights) -> dict[str, int | None]:
    """As bug_reports.py counts: the first changed file, and the last changed function."""
    found = assess(case, weights)
    result = {"file": min(ranks(found.files, case.files)) if case.is_related else None}
    if case.functions:
        reachable = case.is_related and None not in case.functions
        result["function"] = max(ranks(found.units, case.functions)) if reachable else None
    return result


def left_out(cases: list[Case], start: model.Weights) -> dict[str, model.Weights]:
    repositories = sorted({case.repository for case in cases})
    return {name: fit([case for case in cases if case.repository != name], start) for name in repositories}


def summary(label: str, results: list[dict[str, int | None]]) -> None:
    functions = [result["function"] for result in results if "function" in result]
    files = top_k([result["file"] for result in results])
    print(f"{label:28} n={len(results)} | file {files} | function (n={len(functions)}) {top_k(functions)}", flush=True)


def keeping(cases: list[Case], kinds: tuple[str, ...]) -> list[Case]:
    prefixes = tuple(f"{kind}." for kind in ("priors", *kinds))
    no_calls = Calls(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    return [
        replace(
            case,
            signals=[signal for signal in case.signals if signal.name.startswith(prefixes)],
            calls=case.calls if "calls" in kinds else no_calls,
        )
        for case in cases
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path, help="the folder that report_evidence.py wrote")
    parser.add_argument("--write", type=Path, help="where to save the weights")
    parser.add_argument("--left-out", action="store_true", help="score each repository with a fit on the others")
    parser.add_argument("--ablation", action="store_true", help="the same, adding one kind of evidence at a time")
    args = parser.parse_args()
    cases = load_cases(args.evidence)
    weights = fit(cases)
    summary("fitted on all", [score(case, weights) for case in cases])
    if args.write:
        bare = fit(keeping(cases, tuple(kind for kind in KINDS if kind != "history")), weights)
        args.write.write_text(json.dumps({"with_history": weights, "without_history": bare}, indent=1) + "\n")
    if args.left_out:
        fitted = left_out(cases, weights)
        results = [score(case, fitted[case.repository]) for case in cases]
        for name in fitted:
            summary(name, [result for case, result in zip(cases, results, strict=True) if case.repository == name])
        summary("each left out", results)
    if args.ablation:
        for number, kind in enumerate(KINDS[:-1], 1):
            kept = keeping(cases, KINDS[:number])
            fitted = left_out(kept, weights)
            summary(f"up to {kind}", [score(case, fitted[case.repository]) for case in kept])


if __name__ == "__main__":
    main()
