"""The rule for a `global` statement in a function."""

import ast
from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for statement in module.nodes(ast.Global):
        if module.scope(statement).parent:
            names = ", ".join(f"`{name}`" for name in statement.names)
            yield Problem(statement, f"`global` lets this code rebind {names} for the whole module")


RULE = Rule(
    name="global-variable-usage",
    severity="warning",
    summary="A function uses a `global` statement.",
    explanation="""
        A function that rebinds a module's variable depends on the order of calls, and is hard to test or to run in
        threads. Pass the value in and return the new one, or keep it in an object.
    """,
    check=check,
    default=False,
    twins=("PLW0603", "PLW0602"),
    examples=[
        Example("""
            count = 0

            def bump():
                global count  # flagged
                count += 1
        """),
        Example("""
            def bump(count):
                return count + 1
        """),
    ],
)
