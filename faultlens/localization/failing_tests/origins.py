"""Chooses the tests whose wrong values are followed back, and joins the groups that share an origin."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.inspection.origins import TracedOrigin
from faultlens.localization.failing_tests.grouping import Grouping, ScoredGroup
from faultlens.results.origins import Origin

_GROUPS_TO_TRACE = 3


def trace_origins(grouping: Grouping, trace: Callable[[TestRecord], Origin]) -> dict[str, Origin]:
    """One test for each of the first groups, which are then scored again.

    Two groups are one if their values were made at the same statement.
    """
    origins = {}
    made_at: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    for group in grouping.groups[:_GROUPS_TO_TRACE]:
        origin = trace(simplest_test(group))
        if isinstance(origin, TracedOrigin):
            origin = origin.guided_by(chances_of(group))
            if origin.made_at is not None and not grouping.is_proven(group):
                made_at[origin.made_at].append(origin.test)
        origins[origin.test] = origin
    for names in made_at.values():
        if len(names) > 1:
            grouping.join([group for group in grouping.groups if any(test.id in names for test in group.tests)])
    if traced := [origin for origin in origins.values() if isinstance(origin, TracedOrigin)]:
        grouping.add_origins(traced)
    return origins


def simplest_test(group: ScoredGroup) -> TestRecord:
    """The test that reaches the least code has the shortest chain."""
    return min(group.sample, key=lambda test: len(group.spectrum.reached_by[test.id]))


def chances_of(group: ScoredGroup) -> dict[tuple[str, int], float]:
    """The chance that each statement is the faulty one, by its path and line."""
    rows = np.flatnonzero(group.chances).tolist()
    return {(group.statements[row].path, group.statements[row].line): float(group.chances[row]) for row in rows}
