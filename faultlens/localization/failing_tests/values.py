"""Chooses the tests and statements whose values are worth watching, and puts what was seen into words."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from faultlens.engine.syntax.outline import Statement, build_outline
from faultlens.engine.syntax.parsing import parse
from faultlens.execution.runs import TestRecord, Values, Visit, Watch
from faultlens.execution.values import ChosenVisit, SuspectWatch
from faultlens.localization.failing_tests.expressions import expressions_of
from faultlens.localization.failing_tests.grouping import ScoredGroup
from faultlens.localization.failing_tests.recorded_code import RecordedCode
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.investigation import call_path
from faultlens.project.sources import UnusableSource

_WATCHED_STATEMENTS = 12
_WATCHED_FUNCTIONS = 10
_MAX_EXPRESSIONS = 8
_MAX_SHOWN, _ENOUGH_TEXT = 6, 160
_BRANCHES = ("If", "While")
_WHY_CHOSEN = {"values": ", whose values show in the failure", "unusual": ", unlike most"}


def plan_watches(group: ScoredGroup) -> Iterator[tuple[TestRecord, list[Watch]]]:
    """The failing test that runs most of the group's suspects, and the passing test most like it."""
    spectrum, suspects = group.spectrum, _leading_statements(group)
    conditions = filter(None, map(_condition_above, suspects))  # where a passing test may have taken another way
    statements = [one for one in dict.fromkeys([*suspects, *conditions]) if not one.is_definition]
    watches = list(_suspect_watches(spectrum.code, statements))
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


def _suspect_watches(code: RecordedCode, statements: list[StatementFacts]) -> Iterator[Watch]:
    parsed: dict[tuple[str, int], dict[int, Statement]] = {}
    for one in statements:
        if one.kind == "Unparsed" or code.failing_lines.get(one.path, set()).isdisjoint(one.lines):
            continue
        part = (one.path, one.unit.line if one.unit.is_function else 0)
        if part not in parsed:
            parsed[part] = _parsed_again(code, one)
        if statement := parsed[part].get(one.line):
            yield suspect_watch(statement)


def suspect_watch(statement: Statement) -> SuspectWatch:
    found = expressions_of(statement.node)
    return SuspectWatch(
        statement.path,
        statement.line,
        statement.end_line,
        reads=tuple(found.reads[:_MAX_EXPRESSIONS]),
        writes=tuple(found.writes[:_MAX_EXPRESSIONS]),
        inner_reads=tuple(found.inner_reads[:_MAX_EXPRESSIONS]),
        is_branch=isinstance(statement.node, ast.If),
    )


def _parsed_again(code: RecordedCode, statement: StatementFacts) -> dict[int, Statement]:
    """The statements near this one, by line. The ranking has dropped the file's tree, and a function parses quickly."""
    source, unit = code.source(statement.path), statement.unit
    if source is None:
        return {}
    if unit.is_function:
        text = code.text(unit.path, unit.line, unit.end_line)
        above = "\n" * (unit.line - 2) + "if True:\n" if text[:1].isspace() else "\n" * (unit.line - 1)
        source = replace(source, text=above + text)
    try:
        return build_outline(source.path, parse(source)).at_line
    except (SyntaxError, UnusableSource):
        return {}


def watch_for(statement: StatementFacts) -> Watch:
    """For the last visit to a statement, with the names and attributes that it uses."""
    owners = {owner for owner, _ in statement.attributes}
    attributes = [f"{owner}.{name}" for owner, name in statement.attributes if owner in statement.names]
    # Of `book.cents` the value tells more than that of `book`; of `items.append`, only `items` has one.
    called_on = {owner for owner, name in statement.attributes if name in statement.calls} - {"self"}
    names = [name for name in statement.names if name not in owners or name in called_on]
    writes = [f"self{name}" if name.startswith(".") else name for name in statement.writes if name != "self"]
    reads = (*names, *attributes)[:_MAX_EXPRESSIONS]
    return Watch(statement.path, statement.line, statement.end_line, reads, tuple(writes[:_MAX_EXPRESSIONS]))


def failing_visit(group: ScoredGroup, statement: StatementFacts, visits: Sequence[Visit]) -> Visit | None:
    return next((visit for visit in _at(statement, visits) if visit.test in {t.id for t in group.sample}), None)


def values_by_expression(visit: Visit) -> dict[str, str]:
    """What the statement read, as it was before; and what it only wrote, as it was afterwards."""
    values = dict(visit.before)
    return values | {name: text for name, text in visit.after if name not in values}


def why_chosen(visit: Visit) -> str:
    """To follow "visit 2 of 5". That it raised is said anyway."""
    return _WHY_CHOSEN.get(visit.why, "") if isinstance(visit, ChosenVisit) else ""


def describe_values(group: ScoredGroup, statement: StatementFacts, visits: Sequence[Visit]) -> list[str]:
    """A statement's values in one of the group's tests and in a passing one, and the calls that led there."""
    failed = failing_visit(group, statement, visits)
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
    parts: list[str] = []
    for name, value in values[:_MAX_SHOWN]:
        if sum(map(len, parts)) < _ENOUGH_TEXT:
            parts.append(f"{name} = {value}")
    return ", ".join(parts)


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
    which = f" (visit {visit.number} of {times}{why_chosen(visit)})" if visit.times > 1 else ""
    return f"in {test}{which}: {', '.join(filter(None, parts))}" if any(parts) else ""
