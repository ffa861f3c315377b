"""The commit history: what earlier commits with messages like the report changed, and what changes often."""

from collections.abc import Iterator

import numpy as np

from faultlens.engine.text_search import Hits, relative
from faultlens.localization.bug_report.changed_places import ChangedPlaces, quoted
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature, Vector

_RECENT = 500  # commits; the scale on which a change stops counting as recent


def features(search: ReportSearch) -> Iterator[Feature]:
    for changed in search.changed_places:
        yield from _of_places(search, changed)


def _of_places(search: ReportSearch, changed: ChangedPlaces) -> Iterator[Feature]:
    commits, hits = search.commits, search.in_commits
    queries = {"title": search.report.title_words, "report": search.report.weighted_words}
    known = np.bincount(changed.commit, minlength=len(commits)) > 0
    likeness = {name: relative(np.where(known, hits.total(hits.bm25(query)), 0)) for name, query in queries.items()}
    recency = np.exp(-np.arange(len(commits)) / _RECENT)

    def reason(place: int) -> str:
        commit = commits[changed.best_commit(place, likeness["report"])]
        return f"a commit like the report changed {changed.labels[place]}: {quoted(commit)}"

    def by_votes(name: str, votes: Vector) -> Feature:
        return changed.feature(name, np.sqrt(relative(changed.total(votes), 0.05)), reason)

    yield changed.feature("history.changes", np.log1p(changed.total(np.ones(len(commits)))) / 2)
    yield changed.feature("history.recent", np.log1p(changed.total(recency)))
    yield by_votes("history.similar_recent", likeness["report"] ** 4 * recency)
    # All that was ever written about a place, as one text: it holds people's words for what the code does.
    written = _handed_on(hits, changed).joined(changed.place, len(changed.labels))
    for name, query in queries.items():
        yield by_votes(f"history.similar_{name}", likeness[name] ** 4)
        yield changed.feature(f"history.messages_{name}", relative(written.total(written.bm25(query))), reason)


def _handed_on(hits: Hits, changed: ChangedPlaces) -> Hits:
    """Turns hits in commits into hits in each of their changes."""
    starts = np.searchsorted(changed.commit, np.arange(len(hits.lengths) + 1))
    repeats = np.diff(starts)[hits.text]
    row = np.repeat(np.arange(len(repeats)), repeats)
    change = starts[hits.text][row] + np.arange(len(row)) - (np.cumsum(repeats) - repeats)[row]
    return Hits(hits.words, hits.word[row], change, changed.share[change], hits.lengths[changed.commit] * changed.share)
