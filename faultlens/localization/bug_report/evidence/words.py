"""The report's words against identifiers, comments and docstrings, scored with BM25."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from faultlens.engine import terms
from faultlens.engine.text_search import Hits, TextIndex, relative
from faultlens.localization.bug_report.report import query_words
from faultlens.localization.bug_report.search import Corpus, ReportSearch
from faultlens.localization.features import Feature, Vector


def features(search: ReportSearch) -> Iterator[Feature]:
    report, corpus = search.report, search.corpus
    prose, code = (Counter(query_words(part)) for part in (report.prose, report.code))
    queries = {"title": report.title_words, "prose": report.title_words + prose, "code": code}
    every = queries["prose"] + queries["code"]

    def feature(name: str, hits: Hits, query: Counter[str], subject: str, *, per_file: bool) -> Feature:
        scores = hits.bm25(query)

        def reason(row: int) -> str:
            return f"{subject} words with the report: {report.spelled(hits.best_words(row, scores, 4))}"

        return Feature(f"words.{name}", relative(hits.total(scores)), reason, per_file=per_file)

    searches = (
        ("text", ("code", "doc"), queries, "shares"),
        ("body", ("code",), {"all": every}, "shares"),
        ("doc", ("doc",), {"title": queries["title"], "all": every}, "its docstring shares"),
        ("name", ("name",), queries, "its name shares"),
        ("owner", ("owner",), queries, "its class's name shares"),
    )
    for label, fields, asked, subject in searches:
        hits = corpus.find(set().union(*asked.values()), *fields)
        by_file = corpus.by_file(hits)
        for part, query in asked.items():
            yield feature(f"{label}_{part}", hits, query, subject, per_file=False)
            yield feature(f"file_{label}_{part}", by_file, query, "its file shares", per_file=True)

    hits = corpus.find(every, "code", "doc")
    rarity = _rarity_in_own_file(hits, corpus)
    for part, query in (("title", report.title_words), ("all", report.weighted_words)):
        yield Feature(f"words.rare_in_file_{part}", relative(hits.total(hits.bm25(query) * rarity)))

    in_names = corpus.find(every, "name")
    for part in ("title", "prose"):
        covered = in_names.total(np.array([word in queries[part] for word in in_names.words], float)[in_names.word])
        yield Feature(f"words.name_covered_{part}", covered / (corpus.lengths["name"] + 1))

    paths = [path.removesuffix(".py").removesuffix("/__init__").rpartition("/") for path in corpus.paths]
    for label, texts in (("folder", [path[0] for path in paths]), ("module", [path[2] for path in paths])):
        hits = TextIndex(map(terms.words, texts)).find(every)
        for part, query in queries.items():
            yield feature(f"{label}_{part}", hits, query, "its path shares", per_file=True)


def _rarity_in_own_file(hits: Hits, corpus: Corpus) -> Vector:
    """For each hit, from 0 to about 1. A word that all of a file's units hold does not tell them apart."""
    file = corpus.file[hits.text]
    _, pair, counts = np.unique(hits.word * len(corpus.paths) + file, return_inverse=True, return_counts=True)
    units, holders = np.diff(corpus.starts)[file], counts[pair]
    rarity: Vector = np.log1p((units - holders + 0.5) / (holders + 0.5)) / np.log(units + 2)
    return rarity
