"""How often statements of this size and kind are wrong, whatever the tests say. That is no reason to show a reader."""

import re
from collections.abc import Iterator

import numpy as np

from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.features import Feature

_LARGEST_STATEMENT = 60  # in syntax nodes. Only a table's risk keeps growing beyond that
_LARGEST_VALUE, _SMALLEST_TABLE = 3, 6
_PRIVATE = re.compile(r"(?:^|\.)_[^\W_]\w*$")


def features(group: FailureGroup) -> Iterator[Feature]:
    # A function's score is a sum, and this keeps sheer length from winning.
    yield Feature("shape.function_length", np.log(np.maximum(group.spectrum.sum_of_unit(group.candidates), 1)))
    yield from group.context.once(_shapes)


def _shapes(context: RunContext) -> list[Feature]:
    spectrum, statements = context.spectrum, context.spectrum.statements
    size = np.array([one.size for one in statements])
    in_function = np.array([one.unit.is_function for one in statements])
    return [
        Feature("shape.shared_definition", ~spectrum.was_executed & (spectrum.passing_reach > 0)),
        Feature("shape.size", np.log(np.minimum(size, _LARGEST_STATEMENT))),
        Feature("shape.single_value", ~spectrum.was_executed & (size <= _LARGEST_VALUE)),
        Feature("shape.table_size", np.where(in_function, 0, np.log(np.maximum(size / _SMALLEST_TABLE, 1)))),
        Feature("shape.pattern", ~in_function & ["pattern" in one.traits for one in statements]),
        Feature("shape.makes_a_call", [bool(one.calls) for one in statements]),  # the callee shares the blame
        Feature("shape.header", [one.is_definition or one.kind == "ClassDef" for one in statements]),
        Feature("shape.private", in_function & [bool(_PRIVATE.search(one.unit.name)) for one in statements]),
    ]
