"""How often statements of this size and kind are wrong, whatever the tests say. That is no reason to show a reader."""

from collections.abc import Iterator

import numpy as np

from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.features import Feature
from faultlens.project.languages.language import is_borrowed

_LARGEST_STATEMENT = 60  # in syntax nodes. Only a table's risk keeps growing beyond that
_LARGEST_VALUE, _SMALLEST_TABLE = 3, 6
_IMPORTS = ("Import", "ImportFrom")


def features(group: FailureGroup) -> Iterator[Feature]:
    # A function's score is a sum, and this keeps sheer length from winning.
    length = np.log(np.maximum(group.spectrum.sum_of_unit(group.candidates), 1))
    yield Feature("shape.function_length_in_suite", group.context.share_of_suite * length)
    yield from group.context.once(_shapes)


def _shapes(context: RunContext) -> list[Feature]:
    spectrum, statements = context.spectrum, context.spectrum.statements
    size = np.array([one.size for one in statements])
    in_function = np.array([one.unit.is_function for one in statements])
    is_pattern = np.array(["pattern" in one.traits for one in statements])
    headers = (one if one.is_definition else one.function for one in statements)
    traits = [header.traits if header else frozenset() for header in headers]
    called = {unit.name.rpartition(".")[2] for unit in spectrum.units if unit.is_function}
    calls_out = spectrum.sum_of_unit(np.array([len(called.intersection(one.calls)) for one in statements], float))
    return [
        Feature("shape.shared_definition", ~spectrum.was_executed & (spectrum.passing_reach > 0)),
        Feature("shape.size", np.log(np.minimum(size, _LARGEST_STATEMENT))),
        Feature("shape.single_value", ~spectrum.was_executed & (size <= _LARGEST_VALUE)),
        Feature("shape.table_size", np.where(in_function, 0, np.log(np.maximum(size / _SMALLEST_TABLE, 1)))),
        Feature("shape.pattern", is_pattern & ~spectrum.was_executed),
        Feature("shape.makes_a_call", [bool(one.calls) for one in statements]),  # the callee shares the blame
        Feature("shape.header", [one.is_definition or one.kind == "ClassDef" for one in statements]),
        Feature("shape.pattern_run_by_test", is_pattern & spectrum.was_executed),
        Feature("shape.returns", [one.kind == "Return" for one in statements]),
        Feature("shape.no_code", [one.kind in _IMPORTS or "docstring" in one.traits for one in statements]),
        Feature("shape.in_function", in_function),
        Feature("shape.calls_of_function", np.log1p(calls_out)),
        Feature("shape.constructor", [one.unit.name.endswith((".__init__", ".__new__")) for one in statements]),
        Feature("shape.documented", ["documented" in one for one in traits]),
        Feature("shape.decorated", ["decorated" in one for one in traits]),
        # The bugs hold little of other people's code, so the fit hardly moves this weight.
        Feature(
            "shape.vendored", np.array([is_borrowed(one.path) for one in spectrum.units])[spectrum.unit_of], weight=-2.0
        ),
    ]
