"""The statements that the failed check depends on, as a traced run of the test has shown."""

import math
from collections.abc import Iterator

from faultlens.localization.failing_tests.failures import FailureGroup
from faultlens.localization.features import Feature, SparseFeature

ORDER = 9
_LEAST_CLOSENESS, _MOST_CLOSENESS = 0.002, 10.0
_FOR_THE_WHOLE_FUNCTION = ("closeness", "wrong_value", "spoils")


def features(group: FailureGroup) -> Iterator[Feature]:
    spectrum, ids = group.spectrum, {test.id for test in group.tests}
    names = ("wrong_value", "rank", "closeness", "spoils", "computes")
    found = {name: SparseFeature(f"origin.{name}", spectrum.size) for name in names}
    for origin in (one for one in group.context.origins if one.test in ids):
        ranks: dict[int, int] = {}  # the nodes come closest first
        for node in (one for one in origin.nodes if one.is_in_source):
            statement = spectrum.code.statement_at(node.path, node.line)
            if statement is None or (row := spectrum.row_of.get(statement)) is None:
                continue
            values = {
                "wrong_value": node.is_wrong,
                "rank": 1 / math.sqrt(ranks.setdefault(row, len(ranks) + 1)),
                "closeness": math.log(min(node.closeness, _MOST_CLOSENESS) / _LEAST_CLOSENESS) / 6,
                "spoils": node.spoils,
                "computes": 0 if node.is_copy or node.passes_on else min(node.closeness, 1.0),
            }
            for name, value in values.items():
                found[name].add(row, value, f"the failure of {group.context.name_of(origin.test)} leads back to it")
    for name, feature in found.items():
        yield feature if name == "wrong_value" else Feature(feature.name, feature.values)
    for name in _FOR_THE_WHOLE_FUNCTION:
        yield Feature(f"origin.{name}_in_function", spectrum.best_of_unit(found[name].values))
