"""Which tests reach a statement."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from faultlens.base.text import counted
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.failing_tests.formulas import ochiai
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.features import Feature, Indices, Vector

ORDER = 2


def features(group: FailureGroup) -> Iterator[Feature]:
    spectrum, failing = group.spectrum, len(group.tests)
    scores = np.where(
        group.candidates, ochiai(group.failing_reach, spectrum.passing_reach, failing, len(spectrum.clearing)), 0
    )
    scores /= scores.max()
    yield Feature("coverage.best_of_class", _best_of_class(spectrum, scores), partial(_reason, group))
    yield Feature("coverage.ochiai", scores)
    yield Feature("coverage.ochiai_of_many", scores * np.log(failing))  # each failing test makes it more telling
    yield Feature("coverage.best_of_function", spectrum.best_of_unit(scores))
    yield Feature("coverage.ties", np.log(_equals(scores)))
    yield Feature("coverage.before_rarer_code", _rise_to_next(spectrum, -np.log1p(spectrum.passing_reach)))
    only_failing = group.candidates & (spectrum.passing_reach == 0)
    yield Feature("coverage.untested_statements", np.log1p(spectrum.sum_of_unit(only_failing)))
    yield Feature("coverage.passing_tests", np.log1p(spectrum.passing_reach))
    elsewhere, context = np.log1p(failing - group.failing_reach), group.context
    yield Feature("coverage.failing_tests_elsewhere", elsewhere)
    yield Feature("coverage.failing_tests_elsewhere_in_suite", context.share_of_suite * elsewhere)
    yield Feature("coverage.perfect_in_suite", context.weight_of_passing * (only_failing & (elsewhere == 0)))


def _equals(scores: Vector) -> Indices:
    """For each statement, how many share its score. Coverage cannot tell those apart."""
    _, kind, counts = np.unique(scores.round(9), return_inverse=True, return_counts=True)
    return counts[kind]


def _rise_to_next(spectrum: Spectrum, values: Vector) -> Vector:
    """How much higher the value of the function's next statement is. It is mostly a condition that leads there."""
    has_next = spectrum.unit_of[1:] == spectrum.unit_of[:-1]
    return np.append(np.where(has_next, np.diff(values), 0), 0).clip(min=0)


def _best_of_class(spectrum: Spectrum, values: Vector) -> Vector:
    """For each statement, the highest value in its class; outside classes, in its module."""
    numbers: dict[tuple[str, str], int] = {}
    owners = [numbers.setdefault((unit.path, unit.name.rpartition(".")[0]), len(numbers)) for unit in spectrum.units]
    owner_of = np.array(owners)[spectrum.unit_of]
    best = np.zeros(len(numbers))
    np.maximum.at(best, owner_of, values)
    return np.take(best, owner_of)


def _reason(group: FailureGroup, row: int) -> str | None:
    """Counts only tests that were recorded to run the statement. Which tests use a constant, no record shows."""
    spectrum, statement = group.spectrum, group.statements[row]
    ran_outside = spectrum.code.ran_outside_tests(statement)
    when = "on import" if spectrum.code.run.ran_program else "outside tests, as on import"
    if group.failing_runs[row] and all(test.is_collector for test in group.tests):
        return f"run by {_failing(group, row)}"  # no passing test can be compared with an import
    if group.failing_runs[row]:
        sentence = f"run by {_failing(group, row)}{_passing(group.context, row)}"
        return f"{sentence}; it also ran {when}" if ran_outside else sentence
    if polluter := _polluter(group, row):
        return f"run by {polluter}"
    users = np.unique(spectrum.link_from[spectrum.link_to == row]).tolist()
    for user_row in sorted(users, key=lambda user: (-group.failing_runs[user], spectrum.passing_reach[user])):
        user = group.statements[user_row]
        if tests := _failing(group, user_row) if group.failing_runs[user_row] else _polluter(group, user_row):
            names = {name.lstrip(".") for name in statement.writes} & {name.lstrip(".") for name in user.reads}
            if statement is user.function:
                link = f"the header above line {user.line}"
            elif names and not statement.unit.is_function:
                verb = "may change" if min(names) in statement.names else "defines"
                link = f"{verb} {min(names)}, a name used at {user.place}"
            elif ran_outside:
                link = f"ran {when}, and may affect {user.place}"
            else:
                link = f"may affect {user.place}"
            return f"{link}, which is run by {tests}"
    return None


def _failing(group: FailureGroup, row: int) -> str:
    count, tests = group.failing_runs[row], len(group.tests)
    noun = group.spectrum.code.run.test_noun
    if all(test.is_collector for test in group.tests):
        return f"the import of {group.tests[0].id}" if tests == 1 else f"the import of {counted(count, 'test file')}"
    if count < tests:
        words = f"{count} of the {tests} failing {noun}s"
    else:
        words = {1: f"the failing {noun}", 2: f"both failing {noun}s"}.get(tests, f"all {tests} failing {noun}s")
    return words if tests == len(group.spectrum.failing) else f"{words} of this cause"


def _passing(context: RunContext, row: int) -> str:
    count, tests = context.passing_runs[row], len(context.passing)
    if tests == 0:
        words = f"; there is no passing {context.spectrum.code.run.test_noun} to compare with"
    elif tests == 1:
        words = " and by the passing one" if count else " and not by the passing one"
    else:
        words = f" and by {count or 'none'} of the {tests} passing ones"
    if subtests := context.once(_subtest_runs)[row]:
        words += f"; also run by {counted(subtests, 'passing subtest')}"
    return words


def _subtest_runs(context: RunContext) -> Indices:
    return context.spectrum.count_runs((part,) for test in context.spectrum.failing for part in test.passed_parts)


def _polluter(group: FailureGroup, row: int) -> str | None:
    context = group.context
    for test in group.tests:
        for earlier in test.polluters:
            if context.once(_runs_of, earlier)[row]:
                return f"{context.name_of(earlier)}, after which {context.name_of(test.id)} fails"
    return None


def _runs_of(context: RunContext, test_id: str) -> Indices:
    test = context.spectrum.code.tests_by_id.get(test_id)
    return context.spectrum.count_runs([test.blocks] if test else [])
