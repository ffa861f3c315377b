"""Code that runs only because the test has already failed. No passing test runs it, so coverage would blame it."""

import re
from collections.abc import Iterator

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Feature, Mask, Vector

_CHECKS = re.compile(r"(?:^|\.)_*(?:assert|fail(?:$|_|[A-Z]))")
_OF_AN_ERROR = re.compile(r"(?:Error|Exception|Warning)\.")
_TEST_SUPPORT = re.compile(r"(?:^|/)_?(?:test|testing|testutils|test_?client)(?:/|\.py$)")


def features(group: FailureGroup) -> Iterator[Feature]:
    values = group.average(_after_the_failure)
    called, on_the_way_out = values["called_for_the_message"], values["on_the_way_out"]
    # The fit starts from these two weights, since few of its bugs show such code.
    yield Feature("aftermath.called_for_the_message", called, weight=-3.0)
    yield Feature(
        "aftermath.only_failing", (called + on_the_way_out) * (group.spectrum.passing_reach == 0), weight=-3.0
    )
    yield Feature("aftermath.on_the_way_out", on_the_way_out)
    yield Feature("aftermath.reports_the_error", values["reports_the_error"])
    yield from group.context.once(_by_their_role)


def _after_the_failure(context: RunContext, test: TestRecord) -> dict[str, Vector | Mask]:
    spectrum = context.spectrum
    frames = (spectrum.code.statement_at(frame.path, frame.line) for frame in test.raised[0].frames)
    stack = [statement for statement in frames if statement]
    on_stack = spectrum.sum_of_unit(spectrum.mask(spectrum.rows(stack))) > 0
    late = _first_run_in_raising_branch(spectrum, test, stack)
    raises = spectrum.mask(spectrum.rows(one for one in stack[-1:] if one.kind == "Raise"))
    return {
        "called_for_the_message": late & ~on_stack,
        "on_the_way_out": late & on_stack,  # a handler may be at fault, for not catching the error
        "reports_the_error": spectrum.sum_of_unit(raises) > 0,
    }


def _first_run_in_raising_branch(spectrum: Spectrum, test: TestRecord, stack: list[StatementFacts]) -> Mask:
    """What first ran after the test had entered the branch from which nothing but the `raise` could follow."""
    order = spectrum.in_order(test.alone)  # only a second run is sure to be in order
    in_branch = next((one for one in reversed(stack) if one.parent is not one.function), None)
    branch = in_branch.parent if in_branch and (stack[-1].kind == "Raise" or "fail" in stack[-1].calls) else None
    if branch is None or branch.kind not in ("If", "ExceptHandler"):
        return spectrum.mask(order[:0])
    assert in_branch is not None
    in_arm = (one for one in spectrum.statements if one.parent is branch and "before a raise" in one.traits)
    entered = np.flatnonzero(np.isin(order, spectrum.rows([*in_arm, in_branch])))
    return spectrum.mask(order[entered[0] :] if len(entered) else order[:0])


def _by_their_role(context: RunContext) -> list[Feature]:
    spectrum = context.spectrum

    def of_units(name: str, values: list[bool]) -> Feature:
        return Feature(f"aftermath.{name}", np.array(values)[spectrum.unit_of])

    units = spectrum.units
    return [
        of_units("assertion_helper", [unit.is_function and bool(_CHECKS.search(unit.name)) for unit in units]),
        of_units("test_support", [bool(_TEST_SUPPORT.search(unit.path)) for unit in units]),
        of_units("method_of_an_error", [bool(_OF_AN_ERROR.search(unit.name)) for unit in units]),
        Feature("aftermath.before_a_raise", ["before a raise" in one.traits for one in spectrum.statements]),
    ]
