"""Scores failing tests, and sorts them by likely cause: two share one if each runs much of what the other suspects."""

from collections.abc import Collection, Sequence

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.inspection.origins import TracedOrigin
from faultlens.localization.failing_tests import evidence
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.features import FeatureTable, Vector, evidence_in
from faultlens.localization.scorer import Scorer

_SAME_CAUSE = 0.1  # the least kinship of two sets of tests that are joined
_SHARE_OF_ONE_CAUSE = 0.3  # in the overall ranking, in case the split was wrong
_SHARE_OUTSIDE_THE_SOURCE = 0.01  # of a group that reaches only test code, such as an import of a missing package


class ScoredGroup(FailureGroup):
    """A group with its table of features, and for each statement the chance that it is the faulty one."""

    def __init__(self, context: RunContext, tests: Sequence[TestRecord], scorer: Scorer) -> None:
        super().__init__(context, tests)
        self.table = FeatureTable([], np.flatnonzero(self.candidates))
        self.chances = np.zeros(self.spectrum.size)
        if self.candidates.any():
            for features in evidence_in(evidence.__name__):
                self.table.features += features(self)
            self.chances[self.table.rows] = scorer.chances(self.table)


class Grouping:
    """All failing tests taken as one group (`whole`), and split by cause (`groups`).

    Each of `proven` names tests that are known to share a cause. Those groups come first, and then the largest.
    """

    def __init__(self, context: RunContext, scorer: Scorer, proven: Sequence[Collection[str]] = ()) -> None:
        self._context, self._scorer = context, scorer
        self._proven = {name for names in proven for name in names}
        failing = context.spectrum.failing
        self.whole = ScoredGroup(context, failing, scorer)
        known = [[test for test in failing if test.id in names] for names in map(set, proven)]
        self._split([*known, *self._guess([test for test in failing if test.id not in self._proven])])

    def is_proven(self, group: ScoredGroup) -> bool:
        return group.tests[0].id in self._proven

    def join(self, groups: Sequence[ScoredGroup]) -> None:
        """For groups that have turned out to share a cause."""
        others = [group.tests for group in self.groups if group not in groups]
        self._split([*others, [test for group in groups for test in group.tests]])

    def add_origins(self, origins: Sequence[TracedOrigin]) -> None:
        """Scores the same groups again, with this evidence too."""
        self._context.origins = origins
        self.whole = ScoredGroup(self._context, self.whole.tests, self._scorer)
        self._split([group.tests for group in self.groups])

    def _guess(self, tests: list[TestRecord]) -> list[list[TestRecord]]:
        sample = [test for test in self._context.sample if test.id not in self._proven]
        if len(sample) > 1:
            clusters = _clusters([ScoredGroup(self._context, [test], self._scorer) for test in sample])
            if len(clusters) > 1:
                return _assign(self._context, tests, clusters)
        return [tests] if tests else []

    def _split(self, parts: list[list[TestRecord]]) -> None:
        self.groups = [self.whole]
        self.chances = self.whole.chances  # that each statement is the faulty one for some group
        if len(parts) == 1:
            return
        self.groups = [ScoredGroup(self._context, tests, self._scorer) for tests in parts]
        self.groups.sort(key=lambda group: (not group.reaches_source, -len(group.tests), group.tests[0].id))
        self.groups.sort(key=lambda group: not self.is_proven(group))
        shares = [1.0 if group.reaches_source else _SHARE_OUTSIDE_THE_SOURCE for group in self.groups]
        split = np.average([group.chances for group in self.groups], axis=0, weights=shares)
        self.chances = (1 - _SHARE_OF_ONE_CAUSE) * split + _SHARE_OF_ONE_CAUSE * self.whole.chances


def _kinship(singles: list[ScoredGroup]) -> Vector:
    """For each pair of tests, how likely it seems that they have one cause."""
    spectrum = singles[0].spectrum
    runs = np.array([single.failing_reach > 0 for single in singles])
    # The first sign: how much of each test's suspicion lies on statements that the other reaches.
    covered = np.array([[single.chances[ran].sum() for ran in runs] for single in singles])
    own = runs & spectrum.is_source
    # A second sign is that both reach a statement which few passing tests do. `rarest` has, for each pair, the fewest
    # passing tests at a statement that they share, plus 1. The sign is 1 if neither test reaches anything rarer.
    rarest = 1 + np.array([[spectrum.passing_reach[one & other].min(initial=np.inf) for other in own] for one in own])
    own_rarest = np.nan_to_num(rarest.diagonal(), posinf=0.0)
    share_rare_code = np.outer(own_rarest, own_rarest) / rarest**2
    kinship: Vector = np.maximum(np.sqrt(covered * covered.T), share_rare_code)
    endings = [{test.failure.summary for test in single.tests if test.failure} for single in singles]
    for one, other in np.ndindex(kinship.shape):
        if not singles[one].reaches_source and not singles[other].reaches_source and endings[one] == endings[other]:
            kinship[one, other] = 1
    return kinship


def _clusters(singles: list[ScoredGroup]) -> list[list[ScoredGroup]]:
    kinship = _kinship(singles)
    clusters = [[number] for number in range(len(singles))]
    while len(clusters) > 1:
        pairs = ((one, other) for other in range(len(clusters)) for one in range(other))
        closeness = {pair: kinship[np.ix_(clusters[pair[0]], clusters[pair[1]])].mean() for pair in pairs}
        one, other = max(closeness, key=closeness.__getitem__)
        if closeness[one, other] < _SAME_CAUSE:
            break
        clusters[one] += clusters.pop(other)
    return [[singles[number] for number in cluster] for cluster in clusters]


def _assign(context: RunContext, tests: list[TestRecord], clusters: list[list[ScoredGroup]]) -> list[list[TestRecord]]:
    """Only the sample was compared. Every other failing test joins the cluster whose suspects it runs most."""
    home = {single.tests[0].id: number for number, cluster in enumerate(clusters) for single in cluster}
    suspects = np.array([np.mean([single.chances for single in cluster], axis=0) for cluster in clusters])
    members: list[list[TestRecord]] = [[] for _ in clusters]
    for test in tests:
        closest = int(suspects[:, context.spectrum.reached_by[test.id]].sum(axis=1).argmax())
        members[home.get(test.id, closest)].append(test)
    return members
