"""Functions, classes and other identifiers that the report names."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from faultlens.engine.text_search import relative
from faultlens.localization.bug_report.digest import CLASS, IMPORT
from faultlens.localization.bug_report.report import Mentions
from faultlens.localization.bug_report.search import Corpus, ReportSearch
from faultlens.localization.features import Feature, Vector

_WHERE = {
    "title": "the report's title names",
    "prose": "the report names",
    "code": "the report's code uses",
    "plain": "the report mentions",
}


def features(search: ReportSearch) -> Iterator[Feature]:
    yield from _defined(search.report.mentions, search.corpus)
    yield from _used(search.report.mentions, search.corpus)


def _defined(mentions: Mentions, corpus: Corpus) -> Iterator[Feature]:
    is_class = corpus.kind == CLASS

    def own_name(verb: str, unit: int) -> str:
        return f"{verb} {corpus.short_names[unit]}"

    def class_name(verb: str, unit: int) -> str:
        return own_name(verb if is_class[unit] else f"{verb} its class,", corpus.owner[unit])

    named_anywhere = np.zeros(corpus.size)
    for part, verb in _WHERE.items():
        values = _definitions(getattr(mentions, part), corpus)
        named_anywhere += values
        yield Feature(f"names.function_{part}", np.where(is_class, 0, values), partial(own_name, verb))
        yield Feature(f"names.class_{part}", corpus.to_members(values), partial(class_name, verb))
    is_constructor = [name in ("__init__", "__new__") for name in corpus.short_names]
    yield Feature("names.constructor", np.where(is_constructor, corpus.to_members(named_anywhere).clip(max=1), 0))


def _used(mentions: Mentions, corpus: Corpus) -> Iterator[Feature]:
    hits = corpus.find(mentions.title + mentions.prose + mentions.code, "identifier")
    by_file = corpus.by_file(hits)

    def reason(scores: Vector, unit: int) -> str | None:
        used = [name for name in hits.best_words(unit, scores, 4) if name != corpus.short_names[unit]]
        return f"holds names from the report: {', '.join(used[:3])}" if used else None

    for part in ("title", "prose", "code"):
        query = getattr(mentions, part)
        scores = hits.bm25(query)
        yield Feature(f"names.uses_{part}", relative(hits.total(scores)), partial(reason, scores))
        yield Feature(f"names.file_uses_{part}", relative(by_file.total(by_file.bm25(query))), per_file=True)
    rare = np.array([mentions.strength(name) for name in hits.words])[hits.word] / hits.spread[hits.word]
    yield Feature("names.uses_rare", np.sqrt(hits.total(rare).clip(max=3)), partial(reason, rare))


def _definitions(counts: Counter[str], corpus: Corpus) -> Vector:
    """A value for the units with these names: more for a name that is repeated, less for one that many units have."""
    values = np.zeros(corpus.size)
    for name, count in counts.items():
        units = [unit for unit in corpus.by_short_name.get(name, []) if corpus.kind[unit] != IMPORT]
        if units:
            values[units] = 2 * count / (count + 1) / len(units) ** 0.35
    return values
