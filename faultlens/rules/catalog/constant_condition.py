"""The rule for a comparison that always has the same result."""

import ast
from collections.abc import Iterator

from faultlens.engine.syntax.nodes import dotted, text_of
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import same_code
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.module import SourceModule

_NEVER_EQUAL = ({int, float, bool}, {str}, {bytes}, {list}, {tuple}, {dict})  # no value of one equals one of another
_TEXT_METHODS = frozenset({"lower", "upper", "strip"})


def check(module: SourceModule) -> Iterator[Problem]:
    for node in module.nodes(ast.Assert):
        if isinstance(node.test, ast.Tuple) and node.test.elts:
            yield Problem(node.test, "This asserts a tuple, which is always true; take the brackets away")
    for choice in module.nodes(ast.BoolOp):
        if message := _fault_of_choice(module, choice):
            yield Problem(choice, message)
    for comparison in () if module.is_test else module.nodes(ast.Compare):
        if len(comparison.ops) == 1 and (message := _fault_of_comparison(module, comparison)):
            yield Problem(comparison, message)


def _fault_of_choice(module: SourceModule, choice: ast.BoolOp) -> str | None:
    first, second = choice.values[:2]
    if not isinstance(first, ast.Compare) or not isinstance(first.comparators[0], ast.Constant):
        return None
    is_or = isinstance(choice.op, ast.Or)
    is_tested = getattr(module.parent(choice), "test", None) is choice
    if is_or and is_tested and text_of(second) and type(first.comparators[0].value) is str:
        return f"`or {module.segment(second)}` is always true: it is not compared with anything. Use `in`"
    if not (isinstance(second, ast.Compare) and isinstance(second.comparators[0], ast.Constant)):
        return None
    wanted = [ast.NotEq if is_or else ast.Eq]
    are_alike = [*map(type, first.ops)] == [*map(type, second.ops)] == wanted and same_code(first.left, second.left)
    values = first.comparators[0].value, second.comparators[0].value
    differ = values[0] != values[1] and repr(values) != "(0.0, 1.0)"  # an old test for NaN
    if are_alike and differ and not any(isinstance(node, ast.Call) for node in ast.walk(first.left)):
        return f"`{module.segment(first.left)}` cannot have both values, so this is always {str(is_or).lower()}"
    return None


def _fault_of_comparison(module: SourceModule, node: ast.Compare) -> str | None:
    left, right, operator = node.left, node.comparators[0], type(node.ops[0])
    called = module.named_calls.get(left)
    if called == "builtins.len" and operator is ast.Lt and getattr(right, "value", None) == 0:
        return "A length is never below 0"
    if operator not in (ast.Eq, ast.NotEq):
        return None
    if called == "builtins.type" and text_of(right):
        return "A type never equals a string; use `isinstance`"
    if (
        isinstance(left, ast.Attribute)
        and left.attr in _TEXT_METHODS
        and text_of(right)
        and dotted(left.value) != "self"
    ):
        return f"`{left.attr}` is not called, and a method never equals a string"
    if module.qualified_name(right) in ("math.nan", "numpy.nan", "numpy.NaN"):
        return "Nothing equals NaN, not even NaN; use `isnan`"
    types = exact_types(module)
    if (one := types.of(left)) and (other := types.of(right)):
        groups = [group for group in _NEVER_EQUAL if one in group or other in group]
        if len(groups) == 2:
            return f"`{one.__name__}` never equals `{other.__name__}`"
    return None


RULE = Rule(
    name="constant-condition",
    severity="warning",
    summary="A comparison has the same result whatever the values are.",
    explanation="""
        It compares values of types that are never equal, asks for two values at once, or has an `or` with a bare
        string. So one branch never runs. An `assert` of a tuple is reported too, since it never fails.
    """,
    check=check,
    twins=("F631", "SIM222", "PLW0177"),
    examples=[
        Example("""
            def is_yes(answer, line):
                if answer == "y" or "yes":  # flagged
                    return True
                fields = str(line).split()
                return fields == "yes"  # flagged
        """),
        Example("""
            def is_yes(answer, default):
                return answer in ("y", "yes") or default == "y"
        """),
    ],
)
