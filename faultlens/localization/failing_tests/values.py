"""Chooses the tests and statements whose values are worth watching, and puts what was seen into words."""

from collections.abc import Iterator, Sequence

import numpy as np

from faultlens.execution.runs import TestRecord, Values, Visit, Watch
from faultlens.localization.failing_tests.grouping import ScoredGroup
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.investigation import call_path

_WATCHED_STATEMENTS = 12
_WATCHED_FUNCTIONS = 10
_MAX_EXPRESSIONS = 8
_MAX_SHOWN = 4
_BRANCHES = ("If", "While")


def plan_watches(group: ScoredGroup) -> Iterator[tuple[TestRecord, list[Watch]]]:
    """The failing test that runs most of the group's suspects, and the passing test most like it."""
    spectrum, suspects = group.spectrum, _leading_statements(group)
    conditions = filter(None, map(_condition_above, suspects))  # where a passing test may have taken another way
    watches = [watch_for(one) for one in dict.fromkeys([*suspects, *conditions]) if not one.is_definition]
    if watches:
        failing = max(group.sample, key=lambda test: group.chances[spectrum.reached_by[test.id]].sum())
        yield failing, watches
        similar = (spectrum.code.tests_by_id[one.id] for one in group.context.similar.get(failing.id, ()))
        if passing := next((test for test in similar if test.failure is None), None):
            yield passing, watches


def _leading_statements(group: ScoredGroup) -> list[StatementFacts]:
    """The best statements, and the best one of each of the best functions."""
    order = [row for row in np.argsort(-group.chances, kind="stable").tolist() if group.chances[row]]
    in_unit = group.spectrum.sum_of_unit(group.chances)
    best_of_unit = {group.spectrum.unit_of[row]: row for row in reversed(order)}
    functions = sorted(best_of_unit.values(), key=lambda row: (-in_unit[row], row))
    return [group.statements[row] for row in order[:_WATCHED_STATEMENTS] + functions[:_WATCHED_FUNCTIONS]]


def _condition_above(statement: StatementFacts) -> StatementFacts | None:
    return statement.parent if statement.parent is not None and statement.parent.kind in _BRANCHES else None


def watch_for(statement: StatementFacts) -> Watch:
    """With the expressions whose values say most about the statement."""
    owners = {owner for owner, _ in statement.attributes}
    attributes = [f"{owner}.{name}" for owner, name in statement.attributes if owner in statement.names]
    # Of `book.cents` the value tells more than that of `book`; of `items.append`, only `items` has one.
    called_on = {owner for owner, name in statement.attributes if name in statement.calls} - {"self"}
    names = [name for name in statement.names if name not in owners or name in called_on]
    writes = [f"self{name}" if name.startswith(".") else name for name in statement.writes if name != "self"]
    reads = (*names, *attributes)[:_MAX_EXPRESSIONS]
    return Watch(statement.path, statement.line, statement.end_line, reads, tuple(writes[:_MAX_EXPRESSIONS]))


def describe_values(group: ScoredGroup, statement: StatementFacts, visits: Sequence[Visit]) -> list[str]:
    """A statement's values in one of the group's tests and in a passing one, and the calls that led there."""
    failed = next((visit for visit in _at(statement, visits) if visit.test in {t.id for t in group.sample}), None)
    if failed is None:
        return []
    sentences = [_sentence(failed, statement, group.context.name_of(failed.test))]
    for watched in filter(None, (statement, _condition_above(statement))):
        if passed := next((visit for visit in _at(watched, visits) if visit.passed), None):
            where = "" if watched is statement else f", at line {watched.line}"
            sentences.append(_sentence(passed, watched, f"passing {group.context.name_of(passed.test)}{where}"))
            break
    if len(failed.calls) > 1:
        sentences.append(call_path(failed.calls))
    return list(filter(None, sentences))


def _at(statement: StatementFacts, visits: Sequence[Visit]) -> list[Visit]:
    return [visit for visit in visits if (visit.watch.path, visit.watch.line) == (statement.path, statement.line)]


def _listed(values: Values) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values[:_MAX_SHOWN])


def _sentence(visit: Visit, statement: StatementFacts, test: str) -> str:
    parts = [_listed(visit.before)]
    if visit.raised:
        parts.append(f"raises {visit.raised}")
    elif statement.kind in _BRANCHES:
        parts.append("leaves the function" if visit.next_line is None else f"goes on at line {visit.next_line}")
    elif statement.kind == "Return" and visit.result is not None:
        parts.append(f"returns {visit.result}")
    elif changed := tuple(pair for pair in visit.after if pair not in visit.before):
        parts.append(f"then {_listed(changed)}")
    times = f"{visit.times}" if visit.is_whole else f"at least {visit.times}"
    which = f" (visit {visit.number} of {times})" if visit.times > 1 else ""
    return f"in {test}{which}: {', '.join(filter(None, parts))}" if any(parts) else ""
