"""Statements that changed recently. A change only ever adds suspicion."""

from collections.abc import Iterator

from faultlens.localization.failing_tests.failures import FailureGroup
from faultlens.localization.features import Feature, SparseFeature

ORDER = 4  # the place of its reason among the others


def features(group: FailureGroup) -> Iterator[Feature]:
    changes = group.context.changes
    when = "in your working tree" if changes.since is None else f"since {changes.since}"
    changed = SparseFeature("changes.changed", len(group.statements))
    for row, statement in enumerate(group.statements):
        path, is_code = statement.path, "docstring" not in statement.traits
        if is_code and path in changes.new_files:
            changed.add(row, 1, "in a file that git does not track yet")
        elif is_code and path in changes.lines and not changes.lines[path].isdisjoint(statement.lines):
            changed.add(row, 1, f"changed {when}")
        elif any(statement.first_line - 1 <= gap <= statement.end_line for gap in changes.removals.get(path, ())):
            changed.add(row, 1, f"next to code removed {when}")
    yield changed
