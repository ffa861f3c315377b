"""The rule for `== None` and `!= None`."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import last_name
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectRule, Rewrite, TentativeProblem
from faultlens.rules.source.builtin_types import MAKERS, BuiltinTypes
from faultlens.rules.source.module import SourceModule

# In an ORM's query, `column == None` builds `IS NULL`, and `is` would break it.
_QUERY_BUILDERS = frozenset({"filter", "where", "having", "and_", "or_", "not_", "outerjoin", "join"})
_MAY_BE_BUILT_IN = re.compile(
    r"(?i)(?:str|text|bytes|array|int|float|complex|list|dict|set|tuple|counter|enum|flag|\?)$"
)


def check(module: SourceModule) -> Iterator[Problem]:
    types = BuiltinTypes(module)
    for comparison in module.nodes(ast.Compare):
        for position, operator in enumerate(comparison.ops):
            if type(operator) not in (ast.Eq, ast.NotEq):
                continue
            left, right = [comparison.left, *comparison.comparators][position : position + 2]
            if not (_is_none(left) or _is_none(right)):
                continue
            operand = left if _is_none(right) else right
            if _is_in_a_query(module, comparison, operand):
                continue
            wrong, correct = ("==", "is") if isinstance(operator, ast.Eq) else ("!=", "is not")
            edits = partial(_edits, module, comparison, position)
            risk = "" if types.is_sure(operand) else "the operand may be of a class that defines `==`"
            fix = Rewrite(title=f"Use `{correct}`", safe=not risk, reason=risk, edits=edits)
            message = f"Compare with `None` using `{correct}`, not `{wrong}`"
            yield TentativeProblem(
                comparison, message, fix if _can_rewrite(module, comparison, operand) else None, wrong
            )


def risk_of_fix(program: Program, path: str, operator: str) -> str:
    """A subclass fits an annotation such as `str`, and yet may say that it equals None."""
    if replaced := program.injected.intersection(name.rpartition(".")[2] for name in MAKERS):
        return f"the project may replace `{min(replaced)}`"
    for cls in program.classes_with_equality:
        if any(map(_MAY_BE_BUILT_IN.search, program.index.hierarchy.foreign_bases(cls))):
            return f"the operand may be a `{cls.short_name}` ({cls.path}:{cls.line}), which defines its own equality"
    return ""


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _is_in_a_query(module: SourceModule, comparison: ast.Compare, operand: ast.expr) -> bool:
    holder = module.parent(comparison)
    while isinstance(holder, ast.BinOp):
        holder = module.parent(holder)
    return isinstance(operand, ast.Attribute) and isinstance(holder, ast.Call) and last_name(holder) in _QUERY_BUILDERS


def _can_rewrite(module: SourceModule, comparison: ast.Compare, operand: ast.expr) -> bool:
    """`is` with a literal draws a SyntaxWarning; and an f-string may print its own source."""
    is_literal = not _is_none(operand) and not any(isinstance(node, ast.Name) for node in ast.walk(operand))
    return not is_literal and not any(isinstance(node, ast.JoinedStr) for node in module.ancestors(comparison))


def _edits(module: SourceModule, comparison: ast.Compare, position: int) -> list[Edit]:
    import libcst as cst

    def spaced(whitespace: Any) -> Any:
        return cst.SimpleWhitespace(" ") if whitespace.empty else whitespace

    def with_identity(node: Any) -> Any:
        old = node.comparisons[position].operator
        kind = cst.Is if isinstance(old, cst.Equal) else cst.IsNot
        new = kind(whitespace_before=spaced(old.whitespace_before), whitespace_after=spaced(old.whitespace_after))
        targets = list(node.comparisons)
        targets[position] = targets[position].with_changes(operator=new)
        return node.with_changes(comparisons=targets)

    return [module.rewrite(comparison, with_identity)]


RULE = ProjectRule(
    name="none-comparison",
    severity="warning",
    summary="`None` is compared with `==` or `!=`.",
    explanation="""
        `==` asks the other operand, which can answer anything: a NumPy array gives an array. `is` asks what was
        meant. A column that is compared inside an ORM call such as `filter` or `where` is left alone.

        The fix is safe where the operand is known, or annotated, to have a built-in type, and no class of the project
        both derives from such a type and defines `==` or `!=`.
    """,
    check=check,
    risk_of_fix=risk_of_fix,
    twins=("E711",),
    examples=[
        Example(
            """
            def greet(name: str | None):
                return "Hello" if name == None else f"Hello, {name}"  # flagged
            """,
            fixed="""
            def greet(name: str | None):
                return "Hello" if name is None else f"Hello, {name}"
            """,
        ),
        Example("""
            def unpaid(session, Order):
                return session.query(Order).filter(Order.paid_at == None)
        """),
    ],
)
