"""The report's words against identifiers, comments and docstrings, scored with BM25."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from faultlens.engine import terms
from faultlens.localization.bug_report.corpus import Corpus, Floats, Hits
from faultlens.localization.bug_report.report import Report, query_words
from faultlens.localization.bug_report.signals import Signal, relative

_SATURATION = 1.5
_LENGTH_EFFECT = 0.75


def bm25(hits: Hits, query: Mapping[str, int], lengths: Floats) -> Floats:
    """The score of each row of `hits`."""
    asked = np.array([query.get(term, 0) for term in hits.terms], float)
    norm = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths[hits.place] / (lengths.mean() or 1.0)
    weight = hits.rarity * asked * 4 / (asked + 3)
    scores: Floats = weight[hits.term] * hits.count / (hits.count + _SATURATION * norm)
    return scores


def word_signals(report: Report, corpus: Corpus) -> Iterator[Signal]:
    title, prose, code = (query_words(part) for part in (report.title, report.prose, report.code))
    queries = {"title": Counter(title), "prose": Counter(title + prose), "code": Counter(code)}
    every = queries["prose"] + queries["code"]
    files = len(corpus.paths)

    def signal(name: str, hits: Hits, query: Counter[str], lengths: Floats, subject: str, per_file: bool) -> Signal:
        scores = bm25(hits, query, lengths)

        def explain(place: int) -> str:
            spelled = (report.spellings.get(term, term) for term in hits.best_terms(place, scores, 4))
            return f"{subject} with the report: {', '.join(spelled)}"

        return Signal(name, relative(hits.total(scores)), explain, per_file)

    searches = (
        ("text", ("code", "doc"), queries, "shares words"),
        ("body", ("code",), {"all": every}, "shares words"),
        ("doc", ("doc",), {"title": queries["title"], "all": every}, "its docstring shares words"),
        ("name", ("name",), queries, "its name shares words"),
        ("owner", ("owner",), queries, "its class's name shares words"),
    )
    for label, fields, asked, subject in searches:
        hits = corpus.find(set().union(*asked.values()), *fields)
        lengths = corpus.lengths(*fields)
        by_file, file_lengths = hits.grouped(corpus.file, files), corpus.per_file(lengths)
        for part, query in asked.items():
            yield signal(f"words.{label}_{part}", hits, query, lengths, subject, False)
            yield signal(f"words.file_{label}_{part}", by_file, query, file_lengths, "its file shares words", True)

    name_hits = corpus.find(every, "name")
    for part in ("title", "prose"):
        covered = name_hits.total(np.array([t in queries[part] for t in name_hits.terms], float)[name_hits.term])
        yield Signal(f"words.name_covered_{part}", covered / (corpus.lengths("name") + 1))

    for label, texts in _path_parts(corpus).items():
        hits, lengths = search_texts(texts, every)
        for part, query in queries.items():
            yield signal(f"words.{label}_{part}", hits, query, lengths, "its path shares words", True)


def _path_parts(corpus: Corpus) -> dict[str, list[list[str]]]:
    split = [path.removesuffix(".py").removesuffix("/__init__").rpartition("/") for path in corpus.paths]
    return {"folder": [terms.words(part[0]) for part in split], "module": [terms.words(part[2]) for part in split]}


def search_texts(texts: list[list[str]], query: Mapping[str, int]) -> tuple[Hits, Floats]:
    """The hits of a query in texts that are not in the corpus, and their lengths."""
    numbers = {term: number for number, term in enumerate(query)}
    rows = [(numbers[word], place) for place, text in enumerate(texts) for word in text if word in numbers]
    term, place = np.array(rows, np.int64).reshape(-1, 2).T
    hits = Hits(list(query), term, place, np.ones(len(rows)), len(texts))
    return hits.grouped(np.arange(len(texts)), len(texts)), np.array([len(text) for text in texts], float)
