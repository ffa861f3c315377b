#!/usr/bin/env python3
"""Fit the weights of localization from a report, and score them on repositories that the fit has not seen."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from locations import top_k
from report_evidence import Case, load_cases, read_instances
from scipy.optimize import minimize

from faultlens.localization.bug_report.stages import STAGES, Calls
from faultlens.localization.features import FeatureTable
from faultlens.localization.scorer import WEIGHTS_FILE, Scorer

FROM_HISTORY = ("history", "similar_tests")  # a cited commit counts however short the history is
FOLDS = 5
RESAMPLES = 2000
PENALTY = 2.0
RIVALS = 200  # of a choice among thousands, only the best-scoring ones affect the fit
# Evidence can only count in favour of a place. That keeps the reasons true, and the fit from learning noise.
MAY_BE_NEGATIVE = ("priors.", "model.", "history.changes", "history.file_changes")

Choice = tuple[FeatureTable, list[int], float]  # the candidates, the right ones among their rows, importance
Scorers = dict[str, Scorer]  # by stage
Result = dict[str, int | None]  # the ranks of a file and of functions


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
    for case in (case for case in cases if case.files):  # a fix may change only what is no candidate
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


def score(case: Case, weights: Scorers) -> Result:
    """As bug_reports.py counts: the first changed file, and the last changed function."""
    units, files = chances(case, weights)
    result = {"file": min(ranks(files, case.files)) if case.is_related and case.files else None}
    if case.functions:
        reachable = case.is_related and None not in case.functions
        result["function"] = max(ranks(units, case.functions)) if reachable else None
    return result


def by_size(cases: list[Case]) -> list[str]:
    counts = Counter(case.repository for case in cases)
    return sorted(counts, key=lambda name: (-counts[name], name))


def split(cases: list[Case]) -> tuple[list[Case], list[Case]]:
    """The training and the test split. The latter is every third repository: score it only to report."""
    aside = set(by_size(cases)[2::3])
    return [one for one in cases if one.repository not in aside], [one for one in cases if one.repository in aside]


def left_out(cases: list[Case], start: Scorers) -> dict[str, Scorers]:
    """For each repository, a fit on the four fifths of the repositories that do not hold it."""
    folds = [by_size(cases)[number::FOLDS] for number in range(FOLDS)]
    fits = [fit([case for case in cases if case.repository not in fold], start) for fold in folds]
    return {name: scorers for fold, scorers in zip(folds, fits, strict=True) for name in fold}


def scored_left_out(cases: list[Case], start: Scorers) -> list[Result]:
    fitted = left_out(cases, start)
    return [score(case, fitted[case.repository]) for case in cases]


def summary(label: str, results: list[Result]) -> None:
    functions = [result["function"] for result in results if "function" in result]
    files = top_k([result["file"] for result in results])
    print(f"{label:28} n={len(results)} | file {files} | function (n={len(functions)}) {top_k(functions)}", flush=True)


def without(cases: list[Case], kinds: tuple[str, ...]) -> list[Case]:
    no_calls = Calls(np.zeros(0, int), np.zeros(0, int), np.zeros(0))

    def reduced(found):
        features = [feature for feature in found.features if feature.kind not in kinds]
        return replace(found, features=features, calls=no_calls if "calls" in kinds else found.calls)

    return [replace(case, found=reduced(case.found)) for case in cases]


def gains(before: list[Result], after: list[Result]) -> str:
    """In points of file top-1 and function top-10, with 95% intervals from resampled reports."""
    cells = []
    for level, k in (("file", 1), ("function", 10)):
        pairs = [(old[level], new[level]) for old, new in zip(before, after, strict=True) if level in old]
        hits = np.array([[rank is not None and rank <= k for rank in pair] for pair in pairs], float)
        gain = 100 * (hits[:, 1] - hits[:, 0])
        low, high = np.percentile(np.random.default_rng(0).choice(gain, (RESAMPLES, len(gain))).mean(1), [2.5, 97.5])
        cells.append(f"{level} top{k} {gain.mean():+.1f} ({low:+.1f} to {high:+.1f})")
    return " | ".join(cells)


def report(title: str, cases: list[Case], results: list[Result], args: argparse.Namespace) -> None:
    subsets = {title: {case.name for case in cases}}
    subsets |= {f"  {file.stem}": {one["instance_id"] for one in read_instances(file)} for file in args.subset}
    for label, names in subsets.items():
        some = [case for case in cases if case.name in names]
        own = [result for case, result in zip(cases, results, strict=True) if case.name in names]
        if some:
            summary(label, own)
        if some and args.against:
            sets = json.loads(args.against.read_text())
            other = [score(case, {stage: Scorer(sets[f"report.{stage}"]) for stage in STAGES}) for case in some]
            summary("    the other weights", other)
            print("    gain:", gains(other, own))


def ablation(cases: list[Case]) -> None:
    start = fit(cases)
    whole = scored_left_out(cases, start)
    kinds = {feature.kind for case in cases for feature in case.found.features} - {"priors"}
    for kind in sorted({*kinds, "calls"}):
        print(f"without {kind}:", gains(whole, scored_left_out(without(cases, (kind,)), start)), flush=True)


def write(cases: list[Case]) -> None:
    full, sets = fit(cases), json.loads(WEIGHTS_FILE.read_text())
    bare = fit(without(cases, FROM_HISTORY), full)
    for stage in STAGES:
        sets[f"report.{stage}"] = full[stage].weights
        sets[f"report.{stage}.without_history"] = bare[stage].weights
    WEIGHTS_FILE.write_text(json.dumps(sets, indent=2) + "\n")
    summary("fitted on all", [score(case, full) for case in cases])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evidence", type=Path, help="the folder that report_evidence.py wrote")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--test", action="store_true", help="instead, fit on the training split and score the test split")
    mode.add_argument("--ablation", action="store_true", help="instead, leave out each kind of evidence in turn")
    mode.add_argument("--write", action="store_true", help="instead, save the weights that are fitted on all reports")
    parser.add_argument("--against", type=Path, help="also score another weights.json, such as an earlier one")
    parser.add_argument("--subset", type=Path, nargs="+", default=[], help="also score the reports of each file apart")
    args = parser.parse_args()
    cases = load_cases(args.evidence)
    training, test = split(cases)
    if args.write:
        write(cases)
    elif args.ablation:
        ablation(training)
    elif args.test:
        weights = fit(training)
        report("test split", test, [score(case, weights) for case in test], args)
    else:
        report("training split, left out", training, scored_left_out(training, fit(training)), args)


if __name__ == "__main__":
    main()
