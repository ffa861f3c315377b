"""The code that was changed together with the test files that are most like the report.

A test file is like the report if its path is, or the messages of its commits are. No test is read or run.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from faultlens.engine import terms
from faultlens.engine.text_search import TextIndex, relative
from faultlens.localization.bug_report.changed_places import ChangedPlaces
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature, Vector


def features(search: ReportSearch) -> Iterator[Feature]:
    commits, query = search.commits, search.report.weighted_words
    number_of = {path: number for number, path in enumerate(search.test_files)}
    pairs = [(n, number_of[path]) for n, one in enumerate(commits) for path in one[3] if path in number_of]
    if not pairs:
        return
    commit, test = np.array(pairs).T
    in_paths = TextIndex(terms.words(path.removesuffix(".py")) for path in search.test_files).find(query)
    of_commits = relative(search.in_commits.total(search.in_commits.bm25(query)))
    # The powers leave little to any but the best matches.
    likeness = {
        "path": relative(in_paths.total(in_paths.bm25(query))) ** 3,
        "messages": relative(np.bincount(test, of_commits[commit] ** 4, len(number_of)).astype(float), 0.05) ** 2,
    }

    def reason(changed: ChangedPlaces, votes: Vector, place: int) -> str:
        together = np.isin(commit, changed.commit[changed.place == place])
        path = search.test_files[np.bincount(test[together], votes[together]).argmax()]
        return f"{changed.labels[place]} was changed together with {path}, which seems to test what the report is about"

    for name, of_tests in likeness.items():
        votes = of_tests[test] / (np.bincount(test)[test] + 2)  # a file's commits share its vote
        for changed in search.changed_places:
            total = changed.total(np.bincount(commit, votes, len(commits)).astype(float))
            values = np.sqrt(relative(total, 0.05))
            yield changed.feature(f"similar_tests.{name}", values, partial(reason, changed, votes))
