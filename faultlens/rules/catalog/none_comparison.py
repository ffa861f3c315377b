import ast
from collections.abc import Iterator
from functools import partial
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import last_name
from faultlens.rules.model.builtin_types import has_builtin_type
from faultlens.rules.model.module import SourceModule
from faultlens.rules.rule import Example, Problem, Rewrite, Rule

# In an ORM's query, `column == None` builds `IS NULL`, and `is` would break it.
_QUERY_BUILDERS = frozenset({"filter", "where", "having", "and_", "or_", "not_", "outerjoin", "join"})


def check(module: SourceModule) -> Iterator[Problem]:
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
            fix = Rewrite(title=f"Use `{correct}`", safe=has_builtin_type(module, operand), edits=edits)
            message = f"Compare with `None` using `{correct}`, not `{wrong}`"
            yield Problem(comparison, message, fix if _can_rewrite(module, comparison, operand) else None)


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


RULE = Rule(
    name="none-comparison",
    severity="warning",
    summary="`None` is compared with `==` or `!=`.",
    explanation="""
        `==` asks the other operand, which can answer anything: a NumPy array gives an array. `is` asks what was
        meant. A column that is compared inside an ORM call such as `filter` or `where` is left alone.

        The fix is safe where the operand is known, or annotated, to have a built-in type. Otherwise it is unsafe,
        because the operand may define `__eq__`.
    """,
    check=check,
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
