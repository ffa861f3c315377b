"""Wrong operators, operands in the wrong order, and operands too many."""

import ast
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.repair.mutations.site import EditSite, Mutation, change, removal
from faultlens.repair.parsed_source import NOT, OPERATORS, TUPLE

_COMPARISONS: dict[type, dict[str, float]] = {
    ast.Lt: {"<=": 1.0, ">": 0.8, ">=": 0.4, "==": 0.25, "!=": 0.2},
    ast.LtE: {"<": 1.0, ">=": 0.6, ">": 0.4, "==": 0.25, "!=": 0.15},
    ast.Gt: {">=": 1.0, "<": 0.8, "<=": 0.4, "==": 0.25, "!=": 0.2},
    ast.GtE: {">": 1.0, "<=": 0.6, "<": 0.4, "==": 0.25, "!=": 0.15},
    ast.Eq: {"!=": 0.9, "<=": 0.3, ">=": 0.3, "<": 0.2, ">": 0.2, "in": 0.08, "is": 0.03},
    ast.NotEq: {"==": 0.9, "<": 0.25, ">": 0.25, "<=": 0.15, ">=": 0.15, "not in": 0.08, "is not": 0.03},
    ast.Is: {"is not": 0.8, "==": 0.4},
    ast.IsNot: {"is": 0.8, "!=": 0.4},
    ast.In: {"not in": 0.8, "==": 0.15},
    ast.NotIn: {"in": 0.8, "!=": 0.15},
}
_ARITHMETIC: dict[str, dict[str, float]] = {
    "+": {"-": 0.8, "*": 0.4, "%": 0.08, "//": 0.08, "/": 0.08},
    "-": {"+": 0.8, "*": 0.15, "%": 0.15, "//": 0.15, "/": 0.12},
    "*": {"+": 0.5, "/": 0.3, "**": 0.3, "//": 0.2, "-": 0.15, "%": 0.1},
    "/": {"//": 0.8, "*": 0.5, "%": 0.25, "-": 0.1, "+": 0.1},
    "//": {"/": 0.8, "%": 0.5, "*": 0.25, "-": 0.1},
    "%": {"//": 0.5, "/": 0.25, "*": 0.1, "-": 0.1},
    "**": {"*": 0.6, "+": 0.1},
    "&": {"|": 0.7, "^": 0.4},
    "|": {"&": 0.7, "^": 0.4},
    "^": {"&": 0.6, "|": 0.6, "**": 0.4},
    "<<": {">>": 0.7},
    ">>": {"<<": 0.7},
}
_MAX_REORDERED = 5


def mutations(site: EditSite) -> Iterator[Mutation]:
    yield from _assignment(site)
    for node in site.expressions:
        yield from _other_operators(site, node)
        yield from _other_orders(site, node)
        yield from _fewer_operands(site, node)


def _assignment(site: EditSite) -> Iterator[Mutation]:
    node, text = site.node, site.text
    if isinstance(node, ast.AugAssign):
        for symbol, weight in {**_ARITHMETIC.get(OPERATORS[type(node.op)][0], {}), "": 0.3}.items():
            yield change("Change an operator", weight, text.between(node.target, node.value, f"{symbol}="))
    elif isinstance(node, ast.Assign) and len(node.targets) == 1 and not isinstance(node.targets[0], ast.Tuple):
        if site.context.kind(node.value) == "truth":
            return
        in_loop = site.context.loops_around(node)
        for symbol, weight in {"+=": 0.4, "-=": 0.08, "*=": 0.08}.items():
            edit = text.between(node.targets[0], node.value, symbol)
            yield change("Change an operator", weight * (1 if in_loop else 0.1), edit)


def _other_operators(site: EditSite, node: Any) -> Iterator[Mutation]:
    text = site.text
    if isinstance(node, ast.Compare):
        for operator, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            is_ordered = "text" not in (site.context.kind(left), site.context.kind(right))
            for symbol, weight in _COMPARISONS[type(operator)].items():
                weight *= 1 if is_ordered or symbol[0] not in "<>" else 0.2
                yield change("Change a comparison", weight, text.between(left, right, symbol))
    elif isinstance(node, ast.BinOp):
        likelihood = 1.0 if site.context.kind(node) in ("number", None) else 0.2
        for symbol, weight in _ARITHMETIC.get(OPERATORS[type(node.op)][0], {}).items():
            yield change("Change an operator", weight * likelihood, text.between(node.left, node.right, symbol))
        yield from _regrouped(site, node)
    elif isinstance(node, ast.BoolOp):
        other = "or" if isinstance(node.op, ast.And) else "and"
        edits = [text.between(left, right, other) for left, right in pairwise(node.values)]
        yield change("Change an operator", 0.9, *edits)
        yield from (change("Change an operator", 0.4, edit) for edit in edits)
        for value in node.values:
            if not isinstance(value, ast.Compare | ast.UnaryOp):
                yield change("Negate a condition", 0.3, text.put(value, f"not {text.operand(value, NOT)}"))
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant):
        title = "Negate a condition" if isinstance(node.op, ast.Not) else "Change a sign"
        yield change(title, 0.6, text.put(node, text.of(node.operand)))


def _regrouped(site: EditSite, node: ast.BinOp) -> Iterator[Mutation]:
    """`a + b * c` becomes `(a + b) * c`, and the reverse."""
    text = site.text
    for inner, outer in ((node.left, node.right), (node.right, node.left)):
        if isinstance(inner, ast.BinOp):
            first, last = (inner.right, outer) if inner is node.left else (outer, inner.left)
            start, end = text.start(first), text.end(last)
            code = text.source.text[start:end]
            if code.count("(") == code.count(")"):
                yield change("Move brackets", 0.12, Edit(start, end, f"({code})"))
            start, end = text.start(inner), text.end(inner)
            if text.source.text[start - 1] + text.source.text[end : end + 1] == "()":
                yield change("Move brackets", 0.12, Edit(start - 1, end + 1, text.of(inner)))


def _other_orders(site: EditSite, node: Any) -> Iterator[Mutation]:
    text, weight = site.text, 0.5
    parts: list[Any] = []
    match node:
        case ast.BinOp(op=ast.Add() | ast.Mult()):
            parts = [] if site.context.kind(node) == "number" else [node.left, node.right]
        case ast.BinOp():
            parts, weight = [node.left, node.right], 0.7
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            parts = [node.left, node.comparators[0]]
        case ast.BoolOp():
            parts, weight = node.values, 0.05
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.Slice(lower=ast.expr(), upper=ast.expr()):
            parts = [node.lower, node.upper]
        case ast.Subscript(value=ast.Subscript(slice=first)):
            parts = [first, node.slice]
        case ast.Call():
            parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        case ast.Tuple() | ast.List():
            parts = node.elts
    parts = [part for part in parts if not isinstance(part, ast.Slice | ast.Starred)]
    for one, other in combinations(parts, 2) if len(parts) <= _MAX_REORDERED else pairwise(parts):
        edits = text.put(one, text.of(other)), text.put(other, text.of(one))
        yield change("Swap two values", weight * 2 / len(parts), *edits)


def _fewer_operands(site: EditSite, node: Any) -> Iterator[Mutation]:
    text = site.text
    match node:
        case ast.BinOp():
            for kept, weight in ((node.left, 0.6), (node.right, 0.3)):
                is_offset = kept is node.left and isinstance(node.right, ast.Constant)
                yield Mutation("Drop a term", weight, (text.put(node, text.of(kept)),), removes=not is_offset)
            if isinstance(node.left, ast.BinOp):
                yield removal("Drop a term", 0.15, Edit(text.start(node.left.right), text.start(node.right), ""))
        case ast.BoolOp():
            word, level = OPERATORS[type(node.op)]
            for dropped in node.values:
                kept_values = [value for value in node.values if value is not dropped]
                codes = [text.operand(value, level if len(kept_values) > 1 else TUPLE) for value in kept_values]
                yield removal("Drop a condition", 0.5, text.put(node, f" {word} ".join(codes)))
        case ast.IfExp():
            for kept in (node.body, node.orelse):
                yield removal("Drop a condition", 0.15, text.put(node, text.of(kept)))
        case ast.Subscript(ctx=ast.Load()):
            weight = 0.4 if isinstance(node.slice, ast.Slice) else 0.1
            yield removal("Drop a subscript", weight, text.put(node, text.of(node.value)))
        case ast.Tuple(ctx=ast.Load()) | ast.List(ctx=ast.Load()) | ast.Set() if len(node.elts) > 1:
            for edit in without_each(site, node.elts):
                yield removal("Drop an element", 0.15, edit)


def without_each(site: EditSite, items: list[Any]) -> Iterator[Edit]:
    """For each item of a list with commas, the edit that takes it out."""
    text = site.text
    for item, following in pairwise(items):
        yield Edit(text.start(item), text.start(following), "")
    yield Edit(text.end(items[-2]) if len(items) > 1 else text.start(items[0]), text.end(items[-1]), "")
