"""Ranks a project's files, functions and statements by a report."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from faultlens.base.files import MAX_TEXT_BYTES, check_size
from faultlens.engine.cache.building import collector_paused
from faultlens.localization.bug_report.corpus import Corpus, Floats
from faultlens.localization.bug_report.evidence.calls import find_calls
from faultlens.localization.bug_report.gathering import Codebase, gather_signals, load_codebase
from faultlens.localization.bug_report.model import Layout, Weights, assess, load_weights, log_softmax, weigh
from faultlens.localization.bug_report.reasons import Reasons
from faultlens.localization.bug_report.relevance import is_related
from faultlens.localization.bug_report.report import Report, parse_report
from faultlens.localization.bug_report.signals import Signal
from faultlens.localization.bug_report.statements import StatementEvidence
from faultlens.project.root import Project
from faultlens.results.suspects import Ranking, Suspect, SuspectFile

_OPENED_UNITS = 25  # each may cost a parse, and the statements of later ones hardly reach the list
_WEAK = 0.01  # the best function's probability
_ADVICE = "Add a traceback, an error message, or the name of a function or file."


def rank(project: Project, text: str, top: int) -> tuple[Ranking, list[str]]:
    check_size(len(text), MAX_TEXT_BYTES, "The report")
    report = parse_report(text)
    if not report.text.strip():
        return Ranking(), ["The report is empty, so nothing matched. Describe the fault, or paste its traceback."]
    with collector_paused():
        codebase = load_codebase(project)
        warnings = list(codebase.warnings)
        if not codebase.corpus.size:
            return Ranking(), [*warnings, f"{project.root} has no code outside tests, so nothing matched."]
        signals = gather_signals(report, codebase)
        if not is_related(report, signals, codebase.corpus):
            return Ranking(), [*warnings, f"The report does not seem to be about this code: nothing matched. {_ADVICE}"]
        ranking = _ranked(report, signals, codebase, top)
    if not ranking.functions or ranking.functions[0].score < _WEAK:
        warnings.append(f"The report matches no place well, so the ranking is little more than a guess. {_ADVICE}")
    return ranking, warnings


def _ranked(report: Report, signals: list[Signal], codebase: Codebase, top: int) -> Ranking:
    corpus = codebase.corpus
    weights = load_weights(len(codebase.commits))
    calls = find_calls(signals, corpus, codebase.index)
    layout = Layout(corpus.file, corpus.starts[:-1])
    assessment = assess(signals, calls, weights, layout, corpus.names)

    explained = [*signals, *assessment.joined]
    reasons = Reasons(explained, {**weights["units"], **weights["files"], **weights["joined"]})
    has_evidence = np.zeros(corpus.size, bool)
    for signal in explained:
        if signal.explain:
            has_evidence |= (signal.values[corpus.file] if signal.per_file else signal.values) > 0
    functions = dict(islice(_suspects(assessment.units, has_evidence, reasons, corpus), top))

    evidence = StatementEvidence(report, corpus, codebase.index.root)
    opened = islice(functions.items(), _OPENED_UNITS)
    lines = [line for unit, function in opened for line in _lines(function, unit, evidence, weights)]
    lines.sort(key=lambda line: -line.score)
    files = _best_first(assessment.files, layout.best(has_evidence * 1.0) > 0)[:top]
    return Ranking(
        files=tuple(SuspectFile(path=corpus.paths[file], score=float(assessment.files[file])) for file in files),
        functions=tuple(functions.values()),
        lines=tuple(lines[:top]),
    )


def _best_first(scores: Floats, eligible: NDArray[np.bool_]) -> list[int]:
    order = np.argsort(-scores, kind="stable")
    return [int(place) for place in order[eligible[order]]]


def _suspects(
    scores: Floats, eligible: NDArray[np.bool_], reasons: Reasons, corpus: Corpus
) -> Iterator[tuple[int, Suspect]]:
    for unit in _best_first(scores, eligible):
        if why := reasons.of(unit, int(corpus.file[unit])):
            suspect = Suspect(
                path=corpus.path_of(unit),
                line=int(corpus.line[unit]),
                end_line=int(corpus.end_line[unit]),
                name=corpus.names[unit],
                score=float(scores[unit]),
                reasons=why,
            )
            yield unit, suspect


def _lines(function: Suspect, unit: int, evidence: StatementEvidence, weights: Weights) -> Iterator[Suspect]:
    statements, signals = evidence.of_unit(unit)
    if not statements:
        return
    shares = np.exp(log_softmax(weigh(signals, weights["statements"], len(statements))))
    reasons = Reasons(signals, weights["statements"])
    for place, statement in enumerate(statements):
        yield Suspect(
            path=function.path,
            line=statement.line,
            end_line=statement.end_line,
            name=function.name,
            score=function.score * float(shares[place]),
            reasons=(*reasons.of(place)[:1], function.reasons[0]) if len(statements) > 1 else function.reasons,
        )
