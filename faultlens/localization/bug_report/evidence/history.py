"""The commit history: what earlier commits with messages like the report changed, and what changes often."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from faultlens.base.secrets import mask_secrets
from faultlens.engine.text_search import Hits, TextIndex, relative
from faultlens.localization.bug_report.commits import Commit
from faultlens.localization.bug_report.report import query_words
from faultlens.localization.bug_report.search import Corpus, ReportSearch
from faultlens.localization.features import Feature, Indices, Vector

_RECENT = 500  # commits; the scale on which a change stops counting as recent

_Change = tuple[int, int, float]  # a commit, a file or unit that it changed, and how sure that is


def features(search: ReportSearch) -> Iterator[Feature]:
    report, corpus, commits = search.report, search.corpus, search.commits
    in_files, in_units = _changes(corpus, commits)
    title = Counter(query_words(report.title))
    queries = {"title": title, "report": Counter(query_words(report.body)) + title + title}
    hits = TextIndex(commit[2].split() for commit in commits).find(queries["report"])

    def of_changes(changes: list[_Change], per_file: bool) -> Iterator[Feature]:
        places, prefix = (len(corpus.paths), "history.file_") if per_file else (corpus.size, "history.")
        commit, place = (np.array([change[column] for change in changes]) for column in (0, 1))
        share = np.array([change[2] for change in changes])
        share /= np.sqrt(np.bincount(commit, share)[commit])
        known = np.bincount(commit, minlength=len(commits)) > 0
        likeness = {name: relative(np.where(known, hits.total(hits.bm25(q)), 0)) for name, q in queries.items()}

        def explain(where: int) -> str:
            name, subject, _, _ = commits[max(commit[place == where], key=lambda n: likeness["report"][n])]
            # A diff names only the definition above a change, and without its class.
            what = "its file" if per_file else f"code at or near {corpus.short_names[where]}"
            return f'a commit like the report changed {what}: {name[:8]} "{mask_secrets(subject)[:100]}"'

        yield Feature(f"{prefix}changes", np.log1p(np.bincount(place, share, places)) / 2, per_file=per_file)
        recent = np.bincount(place, share * np.exp(-commit / _RECENT), places)
        yield Feature(f"{prefix}recent", np.log1p(recent), per_file=per_file)
        # All that was ever written about a place, as one text: it holds people's words for what the code does.
        written = _handed_on(hits, commit, share).joined(place, places)
        for name, query in queries.items():
            votes = np.bincount(place, likeness[name][commit] ** 4 * share, places).astype(float)
            yield Feature(f"{prefix}similar_{name}", np.sqrt(relative(votes, 0.05)), explain, per_file=per_file)
            total = written.total(written.bm25(query))
            yield Feature(f"{prefix}messages_{name}", relative(total), explain, per_file=per_file)

    for changes, per_file in ((in_files, True), (in_units, False)):
        if changes:
            yield from of_changes(changes, per_file)


def _changes(corpus: Corpus, commits: list[Commit]) -> tuple[list[_Change], list[_Change]]:
    """Each list is in order of commit. A hunk gives a name without its class, so namesakes share the change."""
    named: dict[tuple[int, str], list[int]] = {}
    for unit, key in enumerate(zip(corpus.file.tolist(), corpus.short_names, strict=True)):
        named.setdefault(key, []).append(unit)
    in_files: list[_Change] = []
    in_units: list[_Change] = []
    for number, commit in enumerate(commits):
        for path, names in commit[3].items():
            if (file := corpus.file_number.get(path)) is not None:
                in_files.append((number, file, 1.0))
                for name in names:
                    units = named.get((file, name), [])
                    in_units += [(number, unit, 1 / len(units)) for unit in units]
    return in_files, in_units


def _handed_on(hits: Hits, commit: Indices, share: Vector) -> Hits:
    """Turns hits in commits into hits in each of their changes."""
    starts = np.searchsorted(commit, np.arange(len(hits.lengths) + 1))
    repeats = np.diff(starts)[hits.text]
    row = np.repeat(np.arange(len(repeats)), repeats)
    change = starts[hits.text][row] + np.arange(len(row)) - (np.cumsum(repeats) - repeats)[row]
    return Hits(hits.words, hits.word[row], change, share[change], hits.lengths[commit] * share)
