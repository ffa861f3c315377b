"""The rule for a statement that can never run."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from faultlens.engine.syntax.nodes import FUNCTIONS, is_docstring, last_name
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.exits import FALLS_THROUGH, Exits
from faultlens.rules.source.module import SourceModule

_KEYWORDS = {ast.Return: "return", ast.Raise: "raise", ast.Break: "break", ast.Continue: "continue"}
_KNOWN = re.compile(
    r"#.*(?:reach|never|no ?cover|should ?n|can ?n?.t happen|impossible|just in case|todo|xxx)", re.IGNORECASE
)


def check(module: SourceModule) -> Iterator[Problem]:
    exits = Exits(module)
    for block in _blocks(module):
        for position, (statement, following) in enumerate(pairwise(block), 1):
            if FALLS_THROUGH not in exits.of(statement):
                if not _is_deliberate(module, statement, block[position:]):
                    yield Problem(following, f"This code can never run: {_reason(statement)}")
                break


def _blocks(module: SourceModule) -> Iterator[list[ast.stmt]]:
    """Those with more than one statement."""
    for kind, nodes in list(module.walk.by_type.items()):
        for part in ("body", "orelse", "finalbody"):
            if part in getattr(kind, "_fields", ()) and not issubclass(kind, ast.expr):
                yield from [block for node in nodes if len(block := getattr(node, part)) > 1]


def _is_deliberate(module: SourceModule, end: ast.stmt, rest: list[ast.stmt]) -> bool:
    """A `yield` that only makes the function a generator, or a statement that says "this cannot happen"."""
    if isinstance(end, ast.Raise) and last_name(end.exc) == "NotImplementedError":  # the rest is kept for later
        return True
    function = module.parent(end)
    is_switched_off = isinstance(end, ast.Return) and isinstance(function, FUNCTIONS)
    if is_switched_off and all(map(is_docstring, function.body[: module.place(end)[1]])):
        return True  # a `return` before all else
    first = rest[0]
    value = getattr(first, "value", None)
    disables_its_block = isinstance(end, ast.Raise) and (module.is_test or module.place(end)[1] == 0)
    if disables_its_block or _is_explained(module, end, first):
        return True
    if isinstance(first, ast.Expr) and isinstance(value, ast.Yield | ast.YieldFrom):
        scope = module.scope(first)
        yields = [node for node in module.nodes(ast.Yield) + module.nodes(ast.YieldFrom) if module.scope(node) is scope]
        return len(yields) == 1 or value.value is None
    if isinstance(first, ast.Expr) and (isinstance(value, ast.Constant) or last_name(value) == "assert_never"):
        return len(rest) == 1 or _is_deliberate(module, end, rest[1:])
    if isinstance(first, ast.Assert):
        return isinstance(first.test, ast.Constant) and not first.test.value
    # Type checkers and other linters ask for these after a loop, or after a call that exits.
    is_closing = isinstance(first, ast.Raise) or (isinstance(end, ast.Expr | ast.While) and type(first) in _KEYWORDS)
    if is_closing and type(end) not in _KEYWORDS:
        return len(rest) == 1
    return isinstance(first, ast.Pass) and len(rest) == 1


def _is_explained(module: SourceModule, end: ast.stmt, first: ast.stmt) -> bool:
    """A comment between the two, or beside one of them, shows that the author knows."""
    lines = module.source.lines[(end.end_lineno or 1) - 1 : first.lineno]
    return any(_KNOWN.search(line) for line in lines)


def _reason(statement: ast.stmt) -> str:
    if keyword := _KEYWORDS.get(type(statement)):
        return f"it follows `{keyword}`"
    if isinstance(statement, ast.Expr):
        return "the call above it ends the process"
    if isinstance(statement, ast.While | ast.For | ast.AsyncFor):
        return "control never passes the end of the loop above it"
    return "every branch above it returns, raises or jumps"


RULE = Rule(
    name="unreachable-code",
    severity="warning",
    summary="A statement can never run.",
    explanation="""
        It follows `return`, `raise`, `break`, `continue` or `sys.exit`, an endless loop, or a statement whose
        branches all leave. Often the indentation is wrong, or an early return was left in. The first such statement
        of a block is reported.

        What looks meant is left alone: code that waits behind `raise NotImplementedError`, behind a `raise` at the
        start of its block or a `return` at the start of its function; code whose comment says that it is never
        reached; a `yield` that only makes a generator; `assert False`; and a closing `raise`.
    """,
    check=check,
    examples=[
        Example("""
            def save(order, database):
                database.add(order)
                return order.id
                database.commit()  # flagged
        """),
        Example("""
            def nothing():
                return
                yield
        """),
    ],
)
