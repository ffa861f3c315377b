"""Tables and patterns that are suspected only because a failing test names their class or module."""

from collections.abc import Iterator

from faultlens.localization.failing_tests.failures import FailureGroup
from faultlens.localization.features import Feature, SparseFeature

ORDER = 2.5


def features(group: FailureGroup) -> Iterator[Feature]:
    named = SparseFeature("tables.named_by_test", group.spectrum.size)
    for test in group.tests:
        for row, name in group.spectrum.named_tables.get(test.id, {}).items():
            named.add(row, 1, f"belongs to {name}, which {group.context.name_of(test.id)} or its path names")
    yield named
