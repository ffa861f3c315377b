"""From the text of a bug report to ranked files, functions and statements, with their reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from faultlens.base.files import MAX_TEXT_BYTES, check_size
from faultlens.engine import terms
from faultlens.engine.cache.building import collector_paused
from faultlens.localization.bug_report import evidence
from faultlens.localization.bug_report.report import parse_report
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.bug_report.stages import ReportFeatures, find_calls, fitted_scorers
from faultlens.localization.bug_report.statements import StatementEvidence
from faultlens.localization.features import Feature, Mask, Vector, evidence_in
from faultlens.localization.investigation import said_of
from faultlens.localization.scorer import Scorer
from faultlens.project.snapshot import Snapshot
from faultlens.results.suspects import Ranking, Suspect, SuspectFile

_OPENED_UNITS = 25  # each may cost a parse, and the statements of later ones hardly reach the list
_WEAK = 0.01  # the best function's probability
_ADVICE = "Add a traceback, an error message, or the name of a function or file."

_DIRECT = ("frames.", "paths.file", "paths.line", "paths.module", "imports.", "inheritance.qualified", "quotes.line")
_HALF_OF_ENGLISH = 6000  # a project with this many distinct words knows half of any English text's by chance

_MAX_REASONS = 4
_NOTABLE = 0.2  # of a feature's usual maximum of 1
_LEAST_WEIGHT = 0.3  # features overlap, so the fit may give a plain fact's weight to a vaguer twin
_LIKENESS = (
    "words.",
    "history.",
    "similar_tests.",
    "calls.",
    "names.uses",
    "names.function_plain",
    "names.class_plain",
)


def rank_report(snapshot: Snapshot, text: str, top: int) -> tuple[Ranking, list[str]]:
    """The `top` files, functions and statements that `text` points to, and any warnings."""
    check_size(len(text), MAX_TEXT_BYTES, "The report")
    report = parse_report(text)
    if not report.text.strip():
        return Ranking(), ["The report is empty, so nothing matched. Describe the fault, or paste its traceback."]
    with collector_paused():
        search = ReportSearch(snapshot, report)
        warnings = search.warnings
        if not search.corpus.size:
            return Ranking(), [*warnings, f"{snapshot.root} has no code outside tests, so nothing matched."]
        found = gather_features(search)
        if not is_related(search, found.features):
            return Ranking(), [*warnings, f"The report does not seem to be about this code: nothing matched. {_ADVICE}"]
        ranking = _rank(search, found, top)
    if not ranking.functions or ranking.functions[0].score < _WEAK:
        warnings.append(f"The report matches no place well, so the ranking is little more than a guess. {_ADVICE}")
    return ranking, warnings


def gather_features(search: ReportSearch) -> ReportFeatures:
    corpus = search.corpus
    features = [feature for kind in evidence_in(evidence.__name__) for feature in kind(search)]
    return ReportFeatures(features, find_calls(features, corpus, search.index), corpus.file, corpus.names)


def is_related(search: ReportSearch, features: list[Feature]) -> bool:
    """Whether the report is about this project at all. A ranking is relative, so it names a winner for any text."""
    report, corpus = search.report, search.corpus
    if any(feature.name.startswith(_DIRECT) and feature.values.any() for feature in features):
        return True
    compounds = (name for name in terms.IDENTIFIER.findall(report.body) if len(terms.pieces(name)) > 1)
    if any(name in corpus.by_short_name for name in compounds):
        return True
    size = corpus.vocabulary_size()
    for text in (report.body, report.title):
        hits = corpus.find(terms.words(text), "code", "doc")
        known = np.count_nonzero(hits.spread) / (len(hits.words) + 0.5)  # one known word is not yet all of them
        if known > size / (size + _HALF_OF_ENGLISH):
            return True
    return False


def _rank(search: ReportSearch, found: ReportFeatures, top: int) -> Ranking:
    corpus, scorers = search.corpus, fitted_scorers(len(search.commits))
    joined, of_files = found.joined_table(scorers)
    of_units = scorers["joined"].chances(joined)
    explained = [feature for feature in (*found.features, *joined.features) if feature.reason]
    all_stages = Scorer({**scorers["units"].weights, **scorers["files"].weights, **scorers["joined"].weights})
    has_evidence = np.zeros(corpus.size, bool)
    for feature in explained:
        has_evidence |= (feature.values[corpus.file] if feature.per_file else feature.values) > 0

    def suspects() -> Iterator[tuple[int, Suspect]]:
        for unit in _best_first(of_units, has_evidence):
            if reasons := _best_reasons(explained, all_stages, unit, int(corpus.file[unit])):
                line, end_line, score = int(corpus.line[unit]), int(corpus.end_line[unit]), float(of_units[unit])
                path, name = corpus.path_of(unit), corpus.names[unit]
                yield unit, Suspect(path=path, line=line, end_line=end_line, name=name, score=score, reasons=reasons)

    functions = dict(islice(suspects(), top))
    files = _best_first(of_files, np.bincount(corpus.file, has_evidence) > 0)
    lines = sorted(_statements(search, functions, scorers["statements"]), key=lambda line: -line.score)
    return Ranking(
        files=tuple(SuspectFile(path=corpus.paths[file], score=float(of_files[file])) for file in files[:top]),
        functions=tuple(functions.values()),
        lines=tuple(lines[:top]),
    )


def _statements(search: ReportSearch, functions: Mapping[int, Suspect], scorer: Scorer) -> Iterator[Suspect]:
    within = StatementEvidence(search)
    for unit, function in islice(functions.items(), _OPENED_UNITS):
        if (opened := within.of_unit(unit)) is None:
            continue
        statements, table = opened
        for row, (statement, share) in enumerate(zip(statements, scorer.chances(table).tolist(), strict=True)):
            reasons = function.reasons
            if len(statements) > 1:
                reasons = (*_best_reasons(table.features, scorer, row)[:1], said_of(function.name, reasons[0]))
            score = function.score * share
            yield replace(function, line=statement.line, end_line=statement.end_line, score=score, reasons=reasons)


def _best_first(chances: Vector, eligible: Mask) -> list[int]:
    order = np.argsort(-chances, kind="stable")
    return [int(row) for row in order[eligible[order]]]


def _best_reasons(features: list[Feature], scorer: Scorer, row: int, file: int = 0) -> tuple[str, ...]:
    """One of each kind at most. Facts that a reader can check come before mere likeness, then what added most."""

    def value(feature: Feature) -> float:
        return float(feature.values[file if feature.per_file else row])

    def order(feature: Feature) -> tuple[bool, bool, bool, float]:
        added = value(feature) * max(scorer.weight(feature), _LEAST_WEIGHT)
        return value(feature) < _NOTABLE, feature.name.startswith(_LIKENESS), feature.per_file, -added

    reasons: dict[str, str] = {}
    for feature in sorted(features, key=order):
        if len(reasons) == _MAX_REASONS or (reasons and value(feature) < _NOTABLE):
            break
        if feature.kind not in reasons and (reason := feature.explain(file if feature.per_file else row)):
            reasons[feature.kind] = reason
    return tuple(dict.fromkeys(reasons.values()))
