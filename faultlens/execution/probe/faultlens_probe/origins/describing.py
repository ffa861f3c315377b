"""Puts the nodes of a walk into words, as JSON. Secrets are masked, and long texts cut, by the session."""

from __future__ import annotations

import ast
import re
from functools import cache
from typing import Any

from ..objects import MISSING, is_scalar, name_of
from ..values import describe_value
from .identities import Identity
from .links import EQUAL, GUARD, INSIDE, OUTPUT, RAISED, SKIP, Node
from .near_misses import nearest_comparison, nearness
from .records import Assignment, MissingKey
from .starts import Start
from .statements import FUNCTIONS, OUTPUT_CALL, RAISE, RETURN
from .wrong_parts import WrongPart

_MAX_KEYS = 5
_BEFORE_THE_PART, _LONG_TEXT = 25, 70
_PLAIN_SOURCES = (ast.Name, ast.Attribute, ast.Subscript, ast.Await, ast.Starred)


def describe_nodes(nodes: list[Node], part: WrongPart) -> list[dict[str, Any]]:
    numbers = {node: number for number, node in enumerate(nodes)}
    described = []
    for node in nodes:
        assignment, statement = node.assignment, node.assignment.step.statement
        name, value = _name_and_value(node, part)
        described.append(
            {
                "path": statement.path,
                "line": statement.line,
                "name": name,
                "value": value,
                "note": _note(node),
                "parent": numbers.get(node.parent),  # type: ignore[arg-type]
                "link": node.link.kind,
                "time": assignment.time,
                "closeness": node.closeness,
                "is_wrong": node.is_wrong,
                "passes_on": node.passes_on,
                "spoils": node.spoils,
                "is_near_miss": node.is_near_miss or bool(node.nearly_finds),
                "is_object": not is_scalar(assignment.seen),
                "is_argument": type(assignment.target) is str,
                "is_copy": _is_copy(node),
            }
        )
    return described


def describe_compared(start: Start) -> dict[str, str]:
    if start.compared is None:
        return {}
    return {side: _describe(value, start.part) for side, value in zip(("got", "expected"), start.compared)}


def _is_copy(walked: Node) -> bool:
    """It only hands on a variable or the result of a project's function, or makes an empty container."""
    assignment = walked.assignment
    node, step = assignment.source.node, assignment.step
    if walked.missing is not None or walked.link.kind in (GUARD, SKIP, RAISED):
        return False
    if (walked.is_filled_later and not assignment.source.terms) or _is_new_object(assignment):
        return True
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        return any(one.step.invocation.function.code.co_name == name for one in step.results)
    return isinstance(node, _PLAIN_SOURCES) or (node is None and assignment.target is not None)


def _is_new_object(assignment: Assignment) -> bool:
    return assignment.target is None and assignment.step.invocation.function.code.co_name == "__init__"


def _name_and_value(node: Node, part: WrongPart) -> tuple[str, str]:
    assignment, step = node.assignment, node.assignment.step
    target, source = assignment.target, assignment.source.node
    if node.link.kind in (GUARD, SKIP):
        has_outcome = step.entered is not None and isinstance(target, (ast.If, ast.While))
        if step.statement.is_for:
            return f"for {_source(target.target)} in {_source(source)}", ""
        return _source(source if step.statement.is_branch else target), str(step.entered) if has_outcome else ""
    if isinstance(target, ast.stmt):  # it raised an exception
        return _source(source or target), ""
    if type(target) is str:
        name = target
    elif _is_new_object(assignment):
        name = "self"
    elif target is None and (source is None or isinstance(source, ast.Constant) or len(_source(source)) > 50):
        name = _source(source) if assignment.seen is MISSING else f"{step.invocation.function.code.co_name}(…)"
    elif target is None or (assignment.seen is MISSING and isinstance(source, ast.Call)):
        name = _source(source)
    elif assignment.seen is MISSING and isinstance(step.statement.node, (ast.Assign, ast.AugAssign, ast.Delete)):
        name = _source(step.statement.node)
    else:
        name = _source(target)
    seen = assignment.seen
    if type(seen) is Identity:
        return name, assignment.text or f"<{name_of(seen.kind)}>"
    return name, "" if seen is MISSING else _describe(seen, part)


@cache
def _source(node: ast.AST | None) -> str:
    return "" if node is None else ast.unparse(node).partition("\n")[0][:300]


def _describe(value: Any, part: WrongPart) -> str:
    """A long text is shown from a word shortly before the wrong part, so that no secret is cut in two."""
    if type(value) is str and len(value) > _LONG_TEXT:
        before = value[: max(part.position_in(value) - _BEFORE_THE_PART, 0)]
        if word := re.search(r"[\s<>](?=[^\s<>]*$)", before[-200:]):
            return "…" + describe_value(value[len(before) - len(before[-200:]) + word.end() :])
    return describe_value(value)


def _note(node: Node) -> str:
    assignment, link = node.assignment, node.link
    if node.missing is not None:
        return _missing_key_note(assignment, *node.missing)
    if link.kind == RAISED or (isinstance(assignment.target, ast.stmt) and type(assignment.seen) is Identity):
        return f"raised {assignment.text}"
    if link.kind in (GUARD, SKIP) and (near := nearest_comparison(assignment.step))[0]:
        return f"{describe_value(near[1])} is nearly {describe_value(near[2])}"
    if link.kind == SKIP:
        what = {RAISE: "a raise", RETURN: "a return or yield", OUTPUT_CALL: "some output"}.get(
            link.about, f"an update of {link.about}"
        )
        return (
            f"so {what} was skipped" if not assignment.step.statement.is_for else f"had no items, so {what} was skipped"
        )
    if link.kind == EQUAL:
        return "matched by name or value, across a library"
    if link.kind == INSIDE:
        return "changes a library's object, which may be part of the value"
    if link.kind == OUTPUT:
        return "output that may have been read later"
    if isinstance(assignment.step.statement.node, FUNCTIONS):
        return "the parameter's default"
    if assignment.target is None and assignment.source.node is None and assignment.seen is None:
        return "it ended here, with nothing to return"
    return ""


def _missing_key_note(assignment: Assignment, place: int, missing: MissingKey) -> str:
    """The keys that are most like the missing one are always among those listed."""
    key, keys, count = missing
    shown = sorted(range(len(keys)), key=lambda number: -nearness(key, keys[number]))[:_MAX_KEYS]
    listed = ", ".join(describe_value(keys[number]) for number in sorted(shown))
    more = f" and {count - len(shown)} more" if count > len(shown) else ""
    lookup = assignment.step.statement.places[place].node
    subject = "" if lookup is assignment.source.node else f"{_source(lookup)} "
    outcome = "gave its default" if isinstance(lookup, ast.Call) else "found nothing"
    known = f"the keys are {listed}{more}" if keys else "there are no keys"
    return f"{subject}{outcome} for {describe_value(key)}; {known}"
