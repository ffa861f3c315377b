#!/usr/bin/env python3
"""Measure what reranking the best candidates with sentence embeddings would add to localization from a report."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bug_reports import checkout
from fit_report_weights import chances, fit, fit_softmax, left_out, ranks, score, summary
from report_evidence import Case, load_cases, read_instances, search_for

from faultlens.engine import terms
from faultlens.localization.features import Feature, FeatureTable
from faultlens.localization.scorer import Scorer
from faultlens.project.sources import read_source
from faultlens.repair.model.embeddings import Encoder

CANDIDATES = 40


def likeness(encoder: Encoder, instance: dict, root: Path, units: np.ndarray) -> list[Feature]:
    """The model was trained on prose, so code is spelled out as words."""
    search = search_for(instance, root)
    report, corpus = search.report, search.corpus
    texts = []
    for unit in units:
        path = corpus.path_of(unit)
        code = read_source(root, path).lines[corpus.line[unit] - 1 : corpus.end_line[unit]]
        spelled = terms.pieces(" ".join([path.removesuffix(".py"), corpus.names[unit], *code[:60]]))
        texts.append(" ".join(spelled))
    vectors = encoder.encode(texts)
    cosines = {part: vectors @ encoder.encode([getattr(report, part)])[0] for part in ("title", "body")}
    return [Feature(f"embeddings.{part}", 5 * values) for part, values in cosines.items()]


def trees(clones: dict[str, str], instances: list[dict]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        for instance in instances:
            root = Path(scratch, instance["repo"].replace("/", "_"))
            checkout(clones[instance["repo"]], instance["base_commit"], root)
            yield root


def reranked(case: Case, first: tuple, units: np.ndarray, shares: np.ndarray) -> dict[str, int | None]:
    """The candidates share their probability anew, and each file gains or loses what its candidates do."""
    before, files = first
    after = before.copy()
    after[units] = shares * before[units].sum()
    files = files * np.bincount(case.found.file, after) / np.bincount(case.found.file, before)
    result = {"file": min(ranks(files, case.files))}
    if case.functions:
        result["function"] = None if None in case.functions else max(ranks(after, case.functions))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help='JSON: {"django/django": "path of a git clone", ...}')
    parser.add_argument("instances", type=Path, help="the reports, as for bug_reports.py")
    parser.add_argument("evidence", type=Path, help="the folder that report_evidence.py wrote")
    parser.add_argument("--every", type=int, default=1, help="take every Nth report")
    args = parser.parse_args()
    cases, instances = load_cases(args.evidence), read_instances(args.instances)
    fitted, encoder = left_out(cases, fit(cases)), Encoder()
    cases, instances = cases[:: args.every], instances[:: args.every]
    rows = []
    for case, instance, root in zip(
        cases, instances, trees(json.loads(args.clones.read_text()), instances), strict=True
    ):
        first = chances(case, fitted[case.repository])
        units = np.argsort(-first[0], kind="stable")[:CANDIDATES]
        features = [Feature("model.before", np.log(first[0][units])), *likeness(encoder, instance, root, units)]
        rows.append((case, first, units, FeatureTable(features)))
    results = []
    for repository in fitted:
        choices = [
            (table, right, len(right) / len(case.units))
            for case, _, units, table in rows
            if case.repository != repository and (right := np.flatnonzero(np.isin(units, case.units)).tolist())
        ]
        scorer = fit_softmax(choices, Scorer({}))
        results += [
            reranked(case, first, units, scorer.chances(table))
            for case, first, units, table in rows
            if case.repository == repository
        ]
    summary("without embeddings", [score(case, fitted[case.repository]) for case in cases])
    summary("with embeddings", results)


if __name__ == "__main__":
    main()
