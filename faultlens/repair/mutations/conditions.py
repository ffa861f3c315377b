"""Conditions that are wrong, incomplete or missing, and guards for `None` and emptiness."""

import ast
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.errors import EMPTY, raising
from faultlens.repair.mutations.site import EditSite, Mutation, change, removal, special_case
from faultlens.repair.mutations.statements import can_be_indented, in_a_block, insert_before
from faultlens.repair.parsed_source import AND, NOT, OR

_MAX_SUBJECTS = 5
_ERRORS_OF_NONE = {"TypeError", "AttributeError"}
_ERRORS_OF_EMPTINESS = {"IndexError", "ValueError", "ZeroDivisionError", "StopIteration", "KeyError"}
COMPARING = frozenset({"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"})


def mutations(site: EditSite) -> Iterator[Mutation]:
    for node in site.conditions:
        yield from _changed(site, node)
        yield from _extended(site, node)
    for node in site.expressions:
        for loop in getattr(node, "generators", ()):
            yield from _filters(site, loop)
    if site.statement.function and isinstance(site.node, ast.stmt) and site.text.has_own_lines(site.node):
        yield from _guards(site)
    if site.clues.errors & _ERRORS_OF_NONE:
        for node in site.values:
            if isinstance(node, ast.Name | ast.Attribute | ast.Call) and not isinstance(site.parent(node), ast.BoolOp):
                kind = site.context.kind(node)
                for empty in [EMPTY[kind]] if kind else ["0", '""', "[]", "{}"]:
                    code = f"{site.text.operand(node, OR)} or {empty}"
                    yield special_case("Allow for None", 0.1, site.subject_of(code), site.text.put(node, code))


def _changed(site: EditSite, node: Any) -> Iterator[Mutation]:
    text = site.text
    if not isinstance(node, ast.Compare | ast.UnaryOp):
        yield change("Negate a condition", 0.6, text.put(node, f"not {text.operand(node, NOT)}"))
    for part in node.values if isinstance(node, ast.BoolOp) else [node]:
        match part:
            case ast.Name() | ast.Attribute() | ast.Subscript():
                yield change("Test for None, not emptiness", 0.6, text.put(part, f"{text.of(part)} is not None"))
            case ast.UnaryOp(op=ast.Not(), operand=ast.Name() | ast.Attribute() | ast.Subscript()):
                yield change("Test for None, not emptiness", 0.6, text.put(part, f"{text.of(part.operand)} is None"))
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant(value=None)]):
                subject = text.operand(part.left, NOT)
                code = f"not {subject}" if isinstance(part.ops[0], ast.Is) else subject
                yield change("Test for emptiness, not None", 0.4, text.put(part, code))


def _subjects(site: EditSite, place: Any) -> dict[str, float]:
    """The values that a new condition may test: those that the statement reads come first."""
    read = [node for node in site.values if isinstance(node, ast.Name | ast.Attribute)]
    variables = site.context.variables(place)
    codes = [code for code in map(site.text.of, read) if code.partition(".")[0] in (*variables, "self")]
    return dict.fromkeys(variables[:_MAX_SUBJECTS], 0.4) | dict.fromkeys(codes[:_MAX_SUBJECTS], 1.0)


def _premises(site: EditSite, place: Any) -> dict[str, float]:
    context, subjects = site.context, _subjects(site, place)
    found: dict[str, float] = {}
    for code, weight in subjects.items():
        found |= {code: weight, f"not {code}": 0.6 * weight}
        if context.kind_of_name(code) == "number":
            found |= {f"{code} {test}": 0.5 * weight for test in ("> 0", "< 0", ">= 0", "> 1")}
        else:
            found |= {f"{code} is not None": 0.8 * weight, f"{code} is None": 0.5 * weight}
    for one, other in combinations([code for code in subjects if code.isidentifier()][:4], 2):
        kinds = context.kind_of_name(one), context.kind_of_name(other)
        if kinds.count("collection") == 1:
            whole, part = (one, other) if kinds[0] == "collection" else (other, one)
            found |= {f"{part} in {whole}": 0.3, f"{part} not in {whole}": 0.4, f"{part} < len({whole})": 0.3}
        else:
            found |= {f"{one} {test} {other}": 0.4 * context.fit(*kinds) for test in ("==", "!=", "<", ">")}
    for node in site.values:
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice | ast.Constant):
            whole, part = site.text.of(node.value), site.text.of(node.slice)
            found[f"{part} in {whole}"] = 4.0 if "KeyError" in site.clues.errors else 0.2
            found[f"{part} < len({whole})"] = 4.0 if "IndexError" in site.clues.errors else 0.2
    unset = context.locals.difference(context.variables(place), ("self", "cls"))
    elsewhere = [site.text.of(node) for node in context.nodes if isinstance(node, ast.Compare)]
    return found | {code: 0.5 for code in elsewhere[:8] if unset.isdisjoint(WORD.findall(code)) and "\n" not in code}


def _extended(site: EditSite, node: Any) -> Iterator[Mutation]:
    text = site.text
    for premise, weight in _premises(site, node).items():
        if premise != text.of(node):
            stricter, looser = f"{premise} and {text.operand(node, AND)}", f"{premise} or {text.operand(node, OR)}"
            yield special_case("Add a condition", 0.06 * weight, site.subject_of(premise), text.put(node, stricter))
            yield special_case("Add a condition", 0.04 * weight, site.subject_of(premise), text.put(node, looser))


def _filters(site: EditSite, loop: ast.comprehension) -> Iterator[Mutation]:
    text, end = site.text, site.text.end(loop.iter)
    if loop.ifs:
        yield removal("Drop a condition", 0.2, Edit(end, text.end(loop.ifs[-1]), ""))
    elif isinstance(loop.target, ast.Name):
        for test in ("", " is not None", " > 0"):
            yield change("Add a condition", 0.05, Edit(end, end, f" if {loop.target.id}{test}"))


def _guards(site: EditSite) -> Iterator[Mutation]:
    node, text, errors = site.node, site.text, site.clues.errors
    if text.of(node).startswith("elif"):
        return
    step = text.indent_step
    is_first = node in getattr(site.parent(node), "body", ())[:2] and site.statement.parent is site.statement.function
    for subject, relevance in _subjects(site, node).items():
        for test, raised in ((f"{subject} is None", _ERRORS_OF_NONE), (f"not {subject}", _ERRORS_OF_EMPTINESS)):
            likelihood = 0.3 if errors & raised else 0.03 if is_first else 0.008
            for leave, weight in exits(site, test).items():
                edit = insert_before(site, node, [f"if {test}:", step + leave])
                yield special_case("Add a guard", likelihood * relevance * weight, site.subject_of(test), edit)
    is_simple = isinstance(
        node, ast.Expr | ast.AugAssign | ast.Assign | ast.Raise | ast.Break | ast.Continue | ast.Delete
    )
    if is_simple and can_be_indented(node):
        for premise, weight in _premises(site, node).items():
            edit = in_a_block(site, node, f"if {premise}:")
            usual = 0.015 if isinstance(node, ast.Assign) else 0.06
            yield special_case("Add a condition", usual * weight, site.subject_of(premise), edit)


def exits(site: EditSite, test: str) -> dict[str, float]:
    """The statements with which a guard may leave."""
    found = {f"return {code}".strip(): weight for code, weight in _results(site).items()}
    subject = next((word for word in WORD.findall(test) if word in site.at_hand and word != "self"), None)
    if subject and "return" not in found:
        found[f"return {subject}"] = 0.5
    if getattr(site.context.node, "name", "") in COMPARING:
        found["return NotImplemented"] = 3.0
    if site.context.loops_around(site.node):
        found = {"continue": 1.5, "break": 0.7} | {code: weight / 3 for code, weight in found.items()}
    return found | dict.fromkeys(raising(site, subject), 3.0)


def _results(site: EditSite) -> dict[str, float]:
    """What an early return may give: the function's own constant results, and the empty value of its kind."""
    returned = [node.value for node in site.context.nodes if isinstance(node, ast.Return) and node.value]
    if not returned:
        return {"": 1.0}
    options = {"None": 0.8} | dict.fromkeys([*EMPTY.values(), "True"], 0.25)
    options |= {EMPTY[kind]: 1.0 for kind in map(site.context.kind, returned) if kind}
    return options | {site.text.of(node): 1.0 for node in returned if isinstance(node, ast.Constant)}
