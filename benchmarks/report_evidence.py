#!/usr/bin/env python3
"""Save the evidence that each bug report gives about its repository, for fit_report_weights.py.

It goes on where it has stopped, so empty the folder after a change to the evidence.
"""

import argparse
import json
import pickle
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from bug_reports import changed_functions, changed_lines, checkout

from faultlens.engine.cache.building import collector_paused
from faultlens.localization.bug_report.digest import IMPORT
from faultlens.localization.bug_report.ranking import gather_features, is_related
from faultlens.localization.bug_report.report import parse_report
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.bug_report.stages import ReportFeatures
from faultlens.localization.bug_report.statements import StatementEvidence
from faultlens.localization.features import Feature, FeatureTable
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot


@dataclass(frozen=True)
class Case:
    """One report's evidence, and where its fix was."""

    name: str
    repository: str
    is_related: bool
    found: ReportFeatures
    files: list[int]
    functions: list[int | None]  # as the scorer counts them; None for one that is no candidate
    units: list[int]  # what the fit aims at: those functions, or else the statements changed outside functions
    statements: list[tuple[FeatureTable, list[int]]]  # of each changed function, with the changed ones


def search_for(instance: dict, root: Path) -> ReportSearch:
    return ReportSearch(Snapshot(find_project(root)), parse_report(instance["problem_statement"]))


def describe(instance: dict, root: Path) -> Case:
    search = search_for(instance, root)
    corpus, gathered = search.corpus, gather_features(search)
    changed = changed_lines(instance["patch"])
    functions = [corpus.unit_at(*place) for place in changed_functions(root, instance["patch"])]
    found = [unit for unit in functions if unit is not None]
    touched = sorted({corpus.unit_at(*place) for place in changed} - {None})
    evidence = StatementEvidence(search)
    statements = []
    for unit in found:
        candidates, table = evidence.of_unit(unit) or ([], None)
        lines = [line for path, line in changed if path == corpus.path_of(unit)]
        if hit := [n for n, s in enumerate(candidates) if any(s.first_line <= line <= s.end_line for line in lines)]:
            statements.append((FeatureTable(_bare(table.features)), hit))
    return Case(
        name=instance["instance_id"],
        repository=instance["repo"],
        is_related=is_related(search, gathered.features),
        found=replace(gathered, features=_bare(gathered.features), names=[]),
        files=sorted({corpus.file_number[path] for path, _ in changed if path in corpus.file_number}),
        functions=functions,
        units=found or [unit for unit in touched if corpus.kind[unit] != IMPORT] or touched,
        statements=statements,
    )


def _bare(features: list[Feature]) -> list[Feature]:
    """Without their reasons, which cannot be saved."""
    return [
        Feature(one.name, one.values.astype(np.float32), weight=one.weight, per_file=one.per_file) for one in features
    ]


def save(case: Case, folder: Path) -> None:
    (folder / f"{case.name}.pickle").write_bytes(pickle.dumps(vars(case)))


def load_cases(folder: Path) -> list[Case]:
    return [Case(**pickle.loads(file.read_bytes())) for file in sorted(folder.glob("*.pickle"))]


def read_instances(file: Path) -> list[dict]:
    with file.open(encoding="utf-8") as lines:
        return sorted(map(json.loads, lines), key=lambda instance: instance["instance_id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help='JSON: {"django/django": "path of a git clone", ...}')
    parser.add_argument("instances", type=Path, help="the reports, as for bug_reports.py")
    parser.add_argument("evidence", type=Path, help="the folder to write")
    parser.add_argument("only", nargs="*", help="repositories, to share the work between processes (default: all)")
    args = parser.parse_args()
    clones = json.loads(args.clones.read_text())
    args.evidence.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for instance in read_instances(args.instances):
            is_wanted = instance["repo"] in (args.only or clones)
            if not is_wanted or (args.evidence / f"{instance['instance_id']}.pickle").exists():
                continue
            root = Path(scratch, instance["repo"].replace("/", "_"))
            checkout(clones[instance["repo"]], instance["base_commit"], root)
            with collector_paused():
                save(describe(instance, root), args.evidence)
            print(instance["instance_id"], flush=True)


if __name__ == "__main__":
    main()
