#!/usr/bin/env python3
"""Save the evidence that each bug report gives about its repository, for fit_report_weights.py."""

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
from faultlens.localization.bug_report.evidence.calls import Calls, find_calls
from faultlens.localization.bug_report.gathering import gather_signals, load_codebase
from faultlens.localization.bug_report.model import Layout
from faultlens.localization.bug_report.relevance import is_related
from faultlens.localization.bug_report.report import parse_report
from faultlens.localization.bug_report.signals import Signal
from faultlens.localization.bug_report.statements import StatementEvidence
from faultlens.project.root import find_project


@dataclass(frozen=True)
class Case:
    """One report's evidence, and where its fix was."""

    name: str
    repository: str
    is_related: bool
    signals: list[Signal]
    calls: Calls
    layout: Layout
    files: list[int]
    functions: list[int | None]  # as the scorer counts them; None for one that is no candidate
    units: list[int]  # what the fit aims at: those functions, or else the statements changed outside functions
    statements: list[tuple[list[Signal], list[int]]]  # of each changed function, with the changed ones


def describe(instance: dict, root: Path) -> Case:
    report = parse_report(instance["problem_statement"])
    codebase = load_codebase(find_project(root))
    corpus = codebase.corpus
    signals = gather_signals(report, codebase)
    changed = changed_lines(instance["patch"])
    functions = [corpus.unit_at(*place) for place in changed_functions(root, instance["patch"])]
    found = [unit for unit in functions if unit is not None]
    touched = sorted({corpus.unit_at(*place) for place in changed} - {None})
    evidence = StatementEvidence(report, corpus, root)
    statements = []
    for unit in found:
        candidates, told = evidence.of_unit(unit)
        lines = [line for path, line in changed if path == corpus.path_of(unit)]
        if hit := [n for n, s in enumerate(candidates) if any(s.first_line <= line <= s.end_line for line in lines)]:
            statements.append((_bare(told), hit))
    return Case(
        name=instance["instance_id"],
        repository=instance["repo"],
        is_related=is_related(report, signals, corpus),
        signals=_bare(signals),
        calls=find_calls(signals, corpus, codebase.index),
        layout=Layout(corpus.file, corpus.starts[:-1]),
        files=sorted({corpus.file_number[path] for path, _ in changed if path in corpus.file_number}),
        functions=functions,
        units=found or [unit for unit in touched if corpus.kind[unit] != IMPORT] or touched,
        statements=statements,
    )


def _bare(signals: list[Signal]) -> list[Signal]:
    return [replace(signal, values=signal.values.astype(np.float32), explain=None) for signal in signals]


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
    args = parser.parse_args()
    clones = json.loads(args.clones.read_text())
    args.evidence.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for instance in read_instances(args.instances):
            root = Path(scratch, instance["repo"].replace("/", "_"))
            checkout(clones[instance["repo"]], instance["base_commit"], root)
            with collector_paused():
                save(describe(instance, root), args.evidence)
            print(instance["instance_id"], flush=True)


if __name__ == "__main__":
    main()
