#!/usr/bin/env python3
"""Fit the weights that join the evidence of a test run, and score each project with weights from the others."""

import argparse
import json
from dataclasses import dataclass, replace

import numpy as np
from locations import first_hit, line_maps, top_k, units
from recent_edits import SITUATIONS, changes_by_situation
from saved_bugs import SavedBug, saved_bugs
from scipy.optimize import minimize

from faultlens.localization.investigation import Investigation
from faultlens.localization.pipeline import locate
from faultlens.localization.scorer import WEIGHTS_FILE, Scorer
from faultlens.project.changes import Changes

# The bugs hold too few hangs, leaks and findings to fit these, so they keep the weights that their files give them.
NOT_FITTED = {"stack.stopped_here", "leaks.lasting_state", "findings.flagged"}
CHANGES = "changes"
# A feature may only push the way that it is meant to, which matters with so few bugs. These lower suspicion, and so
# does a new feature whose own weight is negative.
LOWERING = {
    "coverage.passing_tests",
    "coverage.failing_tests_elsewhere",
    "shape.function_length",
    "shape.shared_definition",
    "shape.header",
    "shape.private",
    "shape.makes_a_call",
    "shape.single_value",
}
PENALTY = 0.2  # on the squares of the weights
SEEDED_SHARE = 0.5  # of a real bug

Weights = dict[str, float]


class Bug:
    """A saved bug, which can be ranked with any weights."""

    def __init__(self, saved: SavedBug, share: float, *, with_changes: bool = False, degrade=lambda run: run) -> None:
        self.saved, self.share, self.run = saved, share, degrade(saved.run())
        self.changes = changes_by_situation(saved) if with_changes else {}

    def rank(self, weights: Weights | None = None, situation: str | None = None, formula=None) -> Investigation:
        changes = self.changes[situation] if situation else Changes()
        scorer = None if weights is None else Scorer(weights)
        return locate(self.saved.snapshot(), run=self.run, changes=changes, formula=formula, scorer=scorer)

    def position(self, suspects: tuple, level: str, which: int = 0) -> int | None:
        root = self.saved.folder / "tree"
        ranking = units(root, ((suspect.path, suspect.line) for suspect in suspects), level)
        return first_hit(ranking, units(root, self.saved.faulty[which], level))


@dataclass
class Sample:
    """A bug's candidates: their features, and which of them are faulty or in a faulty function."""

    project: str
    share: float
    columns: dict[str, np.ndarray]
    own_weights: Weights
    faulty: np.ndarray
    in_faulty_function: np.ndarray

    def column(self, name: str) -> np.ndarray:
        return self.columns.get(name, np.zeros(len(self.faulty)))


def sample(bug: Bug, situation: str | None = None) -> Sample:
    found, root = bug.rank(situation=situation), bug.saved.folder / "tree"
    columns = {feature.name: found.table.column(feature) for feature in found.table.features}
    own_weights = {feature.name: feature.weight for feature in found.table.features}
    places = [found.places[row] for row in found.table.rows]
    maps = {path: line_maps((root / path).read_bytes()) for path in {path for path, _ in places}}
    statements = [(path, maps[path][0].get(line)) for path, line in places]
    functions = [(path, maps[path][1].get(line, line)) for path, line in statements]
    faulty, around = (set(units(root, bug.saved.faulty[0], level)) for level in ("statement", "function"))
    masks = [
        np.array([one in wanted for one in found]) for found, wanted in ((statements, faulty), (functions, around))
    ]
    return Sample(
        bug.saved.project, bug.share, columns, own_weights, masks[0] if masks[0].any() else masks[1], masks[1]
    )


def fit(samples: list[Sample], names: list[str], fixed: Weights) -> Weights:
    """Make the faulty statement and the faulty function likely, under a softmax over each bug's candidates."""
    samples = [one for one in samples if one.faulty.any()]
    rows = np.vstack([np.column_stack([one.column(name) for name in names]) for one in samples])
    base = np.concatenate([sum(weight * one.column(name) for name, weight in fixed.items()) for one in samples])
    bug = np.concatenate([np.full(len(one.faulty), number) for number, one in enumerate(samples)])
    share = np.array([one.share for one in samples])
    targets = [np.concatenate([getattr(one, field) for one in samples]) for field in ("faulty", "in_faulty_function")]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = rows @ weights + base
        odds = np.exp(scores - scores.max())
        total = np.bincount(bug, odds)
        value, pull = share @ np.log(total), 1 / total[bug]
        for target in targets:
            found = np.bincount(bug, odds * target)
            value, pull = value - share @ np.log(found) / 2, pull - target / found[bug] / 2
        return value + PENALTY * weights @ weights / 2, rows.T @ (share[bug] * odds * pull) + PENALTY * weights

    lowering = LOWERING | {name for one in samples for name, weight in one.own_weights.items() if weight < 0}
    bounds = [(None, 0) if name in lowering else (0, None) for name in names]
    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    return {name: round(float(weight), 2) for name, weight in zip(names, best, strict=True)}


class Fitter:
    """Fits weights to the tables of some bugs."""

    def __init__(self, bugs: list[Bug]) -> None:
        self.plain = [sample(bug) for bug in bugs]
        self.edited = [sample(bug, situation) for bug in bugs for situation in bug.changes]
        self.own_weights = {name: weight for one in self.plain for name, weight in one.own_weights.items()}
        self.names_by_kind: dict[str, list[str]] = {}
        for name in self.own_weights:
            if name not in NOT_FITTED:
                self.names_by_kind.setdefault(name.partition(".")[0], []).append(name)

    def weights(self, left_out: str | None, dropped: str | None = None) -> Weights:
        """Changes are fitted second, so that they cannot disturb the ranking of a tree that has none."""
        names = [name for kind, names in self.names_by_kind.items() if kind not in (CHANGES, dropped) for name in names]
        fixed = {name: self.own_weights[name] for name in NOT_FITTED}
        weights = fit([one for one in self.plain if one.project != left_out], names, fixed)
        if edited := [one for one in self.edited if one.project != left_out]:
            weights |= fit(edited, self.names_by_kind[CHANGES], fixed | weights)
        return weights | dict.fromkeys(self.names_by_kind.get(dropped, ()), 0.0)


def score(title: str, bugs: list[Bug], weights: dict[str, Weights], situation=None, formula=None) -> list[tuple]:
    results = []
    for bug in bugs:
        result = bug.rank(weights[bug.saved.project], situation, formula).result
        positions = bug.position(result.lines, "statement"), bug.position(result.functions, "function")
        results.append((*positions, result.functions, result.calibrated, len(result.groups), bug))
    statements, functions, *_ = zip(*results, strict=True)
    print(f"{title} (n={len(bugs)}) | statement {top_k(statements)} | function {top_k(functions)}", flush=True)
    return results


def report_calibration(results: list[tuple]) -> None:
    shown = [
        (function.score, bug.position((function,), "function") == 1, position == 0)
        for _, _, functions, is_calibrated, _, bug in results
        for position, function in enumerate(functions[:5] if is_calibrated else ())
    ]
    for low, high in ((0, 0.1), (0.1, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.01)):
        if within := [(said, was) for said, was, _ in shown if low <= said < high]:
            said, was = np.mean(within, axis=0)
            print(f"  shown {low:.0%} to {min(high, 1):.0%}: n={len(within)} mean={said:.0%} faulty={was:.0%}")
    weak = [position == 1 for _, position, functions, *_ in results if functions[0].score < 0.25]
    print(f"  first function under 25%: n={len(weak)} right={sum(weak)}")
    print(f"  split into several causes: {sum(groups > 1 for *_, groups, _ in results)}")


def score_pairs(pairs: list[Bug], weights: dict[str, Weights]) -> None:
    """Each bug is looked for in the group that holds most of the tests which fail with it alone."""
    hits = {"function": 0, "statement": 0}
    apart = 0
    for pair in pairs:
        groups = pair.rank(weights[pair.saved.project]).result.groups
        homes = [
            max(groups, key=lambda group, ids=ids: len(ids.intersection(group.tests)))
            for ids in pair.saved.failing_alone
        ]
        apart += homes[0] is not homes[1]
        for level, field in (("function", "functions"), ("statement", "lines")):
            positions = [pair.position(getattr(home, field), level, which) for which, home in enumerate(homes)]
            hits[level] += all(position is not None and position <= 5 for position in positions)
    shares = " ".join(f"{level}={100 * count / len(pairs):.1f}" for level, count in hits.items())
    print(f"pairs (n={len(pairs)}) | in separate groups={100 * apart / len(pairs):.1f} | both in the top 5: {shares}")


def only_failing(run):
    return replace(run, tests=tuple(run.failing))


def like_imported(run):
    return replace(run, tests=tuple(replace(test, alone=(), place=None, passed_parts=()) for test in run.tests))


def ablate() -> None:
    """On the real bugs alone, which spares recording the others."""
    real = [Bug(saved, 1.0) for saved in saved_bugs("real")]
    fitter, projects = Fitter(real), sorted({bug.saved.project for bug in real})
    held_out = {project: fitter.weights(project) for project in projects}
    score("all evidence", real, held_out)
    for dropped in sorted(fitter.names_by_kind.keys() - {CHANGES}):
        score(f"without {dropped}", real, {project: fitter.weights(project, dropped) for project in projects})
    for title, degrade in (("no passing test", only_failing), ("no second runs", like_imported)):
        score(title, [Bug(bug.saved, 1.0, degrade=degrade) for bug in real], held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save the weights that are fitted on all projects")
    parser.add_argument("--ablation", action="store_true", help="instead, leave out each kind of evidence in turn")
    args = parser.parse_args()
    if args.ablation:
        ablate()
        return
    real = [Bug(saved, 1.0, with_changes=True) for saved in saved_bugs("real")]
    seeded = [Bug(saved, SEEDED_SHARE) for saved in saved_bugs("seeded")]
    fitter = Fitter(real + seeded)
    if args.write:
        sets = json.loads(WEIGHTS_FILE.read_text()) | {"tests": fitter.weights(None)}
        WEIGHTS_FILE.write_text(json.dumps(sets, indent=2) + "\n")
        print(f"Wrote {WEIGHTS_FILE}", flush=True)
    projects = sorted({bug.saved.project for bug in real})
    held_out = {project: fitter.weights(project) for project in projects}
    report_calibration(score("real bugs", real, held_out))
    report_calibration(score("seeded faults", seeded, held_out))
    unweighted = dict.fromkeys(projects, dict.fromkeys(fitter.own_weights, 0.0))
    score("Ochiai, ties in source order", real, unweighted, formula="ochiai")
    for situation in SITUATIONS:
        score(situation, real, held_out, situation)
    score_pairs([Bug(saved, 0.0) for saved in saved_bugs("pairs")], held_out)


if __name__ == "__main__":
    main()
