"""The rule for a copy that was pasted and not changed."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from faultlens.engine.syntax.nodes import dotted
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import same_code
from faultlens.rules.source.module import SourceModule

_MAY_VARY = (ast.Call, ast.NamedExpr, ast.Await, ast.Yield)
_ORDERINGS = (ast.Lt, ast.Gt, ast.LtE, ast.GtE, ast.Eq)


def check(module: SourceModule) -> Iterator[Problem]:
    for display in module.nodes(ast.Dict):
        yield from _repeated_keys(display)
    for branch in module.nodes(ast.If):
        if _next_branch(branch) and _next_branch(module.parent(branch)) is not branch:
            tests = [branch.test]
            while following := _next_branch(branch):
                tests.append((branch := following).test)
            for first, copy in _repeats(module, tests):
                yield Problem(copy, f"Line {first.lineno} has tested this already, so this branch never runs")
    if module.is_test:  # tests try an object against itself
        return
    for choice in module.nodes(ast.BoolOp):
        # `a and a or b` is an old way to write a conditional expression.
        is_conditional = isinstance(choice.op, ast.And) and isinstance(module.parent(choice), ast.BoolOp)
        for _, copy in () if is_conditional and len(choice.values) == 2 else _repeats(module, choice.values):
            yield Problem(copy, "The same operand stands twice in this condition")
    for node in module.nodes(ast.Compare):
        # `x == x` on a plain name, and `!=` on an item too, is a test for NaN.
        if isinstance(node.left, ast.Subscript) and isinstance(node.ops[0], ast.NotEq):
            continue
        is_comparable = isinstance(node.left, ast.Attribute | ast.Subscript) and isinstance(node.ops[0], _ORDERINGS)
        if is_comparable and any(_repeats(module, [node.left, node.comparators[0]])):
            yield Problem(node, f"`{module.segment(node.left)}` is compared with itself")


def _next_branch(node: Any) -> ast.If | None:
    is_chained = type(node) is ast.If and len(node.orelse) == 1 and type(node.orelse[0]) is ast.If
    return node.orelse[0] if is_chained else None


def _repeats(module: SourceModule, nodes: Sequence[ast.expr]) -> Iterator[tuple[ast.expr, ast.expr]]:
    seen: dict[str, ast.expr] = {}
    for node in nodes:
        first = seen.setdefault(module.segment(node), node)
        if (
            first is not node
            and not isinstance(node, ast.Constant)
            and not any(isinstance(part, _MAY_VARY) for part in ast.walk(node))
        ):
            yield first, node


def _repeated_keys(display: ast.Dict) -> Iterator[Problem]:
    seen: dict[object, tuple[ast.expr, ast.expr]] = {}
    for key, value in zip(display.keys, display.values, strict=True):
        identity = (type(key.value), key.value) if isinstance(key, ast.Constant) else dotted(key)
        if key is not None and identity is not None:
            if identity in seen and not same_code(seen[identity][1], value):
                yield Problem(key, f"This key is on line {seen[identity][0].lineno} too, whose value is lost")
            seen[identity] = key, value


RULE = Rule(
    name="repeated-code",
    severity="warning",
    summary="A key, a condition or an operand stands twice, where another was probably meant.",
    explanation="""
        It is the usual trace of a line that was copied and not changed. A dictionary keeps only the last value of a
        key, an `elif` that repeats a condition never runs, and `a.x == a.x` is always true.
    """,
    check=check,
    twins=("F601", "F602", "PLR0124"),
    examples=[
        Example("""
            def is_inside(point, box):
                return point.x >= box.left and point.x >= box.left  # flagged

            RATES = {"DE": 19, "FR": 20, "DE": 25}  # flagged
        """),
        Example("""
            def skip_two(stream, value):
                return stream.read(1) and stream.read(1) and value == value
        """),
    ],
)
