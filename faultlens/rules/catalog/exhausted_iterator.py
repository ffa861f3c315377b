"""The rule for an iterator that is walked after it has been used up."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import COMPREHENSIONS
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import statements_in, surely_reached
from faultlens.rules.source.module import SourceModule, begins, holds

_MAKE_ITERATORS = frozenset(f"builtins.{name}" for name in ("map", "filter", "zip", "reversed", "enumerate"))
_USE_UP = frozenset(f"builtins.{name}" for name in ("list", "tuple", "set", "dict", "sorted", "sum", "min", "max"))


def check(module: SourceModule) -> Iterator[Problem]:
    calls = [call for call, name in module.named_calls.items() if name in _MAKE_ITERATORS]
    for made in () if module.is_test else (*module.nodes(ast.GeneratorExp), *calls):
        statement = module.parent(made)
        target = statement.targets[0] if isinstance(statement, ast.Assign) else None
        if (
            isinstance(target, ast.Name)
            and module.scope(target).kind == "function"
            and len(module.bindings(target)) == 1
        ):
            walks = sorted((read for read in module.reads(target.id, target) if _uses_up(module, read)), key=begins)
            if walks and (problem := _second_walk(module, statement, walks)):
                yield problem


def _uses_up(module: SourceModule, read: ast.Name) -> bool:
    parent = module.parent(read)
    if isinstance(parent, ast.Call):
        is_joined = isinstance(parent.func, ast.Attribute) and parent.func.attr == "join"
        return parent.args == [read] and (is_joined or module.named_calls.get(parent) in _USE_UP)
    if isinstance(parent, ast.For):
        return not any(isinstance(one, ast.Break | ast.Return) for one in statements_in(parent.body))
    return (
        isinstance(parent, ast.comprehension)
        and parent.iter is read
        and type(module.parent(parent)) is not ast.GeneratorExp
    )


def _second_walk(module: SourceModule, made: ast.stmt, walks: list[ast.Name]) -> Problem | None:
    first = walks[0]
    loop: Any
    for loop in module.ancestors(first):
        if holds(loop, made) if hasattr(loop, "lineno") else False:
            break
        is_repeated = isinstance(loop, ast.For) and surely_reached(module, first, loop.body)
        is_repeated |= isinstance(loop, COMPREHENSIONS) and module.scope(first) is module.walk.opened[loop]
        if is_repeated and not any(
            isinstance(one, ast.Break | ast.Return) for one in statements_in(getattr(loop, "body", ()))
        ):
            return Problem(
                first, f"`{first.id}` is an iterator, and is empty after the first round of line {loop.lineno}"
            )
    block, position = module.place(module.statement(first))
    later = [read for read in walks[1:] if any(holds(statement, read) for statement in block[position + 1 :])]
    if later and surely_reached(module, first, block, position):
        return Problem(later[0], f"`{first.id}` is an iterator, and line {first.lineno} has used it up")
    return None


RULE = Rule(
    name="exhausted-iterator",
    severity="error",
    summary="A generator, `map`, `filter` or `zip` is walked a second time.",
    explanation="""
        It gives its items once. A second loop over it finds nothing, and raises no error. Make a list of it first.
    """,
    check=check,
    twins=("B031",),
    examples=[
        Example("""
            def average(lines):
                prices = map(float, lines)
                total = sum(prices)
                return total / len(list(prices))  # flagged
        """),
        Example("""
            def rest(lines):
                rows = map(str.strip, lines)
                for row in rows:
                    if not row:
                        break
                return list(rows)
        """),
    ],
)
