"""Messages and lines of code that the report quotes, matched to the strings and lines that they came from."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from faultlens.engine import terms
from faultlens.engine.text_search import Hits
from faultlens.localization.bug_report.report import Report, code_quoted_in
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature

_MAX_SHOWN = 90


def features(search: ReportSearch) -> Iterator[Feature]:
    report, corpus = search.report, search.corpus
    messages, lines = corpus.find(report.phrases, "message"), corpus.find(report.quoted_lines, "line")
    yield _quoted("quotes.message", messages, "a string in it shares a phrase with the report", report)
    yield _quoted("quotes.line", lines, "the report quotes its code", report)


def _quoted(name: str, hits: Hits, opening: str, report: Report) -> Feature:
    shares = 1 / hits.spread[hits.word]  # a match that many units share says little about each

    @cache
    def quoted_in() -> dict[str, set[str]]:
        return {line.strip(): {*terms.message_parts(line), *code_quoted_in(line)} for line in report.body.split("\n")}

    def reason(unit: int) -> str:
        found = set(hits.best_words(unit, shares, 50))
        line = max(quoted_in(), key=lambda line: len(found & quoted_in()[line]))
        if found.isdisjoint(quoted_in()[line]):  # a phrase that runs over two lines
            line = min(found)
        return f"{opening}: {line}" if len(line) <= _MAX_SHOWN else f"{opening}: {line[: _MAX_SHOWN - 3]}..."

    return Feature(name, np.log1p(hits.total(shares).clip(max=8)), reason)
