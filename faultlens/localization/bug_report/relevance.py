"""Whether a report is about this project at all. A ranking is relative, so it would name a winner for any text."""

from faultlens.engine import terms
from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.bug_report.report import Report
from faultlens.localization.bug_report.signals import Signal

_DIRECT = ("frames.", "paths.file", "paths.line", "paths.module", "imports.", "inheritance.qualified", "quotes.line")
# A project with this many distinct words knows about half of any English text's words by chance.
_HALF_OF_ENGLISH = 6000


def is_related(report: Report, signals: list[Signal], corpus: Corpus) -> bool:
    if any(signal.name.startswith(_DIRECT) and signal.values.any() for signal in signals):
        return True
    compounds = (name for name in terms.IDENTIFIER.findall(report.body) if len(terms.pieces(name)) > 1)
    if any(name in corpus.by_short_name for name in compounds):
        return True
    return any(known_share(text, corpus) > chance_share(corpus) for text in (report.body, report.title))


def known_share(text: str, corpus: Corpus) -> float:
    """The share of the text's distinct words that the project's code and docstrings hold."""
    hits = corpus.find(terms.words(text), "code", "doc")
    return float((hits.spread > 0).sum()) / (len(hits.terms) + 0.5)  # one known word is not yet all of them


def chance_share(corpus: Corpus) -> float:
    size = corpus.vocabulary_size()
    return size / (size + _HALF_OF_ENGLISH)
