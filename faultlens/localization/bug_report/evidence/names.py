"""Functions, classes and other identifiers that the report names."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from faultlens.engine import terms
from faultlens.localization.bug_report.corpus import Corpus, Floats
from faultlens.localization.bug_report.digest import CLASS, IMPORT
from faultlens.localization.bug_report.evidence.words import bm25
from faultlens.localization.bug_report.report import Report
from faultlens.localization.bug_report.signals import Signal, relative

_BACKTICKS = re.compile(r"`([^`\n]+)`")
_LOOKS_LIKE_CODE = re.compile(r"(?<=\w\.)\w+|\b\w+(?=\(|=|\.\w)|\b(?=\w*?(?:_|[a-z][A-Z]|[A-Z]{2}[a-z]))\w+")
_INNER_CAPITAL = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_WHERE = {
    "title": "the report's title names",
    "prose": "the report names",
    "code": "the report's code uses",
    "plain": "the report mentions",
}


@dataclass(frozen=True)
class Mentions:
    """How often each identifier occurs, by place. Prose counts only where a word is written like code."""

    title: Counter[str]
    prose: Counter[str]
    code: Counter[str]
    plain: Counter[str]

    def strength(self, name: str) -> float:
        if name in self.title:
            return 1.0
        return 0.7 if name in self.prose else 0.4 if name in self.code else 0.0


def find_mentions(report: Report) -> Mentions:
    code, plain = (Counter(terms.IDENTIFIER.findall(text)) for text in (report.code, f"{report.title} {report.prose}"))

    def written_as_code(text: str) -> Counter[str]:
        marked = {*_LOOKS_LIKE_CODE.findall(text), *_INNER_CAPITAL.findall(text)}
        marked.update(terms.IDENTIFIER.findall(" ".join(_BACKTICKS.findall(text))))
        return Counter(w for w in terms.IDENTIFIER.findall(text) if w in marked or (w in code and terms.stems(w)))

    return Mentions(written_as_code(report.title), written_as_code(report.prose), code, plain)


def name_signals(mentions: Mentions, corpus: Corpus) -> Iterator[Signal]:
    def explain_function(verb: str, unit: int) -> str:
        return f"{verb} {corpus.short_names[unit]}"

    def explain_class(verb: str, unit: int) -> str:
        return f"{verb} its class, {corpus.short_names[corpus.owner[unit]]}"

    is_class = corpus.kind == CLASS
    is_constructor = np.array([name in ("__init__", "__new__") for name in corpus.short_names])
    classes = np.zeros(corpus.size)
    for place, verb in _WHERE.items():
        values = _definitions(getattr(mentions, place), corpus)
        classes += values * is_class
        yield Signal(f"names.function_{place}", values * ~is_class, partial(explain_function, verb))
        yield Signal(f"names.class_{place}", corpus.to_members(values), partial(explain_class, verb))
    yield Signal("names.constructor", corpus.to_members(classes).clip(max=1) * is_constructor)

    lengths = corpus.lengths("identifier")
    hits = corpus.find(mentions.title + mentions.prose + mentions.code, "identifier")
    by_file, file_lengths = hits.grouped(corpus.file, len(corpus.paths)), corpus.per_file(lengths)

    def explain_use(scores: Floats, unit: int) -> str:
        used = [name for name in hits.best_terms(unit, scores, 4) if name != corpus.short_names[unit]]
        return f"uses names from the report: {', '.join(used[:3])}" if used else ""

    for place in ("title", "prose", "code"):
        query = getattr(mentions, place)
        scores = bm25(hits, query, lengths)
        yield Signal(
            f"names.uses_{place}",
            relative(hits.total(scores)),
            partial(explain_use, scores),
        )
        yield Signal(
            f"names.file_uses_{place}", relative(by_file.total(bm25(by_file, query, file_lengths))), per_file=True
        )
    rare = np.array([mentions.strength(term) for term in hits.terms])[hits.term] / hits.spread[hits.term]
    yield Signal(
        "names.uses_rare",
        np.sqrt(hits.total(rare).clip(max=3)),
        partial(explain_use, rare),
    )


def _definitions(counts: Counter[str], corpus: Corpus) -> Floats:
    """Marks the units with these names: more for a name that is repeated, less for one that many units have."""
    values = np.zeros(corpus.size)
    for name, count in counts.items():
        units = [unit for unit in corpus.by_short_name.get(name, []) if corpus.kind[unit] != IMPORT]
        if units:
            values[units] = 2 * count / (count + 1) / len(units) ** 0.35
    return values
