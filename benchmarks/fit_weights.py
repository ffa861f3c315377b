#!/usr/bin/env python3
"""Fit the weights that join the evidence of a test run, and score each project with weights from the other ten."""

import argparse
import json
from dataclasses import dataclass, replace

import numpy as np
from locations import first_hit, line_maps, top_k, units
from recent_edits import SITUATIONS, changes_by_situation
from saved_bugs import SavedBug, saved_bugs
from scipy.optimize import minimize

from faultlens.execution.run_files import load_run
from faultlens.localization.case import Case
from faultlens.localization.evidence.changes import recent_changes
from faultlens.localization.from_run import RunAnalysis
from faultlens.localization.fusion import KINDS, WEIGHTS_FILE, Weights
from faultlens.localization.grouping import find_causes
from faultlens.project.changes import Changes
from faultlens.project.root import Project
from faultlens.project.settings import Settings

# The bugs hold too few hangs, leaks and findings to fit these.
CHOSEN = {"stopped_here": 4.0, "leaks_state": 3.0, "has_finding": 2.0}
# A feature may only push the way that it is meant to, which matters with so few bugs.
LOWERING = {
    "passing_tests",
    "failing_tests_elsewhere",
    "function_length",
    "shared_definition",
    "header",
    "private",
    "makes_a_call",
    "single_value",
}
PENALTY = 0.2  # on the squares of the weights
SEEDED_SHARE = 0.5  # of a real bug


@dataclass
class Bug:
    saved: SavedBug
    analysis: RunAnalysis
    share: float
    changes: dict[str, Changes]

    def position(self, suspects: tuple, level: str, which: int = 0) -> int | None:
        root = self.saved.folder / "tree"
        ranking = units(root, ((suspect.path, suspect.line) for suspect in suspects), level)
        return first_hit(ranking, units(root, self.saved.faulty[which], level))

    def weighed(self, weights: Weights, situation: str | None = None) -> RunAnalysis:
        self.analysis.scene.changes = self.changes[situation] if situation else Changes()
        self.analysis.causes = find_causes(self.analysis.scene, weights)
        return self.analysis


@dataclass
class Sample:
    """A bug's candidates: their features, and which of them are faulty or in a faulty function."""

    project: str
    share: float
    features: dict[str, np.ndarray]
    faulty: np.ndarray
    in_faulty_function: np.ndarray


def load(saved: SavedBug, share: float, *, with_changes: bool = False, degrade=lambda run: run) -> Bug:
    project, run = Project(saved.folder / "tree", Settings(), None), degrade(load_run(saved.folder / "run"))
    analysis = RunAnalysis(project, run, Changes(), Unweighted())
    return Bug(saved, analysis, share, changes_by_situation(saved, analysis.spectrum.code) if with_changes else {})


class Unweighted(dict):
    def __missing__(self, name: str) -> float:
        return 0.0


def sample(bug: Bug, situation: str | None = None) -> Sample:
    scene, root = bug.analysis.scene, bug.saved.folder / "tree"
    scene.changes = bug.changes[situation] if situation else Changes()
    case = Case(scene, scene.spectrum.failing)
    features = {name: values[case.candidates] for kind in KINDS for name, values in kind(case).features.items()}
    sites = [scene.spectrum.sites[number] for number in np.flatnonzero(case.candidates)]
    maps = {path: line_maps((root / path).read_bytes()) for path in {site.path for site in sites}}
    statements = [(site.path, maps[site.path][0].get(site.line)) for site in sites]
    functions = [(path, maps[path][1].get(line, line)) for path, line in statements]
    faulty, around = (set(units(root, bug.saved.faulty[0], level)) for level in ("statement", "function"))
    masks = [
        np.array([one in wanted for one in found]) for found, wanted in ((statements, faulty), (functions, around))
    ]
    return Sample(bug.saved.project, bug.share, features, masks[0] if masks[0].any() else masks[1], masks[1])


def fit(samples: list[Sample], names: list[str], fixed: Weights) -> Weights:
    """Make the faulty statement and the faulty function likely, under a softmax over each bug's candidates."""
    samples = [one for one in samples if one.faulty.any()]
    rows = np.vstack([np.column_stack([one.features[name] for name in names]) for one in samples])
    base = np.concatenate([sum(weight * one.features[name] for name, weight in fixed.items()) for one in samples])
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

    bounds = [(None, 0) if name in LOWERING else (0, None) for name in names]
    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    return Unweighted({**fixed, **{name: round(float(weight), 2) for name, weight in zip(names, best, strict=True)}})


class Fitter:
    def __init__(self, bugs: list[Bug]) -> None:
        case = bugs[0].analysis.causes.whole.case
        self.names_by_kind = {kind.__name__: [n for n in kind(case).features if n not in CHOSEN] for kind in KINDS}
        self.change_names = self.names_by_kind.pop(recent_changes.__name__)
        self.plain = [sample(bug) for bug in bugs]
        self.edited = [sample(bug, situation) for bug in bugs for situation in bug.changes]

    def weights(self, left_out: str | None, kinds: list[str] | None = None) -> Weights:
        """Changes are fitted second, so that they cannot disturb the ranking of a tree that has none."""
        names = [name for kind in kinds or self.names_by_kind for name in self.names_by_kind[kind]]
        weights = fit([one for one in self.plain if one.project != left_out], names, CHOSEN)
        if kinds is not None:
            return weights
        return fit([one for one in self.edited if one.project != left_out], self.change_names, weights)


def score(title: str, bugs: list[Bug], weights: dict[str, Weights], situation=None, formula=None) -> list[tuple]:
    results = []
    for bug in bugs:
        analysis = bug.weighed(weights[bug.saved.project], situation)
        ranking = analysis.overall(10, formula)
        positions = bug.position(ranking.lines, "statement"), bug.position(ranking.functions, "function")
        results.append((*positions, ranking.functions, analysis.is_calibrated, len(analysis.causes.groups), bug))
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
        groups = pair.weighed(weights[pair.saved.project]).by_group(10, None)
        homes = [
            max(groups, key=lambda group, ids=ids: sum(test.id in ids for test in group[0]))[1]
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
    real = [load(saved, 1.0) for saved in saved_bugs("real")]
    fitter, projects = Fitter(real), sorted({bug.saved.project for bug in real})
    held_out = {project: fitter.weights(project, list(fitter.names_by_kind)) for project in projects}
    score("all evidence", real, held_out)
    for dropped in filter(fitter.names_by_kind.get, fitter.names_by_kind):
        kinds = [kind for kind in fitter.names_by_kind if kind != dropped]
        score(f"without {dropped}", real, {project: fitter.weights(project, kinds) for project in projects})
    for title, degrade in (("no passing test", only_failing), ("no second runs", like_imported)):
        score(title, [load(bug.saved, 1.0, degrade=degrade) for bug in real], held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save the weights that are fitted on all projects")
    parser.add_argument("--ablation", action="store_true", help="instead, leave out each kind of evidence in turn")
    args = parser.parse_args()
    if args.ablation:
        ablate()
        return
    real = [load(saved, 1.0, with_changes=True) for saved in saved_bugs("real")]
    seeded = [load(saved, SEEDED_SHARE) for saved in saved_bugs("seeded")]
    fitter = Fitter(real + seeded)
    if args.write:
        fitted = {name: weight for name, weight in fitter.weights(None).items() if name not in CHOSEN}
        WEIGHTS_FILE.write_text(json.dumps({"fitted": fitted, "chosen": CHOSEN}, indent=2) + "\n")
        print(f"Wrote {WEIGHTS_FILE}", flush=True)
    projects = sorted({bug.saved.project for bug in real})
    held_out = {project: fitter.weights(project) for project in projects}
    report_calibration(score("real bugs", real, held_out))
    report_calibration(score("seeded faults", seeded, held_out))
    score("Ochiai, ties in source order", real, dict.fromkeys(projects, Unweighted()), formula="ochiai")
    for situation in SITUATIONS:
        score(situation, real, held_out, situation)
    score_pairs([load(saved, 0.0) for saved in saved_bugs("pairs")], held_out)


if __name__ == "__main__":
    main()
