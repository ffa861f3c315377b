"""Conditions, guards and values that are chosen by what the tests' runs show, after Nopol and Angelix.

Hundreds of expressions are evaluated at each suspect, in one run of the failing tests and one of the passing ones. One
is proposed if it would change what a failing test does there, and would leave every passing one as it is today.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.execution.probe.faultlens_probe.alternatives import FALSE, TODAY, TRUE, UNFINISHED
from faultlens.execution.requests import PlainObserver
from faultlens.execution.runs import TestRecord
from faultlens.repair import marking
from faultlens.repair.mutations.conditions import exits
from faultlens.repair.mutations.premises import Premise, other_values, premises
from faultlens.repair.mutations.site import EditSite, Mutation, change, special_case
from faultlens.repair.mutations.statements import can_be_indented, in_a_block, insert_before
from faultlens.repair.parsed_source import AND, ATOM, OR
from faultlens.repair.proposals import Marks, Symptoms

_MAX_FAILING, _MAX_VALUES = 4, 5
_BEST_OF_A_KIND = 4
_WITH_NO_PASSING_RUN = 0.15  # nothing has then spoken for the expression
_VISITS_IN_A_FAILING_TEST, _VISITS_IN_A_PASSING_TEST, _VISITS = 200, 6, 300
_ANY = (TRUE, FALSE, UNFINISHED)


class _Seen:
    """What some tests have shown at one place."""

    def __init__(self) -> None:
        self.masks: dict[str, list[int]] = {}

    def add(self, result: str, masks: list[int]) -> None:
        self.masks[result] = [one | other for one, other in zip(self.masks.get(result, masks), masks, strict=True)]

    def was(self, position: int, value: bool | None, results: Sequence[str]) -> bool:
        """Whether the expression ever had that value, or with None raised, when today's code had one of the results."""
        column = 2 if value is None else 0 if value else 1
        return any(self.masks[result][column] >> position & 1 for result in results if result in self.masks)


class _Evidence(NamedTuple):
    """The two runs, at one place."""

    failing: _Seen
    passing: _Seen

    def singles_out(self, position: int, value: bool, results: Sequence[str], evaluated: Sequence[str] = _ANY) -> bool:
        """It has the value in a failing test and in no passing one, and raises nowhere that it would be evaluated."""
        raises = any(seen.was(position, None, evaluated) for seen in self)
        return (
            not raises and self.failing.was(position, value, results) and not self.passing.was(position, value, results)
        )


@dataclass(frozen=True)
class _MarkedPlace:
    """Where expressions are evaluated, and how the chosen ones become edits."""

    site: EditSite
    expressions: list[str]
    mark: Callable[[int], list[Edit]]
    mutations: Callable[[_Evidence], Iterator[Mutation]]
    are_values: bool = False


def synthesized(symptoms: Symptoms, sites: Sequence[EditSite]) -> Iterator[tuple[EditSite, Mutation]]:
    places = [place for site in sites if site.statement.function for place in _places(site)]
    if not places or symptoms.values is None:
        return
    marks: Marks = {}
    for number, place in enumerate(places):
        marks.setdefault(place.site.statement, []).extend(place.mark(number))
    failing = _observe(symptoms, places, marks, symptoms.failures[:_MAX_FAILING], _VISITS_IN_A_FAILING_TEST)
    passing = _observe(symptoms, places, marks, symptoms.values.passing_at(list(marks)), _VISITS_IN_A_PASSING_TEST)
    for place, evidence in zip(places, map(_Evidence, failing, passing), strict=True):
        trust = 1.0 if evidence.passing.masks else _WITH_NO_PASSING_RUN
        for mutation in place.mutations(evidence):
            yield place.site, replace(mutation, weight=mutation.weight * trust)


def _observe(
    symptoms: Symptoms, places: list[_MarkedPlace], marks: Marks, tests: Sequence[TestRecord], most_in_a_test: int
) -> list[_Seen]:
    assert symptoms.values is not None
    listed = [(place.are_values, place.expressions) for place in places]
    observer = PlainObserver("alternatives", {"places": listed, "most_in_a_test": most_in_a_test, "most": _VISITS})
    seen = [_Seen() for _ in places]
    for rows in symptoms.values.observe(tests, marks, observer):
        for number, result, *masks in rows:
            seen[number].add(result, masks)
    return seen


def _places(site: EditSite) -> Iterator[_MarkedPlace]:
    text, node = site.text, site.node
    if not isinstance(node, ast.stmt) or isinstance(node, ast.Assert | ast.ClassDef | FunctionNode):
        return
    if text.has_own_lines(node) and not text.of(node).startswith("elif"):
        known = premises(site, node)
        mark = partial(marking.before_statement, text, node)
        yield _MarkedPlace(site, [one.code for one in known], mark, partial(_guards, site, known))
    for condition in site.conditions:
        known = premises(site, condition)
        mark = partial(marking.around_expression, text, condition)
        yield _MarkedPlace(site, [one.code for one in known], mark, partial(_extended, site, condition, known))
    values = [one for one in site.values if isinstance(one, ast.Name | ast.Attribute | ast.Call | ast.Subscript)]
    for value in [one for one in values if _is_worth_replacing(site, one)][:_MAX_VALUES]:
        others = other_values(site, value)
        mark = partial(marking.around_expression, text, value)
        yield _MarkedPlace(site, list(others), mark, partial(_replaced, site, value, others), are_values=True)


def _is_worth_replacing(site: EditSite, node: Any) -> bool:
    is_in_a_string = any(isinstance(above, ast.JoinedStr) for above in site.context.ancestors(node))
    is_a_global = isinstance(node, ast.Name) and node.id not in site.context.locals
    return not (is_in_a_string or is_a_global or node in site.conditions)


def _chosen(known: list[Premise], is_good: Callable[[int, bool], bool]) -> list[tuple[str, str, float]]:
    """Each as the code that is true just where the tests fail, with its opposite and its weight."""
    found = [
        (*((one.code, one.opposite) if value else (one.opposite, one.code)), one.weight)
        for position, one in enumerate(known)
        for value in (True, False)
        if is_good(position, value)
    ]
    return sorted(found, key=lambda one: -one[2])[:_BEST_OF_A_KIND]


def _extended(site: EditSite, node: Any, known: list[Premise], evidence: _Evidence) -> Iterator[Mutation]:
    text = site.text
    # A condition that raises must be spared, so the new one goes first. Otherwise it goes last.
    raises = UNFINISHED in evidence.failing.masks
    for word, level, result in (("and", AND, TRUE), ("or", OR, FALSE)):
        today, results = text.operand(node, level), (result, UNFINISHED)
        is_good = partial(evidence.singles_out, results=results, evaluated=_ANY if raises else results)
        for failing, opposite, weight in _chosen(known, is_good):
            added = opposite if word == "and" else failing
            code = f"{added} {word} {today}" if raises else f"{today} {word} {added}"
            yield special_case("Add a condition", 0.8 * weight, site.subject_of(added), text.put(node, code))


def _guards(site: EditSite, known: list[Premise], evidence: _Evidence) -> Iterator[Mutation]:
    text, node = site.text, site.node
    for failing, opposite, weight in _chosen(known, partial(evidence.singles_out, results=_ANY)):
        subject = site.subject_of(failing)
        for leave, usual in exits(site, failing).items():
            edit = insert_before(site, node, [f"if {failing}:", text.indent_step + leave])
            yield special_case("Add a guard", 0.3 * weight * usual, subject, edit)
        if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete) and can_be_indented(node):
            yield special_case("Add a condition", 0.35 * weight, subject, in_a_block(site, node, f"if {opposite}:"))


def _replaced(site: EditSite, node: Any, others: dict[str, float], evidence: _Evidence) -> Iterator[Mutation]:
    good = [one for position, one in enumerate(others.items()) if evidence.singles_out(position, True, _ANY)]
    for code, weight in sorted(good, key=lambda one: -one[1])[:_BEST_OF_A_KIND]:
        edit = site.text.put(node, code.replace(TODAY, site.text.operand(node, ATOM)))
        if TODAY in code:
            yield special_case("Convert a value", weight, site.subject_of(site.text.of(node)), edit)
        else:
            yield change("Use another value", weight, edit)
