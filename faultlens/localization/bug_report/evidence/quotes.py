"""Messages and lines of code that the report quotes, matched to the strings and lines that they came from."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from faultlens.engine import terms
from faultlens.localization.bug_report.corpus import Corpus, Hits
from faultlens.localization.bug_report.report import Report
from faultlens.localization.bug_report.signals import Signal

_MARGIN = re.compile(r"^\s*(?:[-+>]+\s*)?(?:\d+\s)?")  # of a diff, a quotation or a numbered listing
_INLINE_CODE = re.compile(r"`([^`\n]{12,200})`")


def quoted_lines(report: Report) -> set[str]:
    """Lines that the reporter chose to quote; those that a traceback shows are evidence of another kind."""
    lines = report.body.split("\n")
    candidates = [*lines, *(_MARGIN.sub("", line) for line in lines), *_INLINE_CODE.findall(report.body)]
    return {terms.code_line(line) for line in candidates if not line.lstrip().startswith(("import ", "from "))} - {""}


def quoted_messages(report: Report) -> set[str]:
    return set(terms.message_parts(report.body))


def quote_signals(report: Report, corpus: Corpus) -> Iterator[Signal]:
    message = "holds a message that the report quotes"
    yield _signal("quotes.message", corpus.find(quoted_messages(report), "message"), message, report)
    yield _signal("quotes.line", corpus.find(quoted_lines(report), "line"), "the report quotes its code", report)


def _signal(name: str, hits: Hits, reason: str, report: Report) -> Signal:
    shares = 1 / hits.spread[hits.term]  # a match that many units share says little about each
    held = {hits.terms[term] for term in hits.term.tolist()}

    @cache
    def lines() -> dict[str, set[str]]:
        return {line: _quotable(line) & held for line in report.body.split("\n")}

    def explain(unit: int) -> str:
        found = set(hits.best_terms(unit, shares, 50))
        line = max(lines(), key=lambda line: len(found & lines()[line]))
        return f"{reason}: {_shortened(line.strip())}"

    return Signal(name, np.log1p(hits.total(shares).clip(max=8)), explain)


def _quotable(line: str) -> set[str]:
    code = [line, _MARGIN.sub("", line), *_INLINE_CODE.findall(line)]
    return {*terms.message_parts(line), *map(terms.code_line, code)}


def _shortened(line: str) -> str:
    return line if len(line) <= 90 else f"{line[:87]}..."
