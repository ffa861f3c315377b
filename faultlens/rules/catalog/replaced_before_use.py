"""The rule for a definition or import that another one replaces before anything has used it."""

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from faultlens.engine.syntax.scopes import Binding
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule, begins, ends

_DEFINING = ("function", "class", "import")


def check(module: SourceModule) -> Iterator[Problem]:
    for scope in module.walk.scopes:
        if module.is_notebook and scope is module.walk.top:  # a later cell often tries another definition
            continue
        for name, bindings in scope.bindings.items() if scope.kind in ("module", "class") else ():
            if len(bindings) < 2 or name in ("_", "*"):
                continue
            for first, second in pairwise(sorted(bindings, key=lambda binding: begins(binding.node))):
                if _replaces(module, second, first):
                    reads = scope.reads.get(name, ())
                    if not any(ends(first.node) <= begins(read) <= ends(second.node) for read in reads):
                        yield Problem(second.node, f"This replaces the `{name}` of line {first.node.lineno}, unused")


def _replaces(module: SourceModule, second: Binding, first: Binding) -> bool:
    if first.kind not in _DEFINING or second.kind not in _DEFINING:
        return False
    statements: list[Any] = [module.statement(binding.node) for binding in (first, second)]
    if module.block(statements[0]) is not module.block(statements[1]):
        return False
    if first.kind == second.kind == "import":
        # Two ways to one thing, as through a package and its module, mostly share their first name.
        origins = [module.imported_name(binding.node).split(".") for binding in (first, second)]
        return origins[0][0] != origins[1][0] and "" not in (origins[0][0], origins[1][0])
    if first.kind == "import" or first.node.decorator_list:  # a decorator may have registered it
        return False
    return not isinstance(second.node, ast.alias) and ast.dump(first.node) != ast.dump(second.node)


RULE = Rule(
    name="replaced-before-use",
    severity="warning",
    summary="A function, class or import is replaced by another of the same name before it is used.",
    explanation="""
        Only the later one exists when the code runs. Two tests with one name are the usual case: the first never
        runs. Definitions in different branches are left alone, and so are those with a decorator, which may keep them.
    """,
    check=check,
    twins=("F811",),
    examples=[
        Example("""
            def test_total():
                assert sum([1, 2]) == 3

            def test_total():  # flagged
                assert sum([]) == 0
        """),
        Example("""
            try:
                from tomllib import loads
            except ImportError:
                from tomli import loads
        """),
    ],
)
